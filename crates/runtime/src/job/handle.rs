//! A running job, from outside.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::{Ending, Job};
use crate::checkpoint::Coordinator;
use crate::{Checkpoint, Error, JobMetrics, JobResult};

/// Where a job is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub enum JobStatus {
    /// It is reading its input.
    Running,
    /// It was told to [`drain`](JobHandle::drain), and is finishing what it has accepted.
    Draining,
    /// It has failed or was cancelled, and some subtask has yet to end.
    Stopping,
    /// It has succeeded.
    Finished,
    /// It has ended after a cancel.
    Cancelled,
    /// It has ended with an error.
    Failed,
    /// It was told to [`suspend`](JobHandle::suspend), and is on its way to its last checkpoint.
    Suspending,
    /// It has stopped at a checkpoint, from which it can go on.
    Suspended,
    /// It has failed, and will go on from its latest checkpoint after a delay.
    Restarting,
}

/// A job that has started. Threads can share the handle, so that one waits and another cancels.
///
/// Dropping it cancels the job, and does not wait for it to stop. The subtasks then end, and close and
/// drop all that they own.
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

    /// Like [`wait`](Self::wait), on any async executor.
    ///
    /// ```
    /// # use nutkin_runtime::{Error, JobHandle};
    /// async fn shut_down(job: JobHandle) -> Result<(), Error> {
    ///     job.drain();
    ///     job.wait_async().await.map(drop)
    /// }
    /// ```
    pub async fn wait_async(&self) -> Result<JobResult, Error> {
        let end = self.job.end.listen();
        if self.job.wait(Duration::ZERO).is_none() {
            end.await;
        }
        self.wait()
    }

    /// Where the job is in its life.
    pub fn status(&self) -> JobStatus {
        self.job.status().0
    }

    /// The job's figures now. They can be read at any time, also after it has ended.
    pub fn metrics(&self) -> JobMetrics {
        JobMetrics::new(&self.job)
    }

    /// Ends the job's input, and returns at once. Sources stop reading, each record that they have
    /// accepted is processed, windows and timers fire, sinks commit, and the job succeeds.
    pub fn drain(&self) {
        self.job.begin_to_end(Ending::Drain);
    }

    /// Stops the job at a last checkpoint, and returns at once. Each record that its sources have accepted is
    /// processed and sinks commit, but no window or timer fires for it, and no `finish` is called.
    /// [`wait`](Self::wait) then gives a result that [`is_suspended`](JobResult::is_suspended).
    ///
    /// ```
    /// # use nutkin_runtime::{Error, JobHandle};
    /// fn stop_for_an_upgrade(job: JobHandle) -> Result<(), Error> {
    ///     job.suspend()?;
    ///     job.savepoint("before-the-upgrade.savepoint")?;
    ///     job.wait().map(drop)
    /// }
    /// ```
    ///
    /// # Errors
    /// If the job has no checkpoints. It then runs on.
    pub fn suspend(&self) -> Result<(), Error> {
        self.coordinator().map(|_| self.job.begin_to_end(Ending::Suspend))
    }

    /// Takes a checkpoint now, and waits until it is complete and its sinks have committed. A job that is
    /// ending, or has succeeded, gives its last. [`Checkpoint`] has an example.
    pub fn checkpoint(&self) -> Result<Checkpoint, Error> {
        self.coordinator()?.checkpoint(&self.job)
    }

    /// Takes a [`checkpoint`](Self::checkpoint), and copies it to a new file that is yours to keep, move and
    /// [start from](crate::Checkpoints::start_from). If that fails, the job runs on.
    /// [`suspend`](Self::suspend) has an example.
    pub fn savepoint(&self, path: impl AsRef<Path>) -> Result<Checkpoint, Error> {
        self.coordinator()?.savepoint(&self.job, path.as_ref())
    }

    fn coordinator(&self) -> Result<&Coordinator, Error> {
        self.job.coordinator.as_ref().ok_or_else(Error::without_checkpoints)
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
