//! Where in a job a function runs.

use std::fmt;
use std::sync::Arc;

use nutkin_plan::{NodeId, StreamNode};

use crate::error::catch_panic;
use crate::job::Job;
use crate::{Config, Failure, Halt};

/// Tells a function which subtask of which operator it is.
///
/// ```
/// # use nutkin_runtime::Context;
/// fn part_file(context: &Context) -> String {
///     format!("part-{}-of-{}", context.subtask_index(), context.parallelism())
/// }
/// ```
#[derive(Clone)]
pub struct Context {
    pub(crate) job: Arc<Job>,
    pub(crate) node: NodeId,
    pub(crate) subtask: usize,
}

impl Context {
    /// The name under which the job was started.
    pub fn job_name(&self) -> &str {
        &self.job.name
    }

    /// The operator, as plans name it.
    pub fn operator_name(&self) -> &str {
        &self.stream_node().label
    }

    /// This subtask's index, from 0.
    pub fn subtask_index(&self) -> usize {
        self.subtask
    }

    /// The number of the operator's subtasks.
    pub fn parallelism(&self) -> usize {
        self.stream_node().parallelism()
    }

    /// The number of the operator's key groups.
    pub fn max_parallelism(&self) -> usize {
        self.stream_node().key_groups.count()
    }

    /// Whether the job has failed or was cancelled. A function that takes long over one record
    /// can ask, and return early.
    #[inline]
    pub fn is_stopping(&self) -> bool {
        self.job.is_stopping()
    }

    /// For a sink's results, which are asked for from outside the job.
    #[doc(hidden)]
    pub fn job_has_succeeded(&self) -> bool {
        matches!(self.job.wait(std::time::Duration::ZERO), Some(Ok(_)))
    }

    pub(crate) fn config(&self) -> &Config {
        &self.job.config
    }

    #[inline]
    pub(crate) fn check_running(&self) -> Result<(), Halt> {
        if self.is_stopping() { Err(Halt::Stopped) } else { Ok(()) }
    }

    /// Runs a step of this operator. If it fails or panics, the job stops with an error that names
    /// the operator, and callers see only [`Halt::Stopped`].
    pub(crate) fn guard<R>(&self, step: impl FnOnce() -> Result<R, Halt>) -> Result<R, Halt> {
        catch_panic(step).map_err(|halt| self.report(halt))
    }

    #[cold]
    pub(crate) fn report(&self, halt: Halt) -> Halt {
        let cause = match halt {
            Halt::Stopped if self.is_stopping() => return halt,
            // Its consumers would wait for it for ever.
            Halt::Stopped => "it returned `Halt::Stopped`, but the job was not stopping".into(),
            Halt::Failed(cause) => cause,
        };
        self.job.fail(Failure::of(
            self.job.graph.stream_graph(),
            self.node,
            Some(self.subtask),
            cause,
        ));
        Halt::Stopped
    }

    fn stream_node(&self) -> &StreamNode {
        &self.job.graph.stream_graph()[self.node]
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("operator", &self.operator_name())
            .field("subtask", &self.subtask)
            .finish_non_exhaustive()
    }
}
