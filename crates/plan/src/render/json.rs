use serde::Serialize;

use crate::{JobGraph, OperatorKind};

#[derive(Serialize)]
struct Document<'a> {
    nodes: Vec<Node<'a>>,
}

#[derive(Serialize)]
struct Node<'a> {
    id: usize,
    r#type: &'a str,
    pact: &'static str,
    contents: &'a str,
    parallelism: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    predecessors: Vec<Predecessor>,
}

#[derive(Serialize)]
struct Predecessor {
    id: usize,
    ship_strategy: String,
    side: &'static str,
}

impl JobGraph {
    /// The JSON of Flink's `getExecutionPlan()`, which Flink's plan visualizers draw.
    pub fn to_json(&self) -> String {
        let graph = self.stream_graph();
        let mut nodes: Vec<_> = graph.nodes().collect();
        nodes.sort_by_key(|(_, node)| node.kind == OperatorKind::Sink);
        let predecessor = |&edge| {
            let edge: &crate::StreamEdge = &graph[edge];
            // Flink writes `second` for every edge of a streaming plan.
            let side = "second";
            Predecessor { id: edge.from.stage(), ship_strategy: edge.ship.to_string(), side }
        };
        let nodes = nodes.into_iter().map(|(id, node)| Node {
            id: id.stage(),
            r#type: &node.label,
            pact: super::pact(node.kind),
            contents: &node.label,
            parallelism: node.parallelism(),
            predecessors: graph.inputs(id).iter().map(predecessor).collect(),
        });
        serde_json::to_string_pretty(&Document { nodes: nodes.collect() })
            .expect("strings and numbers always serialize")
    }
}
