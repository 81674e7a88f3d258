//! Bounds batches in time.

use std::time::Duration;

/// How long one batch should keep a subtask from looking up, to flush or to stop.
const STEP: Duration = Duration::from_millis(2);

/// How much larger than the last measured batch the next may be.
const GROWTH: usize = 8;

/// Learns how many records fit into one [`STEP`]. It starts at one record, so slow code is found
/// before it is given a large batch.
///
/// Time spent blocked on a full channel counts too. So batches shrink all the way upstream of a
/// slow operator, and the queues in front of it hold little work.
#[derive(Debug)]
pub(super) struct Pace {
    limit: usize,
    capacity: usize,
}

impl Pace {
    pub(super) fn new(capacity: usize) -> Self {
        Self { limit: 1, capacity }
    }

    pub(super) fn limit(&self) -> usize {
        self.limit
    }

    pub(super) fn observe(&mut self, records: usize, took: Duration) {
        let affordable = || (records as f64 * STEP.div_duration_f64(took)) as usize;
        if took > STEP {
            self.limit = affordable().clamp(1, self.capacity);
        } else if self.limit < self.capacity {
            self.limit = affordable().min(records * GROWTH).clamp(self.limit, self.capacity);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settle(pace: &mut Pace, per_record: Duration) -> usize {
        for _ in 0..8 {
            pace.observe(pace.limit(), per_record * pace.limit() as u32);
        }
        pace.limit()
    }

    #[test]
    fn follows_the_cost_of_a_record_down_and_up() {
        let mut pace = Pace::new(4096);
        assert_eq!(settle(&mut pace, Duration::ZERO), 4096);
        assert_eq!(settle(&mut pace, Duration::from_secs(1)), 1);
        assert_eq!(settle(&mut pace, STEP / 64), 64);
        assert_eq!(settle(&mut pace, Duration::from_nanos(1)), 4096);
    }

    #[test]
    fn small_quick_batches_do_not_vouch_for_large_ones() {
        let mut pace = Pace::new(4096);
        for _ in 0..100 {
            pace.observe(1, Duration::from_nanos(10));
        }
        assert_eq!(pace.limit(), GROWTH);
    }
}
