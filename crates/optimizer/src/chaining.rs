//! Which edges become a function call instead of a channel.

use nutkin_plan::{
    ChainBreak, Chaining, ExchangeMode, JobGraph, MAX_CHAIN_LENGTH, ShipStrategy, StreamEdge,
    StreamGraph,
};

pub(crate) fn chain(graph: StreamGraph, enabled: bool) -> JobGraph {
    let mut breaks = vec![None; graph.edges().len()];
    let mut chain_length_at = vec![1; graph.nodes().len()];
    for (node, _) in graph.nodes() {
        for &id in graph.inputs(node) {
            let length = chain_length_at[graph[id].from.0];
            breaks[id.0] = chain_break(&graph, &graph[id])
                .or((!enabled).then_some(ChainBreak::DisabledForJob))
                .or((length == MAX_CHAIN_LENGTH).then_some(ChainBreak::ChainTooLong));
            if breaks[id.0].is_none() {
                chain_length_at[node.0] = length + 1;
            }
        }
    }
    JobGraph::new(graph, breaks)
}

/// The first of Flink's rules that forbids chaining `edge`.
fn chain_break(graph: &StreamGraph, edge: &StreamEdge) -> Option<ChainBreak> {
    let (from, to) = (&graph[edge.from], &graph[edge.to]);
    let inputs = graph.pipelined(graph.inputs(edge.to)).count();
    if edge.mode != ExchangeMode::Pipelined {
        Some(ChainBreak::Blocking)
    } else if from.parallelism() != to.parallelism() {
        Some(ChainBreak::ParallelismDiffers { from: from.parallelism(), to: to.parallelism() })
    } else if edge.ship != ShipStrategy::Forward {
        Some(ChainBreak::Repartitioned(edge.ship))
    } else if inputs > 1 {
        Some(ChainBreak::SeveralInputs(inputs))
    } else {
        match (from.chaining, to.chaining) {
            (_, Chaining::Disabled) => Some(ChainBreak::DisabledByReceiver),
            (_, Chaining::StartsChain) => Some(ChainBreak::NewChain),
            (Chaining::Disabled, _) => Some(ChainBreak::DisabledBySender),
            _ => None,
        }
    }
}
