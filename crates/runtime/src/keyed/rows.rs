//! The entries of a [`Table`](super::Table) and their index. Callers bring the hashes, so that many
//! small tables can share one hasher and one set of [`Probes`].

use std::borrow::Borrow;
use std::hash::Hash;

use super::slots::Slots;
use super::{Entries, KeyHasher, KeySelector, prefetch};
use crate::vectorize::map_into;

/// How many records ahead an entry is fetched.
pub(super) const LOOKAHEAD: usize = 64;

/// What is known of the keys of a batch before they are compared.
#[derive(Clone, Default)]
pub(crate) struct Probes {
    /// Per record, the hash of its key.
    pub(super) hashes: Vec<u32>,
    /// Per record, the entry that its key probably had when the batch began.
    pub(super) guesses: Vec<u32>,
    has_guesses: bool,
}

impl Probes {
    /// Starts a batch.
    pub(crate) fn hash<T>(&mut self, hasher: &KeyHasher, records: &[T], key: &impl KeySelector<T>) {
        self.has_guesses = false;
        self.hashes.resize(records.len(), 0);
        map_into(
            records,
            &mut self.hashes,
            #[inline(always)]
            |record| {
                key.with_key(
                    record,
                    #[inline(always)]
                    |key| hasher.hash(key),
                )
            },
        );
    }

    #[inline(always)]
    pub(crate) fn hash_at(&self, position: usize) -> u32 {
        self.hashes[position]
    }
}

#[derive(Clone)]
pub(crate) struct Rows<K, V> {
    pub(super) entries: Entries<(K, V)>,
    pub(super) slots: Slots,
}

impl<K, V> Rows<K, V> {
    pub(super) fn sparse() -> Self {
        Self { entries: Entries::new(), slots: Slots::sparse() }
    }

    /// Small rows, with slots for this many entries.
    pub(crate) fn compact(entries: usize) -> Self {
        Self { entries: Entries::new(), slots: Slots::compact(entries) }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether the entries are too many to stay in the cache.
    #[inline(always)]
    pub(crate) fn is_large(&self) -> bool {
        self.entries.is_large()
    }

    #[inline(always)]
    pub(crate) fn entry(&self, entry: usize) -> &(K, V) {
        &self.entries[entry]
    }

    #[inline(always)]
    pub(crate) fn entry_mut(&mut self, entry: usize) -> (&K, &mut V) {
        let (key, value) = &mut self.entries[entry];
        (key, value)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &(K, V)> {
        self.entries.iter()
    }

    pub(crate) fn sample(&self) -> impl ExactSizeIterator<Item = &(K, V)> {
        self.entries.sample()
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = (&K, &mut V)> {
        self.entries.iter_mut().map(|(key, value)| (&*key, value))
    }

    /// Guesses an entry for each hash of a batch.
    pub(super) fn guess(&self, probes: &mut Probes) {
        probes.has_guesses = true;
        probes.guesses.resize(probes.hashes.len() + LOOKAHEAD, 0);
        self.slots.guess_each(self.len(), &probes.hashes, &mut probes.guesses);
    }

    /// Spends memory on quicker lookups, because the keys seem to stay.
    pub(crate) fn make_sparse(&mut self) {
        self.slots.make_sparse(self.len());
    }

    /// Prepares a hashed batch for [`locate`](Self::locate). Guessing pays if most keys are there
    /// already, or if it saves cache misses.
    #[inline]
    pub(crate) fn guess_if_useful(&self, probes: &mut Probes, is_cold: bool) {
        if is_cold || self.is_large() || self.slots.is_sparse() {
            self.guess(probes);
        }
    }

    /// The entry for the key of the record at `position`.
    #[inline(always)]
    pub(crate) fn locate<Q: ?Sized + Eq>(
        &self,
        probes: &Probes,
        position: usize,
        key: &Q,
    ) -> Option<usize>
    where
        K: Borrow<Q>,
    {
        if probes.has_guesses
            && let Some(entry) = self.right_guess(probes, position, key)
        {
            return Some(entry);
        }
        self.probe(probes.hashes[position], key)
    }

    #[inline(always)]
    pub(super) fn right_guess<Q: ?Sized + Eq>(
        &self,
        probes: &Probes,
        position: usize,
        key: &Q,
    ) -> Option<usize>
    where
        K: Borrow<Q>,
    {
        let later = probes.guesses[position + LOOKAHEAD] as usize;
        let guess = probes.guesses[position] as usize;
        if self.is_large() {
            self.prefetch(probes, position + LOOKAHEAD, later);
        }
        (self.entries.get(guess)?.0.borrow() == key).then_some(guess)
    }

    /// Fetches the guessed entry, or for a key that seems new, the slots that it will probe.
    #[inline(always)]
    fn prefetch(&self, probes: &Probes, position: usize, guess: usize) {
        match (self.entries.get(guess), probes.hashes.get(position)) {
            (Some(entry), _) => prefetch(entry),
            (None, Some(&hash)) => self.slots.prefetch(hash),
            (None, None) => {}
        }
    }

    #[inline(always)]
    pub(crate) fn probe<Q: ?Sized + Eq>(&self, hash: u32, key: &Q) -> Option<usize>
    where
        K: Borrow<Q>,
    {
        self.probe_by(hash, |(own, _)| own.borrow() == key)
    }

    /// The first entry with this hash that `is_wanted`.
    #[inline(always)]
    pub(crate) fn probe_by(&self, hash: u32, is_wanted: impl Fn(&(K, V)) -> bool) -> Option<usize> {
        self.slots.entries_with(hash).find(|&entry| is_wanted(&self.entries[entry]))
    }

    /// Fetches the slots of a probe that is soon to come.
    #[inline(always)]
    pub(crate) fn prefetch_slots(&self, hash: u32) {
        self.slots.prefetch(hash);
    }

    /// Fetches the entry of a probe whose slots have been fetched, and gives its number.
    #[inline(always)]
    pub(crate) fn prefetch_entry(&self, hash: u32) -> Option<usize> {
        let entry = self.slots.entries_with(hash).next()?;
        prefetch(self.entries.get(entry)?);
        Some(entry)
    }

    /// Adds a key that was not found, and gives the number of its entry.
    #[inline]
    pub(crate) fn insert(&mut self, hash: u32, key: K, value: V) -> usize {
        let entry = self.entries.len();
        self.slots.insert(hash, entry);
        self.entries.push((key, value));
        entry
    }

    /// Removes an entry, whose key has `hash`. The last entry takes its number.
    #[inline]
    pub(crate) fn remove(&mut self, hasher: &KeyHasher, hash: u32, entry: usize)
    where
        K: Hash,
    {
        self.slots.remove(hash, entry);
        self.entries.swap_remove(entry);
        let left = self.entries.len();
        if let Some((moved, _)) = self.entries.get(entry) {
            self.slots.renumber(hasher.hash(moved), left, entry);
        }
        if self.is_large() {
            // Removals come in runs, and each renumbers the entry that is last by then.
            self.slots.prefetch(hasher.hash(&self.entries[left - LOOKAHEAD / 4].0));
        }
        self.slots.shrink_for(left);
    }

    /// Takes all the entries out, in order of insertion.
    pub(crate) fn into_entries(mut self) -> impl Iterator<Item = (K, V)> + use<K, V> {
        self.entries.drain()
    }
}
