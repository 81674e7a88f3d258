//! Operators that look at one record at a time and keep nothing.

use std::sync::Arc;

use crate::{Batch, BoxError, Halt, Operator, Output, Record, vectorized};

/// Turns each record into one record.
pub struct Map<U, F> {
    function: Arc<F>,
    mapped: Batch<U>,
}

impl<U, F> Map<U, F> {
    /// Applies `function`.
    pub fn new(function: Arc<F>) -> Self {
        Self { function, mapped: Batch::default() }
    }
}

impl<T, U: Record, F: Fn(T) -> U + 'static> Operator<T> for Map<U, F> {
    type Out = U;
    const PASSES_BATCHES: bool = true;

    fn process(&mut self, batch: &mut Batch<T>, out: &mut Output<U>) -> Result<(), Halt> {
        std::mem::swap(&mut self.mapped.times, &mut batch.times);
        let (mut records, function, context) = (batch.drain(), &*self.function, out.context());
        vectorized::<(T, U), _, _>(
            &mut self.mapped,
            #[inline(always)]
            move |mapped| {
                while let Some(part) = records.stride(context)? {
                    mapped.extend(part.into_records().map(function));
                }
                Ok::<(), Halt>(())
            },
        )?;
        out.push(&mut self.mapped)
    }
}

/// Keeps the records that a function accepts, in their own buffer.
pub struct Filter<F>(pub Arc<F>);

impl<T: Record, F: Fn(&T) -> bool + 'static> Operator<T> for Filter<F> {
    type Out = T;
    const PASSES_BATCHES: bool = true;

    fn process(&mut self, batch: &mut Batch<T>, out: &mut Output<T>) -> Result<(), Halt> {
        let (keep, context) = (&*self.0, out.context());
        let keep = |record: &T| !context.is_stopping() && keep(record);
        let Batch { records, times } = batch;
        if times.is_empty() {
            records.retain(keep);
        } else {
            let (mut read, mut kept) = (0, 0);
            records.retain(|record| {
                let is_kept = keep(record);
                times[kept] = times[read];
                (read, kept) = (read + 1, kept + usize::from(is_kept));
                is_kept
            });
            times.truncate(kept);
        }
        out.push(batch)
    }
}

/// Turns each record into one record or none, or fails.
pub struct FilterMap<U, F>(Map<U, F>);

impl<U, F> FilterMap<U, F> {
    /// Applies `function`.
    pub fn new(function: Arc<F>) -> Self {
        Self(Map::new(function))
    }
}

impl<T: Record, U: Record, F: Fn(T) -> Result<Option<U>, BoxError> + 'static> Operator<T>
    for FilterMap<U, F>
{
    type Out = U;
    const PASSES_BATCHES: bool = true;

    fn process(&mut self, batch: &mut Batch<T>, out: &mut Output<U>) -> Result<(), Halt> {
        let (Map { function, mapped }, context) = (&mut self.0, out.context().clone());
        let (function, mut kept) = (&**function, std::mem::take(&mut mapped.records));
        let ((records, times), copier, mut position) = (batch.drain_timed(), out.copier::<T>(), 0);
        records.try_each(&context, |record| {
            let (original, time) = (copier.map(|copy| copy(&record)), times.get(position));
            position += 1;
            match function(record) {
                Ok(None) => {}
                Ok(Some(result)) => {
                    kept.push(result);
                    mapped.times.extend(time);
                }
                Err(error) => {
                    out.stamp_like(times, position - 1);
                    out.reject(original, position as u64, error)?;
                }
            }
            Ok(())
        })?;
        mapped.records = kept;
        out.push(mapped)
    }
}

/// Turns each record into any number of records, or fails.
pub struct FlatMap<F>(pub Arc<F>);

impl<T: Record, I, F> Operator<T> for FlatMap<F>
where
    I: IntoIterator<Item: Record>,
    F: Fn(T) -> Result<I, BoxError> + 'static,
{
    type Out = I::Item;

    fn process(&mut self, batch: &mut Batch<T>, out: &mut Output<I::Item>) -> Result<(), Halt> {
        let function = &*self.0;
        out.attempt_each(batch.drain_timed(), |record, out| match function(record) {
            Ok(items) => items.into_iter().try_for_each(|it| out.emit(it)).map(Ok),
            Err(error) => Ok(Err(error)),
        })
    }
}
