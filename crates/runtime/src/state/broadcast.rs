//! State that every subtask builds alike, from a stream that is broadcast.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use either::Either;

use crate::chain::Signal;
use crate::{
    Batch, BoxError, Collector, Context, Halt, Operator, Output, Record, Snapshot, State,
    StateMeter,
};

const BROADCAST: &str = "(broadcast)";

/// A subtask's copy of a broadcast state. Only the broadcast stream changes it, so all copies agree once
/// they have had the same records.
///
/// ```
/// # use nutkin_runtime::state::BroadcastState;
/// # use std::collections::HashSet;
/// fn is_blocked(blocked: &BroadcastState<HashSet<String>>, user: &str) -> bool {
///     blocked.get().contains(user)
/// }
/// ```
pub struct BroadcastState<B>(Rc<RefCell<B>>);

impl<B> BroadcastState<B> {
    /// Lends the state.
    pub fn get(&self) -> impl Deref<Target = B> {
        self.0.borrow()
    }
}

/// Gives its first input to an operator, and folds its second into the state which that reads.
pub struct WithBroadcast<T, B, O, U> {
    inner: O,
    state: Rc<RefCell<B>>,
    update: Arc<U>,
    records: Batch<T>,
}

impl<T, B: State + Default, O, U> WithBroadcast<T, B, O, U> {
    /// Runs the operator that `make` gives.
    pub fn new(update: Arc<U>, make: impl FnOnce(BroadcastState<B>) -> O) -> Self {
        let state = Rc::<RefCell<B>>::default();
        Self {
            inner: make(BroadcastState(Rc::clone(&state))),
            state,
            update,
            records: Batch::default(),
        }
    }
}

impl<T: Record, R, B: State, O: Operator<T>, U> Operator<Either<T, R>> for WithBroadcast<T, B, O, U>
where
    U: Fn(&mut B, R) -> Result<(), BoxError> + 'static,
{
    type Out = O::Out;
    const KEEPS_WATERMARK: bool = O::KEEPS_WATERMARK;

    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        if let Some(state) = context.restored_by_all(BROADCAST)?.pop() {
            self.state.replace(state);
        }
        self.inner.open(context)
    }

    /// All copies have had the same records by a barrier, so one is kept.
    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        let is_first = snapshot.context().subtask_index() == 0;
        snapshot.keep(BROADCAST, is_first.then_some(&*self.state.borrow()))?;
        self.inner.snapshot(snapshot)
    }

    /// A batch is all from one input.
    fn process(
        &mut self,
        batch: &mut Batch<Either<T, R>>,
        out: &mut Output<O::Out>,
    ) -> Result<(), Halt> {
        std::mem::swap(&mut self.records.times, &mut batch.times);
        for record in batch.drain().into_records() {
            match record {
                Either::Left(record) => self.records.push(record),
                Either::Right(change) => (self.update)(&mut self.state.borrow_mut(), change)?,
            }
        }
        if !self.records.is_empty() {
            self.inner.process(&mut self.records, out)?;
        }
        self.records.clear();
        Ok(())
    }

    fn observe(&mut self, signal: Signal, out: &mut Output<O::Out>) -> Result<(), Halt> {
        self.inner.observe(signal, out)
    }

    fn measure(&self, meter: &mut StateMeter) {
        meter.entries(1, std::iter::once(&*self.state.borrow()));
        self.inner.measure(meter);
    }

    fn finish(&mut self, out: &mut Output<O::Out>) -> Result<(), Halt> {
        self.inner.finish(out)
    }

    fn close(&mut self) -> Result<(), BoxError> {
        self.inner.close()
    }
}

/// Calls a function with a broadcast state and each record.
pub struct BroadcastFlatMap<B, F, U>(pub BroadcastState<B>, pub Arc<F>, pub PhantomData<U>);

impl<T: Record, B: 'static, U: Record, F> Operator<T> for BroadcastFlatMap<B, F, U>
where
    F: Fn(&B, T, &mut Collector<U>) -> Result<(), BoxError> + 'static,
{
    type Out = U;

    fn process(&mut self, batch: &mut Batch<T>, out: &mut Output<U>) -> Result<(), Halt> {
        let state = self.0.get();
        Collector::for_each(batch, out, |record, out| self.1(&state, record, out))
    }
}
