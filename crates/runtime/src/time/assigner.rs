//! Gives records their timestamps, and makes a watermark per split.

use std::sync::Arc;

use super::pool::Place;
use super::{
    NEVER, Timestamp, Valve, WatermarkGenerator, WatermarkPool, WatermarkStrategy, millis,
};
use crate::chain::{Progress, Signal};
use crate::{Batch, BoxError, Context, Halt, Operator, Output, Record, Snapshot, SplitEvent};

/// Watermarks are spaced by record count, and not by batches or load, so that results repeat. The
/// spacing is this part of the records so far: small and slow inputs get prompt watermarks.
const SPACING_DIVISOR: u64 = 64;
const WIDEST_SPACING: u64 = 8192;

const FLOOR: &str = "(floor)";
const SPACING: &str = "(spacing)";

/// Applies a function that gives timestamps, and a [`WatermarkStrategy`].
pub struct Assigner<T, F, G> {
    timestamp: Arc<F>,
    strategy: WatermarkStrategy<G>,
    splits: Valve<Split<G>>,
    current: u64,
    records: u64,
    /// The count of records after which the next watermark is made.
    next_watermark: u64,
    /// What every split had reached by the checkpoint from which the job starts. Splits are dealt anew, and so
    /// have no watermarks of their own in it.
    floor: Timestamp,
    pool: Arc<WatermarkPool>,
    /// Whether a watermark is to be made at the next flush, and whether ticks bring news of the pool.
    has_news: bool,
    uses_pool: bool,
    has_finished: bool,
    part: Batch<T>,
}

struct Split<G> {
    generator: G,
    /// The source's clock at its first progress signal after the last record.
    silent_since: Timestamp,
    /// If some of its records take other ways.
    place: Option<Place>,
}

impl<T: Record, F, G: WatermarkGenerator<T>> Assigner<T, F, G> {
    /// The assigner of one subtask.
    pub fn new(
        timestamp: Arc<F>,
        strategy: WatermarkStrategy<G>,
        pool: Arc<WatermarkPool>,
    ) -> Self {
        Self {
            timestamp,
            next_watermark: strategy.spacing.unwrap_or(1),
            strategy,
            splits: Valve::new(),
            current: 0,
            records: 0,
            floor: Timestamp::MIN,
            pool,
            has_news: false,
            uses_pool: false,
            has_finished: false,
            part: Batch::default(),
        }
    }

    fn open_split(&mut self, id: u64) {
        let generator = &self.strategy.generator;
        let split = self.splits.open(id, || Split {
            generator: generator.clone(),
            silent_since: NEVER,
            place: None,
        });
        split.watermark = split.watermark.max(self.floor);
    }

    fn close_split(&mut self, id: u64, out: &mut Output<T>) -> Result<(), Halt> {
        let Some(split) = self.splits.get_mut(id) else { return Ok(()) };
        let last = split.extra.generator.watermark(out.context().processing_time());
        split.watermark = split.watermark.max(last);
        split.extra.place.inspect(|&place| self.pool.forget(place));
        self.splits.close(id);
        self.tell_changes(out)
    }

    fn tell_changes(&mut self, out: &mut Output<T>) -> Result<(), Halt> {
        self.splits.changes().try_for_each(|signal| {
            if let Signal::Watermark(watermark) = signal {
                out.context().counters().watermark.store(watermark);
            }
            out.signal(signal)
        })
    }

    fn make_watermark(&mut self, out: &mut Output<T>) -> Result<(), Halt> {
        let now = out.context().processing_time();
        for split in self.splits.inputs_mut() {
            let pooled =
                split.extra.place.map_or(Timestamp::MIN, |place| self.pool.watermark(place));
            split.watermark = split.watermark.max(split.extra.generator.watermark(now)).max(pooled);
        }
        self.has_news = false;
        self.tell_changes(out)
    }

    fn note(&mut self, progress: Progress, context: &Context) {
        let Some(input) = self.splits.get_mut(progress.split) else { return };
        let Split { generator, silent_since, place } = &mut input.extra;
        *silent_since = progress.at.min(*silent_since);
        let is_idle = progress.at - *silent_since >= self.strategy.idleness.map_or(NEVER, millis);
        // The progress of a busy source comes at any record, so it makes no watermark unless it must.
        self.has_news |= progress.is_quiet || progress.is_scattered || is_idle;
        input.is_idle |= is_idle;
        if progress.is_scattered {
            let place = place.get_or_insert(Place { origin: progress.origin, signals: 0 });
            (place.signals, self.uses_pool) = (place.signals + 1, true);
            if self.pool.offer(*place, generator.watermark(progress.at)) {
                context.wake_siblings();
            }
        }
    }

    /// Stamps and sends records between which no watermark is due.
    fn pass(&mut self, batch: &mut Batch<T>, out: &mut Output<T>) -> Result<(), Halt>
    where
        F: Fn(&T) -> Result<Timestamp, BoxError>,
    {
        batch.times.resize(batch.len(), 0);
        let mut failures = Vec::new();
        if let Some(split) = self.splits.get_mut(self.current) {
            split.extra.silent_since = NEVER;
            stamp(batch, &*self.timestamp, &mut split.extra.generator, &mut failures);
            if std::mem::take(&mut split.is_idle) {
                self.tell_changes(out)?;
            }
        } else {
            // A timer has emitted them after their split has closed.
            stamp(batch, &*self.timestamp, &mut self.strategy.generator.clone(), &mut failures);
        }
        let before = self.records;
        self.records += batch.len() as u64;
        if !failures.is_empty() {
            reject(batch, failures, before, out)?;
        }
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
    failures: &mut Vec<(usize, BoxError)>,
) {
    for (position, (record, time)) in batch.records.iter().zip(&mut batch.times).enumerate() {
        match timestamp(record) {
            Ok(own) => {
                *time = own;
                generator.on_record(record, own);
            }
            Err(error) => failures.push((position, error)),
        }
    }
}

/// Takes the records that have no timestamp out of `batch`, which follows this many others.
#[cold]
fn reject<T: Record>(
    batch: &mut Batch<T>,
    failures: Vec<(usize, BoxError)>,
    before: u64,
    out: &mut Output<T>,
) -> Result<(), Halt> {
    let (Batch { records, times }, mut failures) =
        (std::mem::take(batch), failures.into_iter().peekable());
    for (position, (record, time)) in records.into_iter().zip(times).enumerate() {
        match failures.next_if(|failure| failure.0 == position) {
            Some((_, error)) => {
                out.reject_nth(Some(record), before + position as u64 + 1, error)?
            }
            None => {
                batch.push(record);
                batch.times.push(time);
            }
        }
    }
    Ok(())
}

impl<T: Record, F, G: WatermarkGenerator<T>> Operator<T> for Assigner<T, F, G>
where
    F: Fn(&T) -> Result<Timestamp, BoxError> + 'static,
{
    type Out = T;
    const PASSES_BATCHES: bool = true;

    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        // No record flows until all have opened.
        if context.restarts() > 0 {
            self.pool.clear();
        }
        self.floor = context.restored_by_all(FLOOR)?.into_iter().min().unwrap_or(Timestamp::MIN);
        self.open_split(0);
        if let Some((records, next)) = context.restored::<(u64, u64)>(SPACING)?.pop() {
            let widest = self.strategy.spacing.unwrap_or(WIDEST_SPACING);
            (self.records, self.next_watermark) =
                (records, next.min(records.saturating_add(widest)));
        }
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        let now = snapshot.context().processing_time();
        let reached =
            self.splits.inputs_mut().map(|it| it.watermark.max(it.extra.generator.watermark(now)));
        snapshot.hint(FLOOR, reached.min().filter(|_| !self.has_finished))?;
        snapshot.hint(SPACING, Some((self.records, self.next_watermark)))
    }

    fn finish(&mut self, _: &mut Output<T>) -> Result<(), Halt> {
        self.has_finished = true;
        Ok(())
    }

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
            Signal::Split(SplitEvent::Open(id)) => self.open_split(id),
            Signal::Split(SplitEvent::Read(id)) => self.current = id,
            Signal::Split(SplitEvent::Close(id)) => self.close_split(id, out)?,
            Signal::Progress(progress) => self.note(progress, out.context()),
            Signal::Idle(is_idle) => {
                self.splits.inputs_mut().for_each(|split| split.is_idle = is_idle);
                self.make_watermark(out)?;
            }
            Signal::Tick => self.has_news |= self.uses_pool,
            Signal::Flush | Signal::Pause | Signal::Marker => {
                if self.has_news {
                    self.make_watermark(out)?;
                }
                self.splits.note_slowest(&out.context().counters().slowest_split);
            }
            _ => {}
        }
        Ok(())
    }
}
