//! A priority queue of times whose cost does not grow with their number.
//!
//! A binary heap of ten million items misses the cache at most of its levels. This is a hierarchical
//! timing wheel: an item waits in a bucket by the highest digit in which its time differs from the
//! present, and moves to a finer bucket when that digit comes up. All moves are sequential.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Timestamp;

const DIGIT_BITS: u32 = 6;
const DIGITS: usize = 1 << DIGIT_BITS;
const LEVELS: usize = 64usize.div_ceil(DIGIT_BITS as usize);

/// Buckets of up to this many items are sorted, and not dealt to finer ones.
const SORTED: usize = 64;

/// How many due items are made ready at a time, so that callers can look ahead.
const READY: usize = 1024;

/// A time, and the hash of the key that it is for.
pub(super) type Item = (Timestamp, u32);

#[derive(Default)]
pub(super) struct Wheel {
    /// `DIGITS` per level, or none before the first item.
    buckets: Vec<Vec<Item>>,
    /// Per level, a bit for each bucket that has items.
    occupied: [u64; LEVELS],
    /// The start of the bucket that was last opened.
    present: u64,
    /// Buckets up to this time have been taken.
    taken_until: Option<Timestamp>,
    /// What was taken, latest first.
    ready: Vec<Item>,
    /// What was added after its bucket was taken, with the order of adding.
    behind: BinaryHeap<Reverse<(Timestamp, u64, u32)>>,
    added: u64,
    len: usize,
}

/// Keeps the order.
fn unsigned(time: Timestamp) -> u64 {
    time.cast_unsigned() ^ 1 << 63
}

fn signed(time: u64) -> Timestamp {
    (time ^ 1 << 63).cast_signed()
}

impl Wheel {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn push(&mut self, (time, hash): Item) {
        (self.len, self.added) = (self.len + 1, self.added + 1);
        if Some(time) <= self.taken_until {
            return self.behind.push(Reverse((time, self.added, hash)));
        }
        if self.buckets.is_empty() {
            self.buckets.resize_with(LEVELS * DIGITS, Vec::new);
        }
        self.place((time, hash));
    }

    #[inline]
    fn place(&mut self, item: Item) {
        let time = unsigned(item.0);
        let level = ((time ^ self.present) | 1).ilog2() / DIGIT_BITS;
        let digit = (time >> (level * DIGIT_BITS)) as usize % DIGITS;
        self.occupied[level as usize] |= 1 << digit;
        self.buckets[level as usize * DIGITS + digit].push(item);
    }

    /// The earliest item, if it is due by `until`. Those of one time come in the order of adding.
    #[inline]
    pub(super) fn pop(&mut self, until: Timestamp) -> Option<Item> {
        if self.ready.is_empty() {
            self.make_ready(until);
        }
        let item = match (self.ready.last(), self.behind.peek()) {
            (ready, Some(&Reverse((time, _, hash)))) if ready.is_none_or(|it| time < it.0) => {
                (time <= until).then(|| self.behind.pop()).map(|_| (time, hash))
            }
            _ => self.ready.pop_if(|item| item.0 <= until),
        };
        self.len -= usize::from(item.is_some());
        item
    }

    /// The hash of an item that is this many pops away, if it is known.
    #[inline]
    pub(super) fn ahead(&self, pops: usize) -> Option<u32> {
        Some(self.ready[self.ready.len().checked_sub(pops + 1)?].1)
    }

    /// No item is earlier than this.
    pub(super) fn earliest(&self) -> Option<Timestamp> {
        let taken = self.ready.last().map(|it| it.0).into_iter();
        let taken = taken.chain(self.behind.peek().map(|Reverse(it)| it.0)).min();
        taken.or_else(|| self.first_bucket().map(|(_, _, start)| signed(start)))
    }

    /// Its level, its digit and its first time.
    fn first_bucket(&self) -> Option<(usize, usize, u64)> {
        let level = self.occupied.iter().position(|&digits| digits != 0)?;
        let (digit, shift) = (self.occupied[level].trailing_zeros(), level as u32 * DIGIT_BITS);
        let above = self.present >> shift >> DIGIT_BITS << DIGIT_BITS;
        Some((level, digit as usize, (above | u64::from(digit)) << shift))
    }

    fn make_ready(&mut self, until: Timestamp) {
        while self.ready.len() < READY
            && let Some((level, digit, start)) = self.first_bucket()
            && signed(start) <= until
        {
            let mut items = std::mem::take(&mut self.buckets[level * DIGITS + digit]);
            self.occupied[level] &= !(1 << digit);
            self.present = start;
            let last = signed(start | ((1 << (level as u32 * DIGIT_BITS)) - 1));
            if level == 0 || last <= until && items.len() <= SORTED {
                items.sort_by_key(|item| item.0);
                self.ready.append(&mut items);
                self.taken_until = Some(last);
            } else {
                items.drain(..).for_each(|item| self.place(item));
                // Nothing earlier may enter a bucket now that the present has moved.
                self.taken_until = self.taken_until.max(signed(start).checked_sub(1));
            }
            if items.capacity() <= READY {
                self.buckets[level * DIGITS + digit] = items;
            }
        }
        self.ready.reverse();
        self.ready.shrink_to(4 * READY.max(self.ready.len()));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn gives_items_by_time_and_then_in_the_order_of_adding() {
        let mut rng = fastrand::Rng::with_seed(5);
        for (origin, span) in [(0, 9), (-5000, 3000), (1 << 40, 1 << 30), (i64::MIN, i64::MAX / 9)]
        {
            let (mut wheel, mut model, mut now) = (Wheel::default(), BTreeSet::new(), origin);
            for id in 0..30_000 {
                let item = (now.saturating_add(rng.i64(-span / 8..span)), id);
                wheel.push(item);
                model.insert(item);
                if rng.u32(..300) == 0 {
                    now = now.saturating_add(rng.i64(0..span / 2));
                    for _ in 0..rng.u32(..900) {
                        assert!(model.first().map(|it| it.0) >= wheel.earliest());
                        let due = model.first().copied().filter(|it| it.0 <= now);
                        assert_eq!(wheel.pop(now), due);
                        due.map(|it| model.remove(&it));
                    }
                }
            }
            assert_eq!(wheel.len(), model.len());
            assert!(std::iter::from_fn(|| wheel.pop(i64::MAX)).eq(model));
        }
    }
}
