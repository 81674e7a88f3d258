//! Where in a job a function runs.

use std::any::type_name;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nutkin_plan::{NodeId, StreamNode, Timing};

use crate::error::catch_panic;
use crate::job::Job;
use crate::{BoxError, Config, Data, Failure, Halt};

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
    /// From 1 in an iteration, and 0 outside.
    pub(crate) superstep: usize,
    /// Numbers the subtasks of all the job's chains together.
    pub(crate) thread: usize,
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

    /// The superstep, from 1, if the operator is in an iteration. Each superstep makes, opens and
    /// closes its functions anew.
    pub fn superstep(&self) -> Option<usize> {
        (self.superstep > 0).then_some(self.superstep)
    }

    /// The absolute path of the file or folder that was registered as `name` with `with_cached_file`.
    pub fn cached_file(&self, name: &str) -> Result<&Path, BoxError> {
        let files = &self.config().cached_files;
        files
            .get(name)
            .map(PathBuf::as_path)
            .ok_or_else(|| unknown("cached file", name, files.keys()))
    }

    /// The records of the data set that was given to this operator as `name` with
    /// `with_broadcast_set`. All subtasks share one copy.
    pub fn broadcast_set<T: Data>(&self, name: &str) -> Result<Arc<Vec<T>>, BoxError> {
        let (graph, sets) = (self.job.graph.stream_graph(), self.job.broadcast_sets.lock());
        let own = || graph.inputs(self.node).iter().filter_map(|&edge| sets.get(&graph[edge].from));
        let Some((_, records, _)) = own().find(|(known, ..)| known == name) else {
            return Err(unknown("broadcast set", name, own().map(|(known, ..)| known)));
        };
        let wrong_type =
            |_| format!("the records of the broadcast set {name:?} are not `{}`", type_name::<T>());
        Ok(Arc::clone(records).downcast().map_err(wrong_type)?)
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

    pub(crate) fn timing(&self) -> Timing {
        self.stream_node().timing
    }

    pub(crate) fn stream_node(&self) -> &StreamNode {
        &self.job.graph.stream_graph()[self.node]
    }
}

fn unknown<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a String>) -> BoxError {
    format!("there is no {what} {name:?}; the names are {:?}", Vec::from_iter(known)).into()
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("operator", &self.operator_name())
            .field("subtask", &self.subtask)
            .finish_non_exhaustive()
    }
}
