//! A source at the head of a chain.

use std::collections::BTreeSet;
use std::time::Instant;

use super::{Head, Output, Signal};
use crate::job::Ending;
use crate::time::{NEVER, millis};
use crate::{Context, Halt, Poll, SourceReader, SplitEvent, Timestamp};

/// A busy source tells its progress after this many records.
const PROGRESS_RECORDS: usize = 1 << 15;

pub(crate) struct SourceStage<R: SourceReader> {
    reader: R,
    context: Context,
    out: Output<R::Record>,
    /// If an operator further on follows them.
    splits: Option<Splits>,
    /// Whether it reads an input of the job, and has not been told to stop.
    may_drain: bool,
    is_suspended: bool,
    replays: bool,
    /// How many barriers it has sent.
    barriers: u64,
}

struct Splits {
    open: BTreeSet<u64>,
    current: u64,
    untold_records: usize,
    /// When to say next that the current split is quiet, if it is.
    tell_quiet_at: Timestamp,
}

impl<R: SourceReader> SourceStage<R> {
    pub(crate) fn new(reader: R, context: Context, out: Output<R::Record>, replays: bool) -> Self {
        let splits = || Splits {
            open: [0].into(),
            current: 0,
            untold_records: 0,
            tell_quiet_at: Timestamp::MIN,
        };
        let may_drain = context.stream_node().kind.is_source();
        Self {
            reader,
            may_drain,
            replays,
            is_suspended: false,
            barriers: 0,
            splits: context.timing().emits_splits.then(splits),
            context,
            out,
        }
    }

    fn tell(&mut self, event: SplitEvent) -> Result<(), Halt> {
        let Some(splits) = &mut self.splits else { return Ok(()) };
        match event {
            SplitEvent::Open(split) => _ = splits.open.insert(split),
            SplitEvent::Read(split) => {
                (splits.current, splits.tell_quiet_at) = (split, Timestamp::MIN)
            }
            SplitEvent::Close(split) => _ = splits.open.remove(&split),
            SplitEvent::Quiet(split) => return self.out.signal(self.context.progress(split, true)),
        }
        self.out.signal(Signal::Split(event))
    }

    /// Follows a poll that gave this many records.
    fn tell_progress(&mut self, records: usize, poll: Poll) -> Result<Poll, Halt> {
        let Self { splits: Some(splits), context, out, .. } = self else { return Ok(poll) };
        splits.untold_records += records;
        if records > 0 {
            splits.tell_quiet_at = Timestamp::MIN;
        }
        match poll {
            // Closing its splits would let the watermark go on.
            Poll::Finished if self.is_suspended => return Ok(poll),
            Poll::Finished => {
                let mut open = splits.open.iter();
                open.try_for_each(|&split| out.signal(Signal::Split(SplitEvent::Close(split))))?;
                return Ok(poll);
            }
            Poll::More if splits.untold_records < PROGRESS_RECORDS => return Ok(poll),
            Poll::More => {}
            Poll::Pending => {
                let now = context.processing_time();
                if now < splits.tell_quiet_at {
                    context.wake_at(splits.tell_quiet_at);
                    return Ok(poll);
                }
                splits.tell_quiet_at = context.timing().probe.map_or(NEVER, |it| now + millis(it));
            }
        }
        splits.untold_records = 0;
        out.signal(context.progress(splits.current, poll == Poll::Pending)).map(|()| Poll::More)
    }
}

impl<R: SourceReader> Head for SourceStage<R> {
    fn step(&mut self) -> Result<Poll, Halt> {
        // It is read first, so that a barrier that was asked for before the end goes out before it.
        let ending = self.context.job.ending();
        if self.context.job.coordinator.as_ref().is_some_and(|it| it.barriers() > self.barriers) {
            self.barriers += 1;
            let context = self.context.clone();
            return context
                .pass_barrier(Signal::Barrier, |it| self.signal(it))
                .map(|()| Poll::More);
        }
        if let Some(event) = self.context.guard(|| Ok(self.reader.split_event()))? {
            return self.tell(event).map(|()| Poll::More);
        }
        let ending = ending.filter(|_| std::mem::take(&mut self.may_drain));
        self.is_suspended |= ending == Some(Ending::Suspend);
        let Self { reader, context, out, .. } = self;
        out.begin(Instant::now());
        let poll = context.guard(|| {
            if ending.is_some() && reader.drain() == Poll::Finished {
                return Ok(Poll::Finished);
            }
            let poll = reader.poll(&mut out.pending, out.limit)?;
            let has_sent = out.send_reported_letters()?;
            Ok(if has_sent && poll == Poll::Pending { Poll::More } else { poll })
        })?;
        let records = out.pending.len();
        if records > 0 {
            out.send_full()?;
        }
        context.counters().records_out.add(out.take_sent() as u64);
        if records == 0 {
            return self.tell_progress(0, poll);
        }
        // Sending may have waited for credit, and so used up the reader's wake-up.
        self.tell_progress(records, if poll == Poll::Pending { Poll::More } else { poll })
    }

    fn is_suspended(&self) -> bool {
        self.is_suspended
    }

    fn signal(&mut self, signal: Signal) -> Result<(), Halt> {
        self.out.signal(signal)?;
        if signal.takes_snapshot() {
            self.context.take_snapshot(|snapshot| {
                self.reader.snapshot(snapshot)?;
                if self.replays && snapshot.is_empty() {
                    return Err(
                        "its source says that it can replay, but its `snapshot` keeps no position"
                            .into(),
                    );
                }
                Ok(())
            })
        } else {
            Ok(())
        }
    }
}
