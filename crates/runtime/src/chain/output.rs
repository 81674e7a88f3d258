//! The sending side of an operator.

use std::time::Instant;

use super::pace::Pace;
use super::{Consumer, OutputTag, SideOutput, Signal};
use crate::storage::heap_bytes;
use crate::time::NO_TIME;
use crate::{Batch, Context, Halt, Record, STRIDE, State, Timestamp};

/// The heap memory that the records of a batch should own at most, where that can be seen.
const BATCH_HEAP_BYTES: usize = 256 << 10;

/// Where an [`Operator`](crate::Operator) puts its records: a batch at a time, or one by one.
pub struct Output<T> {
    next: Box<dyn Consumer<T>>,
    context: Context,
    capacity: usize,
    /// Records that wait for a batch to fill, or for the operator's call to end.
    pub(super) pending: Batch<T>,
    /// The length at which `pending` is sent.
    pub(super) limit: usize,
    /// The length at which `emit` next looks at `limit`, the clock and the job.
    look_at: usize,
    /// The most records that the operator wants in a batch of its input.
    pub(super) input_room: usize,
    pace: Pace,
    filling_since: Instant,
    unflushed_since: Instant,
    /// Records sent since the last call of `take_sent`.
    sent: usize,
    has_times: bool,
    /// The timestamp of the records that are being emitted. `pending` gets it when it changes.
    time: Timestamp,
    /// The watermark of the operator's input.
    pub(crate) watermark: Timestamp,
    /// The one before the end of input.
    last_watermark: Timestamp,
    sides: Vec<SideOutput>,
}

impl<T: Record> Output<T> {
    pub(crate) fn new(context: Context, next: Box<dyn Consumer<T>>, has_times: bool) -> Self {
        let capacity = context.config().capacity::<T>();
        let now = Instant::now();
        Self {
            next,
            context,
            capacity,
            pending: Batch::default(),
            limit: 1,
            look_at: 1,
            input_room: usize::MAX,
            pace: Pace::new(capacity),
            filling_since: now,
            unflushed_since: now,
            sent: 0,
            has_times,
            time: NO_TIME,
            watermark: Timestamp::MIN,
            last_watermark: Timestamp::MIN,
            sides: Vec::new(),
        }
    }

    pub(crate) fn with_sides(self, sides: Vec<SideOutput>) -> Self {
        Self { sides, ..self }
    }

    /// Sets the timestamp of the records that are emitted from now on.
    #[inline]
    pub fn stamp(&mut self, time: Timestamp) {
        self.fill_times();
        self.time = time;
    }

    /// Stamps further records with `time`, or just after the watermark if they would be late.
    pub(crate) fn stamp_on_time(&mut self, time: Timestamp) {
        let watermark =
            if self.watermark == Timestamp::MAX { self.last_watermark } else { self.watermark };
        self.stamp(if watermark == Timestamp::MIN { time } else { time.max(watermark + 1) });
    }

    /// The input has ended. The consumers' watermark stays where it was until they are told.
    pub(super) fn end_time(&mut self) {
        if self.watermark < Timestamp::MAX {
            self.last_watermark = std::mem::replace(&mut self.watermark, Timestamp::MAX);
        }
    }

    /// Stamps further records like the input's record at `position`, if the input has timestamps.
    #[inline(always)]
    pub(crate) fn stamp_like(&mut self, times: &[Timestamp], position: usize) {
        if let Some(&time) = times.get(position) {
            self.stamp(time);
        }
    }

    #[inline]
    fn fill_times(&mut self) {
        let Batch { records, times } = &mut self.pending;
        match records.len() - times.len() {
            _ if !self.has_times => {}
            0 => {}
            1 => times.push(self.time),
            _ => times.resize(records.len(), self.time),
        }
    }

    /// Sends a record to a side output, if anything reads that.
    pub(crate) fn emit_aside<U: Record>(
        &mut self,
        tag: OutputTag<U>,
        record: U,
    ) -> Result<(), Halt> {
        let Some(side) = self.sides.iter_mut().find(|side| side.name == tag.name()) else {
            return Ok(());
        };
        let side = side.typed::<U>()?;
        side.stamp(self.time);
        side.emit(record)
    }

    /// What copies an input record for a dead letter, if the job wants those.
    pub(crate) fn copier<In: 'static>(&self) -> Option<fn(&In) -> In> {
        self.sides.iter().find_map(|side| side.copier.as_ref()?.downcast_ref().copied())
    }

    /// Counts a late record as `weight` records, and sends it to the side output `tag`.
    #[cold]
    pub(crate) fn leave_out_late<U: Record>(
        &mut self,
        tag: Option<OutputTag<U>>,
        weight: u64,
        record: U,
        time: Timestamp,
    ) -> Result<(), Halt> {
        self.context.count_late(weight, time, self.watermark);
        self.stamp(time);
        tag.map_or(Ok(()), |tag| self.emit_aside(tag, record))
    }

    /// Sends one record. It may wait for the consumer to catch up.
    #[inline]
    pub fn emit(&mut self, record: T) -> Result<(), Halt> {
        self.pending.push(record);
        if self.pending.len() < self.look_at { Ok(()) } else { self.send_if_due() }
    }

    #[cold]
    fn send_if_due(&mut self) -> Result<(), Halt> {
        let is_due = self.pending.len() >= self.limit
            || self.context.is_stopping()
            || self.filling_since.elapsed() > self.context.config().flush_interval;
        if !is_due {
            self.look_at = self.limit.min(self.pending.len() + STRIDE);
            return Ok(());
        }
        // After an error, every further record is refused at once.
        self.send_full().inspect_err(|_| self.look_at = 1)
    }

    /// Asks for the operator's further input in batches of few enough records like these. Only an
    /// operator that demands serde can see how much heap memory they own.
    pub(crate) fn weigh_input<In: State>(&mut self, batch: &Batch<In>) {
        let sample = &batch.records()[..batch.len().min(4)];
        self.input_room = (BATCH_HEAP_BYTES * sample.len() / heap_bytes(sample).max(1)).max(1);
    }

    /// The subtask of the operator that writes here.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Sends the records of `batch`, in an operator that does not also [`emit`](Self::emit).
    pub fn push(&mut self, batch: &mut Batch<T>) -> Result<(), Halt> {
        if self.context.is_stopping() {
            batch.clear();
            return Err(Halt::Stopped);
        }
        if batch.is_empty() {
            return Ok(());
        }
        self.sent += batch.len();
        self.next.push(batch)
    }

    /// How many records a pushed batch should hold at most.
    pub(super) fn room(&self) -> usize {
        self.next.room().min(self.capacity)
    }

    /// Starts a call of the operator. The time since its last call was not spent on records.
    pub(super) fn begin(&mut self, now: Instant) {
        (self.filling_since, self.unflushed_since) = (now, now);
        self.sides.iter_mut().for_each(|side| side.output.begin(now));
        self.adjust_limit();
    }

    /// Sends `pending`, and learns from how long it took to fill and to consume.
    pub(super) fn send_full(&mut self) -> Result<(), Halt> {
        let records = self.pending.len();
        self.send_pending()?;
        let now = Instant::now();
        self.pace.observe(records, now - self.filling_since);
        self.adjust_limit();
        self.filling_since = now;
        // The subtask cannot flush while one call of an operator goes on and on.
        if now - self.unflushed_since > self.context.config().flush_interval {
            self.unflushed_since = now;
            self.signal(Signal::Flush)?;
        }
        Ok(())
    }

    fn adjust_limit(&mut self) {
        self.limit = self.pace.limit().min(self.next.room());
        self.look_at = self.limit.min(STRIDE);
        self.pending.prepare(self.limit, self.capacity);
    }

    pub(super) fn send_pending(&mut self) -> Result<(), Halt> {
        self.fill_times();
        let mut pending = std::mem::take(&mut self.pending);
        let result = self.push(&mut pending);
        pending.clear();
        self.pending = pending;
        result?;
        self.sides.iter_mut().try_for_each(|side| side.output.send_pending())
    }

    pub(crate) fn signal(&mut self, signal: Signal) -> Result<(), Halt> {
        self.send_pending()?;
        self.next.signal(signal)?;
        self.sides.iter_mut().try_for_each(|side| side.output.signal(signal))
    }

    pub(super) fn take_sent(&mut self) -> usize {
        let aside: usize = self.sides.iter_mut().map(|side| side.output.take_sent()).sum();
        std::mem::take(&mut self.sent) + aside
    }

    pub(crate) fn timestamp(&self) -> Option<Timestamp> {
        (self.time != NO_TIME).then_some(self.time)
    }
}
