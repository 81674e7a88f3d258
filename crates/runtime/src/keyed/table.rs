//! A hash table that looks up a batch at a time.
//!
//! A large table misses the cache twice per key. Knowing the hashes of a whole batch, this one
//! fetches the memory of later records while it handles the current one, which a general hash map
//! cannot do.
//!
//! Entries lie densely, in order of insertion, so their order does not depend on the random seed.
//! They are found through slots, by linear probing.

use std::borrow::Borrow;
use std::hash::Hash;

use super::KeySelector;
use super::prefetch::prefetch;

/// How many records ahead a slot is fetched. Its entry is fetched half as far ahead.
const LOOKAHEAD: usize = 32;

/// Up to this many slots the table is in the cache. It is then kept sparser, so that a lookup
/// nearly always ends at its first slot and branches predictably.
const CACHED_SLOTS: usize = 1 << 15;

const FIRST_SLOTS: usize = 64;

/// An entry's hash in the high half, and its index plus one in the low half; 0 if empty.
type Slot = u64;

fn slot(hash: u32, entry: usize) -> Slot {
    u64::from(hash) << 32 | (entry as u64 + 1)
}

fn hash_in(slot: Slot) -> u32 {
    (slot >> 32) as u32
}

fn entry_in(slot: Slot) -> usize {
    (slot as u32).wrapping_sub(1) as usize
}

pub(crate) struct Table<K, V> {
    entries: Vec<(K, V)>,
    /// A power of two of them. A probe starts at the top bits of the hash.
    slots: Vec<Slot>,
    hasher: ahash::RandomState,
    /// The hashes of the current batch.
    hashes: Vec<u32>,
}

impl<K: Hash + Eq, V> Table<K, V> {
    pub(crate) fn new() -> Self {
        let (slots, hasher) = (vec![0; FIRST_SLOTS], ahash::RandomState::new());
        Self { entries: Vec::new(), slots, hasher, hashes: Vec::new() }
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Starts a batch. `hash` passes the key of a record to [`KeyHasher::hash`]. Until the next
    /// batch, a key is given together with the `position` of its record in `records`.
    #[inline]
    pub(crate) fn begin<T>(&mut self, records: &[T], hash: impl Fn(&T, &KeyHasher) -> u32) {
        let hasher = KeyHasher(self.hasher.clone());
        self.hashes.clear();
        self.hashes.extend(records.iter().map(|record| hash(record, &hasher)));
    }

    /// Starts a batch whose keys `key` gives.
    #[inline]
    pub(crate) fn begin_keyed<T>(&mut self, records: &[T], key: &impl KeySelector<T>) {
        self.begin(records, |record, hasher| key.with_key(record, |key| hasher.hash(key)));
    }

    /// The index of the entry for `key`.
    #[inline(always)]
    pub(crate) fn find<Q: ?Sized + Eq>(&self, position: usize, key: &Q) -> Option<usize>
    where
        K: Borrow<Q>,
    {
        if self.slots.len() > CACHED_SLOTS
            && let Some(ahead) = self.hashes.get(position..=position + LOOKAHEAD)
        {
            prefetch(&self.slots, self.home(ahead[LOOKAHEAD]));
            prefetch(&self.entries, entry_in(self.slots[self.home(ahead[LOOKAHEAD / 2])]));
        }
        let hash = self.hashes[position];
        let mut at = self.home(hash);
        loop {
            let slot = self.slots[at];
            if hash_in(slot) == hash
                && let Some((found, _)) = self.entries.get(entry_in(slot))
                && found.borrow() == key
            {
                return Some(entry_in(slot));
            }
            if slot == 0 {
                return None;
            }
            at = self.after(at);
        }
    }

    /// The index of the entry for `key`, which is copied only if it is new.
    #[inline(always)]
    pub(crate) fn find_or_insert<Q>(
        &mut self,
        position: usize,
        key: &Q,
        first: impl FnOnce() -> V,
    ) -> usize
    where
        Q: ?Sized + Eq + ToOwned<Owned = K>,
        K: Borrow<Q>,
    {
        match self.find(position, key) {
            Some(entry) => entry,
            None => self.insert(position, key.to_owned(), first()),
        }
    }

    /// Adds a key that was not found, and returns the index of its entry.
    #[inline(never)]
    pub(crate) fn insert(&mut self, position: usize, key: K, value: V) -> usize {
        let entry = self.entries.len();
        let slots_per_entry = if self.slots.len() < CACHED_SLOTS { 16 } else { 2 };
        if entry * slots_per_entry >= self.slots.len() {
            self.grow();
        }
        self.place(slot(self.hashes[position], entry));
        self.entries.push((key, value));
        entry
    }

    #[inline(always)]
    pub(crate) fn value(&mut self, entry: usize) -> &mut V {
        &mut self.entries[entry].1
    }

    /// Removes the entry that was found for `position`. The last entry takes its index.
    pub(crate) fn remove(&mut self, position: usize, entry: usize) {
        let mut hole = self.slot_of(self.hashes[position], entry);
        // Close the hole, so that no probe ends before it has passed all its slots.
        let mut at = self.after(hole);
        while self.slots[at] != 0 {
            let distance = |from: usize| at.wrapping_sub(from) & (self.slots.len() - 1);
            if distance(self.home(hash_in(self.slots[at]))) >= distance(hole) {
                self.slots[hole] = self.slots[at];
                hole = at;
            }
            at = self.after(at);
        }
        self.slots[hole] = 0;

        self.entries.swap_remove(entry);
        if let Some((moved, _)) = self.entries.get(entry) {
            let hash = KeyHasher(self.hasher.clone()).hash(moved);
            let at = self.slot_of(hash, self.entries.len());
            self.slots[at] = slot(hash, entry);
        }
    }

    /// Takes all the entries out, in order of insertion.
    pub(crate) fn drain(&mut self) -> impl Iterator<Item = (K, V)> {
        self.slots.fill(0);
        self.entries.drain(..)
    }

    #[inline(always)]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.slots.len() as u64) >> 32) as usize
    }

    #[inline(always)]
    fn after(&self, at: usize) -> usize {
        (at + 1) & (self.slots.len() - 1)
    }

    fn slot_of(&self, hash: u32, entry: usize) -> usize {
        let mut at = self.home(hash);
        while self.slots[at] != slot(hash, entry) {
            assert_ne!(self.slots[at], 0, "a key's hash has changed");
            at = self.after(at);
        }
        at
    }

    fn place(&mut self, slot: Slot) {
        let mut at = self.home(hash_in(slot));
        while self.slots[at] != 0 {
            at = self.after(at);
        }
        self.slots[at] = slot;
    }

    /// Slots lie nearly in order of their hashes, so this reads and writes memory in sequence and
    /// touches no key.
    #[cold]
    fn grow(&mut self) {
        assert!(self.entries.len() < 1 << 31, "a subtask holds at most 2^31 keys");
        let doubled = vec![0; self.slots.len() * 2];
        let old = std::mem::replace(&mut self.slots, doubled);
        old.into_iter().filter(|&slot| slot != 0).for_each(|slot| self.place(slot));
    }
}

/// Hashes keys for one table, with a random seed.
pub(crate) struct KeyHasher(ahash::RandomState);

impl KeyHasher {
    #[inline(always)]
    pub(crate) fn hash<Q: ?Sized + Hash>(&self, key: &Q) -> u32 {
        (self.0.hash_one(key) >> 32) as u32
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    /// A key whose hash collides with those of its neighbours.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
                table.begin(&keys, |key, hasher| hasher.hash(key));
                for (position, key) in keys.iter().enumerate() {
                    let entry = table.find_or_insert(position, key, || 0);
                    let expected = model.entry(*key).or_insert(0);
                    assert_eq!(table.value(entry), expected);
                    *table.value(entry) += 1;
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
