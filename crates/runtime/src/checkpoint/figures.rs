//! What a job tells of its checkpoints.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

/// A checkpoint that is on disk, and whose sinks have committed.
///
/// ```
/// # use nutkin_runtime::{Error, JobHandle};
/// fn report(job: &JobHandle) -> Result<(), Error> {
///     let checkpoint = job.checkpoint()?;
///     Ok(println!("{} bytes in {}", checkpoint.bytes, checkpoint.path.display()))
/// }
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Checkpoint {
    /// From 1, and rising through all the runs of the job.
    pub number: u64,
    /// Its file.
    pub path: PathBuf,
    /// The size of that.
    pub bytes: u64,
    /// The time from asking for its barrier to the last commit.
    pub duration: Duration,
    /// The longest that the operators of one thread took over their snapshots.
    pub pause: Duration,
}

/// The checkpoints and restarts of one run of a job.
///
/// ```
/// # use nutkin_runtime::JobResult;
/// fn has_resumed(result: &JobResult) -> bool {
///     result.checkpoints.restored_from.is_some()
/// }
/// ```
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct CheckpointMetrics {
    /// The number of the checkpoint or savepoint from which it last started.
    pub restored_from: Option<u64>,
    /// How many it has completed.
    pub completed: u64,
    /// The last of those.
    pub latest: Option<Checkpoint>,
    /// The longest [`pause`](Checkpoint::pause) of any.
    pub longest_pause: Duration,
    /// How often it has restarted after a failure.
    pub restarts: u32,
    /// The failure that caused the last restart.
    pub last_failure: Option<String>,
}
