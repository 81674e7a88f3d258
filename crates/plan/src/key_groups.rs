//! Flink's assignment of key groups to subtasks.

use std::ops::Range;

/// The highest max parallelism, and so the highest parallelism, that a plan may have.
pub const MAX_KEY_GROUPS: usize = 1 << 15;

/// The key groups of an operator: as many as its max parallelism, dealt to its subtasks in ranges.
///
/// ```
/// # use nutkin_plan::KeyGroups;
/// let groups = KeyGroups::new(10, 4).unwrap();
/// assert_eq!(groups.range_of(1), 3..5);
/// assert_eq!(groups.subtask_of(4), 1);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyGroups {
    count: u32,
    parallelism: u32,
    /// `parallelism / count` with 32 fraction bits, rounded up. The error times a group stays
    /// below `1 / count`, so multiplying by it equals the division for every group.
    subtasks_per_group: u64,
}

impl KeyGroups {
    /// `None` unless `1 <= parallelism <= count <= MAX_KEY_GROUPS`.
    pub fn new(count: usize, parallelism: usize) -> Option<Self> {
        (1 <= parallelism && parallelism <= count && count <= MAX_KEY_GROUPS).then(|| Self {
            count: count as u32,
            parallelism: parallelism as u32,
            subtasks_per_group: ((parallelism as u64) << 32).div_ceil(count as u64),
        })
    }

    /// The max parallelism of an operator that sets none.
    pub fn default_count(parallelism: usize) -> usize {
        let parallelism = parallelism.min(MAX_KEY_GROUPS);
        (parallelism + parallelism / 2).next_power_of_two().clamp(128, MAX_KEY_GROUPS)
    }

    /// The number of key groups.
    pub fn count(&self) -> usize {
        self.count as usize
    }

    /// The number of subtasks that share them.
    pub fn parallelism(&self) -> usize {
        self.parallelism as usize
    }

    /// The key group of a key with this hash.
    #[inline]
    pub fn group_of(&self, hash: u32) -> usize {
        ((u64::from(hash) * u64::from(self.count)) >> 32) as usize
    }

    /// The subtask that owns `group`: `group * parallelism / count`.
    #[inline]
    pub fn subtask_of(&self, group: usize) -> usize {
        ((group as u64 * self.subtasks_per_group) >> 32) as usize
    }

    /// The groups that `subtask` owns.
    pub fn range_of(&self, subtask: usize) -> Range<usize> {
        let first_of = |subtask: usize| (subtask * self.count()).div_ceil(self.parallelism());
        first_of(subtask)..first_of(subtask + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn multiplying_equals_dividing_at_the_largest_sizes() {
        for count in [MAX_KEY_GROUPS, MAX_KEY_GROUPS - 1, 32_749, 1000] {
            for parallelism in [1, 3, 997, count - 1, count] {
                let groups = KeyGroups::new(count, parallelism).unwrap();
                for group in 0..count {
                    assert_eq!(groups.subtask_of(group), group * parallelism / count);
                }
            }
        }
    }
}
