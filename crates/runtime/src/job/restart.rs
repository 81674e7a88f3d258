//! Whether a job that has failed starts again, and making it ready to.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::state::Progress;
use super::{Doorbell, Job};
use crate::Error;
use crate::checkpoint::Coordinator;

/// A job that has run this long has got over its earlier failures.
const RECOVERY: Duration = Duration::from_mins(10);

#[derive(Clone, Copy)]
pub(super) struct Failures {
    restarts_in_a_row: u32,
    running_since: Instant,
    /// The delay before the restart that is to come.
    delay: Option<Duration>,
    may_restart: bool,
}

impl Failures {
    pub(super) fn new() -> Self {
        Self { restarts_in_a_row: 0, running_since: Instant::now(), delay: None, may_restart: true }
    }

    pub(super) fn count(&mut self, error: &Error, coordinator: &Coordinator) {
        if self.running_since.elapsed() > RECOVERY {
            self.restarts_in_a_row = 0;
        }
        if self.may_restart && matches!(error, Error::Failed(_) | Error::Checkpoint(_)) {
            self.delay = coordinator.restart_delay(self.restarts_in_a_row);
        }
    }

    pub(super) fn will_restart(&self) -> bool {
        self.delay.is_some()
    }

    /// Says whether one was to come.
    pub(super) fn call_off_restart(&mut self) -> bool {
        self.delay.take().is_some()
    }

    /// After the last checkpoint, a restart would find nothing left to do, and hide the failure.
    pub(super) fn rule_out_restart(&mut self) {
        self.may_restart = false;
    }
}

impl Job {
    pub(crate) fn will_restart(&self) -> bool {
        self.progress.lock().failures.will_restart()
    }

    /// When no subtask runs: if the job is to restart, waits for that, and gives the failure that it forgets.
    pub(crate) fn wait_for_restart(&self, doorbell: &Doorbell) -> Option<Error> {
        let start = Instant::now();
        loop {
            let mut progress = self.progress.lock();
            let Failures { restarts_in_a_row, delay, .. } = progress.failures;
            let left = delay?.saturating_sub(start.elapsed());
            if !left.is_zero() && self.ending().is_none() {
                drop(progress);
                doorbell.wait(Some(left.min(RECOVERY)));
                continue;
            }
            let failure = progress.error.take()?;
            tracing::warn!(parent: &self.span, error = %failure, "restarting");
            let failures = Failures { restarts_in_a_row: restarts_in_a_row + 1, ..Failures::new() };
            *progress = Progress::new(&self.graph, self.workers.len(), failures);
            self.counters.iter().flatten().for_each(|counters| counters.reset());
            self.accumulators.lock().clear();
            self.stopping.store(false, Ordering::Release);
            return Some(failure);
        }
    }
}
