//! Joins: of changelogs, and of two groups that are complete.

use std::sync::Arc;

use arrow::array::{Array, BooleanArray};
use arrow::datatypes::SchemaRef;
use datafusion_common::JoinType::{self, *};
use indexmap::IndexMap;
use nutkin::{BoxError, Collector, Either, KeyContext, KeyedProcessFunction, ValueState};
use serde::{Deserialize, Serialize, Serializer};

use super::Formula;
use crate::error::{Result, failure};
use crate::rows::{Bag, Cell, Changes, Codec, Key, KeyedRow, Packed, RowKind, Tally, Tuple};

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
    fn alone(&self, kind: RowKind, side: usize, row: &[u8], is_matched: bool) -> Option<Tuple> {
        match (self.kind, side) {
            (LeftMark, 0) => {
                Some(Tuple::new(kind, Packed::new(row)).with_one(Cell::Exact(is_matched.into())))
            }
            (LeftSemi | LeftAnti, 0) => {
                (is_matched == (self.kind == LeftSemi)).then(|| Tuple::new(kind, Packed::new(row)))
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

    /// Which of `pairs` meet the condition, or `None` for all.
    fn test(&self, pairs: impl Iterator<Item = Packed>) -> Result<Option<BooleanArray>> {
        let Some((condition, codec, schema)) = &self.condition else { return Ok(None) };
        let pairs = Vec::from_iter(pairs);
        if pairs.is_empty() {
            return Ok(None);
        }
        let columns = codec.unpack(pairs.iter().map(|it| &**it))?;
        condition.test(&Changes::new(schema, columns, pairs.len(), Vec::new())?.batch).map(Some)
    }

    /// Joins all the rows of one key.
    pub(crate) fn of_groups(
        &self,
        mut left: impl Iterator<Item = KeyedRow>,
        right: impl Iterator<Item = KeyedRow>,
        out: &mut Collector<Tuple>,
    ) -> Result<(), BoxError> {
        let mut right = Vec::from_iter(right.map(|it| (it.columns, false)));
        // A condition is tested for a batch of pairs at a time.
        let (width, mut rows) = (right.len().max(1), Vec::new());
        loop {
            rows.extend(left.by_ref().take(Changes::ROWS.div_ceil(width)).map(|it| it.columns));
            if rows.is_empty() {
                break;
            }
            let pairs =
                rows.iter().flat_map(|row| right.iter().map(|it| Self::pair(0, row, &it.0)));
            let results = self.test(pairs).map_err(failure)?;
            for (row, first) in rows.drain(..).zip((0..).step_by(width)) {
                let mut is_matched = false;
                for ((other, has_partner), _) in
                    right.iter_mut().zip(first..).filter(|it| passes(&results, it.1))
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
        }
        right
            .iter()
            .filter_map(|(row, is_matched)| self.alone(RowKind::Insert, 1, row, *is_matched))
            .for_each(|it| out.collect(it));
        Ok(())
    }
}

#[inline]
fn passes(results: &Option<BooleanArray>, pair: usize) -> bool {
    results.as_ref().is_none_or(|it| it.is_valid(pair) && it.value(pair))
}

/// The rows of one key and side. Each is stored with its count and its partners.
#[derive(Default, Deserialize)]
#[serde(from = "IndexMap<Packed, (i64, i64)>")]
pub(crate) struct Side(Bag);

impl From<IndexMap<Packed, (i64, i64)>> for Side {
    fn from(rows: IndexMap<Packed, (i64, i64)>) -> Self {
        let tally = |(count, partners)| Tally { count, partners: partners as u32 };
        Self(rows.into_iter().map(|(row, stored)| (row, tally(stored))).collect())
    }
}

impl Serialize for Side {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize_with(serializer, |it| (it.count, i64::from(it.partners)))
    }
}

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
        let is_empty = self.sides.update(|[Side(left), Side(right)]| {
            let (row, (own, others)) =
                (record.into_inner(), if side == 0 { (left, right) } else { (right, left) });
            own.update(&row.columns, |tally| change(spec, (side, &row, tally), others, out))
                .map(|()| own.is_empty() && others.is_empty())
        });
        if is_empty.map_err(failure)? {
            self.sides.clear();
        }
        Ok(())
    }
}

/// Counts `row` in or out, and emits what that changes.
#[inline]
fn change(
    spec: &JoinSpec,
    (side, row, tally): (usize, &KeyedRow, &mut Tally),
    others: &mut Bag,
    out: &mut Collector<Tuple>,
) -> Result<()> {
    let (sign, columns) = (row.kind.sign(), &*row.columns);
    if tally.count + sign < 0 {
        return Ok(());
    }
    // An update's two halves may pair differently, unless nothing depends on partners.
    let kind = if spec.kind == Inner {
        row.kind
    } else {
        [RowKind::Delete, RowKind::Insert][usize::from(sign > 0)]
    };
    let comes_or_goes = tally.count == 0 || tally.count + sign == 0;
    tally.count += sign;
    if comes_or_goes || spec.emits_pairs() {
        let results = spec.test(others.iter().map(|it| JoinSpec::pair(side, columns, it.0)))?;
        let mut pairs = 0..;
        tally.partners = 0;
        others.visit(|other, count, its_partners| {
            if !pairs.next().is_some_and(|it| passes(&results, it)) {
                return;
            }
            let was_matched = *its_partners > 0;
            tally.partners += 1;
            *its_partners =
                its_partners.wrapping_add_signed(if comes_or_goes { sign as i32 } else { 0 });
            let flips = spec.kind != Inner && was_matched != (*its_partners > 0);
            for _ in 0..count {
                if flips
                    && let Some(old) = spec.alone(RowKind::Delete, 1 - side, other, was_matched)
                {
                    out.collect(old);
                }
                if spec.emits_pairs() {
                    out.collect(Tuple::new(kind, JoinSpec::pair(side, columns, other)));
                }
                if flips
                    && let Some(new) = spec.alone(RowKind::Insert, 1 - side, other, !was_matched)
                {
                    out.collect(new);
                }
            }
        });
    }
    spec.alone(kind, side, columns, tally.partners > 0).into_iter().for_each(|it| out.collect(it));
    Ok(())
}
