use serde::Serialize;
use serde_json::{Value, json};

use super::diagram::{Diagram, Edge, Node};
use crate::{ExchangeMode, InputSide, OperatorKind, ShipStrategy};

#[derive(Serialize)]
struct Document<'a> {
    nodes: Vec<JsonNode<'a>>,
}

#[derive(Serialize)]
struct JsonNode<'a> {
    id: usize,
    r#type: &'a str,
    pact: &'static str,
    contents: &'a str,
    /// A number in a streaming plan, and a string in a batch plan.
    parallelism: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    predecessors: Vec<Predecessor>,
    /// The fields that only a batch plan has.
    #[serde(flatten)]
    details: serde_json::Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    step_function: Vec<JsonNode<'a>>,
}

#[derive(Serialize)]
struct Predecessor {
    id: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    ship_strategy: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    side: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exchange_mode: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temp_mode: Option<&'static str>,
}

impl Diagram<'_> {
    pub(super) fn to_json(&self) -> String {
        let mut nodes = self.json_nodes(None);
        if !self.is_batch {
            nodes.sort_by_key(|node| self.nodes[node.id - 1].kind == OperatorKind::Sink);
        }
        serde_json::to_string_pretty(&Document { nodes })
            .expect("strings and numbers always serialize")
    }

    fn json_nodes(&self, iteration: Option<usize>) -> Vec<JsonNode<'_>> {
        let nodes = self.nodes.iter().enumerate().filter(|(_, node)| node.iteration == iteration);
        nodes.map(|(position, node)| self.json_node(position, node)).collect()
    }

    fn json_node<'a>(&'a self, position: usize, node: &'a Node) -> JsonNode<'a> {
        let mut json = JsonNode {
            id: position + 1,
            r#type: &node.label,
            pact: node.class(),
            contents: &node.label,
            parallelism: node.parallelism.into(),
            predecessors: node.inputs.iter().map(|edge| predecessor(node, edge)).collect(),
            details: serde_json::Map::new(),
            step_function: Vec::new(),
        };
        let Some(choice) = &node.choice else { return json };
        json.parallelism = node.parallelism.to_string().into();
        (json.r#type, json.pact) = match node.kind {
            OperatorKind::Source | OperatorKind::SerialSource => ("source", json.pact),
            OperatorKind::Sink => ("sink", json.pact),
            OperatorKind::Transformation | OperatorKind::Combiner => ("pact", choice.pact),
        };
        let mut detail = |name: &str, value: Value| {
            if !value.is_null() {
                json.details.insert(name.to_owned(), value);
            }
        };
        detail("driver_strategy", json!(choice.driver));
        detail("record_type", json!(choice.record.map(|record| record.name)));
        detail("reasons", json!((!choice.reasons.is_empty()).then_some(&choice.reasons)));
        let estimates = choice.estimate.map(|estimate| {
            [("Est. Output Size", estimate.bytes), ("Est. Cardinality", estimate.records)]
                .map(|(name, value)| json!({ "name": name, "value": format!("{value:.0}") }))
        });
        detail("estimates", json!(estimates));
        if let Some((head, next)) = node.closes {
            let (kind, name) = match choice.pact {
                "Bulk Iteration" => ("bulk_iteration", "partial_solution"),
                _ => ("workset_iteration", "workset"),
            };
            detail(name, json!(head + 1));
            detail(&format!("next_{name}"), json!(next + 1));
            (json.r#type, json.step_function) = (kind, self.json_nodes(Some(position)));
        }
        json
    }
}

fn predecessor(node: &Node, edge: &Edge) -> Predecessor {
    let id = edge.from + 1;
    let Some(choice) = &node.choice else {
        // Flink writes `second` for every edge of a streaming plan.
        let ship_strategy = edge.ship.map(|ship| ship.to_string());
        return Predecessor {
            id,
            ship_strategy,
            side: Some("second"),
            exchange_mode: None,
            temp_mode: None,
        };
    };
    let on_key = choice.key.as_ref().map(|key| format!(" on {key}")).unwrap_or_default();
    let ship_strategy = edge.ship.map(|ship| match ship {
        ShipStrategy::Forward => "Forward".to_owned(),
        ShipStrategy::Broadcast => "Broadcast".to_owned(),
        ShipStrategy::Hash => format!("Hash Partition{on_key}"),
        ShipStrategy::Range => format!("Range Partition{on_key}"),
        ShipStrategy::Custom => "Custom Partition".to_owned(),
        ShipStrategy::Global => "Global".to_owned(),
        ShipStrategy::Rebalance | ShipStrategy::Rescale | ShipStrategy::Shuffle => {
            "Rebalance".to_owned()
        }
    });
    let side = match edge.side {
        InputSide::First => Some("first"),
        InputSide::Second => Some("second"),
        _ => None,
    };
    let mode = if edge.mode == ExchangeMode::Pipelined { "PIPELINED" } else { "BATCH" };
    let temp_mode = (edge.mode == ExchangeMode::Cached).then_some("CACHED");
    Predecessor { id, exchange_mode: edge.ship.and(Some(mode)), ship_strategy, side, temp_mode }
}
