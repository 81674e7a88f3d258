//! Sums per key. Records and results are `(value, key)`, so that results order by their sums.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use ahash::AHashMap;

use super::Windows;
use super::panes::Panes;

/// The sums of each pane of `SLIDE` milliseconds.
#[derive(Clone, Default)]
pub struct PaneSums<const SLIDE: u64>(Panes<SLIDE, AHashMap<u64, u64>>);

impl<const SLIDE: u64> Windows for PaneSums<SLIDE> {
    type In = (u64, u64);
    type Out = (u64, u64);

    #[inline]
    fn add(&mut self, time: u64, (value, key): (u64, u64)) {
        *self.0.at(time).entry(key).or_default() += value;
    }

    fn advance(&mut self, watermark: u64, mut emit: impl FnMut(u64, (u64, u64))) {
        self.0.close(watermark, |end, sums| {
            sums.drain().for_each(|(key, sum)| emit(end - 1, (sum, key)));
        });
    }
}

/// The sums of each sliding window. A slide adds one pane and subtracts another, so it costs the
/// same whatever the size.
#[derive(Clone, Default)]
pub struct SlidingSums<const SLIDE: u64> {
    size: u64,
    open: PaneSums<SLIDE>,
    /// The end of the last window emitted.
    end: u64,
    /// The end and sums of each closed pane that the next window covers.
    closed: VecDeque<(u64, Vec<(u64, u64)>)>,
    /// Each key's sum over `closed`, and how many of those panes have the key.
    totals: AHashMap<u64, (u64, u64)>,
}

impl<const SLIDE: u64> SlidingSums<SLIDE> {
    /// `size` is a multiple of `SLIDE`.
    pub fn new(size: u64) -> Self {
        Self { size, ..Self::default() }
    }

    /// The end of the next window that has a record.
    fn next_end(&self) -> Option<u64> {
        if self.closed.is_empty() { self.open.0.first_end() } else { Some(self.end + SLIDE) }
    }

    fn add_newest(&mut self) {
        self.open.0.close(self.end, |end, sums| {
            for (&key, sum) in sums.iter() {
                let (total, panes) = self.totals.entry(key).or_default();
                *total += sum;
                *panes += 1;
            }
            self.closed.push_back((end, sums.drain().collect()));
        });
    }

    fn subtract_oldest(&mut self) {
        let oldest = self.closed.pop_front_if(|pane| pane.0 + self.size <= self.end + SLIDE);
        for (key, sum) in oldest.map(|pane| pane.1).unwrap_or_default() {
            let Entry::Occupied(mut entry) = self.totals.entry(key) else { unreachable!() };
            match *entry.get() {
                (_, 1) => drop(entry.remove()),
                (total, panes) => *entry.get_mut() = (total - sum, panes - 1),
            }
        }
    }
}

impl<const SLIDE: u64> Windows for SlidingSums<SLIDE> {
    type In = (u64, u64);
    type Out = (u64, u64);

    #[inline]
    fn add(&mut self, time: u64, record: (u64, u64)) {
        self.open.add(time, record);
    }

    fn advance(&mut self, watermark: u64, mut emit: impl FnMut(u64, (u64, u64))) {
        while let Some(end) = self.next_end().filter(|&end| end <= watermark) {
            self.end = end;
            self.add_newest();
            self.totals.iter().for_each(|(&key, &(total, _))| emit(end - 1, (total, key)));
            self.subtract_oldest();
        }
    }
}
