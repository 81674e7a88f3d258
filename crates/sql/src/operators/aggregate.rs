//! `GROUP BY`: a batch becomes partial totals, which meet by key.

use std::sync::Arc;

use ahash::AHashMap;
use arrow::array::{ArrayRef, new_null_array};
use datafusion_common::ScalarValue;
use nutkin::{
    AggregateFunction, BoxError, Collector, KeyContext, KeyedProcessFunction, ValueState,
};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Call, Emitter, Formula, Total, evaluate_all};
use crate::error::{Result, failure};
use crate::rows::{Cell, Changes, Codec, Key, Packed, RowKind, Tuple};
use crate::values::integers;

/// The rows of a group, and a total for each call.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Totals(i64, SmallVec<[Total; 1]>);

/// Some rows of one group.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Partial {
    pub(crate) key: Key,
    totals: Totals,
}

#[derive(Clone)]
pub(crate) struct Aggregates(pub(crate) Arc<[Call]>);

type Cells = SmallVec<[Cell; 1]>;

impl Aggregates {
    fn cells(&self, totals: &Totals) -> Result<Cells, BoxError> {
        self.0
            .iter()
            .zip(&totals.1)
            .map(|(call, total)| call.result(total).map_err(failure))
            .collect()
    }
}

impl AggregateFunction<Partial> for Aggregates {
    type Accumulator = Totals;
    type Out = Cells;

    fn create(&self) -> Totals {
        Totals::default()
    }

    #[inline]
    fn add(&self, totals: &mut Totals, partial: Partial) -> Result<(), BoxError> {
        self.merge(totals, partial.totals)
    }

    #[inline]
    fn merge(&self, totals: &mut Totals, other: Totals) -> Result<(), BoxError> {
        totals.0 += other.0;
        if totals.1.is_empty() {
            totals.1 = other.1;
            return Ok(());
        }
        let pairs = totals.1.iter_mut().zip(&other.1);
        self.0
            .iter()
            .zip(pairs)
            .try_for_each(|(call, (total, other))| call.merge(total, other, 1))
            .map_err(failure)
    }

    fn result(&self, totals: Totals) -> Result<Cells, BoxError> {
        self.cells(&totals)
    }
}

/// What makes partial totals of a batch.
pub(crate) struct Grouping {
    pub(crate) keys: Vec<Formula>,
    /// For each grouping set, which keys it has, and its id, which is a further key. Empty for a plain `GROUP BY`.
    pub(crate) sets: Vec<(Vec<bool>, ScalarValue)>,
    pub(crate) codec: Codec,
    /// The timestamps of the partial totals, and what is added to them.
    pub(crate) time: Option<(Formula, i64)>,
    pub(crate) aggregates: Aggregates,
    /// Whether rows of one group share a partial total, so that only the last of their results is seen.
    pub(crate) combines: bool,
}

impl Grouping {
    pub(crate) fn split(&self, changes: &Changes, out: &mut Emitter<Partial>) -> Result<()> {
        let keys = evaluate_all(&self.keys, &changes.batch)?;
        if self.sets.is_empty() {
            return self.split_by(&keys, changes, out);
        }
        self.sets.iter().try_for_each(|set| {
            self.split_by(&keys_of_set(&keys, set, changes.len())?, changes, out)
        })
    }

    fn split_by(
        &self,
        keys: &[ArrayRef],
        changes: &Changes,
        out: &mut Emitter<Partial>,
    ) -> Result<()> {
        let (packed, rows) = (self.codec.pack(keys)?, changes.len() as u32);
        let times = self
            .time
            .as_ref()
            .map(|(it, _)| integers(&it.evaluate(&changes.batch)?))
            .transpose()?;
        let time_of = |row: u32| times.as_ref().map_or(0, |it| it.values()[row as usize]);
        // The first row of each group, and the group of each row.
        let (firsts, groups): (Vec<u32>, Vec<u32>) = if !self.combines {
            ((0..rows).collect(), (0..rows).collect())
        } else if keys.is_empty() && times.is_none() {
            (vec![0], vec![0; rows as usize])
        } else {
            let (mut known, mut firsts) = (AHashMap::with_capacity(256), Vec::new());
            let new = |firsts: &mut Vec<u32>, row| (firsts.len() as u32, firsts.push(row)).0;
            let groups = (0..rows)
                .map(|row| {
                    *known
                        .entry((packed.get(row as usize), time_of(row)))
                        .or_insert_with(|| new(&mut firsts, row))
                })
                .collect();
            (firsts, groups)
        };
        let mut counts = vec![0; firsts.len()];
        groups
            .iter()
            .enumerate()
            .for_each(|(row, &group)| counts[group as usize] += changes.kind(row).sign());
        let mut columns = Vec::new();
        for call in self.aggregates.0.iter() {
            let mut totals = vec![call.empty(); firsts.len()];
            call.accumulate(changes, &mut totals, &groups)?;
            columns.push(totals.into_iter());
        }
        for (first, count) in firsts.into_iter().zip(counts) {
            self.time.iter().for_each(|(_, lag)| out.stamp(time_of(first) + lag));
            let totals = Totals(count, columns.iter_mut().filter_map(Iterator::next).collect());
            out.emit(Partial { key: Key::new(packed.get(first as usize)), totals })?;
        }
        Ok(())
    }

    /// The groups that a batch job has even if no row comes.
    pub(crate) fn seeds(&self) -> Result<Vec<Partial>> {
        let nulls = Vec::from_iter(self.keys.iter().map(|it| new_null_array(&it.data_type, 1)));
        let empty_sets = self
            .sets
            .iter()
            .filter(|it| !it.0.contains(&true))
            .map(|set| keys_of_set(&nulls, set, 1));
        let keys = empty_sets
            .chain((self.keys.is_empty() && self.sets.is_empty()).then_some(Ok(Vec::new())));
        let totals = Totals(0, self.aggregates.0.iter().map(Call::empty).collect());
        keys.map(|keys| {
            Ok(Partial { key: Key::new(self.codec.pack(&keys?)?.get(0)), totals: totals.clone() })
        })
        .collect()
    }
}

fn keys_of_set(
    keys: &[ArrayRef],
    (has, id): &(Vec<bool>, ScalarValue),
    rows: usize,
) -> Result<Vec<ArrayRef>> {
    let own = keys
        .iter()
        .zip(has)
        .map(|(it, &has)| if has { Arc::clone(it) } else { new_null_array(it.data_type(), rows) });
    Ok(own.chain([id.to_array_of_size(rows)?]).collect())
}

/// Emits each change of a group's result.
pub(crate) struct GroupAggregate {
    pub(crate) aggregates: Aggregates,
    /// Whether a group without rows has a result, once a partial total of it has come.
    pub(crate) keeps_empty: bool,
    pub(crate) totals: ValueState<Totals>,
}

impl KeyedProcessFunction<Key, Partial> for GroupAggregate {
    type Out = Tuple;

    fn process(
        &mut self,
        Partial { key, totals: more }: Partial,
        _: &mut KeyContext<Key>,
        out: &mut Collector<Tuple>,
    ) -> Result<(), BoxError> {
        let aggregates = &self.aggregates;
        let result = |totals: &Totals| {
            let has_result = totals.0 > 0 || (self.keeps_empty && !totals.1.is_empty());
            has_result.then(|| aggregates.cells(totals)).transpose()
        };
        let (old, new) = self.totals.update(|totals| {
            let old = result(totals)?;
            aggregates.merge(totals, more)?;
            Ok::<_, BoxError>((old, result(totals)?))
        })?;
        let mut emit = |kind, cells| out.collect(Tuple { kind, columns: Packed::new(&key), cells });
        match (old, new) {
            (None, Some(new)) => emit(RowKind::Insert, new),
            (Some(old), Some(new)) if old != new => {
                emit(RowKind::UpdateBefore, old);
                emit(RowKind::UpdateAfter, new);
            }
            (Some(_), Some(_)) => {}
            (old, None) => {
                self.totals.clear();
                old.into_iter().for_each(|old| emit(RowKind::Delete, old));
            }
        }
        Ok(())
    }
}
