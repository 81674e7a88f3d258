//! A job's figures, while it runs and when it has succeeded.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use nutkin_plan::NodeId;
use serde::Serialize;

use super::{Tally, WatermarkHolder};
use crate::accumulator::Accumulators;
use crate::checkpoint::Coordinator;
use crate::job::{Activity, Job};
use crate::{Accumulator, CheckpointMetrics, JobStatus, Timestamp};

/// The figures of a job at one moment. `Display` shows a line per operator, and serde gives them all.
///
/// ```
/// # use nutkin_runtime::JobHandle;
/// fn records_read(job: &JobHandle) -> u64 {
///     job.metrics().operators[0].records_out()
/// }
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct JobMetrics {
    /// The name under which the job was started.
    pub name: String,
    /// Where it is in its life.
    pub status: JobStatus,
    /// How long it has run.
    pub run_time: Duration,
    /// The operators, in the order of the plan's stages.
    pub operators: Vec<OperatorResult>,
    /// Its checkpoints and restarts.
    pub checkpoints: CheckpointMetrics,
}

impl JobMetrics {
    pub(crate) fn new(job: &Job) -> Self {
        let (status, run_time) = job.status();
        Self {
            name: job.name.clone(),
            status,
            run_time,
            operators: operators(job, run_time),
            checkpoints: checkpoints(job),
        }
    }

    /// The first operator called `name`, with or without the `Source: ` or `Sink: ` of plans.
    pub fn operator(&self, name: &str) -> Option<&OperatorResult> {
        find(&self.operators, name)
    }
}

impl fmt::Display for JobMetrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {:?} after {:.1?}", self.name.escape_debug(), self.status, self.run_time)?;
        if let Some(it) = &self.checkpoints.latest {
            writeln!(f, "checkpoint {}: {} bytes in {:.1?}", it.number, it.bytes, it.duration)?;
        }
        if let Some(failure) = &self.checkpoints.last_failure {
            writeln!(f, "restart {} after: {}", self.checkpoints.restarts, failure.escape_debug())?;
        }
        for it in &self.operators {
            let percent = |time: fn(&SubtaskResult) -> Duration| {
                let all: Duration = it.subtasks.iter().map(time).sum();
                100.0 * all.div_duration_f64(self.run_time) / it.subtasks.len() as f64
            };
            write!(
                f,
                "{}: {} in, {} out",
                it.name.escape_debug(),
                it.records_in(),
                it.records_out()
            )?;
            write!(
                f,
                ", {:.0}% busy, {:.0}% backpressured",
                percent(|it| it.busy),
                percent(|it| it.backpressured)
            )?;
            let counts = [
                ("late", it.late_records()),
                ("bad", it.bad_records()),
                ("bytes of state", it.state_bytes()),
            ];
            counts
                .iter()
                .filter(|it| it.1 > 0)
                .try_for_each(|(what, count)| write!(f, ", {count} {what}"))?;
            match (it.watermark(), &it.held_back_by) {
                (Some(watermark), Some(holder)) => {
                    write!(f, ", watermark {watermark} held back by {holder}")?
                }
                (None, Some(holder)) => write!(f, ", no watermark yet from {holder}")?,
                (Some(watermark), None) if watermark < Timestamp::MAX => {
                    write!(f, ", watermark {watermark}, and no input is active")?
                }
                _ => {}
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

fn checkpoints(job: &Job) -> CheckpointMetrics {
    job.coordinator.as_ref().map(Coordinator::metrics).unwrap_or_default()
}

fn find<'a>(operators: &'a [OperatorResult], name: &str) -> Option<&'a OperatorResult> {
    let with_prefix =
        |prefix| operators.iter().find(|it| it.name.strip_prefix(prefix) == Some(name));
    ["", "Source: ", "Sink: "].into_iter().find_map(with_prefix)
}

fn operators(job: &Job, now: Duration) -> Vec<OperatorResult> {
    let (mut operators, mut first_thread) = (Vec::new(), 0);
    for vertex in job.graph.vertices() {
        operators.extend(
            vertex.nodes.iter().map(|&id| (id, OperatorResult::new(job, id, first_thread, now))),
        );
        first_thread += vertex.parallelism;
    }
    operators.sort_by_key(|(id, _)| *id);
    operators.into_iter().map(|(_, operator)| operator).collect()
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
    /// Its checkpoints and restarts.
    pub checkpoints: CheckpointMetrics,
    /// Whether it has stopped at a checkpoint before the end of its input.
    pub is_suspended: bool,
    /// The bytes that were written to temporary files for want of memory.
    pub spilled_bytes: u64,
    accumulators: Accumulators,
}

impl JobResult {
    pub(crate) fn new(job: &Job, run_time: Duration) -> Self {
        Self {
            name: job.name.clone(),
            run_time,
            operators: operators(job, run_time),
            checkpoints: checkpoints(job),
            is_suspended: job.status().0 == JobStatus::Suspended,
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
        find(&self.operators, name)
    }

    /// The records that were skipped or became dead letters, in all operators together.
    pub fn bad_records(&self) -> u64 {
        self.operators.iter().map(OperatorResult::bad_records).sum()
    }
}

/// The figures of one operator in a [`JobResult`] or in [`JobMetrics`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OperatorResult {
    /// The operator, as plans name it.
    pub name: String,
    /// Its uid, if it was given one.
    pub uid: Option<String>,
    /// Its subtasks, by index.
    pub subtasks: Vec<SubtaskResult>,
    /// What holds back the lowest of its watermarks, unless all its inputs are idle or have ended.
    pub held_back_by: Option<WatermarkHolder>,
    /// Each [`Counter`](crate::Counter) of its function, by name and subtask.
    pub counters: BTreeMap<String, Vec<u64>>,
}

impl OperatorResult {
    fn new(job: &Job, id: NodeId, first_thread: usize, now: Duration) -> Self {
        let (node, mut counters) = (&job.graph.stream_graph()[id], BTreeMap::new());
        let has_watermark = node.timing.reads_time || node.timing.assigns_time;
        let subtasks = job.counters[id.0].iter().enumerate().map(|(subtask, it)| {
            for (name, counter) in &*it.custom.lock() {
                counters.entry(name.clone()).or_insert_with(|| vec![0; node.parallelism()])
                    [subtask] = counter.get();
            }
            let worker = &job.workers[first_thread + subtask];
            let time = |tally: &Tally, activity| {
                Duration::from_nanos(tally.get()) + worker.untallied(activity, now)
            };
            SubtaskResult {
                records_in: it.records_in.get(),
                records_out: it.records_out.get(),
                late_records: it.late.get(),
                leftover_records: it.leftover.get(),
                bad_records: it.bad.get(),
                busy: time(&it.busy, Activity::Busy(id)),
                idle: time(&worker.idle, Activity::Idle),
                backpressured: time(&worker.backpressured, Activity::Backpressured),
                watermark: Some(it.watermark.load())
                    .filter(|&it| has_watermark && it > Timestamp::MIN),
                state_entries: it.state_entries.get(),
                state_bytes: it.state_bytes.get(),
            }
        });
        let subtasks: Vec<_> = subtasks.collect();
        let slowest = (0..subtasks.len()).min_by_key(|&subtask| subtasks[subtask].watermark);
        let slowest =
            slowest.filter(|&it| has_watermark && subtasks[it].watermark < Some(Timestamp::MAX));
        let held_back_by = slowest.and_then(|subtask| WatermarkHolder::of(job, id, subtask));
        Self { name: node.label.clone(), uid: node.uid.clone(), subtasks, held_back_by, counters }
    }

    /// The records that all its subtasks received.
    pub fn records_in(&self) -> u64 {
        self.total(|subtask| subtask.records_in)
    }

    /// The records that all its subtasks emitted.
    pub fn records_out(&self) -> u64 {
        self.total(|subtask| subtask.records_out)
    }

    /// The records that came too late for all its subtasks.
    pub fn late_records(&self) -> u64 {
        self.total(|subtask| subtask.late_records)
    }

    /// The records that all its subtasks skipped, or made dead letters of.
    pub fn bad_records(&self) -> u64 {
        self.total(|subtask| subtask.bad_records)
    }

    /// An estimate of the state of all its subtasks.
    pub fn state_bytes(&self) -> u64 {
        self.total(|subtask| subtask.state_bytes)
    }

    /// The total of the [`Counter`](crate::Counter) `name`, which is 0 if it was never used.
    pub fn counter(&self, name: &str) -> u64 {
        self.counters.get(name).into_iter().flatten().sum()
    }

    /// The lowest watermark of its subtasks, if all have one.
    pub fn watermark(&self) -> Option<Timestamp> {
        self.subtasks.iter().map(|subtask| subtask.watermark).min()?
    }

    fn total(&self, count: fn(&SubtaskResult) -> u64) -> u64 {
        self.subtasks.iter().map(count).sum()
    }
}

/// The figures of one subtask in an [`OperatorResult`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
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
    /// The records that it skipped, or made dead letters of.
    pub bad_records: u64,
    /// The time that its thread spent in this operator, and on sending its output to other threads.
    pub busy: Duration,
    /// The time that its thread waited for input. Chained operators share it.
    pub idle: Duration,
    /// The time that its thread waited for consumers or lookups. Chained operators share it.
    pub backpressured: Duration,
    /// Its watermark, if it has had one. It is `i64::MAX` once its input has ended.
    pub watermark: Option<Timestamp>,
    /// The keys in its state, each counted once per slice of a window that is being filled.
    pub state_entries: u64,
    /// An estimate of its state's size, from a sample of the entries.
    pub state_bytes: u64,
}
