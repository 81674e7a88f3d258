//! A stream graph cut into chains.

use std::fmt;

use crate::{EdgeId, NodeId, OperatorKind, Plan, ShipStrategy, StreamGraph, StreamNode};

/// The most operators that a record passes in one chain. Each is a nested call on one stack.
pub const MAX_CHAIN_LENGTH: usize = 256;

/// A [`StreamGraph`] cut into chains: what the runtime starts, and what plans show.
///
/// See [`to_json`](Self::to_json), [`to_mermaid`](Self::to_mermaid) and
/// [`to_text`](Self::to_text), which is also its `Display` form.
#[derive(Clone, Debug)]
pub struct JobGraph {
    graph: StreamGraph,
    chain_breaks: Vec<Option<ChainBreak>>,
    vertices: Vec<JobVertex>,
}

/// A chain: operators that run on one thread per subtask, and pass records by calling each other.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobVertex {
    /// Its name as Flink spells it, such as `Source: in -> Map -> (Sink: a, Sink: b)`.
    pub name: String,
    /// Its nodes, each after its input.
    pub nodes: Vec<NodeId>,
    /// The number of its subtasks.
    pub parallelism: usize,
}

impl JobVertex {
    /// The first node, which is a source or reads from other vertices.
    pub fn head(&self) -> NodeId {
        self.nodes[0]
    }
}

/// Why the two ends of an edge run on different threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChainBreak {
    /// The receiver starts when the sender has finished.
    Blocking,
    /// The ends have different numbers of subtasks.
    ParallelismDiffers {
        /// The sender's parallelism.
        from: usize,
        /// The receiver's parallelism.
        to: usize,
    },
    /// The partitioner is not FORWARD.
    Repartitioned(ShipStrategy),
    /// The receiver reads this many edges.
    SeveralInputs(usize),
    /// The job turns chaining off.
    DisabledForJob,
    /// The sender turns chaining off.
    DisabledBySender,
    /// The receiver turns chaining off.
    DisabledByReceiver,
    /// The receiver starts a new chain.
    NewChain,
    /// The chain has reached [`MAX_CHAIN_LENGTH`].
    ChainTooLong,
}

impl fmt::Display for ChainBreak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Blocking => f.write_str("this operator starts when that input is complete"),
            Self::ParallelismDiffers { from, to } => {
                write!(f, "parallelism changes from {from} to {to}")
            }
            Self::Repartitioned(ship) => write!(f, "{ship} moves records between subtasks"),
            Self::SeveralInputs(edges) => write!(f, "this operator reads {edges} streams"),
            Self::DisabledForJob => f.write_str("chaining is disabled for the job"),
            Self::DisabledBySender => f.write_str("its input calls disable_chaining"),
            Self::DisabledByReceiver => f.write_str("this operator calls disable_chaining"),
            Self::NewChain => f.write_str("this operator calls start_new_chain"),
            Self::ChainTooLong => write!(f, "a chain holds at most {MAX_CHAIN_LENGTH} operators"),
        }
    }
}

impl JobGraph {
    /// Chains every edge of `graph` whose entry in `chain_breaks` is `None`.
    ///
    /// # Panics
    /// Unless there is one entry per edge.
    pub fn new(graph: StreamGraph, chain_breaks: Vec<Option<ChainBreak>>) -> Self {
        assert_eq!(chain_breaks.len(), graph.edges().len(), "one entry per edge");
        let mut job = Self { graph, chain_breaks, vertices: Vec::new() };
        let is_head = |&node: &NodeId| !job.graph.inputs(node).iter().any(|&e| job.is_chained(e));
        let heads = job.graph.nodes().map(|(id, _)| id).filter(is_head);
        job.vertices = heads.map(|head| job.vertex_from(head)).collect();
        job
    }

    /// The nodes and edges.
    pub fn stream_graph(&self) -> &StreamGraph {
        &self.graph
    }

    /// The chains, each after the chains that it reads.
    pub fn vertices(&self) -> &[JobVertex] {
        &self.vertices
    }

    /// Why `edge` is not chained, or `None` if it is.
    pub fn chain_break(&self, edge: EdgeId) -> Option<ChainBreak> {
        self.chain_breaks[edge.0]
    }

    /// Whether both ends of `edge` run on one thread.
    pub fn is_chained(&self, edge: EdgeId) -> bool {
        self.chain_break(edge).is_none()
    }

    fn vertex_from(&self, head: NodeId) -> JobVertex {
        let parallelism = self.graph[head].parallelism();
        let mut vertex = JobVertex { name: String::new(), nodes: Vec::new(), parallelism };
        self.extend(&mut vertex, head);
        vertex.nodes.sort_unstable();
        vertex
    }

    fn extend(&self, vertex: &mut JobVertex, node: NodeId) {
        vertex.nodes.push(node);
        vertex.name.push_str(&self.graph[node].label);
        let chained: Vec<_> =
            self.graph.outputs(node).iter().filter(|&&edge| self.is_chained(edge)).collect();
        let (open, close) = match chained.len() {
            0 => return,
            1 => (" -> ", ""),
            _ => (" -> (", ")"),
        };
        for (index, &edge) in chained.into_iter().enumerate() {
            vertex.name.push_str(if index == 0 { open } else { ", " });
            self.extend(vertex, self.graph[edge].to);
        }
        vertex.name.push_str(close);
    }
}

/// A batch plan with every strategy chosen.
#[derive(Clone, Debug)]
pub struct OptimizedPlan {
    original: Plan,
    job: JobGraph,
}

impl OptimizedPlan {
    /// `job` must have been made from `original`.
    pub fn new(original: Plan, job: JobGraph) -> Self {
        Self { original, job }
    }

    /// The program that it was made from.
    pub fn original(&self) -> &Plan {
        &self.original
    }

    /// Every node, each after those that it reads.
    pub fn nodes(&self) -> impl Iterator<Item = (NodeId, &StreamNode)> {
        self.job.graph.nodes()
    }

    /// The nodes that read the job's inputs.
    pub fn data_sources(&self) -> impl Iterator<Item = (NodeId, &StreamNode)> {
        self.nodes().filter(|(_, node)| node.kind.is_source())
    }

    /// The nodes that take the job's results.
    pub fn data_sinks(&self) -> impl Iterator<Item = (NodeId, &StreamNode)> {
        self.nodes().filter(|(_, node)| node.kind == OperatorKind::Sink)
    }

    /// The nodes cut into chains, which can be run and rendered.
    pub fn job_graph(&self) -> &JobGraph {
        &self.job
    }

    /// Like [`job_graph`](Self::job_graph), by value.
    pub fn into_job_graph(self) -> JobGraph {
        self.job
    }
}
