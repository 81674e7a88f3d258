//! What users write to keep state and set timers.

use crate::keyed::SmallMap;
use crate::time::Alarm;
use crate::{BoxError, Collector, Context, Record, Timestamp};

/// A transformation with state and timers per key. `K` is the key, such as `u64` or `str`.
///
/// Each subtask has an instance of its own. A key takes memory only while it has state or a timer.
///
/// ```
/// # use nutkin_runtime::{BoxError, Collector, Timestamp, state::*};
/// /// Reports a sensor that has been silent for a minute.
/// struct Silence { deadline: ValueState<Timestamp> }
///
/// impl KeyedProcessFunction<u32, (u32, f64)> for Silence {
///     type Out = u32;
///
///     fn process(&mut self, _: (u32, f64), ctx: &mut KeyContext<u32>, _: &mut Collector<u32>) -> Result<(), BoxError> {
///         if let Some(deadline) = self.deadline.take() {
///             ctx.delete_processing_time_timer(deadline);
///         }
///         let deadline = ctx.processing_time() + 60_000;
///         ctx.register_processing_time_timer(deadline);
///         self.deadline.set(deadline);
///         Ok(())
///     }
///
///     fn on_timer(&mut self, _: Timer, ctx: &mut KeyContext<u32>, out: &mut Collector<u32>) -> Result<(), BoxError> {
///         self.deadline.clear();
///         if !ctx.input_has_ended() {
///             out.collect(*ctx.key());
///         }
///         Ok(())
///     }
/// }
/// ```
pub trait KeyedProcessFunction<K: ?Sized, In>: 'static {
    /// What it emits.
    type Out: Record;

    /// Called before any record. There is no key yet, and so no state.
    fn open(&mut self, _context: &Context) -> Result<(), BoxError> {
        Ok(())
    }

    /// Handles one record. An error fails the job.
    fn process(
        &mut self,
        record: In,
        ctx: &mut KeyContext<K>,
        out: &mut Collector<Self::Out>,
    ) -> Result<(), BoxError>;

    /// Handles a timer of the key. Timers fire in the order of their times.
    fn on_timer(
        &mut self,
        _timer: Timer,
        _ctx: &mut KeyContext<K>,
        _out: &mut Collector<Self::Out>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// Called last whenever `open` was called, also after an error or a panic.
    fn close(&mut self) -> Result<(), BoxError> {
        Ok(())
    }
}

/// One of the two notions of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeDomain {
    /// The records' timestamps, whose progress watermarks tell.
    Event,
    /// The job's clock.
    Processing,
}

/// A timer that fires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timer {
    /// The time for which it was set.
    pub time: Timestamp,
    /// The kind of that time.
    pub domain: TimeDomain,
}

/// The timers of one key in one time domain.
#[derive(Default, serde::Serialize)]
pub(super) struct Timers {
    pub(super) times: SmallMap<Timestamp, ()>,
    pub(super) alarm: Alarm,
}

/// What a call of a function is told about time.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub(super) timestamp: Option<Timestamp>,
    pub(super) watermark: Timestamp,
    pub(super) processing_time: Timestamp,
    /// The time of the processing-time timer that the call is for.
    pub(super) firing: Option<Timestamp>,
    pub(super) has_ended: bool,
}

/// The key at hand, its timers, and the time. [`KeyedProcessFunction`] has an example.
///
/// A key has at most one timer for a time in each domain, so setting one again changes nothing.
pub struct KeyContext<'a, K: ?Sized> {
    pub(super) key: &'a K,
    pub(super) timers: &'a mut [Timers; 2],
    pub(super) moment: Moment,
}

impl<'a, K: ?Sized> KeyContext<'a, K> {
    /// The key.
    pub fn key(&self) -> &'a K {
        self.key
    }

    /// The timestamp of the record, or the time of the event-time timer. It is `None` in a stream
    /// without timestamps.
    pub fn timestamp(&self) -> Option<Timestamp> {
        self.moment.timestamp
    }

    /// The operator's watermark: `i64::MIN` before the first. A timer sees the one that fired it.
    pub fn watermark(&self) -> Timestamp {
        self.moment.watermark
    }

    /// The time on the job's clock, as it was read for this batch of records.
    pub fn processing_time(&self) -> Timestamp {
        self.moment.processing_time
    }

    /// Whether the call is for a timer that fires because the input has ended, whatever its time.
    pub fn input_has_ended(&self) -> bool {
        self.moment.has_ended
    }

    /// Sets a timer that fires when the watermark advances to `time` or beyond.
    #[inline]
    pub fn register_event_time_timer(&mut self, time: Timestamp) {
        self.timers[TimeDomain::Event as usize].times.insert(time, ());
    }

    /// Deletes an event-time timer, if the key has it.
    #[inline]
    pub fn delete_event_time_timer(&mut self, time: Timestamp) {
        self.timers[TimeDomain::Event as usize].times.remove(time);
    }

    /// Sets a timer that fires when the job's clock reaches `time`, or when the input ends before that.
    /// One that the end of input fires cannot set another of its kind, so periodic timers stop there.
    #[inline]
    pub fn register_processing_time_timer(&mut self, time: Timestamp) {
        let now = self.moment.processing_time;
        let time = match self.moment.firing {
            Some(firing) if firing > now => return,
            // It would fire again and again, and let no record in.
            Some(firing) if time <= firing => now + 1,
            _ => time,
        };
        self.timers[TimeDomain::Processing as usize].times.insert(time, ());
    }

    /// Deletes a processing-time timer, if the key has it.
    #[inline]
    pub fn delete_processing_time_timer(&mut self, time: Timestamp) {
        self.timers[TimeDomain::Processing as usize].times.remove(time);
    }
}
