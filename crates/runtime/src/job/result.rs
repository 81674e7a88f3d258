//! What a job counts while it runs, and reports when it has succeeded.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::Job;
use crate::accumulator::Accumulators;
use crate::{Accumulator, Context};

/// The counts of one subtask of one operator. Only that subtask writes them.
#[derive(Default)]
pub(crate) struct Counters(CachePadded<[AtomicU64; 2]>);

impl Counters {
    pub(super) fn for_subtasks(count: usize) -> Box<[Self]> {
        (0..count).map(|_| Self::default()).collect()
    }

    pub(crate) fn add(&self, records_in: usize, records_out: usize) {
        for (counter, more) in self.0.iter().zip([records_in, records_out]) {
            counter.store(counter.load(Relaxed) + more as u64, Relaxed);
        }
    }

    pub(super) fn read(&self) -> SubtaskResult {
        let [records_in, records_out] = self.0.each_ref().map(|counter| counter.load(Relaxed));
        SubtaskResult { records_in, records_out }
    }
}

impl Context {
    pub(crate) fn counters(&self) -> &Counters {
        &self.job.counters[self.node.0][self.subtask]
    }
}

/// The figures of a job that has succeeded.
///
/// ```
/// # use nutkin_runtime::JobResult;
/// fn report(result: &JobResult) {
///     for operator in &result.operators {
///         println!("{}: {} records in", operator.name, operator.records_in());
///     }
/// }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobResult {
    /// The name under which the job was started.
    pub name: String,
    /// The time from starting the first subtask to closing the last sink.
    pub run_time: Duration,
    /// The operators, in the order of the plan's stages.
    pub operators: Vec<OperatorResult>,
    /// The bytes that were written to temporary files for want of memory.
    pub spilled_bytes: u64,
    accumulators: Accumulators,
}

impl JobResult {
    pub(super) fn new(job: &Job, run_time: Duration) -> Self {
        let operators = job.graph.stream_graph().nodes().map(|(id, node)| OperatorResult {
            name: node.label.clone(),
            uid: node.uid.clone(),
            subtasks: job.counters[id.0].iter().map(Counters::read).collect(),
        });
        Self {
            name: job.name.clone(),
            run_time,
            operators: operators.collect(),
            spilled_bytes: job.budget.spilled_bytes(),
            accumulators: job.accumulators.lock().clone(),
        }
    }

    /// The total of the accumulator `name`, if a function has used one of this type.
    pub fn accumulator<A: Accumulator>(&self, name: &str) -> Option<A> {
        Some(self.accumulators.get(name)?.downcast_ref::<parking_lot::Mutex<A>>()?.lock().clone())
    }

    /// The first operator called `name`, with or without the `Source: ` or `Sink: ` of plans.
    pub fn operator(&self, name: &str) -> Option<&OperatorResult> {
        let with_prefix =
            |prefix| self.operators.iter().find(|it| it.name.strip_prefix(prefix) == Some(name));
        ["", "Source: ", "Sink: "].into_iter().find_map(with_prefix)
    }
}

/// The figures of one operator in a [`JobResult`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OperatorResult {
    /// The operator, as plans name it.
    pub name: String,
    /// Its uid, if it was given one.
    pub uid: Option<String>,
    /// Its subtasks, by index.
    pub subtasks: Vec<SubtaskResult>,
}

impl OperatorResult {
    /// The records that all its subtasks received.
    pub fn records_in(&self) -> u64 {
        self.subtasks.iter().map(|subtask| subtask.records_in).sum()
    }

    /// The records that all its subtasks emitted.
    pub fn records_out(&self) -> u64 {
        self.subtasks.iter().map(|subtask| subtask.records_out).sum()
    }
}

/// The figures of one subtask in an [`OperatorResult`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SubtaskResult {
    /// The records that it received.
    pub records_in: u64,
    /// The records that it emitted, each counted once however many copies a fork or broadcast made.
    pub records_out: u64,
}
