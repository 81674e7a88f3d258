//! A value for each stretch of `SIZE` milliseconds that has had a record.

use std::collections::VecDeque;

#[derive(Clone, Default)]
pub struct Panes<const SIZE: u64, T> {
    /// The end and value of each pane, oldest first.
    open: VecDeque<(u64, T)>,
    /// Where the last record's pane was: most records fall in the same one.
    last: usize,
    /// Closed panes, kept for their allocations.
    spare: Vec<T>,
}

impl<const SIZE: u64, T: Default> Panes<SIZE, T> {
    #[inline]
    pub fn at(&mut self, time: u64) -> &mut T {
        if self.open.get(self.last).is_none_or(|&(end, _)| time >= end || time + SIZE < end) {
            self.seek(time - time % SIZE + SIZE);
        }
        &mut self.open[self.last].1
    }

    #[cold]
    fn seek(&mut self, end: u64) {
        self.last = self.open.binary_search_by_key(&end, |pane| pane.0).unwrap_or_else(|place| {
            self.open.insert(place, (end, self.spare.pop().unwrap_or_default()));
            place
        });
    }

    pub fn first_end(&self) -> Option<u64> {
        self.open.front().map(|pane| pane.0)
    }

    /// Gives `empty` the end and value of each pane that has ended by `watermark`.
    pub fn close(&mut self, watermark: u64, mut empty: impl FnMut(u64, &mut T)) {
        while let Some((end, mut pane)) = self.open.pop_front_if(|pane| pane.0 <= watermark) {
            empty(end, &mut pane);
            self.spare.push(pane);
        }
    }
}
