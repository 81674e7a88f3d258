//! The index of a [`Table`](super::Table): from a hash to the numbers of the entries that have it.
//! It never sees a key.

use super::prefetch::prefetch;
use crate::vectorized;

/// How many records ahead a slot is fetched.
const LOOKAHEAD: usize = 64;

/// How many slots a guess looks at.
const WINDOW: usize = 8;

/// A small table keeps this many slots per entry, so that nearly every entry is in the first slot of
/// its probe. From `DENSE_SLOTS` on, memory matters more, and it fills up to two thirds.
const SPARSE: usize = 16;
/// Tables that are many or short-lived keep only this many.
const COMPACT: usize = 4;
const DENSE_SLOTS: usize = 1 << 17;
const FIRST_SLOTS: usize = 1 << 8;

/// An entry's hash in the high half, and its number plus one in the low half; 0 if empty.
type Slot = u64;

fn slot(hash: u32, entry: usize) -> Slot {
    u64::from(hash) << 32 | (entry as u64 + 1)
}

fn hash_in(slot: Slot) -> u32 {
    (slot >> 32) as u32
}

/// No entry has the number that an empty slot gives.
fn entry_in(slot: Slot) -> u32 {
    (slot as u32).wrapping_sub(1)
}

/// A power of two of slots. A probe starts at the top bits of the hash, and goes on slot by slot.
#[derive(Clone)]
pub(super) struct Slots(Vec<Slot>, PerEntry);

/// The least number of slots per entry while the table is small.
type PerEntry = usize;

impl Slots {
    pub(super) fn sparse() -> Self {
        Self(vec![0; FIRST_SLOTS], SPARSE)
    }

    pub(super) fn compact(entries: usize) -> Self {
        let slots = (entries.max(1) * COMPACT).min(DENSE_SLOTS.max(entries / 2 * 3));
        Self(vec![0; slots.next_power_of_two()], COMPACT)
    }

    pub(super) fn is_sparse(&self) -> bool {
        self.1 == SPARSE
    }

    pub(super) fn make_sparse(&mut self, entries: usize) {
        self.1 = SPARSE;
        let slots = (entries * SPARSE).next_power_of_two().min(DENSE_SLOTS);
        if slots > self.0.len() {
            self.resize(slots);
        }
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }

    /// Gives each hash the entry that it most likely belongs to, or any number.
    pub(super) fn guess_each(&self, entries: usize, hashes: &[u32], guesses: &mut [u32]) {
        if entries * SPARSE <= self.0.len().min(DENSE_SLOTS) {
            let pairs = hashes.iter().zip(guesses);
            return pairs.for_each(|(&hash, guess)| *guess = entry_in(self.0[self.home(hash)]));
        }
        hashes.iter().take(LOOKAHEAD).for_each(|&hash| self.prefetch(hash));
        vectorized::<Slot, _, _>(
            guesses,
            #[inline(always)]
            |guesses| {
                for (position, (&hash, guess)) in hashes.iter().zip(guesses).enumerate() {
                    if let Some(&later) = hashes.get(position + LOOKAHEAD) {
                        self.prefetch(later);
                    }
                    *guess = self.guess_in_window(hash);
                }
            },
        );
    }

    /// Compares the first slots of a probe all at once. Stopping at the right one would be a branch
    /// that cannot be predicted.
    #[inline(always)]
    fn guess_in_window(&self, hash: u32) -> u32 {
        let window = self.0[self.home(hash)..].first_chunk().unwrap_or(&[0; WINDOW]);
        let keep = |slot: Slot| slot & u64::from(hash_in(slot) == hash).wrapping_neg();
        entry_in(window.iter().fold(0, |found, &slot| found | keep(slot)))
    }

    /// Fetches the window of a probe, which mostly lies across two cache lines.
    #[inline]
    pub(super) fn prefetch(&self, hash: u32) {
        let home = self.0.as_ptr().wrapping_add(self.home(hash));
        prefetch(home);
        prefetch(home.wrapping_add(WINDOW - 1));
    }

    #[inline]
    pub(super) fn entries_with(&self, hash: u32) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(self.home(hash)), |&at| Some(self.after(at)))
            .map(|at| self.0[at])
            .take_while(|&slot| slot != 0)
            .filter(move |&slot| hash_in(slot) == hash)
            .map(|slot| entry_in(slot) as usize)
    }

    /// Adds `entry`, which is also the number of entries so far.
    #[inline]
    pub(super) fn insert(&mut self, hash: u32, entry: usize) {
        let slots = self.0.len();
        let (limit, growth) = if slots < DENSE_SLOTS {
            (slots >> self.1.ilog2(), self.1 / 2)
        } else {
            (slots / 3 * 2, 2)
        };
        if entry >= limit {
            self.resize(slots * growth);
        }
        self.place(slot(hash, entry));
    }

    /// Gives memory back if it has far more than `entries` need.
    #[inline]
    pub(super) fn shrink_for(&mut self, entries: usize) {
        if self.0.len() > DENSE_SLOTS && entries < self.0.len() / 16 {
            self.resize(DENSE_SLOTS.max(self.0.len() / 4));
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, hash: u32, entry: usize) {
        let mut hole = self.position_of(hash, entry);
        // Close the hole, so that no probe ends before it has passed all its slots.
        let mut at = self.after(hole);
        while self.0[at] != 0 {
            let distance = |from: usize| at.wrapping_sub(from) & (self.0.len() - 1);
            if distance(self.home(hash_in(self.0[at]))) >= distance(hole) {
                self.0[hole] = self.0[at];
                hole = at;
            }
            at = self.after(at);
        }
        self.0[hole] = 0;
    }

    #[inline]
    pub(super) fn renumber(&mut self, hash: u32, from: usize, to: usize) {
        let at = self.position_of(hash, from);
        self.0[at] = slot(hash, to);
    }

    #[inline]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.0.len() as u64) >> 32) as usize
    }

    #[inline]
    fn after(&self, at: usize) -> usize {
        (at + 1) & (self.0.len() - 1)
    }

    #[inline]
    fn position_of(&self, hash: u32, entry: usize) -> usize {
        let mut at = self.home(hash);
        while self.0[at] != slot(hash, entry) {
            assert_ne!(self.0[at], 0, "a key's hash has changed");
            at = self.after(at);
        }
        at
    }

    #[inline]
    fn place(&mut self, slot: Slot) {
        let mut at = self.home(hash_in(slot));
        while self.0[at] != 0 {
            at = self.after(at);
        }
        self.0[at] = slot;
    }

    /// Slots lie nearly in the order of their hashes, so this reads and writes memory in sequence.
    #[cold]
    fn resize(&mut self, slots: usize) {
        assert!(slots <= 1 << 31, "a subtask holds at most 1.4 billion keys");
        let old = std::mem::replace(&mut self.0, vec![0; slots]);
        old.into_iter().filter(|&slot| slot != 0).for_each(|slot| self.place(slot));
    }
}
