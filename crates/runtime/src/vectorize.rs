//! Loops for the processor that runs them, in a program built for any processor.

/// Runs `step`, a loop over records of type `T` that writes to `output`. It is compiled for the
/// widest vector instructions that this processor has, unless `T` owns memory: such a loop cannot be
/// vectorised, and several copies of it would only keep its functions from being inlined.
///
/// Only what is inlined into `step` gains, so mark the closure `#[inline(always)]`. Passing `output`,
/// and not capturing it, tells the compiler that writing to it changes nothing else.
#[inline(always)]
pub fn vectorized<T, O: ?Sized, R>(output: &mut O, step: impl FnOnce(&mut O) -> R) -> R {
    if const { std::mem::needs_drop::<T>() } {
        portable(output, step)
    } else {
        widest(output, step)
    }
}

#[inline(never)]
fn portable<O: ?Sized, R>(output: &mut O, step: impl FnOnce(&mut O) -> R) -> R {
    step(output)
}

/// AVX-512 is used only beside VBMI2, which the processors that slow down under it lack.
#[cfg_attr(
    not(debug_assertions),
    multiversion::multiversion(targets(
        "x86_64+avx512f+avx512dq+avx512vl+avx512bw+avx512vbmi2+bmi1+bmi2+lzcnt+popcnt",
        "x86_64+avx2+bmi1+bmi2+lzcnt+popcnt",
    ))
)]
fn widest<O: ?Sized, R, F: FnOnce(&mut O) -> R>(output: &mut O, step: F) -> R {
    step(output)
}

/// Sets each of `outputs` to `map` of the input at its position.
#[inline(always)]
pub(crate) fn map_into<I, O>(inputs: &[I], outputs: &mut [O], mut map: impl FnMut(&I) -> O) {
    vectorized::<I, _, _>(
        outputs,
        #[inline(always)]
        move |outputs| {
            for (input, output) in inputs.iter().zip(outputs) {
                *output = map(input);
            }
        },
    );
}
