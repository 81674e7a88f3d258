//! A list that grows without moving what it holds.
//!
//! A `Vec` of millions of entries copies them all each time it doubles, and leaves the allocator as
//! much garbage as it holds. Touching that fresh memory costs more than the lookups do.

use std::ops::{Index, IndexMut};

const SEGMENT: usize = 1 << 11;
const SAMPLE: usize = 32;

/// Every segment but the last is full, and none is empty.
#[derive(Clone)]
pub(crate) struct Entries<E>(Vec<Vec<E>>);

impl<E> Entries<E> {
    pub(crate) fn new() -> Self {
        Self(Vec::new())
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.0.split_last().map_or(0, |(last, full)| full.len() * SEGMENT + last.len())
    }

    /// Whether the entries are too many to stay in the cache.
    #[inline(always)]
    pub(crate) fn is_large(&self) -> bool {
        self.0.len() > 8
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> Option<&E> {
        self.0.get(index / SEGMENT)?.get(index % SEGMENT)
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self, index: usize) -> Option<&mut E> {
        self.0.get_mut(index / SEGMENT)?.get_mut(index % SEGMENT)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &E> {
        self.0.iter().flatten()
    }

    /// A few entries from all over the list.
    pub(crate) fn sample(&self) -> impl ExactSizeIterator<Item = &E> {
        (0..self.len()).rev().step_by(self.len().div_ceil(SAMPLE).max(1)).map(|index| &self[index])
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut E> {
        self.0.iter_mut().flatten()
    }

    #[inline]
    pub(crate) fn push(&mut self, entry: E) {
        match self.0.last_mut() {
            Some(last) if last.len() < SEGMENT => last.push(entry),
            Some(_) => self.0.push_mut(Vec::with_capacity(SEGMENT)).push(entry),
            None => self.0 = vec![vec![entry]],
        }
    }

    /// Drops an entry, and puts the last one in its place.
    pub(crate) fn swap_remove(&mut self, index: usize) {
        let last = self.0.last_mut().and_then(Vec::pop).expect("there is an entry to remove");
        self.0.pop_if(|segment| segment.is_empty());
        if index < self.len() {
            self[index] = last;
        }
    }

    /// Takes all the entries out, and frees each segment as it is passed.
    pub(crate) fn drain(&mut self) -> impl Iterator<Item = E> + use<E> {
        std::mem::take(&mut self.0).into_iter().flatten()
    }
}

impl<E> Index<usize> for Entries<E> {
    type Output = E;

    #[inline(always)]
    fn index(&self, index: usize) -> &E {
        &self.0[index / SEGMENT][index % SEGMENT]
    }
}

impl<E> IndexMut<usize> for Entries<E> {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut E {
        &mut self.0[index / SEGMENT][index % SEGMENT]
    }
}
