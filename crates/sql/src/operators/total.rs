//! The running totals of aggregate functions. Each can be merged with another, or have it taken away.

use std::collections::{BTreeMap, VecDeque};

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, i256};
use serde::{Deserialize, Serialize};

use super::spread::Spread;
use super::{Formula, Membership};
use crate::error::{Result, invalid};
use crate::rows::{Bag, Cell, Changes, Codec, Key};
use crate::values::{divide_rounding, integers};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Aggregate {
    Count,
    Sum,
    Avg,
    Spread {
        of_sample: bool,
        is_root: bool,
    },
    Min,
    Max,
    First,
    Last,
    /// `LISTAGG` and `ARRAY_AGG`.
    List,
    Single,
}

/// One call of an aggregate function.
pub(crate) struct Call {
    pub(crate) function: Aggregate,
    pub(crate) arguments: Vec<Formula>,
    pub(crate) codec: Codec,
    pub(crate) filter: Option<Formula>,
    pub(crate) is_distinct: bool,
    pub(crate) keeps_nulls: bool,
    /// Whether values can be taken away again.
    pub(crate) retracts: bool,
}

/// Counts are negative in a total of rows that are taken away.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Total {
    /// A count and a sum.
    Exact(i64, i128),
    /// A count, a sum and a sum of squares.
    Approximate(i64, f64, f64),
    Pick(Option<Key>),
    /// Values in order, with their counts.
    #[serde(rename = "Bag")]
    Sorted(BTreeMap<Key, i64>),
    List(VecDeque<(Key, i64)>),
    /// A bag, and the total of the values that it has.
    Distinct(Box<(Bag, Total)>),
    /// Only the bag, in a partial total. It is never stored.
    #[serde(skip)]
    Values(Bag),
}

impl Call {
    fn is_exact(&self) -> bool {
        let is_float = self.arguments[0].data_type.is_floating();
        self.function == Aggregate::Count
            || !is_float && !matches!(self.function, Aggregate::Spread { .. })
    }

    fn is_numeric(&self) -> bool {
        matches!(self.function, Aggregate::Sum | Aggregate::Avg | Aggregate::Spread { .. })
    }

    #[inline]
    fn spread_in(&self, total: &Total) -> Option<Spread> {
        matches!(self.function, Aggregate::Spread { .. }).then(|| Spread::of(total))?
    }

    /// For a total of floats, the sum of their squares, which shows how large they are.
    pub(super) fn magnitude(&self, total: &Total) -> Option<f64> {
        match total {
            Total::Approximate(_, _, squares) => Some(*squares),
            Total::Distinct(both) => self.magnitude(&both.1),
            _ => self.spread_in(total).map(Spread::magnitude),
        }
    }

    fn scale(&self) -> u32 {
        if let DataType::Decimal128(_, scale) = self.arguments[0].data_type {
            scale as u32
        } else {
            0
        }
    }

    /// Like `empty`, for a total that will only be merged into another.
    pub(crate) fn empty_partial(&self) -> Total {
        if self.is_distinct { Total::Values(Bag::default()) } else { self.empty() }
    }

    pub(crate) fn empty(&self) -> Total {
        use Aggregate::*;
        let plain = match self.function {
            Count | Sum | Avg | Spread { .. } if self.is_exact() => Total::Exact(0, 0),
            Count | Sum | Avg | Spread { .. } => Total::Approximate(0, 0.0, 0.0),
            Min | Max | First | Last if !self.retracts => return Total::Pick(None),
            Min | Max | Single => return Total::Sorted(BTreeMap::new()),
            First | Last | List => Total::List(VecDeque::new()),
        };
        if self.is_distinct { Total::Distinct(Box::new((Bag::default(), plain))) } else { plain }
    }

    /// Adds each row to the total of its group.
    pub(crate) fn accumulate(
        &self,
        changes: &Changes,
        totals: &mut [Total],
        Membership { groups: group_of, members }: &Membership,
    ) -> Result<()> {
        let (arguments, is_counted) = self.arguments_of(&changes.batch)?;
        if let (Some(members), None, [], false) =
            (members, &is_counted, &changes.kinds[..], self.is_distinct)
            && let Some(sums) = self.exact_sums(&arguments[0], members)?
        {
            let parts =
                members.iter().zip(sums).map(|(rows, sum)| Total::Exact(rows.len() as i64, sum));
            return totals
                .iter_mut()
                .zip(parts)
                .try_for_each(|(total, part)| self.merge(total, &part, 1));
        }
        macro_rules! each {
            (|$total:pat_param, $row:pat_param, $sign:ident| $add:expr) => {
                match &is_counted {
                    // Most batches get the loop that asks nothing of a row.
                    None if changes.kinds.is_empty() => {
                        for ($row, &group) in group_of.iter().enumerate() {
                            let ($total, $sign) = (&mut totals[group as usize], 1);
                            $add;
                        }
                    }
                    counted => {
                        let all = || BooleanBuffer::new_set(changes.len());
                        for row in counted.clone().unwrap_or_else(all).set_indices() {
                            let ($total, $row, $sign) = (
                                &mut totals[group_of[row] as usize],
                                row,
                                changes.kind(row).sign(),
                            );
                            $add;
                        }
                    }
                }
            };
        }
        let value = &arguments[0];
        if self.function == Aggregate::Count && !self.is_distinct {
            each!(|total, _, sign| total.add_exact(0, sign)?);
        } else if !self.is_numeric() {
            let packed = self.codec.pack(&arguments)?;
            each!(|total, row, sign| self.add_packed(total, packed.get(row), sign)?);
        } else if !self.is_exact() {
            let floats = crate::functions::convert(value, &DataType::Float64, false)?;
            let floats = &floats.as_primitive::<Float64Type>().values()[..];
            each!(|total, row, sign| self.add_float(total, floats[row], sign)?);
        } else if let Some(decimals) = value.as_primitive_opt::<Decimal128Type>() {
            let decimals = &decimals.values()[..];
            each!(|total, row, sign| self.add_number(total, decimals[row], sign)?);
        } else {
            let integers = integers(value)?;
            let integers = &integers.values()[..];
            each!(|total, row, sign| self.add_number(total, integers[row].into(), sign)?);
        }
        Ok(())
    }

    /// The sum of each group's values, if that and their number are its total.
    fn exact_sums(&self, values: &ArrayRef, members: &[Vec<u32>]) -> Result<Option<Vec<i128>>> {
        fn sums<N: Copy + Into<i128>>(values: &[N], members: &[Vec<u32>]) -> Option<Vec<i128>> {
            let sum = |rows: &Vec<u32>| {
                rows.iter()
                    .try_fold(0i128, |sum, &row| sum.checked_add(values[row as usize].into()))
            };
            members.iter().map(sum).collect()
        }
        Ok(match values.as_primitive_opt::<Decimal128Type>() {
            _ if self.function == Aggregate::Count => Some(vec![0; members.len()]),
            _ if !self.is_numeric() || !self.is_exact() => None,
            Some(decimals) => sums(decimals.values(), members),
            None => sums(integers(values)?.values(), members),
        })
    }

    /// With the rows that count, unless all do. The others are not evaluated, as they may be why there is a filter.
    fn arguments_of(&self, batch: &RecordBatch) -> Result<(Vec<ArrayRef>, Option<BooleanBuffer>)> {
        let passes = self.filter.as_ref().map(|it| it.test(batch)).transpose()?;
        let passes = passes.map(|it| {
            it.nulls().map_or_else(|| it.values().clone(), |nulls| it.values() & nulls.inner())
        });
        let evaluate = |it: &Formula| match &passes {
            Some(passes) if !it.is_plain => it
                .expr
                .evaluate_selection(batch, &BooleanArray::new(passes.clone(), None))?
                .into_array(batch.num_rows()),
            _ => it.evaluate(batch),
        };
        let arguments = self.arguments.iter().map(evaluate).collect::<Result<Vec<_>>>()?;
        let known = arguments
            .iter()
            .filter(|_| !self.keeps_nulls)
            .filter_map(|it| it.logical_nulls().filter(|it| it.null_count() > 0))
            .map(|it| it.into_inner());
        let is_counted = known.chain(passes).reduce(|all, it| &all & &it);
        Ok((arguments, is_counted))
    }

    #[inline(always)]
    fn add_number(&self, total: &mut Total, value: i128, times: i64) -> Result<()> {
        match total {
            Total::Exact(..) => total.add_exact(value, times),
            _ => self.add_packed(total, &value.to_le_bytes(), times),
        }
    }

    #[inline(always)]
    fn add_float(&self, total: &mut Total, value: f64, times: i64) -> Result<()> {
        if let Some(spread) = self.spread_in(total) {
            *total = spread.plus(Spread::of_value(value), times as f64).into_total();
            return Ok(());
        }
        let Total::Approximate(count, sum, squares) = total else {
            return self.add_packed(total, &value.to_le_bytes(), times);
        };
        (*count, *sum, *squares) =
            (*count + times, *sum + value * times as f64, *squares + value * value * times as f64);
        Ok(())
    }

    fn add_packed(&self, total: &mut Total, value: &[u8], times: i64) -> Result<()> {
        match total {
            Total::Pick(pick) => {
                let is_better = pick.as_deref().is_none_or(|old| match self.function {
                    Aggregate::Min => value < old,
                    Aggregate::Max => value > old,
                    function => function == Aggregate::Last,
                });
                if is_better {
                    *pick = Some(Key::new(value));
                }
            }
            Total::Sorted(bag) => count_in(bag, value, times),
            Total::Values(bag) => bag.update(value, |it| it.count += times),
            Total::List(list) => match (times < 0)
                .then(|| list.iter().position(|it| *it.0 == *value && it.1 > 0))
                .flatten()
            {
                Some(position) => _ = list.remove(position),
                None => list.push_back((Key::new(value), times)),
            },
            Total::Distinct(both) => match (
                both.0.update(value, |it| change_of_presence(&mut it.count, times)),
                &mut both.1,
            ) {
                (0, _) => {}
                (change, inner @ Total::Exact(..)) => inner.add_exact(
                    value
                        .try_into()
                        .ok()
                        .filter(|_| self.is_numeric())
                        .map_or(0, i128::from_le_bytes),
                    change,
                )?,
                (change, inner) if self.is_numeric() => {
                    self.add_float(inner, value.try_into().map_or(0.0, f64::from_le_bytes), change)?
                }
                (change, inner) => self.add_packed(inner, value, change)?,
            },
            Total::Exact(..) | Total::Approximate(..) => unreachable!("numbers are not packed"),
        }
        Ok(())
    }

    /// Adds the rows of `other`, or with a `sign` of -1 takes them away.
    #[inline]
    pub(crate) fn merge(&self, total: &mut Total, other: &Total, sign: i64) -> Result<()> {
        if let Some((own, other)) = self.spread_in(total).zip(self.spread_in(other)) {
            *total = own.plus(other, sign as f64).into_total();
            return Ok(());
        }
        match (total, other) {
            (Total::Exact(count, sum), Total::Exact(more, addend)) => {
                *count += sign * more;
                *sum = if sign > 0 { sum.checked_add(*addend) } else { sum.checked_sub(*addend) }
                    .ok_or_else(overflow)?;
            }
            (
                Total::Approximate(count, sum, squares),
                Total::Approximate(more, addend, more_squares),
            ) => {
                (*count, *sum, *squares) = (
                    *count + sign * more,
                    *sum + sign as f64 * addend,
                    *squares + sign as f64 * more_squares,
                );
            }
            (total, Total::Pick(pick)) => {
                pick.iter().try_for_each(|it| self.add_packed(total, it, sign))?
            }
            (total, Total::List(list)) => {
                list.iter().try_for_each(|it| self.add_packed(total, &it.0, sign * it.1))?
            }
            (total, Total::Sorted(bag)) => {
                bag.iter().try_for_each(|it| self.add_packed(total, it.0, sign * it.1))?
            }
            (total, Total::Distinct(both)) => self.add_all(total, &both.0, sign)?,
            (total, Total::Values(bag)) => self.add_all(total, bag, sign)?,
            _ => return Err(invalid("its stored state is of another query")),
        }
        Ok(())
    }

    fn add_all(&self, total: &mut Total, values: &Bag, sign: i64) -> Result<()> {
        values
            .iter()
            .try_for_each(|(value, tally)| self.add_packed(total, value, sign * tally.count))
    }

    pub(crate) fn result(&self, total: &Total) -> Result<Cell> {
        let value = |it: Option<&Key>| it.cloned().map_or(Cell::Null, Cell::Value);
        Ok(match (total, self.function) {
            (Total::Distinct(both), _) => return self.result(&both.1),
            (Total::Values(_), _) => unreachable!("a partial total has no result"),
            (_, Aggregate::Spread { of_sample, is_root }) => {
                let variance = Spread::of(total).and_then(|it| it.variance(of_sample));
                variance.map_or(Cell::Null, |it| {
                    Cell::Approximate(if is_root { it.sqrt() } else { it })
                })
            }
            (Total::Exact(count, _), Aggregate::Count) => Cell::Exact((*count).into()),
            (Total::Exact(0, _) | Total::Approximate(0, ..), _) => Cell::Null,
            (Total::Exact(_, sum), Aggregate::Sum) => Cell::Exact(*sum),
            (Total::Exact(count, sum), _) if self.arguments[0].data_type.is_integer() => {
                Cell::Exact(sum / i128::from(*count))
            }
            (Total::Exact(count, sum), _) => {
                let scaled = i256::from_i128(*sum) * i256::from(10i32.pow(6 - self.scale().min(6)));
                Cell::Exact(
                    divide_rounding(scaled, i256::from(*count)).to_i128().ok_or_else(overflow)?,
                )
            }
            (Total::Approximate(_, sum, _), Aggregate::Sum) => Cell::Approximate(*sum),
            (Total::Approximate(count, sum, _), _) => Cell::Approximate(sum / *count as f64),
            (Total::Pick(pick), _) => value(pick.as_ref()),
            (Total::Sorted(bag), Aggregate::Single) if bag.values().sum::<i64>() > 1 => {
                return Err(invalid("a scalar subquery has more than one row"));
            }
            (Total::Sorted(bag), Aggregate::Max) => value(bag.keys().next_back()),
            (Total::Sorted(bag), _) => value(bag.keys().next()),
            (Total::List(list), Aggregate::First) => value(list.front().map(|it| &it.0)),
            (Total::List(list), Aggregate::Last) => value(list.back().map(|it| &it.0)),
            (Total::List(list), _) if list.is_empty() => Cell::Null,
            (Total::List(list), _) => Cell::Values(list.iter().map(|it| it.0.clone()).collect()),
        })
    }
}

impl Total {
    #[inline(always)]
    fn add_exact(&mut self, value: i128, times: i64) -> Result<()> {
        let Self::Exact(count, sum) = self else { unreachable!("it is a total of numbers") };
        *count += times;
        *sum = if times > 0 { sum.checked_add(value) } else { sum.checked_sub(value) }
            .ok_or_else(overflow)?;
        Ok(())
    }
}

/// The next total of each call.
#[inline]
pub(crate) fn next_totals<C: FromIterator<Total>>(calls: &mut [impl Iterator<Item = Total>]) -> C {
    calls.iter_mut().map(|it| it.next().expect("each call has as many totals")).collect()
}

#[cold]
fn overflow() -> datafusion_common::DataFusionError {
    invalid("a sum does not fit DECIMAL(38)")
}

fn count_in(bag: &mut BTreeMap<Key, i64>, value: &[u8], times: i64) {
    use std::collections::btree_map::Entry;
    match bag.entry(Key::new(value)) {
        Entry::Occupied(entry) if *entry.get() == -times => _ = entry.remove(),
        entry => *entry.or_default() += times,
    }
}

/// Adds to a value's count, and gives 1 if that has brought it into its bag, and -1 if it has left.
fn change_of_presence(count: &mut i64, times: i64) -> i64 {
    *count += times;
    i64::from(*count > 0) - i64::from(*count - times > 0)
}
