//! Aggregates slices ahead of the exchange.

use std::sync::Arc;

use super::TimeWindows;
use super::function::Partial;
use super::grid::Grid;
use super::slices::{Slices, first_run};
use crate::chain::Signal;
use crate::operators::AggregateFunction;
use crate::time::{checked, clamped};
use crate::{Batch, Halt, KeySelector, Operator, Output, OwnedKey, Record, StateMeter, Timestamp};

/// It holds at most this many panes, plus a batch.
const MAX_PANES: usize = 1 << 17;

/// After this many panes in which keys hardly repeated, many times as many records pass uncombined.
const TRIAL_PANES: usize = 1 << 15;
const BYPASSED_RECORDS: usize = 64 * TRIAL_PANES;

/// Keys that have served this many slices are taken to stay.
const STEADY: u64 = 8;

/// Aggregates what one sender has of each key and slice. A slice is sent before the watermark that
/// completes it, so its windows cannot tell.
pub struct WindowCombine<T, S: KeySelector<T>, A: AggregateFunction<T>> {
    key: Arc<S>,
    function: Arc<A>,
    grid: Grid,
    slices: Slices<OwnedKey<T, S>, (A::Accumulator, u64)>,
    /// The panes that were sent in this trial, and the records in them.
    trial: (usize, u64),
    records_to_bypass: usize,
    /// How many slices in a row have left their keys to a later one.
    kept_in_a_row: u64,
}

impl<T: Record, S: KeySelector<T>, A: AggregateFunction<T>> WindowCombine<T, S, A> {
    /// Combines with `function`, for `windows` that [allow it](super::Windowing::combinable).
    pub fn new(key: Arc<S>, function: Arc<A>, windows: TimeWindows) -> Self {
        let grid = windows.grid().expect("only aligned windows are combined");
        Self {
            key,
            function,
            grid,
            slices: Slices::new(),
            trial: (0, 0),
            records_to_bypass: 0,
            kept_in_a_row: 0,
        }
    }

    /// Sends the slices that `watermark` completes.
    fn send(
        &mut self,
        watermark: Timestamp,
        out: &mut Output<Partial<OwnedKey<T, S>, T, A>>,
    ) -> Result<(), Halt> {
        let is_complete = |start| self.grid.slice_of(start).end - 1 <= clamped(watermark);
        while let Some((start, mut rows)) = self.slices.pop_first_if(is_complete) {
            out.stamp(start);
            let (mut panes, mut records) = (0, 0);
            for (key, pane) in rows.iter_mut().filter(|(_, pane)| pane.1 > 0) {
                (panes, records) = (panes + 1, records + pane.1);
                out.emit((key.clone(), std::mem::replace(pane, (self.function.create(), 0))))?;
            }
            self.trial = (self.trial.0 + panes, self.trial.1 + records);
            // Finding a key is far quicker than adding it, and the same keys tend to come again.
            let is_worth_keeping = 4 * panes >= 3 * rows.len() && records >= 2 * panes as u64;
            self.kept_in_a_row =
                if is_worth_keeping && !rows.is_large() { self.kept_in_a_row + 1 } else { 0 };
            if self.kept_in_a_row > STEADY {
                rows.make_sparse();
            }
            if self.kept_in_a_row > 0 {
                self.slices.recycle(rows);
            }
        }
        if self.trial.0 >= TRIAL_PANES {
            let (panes, records) = std::mem::take(&mut self.trial);
            if records < 2 * panes as u64 {
                self.records_to_bypass = BYPASSED_RECORDS;
            }
        }
        Ok(())
    }
}

impl<T: Record, S: KeySelector<T>, A: AggregateFunction<T>> Operator<T> for WindowCombine<T, S, A> {
    type Out = Partial<OwnedKey<T, S>, T, A>;

    fn process(&mut self, batch: &mut Batch<T>, out: &mut Output<Self::Out>) -> Result<(), Halt> {
        let (key, function) = (&*self.key, &*self.function);
        let add = |(total, count): &mut (_, u64), record| {
            *count += 1;
            function.add(total, record)
        };
        let first = |record| {
            let mut pane = (function.create(), 0);
            add(&mut pane, record).map(|()| pane)
        };
        let (mut records, mut times) = batch.drain_timed();
        if self.records_to_bypass > 0 {
            self.records_to_bypass = self.records_to_bypass.saturating_sub(times.len());
            return records.into_records().zip(times).try_for_each(|(record, &time)| {
                out.stamp(checked(time)?);
                let key = key.with_key(&record, S::Key::to_owned);
                out.emit((key, first(record)?))
            });
        }
        while !times.is_empty() {
            let (slice, count) = first_run(self.grid, times)?;
            self.slices.add(
                slice.start,
                (records.split_off(count), key),
                out.context(),
                first,
                add,
            )?;
            times = &times[count..];
        }
        if self.slices.panes() < MAX_PANES { Ok(()) } else { self.finish(out) }
    }

    fn observe(&mut self, signal: Signal, out: &mut Output<Self::Out>) -> Result<(), Halt> {
        match signal {
            Signal::Watermark(watermark) => self.send(watermark, out),
            // The windows will not wait for an idle sender, and it is they that go into checkpoints.
            Signal::Idle(true) | Signal::Barrier | Signal::Suspend => self.finish(out),
            _ => Ok(()),
        }
    }

    fn measure(&self, meter: &mut StateMeter) {
        self.slices.measure(meter);
    }

    fn finish(&mut self, out: &mut Output<Self::Out>) -> Result<(), Halt> {
        self.send(Timestamp::MAX, out)
    }
}
