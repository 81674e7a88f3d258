//! Joins: of changelogs, and of two groups that are complete.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion_common::JoinType::{self, *};
use indexmap::IndexMap;
use nutkin::{BoxError, Collector, Either, KeyContext, KeyedProcessFunction, ValueState};

use super::Formula;
use crate::error::{Result, failure};
use crate::rows::{Cell, Changes, Codec, Key, KeyedRow, Packed, RowKind, Tuple};

/// Sides are 0 for the left and 1 for the right. A semi, anti or mark join emits the left.
pub(crate) struct JoinSpec {
    pub(crate) kind: JoinType,
    /// What a pair must meet beyond its keys, and how it is read for that.
    pub(crate) condition: Option<(Formula, Codec, SchemaRef)>,
    pub(crate) nulls: [Packed; 2],
}

impl JoinSpec {
    pub(crate) fn emits_pairs(&self) -> bool {
        matches!(self.kind, Inner | Left | Right | Full)
    }

    /// Whether it emits anything for a row of this side that has no partner.
    pub(crate) fn keeps_unmatched(&self, side: usize) -> bool {
        matches!((self.kind, side), (Full, _) | (Left | LeftAnti | LeftMark, 0) | (Right, 1))
    }

    #[inline]
    fn pair(side: usize, own: &[u8], other: &[u8]) -> Packed {
        if side == 0 { Packed::joined(own, other) } else { Packed::joined(other, own) }
    }

    /// What it emits for a row apart from its pairs.
    #[inline]
    fn alone(&self, kind: RowKind, side: usize, row: &Packed, is_matched: bool) -> Option<Tuple> {
        match (self.kind, side) {
            (LeftMark, 0) => {
                Some(Tuple::new(kind, row.clone()).with([Cell::Exact(is_matched.into())]))
            }
            (LeftSemi | LeftAnti, 0) => {
                (is_matched == (self.kind == LeftSemi)).then(|| Tuple::new(kind, row.clone()))
            }
            _ => (!is_matched && self.keeps_unmatched(side))
                .then(|| Tuple::new(kind, Self::pair(side, row, &self.nulls[1 - side]))),
        }
    }

    /// The result of a pair or of an unmatched row, where there is no condition and a semi join's right keys are distinct.
    #[inline]
    pub(crate) fn of_match(
        &self,
        left: Option<&KeyedRow>,
        right: Option<&KeyedRow>,
    ) -> Option<Tuple> {
        match (left, right) {
            (Some(left), Some(right)) if self.emits_pairs() => {
                Some(Tuple::new(RowKind::Insert, Self::pair(0, &left.columns, &right.columns)))
            }
            (Some(left), right) => self.alone(RowKind::Insert, 0, &left.columns, right.is_some()),
            (None, right) => self.alone(RowKind::Insert, 1, &right?.columns, false),
        }
    }

    /// Which of `others` a row of `side` pairs with, or `None` for all.
    fn partners<'a>(
        &self,
        side: usize,
        row: &[u8],
        others: impl Iterator<Item = &'a Packed>,
    ) -> Result<Option<Vec<bool>>> {
        let Some((condition, codec, schema)) = &self.condition else { return Ok(None) };
        let pairs = Vec::from_iter(others.map(|other| Self::pair(side, row, other)));
        if pairs.is_empty() {
            return Ok(None);
        }
        let pairs = Changes::new(
            schema,
            codec.unpack(pairs.iter().map(|it| &**it))?,
            pairs.len(),
            Vec::new(),
        )?;
        Ok(Some(condition.test(&pairs.batch)?.iter().map(|it| it == Some(true)).collect()))
    }

    /// Joins all the rows of one key.
    pub(crate) fn of_groups(
        &self,
        left: impl Iterator<Item = KeyedRow>,
        right: impl Iterator<Item = KeyedRow>,
        out: &mut Collector<Tuple>,
    ) -> Result<(), BoxError> {
        let mut right = Vec::from_iter(right.map(|it| (it.columns, false)));
        for KeyedRow { columns: row, .. } in left {
            let (partners, mut is_matched) =
                (self.partners(0, &row, right.iter().map(|it| &it.0)).map_err(failure)?, false);
            for (_, (other, has_partner)) in right
                .iter_mut()
                .enumerate()
                .filter(|it| partners.as_ref().is_none_or(|all| all[it.0]))
            {
                (is_matched, *has_partner) = (true, true);
                if !self.emits_pairs() {
                    break;
                }
                out.collect(Tuple::new(RowKind::Insert, Self::pair(0, &row, other)));
            }
            self.alone(RowKind::Insert, 0, &row, is_matched)
                .into_iter()
                .for_each(|it| out.collect(it));
        }
        right
            .iter()
            .filter_map(|(row, is_matched)| self.alone(RowKind::Insert, 1, row, *is_matched))
            .for_each(|it| out.collect(it));
        Ok(())
    }
}

/// The rows of one key and side, each with how often it is there, and how many different partners it has.
type Side = IndexMap<Packed, (i64, i64), ahash::RandomState>;

pub(crate) struct StreamJoin {
    pub(crate) spec: Arc<JoinSpec>,
    pub(crate) sides: ValueState<[Side; 2]>,
}

impl KeyedProcessFunction<Key, Either<KeyedRow, KeyedRow>> for StreamJoin {
    type Out = Tuple;

    fn process(
        &mut self,
        record: Either<KeyedRow, KeyedRow>,
        _: &mut KeyContext<Key>,
        out: &mut Collector<Tuple>,
    ) -> Result<(), BoxError> {
        let (spec, side) = (&*self.spec, usize::from(record.is_right()));
        let is_empty = self.sides.update(|sides| {
            change(spec, sides, side, record.into_inner(), out)
                .map(|()| sides.iter().all(Side::is_empty))
        });
        if is_empty.map_err(failure)? {
            self.sides.clear();
        }
        Ok(())
    }
}

fn change(
    spec: &JoinSpec,
    [left, right]: &mut [Side; 2],
    side: usize,
    row: KeyedRow,
    out: &mut Collector<Tuple>,
) -> Result<()> {
    let ((own, others), sign, columns) =
        (if side == 0 { (left, right) } else { (right, left) }, row.kind.sign(), row.columns);
    let (before, mut matches) = own.get(&columns).copied().unwrap_or_default();
    if before + sign < 0 {
        return Ok(());
    }
    // An update's two halves may pair differently, unless nothing depends on partners.
    let kind = if spec.kind == Inner {
        row.kind
    } else {
        [RowKind::Delete, RowKind::Insert][usize::from(sign > 0)]
    };
    let comes_or_goes = before == 0 || before + sign == 0;
    if comes_or_goes || spec.emits_pairs() {
        let partners = spec.partners(side, &columns, others.keys())?;
        matches = 0;
        for (_, (other, (count, its_matches))) in
            others.iter_mut().enumerate().filter(|it| partners.as_ref().is_none_or(|all| all[it.0]))
        {
            let was_matched = *its_matches > 0;
            (matches, *its_matches) =
                (matches + 1, *its_matches + if comes_or_goes { sign } else { 0 });
            let flips = was_matched != (*its_matches > 0);
            let results = [
                spec.alone(RowKind::Delete, 1 - side, other, was_matched).filter(|_| flips),
                spec.emits_pairs().then(|| Tuple::new(kind, JoinSpec::pair(side, &columns, other))),
                spec.alone(RowKind::Insert, 1 - side, other, !was_matched).filter(|_| flips),
            ];
            results.into_iter().flatten().for_each(|it| {
                std::iter::repeat_n(it, *count as usize).for_each(|it| out.collect(it))
            });
        }
    }
    spec.alone(kind, side, &columns, matches > 0).into_iter().for_each(|it| out.collect(it));
    match before + sign {
        0 => _ = own.swap_remove(&columns),
        count => _ = own.insert(columns, (count, matches)),
    }
    Ok(())
}
