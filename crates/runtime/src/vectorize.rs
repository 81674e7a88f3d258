//! Loops for the processor that runs them, in a program built for any processor.

/// Runs `step` on `output`, compiled for the widest vector instructions that this processor has.
///
/// Only what is inlined into `step` gains, so mark the closure `#[inline(always)]`. It is compiled
/// once per target, so use this only around a loop over a batch. Passing `output`, and not capturing
/// it, tells the compiler that writing to it changes nothing else.
///
/// AVX-512 is used only beside VBMI2, which the processors that slow down under it lack.
#[cfg_attr(
    not(debug_assertions),
    multiversion::multiversion(targets(
        "x86_64+avx512f+avx512dq+avx512vl+avx512bw+avx512vbmi2+bmi1+bmi2+lzcnt+popcnt",
        "x86_64+avx2+bmi1+bmi2+lzcnt+popcnt",
    ))
)]
pub fn vectorized<O: ?Sized, R, F: FnOnce(&mut O) -> R>(output: &mut O, step: F) -> R {
    step(output)
}

/// Sets each of `outputs` to `map` of the input at its position.
#[inline(always)]
pub(crate) fn map_into<I, O>(inputs: &[I], outputs: &mut [O], mut map: impl FnMut(&I) -> O) {
    vectorized(
        outputs,
        #[inline(always)]
        move |outputs| {
            for (input, output) in inputs.iter().zip(outputs) {
                *output = map(input);
            }
        },
    );
}
