//! `GROUP BY`: partial totals meet by key.

use std::sync::Arc;

use nutkin::{
    AggregateFunction, BoxError, Collector, KeyContext, KeyedProcessFunction, ValueState,
};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Call, Total};
use crate::error::{Result, failure};
use crate::rows::{Cell, Key, Packed, RowKind, Tuple};

/// The rows of a group, and a total for each call.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Totals(pub(super) i64, pub(super) SmallVec<[Total; 1]>);

/// Some rows of one group.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Partial {
    pub(crate) key: Key,
    pub(super) totals: Totals,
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
            if !other.1.iter().any(|it| matches!(it, Total::Values(_))) {
                totals.1 = other.1;
                return Ok(());
            }
            totals.1.extend(self.0.iter().map(Call::empty));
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
