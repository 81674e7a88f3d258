//! A running job, from outside.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::Job;
use crate::{Error, JobResult};

/// A job that has started. Threads can share the handle, so that one waits and another cancels.
///
/// Dropping it cancels the job, and does not wait for it to stop.
///
/// ```
/// # use nutkin_runtime::{Error, JobHandle, JobResult};
/// # use std::time::Duration;
/// fn within_a_minute(job: JobHandle) -> Result<JobResult, Error> {
///     job.wait_timeout(Duration::from_secs(60)).unwrap_or_else(|| {
///         job.cancel();
///         job.wait()
///     })
/// }
/// ```
#[must_use = "dropping the handle cancels the job"]
pub struct JobHandle {
    job: Arc<Job>,
}

impl JobHandle {
    pub(super) fn new(job: Arc<Job>) -> Self {
        Self { job }
    }

    /// Waits until every subtask has ended, and every function and sink is closed and dropped.
    pub fn wait(&self) -> Result<JobResult, Error> {
        self.wait_timeout(Duration::MAX).expect("the longest timeout never passes")
    }

    /// Like [`wait`](Self::wait), but gives `None` if the job is still running after `timeout`.
    pub fn wait_timeout(&self, timeout: Duration) -> Option<Result<JobResult, Error>> {
        Some(self.job.wait(timeout)?.map(|run_time| JobResult::new(&self.job, run_time)))
    }

    /// For a harness, which has cued a marker in every source: waits until it has passed everywhere.
    #[doc(hidden)]
    pub fn settle(&self) -> Result<(), Error> {
        self.job.settle();
        self.job.wait(Duration::ZERO).transpose().map(drop)
    }

    /// Tells the job to stop, and returns at once. Nothing is emitted for the end of input, no sink
    /// commits, and [`wait`](Self::wait) gives [`Error::Cancelled`].
    ///
    /// It has no effect on a job that has failed, or whose subtasks have all ended.
    pub fn cancel(&self) {
        self.job.fail(Error::Cancelled);
    }
}

impl Drop for JobHandle {
    fn drop(&mut self) {
        self.cancel();
    }
}

impl fmt::Debug for JobHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobHandle").field("name", &self.job.name).finish_non_exhaustive()
    }
}
