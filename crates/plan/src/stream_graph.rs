//! A plan with every parallelism and partitioner decided.

use std::ops::{Index, IndexMut};

use crate::{
    BadRecords, Chaining, Choice, ExchangeMode, InputSide, KeyGroups, OperatorId, OperatorKind,
    Role, ShipStrategy, Timing,
};

/// A node's position in [`StreamGraph::nodes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub usize);

impl NodeId {
    /// The number that JSON, Mermaid and text give the node. It counts from 1, as Flink's does.
    pub fn stage(self) -> usize {
        self.0 + 1
    }
}

/// An edge's position in [`StreamGraph::edges`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EdgeId(pub usize);

/// The operators that will run and the edges between them, with every default filled in.
///
/// Index it with a [`NodeId`] or an [`EdgeId`].
#[derive(Clone, Debug, Default)]
pub struct StreamGraph {
    nodes: Vec<StreamNode>,
    edges: Vec<StreamEdge>,
    inputs: Vec<Vec<EdgeId>>,
    outputs: Vec<Vec<EdgeId>>,
    /// The iterations of a batch job.
    pub loops: Vec<Loop>,
}

/// An iteration. Its nodes run once per superstep, and all finish before any starts again. What goes
/// round is no edge: `next` leaves it for `head`.
#[derive(Clone, Copy, Debug)]
pub struct Loop {
    /// The most supersteps.
    pub supersteps: usize,
    /// Stores what goes round first. No superstep starts before it has finished.
    pub initial: NodeId,
    /// Takes in the solution set of a delta iteration. No superstep starts before it has finished.
    pub solution: Option<NodeId>,
    /// Emits what goes round.
    pub head: NodeId,
    /// Stores what goes round.
    pub next: NodeId,
    /// The iteration ends after a superstep in which this node gets no record.
    pub until_empty: Option<NodeId>,
    /// Emits the result, after the iteration.
    pub result: NodeId,
}

/// An operator of a [`StreamGraph`].
#[derive(Clone, Debug)]
pub struct StreamNode {
    /// The operator of the plan that it runs.
    pub operator: OperatorId,
    /// Its role in the job.
    pub kind: OperatorKind,
    /// What plans, results and errors call it.
    pub label: String,
    /// The identity that the user gave it.
    pub uid: Option<String>,
    /// The key of its hashed inputs in a streaming job, if that has a name.
    pub key: Option<crate::PlanKey>,
    /// Its parallelism and max parallelism.
    pub key_groups: KeyGroups,
    /// Whether it may share a thread with its neighbours.
    pub chaining: Chaining,
    /// Which part of the operator's work it does.
    pub role: Role,
    /// The position in [`StreamGraph::loops`] of the iteration in which it runs.
    pub in_loop: Option<usize>,
    /// What the batch optimizer has to say about it.
    pub choice: Option<Choice>,
    /// What travels beside its records.
    pub timing: Timing,
    /// What becomes of records that fail in it.
    pub bad_records: BadRecords,
}

impl StreamNode {
    /// The number of its subtasks.
    pub fn parallelism(&self) -> usize {
        self.key_groups.parallelism()
    }
}

/// An edge of a [`StreamGraph`].
#[derive(Clone, Copy, Debug)]
pub struct StreamEdge {
    /// The sender.
    pub from: NodeId,
    /// The receiver.
    pub to: NodeId,
    /// Its position among the inputs of the receiver's operator in the plan.
    pub input: usize,
    /// Which of the receiver's inputs it feeds.
    pub side: InputSide,
    /// Its partitioner.
    pub ship: ShipStrategy,
    /// When the receiver gets its input.
    pub mode: ExchangeMode,
    /// The name of the sender's side output that it carries, if not the main output.
    pub side_output: Option<&'static str>,
}

impl StreamEdge {
    /// Whether it is broadcast to an operator's second input, whose records are taken only to steer the first.
    pub fn steers(&self) -> bool {
        self.side == InputSide::Second && self.ship == ShipStrategy::Broadcast
    }
}

impl StreamGraph {
    /// Adds a node without edges.
    pub fn add_node(&mut self, node: StreamNode) -> NodeId {
        self.nodes.push(node);
        self.inputs.push(Vec::new());
        self.outputs.push(Vec::new());
        NodeId(self.nodes.len() - 1)
    }

    /// Adds an edge.
    ///
    /// # Panics
    /// Unless it leads from one node of the graph to a later one.
    pub fn add_edge(&mut self, edge: StreamEdge) {
        assert!(edge.from < edge.to, "edges lead to later nodes");
        let id = EdgeId(self.edges.len());
        self.inputs[edge.to.0].push(id);
        self.outputs[edge.from.0].push(id);
        self.edges.push(edge);
    }

    /// Every node, each after the nodes that it reads.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = (NodeId, &StreamNode)> {
        self.nodes.iter().enumerate().map(|(index, node)| (NodeId(index), node))
    }

    /// Every edge.
    pub fn edges(&self) -> impl ExactSizeIterator<Item = (EdgeId, &StreamEdge)> {
        self.edges.iter().enumerate().map(|(index, edge)| (EdgeId(index), edge))
    }

    /// The stage of `node`, if another has the same label.
    pub fn namesake_stage(&self, node: NodeId) -> Option<usize> {
        self.nodes()
            .any(|(id, other)| id != node && other.label == self[node].label)
            .then(|| node.stage())
    }

    /// The edges into `node`.
    pub fn inputs(&self, node: NodeId) -> &[EdgeId] {
        &self.inputs[node.0]
    }

    /// The edges out of `node`.
    pub fn outputs(&self, node: NodeId) -> &[EdgeId] {
        &self.outputs[node.0]
    }

    /// Those of `edges` whose records pass a channel or a call.
    pub fn pipelined<'a>(&'a self, edges: &'a [EdgeId]) -> impl Iterator<Item = EdgeId> + 'a {
        edges.iter().copied().filter(|&edge| self[edge].mode == ExchangeMode::Pipelined)
    }
}

impl Index<NodeId> for StreamGraph {
    type Output = StreamNode;

    fn index(&self, id: NodeId) -> &StreamNode {
        &self.nodes[id.0]
    }
}

impl IndexMut<NodeId> for StreamGraph {
    fn index_mut(&mut self, id: NodeId) -> &mut StreamNode {
        &mut self.nodes[id.0]
    }
}

impl Index<EdgeId> for StreamGraph {
    type Output = StreamEdge;

    fn index(&self, id: EdgeId) -> &StreamEdge {
        &self.edges[id.0]
    }
}
