//! Drops the rows of a batch join's larger side that have no partner, before they are made binary rows.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use arrow::array::BooleanArray;
use arrow::buffer::BooleanBuffer;
use datafusion_common::hash_utils::{RandomState, create_hashes};
use nutkin_runtime::Signal;

use super::{BatchFunction, Emitter, Formula, evaluate_all};
use crate::error::Result;
use crate::rows::Changes;

/// A Bloom filter of the smaller side's keys.
pub(crate) struct Sieve {
    words: Box<[AtomicU64]>,
    hasher: RandomState,
    /// How many subtasks have added all their keys, and whether that is all of them.
    finished: AtomicUsize,
    is_complete: AtomicBool,
}

impl Sieve {
    /// For about this many keys. It stays small enough for a core's own cache.
    pub(crate) fn new(keys: u64) -> Self {
        let words = (keys / 2).clamp(1 << 10, 1 << 16).next_power_of_two();
        Self {
            words: (0..words).map(|_| AtomicU64::new(0)).collect(),
            hasher: RandomState::default(),
            finished: 0.into(),
            is_complete: false.into(),
        }
    }

    fn hashes(&self, keys: &[Formula], changes: &Changes) -> Result<Vec<u64>> {
        let mut hashes = vec![0; changes.len()];
        create_hashes(&evaluate_all(keys, &changes.batch)?, &self.hasher, &mut hashes)?;
        Ok(hashes)
    }

    /// A key's word, and its three bits there.
    #[inline]
    fn place(&self, hash: u64) -> (&AtomicU64, u64) {
        let bits = [0, 6, 12].into_iter().fold(0, |bits, shift| bits | 1 << (hash >> shift & 63));
        (&self.words[(hash >> 32) as usize & (self.words.len() - 1)], bits)
    }

    /// It lets all pass until it is complete.
    pub(crate) fn sift(&self, keys: &[Formula], changes: Changes) -> Result<Changes> {
        if !self.is_complete.load(Acquire) {
            return Ok(changes);
        }
        let hashes = self.hashes(keys, &changes)?;
        let may_match = BooleanBuffer::collect_bool(hashes.len(), |row| {
            let (word, bits) = self.place(hashes[row]);
            word.load(Relaxed) & bits == bits
        });
        changes.filter(&BooleanArray::new(may_match, None))
    }
}

/// Adds the keys of the rows that pass through it.
#[derive(Clone)]
pub(crate) struct FillSieve(pub(crate) Arc<Sieve>, pub(crate) Vec<Formula>);

impl BatchFunction for FillSieve {
    type Out = Changes;

    fn process(&mut self, changes: Changes, out: &mut Emitter<Changes>) -> Result<()> {
        for (word, bits) in self.0.hashes(&self.1, &changes)?.into_iter().map(|it| self.0.place(it))
        {
            word.fetch_or(bits, Relaxed);
        }
        out.emit(changes)
    }

    fn observe(&mut self, signal: Signal, out: &mut Emitter<Changes>) -> Result<()> {
        if signal == Signal::End && self.0.finished.fetch_add(1, AcqRel) + 1 == out.parallelism() {
            self.0.is_complete.store(true, Release);
        }
        Ok(())
    }
}
