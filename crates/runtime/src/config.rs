//! How much a job buffers, and for how long.

use std::time::Duration;

/// Large enough to make a thread switch cheap, small enough to stay in a core's own cache.
const BATCH_BYTES: usize = 128 << 10;

/// The heap memory behind a record cannot be seen, so such records are limited by count too.
const BATCH_OWNING_RECORDS: usize = 2048;

/// The settings of a job that do not show in its plan.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The most records in a batch, where that is fewer than the record type allows.
    pub batch_size: usize,
    /// How many batches a sender may have under way on one edge. By default it depends on the
    /// number of channels.
    pub queue_capacity: Option<usize>,
    /// How long a busy subtask may keep a partly filled batch. An idle one keeps none.
    pub flush_interval: Duration,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            batch_size: usize::MAX,
            queue_capacity: None,
            flush_interval: Duration::from_millis(5),
        }
    }
}

impl Config {
    /// The most records of type `T` in a batch.
    pub(crate) fn capacity<T>(&self) -> usize {
        let by_size = BATCH_BYTES / size_of::<T>().max(1);
        let by_heap = if std::mem::needs_drop::<T>() { BATCH_OWNING_RECORDS } else { usize::MAX };
        by_size.min(by_heap).min(self.batch_size).max(1)
    }
}
