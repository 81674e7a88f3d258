//! Where records come from.

use std::task::Waker;

use crate::{Batch, BoxError, Context, Record, Snapshot};

/// An input of a job, shared by the subtasks that read it.
///
/// ```
/// # use nutkin_runtime::{Batch, BoxError, Context, Poll, Source, SourceReader};
/// # use std::task::Waker;
/// /// Each subtask counts down from a number.
/// struct Countdown(u32);
///
/// impl Source for Countdown {
///     type Reader = Self;
///
///     fn reader(&self, _: &Context, _: Waker) -> Result<Self, BoxError> {
///         Ok(Self(self.0))
///     }
/// }
///
/// impl SourceReader for Countdown {
///     type Record = u32;
///
///     fn poll(&mut self, batch: &mut Batch<u32>, room: usize) -> Result<Poll, BoxError> {
///         batch.extend((1..=self.0).rev().take(room));
///         self.0 -= batch.len() as u32;
///         Ok(if self.0 == 0 { Poll::Finished } else { Poll::More })
///     }
/// }
/// ```
pub trait Source: Send + Sync + 'static {
    /// What reads one subtask's share.
    type Reader: SourceReader;

    /// Looks at the input once, before any subtask starts. An error keeps the job from starting.
    fn prepare(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Whether its readers can go back to a position that they have kept in a
    /// [`snapshot`](SourceReader::snapshot). It is asked after `prepare`.
    fn replay(&self) -> Replay {
        Replay::Never
    }

    /// Opens the share of one subtask. The reader wakes `waker` when it has records again after
    /// [`Poll::Pending`].
    fn reader(&self, context: &Context, waker: Waker) -> Result<Self::Reader, BoxError>;
}

/// One subtask's share of a [`Source`].
pub trait SourceReader: 'static {
    /// What it reads.
    type Record: Record;

    /// Adds at most `room` records to `batch`, which is empty.
    ///
    /// It must not wait for input, because its subtask would sit on a partly filled batch and miss
    /// a cancel. What blocks runs behind a [`Feed`](crate::Feed).
    fn poll(&mut self, batch: &mut Batch<Self::Record>, room: usize) -> Result<Poll, BoxError>;

    /// Keeps its position, which is just after the records so far, for a checkpoint. [`Source::reader`] finds
    /// it in [`Context::restored`]. It is also called after the reader has finished or was drained.
    fn snapshot(&mut self, _snapshot: &mut Snapshot) -> Result<(), BoxError> {
        Ok(())
    }

    /// Called once if the job is drained or suspended: accept no more input. A reader that holds records which
    /// cannot be read again returns [`Poll::More`], and is polled until it has finished.
    fn drain(&mut self) -> Poll {
        Poll::Finished
    }

    /// News of the reader's splits. It is asked before each `poll`, until it gives `None`. A reader
    /// with one split needs none.
    fn split_event(&mut self) -> Option<SplitEvent> {
        None
    }
}

/// Whether a [`Source`] can give the records after a checkpoint again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replay {
    /// It cannot, as a socket cannot. A job with checkpoints is refused, unless it allows such sources.
    Never,
    /// Only if the program builds the job anew, because each record is handed over once.
    InNewJob,
    /// Whenever its readers are opened, as they are again when a job restarts by itself.
    Always,
}

/// News of a split: a part of a reader's share, such as a file, with a watermark of its own.
///
/// A reader numbers its splits. At the start, split 0 is open and being read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SplitEvent {
    /// The split exists, and so holds the watermark back.
    Open(u64),
    /// The records that follow are from this split.
    Read(u64),
    /// The reader has looked, and the split has no record now. [`Poll::Pending`] says so of the split
    /// that is being read.
    Quiet(u64),
    /// The split has ended.
    Close(u64),
}

/// What to do after asking an input for records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Poll {
    /// Ask again.
    More,
    /// Ask again after a wake-up.
    Pending,
    /// The input has ended.
    Finished,
}
