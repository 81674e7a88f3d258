//! The output of a user's function.

use std::time::{Duration, Instant};

use super::{Output, OutputTag};
use crate::{Batch, BoxError, Context, Halt, Record, Timestamp};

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

    /// Calls `function` on each record of `batch`. What it collects gets that record's timestamp.
    #[inline(always)]
    pub(crate) fn for_each<In: Record>(
        batch: &mut Batch<In>,
        out: &mut Output<T>,
        mut function: impl FnMut(In, &mut Collector<T>) -> Result<(), BoxError>,
    ) -> Result<(), Halt> {
        out.attempt_each(batch.drain_timed(), |record, out| {
            Ok(function(record, &mut Collector::new(out)))
        })
    }

    /// The subtask that runs the function.
    pub fn context(&self) -> &Context {
        self.out.context()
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

    /// Emits a record to the side output `tag`, with the same timestamp as the main output's. If the
    /// job does not read that side output, the record is dropped. See [`OutputTag`].
    pub fn side_output<U: Record>(&mut self, tag: OutputTag<U>, record: U) {
        if let Err(halt) = self.out.emit_aside(tag, record) {
            self.out.context().report(halt);
            self.unwind_if_overdue();
        }
    }

    /// The timestamp that emitted records get: that of the record, timer or window at hand. It is
    /// `None` in a stream without timestamps.
    pub fn timestamp(&self) -> Option<Timestamp> {
        self.out.timestamp()
    }

    /// The operator's watermark: `i64::MIN` before the first, and `i64::MAX` once the input has ended.
    pub fn watermark(&self) -> Timestamp {
        self.out.watermark
    }

    /// Counts a record that is left out because it is late.
    #[doc(hidden)]
    pub fn leave_out_late(&mut self, time: Timestamp) {
        self.context().count_late(1, time, self.watermark());
    }

    #[cold]
    fn unwind_if_overdue(&mut self) {
        let overdue = self.stopped_at.get_or_insert_with(Instant::now).elapsed() > GRACE;
        if overdue && cfg!(panic = "unwind") && !std::thread::panicking() {
            std::panic::resume_unwind(Box::new(Halt::Stopped));
        }
    }
}
