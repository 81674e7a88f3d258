//! Functions with state and timers per key.

use std::sync::Arc;

use either::Either;
use nutkin_runtime::state::KeyedProcess;

use super::{ConnectedStreams, DataStream, KeyedStream};
use crate::{KeySelector, Keyed, KeyedProcessFunction, Record, States};

/// # State and timers
impl<T: Record, S: KeySelector<T>> KeyedStream<T, S> {
    /// Runs a [`KeyedProcessFunction`]. `make` makes one for each subtask, and declares its [`States`].
    ///
    /// ```
    /// # use nutkin::{BoxError, Collector, KeyContext, KeyedProcessFunction, ValueState};
    /// # let env = nutkin::StreamEnvironment::new();
    /// struct FirstOnly { seen: ValueState<()> }
    ///
    /// impl KeyedProcessFunction<u64, u64> for FirstOnly {
    ///     type Out = u64;
    ///
    ///     fn process(&mut self, id: u64, _: &mut KeyContext<u64>, out: &mut Collector<u64>) -> Result<(), BoxError> {
    ///         if self.seen.get().is_none() {
    ///             self.seen.set(());
    ///             out.collect(id);
    ///         }
    ///         Ok(())
    ///     }
    /// }
    /// let ids = env.from_elements([7, 7]).key_by(|id| *id);
    /// let unique = ids.keyed_process(|states| FirstOnly { seen: states.value("seen") });
    /// assert_eq!(unique.execute_and_collect()?, [7]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn keyed_process<P: KeyedProcessFunction<S::Key, T>>(
        self,
        make: impl Fn(&mut States) -> P + Send + Sync + 'static,
    ) -> DataStream<P::Out> {
        let key = Arc::clone(&self.kind.0);
        self.transform("KeyedProcess", make, move |make| {
            KeyedProcess::new(Arc::clone(&key), &*make)
        })
        .collecting()
        .failing_on::<T>()
    }
}

impl<A: Record, B: Record, SA, SB> ConnectedStreams<A, B, Keyed<SA>, Keyed<SB>>
where
    SA: KeySelector<A>,
    SB: KeySelector<B, Key = SA::Key>,
{
    /// Runs a [`KeyedProcessFunction`], whose state and timers the two inputs share. It sees the first
    /// input as `Left` and the second as `Right`, and its watermark is the lower of theirs.
    ///
    /// ```
    /// # use nutkin::{BoxError, Collector, Either, KeyContext, KeyedProcessFunction, ValueState};
    /// # let env = nutkin::StreamEnvironment::new();
    /// /// Emits an order's id when both the order and its payment have come.
    /// struct Paid { waiting: ValueState<()> }
    ///
    /// impl<A, B> KeyedProcessFunction<u64, Either<A, B>> for Paid {
    ///     type Out = u64;
    ///
    ///     fn process(&mut self, _: Either<A, B>, ctx: &mut KeyContext<u64>, out: &mut Collector<u64>) -> Result<(), BoxError> {
    ///         match self.waiting.take() {
    ///             Some(()) => out.collect(*ctx.key()),
    ///             None => self.waiting.set(()),
    ///         }
    ///         Ok(())
    ///     }
    /// }
    /// let orders = env.from_elements([7, 8]).key_by(|id| *id);
    /// let payments = env.from_elements([(7, 9.99)]).key_by(|payment| payment.0);
    /// let paid = orders.connect(payments).keyed_process(|states| Paid { waiting: states.value("waiting") });
    /// assert_eq!(paid.execute_and_collect()?, [7]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn keyed_process<P: KeyedProcessFunction<SA::Key, Either<A, B>>>(
        self,
        make: impl Fn(&mut States) -> P + Send + Sync + 'static,
    ) -> DataStream<P::Out> {
        let key = Arc::new(self.key());
        self.transform("Co-Keyed-Process", move || KeyedProcess::new(Arc::clone(&key), &make))
            .collecting()
            .failing_on::<Either<A, B>>()
    }
}
