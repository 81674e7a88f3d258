//! How much a job buffers, and for how long.

use std::collections::BTreeMap;
use std::mem::needs_drop;
use std::path::PathBuf;
use std::time::Duration;

use crate::Checkpoints;
use crate::time::Clock;

/// Large enough to make a hand-over cheap, small enough to stay in a core's own cache.
const BATCH_BYTES: usize = 64 << 10;

/// The least number of batches that a sender may have under way, so that it seldom has to wait.
const QUEUED_BATCHES: usize = 32;

/// The heap memory behind a record cannot be seen, so fewer such records are buffered.
const OWNING_BATCH_RECORDS: usize = 2048;
const OWNING_QUEUED_BATCHES: usize = 8;

/// The settings of a job that do not show in its plan.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The most records in a batch, where that is fewer than the record type allows.
    pub batch_size: usize,
    /// How many batches a sender may have under way on one edge. By default it depends on the
    /// number of channels.
    pub queue_capacity: Option<usize>,
    /// How long a busy subtask may keep a partly filled batch. An idle one keeps none.
    pub flush_interval: Duration,
    /// The bytes of records that sorts, joins, groupings and buffers may hold before they spill.
    pub memory_budget: usize,
    /// Where they spill. By default it is the system's temporary folder.
    pub spill_folder: Option<PathBuf>,
    /// The files and folders that functions can ask for by name.
    pub cached_files: BTreeMap<String, PathBuf>,
    /// What tells processing time.
    pub clock: Clock,
    /// Where and how often it stores its state.
    pub checkpoints: Option<Checkpoints>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            batch_size: usize::MAX,
            queue_capacity: None,
            flush_interval: Duration::from_millis(5),
            memory_budget: usize::MAX,
            spill_folder: None,
            cached_files: BTreeMap::new(),
            clock: Clock::System,
            checkpoints: None,
        }
    }
}

impl Config {
    /// The most records of type `T` in a batch.
    pub(crate) fn capacity<T>(&self) -> usize {
        let by_size = BATCH_BYTES / size_of::<T>().max(1);
        let by_heap = if needs_drop::<T>() { OWNING_BATCH_RECORDS } else { usize::MAX };
        by_size.min(by_heap).min(self.batch_size).max(1)
    }

    /// How many batches of `T` a sender with this many channels may have under way.
    pub(crate) fn queued_batches<T>(&self, channels: usize) -> usize {
        let least = if needs_drop::<T>() { OWNING_QUEUED_BATCHES } else { QUEUED_BATCHES };
        self.queue_capacity.unwrap_or(least.max(2 * channels)).max(1)
    }
}
