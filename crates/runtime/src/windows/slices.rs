//! A pane per slice of time and key.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::hash::Hash;
use std::ops::Range;

use super::grid::Grid;
use crate::drain::Drain;
use crate::keyed::{KeyHasher, Probes, Rows};
use crate::time::checked;
use crate::{BoxError, Context, Halt, KeySelector, STRIDE, Timestamp};

/// Each slice has a table of its own, so it needs no timers and goes all at once.
#[derive(Clone)]
pub(super) struct Slices<K, P> {
    by_start: BTreeMap<Timestamp, Rows<K, P>>,
    hasher: KeyHasher,
    probes: Probes,
    /// The keys of the slice that went last, which the next new slice makes room for.
    expected_keys: usize,
    panes: usize,
}

/// The slice of the first of `times`, and how many of them in a row are in it.
#[inline]
pub(super) fn first_run(
    grid: Grid,
    times: &[Timestamp],
) -> Result<(Range<Timestamp>, usize), Halt> {
    const AT_ONCE: usize = 16;
    let slice = grid.slice_of(checked(times[0])?);
    let length = (slice.end - slice.start) as u64;
    let is_inside = |time: &Timestamp| (time.wrapping_sub(slice.start) as u64) < length;
    let all_inside = |chunk: &&[_; AT_ONCE]| chunk.iter().fold(true, |all, it| all & is_inside(it));
    let whole = times.as_chunks().0.iter().take_while(all_inside).count() * AT_ONCE;
    let count = whole + times[whole..].iter().take_while(|time| is_inside(time)).count();
    Ok((slice, count))
}

impl<K: Hash + Eq, P> Slices<K, P> {
    pub(super) fn new() -> Self {
        let (by_start, hasher, probes) = (BTreeMap::new(), KeyHasher::random(), Probes::default());
        Self { by_start, hasher, probes, expected_keys: 0, panes: 0 }
    }

    pub(super) fn panes(&self) -> usize {
        self.panes
    }

    pub(super) fn first_start(&self) -> Option<Timestamp> {
        self.by_start.keys().next().copied()
    }

    /// Adds records that are all in the slice at `start`.
    #[inline(never)]
    pub(super) fn add<T, S: KeySelector<T, Key: ToOwned<Owned = K>>>(
        &mut self,
        start: Timestamp,
        (mut records, key): (Drain<T>, &S),
        context: &Context,
        first: impl Fn(T) -> Result<P, BoxError>,
        add: impl Fn(&mut P, T) -> Result<(), BoxError>,
    ) -> Result<(), Halt>
    where
        K: Borrow<S::Key>,
    {
        let Self { by_start, hasher, probes, expected_keys, panes } = self;
        let rows =
            by_start.entry(start).or_insert_with(|| Rows::compact(std::mem::take(expected_keys)));
        probes.hash(hasher, records.rest(), key);
        rows.guess_if_large(probes);
        for position in 0..records.rest().len() {
            let record = &records.rest()[0];
            match key.with_key(record, |key| rows.locate(probes, position, key)) {
                Some(entry) => add(rows.entry_mut(entry).1, records.take())?,
                None => {
                    let key = key.with_key(record, S::Key::to_owned);
                    rows.insert(probes.hash_at(position), key, first(records.take())?);
                    *panes += 1;
                }
            }
            if position % STRIDE == 0 {
                context.check_running()?;
            }
        }
        Ok(())
    }

    /// Adds one pane.
    pub(super) fn merge(
        &mut self,
        (start, key, pane): (Timestamp, K, P),
        merge: impl FnOnce(&mut P, P) -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        let rows = self.by_start.entry(start).or_insert_with(|| Rows::compact(0));
        let hash = self.hasher.hash(&key);
        if let Some(entry) = rows.probe(hash, &key) {
            return merge(rows.entry_mut(entry).1, pane);
        }
        rows.insert(hash, key, pane);
        self.panes += 1;
        Ok(())
    }

    /// Takes out the first slice, if its start `is_due`.
    pub(super) fn pop_first_if(
        &mut self,
        is_due: impl FnOnce(Timestamp) -> bool,
    ) -> Option<(Timestamp, Rows<K, P>)> {
        let first = self.by_start.first_entry().filter(|first| is_due(*first.key()))?;
        self.expected_keys = first.get().len();
        self.panes -= self.expected_keys;
        Some(first.remove_entry())
    }

    /// The panes of `key` in the slices that start in `starts`.
    pub(super) fn panes_of<'a>(
        &'a self,
        key: &'a K,
        starts: Range<Timestamp>,
    ) -> impl Iterator<Item = (Timestamp, &'a P)> {
        let hash = self.hasher.hash(key);
        let pane = move |rows: &'a Rows<K, P>| Some(&rows.entry(rows.probe(hash, key)?).1);
        self.by_start.range(starts).filter_map(move |(&start, rows)| Some((start, pane(rows)?)))
    }

    /// A copy of the slices that start before `end`.
    pub(super) fn copy_before(&self, end: Timestamp) -> Self
    where
        K: Clone,
        P: Clone,
    {
        let slices = self.by_start.range(..end).map(|(&start, rows)| (start, rows.clone()));
        let by_start: BTreeMap<_, _> = slices.collect();
        let panes = by_start.values().map(Rows::len).sum();
        Self { by_start, panes, hasher: self.hasher.clone(), ..Self::new() }
    }
}
