//! What a window keeps of its records, and what it emits.

use std::marker::PhantomData;
use std::sync::Arc;

use super::Windowed;
use crate::operators::AggregateFunction;
use crate::{BoxError, Collector, Halt, Output, Record, State};

/// Folds records of type `In` into panes. A pane stands for the records of one key in a window, or in a
/// slice of time that windows share.
pub trait WindowFunction<K, In>: Send + Sync + 'static {
    /// What is kept of one or more records.
    type Pane: State + Clone;
    /// What it emits.
    type Out: Record;

    /// Whether a merged pane is about as small as its parts, so that running totals are worth keeping.
    const SUMS_UP: bool = true;

    /// The pane of one record.
    fn first(&self, record: In) -> Result<Self::Pane, BoxError>;

    /// Adds a record.
    fn add(&self, pane: &mut Self::Pane, record: In) -> Result<(), BoxError>;

    /// Adds the records of a later pane.
    fn merge(&self, pane: &mut Self::Pane, later: Self::Pane) -> Result<(), BoxError>;

    /// Emits the result of a window.
    fn emit(&self, all: Windowed<K, Self::Pane>, out: &mut Output<Self::Out>) -> Result<(), Halt>;

    /// How many of the user's records `record` stands for.
    fn weight(_record: &In) -> u64 {
        1
    }
}

/// Folds each record into the first.
pub struct Reducing<F>(pub F);

impl<K: Record, T: State + Clone, F> WindowFunction<K, T> for Reducing<F>
where
    F: Fn(&mut T, T) -> Result<(), BoxError> + Send + Sync + 'static,
{
    type Pane = T;
    type Out = Windowed<K, T>;

    fn first(&self, record: T) -> Result<T, BoxError> {
        Ok(record)
    }

    #[inline]
    fn add(&self, pane: &mut T, record: T) -> Result<(), BoxError> {
        self.0(pane, record)
    }

    #[inline]
    fn merge(&self, pane: &mut T, later: T) -> Result<(), BoxError> {
        self.0(pane, later)
    }

    #[inline]
    fn emit(&self, all: Windowed<K, T>, out: &mut Output<Self::Out>) -> Result<(), Halt> {
        out.emit(all)
    }
}

/// Runs an [`AggregateFunction`].
pub struct Aggregating<A>(pub Arc<A>);

impl<K: Record, T, A: AggregateFunction<T, Accumulator: Clone>> WindowFunction<K, T>
    for Aggregating<A>
{
    type Pane = A::Accumulator;
    type Out = Windowed<K, A::Out>;

    #[inline]
    fn first(&self, record: T) -> Result<Self::Pane, BoxError> {
        let mut pane = self.0.create();
        self.0.add(&mut pane, record).map(|()| pane)
    }

    #[inline]
    fn add(&self, pane: &mut Self::Pane, record: T) -> Result<(), BoxError> {
        self.0.add(pane, record)
    }

    #[inline]
    fn merge(&self, pane: &mut Self::Pane, later: Self::Pane) -> Result<(), BoxError> {
        self.0.merge(pane, later)
    }

    #[inline]
    fn emit(&self, all: Windowed<K, Self::Pane>, out: &mut Output<Self::Out>) -> Result<(), Halt> {
        let Windowed { key, window, value, firing } = all;
        out.emit(Windowed { key, window, value: self.0.result(value)?, firing })
    }
}

/// A key, with an accumulator and the number of records in it.
pub(super) type Partial<K, T, A> = (K, (<A as AggregateFunction<T>>::Accumulator, u64));

/// Runs an [`AggregateFunction`] of `T` on what a [`WindowCombine`](super::WindowCombine) emits.
pub struct MergingPartials<T, A>(Aggregating<A>, PhantomData<fn(T)>);

impl<T, A> MergingPartials<T, A> {
    /// Merges with `function`.
    pub fn new(function: Arc<A>) -> Self {
        Self(Aggregating(function), PhantomData)
    }
}

impl<K: Record, T: 'static, A> WindowFunction<K, Partial<K, T, A>> for MergingPartials<T, A>
where
    A: AggregateFunction<T, Accumulator: Clone>,
{
    type Pane = A::Accumulator;
    type Out = Windowed<K, A::Out>;

    #[inline]
    fn first(&self, (_, (pane, _)): Partial<K, T, A>) -> Result<Self::Pane, BoxError> {
        Ok(pane)
    }

    #[inline]
    fn add(&self, pane: &mut Self::Pane, (_, (more, _)): Partial<K, T, A>) -> Result<(), BoxError> {
        self.0.0.merge(pane, more)
    }

    #[inline]
    fn merge(&self, pane: &mut Self::Pane, later: Self::Pane) -> Result<(), BoxError> {
        self.0.0.merge(pane, later)
    }

    #[inline]
    fn emit(&self, all: Windowed<K, Self::Pane>, out: &mut Output<Self::Out>) -> Result<(), Halt> {
        WindowFunction::<K, T>::emit(&self.0, all, out)
    }

    fn weight((_, (_, records)): &Partial<K, T, A>) -> u64 {
        *records
    }
}

/// Keeps all the records, and gives them to a function that emits `U`.
pub struct Listing<F, U>(F, PhantomData<fn() -> U>);

impl<F, U> Listing<F, U> {
    /// Gives them to `function`.
    pub fn new(function: F) -> Self {
        Self(function, PhantomData)
    }
}

impl<K, T: State + Clone, U: Record, F> WindowFunction<K, T> for Listing<F, U>
where
    F: Fn(Windowed<K, Vec<T>>, &mut Collector<U>) -> Result<(), BoxError> + Send + Sync + 'static,
{
    type Pane = Vec<T>;
    type Out = U;
    const SUMS_UP: bool = false;

    fn first(&self, record: T) -> Result<Vec<T>, BoxError> {
        Ok(vec![record])
    }

    #[inline]
    fn add(&self, pane: &mut Vec<T>, record: T) -> Result<(), BoxError> {
        pane.push(record);
        Ok(())
    }

    fn merge(&self, pane: &mut Vec<T>, mut later: Vec<T>) -> Result<(), BoxError> {
        pane.append(&mut later);
        Ok(())
    }

    fn emit(&self, all: Windowed<K, Vec<T>>, out: &mut Output<U>) -> Result<(), Halt> {
        out.context().check_running()?;
        Ok(self.0(all, &mut Collector::new(out))?)
    }
}
