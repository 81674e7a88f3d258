//! Key groups, max parallelism and rescale wiring.

use nutkin::plan::{KeyGroups, NodeId};
use nutkin::{DataStream, Error, StreamEnvironment};
use nutkin_tests::reference::cases;
use nutkin_tests::{env, run, sorted};
use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct GroupCase {
    parallelism: usize,
    max_parallelism: usize,
    #[serde(default)]
    ranges: Vec<(usize, usize)>,
    #[serde(default)]
    subtask_of_key_group: Vec<usize>,
    error: Option<String>,
}

fn planned_groups(env: &StreamEnvironment) -> Result<KeyGroups, Error> {
    env.from_range(0..0).key_by(|n| *n).for_each(drop);
    Ok(env.execution_plan()?.stream_graph()[NodeId(1)].key_groups)
}

/// For each of the numbers that `stream` carries, from 0 up, the subtask that receives it.
fn receivers(env: &StreamEnvironment, stream: DataStream<u64>) -> Vec<usize> {
    let received = stream.collect();
    run(env).unwrap();
    let parts = received.into_parts().unwrap().into_iter().enumerate();
    let pairs = parts.flat_map(|(receiver, part)| part.into_iter().map(move |n| (n, receiver)));
    sorted(pairs.collect()).into_iter().map(|(_, receiver)| receiver).collect()
}

#[test]
fn default_max_parallelism() {
    for case in cases::<GroupCase>("routing", "default-max-parallelism") {
        assert_eq!(
            planned_groups(&env(case.parallelism)).unwrap().count(),
            case.max_parallelism,
            "{case:?}"
        );
    }
}

#[test]
fn key_groups_in_the_plan() {
    for case in cases::<GroupCase>("routing", "key-groups") {
        let groups =
            planned_groups(&env(case.parallelism).with_max_parallelism(case.max_parallelism));
        assert_eq!(groups.is_err(), case.error.is_some(), "{case:?}");
        let Ok(groups) = groups else { continue };
        let ranges = (0..case.parallelism).map(|subtask| groups.range_of(subtask));
        assert_eq!(ranges.map(|it| (it.start, it.end - 1)).collect::<Vec<_>>(), case.ranges);
        let owners = (0..case.max_parallelism).map(|group| groups.subtask_of(group));
        assert_eq!(owners.collect::<Vec<_>>(), case.subtask_of_key_group);
    }
}

/// Exception: a key's group comes from another hash than Java's. With as many subtasks as groups, a
/// job shows which group that is.
#[test]
fn keys_go_to_the_owner_of_their_group() {
    for case in cases::<GroupCase>("routing", "key-groups") {
        if case.error.is_some() || case.max_parallelism > 512 {
            continue;
        }
        let [groups, owners] = [case.max_parallelism, case.parallelism].map(|parallelism| {
            let env = env(parallelism).with_max_parallelism(case.max_parallelism);
            receivers(&env, env.from_elements(0..2000).key_by(|n| *n).unkeyed())
        });
        let expected: Vec<_> =
            groups.iter().map(|&group| case.subtask_of_key_group[group]).collect();
        assert_eq!((owners.len(), owners), (2000, expected), "{case:?}");
    }
}

#[derive(Debug, Deserialize)]
struct RescaleCase {
    upstream: usize,
    downstream: usize,
    feeds: Vec<Vec<usize>>,
}

/// Exception: a sender cycles through the same receivers as in Flink, in any order.
#[test]
fn rescale_cycles() {
    for case in cases::<RescaleCase>("routing", "rescale") {
        let (env, each) = (env(case.downstream), 3 * case.downstream);
        let sent = env.from_range(0..(each * case.upstream) as u64).parallelism(case.upstream);
        let receivers = receivers(&env, sent.rescale());
        assert_eq!(receivers.len(), each * case.feeds.len());
        for (seen, cycle) in receivers.chunks(each).zip(&case.feeds) {
            assert_eq!(sorted(seen[..cycle.len()].to_vec()), sorted(cycle.clone()), "{case:?}");
            assert_eq!(seen[cycle.len()..], seen[..each - cycle.len()], "{case:?}");
        }
    }
}
