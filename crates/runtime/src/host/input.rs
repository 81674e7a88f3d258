//! An input that the host program pushes records into.

use std::collections::VecDeque;
use std::fmt;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::sync::mpsc::{SendError, TrySendError};
use std::task::Waker;

use event_listener::Listener;
use parking_lot::Mutex;

use super::conduit::{Conduit, Reader};
use super::ledger::Ledger;
use crate::{
    Batch, BoxError, Context, Error, Poll, Record, Replay, Snapshot, Source, SourceReader,
};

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
    ledger: Arc<Ledger>,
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
        let ledger = Arc::default();
        let source =
            PushSource(Mutex::new(Some(Reader(Arc::clone(&conduit)))), Arc::clone(&ledger));
        (Self { _ender: Arc::new(Ender(Arc::clone(&conduit))), conduit, ledger }, source)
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

    /// How many of the input's records are in a complete checkpoint, counted from the first run of the job.
    /// Those will never be lost, and must not be pushed again. It is `None` until the job has opened the input.
    pub fn durable(&self) -> Option<u64> {
        self.ledger.durable()
    }

    /// Asks for a checkpoint, waits until the records that were accepted before this call are in one, and gives
    /// [`durable`](Self::durable). Before the first push, that is where to go on from. Start the job first.
    ///
    /// ```
    /// # use nutkin_runtime::{BoxError, PushInput};
    /// fn feed(orders: &PushInput<u64>, journal: &[u64]) -> Result<(), BoxError> {
    ///     let done = orders.wait_until_durable()? as usize;
    ///     orders.send_batch(journal[done..].to_vec())?;
    ///     Ok(assert_eq!(orders.wait_until_durable()?, journal.len() as u64))
    /// }
    /// ```
    ///
    /// # Errors
    /// If the job has no checkpoints, or fails or is cancelled first.
    pub fn wait_until_durable(&self) -> Result<u64, Error> {
        let accepted = self.conduit.accepted();
        loop {
            match self.ledger.check(accepted) {
                Break(outcome) => return outcome,
                Continue(news) => news.wait(),
            }
        }
    }

    /// Like [`wait_until_durable`](Self::wait_until_durable), without blocking the executor.
    pub async fn wait_until_durable_async(&self) -> Result<u64, Error> {
        let accepted = self.conduit.accepted();
        loop {
            match self.ledger.check(accepted) {
                Break(outcome) => return outcome,
                Continue(news) => news.await,
            }
        }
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
        Self {
            conduit: Arc::clone(&self.conduit),
            ledger: Arc::clone(&self.ledger),
            _ender: Arc::clone(&self._ender),
        }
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
pub struct PushSource<T>(Mutex<Option<Reader<T>>>, Arc<Ledger>);

/// A job drops its sources after its last checkpoint.
impl<T> Drop for PushSource<T> {
    fn drop(&mut self) {
        self.1.close();
    }
}

/// Reads a [`PushInput`].
pub struct PushReader<T>(Reader<T>, Waker, Arc<Ledger>);

impl<T: Record> Source for PushSource<T> {
    type Reader = PushReader<T>;

    fn replay(&self) -> Replay {
        Replay::InNewJob
    }

    fn reader(&self, context: &Context, waker: Waker) -> Result<PushReader<T>, BoxError> {
        let reader = self.0.lock().take().ok_or("this source can be read only once")?;
        self.1.open(context).map(|()| PushReader(reader, waker, Arc::clone(&self.1)))
    }
}

impl<T: Record> SourceReader for PushReader<T> {
    type Record = T;

    fn poll(&mut self, batch: &mut Batch<T>, room: usize) -> Result<Poll, BoxError> {
        self.0.0.take(&mut batch.records, room, &self.1)
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        self.2.snapshot(self.0.0.taken(), snapshot)
    }

    fn drain(&mut self) -> Poll {
        self.0.0.close(None);
        Poll::More
    }
}
