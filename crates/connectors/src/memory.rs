//! Sources whose records come from the program itself.

use std::ops::Range;
use std::sync::Arc;
use std::task::Waker;

use nutkin_runtime::{
    Batch, BoxError, Context, Feed, Poll, Record, STRIDE, Source, SourceReader, vectorized,
};
use parking_lot::Mutex;

/// A value that a source hands to its only subtask.
struct Once<T>(Mutex<Option<T>>);

impl<T> Once<T> {
    fn new(value: T) -> Self {
        Self(Mutex::new(Some(value)))
    }

    fn take(&self) -> Result<T, BoxError> {
        Ok(self.0.lock().take().ok_or("this source can be read only once")?)
    }
}

/// Fills `batch` with `add`, which adds the given number of records, or fewer at the end of input.
#[inline(always)]
fn poll_in_strides<T>(
    batch: &mut Batch<T>,
    room: usize,
    context: &Context,
    mut add: impl FnMut(&mut Batch<T>, usize),
) -> Result<Poll, BoxError> {
    while batch.len() < room && !context.is_stopping() {
        let wanted = room.min(batch.len() + STRIDE);
        add(batch, wanted - batch.len());
        if batch.len() < wanted {
            return Ok(Poll::Finished);
        }
    }
    Ok(Poll::More)
}

/// Reads an iterator that never waits.
pub struct IterReader<I>(I, Context);

impl<I: Iterator<Item: Record> + 'static> SourceReader for IterReader<I> {
    type Record = I::Item;

    fn poll(&mut self, batch: &mut Batch<I::Item>, room: usize) -> Result<Poll, BoxError> {
        poll_in_strides(batch, room, &self.1, |batch, count| {
            batch.extend(self.0.by_ref().take(count))
        })
    }
}

/// Records that are in memory already, for one subtask.
pub struct Elements<T>(Once<Vec<T>>);

impl<T> Elements<T> {
    /// Emits `records` in order.
    pub fn new(records: Vec<T>) -> Self {
        Self(Once::new(records))
    }
}

impl<T: Record> Source for Elements<T> {
    type Reader = IterReader<std::vec::IntoIter<T>>;

    fn reader(&self, context: &Context, _: Waker) -> Result<Self::Reader, BoxError> {
        Ok(IterReader(self.0.take()?.into_iter(), context.clone()))
    }
}

/// An iterator that may block or fail, for one subtask.
pub struct Blocking<I>(Once<I>);

impl<I> Blocking<I> {
    /// Emits `records` in order, up to the first error.
    pub fn new(records: I) -> Self {
        Self(Once::new(records))
    }
}

impl<T: Record, I> Source for Blocking<I>
where
    I: IntoIterator<Item = Result<T, BoxError>> + Send + 'static,
{
    type Reader = Feed<T>;

    fn reader(&self, _: &Context, waker: Waker) -> Result<Feed<T>, BoxError> {
        let records = self.0.take()?;
        Feed::start(waker, || Ok(records.into_iter()))
    }
}

/// An iterator for each subtask, from a function of its context.
pub struct ParallelIter<F>(pub F);

impl<I, F> Source for ParallelIter<F>
where
    I: IntoIterator<Item: Record, IntoIter: 'static>,
    F: Fn(&Context) -> I + Send + Sync + 'static,
{
    type Reader = IterReader<I::IntoIter>;

    fn reader(&self, context: &Context, _: Waker) -> Result<Self::Reader, BoxError> {
        Ok(IterReader(self.0(context).into_iter(), context.clone()))
    }
}

/// A record for each index of a range.
pub struct Generator<F> {
    indices: Range<u64>,
    function: Arc<F>,
}

impl<F> Generator<F> {
    /// Emits `function` of each of `indices`.
    pub fn new(indices: Range<u64>, function: F) -> Self {
        Self { indices, function: Arc::new(function) }
    }
}

impl<T: Record, F: Fn(u64) -> T + Send + Sync + 'static> Source for Generator<F> {
    type Reader = GeneratorReader<F>;

    fn reader(&self, context: &Context, _: Waker) -> Result<Self::Reader, BoxError> {
        let Range { start, end } = self.indices;
        let share = crate::share_of(end.saturating_sub(start), context);
        let indices = start + share.start..start + share.end;
        Ok(GeneratorReader(Self { indices, function: Arc::clone(&self.function) }, context.clone()))
    }
}

/// Generates one subtask's part of the range.
pub struct GeneratorReader<F>(Generator<F>, Context);

impl<T: Record, F: Fn(u64) -> T + 'static> SourceReader for GeneratorReader<F> {
    type Record = T;

    fn poll(&mut self, batch: &mut Batch<T>, room: usize) -> Result<Poll, BoxError> {
        let Self(Generator { indices, function }, context) = self;
        let (Range { start, end }, function) = (indices.clone(), &**function);
        let poll = vectorized::<T, _, _>(
            batch,
            #[inline(always)]
            |batch| {
                poll_in_strides(
                    batch,
                    room,
                    context,
                    #[inline(always)]
                    |batch, count| {
                        let next = start + batch.len() as u64;
                        batch.extend(
                            (next..end.min(next.saturating_add(count as u64))).map(function),
                        );
                    },
                )
            },
        );
        indices.start += batch.len() as u64;
        poll
    }
}
