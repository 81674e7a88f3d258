//! The sending side of an operator.

use std::time::{Duration, Instant};

use super::pace::Pace;
use super::{Consumer, Signal};
use crate::storage::heap_bytes;
use crate::{Batch, Context, Halt, Record, STRIDE, State};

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
}

impl<T: Record> Output<T> {
    pub(crate) fn new(context: Context, next: Box<dyn Consumer<T>>) -> Self {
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
        }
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
            batch.records.clear();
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
            self.next.signal(Signal::Flush)?;
        }
        Ok(())
    }

    fn adjust_limit(&mut self) {
        self.limit = self.pace.limit().min(self.next.room());
        self.look_at = self.limit.min(STRIDE);
        self.pending.prepare(self.limit, self.capacity);
    }

    pub(super) fn send_pending(&mut self) -> Result<(), Halt> {
        let mut pending = std::mem::take(&mut self.pending);
        let result = self.push(&mut pending);
        self.pending = pending;
        result
    }

    pub(super) fn signal(&mut self, signal: Signal) -> Result<(), Halt> {
        self.send_pending()?;
        self.next.signal(signal)
    }

    pub(super) fn take_sent(&mut self) -> usize {
        std::mem::take(&mut self.sent)
    }
}

/// How long a function may go on emitting after its job has stopped.
const GRACE: Duration = Duration::from_millis(100);

/// Takes the records that a function emits.
///
/// ```
/// # use nutkin_runtime::Collector;
/// fn split(line: String, out: &mut Collector<String>) {
///     for word in line.split_whitespace() {
///         out.collect(word.to_owned());
///     }
/// }
/// ```
pub struct Collector<'a, T> {
    out: &'a mut Output<T>,
    stopped_at: Option<Instant>,
}

impl<'a, T: Record> Collector<'a, T> {
    pub(crate) fn new(out: &'a mut Output<T>) -> Self {
        Self { out, stopped_at: None }
    }

    /// Emits a record, and waits while the consumers are behind.
    ///
    /// Once the job has failed or is cancelled, records are dropped. A function that is still
    /// emitting 100 ms later is unwound from here, so that an endless loop cannot hold the job.
    #[inline]
    pub fn collect(&mut self, record: T) {
        if self.out.emit(record).is_err() {
            self.unwind_if_overdue();
        }
    }

    #[cold]
    fn unwind_if_overdue(&mut self) {
        let overdue = self.stopped_at.get_or_insert_with(Instant::now).elapsed() > GRACE;
        if overdue && cfg!(panic = "unwind") && !std::thread::panicking() {
            std::panic::resume_unwind(Box::new(Halt::Stopped));
        }
    }
}
