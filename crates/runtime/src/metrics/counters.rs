//! What each subtask of each operator counts. It writes once per batch, and anyone may read.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crossbeam_utils::atomic::AtomicCell;
use parking_lot::Mutex;

use crate::{Context, DeadLetter, Timestamp};

/// A number that only one thread writes.
#[derive(Default)]
pub(crate) struct Tally(AtomicU64);

impl Tally {
    #[inline]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline]
    pub(crate) fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    #[inline]
    pub(crate) fn add(&self, more: u64) {
        self.set(self.get() + more);
    }

    /// Adds, and gives the count if it is the first or has grown tenfold: often enough for a log.
    pub(crate) fn add_notably(&self, more: u64) -> Option<u64> {
        let before = self.get();
        self.add(more);
        (before.checked_ilog10() != self.get().checked_ilog10()).then(|| self.get())
    }
}

pub(crate) struct Counters {
    pub(crate) records_in: Tally,
    pub(crate) records_out: Tally,
    pub(crate) late: Tally,
    pub(crate) leftover: Tally,
    pub(crate) bad: Tally,
    /// In nanoseconds.
    pub(crate) busy: Tally,
    pub(crate) state_entries: Tally,
    pub(crate) state_bytes: Tally,
    pub(crate) watermark: AtomicCell<Timestamp>,
    /// One more than the channel of an inbox, or the split of an assigner, with the lowest watermark.
    /// It is 0 while none is active.
    pub(crate) slowest_channel: Tally,
    pub(crate) slowest_split: Tally,
    pub(super) custom: Mutex<BTreeMap<String, Counter>>,
    /// What a source's reader has reported, until its stage sends it.
    pub(crate) dead_letters: Mutex<Vec<DeadLetter<String>>>,
}

impl Default for Counters {
    fn default() -> Self {
        let zero = Tally::default;
        Self {
            records_in: zero(),
            records_out: zero(),
            late: zero(),
            leftover: zero(),
            bad: zero(),
            busy: zero(),
            state_entries: zero(),
            state_bytes: zero(),
            watermark: AtomicCell::new(Timestamp::MIN),
            slowest_channel: zero(),
            slowest_split: zero(),
            custom: Mutex::default(),
            dead_letters: Mutex::default(),
        }
    }
}

impl Counters {
    /// For a restart, whose records are counted from 0 like those of a new run. Times go on.
    pub(crate) fn reset(&self) {
        [&self.records_in, &self.records_out, &self.late, &self.leftover, &self.bad]
            .iter()
            .for_each(|it| it.set(0));
        self.watermark.store(Timestamp::MIN);
        self.custom.lock().clear();
        self.dead_letters.lock().clear();
    }
}

/// A count of your own, which a job's metrics show while it runs.
///
/// ```
/// # use nutkin_runtime::Context;
/// fn note_a_cache_miss(context: &Context) {
///     context.counter("cache misses").add(1);
/// }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Counter(Arc<AtomicU64>);

impl Counter {
    /// Adds to it.
    #[inline]
    pub fn add(&self, more: u64) {
        self.0.fetch_add(more, Relaxed);
    }

    /// Its value.
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

impl Context {
    /// This subtask's [`Counter`] of that name. Finding it takes a lock, so keep it where that matters.
    pub fn counter(&self, name: &str) -> Counter {
        let mut counters = self.counters().custom.lock();
        let known = counters.get(name).cloned();
        known.unwrap_or_else(|| counters.entry(name.to_owned()).or_default().clone())
    }

    pub(crate) fn counters(&self) -> &Counters {
        &self.job.counters[self.node.0][self.subtask]
    }

    pub(crate) fn count_late(&self, records: u64, timestamp: Timestamp, watermark: Timestamp) {
        if let Some(count) = self.counters().late.add_notably(records) {
            let operator = self.operator_name();
            tracing::warn!(operator, count, timestamp, watermark, "late records are left out");
        }
    }

    pub(crate) fn count_leftover(&self, records: u64) {
        if let Some(count) = self.counters().leftover.add_notably(records) {
            let operator = self.operator_name();
            tracing::warn!(operator, count, "records in unfinished count windows are left out");
        }
    }
}
