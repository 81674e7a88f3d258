//! What runs on one thread: operators that hand batches to each other by a call.

mod collector;
mod fork;
mod inlet;
mod output;
mod pace;
mod script;
mod side_output;
mod source_stage;
mod stage;

use std::any::Any;

pub use collector::Collector;
pub(crate) use fork::Fork;
pub(crate) use inlet::{Inlet, TwoInputs};
pub use output::Output;
pub use script::{Cue, Recorder, Recording, Script};
pub use side_output::OutputTag;
pub(crate) use side_output::SideOutput;
pub(crate) use source_stage::SourceStage;
pub use stage::Operator;
pub(crate) use stage::Stage;

use crate::{Batch, Context, Halt, Poll, Record, SplitEvent, Timestamp};

/// Control that travels between batches: down a chain, and but for the first three, through channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// Pass on what is only waiting for a batch to fill.
    Flush,
    /// A flush, because the subtask has run out of input.
    Pause,
    /// The clock may have reached a time at which an operator asked to be woken.
    Tick,
    /// No more records with this timestamp or an earlier one are expected. It only ever rises.
    Watermark(Timestamp),
    /// Whether the stream has stopped holding back the watermarks of others.
    Idle(bool),
    /// A split opens, closes, or is read from now on.
    Split(SplitEvent),
    /// A source has got this far with a split.
    Progress(Progress),
    /// All that the sources emitted before it has passed.
    Marker,
    /// All that came before it is in a checkpoint, and nothing that comes after it.
    Barrier,
    /// Nothing follows in this run, but the input has not ended. It is the barrier of the last checkpoint.
    Suspend,
    /// The input has ended, and the job had not failed by then.
    End,
}

impl Signal {
    /// Whether operators keep their state for a checkpoint when it has passed.
    pub(crate) fn takes_snapshot(self) -> bool {
        matches!(self, Self::Barrier | Self::Suspend | Self::End)
    }

    /// Whether it says something about the records before it, and so must not overtake them.
    pub(crate) fn follows_records(self) -> bool {
        matches!(self, Self::Watermark(_) | Self::Idle(_) | Self::Split(_) | Self::Progress(_))
    }
}

/// What a source says of a split when it is quiet, and every so many records. Only a look at the input
/// makes one, so time spent blocked is never taken for silence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The split, as this chain numbers it.
    pub(crate) split: u64,
    /// The source's thread, and its own number for the split.
    pub(crate) origin: (usize, u64),
    /// The source's clock.
    pub(crate) at: Timestamp,
    pub(crate) is_quiet: bool,
    /// Whether some of the split's records take another way.
    pub(crate) is_scattered: bool,
}

impl Context {
    /// Sends a barrier or a last signal down the chain, and hands in the snapshots that it causes.
    pub(crate) fn pass_barrier(
        &self,
        signal: Signal,
        pass: impl FnOnce(Signal) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        pass(signal)?;
        self.job
            .coordinator
            .iter()
            .for_each(|it| it.hand_in(self.thread, signal != Signal::Barrier));
        Ok(())
    }

    pub(crate) fn progress(&self, split: u64, is_quiet: bool) -> Signal {
        let (origin, at) = ((self.thread, split), self.processing_time());
        Signal::Progress(Progress { split, origin, at, is_quiet, is_scattered: false })
    }
}

/// What an operator writes to. It cannot tell the next operator from another thread.
///
/// A consumer reports its own failures to the job, and returns only [`Halt::Stopped`].
pub(crate) trait Consumer<T> {
    /// Takes the records and their timestamps out of `batch`.
    fn push(&mut self, batch: &mut Batch<T>) -> Result<(), Halt>;

    /// How many records the next batch should hold at most. At least 1.
    fn room(&self) -> usize;

    fn signal(&mut self, signal: Signal) -> Result<(), Halt>;
}

/// The start of a chain, which its subtask drives: a source or an inbox.
pub(crate) trait Head {
    /// Moves at most one batch down the chain. After [`Poll::Pending`] it has moved none.
    fn step(&mut self) -> Result<Poll, Halt>;

    /// After [`Poll::Finished`]: whether it has only stopped for this run.
    fn is_suspended(&self) -> bool {
        false
    }

    fn signal(&mut self, signal: Signal) -> Result<(), Halt>;
}

/// A `Box<dyn Consumer<T>>` for some `T`.
pub(crate) struct AnyConsumer(Box<dyn Any>);

impl AnyConsumer {
    pub(crate) fn new<T: Record>(consumer: impl Consumer<T> + 'static) -> Self {
        Self(Box::new(Box::new(consumer) as Box<dyn Consumer<T>>))
    }

    pub(crate) fn from_any(consumer: Box<dyn Any>) -> Self {
        Self(consumer)
    }

    pub(crate) fn typed<T: Record>(self) -> Box<dyn Consumer<T>> {
        *self.0.downcast().expect("both ends of an edge have one record type")
    }
}

/// Stands behind an operator that nothing reads, such as a sink.
pub(crate) struct Discard(pub(crate) Context);

impl<T> Consumer<T> for Discard {
    fn push(&mut self, batch: &mut Batch<T>) -> Result<(), Halt> {
        batch.clear();
        Ok(())
    }

    fn room(&self) -> usize {
        usize::MAX
    }

    fn signal(&mut self, signal: Signal) -> Result<(), Halt> {
        if signal == Signal::End {
            self.0.job.leaf_finished(self.0.node);
        }
        Ok(())
    }
}
