//! The slices of one key that are in a sliding window, and their total.

use std::collections::VecDeque;

use crate::BoxError;
use crate::keyed::prefetch;

/// Merges a later pane into an earlier one.
pub(super) trait Merge<P>: Fn(&mut P, P) -> Result<(), BoxError> + Copy {}

impl<P, F: Fn(&mut P, P) -> Result<(), BoxError> + Copy> Merge<P> for F {}

/// A queue of two stacks. Each slice of the front part holds the total of itself and the rest of that
/// part, and the back part has one running total. So a slice takes about three merges in its life,
/// however many windows it is in, and no pane ever has to be subtracted.
#[derive(Clone, serde::Serialize)]
pub(super) struct SliceQueue<P> {
    /// By their starts, in order.
    slices: VecDeque<(i64, P)>,
    /// How many slices the front part has.
    front: usize,
    /// `None` also if totals are not kept.
    back_total: Option<P>,
}

/// The length of the front part, the total of the back part if there is one, and the slices.
pub(super) type StoredQueue<P> = (usize, Vec<P>, VecDeque<(i64, P)>);

impl<P: serde::Serialize> SliceQueue<P> {
    /// Serialises like a [`StoredQueue`].
    pub(super) fn stored(&self) -> impl serde::Serialize {
        (self.front, self.back_total.as_slice(), &self.slices)
    }

    pub(super) fn restored((front, mut back_total, slices): StoredQueue<P>) -> Self {
        Self { slices, front, back_total: back_total.pop() }
    }
}

impl<P> Default for SliceQueue<P> {
    fn default() -> Self {
        Self { slices: VecDeque::new(), front: 0, back_total: None }
    }
}

impl<P: Clone> SliceQueue<P> {
    pub(super) fn is_empty(&self) -> bool {
        self.slices.is_empty()
    }

    /// Fetches both ends, which in long queues of many keys have left the cache.
    #[inline]
    pub(super) fn prefetch(&self) {
        let (front, back) = (self.slices.get(1), self.slices.back());
        front.inspect(|&it| prefetch(it));
        back.inspect(|&it| prefetch(std::ptr::from_ref(it).wrapping_add(2)));
    }

    /// Adds `pane` to the slice at `start`. Unless it `sums_up`, the queue keeps no totals.
    #[inline]
    pub(super) fn insert(
        &mut self,
        start: i64,
        pane: P,
        sums_up: bool,
        merge: impl Merge<P>,
    ) -> Result<(), BoxError> {
        if self.slices.back().is_some_and(|last| last.0 >= start) {
            return self.insert_behind(start, pane, sums_up, merge);
        }
        self.add_to_back_total(&pane, sums_up, merge)?;
        self.slices.push_back((start, pane));
        Ok(())
    }

    #[inline]
    fn add_to_back_total(
        &mut self,
        pane: &P,
        sums_up: bool,
        merge: impl Merge<P>,
    ) -> Result<(), BoxError> {
        match &mut self.back_total {
            Some(total) => merge(total, pane.clone())?,
            None => self.back_total = sums_up.then(|| pane.clone()),
        }
        Ok(())
    }

    #[cold]
    fn insert_behind(
        &mut self,
        start: i64,
        mut pane: P,
        sums_up: bool,
        merge: impl Merge<P>,
    ) -> Result<(), BoxError> {
        let at = self.slices.partition_point(|slice| slice.0 < start);
        let is_in_front = at < self.front;
        if is_in_front {
            self.slices.range_mut(..at).try_for_each(|(_, total)| merge(total, pane.clone()))?;
        } else {
            self.add_to_back_total(&pane, sums_up, merge)?;
        }
        if self.slices[at].0 == start {
            return merge(&mut self.slices[at].1, pane);
        }
        if is_in_front {
            merge(&mut pane, self.slices[at].1.clone())?;
            self.front += 1;
        }
        self.slices.insert(at, (start, pane));
        Ok(())
    }

    /// Drops the slices that start before `start`.
    #[inline]
    pub(super) fn evict(&mut self, start: i64, merge: impl Merge<P>) -> Result<(), BoxError> {
        while self.slices.pop_front_if(|first| first.0 < start).is_some() {
            if self.front > 0 {
                self.front -= 1;
            } else if self.back_total.take().is_some() {
                self.front = self.slices.len();
                for later in (1..self.front).rev() {
                    let total = self.slices[later].1.clone();
                    merge(&mut self.slices[later - 1].1, total)?;
                }
            }
        }
        Ok(())
    }

    /// All the slices merged. There must be one.
    #[inline]
    pub(super) fn total(&self, merge: impl Merge<P>) -> Result<P, BoxError> {
        let mut total = match &self.back_total {
            Some(back) if self.front == 0 => return Ok(back.clone()),
            _ => self.slices[0].1.clone(),
        };
        match &self.back_total {
            Some(back) => merge(&mut total, back.clone())?,
            None if self.front > 0 => {}
            None => self.slices.range(1..).try_for_each(|it| merge(&mut total, it.1.clone()))?,
        }
        Ok(total)
    }
}
