//! Who receives what, and which programs are refused.

use std::collections::HashMap;

use nutkin::Error;
use nutkin::plan::{NodeId, PlanError, ShipStrategy, StreamGraph};
use nutkin_tests::{run, sorted};
use serde::Deserialize;

use crate::program::{DoesNotCompile, KeySpec, Program, Record};

#[derive(Debug, Deserialize)]
struct Case {
    name: String,
    program: Program,
    ship: Option<Vec<String>>,
    matrix: Option<Vec<Vec<usize>>>,
    error: Option<Refusal>,
    invariant: Option<Invariant>,
    total: Option<usize>,
}

#[derive(Debug, Deserialize)]
struct Refusal {
    phase: Phase,
    cause: String,
}

#[derive(Debug, Deserialize, PartialEq, PartialOrd)]
#[serde(rename_all = "lowercase")]
enum Phase {
    Build,
    Plan,
    Run,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Invariant {
    Cycle,
    Uniform,
}

#[test]
fn partitioners() {
    for case in nutkin_tests::reference::cases::<Case>("routing", "partitioners") {
        println!("{}", case.name);
        match (check(&case), &case.error) {
            (Ok(()), None) => {}
            // Exception: nutkin may refuse earlier than Flink does.
            (Err((phase, words)), Some(flink)) => {
                assert!(
                    phase <= flink.phase && flink.cause.contains(words),
                    "{phase:?} {words}: {flink:?}"
                );
            }
            (ours, flinks) => panic!("{}: nutkin gives {ours:?}, and Flink {flinks:?}", case.name),
        }
    }
}

/// The words with which Flink reports the same mistake.
fn flinks_words(error: &Error) -> &'static str {
    match error {
        Error::Plan(PlanError::ForwardChangesParallelism { .. }) => {
            "does not allow change of parallelism"
        }
        Error::Plan(PlanError::AboveMaxParallelism { .. }) => "higher than the max parallelism",
        Error::Plan(PlanError::NotParallel { .. } | PlanError::OutOfRange { .. }) => "arallelism",
        Error::Plan(PlanError::Empty) => "No operators",
        Error::Failed(failure) if failure.cause.to_string().contains("picked channel") => {
            "out of bounds"
        }
        other => panic!("Flink has no such error: {other}"),
    }
}

fn check(case: &Case) -> Result<(), (Phase, &'static str)> {
    let mut job = case
        .program
        .build()
        .map_err(|DoesNotCompile| (Phase::Build, "Cannot override partitioning"))?;
    let plan = job.env.execution_plan().map_err(|error| (Phase::Plan, flinks_words(&error)))?;
    let graph = plan.stream_graph();
    if let Some(expected) = &case.ship {
        let into_sink = graph.inputs(NodeId(graph.nodes().len() - 1));
        let ship: Vec<_> = into_sink.iter().map(|&edge| graph[edge].ship.to_string()).collect();
        assert_eq!(&ship, expected);
    }
    run(&job.env).map_err(|error| (Phase::Run, flinks_words(&error)))?;

    let (sink, key) = job.sinks.pop().expect("the program has a sink");
    let received = sink.into_parts().unwrap();
    let mut matrix = vec![vec![0; received.len()]; job.source_of_sender.len()];
    for (receiver, records) in received.iter().enumerate() {
        records.iter().for_each(|record| matrix[record.sender][receiver] += 1);
    }
    if let Some(key) = key {
        assert_one_owner_per_key(&received, &key);
    }
    if let Some(total) = case.total {
        assert_eq!(received.concat().len(), total);
    }
    match (&case.matrix, &case.invariant) {
        (Some(expected), _) => {
            assert_eq!(matrix.len(), expected.len());
            for (sender, (ours, flinks)) in matrix.iter().zip(expected).enumerate() {
                assert_same_row(ours, flinks, &ships_after(graph, job.source_of_sender[sender]));
            }
        }
        (None, Some(Invariant::Cycle)) => assert_cycles(&received),
        (None, Some(Invariant::Uniform)) => matrix.iter().for_each(|row| assert_uniform(row)),
        (None, None) => assert!(case.error.is_some(), "the case expects nothing"),
    }
    Ok(())
}

/// The partitioners that the records of the `source`th source can meet.
fn ships_after(graph: &StreamGraph, source: usize) -> Vec<ShipStrategy> {
    let sources = graph.nodes().filter(|(_, node)| node.kind.is_source());
    let mut reached: Vec<_> = sources.map(|(id, _)| id).skip(source).take(1).collect();
    let mut ships = Vec::new();
    for (_, edge) in graph.edges() {
        if reached.contains(&edge.from) {
            reached.push(edge.to);
            ships.push(edge.ship);
        }
    }
    ships
}

fn assert_same_row(ours: &[usize], flinks: &[usize], ships: &[ShipStrategy]) {
    assert_eq!(ours.len(), flinks.len());
    if ships.contains(&ShipStrategy::Hash) || ships.contains(&ShipStrategy::Shuffle) {
        // Exception: the hash and the random numbers are not Java's.
        assert_eq!(ours.iter().sum::<usize>(), flinks.iter().sum::<usize>());
    } else if ships.contains(&ShipStrategy::Rebalance) || ships.contains(&ShipStrategy::Rescale) {
        // Exception: a cycle may start anywhere. Once it has come round, it has met the same receivers.
        assert_eq!(sorted(ours.to_vec()), sorted(flinks.to_vec()));
        let met = |row: &[usize]| row.iter().map(|&count| count > 0).collect::<Vec<_>>();
        assert!(
            flinks.iter().all(|&count| count < 2) || met(ours) == met(flinks),
            "{ours:?} {flinks:?}"
        );
    } else {
        assert_eq!(ours, flinks);
    }
}

fn assert_one_owner_per_key(received: &[Vec<Record>], key: &KeySpec) {
    let mut owners = HashMap::new();
    for (receiver, records) in received.iter().enumerate() {
        for record in records {
            assert_eq!(*owners.entry(key.of(record)).or_insert(receiver), receiver, "{record:?}");
        }
    }
}

/// A sender's values rise by 1, so the receiver less the value is the same for all of them.
fn assert_cycles(received: &[Vec<Record>]) {
    let mut offsets = HashMap::new();
    for (receiver, records) in received.iter().enumerate() {
        for record in records {
            let offset = (receiver as i64 - record.value).rem_euclid(received.len() as i64);
            assert_eq!(*offsets.entry(record.sender).or_insert(offset), offset, "{record:?}");
        }
    }
}

fn assert_uniform(row: &[usize]) {
    let even = row.iter().sum::<usize>() as f64 / row.len() as f64;
    assert!(
        row.iter().all(|&count| (even * 0.5..=even * 1.5).contains(&(count as f64))),
        "{row:?}"
    );
}
