//! Why a job, or one step of it, did not succeed.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use nutkin_plan::{NodeId, PlanError, StreamGraph};

use crate::bad_records::Positioned;

/// Any error of a user's function. `?` and `.into()` make one from an error or a string.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a job gave no result.
///
/// `Debug` shows the message and its causes, so `main` can return it.
///
/// ```
/// # use nutkin_runtime::Error;
/// fn blame(error: &Error) -> Option<&str> {
///     match error {
///         Error::Failed(failure) => Some(&failure.operator),
///         _ => None,
///     }
/// }
/// assert_eq!(blame(&Error::Cancelled), None);
/// ```
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The program is wrong, and nothing ran.
    #[error(transparent)]
    Plan(#[from] PlanError),

    /// The job is past a limit of the runtime, and nothing ran.
    #[error("the job has {count} {what}, and the limit is {limit}\nhelp: lower the parallelism")]
    TooLarge {
        /// What there are too many of.
        what: &'static str,
        /// How many the job has.
        count: usize,
        /// How many it may have.
        limit: usize,
    },

    /// A cached file cannot be found, and nothing ran.
    #[error("the cached file {name:?} cannot be read from {}: {cause}", path.display())]
    CachedFile {
        /// The name under which it was registered.
        name: String,
        /// Its path.
        path: std::path::PathBuf,
        /// Why it cannot be found.
        cause: Arc<std::io::Error>,
    },

    /// An operator returned an error or panicked.
    #[error(transparent)]
    Failed(Failure),

    /// The job cannot go on from its checkpoint or savepoint. No record has flowed, and nothing stored has changed.
    #[error("the job cannot be restored: {0}")]
    Restore(String),

    /// A checkpoint or a savepoint could not be taken.
    #[error("no checkpoint was taken: {0}")]
    Checkpoint(Arc<std::io::Error>),

    /// The job was cancelled.
    #[error("the job was cancelled")]
    Cancelled,

    /// Collected records were asked for, but their job has not succeeded.
    #[error(
        "there are no collected records: their job has not run, is running, or did not succeed"
    )]
    NotCollected,
}

impl Error {
    pub(crate) fn checkpoint(kind: std::io::ErrorKind, message: impl Into<BoxError>) -> Self {
        Self::Checkpoint(Arc::new(std::io::Error::new(kind, message)))
    }

    pub(crate) fn without_checkpoints() -> Self {
        let message = "the job has none\nhelp: turn them on with `with_checkpoints`";
        Self::checkpoint(std::io::ErrorKind::Unsupported, message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")?;
        std::iter::successors(std::error::Error::source(self), |error| error.source())
            .try_for_each(|cause| write!(f, "\ncaused by: {cause}"))
    }
}

/// The first error or panic of a job, and where it happened.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The operator, as plans name it.
    pub operator: String,
    /// Its stage in the plan, if another operator has the same name.
    pub stage: Option<usize>,
    /// The subtask's index, from 0, or `None` if the job failed before it started.
    pub subtask: Option<usize>,
    /// The record for which a function failed: its file and line if it is a line, or else its number
    /// among those of the subtask. Text and integers are quoted too.
    pub position: Option<String>,
    /// The error that the function returned, which can be downcast, or the message of its panic.
    pub cause: Arc<dyn std::error::Error + Send + Sync>,
}

impl Failure {
    pub(crate) fn of(
        graph: &StreamGraph,
        node: NodeId,
        subtask: Option<usize>,
        cause: BoxError,
    ) -> Error {
        let (operator, stage) = (graph[node].label.clone(), graph.namesake_stage(node));
        let (position, cause) = match cause.downcast::<Positioned>() {
            Ok(it) => (Some(it.position), it.cause),
            Err(cause) => (None, cause),
        };
        Error::Failed(Self { operator, stage, subtask, position, cause: cause.into() })
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.operator)?;
        if let Some(stage) = self.stage {
            write!(f, " (stage {stage})")?;
        }
        match (self.subtask, &self.position) {
            (Some(subtask), Some(at)) => {
                write!(f, " failed in subtask {subtask} at {at}: {}", self.cause)
            }
            (Some(subtask), None) => write!(f, " failed in subtask {subtask}: {}", self.cause),
            (None, _) => write!(f, " cannot start: {}", self.cause),
        }
    }
}

impl std::error::Error for Failure {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        // The cause itself is part of the message.
        self.cause.source()
    }
}

/// Why a step of an operator or a [`ChannelSelector`](crate::ChannelSelector) ended early.
#[derive(Debug)]
#[non_exhaustive]
pub enum Halt {
    /// The job is stopping, for a reason that it already knows. Pass this on.
    Stopped,
    /// The step itself failed.
    Failed(BoxError),
}

impl From<BoxError> for Halt {
    fn from(cause: BoxError) -> Self {
        Self::Failed(cause)
    }
}

/// Runs `step`, and turns a panic into a failure.
pub(crate) fn catch_panic<R>(step: impl FnOnce() -> Result<R, Halt>) -> Result<R, Halt> {
    // After a failure, what the step left behind is only closed and dropped.
    catch_unwind(AssertUnwindSafe(step)).unwrap_or_else(|panic| match panic.downcast::<Halt>() {
        // A collector has unwound a function that would not return.
        Ok(halt) => Err(*halt),
        Err(panic) => Err(describe(&*panic).into()),
    })
}

pub(crate) fn describe(panic: &(dyn Any + Send)) -> BoxError {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied());
    format!("panicked: {}", text.unwrap_or("(no message)")).into()
}
