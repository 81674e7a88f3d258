//! Finds what holds a watermark back.

use std::fmt;

use nutkin_plan::{JobGraph, NodeId};

use crate::job::Job;

/// What holds an operator's watermark back. A name that several operators have is followed by a stage.
///
/// ```
/// # use nutkin_runtime::JobMetrics;
/// fn why_is_nothing_firing(metrics: &JobMetrics) -> Option<&str> {
///     Some(&metrics.operator("Window")?.held_back_by.as_ref()?.source)
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct WatermarkHolder {
    /// The operator whose output is the active input with the lowest watermark.
    pub input: String,
    /// Its subtask.
    pub input_subtask: usize,
    /// The source at which such inputs end, when followed upstream.
    pub source: String,
    /// Its subtask.
    pub source_subtask: usize,
}

impl fmt::Display for WatermarkHolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`, subtask {}", self.source, self.source_subtask)
    }
}

/// A subtask of a node, and if the way so far has passed an assigner, its slowest split as numbered here.
type Step = (NodeId, usize, Option<u64>);

impl WatermarkHolder {
    pub(super) fn of(job: &Job, node: NodeId, subtask: usize) -> Option<Self> {
        let first = upstream(job, (node, subtask, None))?;
        let last = std::iter::successors(Some(first), |&step| upstream(job, step)).last()?;
        let graph = job.graph.stream_graph();
        let timing = graph[last.0].timing;
        if !graph[last.0].kind.is_source() && (timing.reads_time || timing.assigns_time) {
            // It has just gone idle, or finished.
            return None;
        }
        let label = |(node, ..): Step| match graph.namesake_stage(node) {
            Some(stage) => format!("{} (stage {stage})", graph[node].label),
            None => graph[node].label.clone(),
        };
        Some(Self {
            input: label(first),
            input_subtask: first.1,
            source: label(last),
            source_subtask: last.1,
        })
    }
}

fn upstream(job: &Job, (node, subtask, split): Step) -> Option<Step> {
    let (graph, counters) = (job.graph.stream_graph(), &job.counters[node.0][subtask]);
    let split = match graph[node].timing {
        timing if timing.assigns_time => Some(counters.slowest_split.get().checked_sub(1)?),
        timing if timing.is_own_split => None,
        _ => split,
    };
    let &first = graph.inputs(node).first()?;
    if job.graph.is_chained(first) {
        return Some((graph[first].from, subtask, split));
    }
    let count = senders(&job.graph, node).count() as u64;
    let from =
        split.map(|split| split % count).or(counters.slowest_channel.get().checked_sub(1))?;
    let (sender, subtask) = senders(&job.graph, node).nth(from as usize)?;
    Some((sender, subtask, split.map(|split| split / count)))
}

/// The subtasks of the inputs of `node`, as its inbox numbers them.
fn senders(job: &JobGraph, node: NodeId) -> impl Iterator<Item = (NodeId, usize)> {
    let graph = job.stream_graph();
    let senders = graph.inputs(node).iter().map(|&edge| graph[edge].from);
    senders
        .flat_map(|sender| (0..graph[sender].parallelism()).map(move |subtask| (sender, subtask)))
}
