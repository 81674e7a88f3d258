//! Tumbling and sliding windows.

use std::hash::Hash;
use std::sync::Arc;

use super::grid::Grid;
use super::operator::Store;
use super::queue::{SliceQueue, StoredQueue};
use super::restore::Restore;
use super::slices::{Slices, first_run};
use super::{Firing, Window, WindowFunction, WindowSpec};
use crate::keyed::{Rows, Table};
use crate::time::clamped;
use crate::{
    Batch, BoxError, Halt, KeySelector, Output, OwnedKey, Record, Snapshot, StateMeter, Timestamp,
};

/// How many keys ahead the slots of a large table are fetched, when a slice is moved into it.
const LOOKAHEAD: usize = 32;

const OPEN: &str = "open slices";
const RECENT: &str = "closed slices";
const ARCHIVE: &str = "slices within the lateness";

pub(super) struct Aligned<T, S: KeySelector<T>, F: WindowFunction<OwnedKey<T, S>, T>> {
    spec: Arc<WindowSpec<T, S, F>>,
    grid: Grid,
    lateness: i64,
    time: Timestamp,
    unfired: Unfired<OwnedKey<T, S>, F::Pane>,
    /// Copies of the closed slices that are within the allowed lateness.
    archive: Slices<OwnedKey<T, S>, F::Pane>,
}

/// All that is in windows that are yet to fire.
struct Unfired<K, P> {
    /// The end of the last window that was due. The slices before it are closed.
    closed_until: Timestamp,
    open: Slices<K, P>,
    /// Per key, its closed slices that are in the next window. Empty unless windows overlap.
    recent: Table<K, SliceQueue<P>>,
}

impl<K: Hash + Eq, P> Unfired<K, P> {
    fn next_end(&self, grid: Grid) -> Option<Timestamp> {
        match self.recent.len() {
            0 => self.open.first_start().map(|start| grid.end_after(start)),
            _ => Some(self.closed_until + grid.slide),
        }
    }
}

impl<T: Record, S: KeySelector<T>, F: WindowFunction<OwnedKey<T, S>, T>> Aligned<T, S, F> {
    pub(super) fn new(spec: Arc<WindowSpec<T, S, F>>, grid: Grid, lateness: i64) -> Self {
        let time = clamped(Timestamp::MIN);
        let unfired =
            Unfired { closed_until: time, open: Slices::new(), recent: Table::churning() };
        Self { spec, grid, lateness, time, unfired, archive: Slices::new() }
    }

    fn is_past_lateness(&self, end: Timestamp) -> bool {
        end - 1 + self.lateness <= self.time
    }

    /// Fires the windows that are due by `time`.
    fn fire_until(
        &mut self,
        time: Timestamp,
        firing: Firing,
        out: &mut Output<F::Out>,
    ) -> Result<(), Halt> {
        while let Some(end) = self.unfired.next_end(self.grid).filter(|end| end - 1 <= time) {
            let window = Window { start: end - self.grid.size, end };
            while let Some((start, rows)) = self.unfired.open.pop_first_if(|start| start < end) {
                if self.lateness > 0
                    && firing == Firing::OnTime
                    && !self.is_past_lateness(self.grid.last_end(start))
                {
                    for (key, pane) in rows.iter().cloned() {
                        self.archive.merge((start, key, pane), self.spec.merge())?;
                    }
                }
                if self.grid.overlaps() {
                    self.enqueue(start, rows)?;
                } else {
                    rows.into_entries()
                        .try_for_each(|it| self.spec.fire(it, window, firing, out))?;
                }
            }
            self.fire_recent(window, firing, out)?;
            self.unfired.closed_until = end;
        }
        Ok(())
    }

    fn enqueue(
        &mut self,
        start: Timestamp,
        rows: Rows<OwnedKey<T, S>, F::Pane>,
    ) -> Result<(), Halt> {
        let recent = &mut self.unfired.recent;
        let hashes: Vec<_> = rows.iter().map(|(key, _)| recent.hash(key)).collect();
        for (position, (key, pane)) in rows.into_entries().enumerate() {
            if recent.is_large() && position + LOOKAHEAD < hashes.len() {
                recent.prefetch_slots(hashes[position + LOOKAHEAD]);
                recent.prefetch_entry(hashes[position + LOOKAHEAD / 2]);
            }
            let entry = recent.enter_owned(hashes[position], key);
            recent.value_mut(entry).insert(start, pane, F::SUMS_UP, self.spec.merge())?;
        }
        Ok(())
    }

    /// Fires `window` for every recent key, and forgets what is not in the next window.
    fn fire_recent(
        &mut self,
        window: Window,
        firing: Firing,
        out: &mut Output<F::Out>,
    ) -> Result<(), Halt> {
        let (recent, spec) = (&mut self.unfired.recent, &*self.spec);
        // Backwards, because the last entry takes the place of one that is removed.
        for entry in (0..recent.len()).rev() {
            recent.entry(entry.saturating_sub(LOOKAHEAD / 2)).1.prefetch();
            let (key, queue) = recent.entry_mut(entry);
            spec.fire((key.clone(), queue.total(spec.merge())?), window, firing, out)?;
            queue.evict(window.start + self.grid.slide, spec.merge())?;
            if queue.is_empty() {
                recent.remove(recent.hash(&recent.entry(entry).0), entry);
            }
        }
        Ok(())
    }

    /// Takes a record whose slice is closed, or is a gap between windows.
    #[cold]
    fn add_behind(
        &mut self,
        record: T,
        time: Timestamp,
        out: &mut Output<F::Out>,
    ) -> Result<(), Halt> {
        let (grid, spec, closed_until) = (self.grid, &*self.spec, self.unfired.closed_until);
        let (start, last_end) = (grid.slice_of(time).start, grid.last_end(time));
        if self.is_past_lateness(last_end.max(time + 1)) {
            return spec.leave_out(record, time, out);
        }
        if last_end <= time {
            return Ok(());
        }
        let key = spec.key.with_key(&record, S::Key::to_owned);
        let pane = spec.function.first(record)?;
        if last_end > closed_until {
            let recent = &mut self.unfired.recent;
            let entry = recent.enter_owned(recent.hash(&key), key.clone());
            recent.value_mut(entry).insert(start, pane.clone(), F::SUMS_UP, spec.merge())?;
        }
        if self.lateness == 0 {
            return Ok(());
        }
        self.archive.merge((start, key.clone(), pane), spec.merge())?;
        let first = grid.end_after(time.max(self.time + 1 - self.lateness));
        self.fire_again(&key, first, last_end.min(closed_until), out)
    }

    /// Fires the windows of `key` that end from `first` to `last`.
    fn fire_again(
        &self,
        key: &OwnedKey<T, S>,
        first: Timestamp,
        last: Timestamp,
        out: &mut Output<F::Out>,
    ) -> Result<(), Halt> {
        let (Grid { size, slide, .. }, spec) = (self.grid, &*self.spec);
        let mut panes = self.archive.panes_of(key, last.min(first - size)..last).peekable();
        let mut queue = SliceQueue::default();
        for end in (first..=last).step_by(slide as usize) {
            while let Some((start, pane)) = panes.next_if(|&(start, _)| start < end) {
                queue.insert(start, pane.clone(), F::SUMS_UP, spec.merge())?;
            }
            let window = Window { start: end - size, end };
            queue.evict(window.start, spec.merge())?;
            spec.fire((key.clone(), queue.total(spec.merge())?), window, Firing::Late, out)?;
        }
        Ok(())
    }
}

impl<T: Record, S: KeySelector<T>, F: WindowFunction<OwnedKey<T, S>, T>> Store
    for Aligned<T, S, F>
{
    type In = T;
    type Out = F::Out;

    fn add(&mut self, batch: &mut Batch<T>, out: &mut Output<F::Out>) -> Result<(), Halt> {
        let (mut records, mut times) = batch.drain_timed();
        while !times.is_empty() {
            let (slice, count) = first_run(self.grid, times)?;
            let (run, run_times) = (records.split_off(count), &times[..count]);
            times = &times[count..];
            let is_gap =
                self.grid.size < self.grid.slide && self.grid.last_end(slice.start) <= slice.start;
            if is_gap || slice.end <= self.unfired.closed_until {
                for (record, &time) in run.into_records().zip(run_times) {
                    self.add_behind(record, time, out)?;
                }
                continue;
            }
            let WindowSpec { key, function, .. } = &*self.spec;
            self.unfired.open.add(
                slice.start,
                (run, &**key),
                out.context(),
                |record| function.first(record),
                |pane, record| function.add(pane, record),
            )?;
        }
        Ok(())
    }

    fn advance(&mut self, time: Timestamp, out: &mut Output<F::Out>) -> Result<(), Halt> {
        let (grid, lateness) = (self.grid, self.lateness);
        self.time = time;
        self.fire_until(time, Firing::OnTime, out)?;
        self.unfired.closed_until = grid.end_after(time + 1) - grid.slide;
        while self.archive.pop_first_if(|it| grid.last_end(it) - 1 + lateness <= time).is_some() {}
        Ok(())
    }

    fn measure(&self, meter: &mut StateMeter) {
        self.unfired.open.measure(meter);
        self.archive.measure(meter);
        meter.rows(&self.unfired.recent);
    }

    fn snapshot(&self, settings: &str, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        snapshot.keyed::<_, (Timestamp, F::Pane)>(OPEN, settings, self.unfired.open.iter())?;
        snapshot.keyed::<_, (Timestamp, F::Pane)>(ARCHIVE, settings, self.archive.iter())?;
        let recent = self.unfired.recent.iter().map(|(key, queue)| (key, queue.stored()));
        snapshot.keyed::<_, StoredQueue<F::Pane>>(RECENT, settings, recent)
    }

    fn restore(restore: &mut Restore<Self>) -> Result<(), BoxError> {
        restore.keyed(OPEN, |it, panes| it.unfired.open.load(panes))?;
        restore.keyed(ARCHIVE, |it, panes| it.archive.load(panes))?;
        restore.keyed(RECENT, |it, queues| {
            it.unfired.recent.load(queues, |_, it| SliceQueue::restored(it))
        })
    }

    fn next_due(&self) -> Option<Timestamp> {
        self.unfired.next_end(self.grid).map(|end| end - 1)
    }

    fn preview(&mut self, time: Timestamp, out: &mut Output<F::Out>) -> Result<(), Halt> {
        let (Unfired { closed_until, open, recent }, last_end) =
            (&self.unfired, time + self.grid.size);
        let copy = Unfired {
            open: open.copy_before(last_end),
            recent: recent.clone(),
            closed_until: *closed_until,
        };
        let original = std::mem::replace(&mut self.unfired, copy);
        let fired = self.fire_until(last_end - 1, Firing::Early, out);
        self.unfired = original;
        fired
    }
}
