//! Why a job, or one step of it, did not succeed.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use nutkin_plan::PlanError;

/// Any error of a user's function. `?` and `.into()` make one from an error or a string.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a job gave no result.
///
/// `Debug` shows the same message as `Display`, so `main` can return it.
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

    /// An operator returned an error or panicked.
    #[error(transparent)]
    Failed(Failure),

    /// The job was cancelled.
    #[error("the job was cancelled")]
    Cancelled,

    /// Collected records were asked for, but their job has not succeeded.
    #[error(
        "there are no collected records: their job has not run, is running, or did not succeed"
    )]
    NotCollected,
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The first error or panic of a job, and where it happened.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The operator, as plans name it.
    pub operator: String,
    /// The subtask's index, from 0, or `None` if the job failed before it started.
    pub subtask: Option<usize>,
    /// The error that the function returned, which can be downcast, or the message of its panic.
    pub cause: Arc<dyn std::error::Error + Send + Sync>,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { operator, subtask, cause } = self;
        match subtask {
            Some(subtask) => write!(f, "`{operator}` failed in subtask {subtask}: {cause}"),
            None => write!(f, "`{operator}` cannot start: {cause}"),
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
    catch_unwind(AssertUnwindSafe(step)).unwrap_or_else(|panic| Err(describe(&*panic).into()))
}

fn describe(panic: &(dyn Any + Send)) -> BoxError {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied());
    format!("panicked: {}", text.unwrap_or("(no message)")).into()
}
