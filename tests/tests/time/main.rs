//! Event time, windows, state and timers, beyond what the results of Flink show.

mod joins;
mod model;
mod refusals;
mod state;
mod watermarks;
mod windows;

use std::time::Duration;

use nutkin::{BoxError, Collector, KeyContext, KeyedProcessFunction, Record, Timer};

fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// What a function is called for.
enum Call<T> {
    Record(T),
    Timer(Timer),
}

/// A keyed process function from a closure, which gives what to emit.
struct Calling<F>(F);

fn calling<K, T, U, F: FnMut(Call<T>, &mut KeyContext<K>) -> Option<U>>(function: F) -> Calling<F> {
    Calling(function)
}

impl<K, T, U: Record, F> KeyedProcessFunction<K, T> for Calling<F>
where
    F: FnMut(Call<T>, &mut KeyContext<K>) -> Option<U> + 'static,
{
    type Out = U;

    fn process(
        &mut self,
        record: T,
        ctx: &mut KeyContext<K>,
        out: &mut Collector<U>,
    ) -> Result<(), BoxError> {
        self.0(Call::Record(record), ctx).into_iter().for_each(|it| out.collect(it));
        Ok(())
    }

    fn on_timer(
        &mut self,
        timer: Timer,
        ctx: &mut KeyContext<K>,
        out: &mut Collector<U>,
    ) -> Result<(), BoxError> {
        self.0(Call::Timer(timer), ctx).into_iter().for_each(|it| out.collect(it));
        Ok(())
    }
}
