//! What there is to show of a graph, whichever kind it is.

use crate::{
    ChainBreak, Choice, ExchangeMode, Input, InputSide, JobGraph, JobVertex, OperatorKind, Plan,
    ShipStrategy, Task,
};

pub(super) struct Diagram<'a> {
    pub(super) is_batch: bool,
    /// Each after its inputs. A node's stage is its position plus one.
    pub(super) nodes: Vec<Node<'a>>,
    /// `None` before the optimizer has run.
    pub(super) chains: Option<&'a [JobVertex]>,
}

pub(super) struct Node<'a> {
    pub(super) kind: OperatorKind,
    pub(super) label: String,
    pub(super) uid: Option<&'a str>,
    pub(super) key: Option<&'a crate::PlanKey>,
    pub(super) parallelism: usize,
    pub(super) choice: Option<Choice>,
    pub(super) inputs: Vec<Edge>,
    /// The position of the node that closes the iteration in which this one runs.
    pub(super) iteration: Option<usize>,
    /// If it closes an iteration, the positions of what goes round and of its next value.
    pub(super) closes: Option<(usize, usize)>,
}

pub(super) struct Edge {
    pub(super) from: usize,
    pub(super) side: InputSide,
    pub(super) ship: Option<ShipStrategy>,
    pub(super) mode: ExchangeMode,
    pub(super) chain_break: Option<ChainBreak>,
    pub(super) side_output: Option<&'static str>,
}

impl Node<'_> {
    /// Flink's word for the kind of a node of a streaming plan.
    pub(super) fn class(&self) -> &'static str {
        match self.kind {
            OperatorKind::Source | OperatorKind::SerialSource => "Data Source",
            OperatorKind::Transformation | OperatorKind::Combiner => "Operator",
            OperatorKind::Sink => "Data Sink",
        }
    }
}

impl<'a> From<&'a JobGraph> for Diagram<'a> {
    fn from(job: &'a JobGraph) -> Self {
        let graph = job.stream_graph();
        let nodes = graph.nodes().map(|(id, node)| {
            let inputs = graph.inputs(id).iter().map(|&id| {
                let (edge, chain_break) = (graph[id], job.chain_break(id));
                Edge {
                    from: edge.from.0,
                    side: edge.side,
                    ship: Some(edge.ship),
                    mode: edge.mode,
                    chain_break,
                    side_output: edge.side_output,
                }
            });
            let closed = graph.loops.iter().find(|it| it.result == id);
            Node {
                kind: node.kind,
                label: node.label.clone(),
                uid: node.uid.as_deref(),
                key: node.key.as_ref(),
                parallelism: node.parallelism(),
                choice: node.choice.clone(),
                inputs: inputs.collect(),
                iteration: node.in_loop.map(|index| graph.loops[index].result.0),
                closes: closed.map(|it| (it.head.0, it.next.0)),
            }
        });
        let is_batch = graph.nodes().any(|(_, node)| node.choice.is_some());
        Self { is_batch, nodes: nodes.collect(), chains: Some(job.vertices()) }
    }
}

impl<'a> From<&'a Plan> for Diagram<'a> {
    fn from(plan: &'a Plan) -> Self {
        let shown = if plan.is_batch {
            plan.reachable()
        } else {
            plan.operators().map(|(id, _)| id).collect()
        };
        let position = |id| shown.binary_search(&id).expect("what is read is shown");
        let (iterations, types) = (plan.iterations(), plan.record_types());
        let nodes = shown.iter().map(|&id| {
            let operator = &plan[id];
            let on = |side| {
                operator.inputs.iter().find(|it| it.side == side).map(|it| position(it.from))
            };
            let inputs =
                operator.inputs.iter().filter(|input| input.side != InputSide::Iteration).map(
                    |input| {
                        let (from, mode) = (position(input.from), ExchangeMode::Pipelined);
                        let Input { side, ship, side_output, .. } = *input;
                        Edge { from, side, ship, mode, chain_break: None, side_output }
                    },
                );
            let is_serial =
                operator.kind == OperatorKind::SerialSource || operator.task == Task::BroadcastSet;
            let record = types
                .get(&operator.record.id)
                .copied()
                .filter(|_| operator.kind != OperatorKind::Sink);
            let key = operator.task.key(InputSide::First).cloned();
            Node {
                kind: operator.kind,
                label: operator.label(),
                uid: operator.uid.as_deref(),
                key: operator.key.as_ref(),
                parallelism: operator.parallelism.unwrap_or(if is_serial {
                    1
                } else {
                    plan.parallelism
                }),
                choice: plan.is_batch.then(|| Choice {
                    pact: operator.task.pact(),
                    key,
                    record,
                    ..Choice::default()
                }),
                inputs: inputs.collect(),
                iteration: iterations[id.0].map(position),
                closes: on(InputSide::Iteration).zip(on(InputSide::First)),
            }
        });
        Self { is_batch: plan.is_batch, nodes: nodes.collect(), chains: None }
    }
}
