//! The arithmetic of windows that start at regular steps.

use std::ops::Range;

/// Windows of `size` that start at `offset` plus each multiple of `slide`.
///
/// Their starts and ends cut time into slices, at most two per slide. All the moments of a slice are in
/// the same windows, so a record is added to one slice however many windows it is in.
#[derive(Clone, Copy, Debug)]
pub(super) struct Grid {
    pub(super) size: i64,
    pub(super) slide: i64,
    pub(super) offset: i64,
}

impl Grid {
    pub(super) fn overlaps(self) -> bool {
        self.size > self.slide
    }

    /// The start of the last window that starts at or before `time`.
    #[inline]
    fn last_start(self, time: i64) -> i64 {
        time - (time - self.offset).rem_euclid(self.slide)
    }

    #[inline]
    pub(super) fn slice_of(self, time: i64) -> Range<i64> {
        let start = self.last_start(time);
        match start + self.size % self.slide {
            cut if time < cut => start..cut,
            cut => cut..start + self.slide,
        }
    }

    /// The end of the last window that `time` is in. In a gap between windows, it is not after `time`.
    #[inline]
    pub(super) fn last_end(self, time: i64) -> i64 {
        self.last_start(time) + self.size
    }

    /// The first end of a window after `time`.
    #[inline]
    pub(super) fn end_after(self, time: i64) -> i64 {
        self.last_end(time - self.size) + self.slide
    }
}
