//! `OVER`: functions of a row's place among the ordered rows of its partition.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use nutkin::{BoxError, Collector, KeyContext, KeyedProcessFunction, Timer, ValueState};
use serde::{Deserialize, Serialize};

use super::{Call, SortedRow, Total};
use crate::error::{Result, failure};
use crate::rows::{Cell, Key, RowKind, Tuple};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FramedRow {
    pub(crate) sorted: SortedRow,
    /// Its first sort key as a number that rises, if a frame is a range of that.
    pub(crate) position: i128,
    /// Its part in each function.
    pub(crate) totals: Vec<Total>,
}

/// An end of a frame. An offset is negative before the row.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Bound {
    Unbounded,
    Rows(i64),
    Range(i128),
    Peers,
}

pub(crate) enum OverFunction {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    Ntile(u64),
    /// The value of the row that is so many later, and the value where there is none. The calls list them.
    Shift(i64, Vec<Call>),
    Aggregate(Call, [Bound; 2]),
}

impl OverFunction {
    pub(crate) fn calls(&self) -> &[Call] {
        match self {
            Self::Shift(_, calls) => calls,
            Self::Aggregate(call, _) => std::slice::from_ref(call),
            _ => &[],
        }
    }

    /// Whether it needs no row after the row's peers.
    pub(crate) fn looks_only_back(&self) -> bool {
        match self {
            Self::RowNumber | Self::Rank | Self::DenseRank => true,
            Self::Shift(offset, _) => *offset <= 0,
            Self::Aggregate(_, [_, end]) => {
                matches!(end, Bound::Peers | Bound::Rows(..=0) | Bound::Range(..=0))
            }
            Self::PercentRank | Self::CumeDist | Self::Ntile(_) => false,
        }
    }
}

/// The rows that are still needed. Places count from the first that the partition ever had.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Partition {
    rows: VecDeque<FramedRow>,
    dropped: u64,
    emitted: u64,
    peer_groups: u64,
    /// Per aggregate, the places in its total.
    frames: Vec<(u64, u64, Total)>,
}

impl Partition {
    fn row(rows: &VecDeque<FramedRow>, dropped: u64, place: u64) -> &FramedRow {
        &rows[(place - dropped) as usize]
    }

    /// Takes a whole partition in order. If no function looks ahead, it keeps only the rows that they need.
    pub(crate) fn of_all(
        functions: &[OverFunction],
        rows: impl Iterator<Item = FramedRow>,
        out: &mut Collector<Tuple>,
    ) -> Result<(), BoxError> {
        let (mut partition, mut rows, streams) =
            (Self::default(), rows.peekable(), functions.iter().all(OverFunction::looks_only_back));
        while let Some(row) = rows.next() {
            let ends_peers =
                rows.peek().is_none_or(|next| streams && next.sorted.order != row.sorted.order);
            partition.rows.push_back(row);
            if ends_peers {
                partition.extend(functions, std::iter::empty(), out)?;
            }
        }
        Ok(())
    }

    /// Takes rows in order, which end with a whole group of peers, and emits each with the functions' values.
    pub(crate) fn extend(
        &mut self,
        functions: &[OverFunction],
        rows: impl Iterator<Item = FramedRow>,
        out: &mut Collector<Tuple>,
    ) -> Result<(), BoxError> {
        self.rows.extend(rows);
        if self.frames.is_empty() {
            self.frames.extend(
                functions.iter().flat_map(OverFunction::calls).map(|call| (0, 0, call.empty())),
            );
        }
        let count = self.dropped + self.rows.len() as u64;
        while self.emitted < count {
            let order = |place| &Self::row(&self.rows, self.dropped, place).sorted.order;
            let peers = self.emitted
                ..(self.emitted..count)
                    .find(|&it| order(it) != order(self.emitted))
                    .unwrap_or(count);
            (self.emitted, self.peer_groups) = (peers.end, self.peer_groups + 1);
            for place in peers.clone() {
                let mut tuple = Tuple::new(
                    RowKind::Insert,
                    Self::row(&self.rows, self.dropped, place).sorted.row.columns.clone(),
                );
                let mut slot = 0;
                for function in functions {
                    tuple
                        .cells
                        .push(self.value(function, slot, (place, &peers, count)).map_err(failure)?);
                    slot += function.calls().len();
                }
                out.collect(tuple);
            }
        }
        self.forget(functions);
        Ok(())
    }

    fn value(
        &mut self,
        function: &OverFunction,
        slot: usize,
        (place, peers, count): (u64, &std::ops::Range<u64>, u64),
    ) -> Result<Cell> {
        let row = |place| Self::row(&self.rows, self.dropped, place);
        Ok(match function {
            OverFunction::RowNumber => Cell::Exact((place + 1).into()),
            OverFunction::Rank => Cell::Exact((peers.start + 1).into()),
            OverFunction::DenseRank => Cell::Exact(self.peer_groups.into()),
            OverFunction::PercentRank => {
                Cell::Approximate(peers.start as f64 / (count - 1).max(1) as f64)
            }
            OverFunction::CumeDist => Cell::Approximate(peers.end as f64 / count as f64),
            OverFunction::Ntile(tiles) => {
                let (size, larger) = (count / tiles, count % tiles);
                let tile = if place < larger * (size + 1) {
                    place / (size + 1)
                } else {
                    (place - larger) / size
                };
                Cell::Exact((tile + 1).into())
            }
            OverFunction::Shift(offset, calls) => {
                match (place.checked_add_signed(*offset).filter(|it| *it < count), calls.get(1)) {
                    (Some(other), _) => calls[0].result(&row(other).totals[slot])?,
                    (None, Some(default)) => default.result(&row(place).totals[slot + 1])?,
                    (None, None) => Cell::Null,
                }
            }
            OverFunction::Aggregate(call, bounds) => {
                let (start, end, total) = &mut self.frames[slot];
                // The first place at or after an end of the frame. Neither end ever goes back.
                let edge = |side: usize, from: u64| match bounds[side] {
                    Bound::Unbounded => [0, count][side],
                    Bound::Rows(offset) => {
                        (place + side as u64).saturating_add_signed(offset).min(count)
                    }
                    Bound::Peers => [peers.start, peers.end][side],
                    Bound::Range(offset) => (from..count)
                        .find(|&it| row(it).position >= row(place).position + offset + side as i128)
                        .unwrap_or(count),
                };
                let (new_start, new_end) = (edge(0, *start), edge(1, *end));
                let new_end = new_end.max(new_start).max(*end);
                (*end..new_end).try_for_each(|it| call.merge(total, &row(it).totals[slot], 1))?;
                let part = |place| &row(place).totals[slot];
                (*start..new_start).try_for_each(|it| call.merge(total, part(it), -1))?;
                // A float leaves its rounding behind. So the frame is summed anew after a large one, and once in its length.
                let length = (new_end - new_start).max(1);
                let is_blurred = call.magnitude(total).is_some_and(|left| {
                    let is_large = |gone: f64| !gone.is_finite() || gone > 1e6 * left;
                    *start / length != new_start / length
                        || (*start..new_start)
                            .filter_map(|it| call.magnitude(part(it)))
                            .any(is_large)
                });
                if is_blurred {
                    *total = call.empty();
                    (new_start..new_end).try_for_each(|it| call.merge(total, part(it), 1))?;
                }
                (*start, *end) = (new_start, new_end);
                call.result(total)?
            }
        })
    }

    fn forget(&mut self, functions: &[OverFunction]) {
        let (mut needed, mut slot) = (self.emitted, 0);
        for function in functions {
            needed = needed.min(match function {
                OverFunction::Shift(offset, _) => self.emitted.saturating_add_signed(*offset),
                OverFunction::Aggregate(_, [Bound::Unbounded, _]) => self.frames[slot].1,
                OverFunction::Aggregate(..) => self.frames[slot].0,
                _ => needed,
            });
            slot += function.calls().len();
        }
        self.rows.drain(..(needed - self.dropped) as usize);
        self.dropped = needed;
    }
}

/// In event time it holds rows back until the watermark has put them in order.
pub(crate) struct StreamOver {
    pub(crate) functions: Arc<[OverFunction]>,
    pub(crate) is_in_event_time: bool,
    pub(crate) waiting: ValueState<BTreeMap<i64, Vec<FramedRow>>>,
    pub(crate) partition: ValueState<Partition>,
}

impl KeyedProcessFunction<Key, FramedRow> for StreamOver {
    type Out = Tuple;

    fn process(
        &mut self,
        row: FramedRow,
        ctx: &mut KeyContext<Key>,
        out: &mut Collector<Tuple>,
    ) -> Result<(), BoxError> {
        match ctx.timestamp().filter(|_| self.is_in_event_time) {
            None => {
                return self
                    .partition
                    .update(|it| it.extend(&self.functions, [row].into_iter(), out));
            }
            Some(time) if time <= ctx.watermark() => out.leave_out_late(time),
            Some(time) => {
                self.waiting.update(|it| it.entry(time).or_default().push(row));
                ctx.register_event_time_timer(time);
            }
        }
        Ok(())
    }

    fn on_timer(
        &mut self,
        timer: Timer,
        _: &mut KeyContext<Key>,
        out: &mut Collector<Tuple>,
    ) -> Result<(), BoxError> {
        let (mut rows, is_last) =
            self.waiting.update(|it| (it.remove(&timer.time).unwrap_or_default(), it.is_empty()));
        if is_last {
            self.waiting.clear();
        }
        rows.sort_by(|a, b| a.sorted.order.cmp(&b.sorted.order));
        self.partition.update(|it| it.extend(&self.functions, rows.into_iter(), out))
    }
}
