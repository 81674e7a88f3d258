//! Count windows.

use std::sync::Arc;

use super::grid::Grid;
use super::queue::{SliceQueue, StoredQueue};
use super::{Firing, Window, WindowFunction, WindowSpec, Windowed};
use crate::keyed::Table;
use crate::{
    Batch, BoxError, Context, Halt, KeySelector, Operator, Output, OwnedKey, Record, STRIDE,
    Snapshot, State, StateMeter, Timestamp,
};

/// A key's records are numbered from 0, and the numbers serve as their times on a grid whose windows
/// end at each multiple of the slide.
pub(super) struct Counting<T, S: KeySelector<T>, F: WindowFunction<OwnedKey<T, S>, T>> {
    spec: Arc<WindowSpec<T, S, F>>,
    grid: Grid,
    table: Table<OwnedKey<T, S>, Tally<T, F::Pane>>,
}

#[derive(serde::Serialize)]
struct Tally<T, P> {
    records: i64,
    /// The slice that is being filled, and the count of records at which it ends.
    pane: Option<P>,
    slice_end: i64,
    earlier: SliceQueue<P>,
    /// The records since the last firing, if a side output wants what is left over.
    unfired: Vec<T>,
}

/// The fields of a [`Tally`].
type Stored<T, P> = (i64, i64, Vec<P>, StoredQueue<P>, Vec<T>);

const TALLIES: &str = "count windows";

impl<T, P> Default for Tally<T, P> {
    fn default() -> Self {
        Self {
            records: 0,
            pane: None,
            slice_end: 0,
            earlier: SliceQueue::default(),
            unfired: Vec::new(),
        }
    }
}

impl<T: Record, S: KeySelector<T>, F: WindowFunction<OwnedKey<T, S>, T>> Counting<T, S, F> {
    pub(super) fn new(spec: Arc<WindowSpec<T, S, F>>, size: i64, slide: i64) -> Self {
        Self { spec, grid: Grid { size, slide, offset: -size }, table: Table::churning() }
    }

    fn settings(&self) -> String {
        format!("windows of {} records every {}", self.grid.size, self.grid.slide)
    }

    fn end_slice(
        &mut self,
        position: usize,
        entry: usize,
        out: &mut Output<F::Out>,
    ) -> Result<(), Halt> {
        let (grid, spec) = (self.grid, &*self.spec);
        let (key, tally) = self.table.entry_mut(entry);
        let (mut value, end) = (tally.pane.take().expect("a slice has records"), tally.records);
        if grid.overlaps() {
            tally.earlier.insert(grid.slice_of(end - 1).start, value, F::SUMS_UP, spec.merge())?;
            if end % grid.slide != 0 {
                return Ok(());
            }
            value = tally.earlier.total(spec.merge())?;
            tally.earlier.evict(end + grid.slide - grid.size, spec.merge())?;
            tally.unfired.clear();
        } else if end % grid.slide != 0 {
            // It was a gap between windows.
            return Ok(());
        }
        let (key, window, firing) = (key.clone(), Window::ALL_TIME, Firing::OnTime);
        if !grid.overlaps() {
            self.table.remove(self.table.hash_at(position), entry);
        }
        spec.function.emit(Windowed { key, window, value, firing }, out)
    }
}

impl<T: State + Clone, S: KeySelector<T>, F: WindowFunction<OwnedKey<T, S>, T>> Operator<T>
    for Counting<T, S, F>
{
    type Out = F::Out;

    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        context.restore_keyed(TALLIES, &self.settings(), |_, entries| {
            self.table.load(
                entries,
                |_, (records, slice_end, mut pane, earlier, unfired): Stored<T, F::Pane>| Tally {
                    records,
                    slice_end,
                    pane: pane.pop(),
                    earlier: SliceQueue::restored(earlier),
                    unfired,
                },
            )
        })
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        let entries = self.table.iter().map(|(key, it)| {
            (key, (it.records, it.slice_end, it.pane.as_slice(), it.earlier.stored(), &it.unfired))
        });
        snapshot.keyed::<_, Stored<T, F::Pane>>(TALLIES, &self.settings(), entries)
    }

    fn process(&mut self, batch: &mut Batch<T>, out: &mut Output<F::Out>) -> Result<(), Halt> {
        let spec = Arc::clone(&self.spec);
        out.stamp(Timestamp::MAX);
        self.table.begin(batch.records(), &*spec.key);
        for (position, record) in batch.drain().into_records().enumerate() {
            let entry = spec.key.with_key(&record, |key| self.table.enter(position, key));
            let tally = self.table.value_mut(entry);
            if spec.late.is_some() {
                tally.unfired.push(record.clone());
            }
            match &mut tally.pane {
                Some(pane) => spec.function.add(pane, record)?,
                None => {
                    tally.pane = Some(spec.function.first(record)?);
                    tally.slice_end = self.grid.slice_of(tally.records).end;
                }
            }
            tally.records += 1;
            if tally.records == tally.slice_end {
                self.end_slice(position, entry, out)?;
            }
            if position % STRIDE == 0 {
                out.context().check_running()?;
            }
        }
        Ok(())
    }

    fn measure(&self, meter: &mut StateMeter) {
        meter.rows(&self.table);
    }

    fn finish(&mut self, out: &mut Output<F::Out>) -> Result<(), Halt> {
        let mut left_over = 0;
        for (_, tally) in self.table.drain() {
            left_over += (tally.records % self.grid.slide) as u64;
            if let Some(tag) = self.spec.late {
                tally.unfired.into_iter().try_for_each(|record| out.emit_aside(tag, record))?;
            }
        }
        out.context().count_leftover(left_over);
        Ok(())
    }
}
