//! Estimates how much state an operator holds.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::Counters;
use crate::keyed::Rows;
use crate::storage::heap_bytes;

/// A sample is taken at most this often, and takes at most this part of the time.
const INTERVAL: Duration = Duration::from_millis(100);
const RESTING: u32 = 500;

/// What a table's index adds to an entry, on average.
const INDEX_BYTES: usize = 16;

/// What an [`Operator`](crate::Operator) tells of its state.
pub struct StateMeter {
    takes_samples: bool,
    entries: usize,
    bytes: usize,
}

impl StateMeter {
    pub(crate) fn rows<K: Serialize, V: Serialize>(&mut self, rows: &Rows<K, V>) {
        self.entries(rows.len(), rows.sample());
    }

    /// Notes `count` entries that are like those of `sample`.
    pub(crate) fn entries<'a, E: Serialize + 'a>(
        &mut self,
        count: usize,
        sample: impl Iterator<Item = &'a E>,
    ) {
        self.entries += count;
        self.bytes += count * INDEX_BYTES;
        self.parts(count, sample);
    }

    /// Notes `count` values that belong to entries.
    pub(crate) fn parts<'a, E: Serialize + 'a>(
        &mut self,
        count: usize,
        sample: impl Iterator<Item = &'a E>,
    ) {
        if self.takes_samples {
            let sizes = sample.map(|value| heap_bytes(std::slice::from_ref(value)));
            let (sampled, bytes) =
                sizes.fold((0, 0), |(sampled, all), bytes| (sampled + 1, all + bytes));
            self.bytes += count * (size_of::<E>() + bytes / usize::max(sampled, 1));
        }
    }
}

/// Keeps the count of entries current, and their average size nearly so.
#[derive(Default)]
pub(crate) struct StateGauge {
    bytes_per_entry: usize,
    next_sample: Option<Instant>,
}

impl StateGauge {
    pub(crate) fn update(
        &mut self,
        counters: &Counters,
        now: Instant,
        measure: impl FnOnce(&mut StateMeter),
    ) {
        let takes_samples = self.next_sample.is_none_or(|next| next <= now);
        let mut meter = StateMeter { takes_samples, entries: 0, bytes: 0 };
        measure(&mut meter);
        if takes_samples && meter.entries > 0 {
            self.bytes_per_entry = meter.bytes / meter.entries;
            self.next_sample = Some(now + INTERVAL.max(now.elapsed() * RESTING));
        }
        counters.state_entries.set(meter.entries as u64);
        counters.state_bytes.set((meter.entries * self.bytes_per_entry) as u64);
    }
}
