//! Makes an input that blocks into one that can be polled.

use std::sync::Arc;
use std::task::Waker;

use super::conduit::{Conduit, Reader};
use crate::error::catch_panic;
use crate::{Batch, BoxError, Halt, Poll, Record, SourceReader, job};

/// Reads an iterator that may block on a thread of its own, a bounded way ahead.
///
/// A call to `next` cannot be interrupted. When the feed is dropped or drained, the thread ends as soon
/// as that call returns, and drops what it gave.
///
/// ```
/// # use nutkin_runtime::{BoxError, Context, Feed, Source};
/// # use std::task::Waker;
/// /// Each subtask ticks once a second.
/// struct Ticks;
///
/// impl Source for Ticks {
///     type Reader = Feed<u64>;
///
///     fn reader(&self, _: &Context, waker: Waker) -> Result<Feed<u64>, BoxError> {
///         let second = std::time::Duration::from_secs(1);
///         Feed::start(waker, move || Ok((0..).inspect(move |_| std::thread::sleep(second)).map(Ok)))
///     }
/// }
/// ```
pub struct Feed<T> {
    reader: Reader<T>,
    waker: Waker,
}

impl<T: Record> Feed<T> {
    /// Starts the thread, which calls `open` and reads the iterator up to its first error.
    pub fn start<I>(
        waker: Waker,
        open: impl FnOnce() -> Result<I, BoxError> + Send + 'static,
    ) -> Result<Self, BoxError>
    where
        I: Iterator<Item = Result<T, BoxError>>,
    {
        let conduit = Conduit::new(1);
        let feed = Self { reader: Reader(Arc::clone(&conduit)), waker };
        job::run_on_cached_thread(Box::new(move || {
            let end = catch_panic(|| open()?.try_for_each(|record| push(&conduit, record?)));
            conduit.close(match end {
                Err(Halt::Failed(cause)) => Some(cause),
                Ok(()) | Err(Halt::Stopped) => None,
            });
        }))?;
        Ok(feed)
    }
}

/// It waits after adding and not before, so that a drain finds no record in its hand.
fn push<T>(conduit: &Conduit<T>, record: T) -> Result<(), Halt> {
    let has_room = conduit.offer(|records, room| {
        records.push_back(record);
        room > 1
    });
    if !has_room.map_err(|_| Halt::Stopped)? {
        conduit.wait_while_full();
        if conduit.is_closed() {
            return Err(Halt::Stopped);
        }
    }
    Ok(())
}

impl<T: Record> SourceReader for Feed<T> {
    type Record = T;

    fn poll(&mut self, batch: &mut Batch<T>, room: usize) -> Result<Poll, BoxError> {
        self.reader.0.set_capacity(room);
        self.reader.0.take(&mut batch.records, room, &self.waker)
    }

    fn drain(&mut self) -> Poll {
        self.reader.0.close(None);
        Poll::More
    }
}
