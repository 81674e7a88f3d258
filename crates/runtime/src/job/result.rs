//! What a job counts while it runs, and reports when it has succeeded.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::Job;
use crate::accumulator::Accumulators;
use crate::{Accumulator, Context, Timestamp};

/// The counts of one subtask of one operator. Only that subtask writes them.
#[derive(Default)]
pub(crate) struct Counters(CachePadded<[AtomicU64; 4]>);

impl Counters {
    pub(super) fn for_subtasks(count: usize) -> Box<[Self]> {
        (0..count).map(|_| Self::default()).collect()
    }

    pub(crate) fn add(&self, records_in: usize, records_out: usize) {
        self.raise(0, records_in as u64);
        self.raise(1, records_out as u64);
    }

    /// Returns the new count.
    fn raise(&self, counter: usize, more: u64) -> u64 {
        let count = self.0[counter].load(Relaxed) + more;
        self.0[counter].store(count, Relaxed);
        count
    }

    pub(super) fn read(&self) -> SubtaskResult {
        let [records_in, records_out, late_records, leftover_records] =
            self.0.each_ref().map(|counter| counter.load(Relaxed));
        SubtaskResult { records_in, records_out, late_records, leftover_records }
    }
}

impl Context {
    pub(crate) fn counters(&self) -> &Counters {
        &self.job.counters[self.node.0][self.subtask]
    }

    /// Logs the first late record, and then each time their number has grown tenfold.
    pub(crate) fn count_late(&self, records: u64, timestamp: Timestamp, watermark: Timestamp) {
        let (count, operator) = (self.counters().raise(2, records), self.operator_name());
        if (count - records).checked_ilog10() != count.checked_ilog10() {
            tracing::warn!(operator, count, timestamp, watermark, "late records are left out");
        }
    }

    pub(crate) fn count_leftover(&self, count: u64) {
        if self.counters().raise(3, count) > 0 {
            let operator = self.operator_name();
            tracing::warn!(operator, count, "records in unfinished count windows are left out");
        }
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

    /// The records that came too late for a window or a join, in all operators together. They are
    /// in no result, and on a side output only if the program asked for one.
    pub fn late_records(&self) -> u64 {
        self.operators.iter().map(OperatorResult::late_records).sum()
    }

    /// The records that were in unfinished count windows when the input ended, in all operators together.
    pub fn leftover_records(&self) -> u64 {
        self.operators.iter().flat_map(|it| &it.subtasks).map(|it| it.leftover_records).sum()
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

    /// The records that came too late for all its subtasks.
    pub fn late_records(&self) -> u64 {
        self.subtasks.iter().map(|subtask| subtask.late_records).sum()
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
    /// The records that came too late for its windows or its join.
    pub late_records: u64,
    /// The records that were in its unfinished count windows when the input ended.
    pub leftover_records: u64,
}
