//! Streams. Each file adds one family of methods to [`Flow`].

mod bad_records;
mod broadcast;
mod connected;
mod element_wise;
mod interval_join;
mod keyed;
mod keyed_process;
mod lookups;
mod partitioning;
mod settings;
mod sinks;
mod time;
mod windows;
mod writers;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

pub use broadcast::BroadcastConnected;
pub use connected::ConnectedStreams;
pub use interval_join::IntervalJoined;
use nutkin_plan::{OperatorId, OperatorKind, PlanError, SideOutputs, Task, TimeUse};
use nutkin_runtime::{Blueprint, Operator, Partitioner};
pub use sinks::{Collected, DataSink};
pub use windows::WindowedStream;

use crate::draft::{Edge, JobRef, Maker};
use crate::{Keyed, Kind, Mode, Record, Streaming};

/// A stream of records of type `T`.
///
/// Its type names only its element, so it can be stored, returned and built in a loop:
///
/// ```
/// # use nutkin::{DataStream, StreamEnvironment};
/// fn add(mut numbers: DataStream<u64>, times: usize) -> DataStream<u64> {
///     for _ in 0..times {
///         numbers = numbers.map(|n| n + 1);
///     }
///     numbers
/// }
/// let env = StreamEnvironment::new();
/// assert_eq!(add(env.from_range(0..2), 10).execute_and_collect()?, [10, 11]);
/// # Ok::<(), nutkin::Error>(())
/// ```
pub type DataStream<T> = Flow<T, Streaming>;

/// A stream whose records with equal keys go to the same subtask. `S` is its
/// [`KeySelector`](crate::KeySelector).
///
/// ```
/// # use nutkin::{DataStream, KeySelector, KeyedStream};
/// type Visit = (String, u64);
///
/// fn by_page(visits: DataStream<Visit>) -> KeyedStream<Visit, impl KeySelector<Visit, Key = str>> {
///     visits.key_by_ref(|visit| visit.0.as_str())
/// }
/// ```
pub type KeyedStream<T, S> = Flow<T, Keyed<S>>;

/// The type behind [`DataStream`], [`KeyedStream`] and [`DataSet`](crate::DataSet), which share
/// many of their methods.
///
/// A method takes the stream and returns the next one. To read a stream twice, clone it: each
/// branch gets every record.
///
/// ```
/// let env = nutkin::StreamEnvironment::new();
/// let numbers = env.from_range(0..4);
/// let even = numbers.clone().filter(|n| n % 2 == 0).collect();
/// let squares = numbers.map(|n| n * n).collect();
/// env.execute("fork")?;
/// assert_eq!((even.into_vec()?, squares.into_vec()?), (vec![0, 2], vec![0, 1, 4, 9]));
/// # Ok::<(), nutkin::Error>(())
/// ```
#[must_use = "a stream does nothing until an operator or a sink reads it"]
pub struct Flow<T, K> {
    /// The outputs that it unites. Never empty.
    pub(crate) edges: Vec<Edge>,
    /// The call that made it, if that was not one that adds an operator.
    pub(crate) made_by: Option<&'static str>,
    kind: K,
    record: PhantomData<fn() -> T>,
}

impl<T: Record, M: Mode> Flow<T, M> {
    pub(crate) fn output_of(job: JobRef, operator: OperatorId) -> Self {
        let edge = Edge { job, input: operator.into(), partitioner: Partitioner::standard::<T>() };
        Self { edges: vec![edge], made_by: None, kind: M::default(), record: PhantomData }
    }

    /// The output of a new operator that reads `edges`.
    pub(crate) fn reading(
        edges: Vec<Edge>,
        kind: OperatorKind,
        name: &str,
        maker: impl Into<Maker>,
    ) -> Self {
        let job = edges[0].job.clone();
        let operator = job.add::<T>(kind, name, edges, maker.into());
        Self::output_of(job, operator)
    }

    /// Tells the optimizer what the operator that was just added does.
    pub(crate) fn doing(self, task: Task) -> Self {
        self.configure("task", |operator| operator.task = task)
    }

    /// Says what the operator that was just added does with time, and where else it can emit.
    pub(crate) fn using(self, time: TimeUse, side_outputs: SideOutputs) -> Self {
        self.configure("time", |it| (it.time, it.side_outputs) = (time, side_outputs))
    }

    /// Gives the operator that was just added the parallelism of its input, by default.
    pub(crate) fn following_input(self) -> Self {
        self.configure("parallelism", |operator| operator.follows_input = true)
    }

    /// Lets the function of the operator that was just added emit to any side output.
    pub(crate) fn collecting(self) -> Self {
        self.using(TimeUse::Passes, SideOutputs::Any)
    }

    /// Refuses the job if the settings of the operator `name`, which was just added, have a problem.
    pub(crate) fn unless(self, name: &str, problem: Option<String>) -> Self {
        if let Some(problem) = problem {
            self.edges[0]
                .job
                .refuse(PlanError::InvalidSetting { operator: name.to_owned(), problem });
        }
        self
    }

    /// Tells the optimizer how many records the source that was just added emits.
    pub(crate) fn sized(self, records: Option<u64>) -> Self {
        self.configure("size", |operator| operator.hints.records = records)
    }
}

impl<T: Record, K: Kind> Flow<T, K> {
    /// Adds an operator that `make` makes for each subtask from the shared `function`.
    fn transform<F: Send + Sync + 'static, O: Operator<T>>(
        self,
        name: &str,
        function: F,
        make: impl Fn(Arc<F>) -> O + Send + Sync + 'static,
    ) -> Flow<O::Out, K::Plain> {
        let function = Arc::new(function);
        let blueprint = Blueprint::one_input(move || make(Arc::clone(&function)));
        Flow::reading(self.edges, OperatorKind::Transformation, name, blueprint)
    }
}

impl<T: Record + Clone, K: Clone> Clone for Flow<T, K> {
    fn clone(&self) -> Self {
        for edge in
            self.edges.iter().filter(|it| it.carries_records() && it.input.side_output.is_none())
        {
            edge.job.allow_fork::<T>(edge.input.from);
        }
        Self { edges: self.edges.clone(), made_by: Some("clone"), kind: self.kind.clone(), ..*self }
    }
}

impl<T, K> fmt::Debug for Flow<T, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inputs: Vec<_> = self.edges.iter().map(|edge| edge.input).collect();
        f.debug_struct("Flow").field("inputs", &inputs).finish_non_exhaustive()
    }
}
