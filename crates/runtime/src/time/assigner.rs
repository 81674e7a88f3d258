//! Gives records their timestamps, and makes a watermark per split.

use std::sync::Arc;

use super::{NEVER, Timestamp, Valve, WatermarkGenerator, WatermarkStrategy, millis};
use crate::chain::Signal;
use crate::{Batch, BoxError, Context, Halt, Operator, Output, Record, SplitEvent};

/// Watermarks are spaced by record count, and not by batches or load, so that results repeat. The
/// spacing is this part of the records so far: small and slow inputs get prompt watermarks.
const SPACING_DIVISOR: u64 = 64;
const WIDEST_SPACING: u64 = 8192;

/// Applies a function that gives timestamps, and a [`WatermarkStrategy`].
pub struct Assigner<T, F, G> {
    timestamp: Arc<F>,
    strategy: WatermarkStrategy<G>,
    splits: Valve<Split<G>>,
    current: u64,
    records: u64,
    /// The count of records after which the next watermark is made.
    next_watermark: u64,
    /// Whether no source tells it of splits, because an operator in between holds records back.
    is_uninformed: bool,
    part: Batch<T>,
}

struct Split<G> {
    generator: G,
    /// When the source first found it quiet after its last record.
    quiet_since: Timestamp,
}

impl<T: Record, F, G: WatermarkGenerator<T>> Assigner<T, F, G> {
    /// The assigner of the subtask `context`.
    pub fn new(timestamp: Arc<F>, strategy: WatermarkStrategy<G>, context: &Context) -> Self {
        let graph = context.job.graph.stream_graph();
        let mut senders = graph.inputs(context.node).iter().map(|&edge| &graph[graph[edge].from]);
        let mut assigner = Self {
            timestamp,
            next_watermark: strategy.spacing.unwrap_or(1),
            strategy,
            splits: Valve::new(),
            current: 0,
            records: 0,
            is_uninformed: senders.any(|sender| !sender.timing.emits_splits),
            part: Batch::default(),
        };
        assigner.open_split(0);
        assigner
    }

    fn open_split(&mut self, id: u64) -> &mut super::valve::ValveInput<Split<G>> {
        let generator = &self.strategy.generator;
        self.splits.open(id, || Split { generator: generator.clone(), quiet_since: NEVER })
    }

    fn tell_changes(&mut self, out: &mut Output<T>) -> Result<(), Halt> {
        self.splits.changes().try_for_each(|signal| out.signal(signal))
    }

    fn make_watermark(&mut self, out: &mut Output<T>) -> Result<(), Halt> {
        let now = out.context().processing_time();
        for split in self.splits.inputs_mut() {
            split.watermark = split.watermark.max(split.extra.generator.watermark(now));
        }
        self.tell_changes(out)
    }

    fn note_quiet(&mut self, id: u64, at: Timestamp) {
        let idleness = self.strategy.idleness.map_or(NEVER, millis);
        if let Some(split) = self.splits.get_mut(id) {
            split.extra.quiet_since = split.extra.quiet_since.min(at);
            split.is_idle |= at - split.extra.quiet_since >= idleness;
        }
    }

    /// Stamps and sends records between which no watermark is due.
    fn pass(&mut self, batch: &mut Batch<T>, out: &mut Output<T>) -> Result<(), Halt>
    where
        F: Fn(&T) -> Result<Timestamp, BoxError>,
    {
        let timestamp = Arc::clone(&self.timestamp);
        let split = self.open_split(self.current);
        let was_idle = std::mem::take(&mut split.is_idle);
        split.extra.quiet_since = NEVER;
        batch.times.resize(batch.len(), 0);
        stamp(batch, &*timestamp, &mut split.extra.generator)?;
        if was_idle {
            self.tell_changes(out)?;
        }
        self.records += batch.len() as u64;
        out.push(batch)?;
        if self.records < self.next_watermark {
            return Ok(());
        }
        let growing = (self.records / SPACING_DIVISOR).clamp(1, WIDEST_SPACING);
        self.next_watermark = self.records.saturating_add(self.strategy.spacing.unwrap_or(growing));
        self.make_watermark(out)
    }
}

#[inline(never)]
fn stamp<T>(
    batch: &mut Batch<T>,
    timestamp: &impl Fn(&T) -> Result<Timestamp, BoxError>,
    generator: &mut impl WatermarkGenerator<T>,
) -> Result<(), BoxError> {
    for (record, time) in batch.records.iter().zip(&mut batch.times) {
        *time = timestamp(record)?;
        generator.on_record(record, *time);
    }
    Ok(())
}

impl<T: Record, F, G: WatermarkGenerator<T>> Operator<T> for Assigner<T, F, G>
where
    F: Fn(&T) -> Result<Timestamp, BoxError> + 'static,
{
    type Out = T;
    const PASSES_BATCHES: bool = true;

    fn process(&mut self, batch: &mut Batch<T>, out: &mut Output<T>) -> Result<(), Halt> {
        let until_watermark = |it: &Self| (it.next_watermark - it.records) as usize;
        if batch.len() <= until_watermark(self) {
            self.pass(batch, out)?;
        } else {
            let (mut records, mut part) = (batch.drain(), std::mem::take(&mut self.part));
            while !records.rest().is_empty() {
                let count = records.rest().len().min(until_watermark(self));
                part.extend(records.split_off(count).into_records());
                self.pass(&mut part, out)?;
            }
            self.part = part;
        }
        Ok(())
    }

    fn observe(&mut self, signal: Signal, out: &mut Output<T>) -> Result<(), Halt> {
        match signal {
            Signal::Split(SplitEvent::Open(id), _) => _ = self.open_split(id),
            Signal::Split(SplitEvent::Read(id), _) => {
                self.current = id;
                return Ok(());
            }
            Signal::Split(SplitEvent::Quiet(id), at) => self.note_quiet(id, at),
            Signal::Split(SplitEvent::Close(id), _) => {
                self.make_watermark(out)?;
                self.splits.close(id);
            }
            Signal::Idle(is_idle) => self.splits.inputs_mut().for_each(|it| it.is_idle = is_idle),
            Signal::Flush | Signal::Tick if self.is_uninformed => {
                let now = out.context().processing_time();
                let ids: Vec<_> = self.splits.ids().collect();
                ids.into_iter().for_each(|id| self.note_quiet(id, now));
                if let nutkin_plan::TimeUse::Assigns { probe: Some(probe) } =
                    self.strategy.time_use()
                {
                    out.context().wake_at(now + millis(probe));
                }
            }
            _ => return Ok(()),
        }
        self.make_watermark(out)
    }
}
