//! An output that the host program reads while the job runs.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::fmt;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::task::{self, Waker};
use std::time::{Duration, Instant};

use super::conduit::{Conduit, Reader};
use crate::checkpoint::Completion;
use crate::job::{Activity, Doorbell};
use crate::operators::ReaderGone;
use crate::{
    Batch, Blueprint, BoxError, Context, Error, Halt, Operator, Output, Poll, Record, Signal,
    Snapshot,
};

/// Its sinks wait while this many records are unread. Each may add a batch to fewer.
const CAPACITY: usize = 1024;

/// The records of a stream, as its job emits them. It is a blocking iterator, and
/// [`into_async`](Self::into_async) makes it an async stream.
///
/// It ends when the stream is complete, or the job is suspended. If the job fails or is cancelled before that, or never runs,
/// the last item is the error. While it is not read, the job is held back. Dropping it stops its sink
/// quietly, as [`ReaderGone`](crate::operators::ReaderGone) does.
///
/// A checkpoint waits until the records before it have been read, and fails if they no longer can be.
///
/// ```
/// # use nutkin_runtime::{Error, JobOutput};
/// fn total(numbers: JobOutput<u64>) -> Result<u64, Error> {
///     numbers.sum()
/// }
/// ```
#[must_use = "dropping the output stops its sink"]
pub struct JobOutput<T> {
    reader: Reader<T>,
    taken: VecDeque<T>,
    doorbell: Doorbell,
    /// A subtask of its sink, once one has opened.
    sink: Arc<OnceLock<Context>>,
}

impl<T> Drop for JobOutput<T> {
    fn drop(&mut self) {
        let was_open = !self.reader.0.is_closed();
        self.reader.0.close(None);
        // A sink that opens later sees for itself that the conduit is closed.
        if was_open
            && let Some(context) = self.sink.get()
            && context.job.coordinator.is_none()
        {
            context.job.reader_gone(context.node);
        }
    }
}

impl<T: Record> JobOutput<T> {
    /// An output, and its sink.
    #[doc(hidden)]
    pub fn new() -> (Self, Blueprint) {
        let conduit = Conduit::new(CAPACITY);
        let sink = Arc::default();
        let shared = Arc::new(Shared {
            conduit: Arc::clone(&conduit),
            finished: 0.into(),
            sink: Arc::clone(&sink),
        });
        let make = move |context: &Context| OutputSink {
            shared: Arc::clone(&shared),
            context: context.clone(),
            has_finished: false,
        };
        let output = Self {
            reader: Reader(conduit),
            taken: VecDeque::new(),
            doorbell: Doorbell::new(),
            sink,
        };
        (output, Blueprint::with_context(make))
    }

    /// Like `next`, but gives `Pending` if there is no item within `timeout`, which may be zero.
    ///
    /// ```
    /// # use nutkin_runtime::JobOutput;
    /// # use std::{task::Poll, time::Duration};
    /// fn latest(numbers: &mut JobOutput<u64>, mut latest: u64) -> u64 {
    ///     while let Poll::Ready(Some(Ok(number))) = numbers.next_timeout(Duration::ZERO) {
    ///         latest = number;
    ///     }
    ///     latest
    /// }
    /// ```
    pub fn next_timeout(&mut self, timeout: Duration) -> task::Poll<Option<Result<T, Error>>> {
        self.next_before(Instant::now().checked_add(timeout))
    }

    /// The same items, for any async executor.
    pub fn into_async(self) -> AsyncOutput<T> {
        AsyncOutput(self)
    }

    #[inline]
    fn next_before(&mut self, deadline: Option<Instant>) -> task::Poll<Option<Result<T, Error>>> {
        loop {
            let item = poll_next(&self.reader, &mut self.taken, &self.doorbell.waker);
            let left = deadline.filter(|_| item.is_pending()).map(|it| it - Instant::now().min(it));
            if item.is_ready() || left == Some(Duration::ZERO) {
                return item;
            }
            self.doorbell.wait(left);
        }
    }
}

#[inline]
fn poll_next<T>(
    reader: &Reader<T>,
    taken: &mut VecDeque<T>,
    waker: &Waker,
) -> task::Poll<Option<Result<T, Error>>> {
    if taken.is_empty() {
        let mut records = std::mem::take(taken).into();
        let poll = reader.0.take(&mut records, usize::MAX, waker);
        *taken = records.into();
        match poll {
            Ok(Poll::Pending) => return task::Poll::Pending,
            Ok(Poll::More | Poll::Finished) => {}
            Err(error) => {
                return Some(Err(error.downcast().map_or(Error::NotCollected, |it| *it))).into();
            }
        }
    }
    if taken.len() == 1 {
        reader.0.note_delivery();
    }
    taken.pop_front().map(Ok).into()
}

impl<T: Record> Iterator for JobOutput<T> {
    type Item = Result<T, Error>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let task::Poll::Ready(item) = self.next_before(None) else {
            unreachable!("there is no deadline")
        };
        item
    }
}

/// A [`JobOutput`] as a `futures` stream, for any executor.
///
/// ```
/// # use nutkin_runtime::{AsyncOutput, Error};
/// async fn show(mut lines: AsyncOutput<String>) -> Result<(), Error> {
///     while let Some(line) = lines.recv().await {
///         println!("{}", line?);
///     }
///     Ok(())
/// }
/// ```
#[must_use = "dropping the output stops its sink"]
pub struct AsyncOutput<T>(JobOutput<T>);

impl<T: Record> AsyncOutput<T> {
    /// The next item. No record is lost if the future is dropped.
    pub async fn recv(&mut self) -> Option<Result<T, Error>> {
        futures_util::StreamExt::next(self).await
    }
}

/// No record is ever pinned.
impl<T> Unpin for AsyncOutput<T> {}

impl<T: Record> futures_core::Stream for AsyncOutput<T> {
    type Item = Result<T, Error>;

    fn poll_next(
        self: Pin<&mut Self>,
        context: &mut task::Context<'_>,
    ) -> task::Poll<Option<Self::Item>> {
        let output = &mut self.get_mut().0;
        poll_next(&output.reader, &mut output.taken, context.waker())
    }
}

impl<T> fmt::Debug for JobOutput<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobOutput").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for AsyncOutput<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncOutput").finish_non_exhaustive()
    }
}

struct Shared<T> {
    conduit: Arc<Conduit<T>>,
    /// How many of the sink's subtasks have had all their input.
    finished: AtomicUsize,
    sink: Arc<OnceLock<Context>>,
}

/// The job has ended before its sink was made or made again, or was never started.
impl<T> Drop for Shared<T> {
    fn drop(&mut self) {
        let error = self.sink.get().and_then(|it| it.job.error());
        self.conduit.close(Some(error.unwrap_or(Error::NotCollected).into()));
    }
}

struct OutputSink<T> {
    shared: Arc<Shared<T>>,
    context: Context,
    has_finished: bool,
}

impl<T: Record> Operator<T> for OutputSink<T> {
    type Out = Infallible;

    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        self.shared.sink.get_or_init(|| context.clone());
        // No record flows until all have opened.
        if context.restarts() > 0 {
            self.shared.finished.store(0, SeqCst);
        }
        if self.shared.conduit.is_closed() && context.job.coordinator.is_none() {
            context.job.reader_gone(context.node);
        }
        Ok(())
    }

    fn process(&mut self, batch: &mut Batch<T>, _: &mut Output<Infallible>) -> Result<(), Halt> {
        let (conduit, context) = (&self.shared.conduit, &self.context);
        while let Some(mut room) = conduit.while_full() {
            while Pin::new(&mut room)
                .poll(&mut task::Context::from_waker(context.waker()))
                .is_pending()
            {
                context.check_running()?;
                context.wait(Activity::Backpressured, None);
            }
        }
        if conduit.offer(|records, _| records.extend(batch.drain().into_records())).is_err() {
            batch.clear();
            if context.job.coordinator.is_some() && !conduit.has_reader() {
                return Err(BoxError::from(ReaderGone).into());
            }
        }
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        let conduit = Arc::clone(&self.shared.conduit);
        snapshot.complete_with(Delivery {
            records: conduit.accepted(),
            conduit,
            context: self.context.clone(),
        });
        Ok(())
    }

    fn observe(&mut self, signal: Signal, _: &mut Output<Infallible>) -> Result<(), Halt> {
        if signal == Signal::Suspend {
            self.end();
        }
        Ok(())
    }

    fn finish(&mut self, _: &mut Output<Infallible>) -> Result<(), Halt> {
        self.end();
        Ok(())
    }

    fn close(&mut self) -> Result<(), BoxError> {
        if !self.has_finished
            && let Some(error) = self.context.job.error()
            && !self.context.job.will_restart()
        {
            self.shared.conduit.close(Some(error.into()));
        }
        Ok(())
    }
}

impl<T> OutputSink<T> {
    fn end(&mut self) {
        self.has_finished = true;
        if self.shared.finished.fetch_add(1, SeqCst) + 1 == self.context.parallelism() {
            self.shared.conduit.close(None);
        }
    }
}

/// Keeps a checkpoint from covering records that a crash would take out of the queue.
struct Delivery<T> {
    conduit: Arc<Conduit<T>>,
    records: u64,
    context: Context,
}

impl<T: Record> Completion for Delivery<T> {
    fn persist(&mut self) -> Result<(), BoxError> {
        loop {
            let may_be_read = self.conduit.has_reader() && !self.context.is_stopping();
            if self.conduit.delivered() >= self.records {
                return Ok(());
            } else if !may_be_read {
                return Err(ReaderGone.into());
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
