//! Top-N, deduplication and `LIMIT`.

use std::collections::BTreeMap;
use std::ops::Range;

use nutkin::{
    AggregateFunction, BoxError, Collector, KeyContext, KeyedProcessFunction, ValueState,
};
use serde::{Deserialize, Serialize};

use crate::rows::{Cell, Key, KeyedRow, Packed, RowKind, Tuple};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SortedRow {
    pub(crate) row: KeyedRow,
    pub(crate) order: Key,
}

#[derive(Clone)]
pub(crate) struct RankSpec {
    /// The places that are emitted, from 0.
    pub(crate) places: Range<usize>,
    pub(crate) emits_rank: bool,
    /// Whether rows can be taken away, so that all must be kept.
    pub(crate) retracts: bool,
    /// Whether a row goes before the older ones that it ties with.
    pub(crate) prefers_newer: bool,
}

/// A row's order, and the row.
type Entry = (Key, Packed);

/// Where rows can be taken away, ties go by the rows' bytes, so that each can be found.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Ranking {
    top: Vec<Entry>,
    /// With how often each is there.
    rest: BTreeMap<Entry, u64>,
}

impl Ranking {
    fn take_from_rest(&mut self, entry: &Entry) {
        if let Some(count) = self.rest.get_mut(entry) {
            *count -= 1;
            if *count == 0 {
                self.rest.remove(entry);
            }
        }
    }
}

/// Keeps so many rows of each key of a batch job, in order.
pub(crate) struct FirstRows {
    pub(crate) count: usize,
    pub(crate) prefers_newer: bool,
}

impl FirstRows {
    fn keep(&self, top: &mut Vec<Entry>, entry: Entry) {
        let stays_ahead = |old: &Entry| old.0 < entry.0 || old.0 == entry.0 && !self.prefers_newer;
        if top.len() < self.count || top.pop_if(|last| !stays_ahead(last)).is_some() {
            top.reserve_exact(usize::from(top.is_empty()));
            let place = top.partition_point(stays_ahead);
            top.insert(place, entry);
        }
    }
}

impl AggregateFunction<SortedRow> for FirstRows {
    type Accumulator = Vec<Entry>;
    type Out = Vec<Entry>;

    fn create(&self) -> Vec<Entry> {
        Vec::new()
    }

    fn add(
        &self,
        top: &mut Vec<Entry>,
        SortedRow { row, order }: SortedRow,
    ) -> Result<(), BoxError> {
        self.keep(top, (order, row.columns));
        Ok(())
    }

    fn merge(&self, top: &mut Vec<Entry>, mut other: Vec<Entry>) -> Result<(), BoxError> {
        if self.prefers_newer {
            other.reverse();
        }
        other.into_iter().for_each(|entry| self.keep(top, entry));
        Ok(())
    }

    fn result(&self, top: Vec<Entry>) -> Result<Vec<Entry>, BoxError> {
        Ok(top)
    }
}

pub(crate) struct TopN {
    pub(crate) spec: RankSpec,
    pub(crate) ranking: ValueState<Ranking>,
}

impl KeyedProcessFunction<Key, SortedRow> for TopN {
    type Out = Tuple;

    fn process(
        &mut self,
        SortedRow { row, order }: SortedRow,
        _: &mut KeyContext<Key>,
        out: &mut Collector<Tuple>,
    ) -> Result<(), BoxError> {
        let (spec, entry) = (&self.spec, (order, row.columns));
        let is_empty = self.ranking.update(|ranking| {
            if row.kind.is_addition() {
                spec.add(ranking, entry, out)
            } else {
                spec.remove(ranking, &entry, out)
            }
            ranking.top.is_empty()
        });
        if is_empty {
            self.ranking.clear();
        }
        Ok(())
    }
}

impl RankSpec {
    fn add(&self, ranking: &mut Ranking, entry: Entry, out: &mut Collector<Tuple>) {
        let goes_before = |it: &Entry| {
            if self.retracts {
                *it <= entry
            } else {
                it.0 < entry.0 || it.0 == entry.0 && !self.prefers_newer
            }
        };
        let (place, top) = (ranking.top.partition_point(goes_before), &mut ranking.top);
        let last = if place < self.places.end {
            // A `Vec` would start with room for four, where deduplication needs two.
            top.reserve_exact(2usize.saturating_sub(top.len()));
            top.insert(place, entry);
            self.report(place, |at| top.get(at + 1), |at| top.get(at), top.len(), false, out);
            (top.len() > self.places.end).then(|| top.pop()).flatten()
        } else {
            Some(entry)
        };
        last.into_iter()
            .filter(|_| self.retracts)
            .for_each(|it| *ranking.rest.entry(it).or_default() += 1);
    }

    fn remove(&self, ranking: &mut Ranking, entry: &Entry, out: &mut Collector<Tuple>) {
        let Some(place) =
            ranking.top.binary_search(entry).ok().filter(|_| !ranking.rest.contains_key(entry))
        else {
            return ranking.take_from_rest(entry);
        };
        if let Some(next) = ranking.rest.keys().next().cloned() {
            ranking.take_from_rest(&next);
            ranking.top.push(next);
        }
        let top = &mut ranking.top;
        self.report(place, |at| top.get(at), |at| top.get(at + 1), top.len(), true, out);
        top.remove(place);
    }

    /// Emits the difference when the rows from `place` on have moved by one.
    fn report<'a>(
        &self,
        place: usize,
        before: impl Fn(usize) -> Option<&'a Entry>,
        after: impl Fn(usize) -> Option<&'a Entry>,
        length: usize,
        move_up: bool,
        out: &mut Collector<Tuple>,
    ) {
        let (first, last) = (place.max(self.places.start), length.min(self.places.end) - 1);
        let mut replace = |old: Option<&Entry>, new: Option<&Entry>, at: usize| {
            let kinds = if old.is_some() && new.is_some() {
                [RowKind::UpdateBefore, RowKind::UpdateAfter]
            } else {
                [RowKind::Delete, RowKind::Insert]
            };
            for (entry, kind) in [old, new]
                .into_iter()
                .zip(kinds)
                .filter(|_| old.map(|it| &it.1) != new.map(|it| &it.1))
            {
                entry.inspect(|it| {
                    out.collect(
                        Tuple::new(kind, it.1.clone()).with_one(Cell::Exact(at as i128 + 1)),
                    )
                });
            }
        };
        match (self.emits_rank, move_up) {
            _ if first > last => {}
            (true, _) => (first..=last).for_each(|at| replace(before(at), after(at), at)),
            (false, true) => replace(before(first), after(last), 0),
            (false, false) => replace(before(last), after(first), 0),
        }
    }
}
