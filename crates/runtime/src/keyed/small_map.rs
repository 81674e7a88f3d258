//! A sorted map for the timers, sessions or buffered records of one key.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// Most keys have one item, which needs no allocation. One key may also have millions, in any order.
#[derive(Clone, serde::Serialize)]
pub(crate) struct SmallMap<K, V> {
    last: Option<(K, V)>,
    /// Never empty, and all before `last`.
    #[allow(clippy::box_collection, reason = "it keeps the entries of a table small")]
    earlier: Option<Box<BTreeMap<K, V>>>,
}

impl<K, V> Default for SmallMap<K, V> {
    fn default() -> Self {
        Self { last: None, earlier: None }
    }
}

impl<K: Ord + Copy, V> SmallMap<K, V> {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.last.is_none()
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<(K, &V)> {
        match &self.earlier {
            None => self.last.as_ref().map(|(key, value)| (*key, value)),
            Some(earlier) => earlier.first_key_value().map(|(key, value)| (*key, value)),
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        let earlier = self.earlier.as_deref().map(BTreeMap::iter).unwrap_or_default();
        earlier.chain(self.last.as_ref().map(|(key, value)| (key, value)))
    }

    #[inline]
    pub(crate) fn pop_first_if(&mut self, is_due: impl FnOnce(K, &V) -> bool) -> Option<(K, V)> {
        let (key, _) = self.first().filter(|&(key, value)| is_due(key, value))?;
        self.remove(key).map(|value| (key, value))
    }

    /// The last item at or before `key`.
    #[inline]
    pub(crate) fn floor(&mut self, key: K) -> Option<(K, &mut V)> {
        match self.last.as_mut()? {
            (last, value) if *last <= key => Some((*last, value)),
            _ => self.earlier.as_mut()?.range_mut(..=key).next_back().map(|(key, it)| (*key, it)),
        }
    }

    pub(crate) fn range(&mut self, keys: RangeInclusive<K>) -> impl Iterator<Item = (K, &mut V)> {
        let last = self.last.as_mut().filter(|(key, _)| keys.contains(key));
        let earlier = self.earlier.as_mut().map(|earlier| earlier.range_mut(keys));
        let earlier = earlier.into_iter().flatten().map(|(key, value)| (*key, value));
        earlier.chain(last.map(|(key, value)| (*key, value)))
    }

    /// Replaces any item with this key.
    #[inline]
    pub(crate) fn insert(&mut self, key: K, value: V) {
        match &mut self.last {
            Some(last) if last.0 != key => {
                let (key, value) =
                    if last.0 < key { std::mem::replace(last, (key, value)) } else { (key, value) };
                self.earlier.get_or_insert_default().insert(key, value);
            }
            last => *last = Some((key, value)),
        }
    }

    #[inline]
    pub(crate) fn remove(&mut self, key: K) -> Option<V> {
        let last = self.last.take_if(|last| last.0 == key).map(|(_, value)| value);
        let Some(earlier) = &mut self.earlier else { return last };
        let removed = match last {
            Some(_) => {
                self.last = earlier.pop_last();
                last
            }
            None => earlier.remove(&key),
        };
        self.earlier.take_if(|earlier| earlier.is_empty());
        removed
    }
}

impl<K: Ord + Copy, V> FromIterator<(K, V)> for SmallMap<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(items: I) -> Self {
        let mut map = Self::default();
        items.into_iter().for_each(|(key, value)| map.insert(key, value));
        map
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_btree_map() {
        let mut rng = fastrand::Rng::with_seed(3);
        let (mut map, mut model) = (SmallMap::default(), BTreeMap::new());
        for step in 0..5000 {
            let key = rng.u8(..5);
            match rng.u8(..3) {
                0 => {
                    map.insert(key, step);
                    model.insert(key, step);
                }
                1 => assert_eq!(map.remove(key), model.remove(&key)),
                _ => assert_eq!(map.pop_first_if(|_, _| true), model.pop_first()),
            }
            let floor = model.range_mut(..=key).next_back().map(|(key, value)| (*key, value));
            assert_eq!(map.floor(key), floor);
            assert!(map.range(1..=key + 1).eq(model.range_mut(1..=key + 1).map(|(k, v)| (*k, v))));
            assert_eq!(map.is_empty(), model.is_empty());
        }
    }
}
