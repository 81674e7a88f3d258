//! Compares the optimizer's choices with those of Flink's DataSet optimizer.
//!
//! It reads every case under `$FLINK_REFERENCE_DIR`, or else under the project's copy. Where nutkin
//! differs on purpose, a comment that starts with "Exception" gives the rule.

mod program;

use std::collections::HashMap;

use nutkin::BatchEnvironment;
use nutkin::plan::{ExchangeMode, InputSide, OperatorKind, Role, ShipStrategy, StreamGraph};
use nutkin_tests::reference::{cases, files, parse, read};
use program::Program;
use serde::Deserialize;
use serde_json::Value;

/// Flink plans for task managers with a few gigabytes, and the cases have inputs of ten.
const MEMORY_BUDGET: usize = 4 << 30;

/// The nodes of Flink's plan, with those of loop bodies.
fn flinks_nodes(nodes: &Value) -> Vec<&Value> {
    let nodes = nodes.as_array().into_iter().flatten();
    nodes.flat_map(|node| [vec![node], flinks_nodes(&node["step_function"])].concat()).collect()
}

/// The edges on which records change subtasks. Flink calls one that gathers them "Forward".
fn flinks_shuffles(nodes: &[&Value]) -> usize {
    let parallelism: HashMap<_, _> =
        nodes.iter().map(|node| (&node["id"], &node["parallelism"])).collect();
    let moves = |node: &Value, edge: &Value| {
        edge["ship_strategy"] != "Forward" || parallelism[&edge["id"]] != &node["parallelism"]
    };
    let of = |node: &Value| {
        node["predecessors"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|edge| moves(node, edge))
            .count()
    };
    nodes.iter().map(|node| of(node)).sum()
}

/// Exception: the records of a serial source are spread at once, where Flink's `flatMap` would stay serial.
fn shuffles(graph: &StreamGraph) -> usize {
    let spreads = |edge: &nutkin::plan::StreamEdge| {
        edge.ship == ShipStrategy::Rebalance && graph[edge.from].kind == OperatorKind::SerialSource
    };
    graph
        .edges()
        .filter(|(_, it)| {
            it.mode == ExchangeMode::Pipelined && it.ship != ShipStrategy::Forward && !spreads(it)
        })
        .count()
}

/// The side that the join `name` builds, and whether all its subtasks share that.
fn join_choice(graph: &StreamGraph, name: &str) -> (InputSide, bool) {
    let (id, node) = graph.nodes().find(|(_, node)| node.label == name).unwrap();
    let Role::Probe { built } = node.role else { panic!("{name} is no join") };
    (built, graph.inputs(id).iter().any(|&edge| graph[edge].ship == ShipStrategy::Broadcast))
}

#[test]
fn no_more_shuffles_than_flink_and_the_same_lopsided_joins() {
    for path in files("plans/batch", |name| name.ends_with(".program.json")) {
        println!("{}", path.display());
        let (description, env) =
            (parse::<Value>(&read(&path)), parse::<Program>(&read(&path)).build(MEMORY_BUDGET));
        let flinks: Value = parse(&read(&path.with_extension("").with_extension("json")));
        let (nodes, plan) = (flinks_nodes(&flinks["nodes"]), env.execution_plan().unwrap());
        let graph = plan.stream_graph();
        assert!(
            shuffles(graph) <= flinks_shuffles(&nodes),
            "Flink has {}\n{plan}",
            flinks_shuffles(&nodes)
        );

        for step in description["steps"].as_array().unwrap() {
            let name = step["id"].as_str().unwrap();
            let Some(join) = nodes.iter().find(|it| it["contents"] == name && it["pact"] == "Join")
            else {
                continue;
            };
            let broadcast = join["predecessors"]
                .as_array()
                .unwrap()
                .iter()
                .find(|it| it["ship_strategy"] == "Broadcast");
            let size = |edge: &Value| {
                let source = nodes.iter().find(|it| it["id"] == edge["id"]).unwrap();
                let step = description["steps"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .find(|it| it["id"] == source["contents"]);
                step.and_then(|step| step["options"]["bytes"].as_f64())
            };
            let sizes = size(&join["predecessors"][0]).zip(size(&join["predecessors"][1]));
            let is_lopsided = sizes.is_some_and(|(a, b)| a.max(b) >= 1000.0 * a.min(b));
            // Exception: other joins follow the costs of shared memory.
            if let Some(edge) = broadcast
                .filter(|_| (is_lopsided || step["op"] != "join") && join["parallelism"] != "1")
            {
                let side =
                    if edge["side"] == "first" { InputSide::First } else { InputSide::Second };
                assert_eq!(join_choice(graph, name), (side, true), "{plan}");
            }
        }
        nutkin_tests::run(&env).unwrap();
    }
}

#[derive(Debug, Deserialize)]
struct JoinCase {
    left: Option<u64>,
    right: Option<u64>,
    parallelism: usize,
    ship: [String; 2],
    build: String,
}

/// Exception: sending a record to a thread is cheaper than to a machine, so between lopsided and alike
/// the choice may differ. With one subtask there is nothing to share.
#[test]
fn joins_build_flinks_side_and_share_it_when_lopsided() {
    for case in cases::<JoinCase>("plans", "batch-join-sizes") {
        let env = BatchEnvironment::new()
            .with_parallelism(case.parallelism)
            .with_memory_budget(usize::MAX);
        let [left, right] = [case.left, case.right].map(|bytes| {
            let source = env.from_parallel_iter(|_| [0u64]);
            bytes
                .into_iter()
                .fold(source, |it, bytes| it.estimated_bytes(bytes).estimated_records(bytes / 100))
        });
        left.key_by(|n| *n).join(right.key_by(|n| *n), |_, _| ()).for_each(drop);

        let (built, is_shared) = join_choice(env.execution_plan().unwrap().stream_graph(), "Join");
        assert_eq!(built == InputSide::First, case.build == "left", "{case:?}");
        let flink_broadcasts = case.ship.contains(&"broadcast".to_owned());
        let is_lopsided =
            case.left.zip(case.right).is_some_and(|(a, b)| a.max(b) >= 1000 * a.min(b));
        assert!(is_shared == flink_broadcasts || !is_lopsided || case.parallelism == 1, "{case:?}");
        let are_alike_or_unknown =
            case.left.zip(case.right).is_none_or(|(a, b)| a.max(b) <= 2 * a.min(b));
        assert!(!(is_shared && are_alike_or_unknown), "{case:?}");
    }
}
