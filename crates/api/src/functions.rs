//! Closures as the traits that operators run.

use std::marker::PhantomData;
use std::sync::Arc;

use crate::{
    AggregateFunction, BoxError, Collector, ProcessFunction, Record, Sink, State, Summable,
};

/// A function that emits into a collector.
pub(crate) struct Collecting<F, U>(pub(crate) Arc<F>, pub(crate) PhantomData<fn() -> U>);

impl<T, U: Record, F> ProcessFunction<T> for Collecting<F, U>
where
    F: Fn(T, &mut Collector<U>) -> Result<(), BoxError> + Send + Sync + 'static,
{
    type Out = U;

    #[inline]
    fn process(&mut self, record: T, out: &mut Collector<U>) -> Result<(), BoxError> {
        self.0(record, out)
    }
}

/// A function that takes each record.
pub(crate) struct ForEach<F>(pub(crate) F);

impl<T, F: FnMut(T) -> Result<(), BoxError> + Send + 'static> Sink<T> for ForEach<F> {
    #[inline]
    fn write(&mut self, record: T) -> Result<(), BoxError> {
        self.0(record)
    }
}

/// An aggregate whose result is its accumulator.
pub(crate) struct Fold<Create, Add, Merge> {
    pub(crate) create: Create,
    pub(crate) add: Add,
    pub(crate) merge: Merge,
}

impl<T, A: State, Create, Add, Merge> AggregateFunction<T> for Fold<Create, Add, Merge>
where
    Create: Fn() -> A + Send + Sync + 'static,
    Add: Fn(&mut A, T) + Send + Sync + 'static,
    Merge: Fn(&mut A, A) + Send + Sync + 'static,
{
    type Accumulator = A;
    type Out = A;

    #[inline]
    fn create(&self) -> A {
        (self.create)()
    }

    #[inline]
    fn add(&self, total: &mut A, record: T) -> Result<(), BoxError> {
        (self.add)(total, record);
        Ok(())
    }

    #[inline]
    fn merge(&self, total: &mut A, other: A) -> Result<(), BoxError> {
        (self.merge)(total, other);
        Ok(())
    }

    fn result(&self, total: A) -> Result<A, BoxError> {
        Ok(total)
    }
}

/// An aggregate that counts.
pub(crate) fn counting<T: 'static>() -> impl AggregateFunction<T, Accumulator = u64, Out = u64> {
    let add = |count: &mut u64, _| *count += 1;
    let merge = |count: &mut u64, more| *count += more;
    Fold { create: || 0, add, merge }
}

/// An aggregate that adds up a number of each record, and fails if that overflows.
pub(crate) struct Summing<F>(pub(crate) F);

impl<T, N: Summable, F: Fn(&T) -> N + Send + Sync + 'static> AggregateFunction<T> for Summing<F> {
    type Accumulator = N;
    type Out = N;

    #[inline]
    fn create(&self) -> N {
        N::default()
    }

    #[inline]
    fn add(&self, total: &mut N, record: T) -> Result<(), BoxError> {
        total.add_checked(self.0(&record))
    }

    #[inline]
    fn merge(&self, total: &mut N, other: N) -> Result<(), BoxError> {
        total.add_checked(other)
    }

    fn result(&self, total: N) -> Result<N, BoxError> {
        Ok(total)
    }
}

/// The result of a function that cannot fail, where one that can is expected.
#[inline(always)]
pub(crate) fn ok<T>(value: T) -> Result<T, BoxError> {
    Ok(value)
}
