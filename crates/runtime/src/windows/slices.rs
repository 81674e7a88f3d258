//! A pane per slice of time and key.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::hash::Hash;
use std::ops::Range;

use super::grid::Grid;
use crate::checkpoint::EQUAL_KEYS;
use crate::drain::Drain;
use crate::keyed::{KeyHasher, Probes, Rows};
use crate::time::checked;
use crate::{BoxError, Context, Halt, KeySelector, OwnedKey, STRIDE, StateMeter, Timestamp};

const SPARE_TABLES: usize = 8;

/// Each slice has a table of its own, so it needs no timers and goes all at once.
#[derive(Clone)]
pub(super) struct Slices<K, P> {
    by_start: BTreeMap<Timestamp, Rows<K, P>>,
    hasher: KeyHasher,
    probes: Probes,
    /// The keys of the slice that went last.
    expected_keys: usize,
    /// The tables of slices that have gone, with their keys, for new ones.
    spare: Vec<Rows<K, P>>,
    /// The start of the slice that was last added to.
    warm: Timestamp,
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

#[inline(never)]
fn add_each<T, S: KeySelector<T>, P>(
    rows: &mut Rows<OwnedKey<T, S>, P>,
    probes: &Probes,
    mut records: Drain<T>,
    key: &S,
    context: &Context,
    first: impl Fn(T) -> Result<P, BoxError>,
    add: impl Fn(&mut P, T) -> Result<(), BoxError>,
) -> Result<(), Halt> {
    let mut done = 0;
    while let Some(mut part) = records.stride(context)? {
        let positions = done..done + part.rest().len();
        done = positions.end;
        for position in positions {
            let record = &part.rest()[0];
            match key.with_key(record, |key| rows.locate(probes, position, key)) {
                Some(entry) => add(rows.entry_mut(entry).1, part.take())?,
                None => {
                    let key = key.with_key(record, S::Key::to_owned);
                    rows.insert(probes.hash_at(position), key, first(part.take())?);
                }
            }
        }
    }
    Ok(())
}

/// Where there is only one key, its pane can stay in registers.
#[inline(never)]
fn add_all<T, P>(
    pane: &mut P,
    records: Drain<T>,
    context: &Context,
    add: impl Fn(&mut P, T) -> Result<(), BoxError>,
) -> Result<(), Halt> {
    records.try_each(context, |record| Ok(add(pane, record)?))
}

impl<K: Hash + Eq, P> Slices<K, P> {
    pub(super) fn new() -> Self {
        let (by_start, hasher, probes) = (BTreeMap::new(), KeyHasher::random(), Probes::default());
        Self { by_start, hasher, probes, expected_keys: 0, spare: Vec::new(), warm: 0, panes: 0 }
    }

    pub(super) fn panes(&self) -> usize {
        self.panes
    }

    pub(super) fn measure(&self, meter: &mut StateMeter)
    where
        (K, P): serde::Serialize,
    {
        meter.entries(self.panes, self.by_start.values().take(2).flat_map(Rows::sample));
    }

    /// Each key, with the start of a slice and its pane there.
    pub(super) fn iter(&self) -> impl Iterator<Item = (&K, (Timestamp, &P))> {
        self.by_start
            .iter()
            .flat_map(|(&start, rows)| rows.iter().map(move |(key, pane)| (key, (start, pane))))
    }

    /// Adds what [`iter`](Self::iter) gave.
    pub(super) fn load(&mut self, panes: Vec<(K, (Timestamp, P))>) -> Result<(), BoxError> {
        panes.into_iter().try_for_each(|(key, (start, pane))| {
            self.merge((start, key, pane), |_, _| Err(EQUAL_KEYS.into()))
        })
    }

    pub(super) fn first_start(&self) -> Option<Timestamp> {
        self.by_start.keys().next().copied()
    }

    /// Adds records that are all in the slice at `start`.
    #[inline(never)]
    pub(super) fn add<T, S: KeySelector<T, Key: ToOwned<Owned = K>>>(
        &mut self,
        start: Timestamp,
        (records, key): (Drain<T>, &S),
        context: &Context,
        first: impl Fn(T) -> Result<P, BoxError>,
        add: impl Fn(&mut P, T) -> Result<(), BoxError>,
    ) -> Result<(), Halt>
    where
        K: Borrow<S::Key>,
    {
        self.open(start);
        let Self { by_start, hasher, probes, warm, panes, .. } = self;
        let rows = by_start.get_mut(&start).expect("it was just opened");
        if size_of::<K>() == 0 && rows.len() == 1 {
            return add_all(rows.entry_mut(0).1, records, context, add);
        }
        probes.hash(hasher, records.rest(), key);
        let is_cold = std::mem::replace(warm, start) != start && records.rest().len() > STRIDE;
        rows.guess_if_useful(probes, is_cold && rows.len() > 0);
        let before = rows.len();
        let added = add_each(rows, probes, records, key, context, first, add);
        *panes += rows.len() - before;
        added
    }

    /// A new slice makes room for as many keys as the one before it has.
    #[inline]
    fn open(&mut self, start: Timestamp) {
        let before = self.by_start.range(..=start).next_back();
        if before.is_none_or(|(&own, _)| own < start) {
            let keys =
                std::mem::take(&mut self.expected_keys).max(before.map_or(0, |it| it.1.len()));
            let rows = self.spare.pop().unwrap_or_else(|| Rows::compact(keys));
            self.panes += rows.len();
            self.by_start.insert(start, rows);
        }
    }

    /// Lets a new slice start with these keys and panes.
    pub(super) fn recycle(&mut self, rows: Rows<K, P>) {
        self.spare.extend((self.spare.len() < SPARE_TABLES).then_some(rows));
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
