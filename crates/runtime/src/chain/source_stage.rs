//! A source at the head of a chain.

use std::time::Instant;

use super::{Head, Output, Signal};
use crate::{Context, Halt, Poll, SourceReader};

pub(crate) struct SourceStage<R: SourceReader> {
    reader: R,
    context: Context,
    out: Output<R::Record>,
}

impl<R: SourceReader> SourceStage<R> {
    pub(crate) fn new(reader: R, context: Context, out: Output<R::Record>) -> Self {
        Self { reader, context, out }
    }
}

impl<R: SourceReader> Head for SourceStage<R> {
    fn step(&mut self) -> Result<Poll, Halt> {
        let Self { reader, context, out } = self;
        out.begin(Instant::now());
        let poll = context.guard(|| Ok(reader.poll(&mut out.pending, out.limit)?))?;
        if out.pending.is_empty() {
            return Ok(poll);
        }
        out.send_full()?;
        context.counters().add(0, out.take_sent());
        // Sending may have waited for credit, and so used up the reader's wake-up.
        Ok(if poll == Poll::Pending { Poll::More } else { poll })
    }

    fn signal(&mut self, signal: Signal) -> Result<(), Halt> {
        self.out.signal(signal)
    }
}
