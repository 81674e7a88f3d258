//! When a chain of a batch job may run: after its blocking inputs, and in step with its iteration.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use nutkin_plan::{ExchangeMode, JobGraph, JobVertex, NodeId};
use parking_lot::Mutex;

use super::Job;

pub(super) struct Schedule {
    /// Per node, how many of its subtasks have finished, in all supersteps together.
    finished: Vec<AtomicUsize>,
    loops: Vec<Supersteps>,
}

/// The barrier between the supersteps of one iteration.
struct Supersteps {
    subtasks: usize,
    /// How many have ended the current superstep, and the records that had reached the node
    /// `until_empty` when it began.
    arrived: Mutex<(usize, u64)>,
    current: AtomicUsize,
    is_over: AtomicBool,
}

impl Schedule {
    pub(super) fn new(job: &JobGraph) -> Self {
        let graph = job.stream_graph();
        let loops = (0..graph.loops.len()).map(|index| {
            let inside = job.vertices().iter().filter(|it| graph[it.head()].in_loop == Some(index));
            let subtasks = inside.map(|vertex| vertex.parallelism).sum();
            Supersteps {
                subtasks,
                arrived: Mutex::default(),
                current: 1.into(),
                is_over: false.into(),
            }
        });
        Self { finished: graph.nodes().map(|_| 0.into()).collect(), loops: loops.collect() }
    }
}

impl Job {
    pub(super) fn count_finished(&self, node: NodeId) {
        let graph = self.graph.stream_graph();
        let finished = self.schedule.finished[node.0].fetch_add(1, SeqCst) + 1;
        let is_awaited = !graph.outputs(node).is_empty()
            || graph.loops.iter().any(|iteration| iteration.solution == Some(node));
        if is_awaited && finished.is_multiple_of(graph[node].parallelism()) {
            self.ring_all();
        }
    }

    /// Whether every blocking input of `vertex` is complete for this superstep.
    pub(super) fn may_start(&self, vertex: &JobVertex, superstep: usize) -> bool {
        let graph = self.graph.stream_graph();
        let has_finished = |node: NodeId, times: usize| {
            self.schedule.finished[node.0].load(SeqCst) >= graph[node].parallelism() * times
        };
        // Or a superstep's results could be overtaken by what the iteration starts from.
        let iteration = graph[vertex.head()].in_loop.map(|index| graph.loops[index]);
        let mut starts =
            iteration.into_iter().flat_map(|it| it.solution.into_iter().chain([it.initial]));
        let edges =
            vertex.nodes.iter().flat_map(|&node| graph.inputs(node)).map(|&edge| &graph[edge]);
        let mut blocking = edges.filter(|edge| edge.mode != ExchangeMode::Pipelined);
        starts.all(|node| has_finished(node, 1))
            && blocking.all(|edge| match graph[edge.from].in_loop {
                None => has_finished(edge.from, 1),
                own if own == graph[edge.to].in_loop => has_finished(edge.from, superstep),
                Some(other) => self.schedule.loops[other].is_over.load(SeqCst),
            })
    }

    /// A subtask has ended a superstep. The last one decides whether another follows.
    pub(super) fn end_superstep(&self, index: usize) {
        let (iteration, state) =
            (self.graph.stream_graph().loops[index], &self.schedule.loops[index]);
        let (arrived, records_before) = &mut *state.arrived.lock();
        *arrived += 1;
        if *arrived < state.subtasks {
            return;
        }
        let records = iteration
            .until_empty
            .map(|it| self.counters[it.0].iter().map(|it| it.records_in.get()).sum());
        if records == Some(*records_before) || state.current.load(SeqCst) == iteration.supersteps {
            state.is_over.store(true, SeqCst);
        } else {
            (*arrived, *records_before) = (0, records.unwrap_or(0));
            state.current.fetch_add(1, SeqCst);
        }
        self.ring_all();
    }

    /// Whether another superstep follows `superstep`, once that is decided.
    pub(super) fn goes_on(&self, index: usize, superstep: usize) -> Option<bool> {
        let state = &self.schedule.loops[index];
        if state.current.load(SeqCst) > superstep {
            Some(true)
        } else {
            state.is_over.load(SeqCst).then_some(false)
        }
    }
}
