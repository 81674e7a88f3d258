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
use std::ops::Deref;

use super::rows::LOOKAHEAD;
use super::{KeyHasher, KeySelector, Probes, Rows};

#[derive(Clone)]
pub(crate) struct Table<K, V> {
    rows: Rows<K, V>,
    hasher: KeyHasher,
    probes: Probes,
}

impl<K: Hash + Eq, V> Table<K, V> {
    /// A table for keys that stay.
    pub(crate) fn new() -> Self {
        Self { rows: Rows::sparse(), hasher: KeyHasher::random(), probes: Probes::default() }
    }

    /// A smaller table, for keys that come and go. They are looked up with [`enter`](Self::enter).
    pub(crate) fn churning() -> Self {
        Self { rows: Rows::compact(0), hasher: KeyHasher::random(), probes: Probes::default() }
    }

    /// Its size, without the heap memory of keys and values.
    pub(crate) fn bytes(&self) -> usize {
        self.len() * size_of::<(K, V)>() + self.slots.bytes()
    }

    #[inline(always)]
    pub(crate) fn entry_mut(&mut self, entry: usize) -> (&K, &mut V) {
        self.rows.entry_mut(entry)
    }

    pub(crate) fn value_mut(&mut self, entry: usize) -> &mut V {
        self.rows.entry_mut(entry).1
    }

    #[inline(always)]
    pub(crate) fn hash<Q: ?Sized + Hash>(&self, key: &Q) -> u32 {
        self.hasher.hash(key)
    }

    #[inline(always)]
    pub(crate) fn hash_at(&self, position: usize) -> u32 {
        self.probes.hash_at(position)
    }

    /// Starts a batch. Until the next one, a key is given together with the `position` of its record
    /// in `records`.
    pub(crate) fn begin<T>(&mut self, records: &[T], key: &impl KeySelector<T>) {
        let mut probes = std::mem::take(&mut self.probes);
        self.prepare(&mut probes, records, key);
        self.probes = probes;
    }

    /// Like `begin`, for [`find`](Self::find) in a table of either kind.
    pub(crate) fn begin_guessing<T>(&mut self, records: &[T], key: &impl KeySelector<T>) {
        self.probes.hash(&self.hasher, records, key);
        self.rows.guess(&mut self.probes);
    }

    /// Starts a batch for [`get`](Self::get), in a table that other threads may be reading.
    pub(crate) fn prepare<T>(&self, probes: &mut Probes, records: &[T], key: &impl KeySelector<T>) {
        probes.hash(&self.hasher, records, key);
        self.rows.guess_if_useful(probes, false);
    }

    /// The entry for `key`, which is added with the default value if it is new.
    #[inline(always)]
    pub(crate) fn enter<Q>(&mut self, position: usize, key: &Q) -> usize
    where
        Q: ?Sized + Eq + ToOwned<Owned = K>,
        K: Borrow<Q>,
        V: Default,
    {
        match self.rows.locate(&self.probes, position, key) {
            Some(entry) => entry,
            None => self.rows.insert(self.hash_at(position), key.to_owned(), V::default()),
        }
    }

    /// Like `enter`, outside a batch.
    #[inline]
    pub(crate) fn enter_owned(&mut self, hash: u32, key: K) -> usize
    where
        V: Default,
    {
        match self.rows.probe(hash, &key) {
            Some(entry) => entry,
            None => self.rows.insert(hash, key, V::default()),
        }
    }

    /// The entry that a record some way after `position` will probably find, in a large table.
    #[inline(always)]
    pub(crate) fn upcoming_entry(&self, position: usize) -> Option<usize> {
        let guess = self.probes.guesses.get(position + LOOKAHEAD / 2).filter(|_| self.is_large());
        guess.map(|&guess| guess as usize)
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
            None => self.search(probes, position, key).map(|entry| (entry, &self.entries[entry].1)),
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
            Some(entry) => Some((entry, &mut self.rows.entries[entry].1)),
            None => self
                .search(&self.probes, position, key)
                .map(|entry| (entry, &mut self.rows.entries[entry].1)),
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
            return (entry, &mut self.rows.entries[entry].1);
        }
        match self.search(&self.probes, position, key) {
            Some(entry) => (entry, &mut self.rows.entries[entry].1),
            None => self.insert(position, key.to_owned(), first()),
        }
    }

    /// Adds a key that was not found.
    #[inline(never)]
    pub(crate) fn insert(&mut self, position: usize, key: K, value: V) -> (usize, &mut V) {
        let entry = self.rows.insert(self.probes.hashes[position], key, value);
        (entry, &mut self.rows.entries[entry].1)
    }

    #[cold]
    #[inline(never)]
    fn search<Q: ?Sized + Eq>(&self, probes: &Probes, position: usize, key: &Q) -> Option<usize>
    where
        K: Borrow<Q>,
    {
        self.rows.probe(probes.hashes[position], key)
    }

    /// Removes an entry, whose key has `hash`. The last entry takes its number.
    #[inline]
    pub(crate) fn remove(&mut self, hash: u32, entry: usize) {
        self.rows.remove(&self.hasher, hash, entry);
    }

    /// Takes all the entries out, in order of insertion.
    pub(crate) fn drain(&mut self) -> impl Iterator<Item = (K, V)> + use<K, V> {
        std::mem::replace(&mut self.rows, Rows::sparse()).into_entries()
    }
}

impl<K, V> Deref for Table<K, V> {
    type Target = Rows<K, V>;

    fn deref(&self) -> &Rows<K, V> {
        &self.rows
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
                        table.remove(table.hash_at(position), entry);
                        model.remove(key);
                    }
                }
            }
            assert_eq!(table.len(), model.len());
            assert_eq!(table.drain().collect::<HashMap<_, _>>(), model);
        }
    }
}
