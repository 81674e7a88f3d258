//! An input that the host program pushes records into.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::sync::mpsc::{SendError, TrySendError};
use std::task::Waker;

use parking_lot::Mutex;

use super::conduit::{Conduit, Reader};
use crate::{Batch, BoxError, Context, Poll, Record, Source, SourceReader};

/// Pushes records into a job, from any thread or async task. Clones push into the same input.
///
/// The input ends when it is [closed](Self::close) or all its clones are dropped. If one is dropped by a
/// panic, the job fails. A record that was accepted is processed unless the job fails or is cancelled.
/// Once the input or its job has ended, or the job is drained, each method hands the record back.
///
/// ```
/// # use nutkin_runtime::PushInput;
/// use std::sync::mpsc::TrySendError;
///
/// fn status_code(requests: &PushInput<String>, request: String) -> u16 {
///     match requests.try_send(request) {
///         Ok(()) => 202,
///         Err(TrySendError::Full(_)) => 429,
///         Err(TrySendError::Disconnected(_)) => 503,
///     }
/// }
/// ```
pub struct PushInput<T> {
    conduit: Arc<Conduit<T>>,
    /// Shared by the clones alone.
    _ender: Arc<Ender<T>>,
}

struct Ender<T>(Arc<Conduit<T>>);

impl<T> Drop for Ender<T> {
    fn drop(&mut self) {
        self.0.close(None);
    }
}

impl<T: Record> PushInput<T> {
    /// An input that holds up to `capacity` records, and its source.
    #[doc(hidden)]
    pub fn new(capacity: usize) -> (Self, PushSource<T>) {
        let conduit = Conduit::new(capacity);
        let source = PushSource(Mutex::new(Some(Reader(Arc::clone(&conduit)))));
        (Self { _ender: Arc::new(Ender(Arc::clone(&conduit))), conduit }, source)
    }

    /// Pushes a record, unless the input is full.
    #[inline]
    pub fn try_send(&self, record: T) -> Result<(), TrySendError<T>> {
        let mut record = Some(record);
        let offered = self.conduit.offer(|records, room| {
            if let Some(record) = record.take_if(|_| room > 0) {
                records.push_back(record);
            }
        });
        match (record, offered) {
            (None, _) => Ok(()),
            (Some(record), Ok(())) => Err(TrySendError::Full(record)),
            (Some(record), Err(_)) => Err(TrySendError::Disconnected(record)),
        }
    }

    /// Pushes a record, and blocks while the input is full.
    #[inline]
    pub fn send(&self, mut record: T) -> Result<(), SendError<T>> {
        while let Some(refused) = self.send_or_keep(record)? {
            record = refused;
            self.conduit.wait_while_full();
        }
        Ok(())
    }

    /// Pushes a record, and waits while the input is full, without blocking the executor. Dropping the
    /// future before it is ready drops the record unsent.
    pub async fn send_async(&self, mut record: T) -> Result<(), SendError<T>> {
        while let Some(refused) = self.send_or_keep(record)? {
            record = refused;
            self.room().await;
        }
        Ok(())
    }

    /// Pushes records in order, as many at a time as there is room for. An error holds the unsent ones.
    pub fn send_batch(&self, records: Vec<T>) -> Result<(), SendError<Vec<T>>> {
        let mut rest = records.into();
        while !self.send_some(&mut rest)? {
            self.conduit.wait_while_full();
        }
        Ok(())
    }

    /// Like [`send_batch`](Self::send_batch), without blocking the executor.
    pub async fn send_batch_async(&self, records: Vec<T>) -> Result<(), SendError<Vec<T>>> {
        let mut rest = records.into();
        while !self.send_some(&mut rest)? {
            self.room().await;
        }
        Ok(())
    }

    /// Ends the input, for all its clones.
    pub fn close(&self) {
        self.conduit.close(None);
    }

    /// Fails the job with `error`, after the records so far. It has no effect once the input has ended.
    pub fn fail(&self, error: impl Into<BoxError>) {
        self.conduit.close(Some(error.into()));
    }

    /// Whether records are refused for good.
    pub fn is_closed(&self) -> bool {
        self.conduit.is_closed()
    }

    #[inline]
    fn send_or_keep(&self, record: T) -> Result<Option<T>, SendError<T>> {
        match self.try_send(record) {
            Ok(()) => Ok(None),
            Err(TrySendError::Full(record)) => Ok(Some(record)),
            Err(TrySendError::Disconnected(record)) => Err(SendError(record)),
        }
    }

    /// Returns whether all of `rest` has gone.
    fn send_some(&self, rest: &mut VecDeque<T>) -> Result<bool, SendError<Vec<T>>> {
        let offered = self.conduit.offer(|records, room| match room < rest.len() {
            true => records.extend(rest.drain(..room)),
            false => records.append(rest),
        });
        offered.map(|()| rest.is_empty()).map_err(|_| SendError(std::mem::take(rest).into()))
    }

    async fn room(&self) {
        if let Some(listener) = self.conduit.while_full() {
            listener.await;
        }
    }
}

impl<T> Clone for PushInput<T> {
    fn clone(&self) -> Self {
        Self { conduit: Arc::clone(&self.conduit), _ender: Arc::clone(&self._ender) }
    }
}

impl<T> Drop for PushInput<T> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.conduit.close(Some("a producer of its records panicked".into()));
        }
    }
}

impl<T> fmt::Debug for PushInput<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PushInput").finish_non_exhaustive()
    }
}

/// The source of a [`PushInput`], for one subtask.
pub struct PushSource<T>(Mutex<Option<Reader<T>>>);

/// Reads a [`PushInput`].
pub struct PushReader<T>(Reader<T>, Waker);

impl<T: Record> Source for PushSource<T> {
    type Reader = PushReader<T>;

    fn reader(&self, _: &Context, waker: Waker) -> Result<PushReader<T>, BoxError> {
        Ok(PushReader(self.0.lock().take().ok_or("this source can be read only once")?, waker))
    }
}

impl<T: Record> SourceReader for PushReader<T> {
    type Record = T;

    fn poll(&mut self, batch: &mut Batch<T>, room: usize) -> Result<Poll, BoxError> {
        self.0.0.take(&mut batch.records, room, &self.1)
    }

    fn drain(&mut self) -> Poll {
        self.0.0.close(None);
        Poll::More
    }
}
