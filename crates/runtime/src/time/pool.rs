//! Lets subtasks that each see a part of a split use the watermark of the whole.
//!
//! Every way that a split's records take also brings each of its progress signals. So a watermark that
//! one way has reached at the nth signal holds for any way that has had n signals, even with no record.

use std::collections::{BTreeMap, HashMap};

use parking_lot::Mutex;

use super::Timestamp;

/// How many watermarks of a split are kept for the ways that are behind.
const HISTORY: usize = 64;

/// A split, and how many progress signals a way has had of it.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) origin: (usize, u64),
    pub(super) signals: u64,
}

/// What the subtasks of an [`Assigner`](super::Assigner) share.
#[derive(Default)]
pub struct WatermarkPool(Mutex<HashMap<(usize, u64), BTreeMap<u64, Timestamp>>>);

impl WatermarkPool {
    /// Returns whether `watermark` is news.
    pub(super) fn offer(&self, place: Place, watermark: Timestamp) -> bool {
        let mut splits = self.0.lock();
        let history = splits.entry(place.origin).or_default();
        let is_news = watermark > highest(history, place);
        if is_news {
            history.insert(place.signals, watermark);
            history.extract_if(place.signals + 1.., |_, later| *later <= watermark).for_each(drop);
            if history.len() > HISTORY {
                history.pop_first();
            }
        }
        is_news
    }

    pub(super) fn watermark(&self, place: Place) -> Timestamp {
        self.0.lock().get(&place.origin).map_or(Timestamp::MIN, |history| highest(history, place))
    }

    pub(super) fn clear(&self) {
        self.0.lock().clear();
    }

    pub(super) fn forget(&self, place: Place) {
        self.0.lock().remove(&place.origin);
    }
}

fn highest(history: &BTreeMap<u64, Timestamp>, place: Place) -> Timestamp {
    history.range(..=place.signals).next_back().map_or(Timestamp::MIN, |(_, &watermark)| watermark)
}
