//! What all time windows share: their clock, early firing, and late records.

use std::sync::Arc;

use super::kinds::Early;
use super::restore::{Lots, Restore, TIME};
use super::{Firing, TimeWindows, Window, WindowFunction, Windowed};
use crate::chain::Signal;
use crate::checkpoint::Kind;
use crate::time::{clamped, millis};
use crate::{
    Batch, BoxError, Context, Halt, KeySelector, Operator, Output, OutputTag, OwnedKey, Record,
    Snapshot, StateMeter, Timestamp,
};

/// What a program has said about a window operator, other than its windows.
pub struct WindowSpec<T, S, F> {
    /// Gives the keys.
    pub key: Arc<S>,
    /// What is kept and emitted.
    pub function: F,
    /// Where records go that are left out.
    pub late: Option<OutputTag<T>>,
}

impl<T: Record, S: KeySelector<T>, F: WindowFunction<OwnedKey<T, S>, T>> WindowSpec<T, S, F> {
    pub(super) fn merge(&self) -> impl Fn(&mut F::Pane, F::Pane) -> Result<(), BoxError> + Copy {
        |pane, later| self.function.merge(pane, later)
    }

    #[inline]
    pub(super) fn fire(
        &self,
        (key, value): (OwnedKey<T, S>, F::Pane),
        window: Window,
        firing: Firing,
        out: &mut Output<F::Out>,
    ) -> Result<(), Halt> {
        out.stamp(window.end - 1);
        self.function.emit(Windowed { key, window, value, firing }, out)
    }

    pub(super) fn leave_out(
        &self,
        record: T,
        time: Timestamp,
        out: &mut Output<F::Out>,
    ) -> Result<(), Halt> {
        out.leave_out_late(self.late, F::weight(&record), record, time)
    }
}

/// The open windows of one kind. Its time is the watermark, or the clock's last full millisecond.
pub(super) trait Store: Sized + 'static {
    type In: Record;
    type Out: Record;

    fn add(&mut self, batch: &mut Batch<Self::In>, out: &mut Output<Self::Out>)
    -> Result<(), Halt>;

    /// Fires and drops what is due by `time`, which is later than any before.
    fn advance(&mut self, time: Timestamp, out: &mut Output<Self::Out>) -> Result<(), Halt>;

    fn measure(&self, meter: &mut StateMeter);

    fn snapshot(&self, settings: &str, snapshot: &mut Snapshot) -> Result<(), BoxError>;

    fn restore(restore: &mut Restore<Self>) -> Result<(), BoxError>;

    /// Nothing is due before this.
    fn next_due(&self) -> Option<Timestamp>;

    /// Fires the incomplete windows that start by `time`, and keeps them.
    fn preview(&mut self, time: Timestamp, out: &mut Output<Self::Out>) -> Result<(), Halt>;
}

pub(super) struct WindowOperator<W> {
    store: W,
    windows: TimeWindows,
    time: Timestamp,
    /// The multiple of the early firing interval that was last seen.
    early_tick: Option<i64>,
    /// Until the tick that comes first in a restored job.
    restored: Lots<W>,
}

impl<W: Store> WindowOperator<W> {
    pub(super) fn new(store: W, windows: TimeWindows) -> Self {
        Self {
            store,
            windows,
            time: clamped(Timestamp::MIN),
            early_tick: None,
            restored: Lots::new(),
        }
    }

    fn load_restored(&mut self, out: &mut Output<W::Out>) -> Result<(), Halt> {
        for (time, lots) in std::mem::take(&mut self.restored) {
            self.advance(time, out)?;
            lots.into_iter().try_for_each(|load| load(&mut self.store))?;
            if let Some(Early::EventTime(every)) = self.windows.early
                && time > clamped(Timestamp::MIN)
            {
                self.is_early_tick(time + 1, millis(every));
            }
        }
        Ok(())
    }

    fn advance(&mut self, time: Timestamp, out: &mut Output<W::Out>) -> Result<(), Halt> {
        let time = clamped(time);
        if time <= self.time {
            return Ok(());
        }
        self.time = time;
        self.store.advance(time, out)
    }

    /// Whether `time` is in a later interval than the last time that it was asked about.
    fn is_early_tick(&mut self, time: Timestamp, interval: i64) -> bool {
        let tick = time.div_euclid(interval);
        self.early_tick.replace(tick).is_some_and(|last| last < tick)
    }

    fn follows_clock(&self) -> bool {
        self.windows.in_processing_time
            || matches!(self.windows.early, Some(Early::ProcessingTime(_)))
    }

    fn look_at_clock(&mut self, out: &mut Output<W::Out>) -> Result<(), Halt> {
        let now = out.context().processing_time();
        if self.windows.in_processing_time {
            self.advance(now - 1, out)?;
        }
        if let Some(Early::ProcessingTime(every)) = self.windows.early
            && self.is_early_tick(now, millis(every))
        {
            self.store.preview(clamped(Timestamp::MAX), out)?;
        }
        Ok(())
    }

    fn set_alarm(&self, out: &Output<W::Out>) {
        let Some(due) = self.store.next_due() else { return };
        if self.windows.in_processing_time {
            out.context().wake_at(due.max(self.time + 1) + 1);
        }
        if let (Some(Early::ProcessingTime(every)), Some(tick)) =
            (self.windows.early, self.early_tick)
        {
            out.context().wake_at((tick + 1) * millis(every));
        }
    }
}

impl<W: Store> Operator<W::In> for WindowOperator<W> {
    type Out = W::Out;
    const KEEPS_WATERMARK: bool = true;

    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        let mut restore = Restore::new(context, self.windows.settings())?;
        W::restore(&mut restore).map(|()| self.restored = restore.lots)
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        let (settings, time) =
            (self.windows.settings(), Some(&self.time).filter(|&&it| it < clamped(Timestamp::MAX)));
        snapshot.keep_as(Kind::Hint, TIME, &settings, time.into_iter())?;
        self.store.snapshot(&settings, snapshot)
    }

    fn process(&mut self, batch: &mut Batch<W::In>, out: &mut Output<W::Out>) -> Result<(), Halt> {
        if !self.follows_clock() {
            return self.store.add(batch, out);
        }
        self.look_at_clock(out)?;
        if self.windows.in_processing_time {
            batch.times.clear();
            batch.times.resize(batch.len(), self.time + 1);
        }
        self.store.add(batch, out).map(|()| self.set_alarm(out))
    }

    fn observe(&mut self, signal: Signal, out: &mut Output<W::Out>) -> Result<(), Halt> {
        match signal {
            Signal::Watermark(watermark) if !self.windows.in_processing_time => {
                self.advance(watermark, out)?;
                if let Some(Early::EventTime(every)) = self.windows.early {
                    self.early_tick.get_or_insert(i64::MIN);
                    if self.is_early_tick(self.time + 1, millis(every)) {
                        self.store.preview(self.time, out)?;
                    }
                }
                Ok(())
            }
            Signal::Tick => {
                self.load_restored(out)?;
                self.look_at_clock(out).map(|()| self.set_alarm(out))
            }
            _ => Ok(()),
        }
    }

    fn measure(&self, meter: &mut StateMeter) {
        self.store.measure(meter);
    }

    fn finish(&mut self, out: &mut Output<W::Out>) -> Result<(), Halt> {
        self.advance(Timestamp::MAX, out)
    }
}
