//! Sources whose records come from the program itself.

use std::task::Waker;

use nutkin_runtime::{
    Batch, BoxError, Context, Feed, Poll, Record, Replay, STRIDE, Snapshot, Source, SourceReader,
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
pub(crate) fn poll_in_strides<T>(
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

const POSITION: &str = "position";

impl<T: Record> Source for Elements<T> {
    type Reader = ElementsReader<T>;

    fn replay(&self) -> Replay {
        Replay::InNewJob
    }

    fn reader(&self, context: &Context, _: Waker) -> Result<Self::Reader, BoxError> {
        let mut rest = self.0.take()?.into_iter();
        let count = rest.len();
        let position = context.restored_for::<usize>(POSITION, &settings(count))?.pop();
        rest.by_ref().take(position.map_or(0, |it| it.1)).for_each(drop);
        Ok(ElementsReader { rest: IterReader(rest, context.clone()), count })
    }
}

fn settings(count: usize) -> String {
    format!("{count} elements")
}

/// Reads [`Elements`].
pub struct ElementsReader<T> {
    rest: IterReader<std::vec::IntoIter<T>>,
    count: usize,
}

impl<T: Record> SourceReader for ElementsReader<T> {
    type Record = T;

    fn poll(&mut self, batch: &mut Batch<T>, room: usize) -> Result<Poll, BoxError> {
        self.rest.poll(batch, room)
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        snapshot.keep_for(POSITION, &settings(self.count), [&(self.count - self.rest.0.len())])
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
