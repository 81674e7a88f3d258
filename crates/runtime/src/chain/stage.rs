//! An operator in a chain.

use std::time::Instant;

use nutkin_plan::Timing;

use super::pace::Pace;
use super::{Consumer, Output, Signal};
use crate::error::catch_panic;
use crate::job::Activity;
use crate::metrics::StateGauge;
use crate::time::{NO_TIME, millis};
use crate::{Batch, BoxError, Context, Halt, Record, Snapshot, StateMeter, Timestamp};

const WATERMARK: &str = "(watermark)";

/// One subtask's instance of an operator. One thread owns it, so it needs no locks.
///
/// Its life is `open`, any number of `process`, `observe`, `flush` and `snapshot`, `finish` if the input ends before the
/// job stops, and `close`.
pub trait Operator<In>: 'static {
    /// What it emits.
    type Out: Record;

    /// Whether it answers each batch with one [`Output::push`] of no more records, so that its
    /// input must come in batches that suit its consumer.
    const PASSES_BATCHES: bool = false;

    /// Whether it passes the signals that it observes on by itself, behind the records that came before.
    const DELAYS_SIGNALS: bool = false;

    /// Whether its watermark is a part of its state, and so must not go back after a restore.
    const KEEPS_WATERMARK: bool = false;

    /// Called before any record. It is the place to restore state.
    fn open(&mut self, _context: &Context) -> Result<(), BoxError> {
        Ok(())
    }

    /// Takes the records out of `batch`.
    fn process(&mut self, batch: &mut Batch<In>, out: &mut Output<Self::Out>) -> Result<(), Halt>;

    /// Called for every signal but the end, before it is passed on.
    fn observe(&mut self, _signal: Signal, _out: &mut Output<Self::Out>) -> Result<(), Halt> {
        Ok(())
    }

    /// Called before the subtask waits for input, and every flush interval while it is busy.
    fn flush(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Keeps its state for a checkpoint, after a barrier has passed and after `finish`.
    fn snapshot(&mut self, _snapshot: &mut Snapshot) -> Result<(), BoxError> {
        Ok(())
    }

    /// Tells `meter` of its state.
    fn measure(&self, _meter: &mut StateMeter) {}

    /// Called when the input has ended.
    fn finish(&mut self, _out: &mut Output<Self::Out>) -> Result<(), Halt> {
        Ok(())
    }

    /// Called last whenever `open` was called, whatever happened since.
    fn close(&mut self) -> Result<(), BoxError> {
        Ok(())
    }
}

/// Does for every operator what none should do itself: counting, pacing, naming it in errors and
/// closing it.
pub(crate) struct Stage<In, O: Operator<In>> {
    operator: O,
    context: Context,
    pace: Pace,
    room: usize,
    timing: Timing,
    gauge: StateGauge,
    /// Whether it has yet to act on a restored watermark.
    is_catching_up: bool,
    out: Output<O::Out>,
}

impl<In: Record, O: Operator<In>> Stage<In, O> {
    pub(crate) fn open(operator: O, context: Context, out: Output<O::Out>) -> Result<Self, Halt> {
        let pace = Pace::new(context.config().capacity::<In>());
        let timing = context.timing();
        let mut stage = Self {
            operator,
            context,
            room: pace.limit(),
            timing,
            gauge: StateGauge::default(),
            is_catching_up: false,
            pace,
            out,
        };
        // Or a subtask that never gets any input would never say that it is quiet, nor fire restored timers.
        if timing.is_own_split || stage.context.is_restored() {
            stage.context.wake_at(Timestamp::MIN);
        }
        stage.context.guard(|| Ok(stage.operator.open(&stage.context)?))?;
        if O::KEEPS_WATERMARK
            && timing.reads_time
            && let Some(highest) = stage.context.restored_by_all(WATERMARK)?.into_iter().max()
        {
            (stage.out.watermark, stage.is_catching_up) = (highest, true);
        }
        Ok(stage)
    }

    fn step(&mut self, batch: &mut Batch<In>) -> Result<(), Halt> {
        let (records, start) = (batch.len(), Instant::now());
        let caller = self.context.turn_to(Activity::Busy(self.context.node), start);
        self.out.begin(start);
        self.context.guard(|| {
            self.operator.process(batch, &mut self.out)?;
            self.out.send_pending()
        })?;
        batch.times.clear();
        let sent = self.out.take_sent();
        let (counters, end) = (self.context.counters(), Instant::now());
        counters.records_in.add(records as u64);
        counters.records_out.add(sent as u64);
        self.context.turn_to(caller, end);
        self.pace.observe(records, end - start);
        self.room = self.pace.limit().min(self.out.input_room);
        if O::PASSES_BATCHES {
            // A filter that drops most records would otherwise starve its consumer's pace.
            self.room =
                self.room.min(self.out.room().saturating_mul((records / sent.max(1)).max(1)));
        }
        Ok(())
    }

    /// Takes a batch that was filled before this stage knew how slow it is.
    #[cold]
    fn step_in_parts(&mut self, batch: &mut Batch<In>) -> Result<(), Halt> {
        let (mut rest, mut part) = (batch.records.drain(..), Batch::default());
        let (mut times, mut flushed_at) = (batch.times.drain(..), Instant::now());
        while rest.len() > 0 {
            part.times.extend(times.by_ref().take(self.room));
            part.extend(rest.by_ref().take(self.room));
            self.step(&mut part)?;
            if flushed_at.elapsed() > self.context.config().flush_interval {
                self.signal(Signal::Flush)?;
                flushed_at = Instant::now();
            }
        }
        Ok(())
    }
}

impl<In: Record, O: Operator<In>> Consumer<In> for Stage<In, O> {
    fn push(&mut self, batch: &mut Batch<In>) -> Result<(), Halt> {
        self.context.check_running()?;
        if batch.is_empty() {
            return Ok(());
        }
        if self.timing.reads_time && batch.times.is_empty() {
            batch.times.resize(batch.len(), NO_TIME);
        }
        if batch.len() <= self.room { self.step(batch) } else { self.step_in_parts(batch) }
    }

    fn room(&self) -> usize {
        self.room
    }

    fn signal(&mut self, signal: Signal) -> Result<(), Halt> {
        self.context.check_running()?;
        let start = Instant::now();
        let caller = self.context.turn_to(Activity::Busy(self.context.node), start);
        self.out.begin(start);
        let is_old = matches!(signal, Signal::Watermark(it) if O::KEEPS_WATERMARK && it <= self.out.watermark);
        let catches_up = signal == Signal::Tick && std::mem::take(&mut self.is_catching_up);
        let signals = [
            (!is_old).then_some(signal),
            catches_up.then_some(Signal::Watermark(self.out.watermark)),
        ];
        catch_panic(|| {
            signals.into_iter().flatten().try_for_each(|signal| self.obey(signal, start))
        })
        .map_err(|halt| self.context.report(halt))?;
        if signal.takes_snapshot() {
            self.snapshot()?;
        }
        self.context.counters().records_out.add(self.out.take_sent() as u64);
        self.context.turn_to(caller, Instant::now());
        Ok(())
    }
}

impl<In: Record, O: Operator<In>> Stage<In, O> {
    fn snapshot(&mut self) -> Result<(), Halt> {
        // When time has ended all has fired, so a later run that has more input starts time anew.
        let watermark =
            Some(self.out.watermark).filter(|it| ![Timestamp::MIN, Timestamp::MAX].contains(it));
        self.context.take_snapshot(|snapshot| {
            self.operator.snapshot(snapshot)?;
            if O::KEEPS_WATERMARK { snapshot.hint(WATERMARK, watermark) } else { Ok(()) }
        })
    }

    fn obey(&mut self, signal: Signal, now: Instant) -> Result<(), Halt> {
        let Self { operator, context, out, timing, gauge, .. } = self;
        match signal {
            Signal::Flush | Signal::Pause | Signal::Barrier | Signal::Suspend => {
                operator.flush()?
            }
            Signal::Watermark(watermark) if !timing.assigns_time => {
                out.watermark = watermark;
                context.counters().watermark.store(watermark);
            }
            Signal::End => {
                out.stamp_on_time(out.timestamp().unwrap_or(NO_TIME));
                out.end_time();
                context.counters().watermark.store(Timestamp::MAX);
                operator.finish(out)?;
            }
            _ => {}
        }
        if signal != Signal::End {
            operator.observe(signal, out)?;
        }
        if matches!(signal, Signal::Flush | Signal::Pause | Signal::End) {
            gauge.update(context.counters(), now, |meter| operator.measure(meter));
        }
        if timing.is_own_split && matches!(signal, Signal::Pause | Signal::Marker) {
            timing.probe.inspect(|&it| context.wake_at(context.processing_time() + millis(it)));
            out.signal(context.progress(0, true))?;
        }
        let goes_on = match signal {
            _ if O::DELAYS_SIGNALS && signal.follows_records() => false,
            Signal::Watermark(_) | Signal::Idle(_) => timing.emits_time && !timing.assigns_time,
            Signal::Split(_) | Signal::Progress(_) => timing.emits_splits && !timing.is_own_split,
            _ => true,
        };
        if goes_on { out.signal(signal) } else { out.send_pending() }
    }
}

impl<In, O: Operator<In>> Drop for Stage<In, O> {
    fn drop(&mut self) {
        // The guard has told the job of any error.
        let _ = self.context.guard(|| Ok(self.operator.close()?));
    }
}
