//! The first half of `GROUP BY`, before the exchange: batches become partial totals.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{ArrayRef, new_null_array};
use datafusion_common::ScalarValue;
use nutkin_runtime::Signal;

use super::aggregate::Totals;
use super::groups::Groups;
use super::{
    Aggregates, BatchFunction, Call, Emitter, Formula, Membership, Partial, Total, evaluate_all,
    next_totals,
};
use crate::error::Result;
use crate::rows::{Changes, Codec, Key};
use crate::values::integers;

/// The most that it holds, as bytes of the batches that it has taken, and as totals.
const HELD_BYTES: usize = 16 << 20;
const HELD_TOTALS: usize = 1 << 18;

/// More totals do not stay in the cache. Then batches wait, and are added to the totals of one call after another.
const CACHED_TOTALS: usize = 1 << 14;

/// If keys hardly repeat among this many rows, many times as many pass uncombined.
const TRIAL_ROWS: usize = 1 << 15;
const BYPASSED_ROWS: usize = 32 * TRIAL_ROWS;

/// A grouping set.
pub(crate) struct KeySet {
    pub(crate) has: Vec<bool>,
    /// As DataFusion has it. It is a further key.
    pub(crate) id: ScalarValue,
}

/// How many rows, and for how long, it may hold back so that those of one group share a partial total.
#[derive(Clone, Copy)]
pub(crate) struct Holding {
    pub(crate) rows: usize,
    pub(crate) time: Duration,
}

pub(crate) struct Grouping {
    pub(crate) keys: Vec<Formula>,
    /// Empty for a plain `GROUP BY`.
    pub(crate) sets: Vec<KeySet>,
    pub(crate) codec: Codec,
    /// The timestamps of the partial totals, and what is added to them.
    pub(crate) time: Option<(Formula, i64)>,
    pub(crate) aggregates: Aggregates,
    /// Without it, each row is a partial total.
    pub(crate) holding: Option<Holding>,
}

impl Grouping {
    /// The groups that a batch job has even if no row comes.
    pub(crate) fn seeds(&self) -> Result<Vec<Partial>> {
        let nulls = Vec::from_iter(self.keys.iter().map(|it| new_null_array(&it.data_type, 1)));
        let empty_sets =
            self.sets.iter().filter(|it| !it.has.contains(&true)).map(|set| set.keys(&nulls, 1));
        let keys = empty_sets
            .chain((self.keys.is_empty() && self.sets.is_empty()).then_some(Ok(Vec::new())));
        let totals = Totals(0, self.aggregates.0.iter().map(Call::empty).collect());
        keys.map(|keys| {
            Ok(Partial { key: Key::new(self.codec.pack(&keys?)?.get(0)), totals: totals.clone() })
        })
        .collect()
    }
}

impl KeySet {
    fn keys(&self, all: &[ArrayRef], rows: usize) -> Result<Vec<ArrayRef>> {
        let own = all.iter().zip(&self.has).map(|(it, &has)| {
            if has { Arc::clone(it) } else { new_null_array(it.data_type(), rows) }
        });
        Ok(own.chain([self.id.to_array_of_size(rows)?]).collect())
    }
}

pub(crate) struct LocalAggregate {
    grouping: Arc<Grouping>,
    groups: Groups,
    /// For each group, its rows less those that were taken away.
    counts: Vec<i64>,
    /// For each call, the total of each group.
    totals: Vec<Vec<Total>>,
    waiting: Vec<(Changes, Membership)>,
    held_rows: usize,
    held_bytes: usize,
    held_since: Instant,
    rows_to_bypass: usize,
}

impl LocalAggregate {
    pub(crate) fn new(grouping: Arc<Grouping>) -> Self {
        Self {
            totals: vec![Vec::new(); grouping.aggregates.0.len()],
            grouping,
            groups: Groups::default(),
            counts: Vec::new(),
            waiting: Vec::new(),
            held_rows: 0,
            held_bytes: 0,
            held_since: Instant::now(),
            rows_to_bypass: 0,
        }
    }

    fn take(
        &mut self,
        keys: &[ArrayRef],
        times: Option<&[i64]>,
        changes: &Changes,
        out: &mut Emitter<Partial>,
    ) -> Result<()> {
        let (grouping, rows) = (Arc::clone(&self.grouping), changes.len());
        let combines = grouping.holding.is_some() && self.rows_to_bypass == 0;
        let (membership, count) = match combines {
            true => (
                Membership::new(
                    self.groups.of(keys, times, rows, &grouping.codec)?,
                    self.groups.len(),
                ),
                self.groups.len(),
            ),
            false => (Membership::each_alone(rows), rows),
        };
        self.counts.resize(count, 0);
        match membership.members.as_ref().filter(|_| changes.kinds.is_empty()) {
            Some(members) => self
                .counts
                .iter_mut()
                .zip(members)
                .for_each(|(count, rows)| *count += rows.len() as i64),
            None => {
                membership.groups.iter().enumerate().for_each(|(row, &group)| {
                    self.counts[group as usize] += changes.kind(row).sign()
                })
            }
        }
        self.waiting.push((changes.clone(), membership));
        if !combines || count * self.totals.len() <= CACHED_TOTALS {
            self.add_waiting()?;
        } else {
            self.held_bytes += rows * size_of::<u32>();
        }
        if combines {
            self.held_rows += rows;
            return Ok(());
        }
        let packed = grouping.codec.pack(keys)?;
        let keys = (0..rows).map(|row| (Key::new(packed.get(row)), times.map_or(0, |it| it[row])));
        emit(&grouping, keys, (&mut self.counts, &mut self.totals), out)
    }

    fn add_waiting(&mut self) -> Result<()> {
        for (call, totals) in self.grouping.aggregates.0.iter().zip(&mut self.totals) {
            totals.resize_with(self.counts.len(), || call.empty_partial());
            self.waiting.iter().try_for_each(|(changes, membership)| {
                call.accumulate(changes, totals, membership)
            })?;
        }
        self.waiting.clear();
        Ok(())
    }

    fn release(&mut self, out: &mut Emitter<Partial>) -> Result<()> {
        self.add_waiting()?;
        if self.held_rows >= TRIAL_ROWS && self.groups.len() > self.held_rows / 8 * 7 {
            self.rows_to_bypass = BYPASSED_ROWS;
        }
        (self.held_rows, self.held_bytes) = (0, 0);
        emit(&self.grouping, self.groups.drain(), (&mut self.counts, &mut self.totals), out)
    }

    fn is_due(&self) -> bool {
        self.grouping.holding.is_some_and(|most| {
            self.held_rows >= most.rows
                || self.held_bytes >= HELD_BYTES
                || self.groups.len() * (self.totals.len() + 1) >= HELD_TOTALS
                || self.held_since.elapsed() >= most.time
        })
    }
}

fn emit(
    grouping: &Grouping,
    keys: impl Iterator<Item = (Key, i64)>,
    (counts, totals): (&mut Vec<i64>, &mut [Vec<Total>]),
    out: &mut Emitter<Partial>,
) -> Result<()> {
    let mut columns = Vec::from_iter(totals.iter_mut().map(|it| it.drain(..)));
    for ((key, time), count) in keys.zip(counts.drain(..)) {
        grouping.time.iter().for_each(|(_, lag)| out.stamp(time + lag));
        out.emit(Partial { key, totals: Totals(count, next_totals(&mut columns)) })?;
    }
    Ok(())
}

impl BatchFunction for LocalAggregate {
    type Out = Partial;

    fn process(&mut self, changes: Changes, out: &mut Emitter<Partial>) -> Result<()> {
        let grouping = Arc::clone(&self.grouping);
        let keys = evaluate_all(&grouping.keys, &changes.batch)?;
        let times = grouping
            .time
            .as_ref()
            .map(|(it, _)| integers(&it.evaluate(&changes.batch)?))
            .transpose()?;
        let times = times.as_ref().map(|it| &it.values()[..]);
        if self.held_rows == 0 {
            self.held_since = Instant::now();
        }
        match &grouping.sets[..] {
            [] => self.take(&keys, times, &changes, out)?,
            sets => sets.iter().try_for_each(|set| {
                self.take(&set.keys(&keys, changes.len())?, times, &changes, out)
            })?,
        }
        self.rows_to_bypass = self.rows_to_bypass.saturating_sub(changes.len());
        if self.held_rows == 0 {
            return Ok(());
        }
        self.held_bytes += changes.batch.get_array_memory_size();
        if self.is_due() { self.release(out) } else { Ok(()) }
    }

    /// It keeps nothing for a checkpoint, nor while its input is quiet.
    fn observe(&mut self, signal: Signal, out: &mut Emitter<Partial>) -> Result<()> {
        let is_due = match signal {
            _ if self.held_rows == 0 => false,
            Signal::Pause | Signal::Barrier | Signal::Suspend | Signal::End => true,
            _ => self.is_due(),
        };
        if is_due { self.release(out) } else { Ok(()) }
    }
}
