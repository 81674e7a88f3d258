//! Binary rows, each with how often it is there: a side of a join, or the values of `DISTINCT`.

use ahash::RandomState;
use hashbrown::HashTable;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize, Serializer, ser::SerializeMap};

use super::Packed;

/// A bag of more rows gets an index.
const SEARCHED_ROWS: usize = 8;

/// The rows lie end to end in one allocation, in order of arrival, since most bags have only a few.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "IndexMap<Packed, i64>")]
pub(crate) struct Bag {
    bytes: Vec<u8>,
    index: Option<Box<Index>>,
}

#[derive(Clone, Debug, Default)]
struct Index {
    places: HashTable<usize>,
    hasher: RandomState,
    /// The bytes of rows that have left, and have a count of 0.
    unused: usize,
}

/// What stands before a row, after its length.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    /// Negative, if it has been taken away more often than added.
    pub(crate) count: i64,
    /// How many different rows it pairs with, in a join.
    pub(crate) partners: u32,
}

const HEAD: usize = 16;

impl Tally {
    #[inline]
    fn read(head: &[u8]) -> Self {
        let head = u128::from_le_bytes(*head.first_chunk().expect("a row has a head"));
        Self { count: (head >> 64) as i64, partners: (head >> 32) as u32 }
    }

    #[inline]
    fn write(self, head: &mut [u8]) {
        head[4..8].copy_from_slice(&self.partners.to_le_bytes());
        head[8..HEAD].copy_from_slice(&self.count.to_le_bytes());
    }
}

#[inline]
fn row_at(bytes: &[u8], place: usize) -> &[u8] {
    let length = u32::from_le_bytes(*bytes[place..].first_chunk().expect("a row has a head"));
    &bytes[place + HEAD..][..length as usize]
}

fn places(bytes: &[u8]) -> impl Iterator<Item = usize> {
    let first = (!bytes.is_empty()).then_some(0);
    std::iter::successors(first, |&at| {
        Some(at + HEAD + row_at(bytes, at).len()).filter(|&it| it < bytes.len())
    })
}

impl Bag {
    pub(crate) fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&[u8], Tally)> {
        places(&self.bytes)
            .map(|at| (row_at(&self.bytes, at), Tally::read(&self.bytes[at..])))
            .filter(|it| it.1.count != 0)
    }

    /// Gives each row with its count, and lets `visit` change its partners.
    #[inline]
    pub(crate) fn visit(&mut self, mut visit: impl FnMut(&[u8], i64, &mut u32)) {
        let mut at = 0;
        while at < self.bytes.len() {
            let (row, mut tally) = (row_at(&self.bytes, at), Tally::read(&self.bytes[at..]));
            let (next, before) = (at + HEAD + row.len(), tally.partners);
            if tally.count != 0 {
                visit(row, tally.count, &mut tally.partners);
            }
            if tally.partners != before {
                tally.write(&mut self.bytes[at..]);
            }
            at = next;
        }
    }

    /// Lets `change` have the tally of `row`, which leaves if its count becomes 0.
    #[inline]
    pub(crate) fn update<R>(&mut self, row: &[u8], change: impl FnOnce(&mut Tally) -> R) -> R {
        let (bytes, mut searched) = (&mut self.bytes, 0);
        let hash = self.index.as_ref().map_or(0, |it| it.hasher.hash_one(row));
        let place = match &self.index {
            Some(index) => index.places.find(hash, |&at| row_at(bytes, at) == row).copied(),
            None => places(bytes).inspect(|_| searched += 1).find(|&at| row_at(bytes, at) == row),
        };
        let mut tally = place.map_or(Tally::default(), |at| Tally::read(&bytes[at..]));
        let result = change(&mut tally);
        match (place, tally.count) {
            (None, 0) => {}
            (None, _) => {
                let at = Self::append(bytes, row, tally);
                match &mut self.index {
                    Some(index) if index.places.len() < index.places.capacity() => {
                        index.insert(hash, at, bytes)
                    }
                    None if searched < SEARCHED_ROWS => {}
                    _ => self.make_index(),
                }
            }
            (Some(at), 0) => self.remove(hash, at),
            (Some(at), _) => tally.write(&mut bytes[at..]),
        }
        result
    }

    #[inline]
    fn append(bytes: &mut Vec<u8>, row: &[u8], tally: Tally) -> usize {
        let (at, mut head) = (bytes.len(), [0; HEAD]);
        head[..4]
            .copy_from_slice(&u32::try_from(row.len()).expect("a row is under 4 GB").to_le_bytes());
        tally.write(&mut head);
        // Doubling would leave a third of a large state unused.
        if bytes.capacity() - at < HEAD + row.len() {
            bytes.reserve_exact(HEAD + row.len() + at / 2);
        }
        bytes.extend_from_slice(&head);
        bytes.extend_from_slice(row);
        at
    }

    fn remove(&mut self, hash: u64, at: usize) {
        let size = HEAD + row_at(&self.bytes, at).len();
        let Some(index) = &mut self.index else { return drop(self.bytes.drain(at..at + size)) };
        Tally::default().write(&mut self.bytes[at..]);
        _ = index.places.find_entry(hash, |&it| it == at).map(|it| it.remove());
        index.unused += size;
        if index.unused > self.bytes.len() / 2 {
            *self = self.iter().collect();
        }
    }

    /// It reads the rows in order, where a table that grew by itself would read them at random.
    fn make_index(&mut self) {
        let (index, bytes) = (self.index.get_or_insert_default(), &self.bytes);
        index.places = HashTable::with_capacity(2 * index.places.len().max(SEARCHED_ROWS));
        for at in places(bytes).filter(|&at| Tally::read(&bytes[at..]).count != 0) {
            index.insert(index.hasher.hash_one(row_at(bytes, at)), at, bytes);
        }
    }

    /// As a map from each row to `value` of its tally.
    pub(crate) fn serialize_with<S: Serializer, V: Serialize>(
        &self,
        serializer: S,
        value: impl Fn(Tally) -> V,
    ) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(self.iter().count()))?;
        self.iter().try_for_each(|(row, tally)| {
            map.serialize_entry(&Packed::<56>::new(row), &value(tally))
        })?;
        map.end()
    }
}

impl Index {
    #[inline]
    fn insert(&mut self, hash: u64, at: usize, bytes: &[u8]) {
        self.places.insert_unique(hash, at, |&at| self.hasher.hash_one(row_at(bytes, at)));
    }
}

impl<R: std::ops::Deref<Target = [u8]>> FromIterator<(R, Tally)> for Bag {
    fn from_iter<I: IntoIterator<Item = (R, Tally)>>(rows: I) -> Self {
        let mut bag = Self::default();
        rows.into_iter().for_each(|(row, tally)| bag.update(&row, |it| *it = tally));
        bag
    }
}

impl From<IndexMap<Packed, i64>> for Bag {
    fn from(rows: IndexMap<Packed, i64>) -> Self {
        rows.into_iter().map(|(row, count)| (row, Tally { count, partners: 0 })).collect()
    }
}

impl Serialize for Bag {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.serialize_with(serializer, |it| it.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_map_as_rows_come_and_go() {
        let mut rng = fastrand::Rng::with_seed(11);
        for distinct in [3, 12, 200] {
            let (mut bag, mut model) = (Bag::default(), IndexMap::<Vec<u8>, i64>::new());
            for step in 0..4000 {
                let row = vec![7; rng.usize(..distinct)];
                let before = model.get(&row).copied().unwrap_or(0);
                let after = if step / 1000 % 2 == 0 { before + rng.i64(-1..=1) } else { 0 };
                assert_eq!(bag.update(&row, |it| std::mem::replace(&mut it.count, after)), before);
                _ = if after == 0 { model.shift_remove(&row) } else { model.insert(row, after) };
                assert!(
                    bag.iter()
                        .map(|it| (it.0, it.1.count))
                        .eq(model.iter().map(|it| (&it.0[..], *it.1)))
                );
                assert!(
                    bag.bytes.len() <= 2 * model.keys().map(|it| HEAD + it.len()).sum::<usize>()
                );
            }
        }
    }
}
