//! The unit in which records travel.

use std::ops::Range;

use crate::Timestamp;

/// Records that travel together, in order.
///
/// Whoever is handed a `&mut Batch` takes the records out, and leaves the empty buffer to be
/// filled again.
///
/// ```
/// # use nutkin_runtime::Batch;
/// let mut batch = Batch::default();
/// batch.extend([1, 2, 3]);
/// assert_eq!(batch.records(), [1, 2, 3]);
/// ```
#[derive(Debug)]
pub struct Batch<T> {
    pub(crate) records: Vec<T>,
    /// One per record, or none in a stream without timestamps.
    pub(crate) times: Vec<Timestamp>,
}

impl<T> Batch<T> {
    /// The records.
    pub fn records(&self) -> &[T] {
        &self.records
    }

    /// The number of records.
    pub fn len(&self) -> usize {
        self.records.len()
    }

    /// Whether there are no records.
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// Adds a record at the end.
    #[inline]
    pub fn push(&mut self, record: T) {
        self.records.push(record);
    }

    /// Adds `record`, and lends it to be filled in where it lies.
    #[inline]
    pub fn push_mut(&mut self, record: T) -> &mut T {
        self.records.push_mut(record)
    }

    /// Takes the last record out.
    pub fn pop(&mut self) -> Option<T> {
        self.times.pop();
        self.records.pop()
    }

    /// Drops the records.
    pub fn clear(&mut self) {
        self.records.clear();
        self.times.clear();
    }

    /// Moves all of `other` to the end.
    /// Takes the records out, in order.
    pub fn take_all(&mut self) -> impl Iterator<Item = T> {
        self.times.clear();
        self.records.drain(..)
    }

    pub(crate) fn append(&mut self, other: &mut Self) {
        self.records.append(&mut other.records);
        self.times.append(&mut other.times);
    }

    /// Copies a part of `other` to the end.
    pub(crate) fn extend_from(&mut self, other: &Self, part: Range<usize>)
    where
        T: Clone,
    {
        self.records.extend_from_slice(&other.records[part.clone()]);
        self.times.extend_from_slice(other.times.get(part).unwrap_or_default());
    }

    /// Prepares a buffer that will hold `expected` records now, and `capacity` at most. Past a few
    /// pages it gets its full size at once: each size on the way would leave the allocator a
    /// partly used block of its own.
    pub(crate) fn prepare(&mut self, expected: usize, capacity: usize) {
        if expected * size_of::<T>() > 4096 {
            self.records.reserve_exact(capacity.saturating_sub(self.len()));
        }
    }
}

impl<T> Default for Batch<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T> From<Vec<T>> for Batch<T> {
    fn from(records: Vec<T>) -> Self {
        Self { records, times: Vec::new() }
    }
}

impl<T> Extend<T> for Batch<T> {
    #[inline]
    fn extend<I: IntoIterator<Item = T>>(&mut self, records: I) {
        self.records.extend(records);
    }
}
