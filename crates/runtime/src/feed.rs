//! Makes an input that blocks into one that can be polled.

use std::sync::Arc;
use std::task::Waker;

use parking_lot::{Condvar, Mutex};

use crate::error::catch_panic;
use crate::{Batch, BoxError, Halt, Poll, Record, SourceReader, job};

/// Reads an iterator that may block on a thread of its own, a bounded way ahead.
///
/// A call to `next` cannot be interrupted. When the feed is dropped, the thread ends as soon as
/// that call returns.
pub struct Feed<T> {
    shared: Arc<Shared<T>>,
}

/// A buffer under a lock, not a channel: the reader takes all that has gathered in one swap, and
/// moves the bound to suit its pace.
struct Shared<T> {
    buffer: Mutex<Buffer<T>>,
    has_room: Condvar,
}

struct Buffer<T> {
    records: Vec<T>,
    /// How many records may gather; 0 once the reader is gone.
    room: usize,
    end: Option<Result<(), BoxError>>,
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
        let buffer = Mutex::new(Buffer { records: Vec::new(), room: 1, end: None });
        let feed = Self { shared: Arc::new(Shared { buffer, has_room: Condvar::new() }) };
        let shared = Arc::clone(&feed.shared);
        job::run_on_cached_thread(Box::new(move || {
            let end = catch_panic(|| open()?.try_for_each(|record| shared.push(record?, &waker)));
            shared.buffer.lock().end = Some(match end {
                Err(Halt::Failed(cause)) => Err(cause),
                Ok(()) | Err(Halt::Stopped) => Ok(()),
            });
            waker.wake();
        }))?;
        Ok(feed)
    }
}

impl<T> Shared<T> {
    /// Adds `record`, then waits until there is room for another.
    fn push(&self, record: T, waker: &Waker) -> Result<(), Halt> {
        let mut buffer = self.buffer.lock();
        buffer.records.push(record);
        if buffer.records.len() == 1 {
            waker.wake_by_ref();
        }
        self.has_room.wait_while(&mut buffer, |it| it.room > 0 && it.records.len() >= it.room);
        if buffer.room == 0 { Err(Halt::Stopped) } else { Ok(()) }
    }
}

impl<T: Record> SourceReader for Feed<T> {
    type Record = T;

    fn poll(&mut self, batch: &mut Batch<T>, room: usize) -> Result<Poll, BoxError> {
        let mut buffer = self.shared.buffer.lock();
        buffer.room = room;
        if buffer.records.is_empty() {
            return buffer.end.take().map_or(Ok(Poll::Pending), |end| end.map(|()| Poll::Finished));
        }
        if buffer.records.len() <= room {
            std::mem::swap(&mut buffer.records, &mut batch.records);
        } else {
            batch.extend(buffer.records.drain(..room));
        }
        self.shared.has_room.notify_one();
        Ok(Poll::More)
    }
}

impl<T> Drop for Feed<T> {
    fn drop(&mut self) {
        let mut buffer = self.shared.buffer.lock();
        buffer.room = 0;
        self.shared.has_room.notify_one();
        buffer.records.clear();
    }
}
