//! One memory budget per job.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::Context;

pub(crate) struct Budget {
    limit: usize,
    /// What a subtask may hold even when others have taken all the rest. Without it, a late sort
    /// would spill every batch as a run. All the floors together are a quarter of the limit.
    floor: usize,
    used: AtomicUsize,
    spilled: AtomicU64,
}

impl Budget {
    pub(crate) fn new(limit: usize, holders: usize) -> Self {
        Self { limit, floor: limit / 4 / holders, used: 0.into(), spilled: 0.into() }
    }

    pub(crate) fn spilled_bytes(&self) -> u64 {
        self.spilled.load(Relaxed)
    }

    pub(super) fn count_spilled(&self, bytes: usize) {
        self.spilled.fetch_add(bytes as u64, Relaxed);
    }
}

/// Bytes of the budget that one subtask holds. Dropping it gives them back.
pub(crate) struct Reservation {
    budget: Arc<Budget>,
    bytes: usize,
    /// Its share of a third of the budget. The rest is for the operators before and after it: even if
    /// they come later, an allocator may not lend them what this thread has freed.
    most: usize,
}

impl Reservation {
    pub(crate) fn new(context: &Context) -> Self {
        let budget = Arc::clone(&context.job.budget);
        Self { most: budget.limit / 3 / context.parallelism(), budget, bytes: 0 }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Records that the subtask now holds `bytes`, and says whether it may go on holding them.
    pub(crate) fn hold(&mut self, bytes: usize) -> bool {
        let change = bytes.wrapping_sub(std::mem::replace(&mut self.bytes, bytes));
        let used = self.budget.used.fetch_add(change, Relaxed).wrapping_add(change);
        bytes <= self.budget.floor || bytes <= self.most && used <= self.budget.limit
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.hold(0);
    }
}
