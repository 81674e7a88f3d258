//! States that hold many items per key, each of which expires on its own.

use std::borrow::Borrow;
use std::collections::VecDeque;
use std::hash::Hash;
use std::rc::Rc;

use hashlink::LinkedHashMap;

use super::column::{Column, Contents};
use super::{States, TimeToLive};
use crate::{State, Timestamp};

/// Items and their expiries, which rise from front to back.
type List<T> = VecDeque<(T, Timestamp)>;
type Map<K, V> = LinkedHashMap<K, (V, Timestamp), ahash::RandomState>;

/// A collection gives memory back when it has room for this many times its items.
const SLACK: usize = 4;

impl<T: State> Contents for List<T> {
    fn expire(&mut self, time: Timestamp) -> Option<Timestamp> {
        while self.pop_front_if(|(_, expiry)| *expiry <= time).is_some() {}
        if self.capacity() > SLACK * self.len() {
            self.shrink_to(2 * self.len());
        }
        self.front().map(|(_, expiry)| *expiry)
    }
}

impl<K: State + Hash + Eq, V: State> Contents for Map<K, V> {
    fn expire(&mut self, time: Timestamp) -> Option<Timestamp> {
        while self.front().is_some_and(|(_, (_, expiry))| *expiry <= time) {
            self.pop_front();
        }
        if self.capacity() > SLACK * self.len() {
            self.shrink_to_fit();
        }
        self.front().map(|(_, (_, expiry))| *expiry)
    }
}

/// A list per key, in the order of adding.
///
/// ```
/// # use nutkin_runtime::state::ListState;
/// fn batch_of_ten(waiting: &mut ListState<u64>, order: u64) -> Option<Vec<u64>> {
///     waiting.push(order);
///     (waiting.len() == 10).then(|| waiting.take())
/// }
/// ```
pub struct ListState<T>(Rc<Column<List<T>>>);

/// A map per key, in the order in which its entries were last written.
///
/// ```
/// # use nutkin_runtime::state::MapState;
/// fn count_visit(visits: &mut MapState<String, u32>, page: String) -> u32 {
///     visits.update(page, |count| {
///         *count += 1;
///         *count
///     })
/// }
/// ```
pub struct MapState<K, V>(Rc<Column<Map<K, V>>>);

impl States {
    /// Declares a [`ListState`].
    pub fn list<T: State>(&mut self, name: &str) -> ListState<T> {
        ListState(self.column(name))
    }

    /// Declares a [`MapState`].
    pub fn map<K: State + Hash + Eq, V: State>(&mut self, name: &str) -> MapState<K, V> {
        MapState(self.column(name))
    }
}

impl<T: State> ListState<T> {
    /// Lets each item expire, but not before those that were added earlier.
    #[must_use]
    pub fn with_time_to_live(self, time_to_live: TimeToLive) -> Self {
        self.0.set_time_to_live(time_to_live);
        self
    }

    /// Adds an item at the end.
    pub fn push(&mut self, item: T) {
        self.0.edit(|cell| {
            let list = cell.get_or_insert_default();
            list.push_back((item, self.0.expiry(list.back().map(|last| last.1))));
        });
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.0.read(|list| list.map_or(0, List::len))
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Copies of the items.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = T>
    where
        T: Clone,
    {
        (0..self.len()).filter_map(|index| self.0.read(|list| Some(list?[index].0.clone())))
    }

    /// Lends each item to `visit`.
    pub fn for_each(&self, visit: impl FnMut(&T)) {
        self.0.read(|list| list.into_iter().flatten().map(|it| &it.0).for_each(visit));
    }

    /// Takes the first item out.
    pub fn pop_front(&mut self) -> Option<T> {
        self.shorten(|list| list.pop_front().map(|it| it.0)).flatten()
    }

    /// Drops the items for which `keep` is false.
    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        self.shorten(|list| list.retain(|it| keep(&it.0)));
    }

    /// Takes all the items out.
    pub fn take(&mut self) -> Vec<T> {
        self.0.edit(Option::take).into_iter().flatten().map(|it| it.0).collect()
    }

    /// Drops all the items.
    pub fn clear(&mut self) {
        self.0.edit(Option::take);
    }

    fn shorten<R>(&mut self, shorten: impl FnOnce(&mut List<T>) -> R) -> Option<R> {
        self.0.edit(|cell| {
            let result = cell.as_mut().map(shorten);
            cell.take_if(|list| list.is_empty());
            result
        })
    }
}

impl<K: State + Hash + Eq, V: State> MapState<K, V> {
    /// Lets each entry expire, but not before those that were written earlier.
    #[must_use]
    pub fn with_time_to_live(self, time_to_live: TimeToLive) -> Self {
        self.0.set_time_to_live(time_to_live);
        self
    }

    /// Sets the value for `key`, and gives the one that it had.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        self.write(|map, expiry| map.insert(key, (value, expiry)).map(|old| old.0))
    }

    /// Lends the value for `key` to `update`, after setting the default if there was none.
    pub fn update<R>(&mut self, key: K, update: impl FnOnce(&mut V) -> R) -> R
    where
        V: Default,
    {
        // `or_insert_with` moves an existing entry to the back.
        self.write(|map, expiry| {
            let entry = map.entry(key).or_insert_with(Default::default);
            entry.1 = expiry;
            update(&mut entry.0)
        })
    }

    /// A copy of the value for `key`.
    pub fn get<Q: ?Sized + Hash + Eq>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
        V: Clone,
    {
        self.0.read(|map| Some(map?.get(key)?.0.clone()))
    }

    /// Whether there is a value for `key`.
    pub fn contains_key<Q: ?Sized + Hash + Eq>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.0.read(|map| map.is_some_and(|map| map.contains_key(key)))
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.0.read(|map| map.map_or(0, Map::len))
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Lends each entry to `visit`.
    pub fn for_each(&self, mut visit: impl FnMut(&K, &V)) {
        self.0.read(|map| map.into_iter().flatten().for_each(|(key, it)| visit(key, &it.0)));
    }

    /// Takes the value for `key` out.
    pub fn remove<Q: ?Sized + Hash + Eq>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.shorten(|map| map.remove(key).map(|it| it.0)).flatten()
    }

    /// Drops the entries for which `keep` is false.
    pub fn retain(&mut self, mut keep: impl FnMut(&K, &V) -> bool) {
        self.shorten(|map| map.retain(|key, it| keep(key, &it.0)));
    }

    /// Takes all the entries out.
    pub fn take(&mut self) -> Vec<(K, V)> {
        self.0.edit(Option::take).into_iter().flatten().map(|(key, it)| (key, it.0)).collect()
    }

    /// Drops all the entries.
    pub fn clear(&mut self) {
        self.0.edit(Option::take);
    }

    fn write<R>(&mut self, write: impl FnOnce(&mut Map<K, V>, Timestamp) -> R) -> R {
        self.0.edit(|cell| {
            let map = cell.get_or_insert_default();
            let expiry = self.0.expiry(map.back().map(|(_, last)| last.1));
            write(map, expiry)
        })
    }

    fn shorten<R>(&mut self, shorten: impl FnOnce(&mut Map<K, V>) -> R) -> Option<R> {
        self.0.edit(|cell| {
            let result = cell.as_mut().map(shorten);
            cell.take_if(|map| map.is_empty());
            result
        })
    }
}
