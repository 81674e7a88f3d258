//! A hash table that looks up a batch at a time.
//!
//! A large table misses the cache twice per key. This one hashes a whole batch, then probes for the
//! whole batch, and only then compares keys. So each loop can fetch the memory of later records while
//! it handles the current one, which a general hash map cannot do.
//!
//! Entries lie densely, in order of insertion, so their order does not depend on the random seed.
//! They are found through slots, by linear probing.

use std::borrow::Borrow;
use std::hash::Hash;

use super::KeySelector;
use super::entries::Entries;
use super::hash::KeyHasher;
use super::prefetch::prefetch;
use super::slots::Slots;
use crate::vectorize::map_into;

/// How many records ahead an entry is fetched.
const LOOKAHEAD: usize = 64;

pub(crate) struct Table<K, V> {
    entries: Entries<(K, V)>,
    slots: Slots,
    hasher: KeyHasher,
    probes: Probes,
}

/// What is known of the keys of a batch before they are compared.
#[derive(Default)]
pub(crate) struct Probes {
    /// Per record, the hash of its key.
    hashes: Vec<u32>,
    /// Per record, the entry that its key probably had when the batch began.
    guesses: Vec<u32>,
}

impl<K: Hash + Eq, V> Table<K, V> {
    pub(crate) fn new() -> Self {
        let (slots, hasher) = (Slots::new(), KeyHasher::random());
        Self { entries: Entries::new(), slots, hasher, probes: Probes::default() }
    }

    /// Its size, without the heap memory of keys and values.
    pub(crate) fn bytes(&self) -> usize {
        self.len() * size_of::<(K, V)>() + self.slots.bytes()
    }

    pub(crate) fn entry(&self, entry: usize) -> &(K, V) {
        &self.entries[entry]
    }

    pub(crate) fn value_mut(&mut self, entry: usize) -> &mut V {
        &mut self.entries[entry].1
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Starts a batch. Until the next one, a key is given together with the `position` of its record
    /// in `records`.
    pub(crate) fn begin<T>(&mut self, records: &[T], key: &impl KeySelector<T>) {
        let mut probes = std::mem::take(&mut self.probes);
        self.prepare(&mut probes, records, key);
        self.probes = probes;
    }

    /// Starts a batch for [`get`](Self::get), in a table that other threads may be reading.
    pub(crate) fn prepare<T>(&self, probes: &mut Probes, records: &[T], key: &impl KeySelector<T>) {
        probes.hashes.resize(records.len(), 0);
        let hasher = &self.hasher;
        map_into(
            records,
            &mut probes.hashes,
            #[inline(always)]
            |record| {
                key.with_key(
                    record,
                    #[inline(always)]
                    |key| hasher.hash(key),
                )
            },
        );
        probes.guesses.resize(records.len() + LOOKAHEAD, 0);
        self.slots.guess_each(self.len(), &probes.hashes, &mut probes.guesses);
    }

    /// Like `find`, with the caller's own `probes`.
    #[inline(always)]
    pub(crate) fn get<Q: ?Sized + Eq>(
        &self,
        probes: &Probes,
        position: usize,
        key: &Q,
    ) -> Option<(usize, &V)>
    where
        K: Borrow<Q>,
    {
        match self.right_guess(probes, position, key) {
            Some(entry) => Some((entry, &self.entries[entry].1)),
            None => self.probe(probes, position, key).map(|entry| (entry, &self.entries[entry].1)),
        }
    }

    /// The value that a record some way after `position` will probably find. Its entry has been
    /// fetched by now, so what it points to can be fetched in turn.
    #[inline(always)]
    pub(crate) fn upcoming(&self, probes: &Probes, position: usize) -> Option<&V> {
        Some(&self.entries.get(probes.guesses[position + LOOKAHEAD / 4] as usize)?.1)
    }

    /// The number and the value of the entry for `key`.
    #[inline(always)]
    pub(crate) fn find<Q: ?Sized + Eq>(
        &mut self,
        position: usize,
        key: &Q,
    ) -> Option<(usize, &mut V)>
    where
        K: Borrow<Q>,
    {
        match self.right_guess(&self.probes, position, key) {
            Some(entry) => Some((entry, &mut self.entries[entry].1)),
            None => self
                .probe(&self.probes, position, key)
                .map(|entry| (entry, &mut self.entries[entry].1)),
        }
    }

    /// Like `find`, but a new key is copied, and gets the value that `first` gives.
    #[inline(always)]
    pub(crate) fn find_or_insert<Q>(
        &mut self,
        position: usize,
        key: &Q,
        first: impl FnOnce() -> V,
    ) -> (usize, &mut V)
    where
        Q: ?Sized + Eq + ToOwned<Owned = K>,
        K: Borrow<Q>,
    {
        if let Some(entry) = self.right_guess(&self.probes, position, key) {
            return (entry, &mut self.entries[entry].1);
        }
        match self.probe(&self.probes, position, key) {
            Some(entry) => (entry, &mut self.entries[entry].1),
            None => self.insert(position, key.to_owned(), first()),
        }
    }

    /// Adds a key that was not found.
    #[inline(never)]
    pub(crate) fn insert(&mut self, position: usize, key: K, value: V) -> (usize, &mut V) {
        let entry = self.entries.len();
        self.slots.insert(self.probes.hashes[position], entry);
        self.entries.push((key, value));
        (entry, &mut self.entries[entry].1)
    }

    #[inline(always)]
    fn right_guess<Q: ?Sized + Eq>(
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
        if self.entries.is_large() {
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

    #[cold]
    #[inline(never)]
    fn probe<Q: ?Sized + Eq>(&self, probes: &Probes, position: usize, key: &Q) -> Option<usize>
    where
        K: Borrow<Q>,
    {
        self.slots
            .entries_with(probes.hashes[position])
            .find(|&it| self.entries[it].0.borrow() == key)
    }

    /// Removes the entry that was found for `position`. The last entry takes its index.
    pub(crate) fn remove(&mut self, position: usize, entry: usize) {
        self.slots.remove(self.probes.hashes[position], entry);
        self.entries.swap_remove(entry);
        if let Some((moved, _)) = self.entries.get(entry) {
            self.slots.renumber(self.hasher.hash(moved), self.entries.len(), entry);
        }
    }

    /// Takes all the entries out, in order of insertion.
    pub(crate) fn drain(&mut self) -> impl Iterator<Item = (K, V)> + use<K, V> {
        self.slots = Slots::new();
        self.entries.drain()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    /// A key whose hash collides with those of its neighbours.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
    struct Clumsy(u32);

    impl Hash for Clumsy {
        fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
            (self.0 / 4).hash(state);
        }
    }

    #[test]
    fn agrees_with_a_hash_map_through_collisions_growth_and_removal() {
        let mut rng = fastrand::Rng::with_seed(7);
        for distinct in [3, 200, 60_000] {
            let (mut table, mut model) = (Table::new(), HashMap::new());
            for _ in 0..400 {
                let keys: Vec<_> =
                    (0..rng.u32(..500)).map(|_| Clumsy(rng.u32(..distinct))).collect();
                table.begin(&keys, &crate::ByValue(|key: &Clumsy| *key));
                for (position, key) in keys.iter().enumerate() {
                    let (entry, value) = table.find_or_insert(position, key, || 0);
                    let expected = model.entry(*key).or_insert(0);
                    assert_eq!(value, expected);
                    *value += 1;
                    *expected += 1;
                    if rng.u8(..4) == 0 {
                        table.remove(position, entry);
                        model.remove(key);
                    }
                }
            }
            assert_eq!(table.len(), model.len());
            assert_eq!(table.drain().collect::<HashMap<_, _>>(), model);
        }
    }
}
