//! A source at the head of a chain.

use std::time::Instant;

use super::{Head, Output, Signal};
use crate::time::{NEVER, millis};
use crate::{Context, Halt, Poll, SourceReader, SplitEvent, Timestamp};

pub(crate) struct SourceStage<R: SourceReader> {
    reader: R,
    context: Context,
    out: Output<R::Record>,
    /// Whether an operator further on follows the splits.
    tells_splits: bool,
    split: u64,
    /// When to say next that the split is quiet, if it is.
    tell_quiet_at: Timestamp,
}

impl<R: SourceReader> SourceStage<R> {
    pub(crate) fn new(reader: R, context: Context, out: Output<R::Record>) -> Self {
        let tells_splits = context.timing().emits_splits;
        Self { reader, context, out, tells_splits, split: 0, tell_quiet_at: Timestamp::MIN }
    }

    fn tell(&mut self, event: SplitEvent) -> Result<(), Halt> {
        if let SplitEvent::Read(split) = event {
            (self.split, self.tell_quiet_at) = (split, Timestamp::MIN);
        }
        self.out.signal(Signal::Split(event, self.context.processing_time()))
    }

    /// Only a look at the input shows that it is quiet, so time spent blocked never counts as such.
    fn tell_quiet(&mut self) -> Result<Poll, Halt> {
        let now = self.context.processing_time();
        if now < self.tell_quiet_at {
            self.context.wake_at(self.tell_quiet_at);
            return Ok(Poll::Pending);
        }
        self.tell_quiet_at = self.context.timing().probe.map_or(NEVER, |it| now + millis(it));
        self.out.signal(Signal::Split(SplitEvent::Quiet(self.split), now)).map(|()| Poll::More)
    }
}

impl<R: SourceReader> Head for SourceStage<R> {
    fn step(&mut self) -> Result<Poll, Halt> {
        while let Some(event) = self.reader.split_event() {
            if self.tells_splits {
                self.tell(event)?;
            }
        }
        let Self { reader, context, out, .. } = self;
        out.begin(Instant::now());
        let poll = context.guard(|| Ok(reader.poll(&mut out.pending, out.limit)?))?;
        if out.pending.is_empty() {
            let is_quiet = poll == Poll::Pending && self.tells_splits;
            return if is_quiet { self.tell_quiet() } else { Ok(poll) };
        }
        self.tell_quiet_at = Timestamp::MIN;
        out.send_full()?;
        context.counters().add(0, out.take_sent());
        // Sending may have waited for credit, and so used up the reader's wake-up.
        Ok(if poll == Poll::Pending { Poll::More } else { poll })
    }

    fn signal(&mut self, signal: Signal) -> Result<(), Halt> {
        self.out.signal(signal)
    }
}
