//! Execution plan JSON and chains.

use std::collections::HashMap;

use nutkin::plan::{InputSide, JobGraph};
use nutkin_tests::reference::{files, parse, read};
use serde_json::{Value, json};

use crate::program::Program;

#[test]
fn plans_and_chains() {
    let mut compared = 0;
    for path in files("plans/stream", |name| name.ends_with(".program.json")) {
        let program: Program = parse(&read(&path));
        let sibling = |ending| {
            parse::<Value>(&read(
                &path.with_extension("").with_extension("").with_added_extension(ending),
            ))
        };
        let (mut flinks_plan, mut flinks_chains) = (sibling("json"), sibling("chains.json"));
        let job = program.build().unwrap().env.execution_plan().unwrap();
        let plan: Value = parse(&job.to_json());

        // Exception: ids need not be Flink's. The nodes are listed in the same order.
        let ours: HashMap<_, _> = ids(&flinks_plan).zip(ids(&plan)).collect();
        renumber(&mut flinks_plan, &ours, false);
        renumber(&mut flinks_chains, &ours, false);
        without_java_classes(&mut flinks_plan, &mut flinks_chains);
        assert_eq!(plan, flinks_plan, "{}", path.display());
        assert_eq!(
            with_sorted_inputs(chains(&job)),
            with_sorted_inputs(flinks_chains),
            "{}",
            path.display()
        );
        compared += 1;
    }
    assert!(compared > 0);
}

/// Exception: a window's label is its name, or `Window` if it has none. Flink's lists Java classes.
fn without_java_classes(plan: &mut Value, chains: &mut Value) {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    for node in plan["nodes"].as_array_mut().unwrap() {
        let (label, contents) = (text(&node["type"]), text(&node["contents"]));
        if contents.starts_with("Window(") || contents.starts_with("TriggerWindow(") {
            if label.contains("Window") && contents.contains(&label) {
                *chains = parse(&chains.to_string().replace(&label, "Window"));
                node["type"] = json!("Window");
            }
            node["contents"] = node["type"].clone();
        }
    }
}

fn ids(plan: &Value) -> impl Iterator<Item = u64> {
    plan["nodes"].as_array().unwrap().iter().map(|node| node["id"].as_u64().unwrap())
}

fn renumber(value: &mut Value, ids: &HashMap<u64, u64>, is_id: bool) {
    match value {
        Value::Number(id) if is_id => *value = json!(ids.get(&id.as_u64().unwrap())),
        Value::Array(items) => items.iter_mut().for_each(|item| renumber(item, ids, is_id)),
        Value::Object(fields) => {
            for (name, field) in fields {
                renumber(field, ids, ["id", "head", "nodes"].contains(&name.as_str()));
            }
        }
        _ => {}
    }
}

fn with_sorted_inputs(mut chains: Value) -> Value {
    for vertex in chains["vertices"].as_array_mut().unwrap() {
        vertex["inputs"].as_array_mut().unwrap().sort_by_key(Value::to_string);
    }
    chains
}

/// The job's vertices in the shape of `NAME.chains.json`.
fn chains(job: &JobGraph) -> Value {
    let graph = job.stream_graph();
    let vertices = job.vertices().iter().map(|vertex| {
        let inputs = graph.inputs(vertex.head()).iter().map(|&edge| {
            let edge = graph[edge];
            let sender = job.vertices().iter().find(|it| it.nodes.contains(&edge.from)).unwrap();
            json!({
                "head": sender.head().stage(),
                "ship": edge.ship.to_string(),
                "pattern": if edge.ship.is_pointwise() { "POINTWISE" } else { "ALL_TO_ALL" },
                "input": match edge.side {
                    InputSide::First => 1,
                    InputSide::Second => 2,
                    _ => 0,
                },
            })
        });
        json!({
            "head": vertex.head().stage(),
            "name": vertex.name,
            "nodes": vertex.nodes.iter().map(|node| node.stage()).collect::<Vec<_>>(),
            "operators": vertex.nodes.iter().map(|&node| &graph[node].label).collect::<Vec<_>>(),
            "parallelism": vertex.parallelism,
            "inputs": inputs.collect::<Vec<_>>(),
        })
    });
    json!({ "vertices": vertices.collect::<Vec<_>>() })
}
