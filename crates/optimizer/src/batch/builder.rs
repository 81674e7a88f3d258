//! Adds nodes to the graph, and the buffers that keep it from deadlock.
//!
//! A node that reads a blocking edge does not start until that edge is complete, and meanwhile holds
//! back all that feeds it. That is harmless unless something upstream forks, because the blocking
//! input may hang on the other branch. Then the node's pipelined input goes through a buffer.

use std::any::TypeId;
use std::collections::{HashMap, HashSet};

use nutkin_plan::{
    Choice, ExchangeMode, InputSide, KeyGroups, NodeId, OperatorId, OperatorKind, Plan, PlanError,
    PlanKey, RecordType, Role, ShipStrategy, StreamEdge, StreamGraph, StreamNode, Task,
};

use super::estimates::Estimates;
use super::layout::Layout;
use crate::settings::{key_groups, ship_strategy};

/// The node that emits an operator's output, and how that lies.
#[derive(Clone)]
pub(super) struct Output {
    pub(super) node: NodeId,
    pub(super) layout: Layout,
}

pub(super) type Compiled = Result<Output, PlanError>;

/// An edge into a node that is not yet in the graph.
#[derive(Clone, Copy)]
pub(super) struct Feed {
    pub(super) from: NodeId,
    /// Its position among the inputs of the operator in the plan.
    pub(super) input: usize,
    pub(super) side: InputSide,
    pub(super) ship: ShipStrategy,
    pub(super) is_blocking: bool,
}

impl Feed {
    /// Reads what `from` has left in memory: each subtask its own part, or all of them the only part.
    pub(super) fn blocking(from: NodeId, side: InputSide, is_shared: bool) -> Self {
        let ship = if is_shared { ShipStrategy::Broadcast } else { ShipStrategy::Forward };
        Self { from, input: 0, side, ship, is_blocking: true }
    }
}

/// The pipelined edges of one input, and how their records lie on arrival.
pub(super) struct Arrival {
    pub(super) feeds: Vec<Feed>,
    pub(super) layout: Layout,
}

impl Arrival {
    pub(super) fn stays(&self) -> bool {
        self.feeds.iter().all(|feed| feed.ship == ShipStrategy::Forward)
    }
}

pub(super) struct Builder<'a> {
    pub(super) plan: &'a Plan,
    pub(super) graph: StreamGraph,
    pub(super) estimates: Estimates,
    /// The bytes that one operator can hold, which is a third of the job's budget.
    pub(super) memory: f64,
    /// Per operator, the operator that closes its iteration.
    pub(super) iterations: Vec<Option<OperatorId>>,
    /// The operators that close iterations, in the order of the graph's loops.
    pub(super) loop_ends: Vec<OperatorId>,
    /// Per operator, the keys by which a later operator would have to partition its output.
    wanted: Vec<HashSet<&'a PlanKey>>,
    outputs: Vec<Option<Output>>,
    readers: Vec<usize>,
    /// Per node, whether holding it back can hold back a fork.
    follows_fork: Vec<bool>,
    types: HashMap<TypeId, RecordType>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(plan: &'a Plan, operators: &[OperatorId], memory_budget: usize) -> Self {
        let count = plan.operators().len();
        let (mut readers, mut wanted) = (vec![0; count], vec![HashSet::new(); count]);
        for &id in operators.iter().rev() {
            let operator = &plan[id];
            for input in operator.inputs.iter().filter(|input| input.side != InputSide::Iteration) {
                readers[input.from.0] += 1;
                let later: &HashSet<&PlanKey> = &wanted[id.0];
                let forwarded = operator.hints.forwarded.iter().filter(|it| later.contains(&it.2));
                let mut keys: Vec<_> =
                    forwarded.map(|it| &it.1).chain(operator.task.key(input.side)).collect();
                keys.extend(
                    later.iter().filter(|_| matches!(operator.task, Task::Filter | Task::Inspect)),
                );
                wanted[input.from.0].extend(keys);
            }
        }
        Self {
            plan,
            graph: StreamGraph::default(),
            estimates: Estimates::new(plan, operators),
            memory: memory_budget as f64 / 3.0,
            iterations: plan.iterations(),
            loop_ends: operators
                .iter()
                .copied()
                .filter(|&id| plan[id].task.supersteps().is_some())
                .collect(),
            wanted,
            outputs: vec![None; count],
            readers,
            follows_fork: Vec::new(),
            types: plan.record_types(),
        }
    }

    pub(super) fn set_output(&mut self, id: OperatorId, output: Output) {
        self.follows_fork[output.node.0] |= self.readers[id.0] > 1;
        self.outputs[id.0] = Some(output);
    }

    pub(super) fn output(&self, id: OperatorId) -> &Output {
        self.outputs[id.0].as_ref().expect("inputs are compiled first")
    }

    /// Whether a later operator would be spared a shuffle by `layout`.
    pub(super) fn is_wanted(&self, id: OperatorId, layout: &Layout) -> bool {
        self.wanted[id.0].iter().any(|key| key.is_grouped_by(&layout.hashed))
    }

    /// The node that emits the output of `id`, before it is added.
    pub(super) fn main_node(&self, id: OperatorId) -> Result<StreamNode, PlanError> {
        let operator = &self.plan[id];
        let emits = operator.kind != OperatorKind::Sink;
        Ok(StreamNode {
            operator: id,
            kind: operator.kind,
            label: operator.label(),
            uid: operator.uid.clone(),
            key: None,
            key_groups: key_groups(self.plan, operator)?,
            chaining: operator.chaining,
            role: Role::Main,
            timing: nutkin_plan::Timing::default(),
            bad_records: operator.bad_records,
            in_loop: self.iterations[id.0].map(|end| self.loop_index(end)),
            choice: Some(Choice {
                pact: operator.task.pact(),
                estimate: self.estimates.output(id).filter(|_| emits),
                key: operator.task.key(InputSide::First).cloned(),
                record: emits.then(|| self.types[&operator.record.id]),
                ..Choice::default()
            }),
        })
    }

    pub(super) fn loop_index(&self, end: OperatorId) -> usize {
        self.loop_ends.binary_search(&end).expect("an iteration has an end")
    }

    /// The edges of one input, with the partitioner that the user chose, or else the default.
    pub(super) fn as_written(
        &self,
        to: &StreamNode,
        side: InputSide,
    ) -> Result<Arrival, PlanError> {
        let mut arrival = self.arrival(to, side, |_, _| ShipStrategy::Forward);
        for feed in &mut arrival.feeds {
            let chosen = self.plan[to.operator].inputs[feed.input].ship;
            feed.ship = ship_strategy(chosen, &self.graph[feed.from], to)?;
        }
        if !arrival.stays() {
            arrival.layout = Layout::default();
        }
        Ok(arrival)
    }

    /// The edges of one input, so that equal keys arrive at one subtask. If `by_hash`, that must be
    /// the subtask which their hash picks, where another input will meet them.
    pub(super) fn partitioned(
        &self,
        to: &StreamNode,
        side: InputSide,
        key: &PlanKey,
        by_hash: bool,
    ) -> Arrival {
        let is_only_edge =
            self.plan[to.operator].inputs.iter().filter(|it| it.side == side).count() == 1;
        let mut arrival = self.arrival(to, side, |from, layout| {
            let is_grouped = key.is_grouped_by(&layout.hashed) || key.is_grouped_by(&layout.ranged);
            let is_in_place = to.parallelism() == 1
                || layout.hashed.contains(key)
                || !by_hash && is_only_edge && is_grouped;
            if is_in_place && from.parallelism() == to.parallelism() {
                ShipStrategy::Forward
            } else {
                ShipStrategy::Hash
            }
        });
        if !arrival.stays() || !is_only_edge {
            arrival.layout = Layout::hashed_by(key);
        }
        arrival
    }

    /// The edges of one input, with the partitioner that `ship` gives for a sender and its layout.
    pub(super) fn arrival(
        &self,
        to: &StreamNode,
        side: InputSide,
        ship: impl Fn(&StreamNode, &Layout) -> ShipStrategy,
    ) -> Arrival {
        let mut arrival = Arrival { feeds: Vec::new(), layout: Layout::default() };
        for (position, input) in self.plan[to.operator].inputs.iter().enumerate() {
            if input.side == side {
                let Output { node: from, layout } = self.output(input.from).clone();
                let layout = layout.across(self.graph[from].key_groups, to.key_groups);
                let ship = ship(&self.graph[from], &layout);
                // The branches of a union interleave, and each may lie in its own way.
                arrival.layout = if arrival.feeds.is_empty() { layout } else { Layout::default() };
                arrival.feeds.push(Feed { from, input: position, side, ship, is_blocking: false });
            }
        }
        arrival
    }

    /// Adds `node`, after a buffer for each edge that needs one.
    pub(super) fn add(
        &mut self,
        node: StreamNode,
        mut feeds: Vec<Feed>,
    ) -> Result<NodeId, PlanError> {
        // An iteration holds back nothing outside it, so what comes from there always completes.
        let waits = feeds.iter().any(|it| {
            it.is_blocking && (node.in_loop.is_none() || self.graph[it.from].in_loop.is_some())
        });
        for feed in feeds.iter_mut().filter(|feed| !feed.is_blocking) {
            let reason = if self.graph[feed.from].in_loop != node.in_loop {
                "the input is the same in every superstep, so it is computed once"
            } else if waits && self.follows_fork[feed.from.0] {
                "holding this input back could hold back the one that must come first, and deadlock"
            } else {
                continue;
            };
            *feed = Feed {
                from: self.buffer(&node, *feed, reason)?,
                ship: ShipStrategy::Forward,
                ..*feed
            };
        }
        Ok(self.connect(node, &feeds))
    }

    fn buffer(
        &mut self,
        reader: &StreamNode,
        feed: Feed,
        reason: &str,
    ) -> Result<NodeId, PlanError> {
        let sender = &self.plan[self.plan[reader.operator].inputs[feed.input].from];
        if !self.types[&sender.record.id].has_codec {
            let (operator, input) = (self.plan[reader.operator].label(), sender.label());
            return Err(PlanError::NoCodec { operator, input, record: sender.record.name });
        }
        let mut buffer = self.helper(reader, Role::Buffer, "Buffer").because(reason);
        buffer.in_loop = self.graph[feed.from].in_loop;
        let buffer = self.connect(buffer, &[feed]);
        let stored = Feed { input: feed.input, ..Feed::blocking(buffer, InputSide::Only, false) };
        Ok(self.connect(self.helper(reader, Role::Replay, "Replay"), &[stored]))
    }

    fn connect(&mut self, node: StreamNode, feeds: &[Feed]) -> NodeId {
        let is_head =
            node.role == Role::Main && self.plan[node.operator].task == Task::IterationHead;
        let in_loop = node.in_loop;
        let to = self.graph.add_node(node);
        self.follows_fork
            .push(feeds.iter().any(|it| !it.is_blocking && self.follows_fork[it.from.0]));
        for &Feed { from, input, side, ship, is_blocking } in feeds {
            let enters_loop = in_loop.is_some() && self.graph[from].in_loop.is_none() && !is_head;
            let mode = match (is_blocking, enters_loop) {
                (false, _) => ExchangeMode::Pipelined,
                (true, false) => ExchangeMode::Blocking,
                (true, true) => ExchangeMode::Cached,
            };
            self.graph.add_edge(StreamEdge {
                from,
                to,
                input,
                side,
                ship,
                mode,
                side_output: None,
            });
        }
        to
    }

    /// A node that does a part of the work of `main`, at its parallelism and in its iteration.
    pub(super) fn helper(&self, main: &StreamNode, role: Role, pact: &'static str) -> StreamNode {
        let key = main.choice.as_ref().and_then(|choice| choice.key.clone());
        StreamNode {
            kind: OperatorKind::Transformation,
            label: format!("{pact} ({})", self.plan[main.operator].name),
            uid: None,
            role,
            choice: Some(Choice { pact, key, ..Choice::default() }),
            ..main.clone()
        }
    }

    /// Whether one input of `id` changes from superstep to superstep.
    pub(super) fn is_dynamic(&self, id: OperatorId, side: InputSide) -> bool {
        self.plan[id]
            .inputs
            .iter()
            .any(|it| it.side == side && self.iterations[it.from.0].is_some())
    }
}

/// Fills in what EXPLAIN says about a node.
pub(super) trait Explain {
    fn driver(self, driver: impl Into<String>) -> Self;
    fn because(self, reason: impl Into<String>) -> Self;
    fn keyed(self, key: Option<&PlanKey>) -> Self;
}

impl Explain for StreamNode {
    fn driver(mut self, driver: impl Into<String>) -> Self {
        self.choice.get_or_insert_default().driver = Some(driver.into());
        self
    }

    fn because(mut self, reason: impl Into<String>) -> Self {
        self.choice.get_or_insert_default().reasons.push(reason.into());
        self
    }

    fn keyed(mut self, key: Option<&PlanKey>) -> Self {
        self.choice.get_or_insert_default().key = key.cloned();
        self
    }
}

/// Gives the reason why an input of `node` needs no shuffle, if it needs none.
pub(super) fn noting_reuse(node: StreamNode, arrival: &Arrival, key: &PlanKey) -> StreamNode {
    if arrival.stays() && node.parallelism() > 1 {
        return node.because(format!("no shuffle: the input is already partitioned by {key}"));
    }
    node
}

/// The key groups of a node that gathers a whole data set.
pub(super) fn one_subtask() -> KeyGroups {
    KeyGroups::new(KeyGroups::default_count(1), 1).expect("one subtask can own every group")
}

/// The partitioner that brings all that `from` emits to one subtask.
pub(super) fn gathering(from: &StreamNode, _: &Layout) -> ShipStrategy {
    if from.parallelism() == 1 { ShipStrategy::Forward } else { ShipStrategy::Global }
}
