//! Random graphs, parallelisms and tiny queues give what a sequential model gives.

use std::collections::BTreeMap;

use nutkin::{DataStream, StreamEnvironment};
use nutkin_tests::{env, run, sorted};
use proptest::prelude::*;
use proptest::sample::{Index, select};

#[derive(Clone, Copy, Debug)]
enum Route {
    Default,
    Forward,
    Rebalance,
    Rescale,
    Shuffle,
    Broadcast,
    Global,
    Custom,
    Hash,
}

#[derive(Clone, Copy, Debug)]
enum Op {
    Map,
    ViaString,
    Filter,
    FlatMap,
    FlatMapInto,
    Union,
    Connect,
    Sum,
    Reduce,
    Toggle,
    CoState,
    Fold,
}

#[derive(Clone, Debug)]
struct Step {
    op: Op,
    inputs: [(Index, Route); 2],
    parallelism: usize,
    starts_chain: bool,
    is_collected: bool,
}

/// A stream, its parallelism, and the records that the model says it has, in any order.
#[derive(Clone)]
struct Node {
    stream: DataStream<u64>,
    parallelism: usize,
    model: Vec<u64>,
}

fn step() -> impl Strategy<Value = Step> {
    use {Op::*, Route::*};
    let op = select(&[
        Map,
        ViaString,
        Filter,
        FlatMap,
        FlatMapInto,
        Union,
        Connect,
        Sum,
        Reduce,
        Toggle,
        CoState,
        Fold,
    ]);
    let input = || {
        (
            any::<Index>(),
            select(&[
                Default, Forward, Rebalance, Rescale, Shuffle, Broadcast, Global, Custom, Hash,
            ]),
        )
    };
    (op, [input(), input()], 1..5usize, prop::bool::weighted(0.2), any::<bool>()).prop_map(
        |(op, inputs, parallelism, starts_chain, is_collected)| Step {
            op,
            inputs,
            parallelism,
            starts_chain,
            is_collected,
        },
    )
}

fn source(env: &StreamEnvironment, (kind, count, parallelism): (u8, u64, usize)) -> Node {
    let (stream, parallelism) = match kind {
        0 => (env.from_elements(0..count), 1),
        1 => (env.from_iter(0..count), 1),
        _ => (env.from_range(0..count).parallelism(parallelism), parallelism),
    };
    Node { stream, parallelism, model: (0..count).collect() }
}

fn routed(node: &Node, route: Route, receivers: usize) -> (DataStream<u64>, Vec<u64>) {
    let (stream, model) = (node.stream.clone(), node.model.clone());
    let stream = match route {
        Route::Broadcast if model.len() < 1000 => {
            return (stream.broadcast(), model.repeat(receivers));
        }
        Route::Forward if node.parallelism == receivers => stream.forward(),
        Route::Default | Route::Forward | Route::Broadcast => stream,
        Route::Rebalance => stream.rebalance(),
        Route::Rescale => stream.rescale(),
        Route::Shuffle => stream.shuffle(),
        Route::Global => stream.global(),
        Route::Custom => stream.partition_custom(|n, channels| *n as usize / 3 % channels),
        Route::Hash => stream.key_by(|n| n % 7).unkeyed(),
    };
    (stream, model)
}

const KEYS: u64 = 13;

/// Each record as `emit` of its key and of its rank, from 1, among the records of that key.
fn ranked(records: &[u64], emit: fn(u64, u64) -> u64) -> Vec<u64> {
    let mut counts = [0; KEYS as usize];
    let rank = |n: &u64| {
        counts[(n % KEYS) as usize] += 1;
        emit(n % KEYS, counts[(n % KEYS) as usize])
    };
    records.iter().map(rank).collect()
}

fn apply(step: &Step, nodes: &[Node]) -> Node {
    let p = step.parallelism;
    let [plain_a, plain_b] = step.inputs.map(|(index, _)| index.get(nodes).clone());
    let [(a, model_a), (b, model_b)] =
        step.inputs.map(|(index, route)| routed(index.get(nodes), route, p));
    let ones = |node: Node| node.stream.map(|n| (n % KEYS, 1u64)).key_by(|pair| pair.0);
    let flat = |(key, count): (u64, u64)| key + 100 * count;
    let count =
        |count: &mut Option<u64>, n: u64| n % KEYS + 100 * *count.insert(count.unwrap_or(0) + 1);
    let (stream, model): (_, Vec<_>) = match step.op {
        Op::Map => (a.map(|n| n * 3 % 1009), model_a.iter().map(|n| n * 3 % 1009).collect()),
        Op::ViaString => {
            let texts = a.map(|n| n.to_string()).parallelism(p).shuffle();
            (texts.try_map(|text| text.parse()), model_a)
        }
        Op::Filter => {
            (a.filter(|n| n % 3 != 0), model_a.into_iter().filter(|n| n % 3 != 0).collect())
        }
        Op::FlatMap => {
            (a.flat_map(|n| n..n + n % 3), model_a.iter().flat_map(|&n| n..n + n % 3).collect())
        }
        Op::FlatMapInto => (
            a.flat_map_into(|n, out| (0..n % 4).for_each(|i| out.collect(n + i))),
            model_a.iter().flat_map(|&n| n..n + n % 4).collect(),
        ),
        Op::Union => (a.union(b).inspect(|_| ()), [model_a, model_b].concat()),
        Op::Connect => (
            a.connect(b).map(|n| n, |n| n + 1),
            model_a.into_iter().chain(model_b.iter().map(|n| n + 1)).collect(),
        ),
        Op::Sum => {
            let model = ranked(&plain_a.model, |key, rank| key + 100 * rank);
            (ones(plain_a).sum(|pair| &mut pair.1).parallelism(p).map(flat), model)
        }
        Op::Reduce => {
            let model = ranked(&plain_a.model, |key, rank| key + 100 * rank);
            (ones(plain_a).reduce(|total, pair| total.1 += pair.1).parallelism(p).map(flat), model)
        }
        Op::Toggle => (
            plain_a.stream.key_by(|n| n % KEYS).map_with_state(|on: &mut Option<()>, n| {
                *on = on.xor(Some(()));
                n % KEYS + 100 * u64::from(on.is_some())
            }),
            ranked(&plain_a.model, |key, rank| key + 100 * (rank % 2)),
        ),
        Op::CoState => {
            let [a, b] = [plain_a.stream, plain_b.stream].map(|it| it.key_by(|n| n % KEYS));
            let model =
                ranked(&[plain_a.model, plain_b.model].concat(), |key, rank| key + 100 * rank);
            (a.connect(b).map_with_state(count, count), model)
        }
        Op::Fold => {
            let mut totals = BTreeMap::new();
            [plain_a.model, plain_b.model]
                .concat()
                .iter()
                .for_each(|n| *totals.entry(n % KEYS).or_default() += n);
            let add = |total: &mut u64, n| *total += n;
            let folded =
                plain_a.stream.union(plain_b.stream).key_by(|n| n % KEYS).fold(|| 0, add, add);
            (folded.parallelism(p).map(flat), totals.into_iter().map(flat).collect())
        }
    };
    let stream = stream.parallelism(p);
    Node {
        stream: if step.starts_chain { stream.start_new_chain() } else { stream },
        parallelism: p,
        model,
    }
}

proptest! {
    #![proptest_config(nutkin_tests::property(200))]

    #[test]
    fn random_jobs_equal_the_model(
        sources in prop::collection::vec((0..4u8, 0..300u64, 1..5usize), 1..4),
        steps in prop::collection::vec(step(), 1..9),
        parallelism in 1..4usize,
        batch_size in select(&[1, 2, 7, 100, usize::MAX]),
        queue_capacity in select(&[1, 2, 8]),
        chaining in prop::bool::weighted(0.8),
    ) {
        let env = env(parallelism).with_batch_size(batch_size).with_queue_capacity(queue_capacity);
        let env = if chaining { env } else { env.without_chaining() };
        let mut nodes: Vec<_> = sources.into_iter().map(|it| source(&env, it)).collect();
        let mut outputs = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            let node = apply(step, &nodes);
            if step.is_collected || index + 1 == steps.len() {
                outputs.push((node.stream.clone().collect(), node.model.clone()));
            }
            nodes.push(node);
        }
        run(&env).unwrap();
        for (collected, model) in outputs {
            prop_assert_eq!(sorted(collected.into_vec().unwrap()), sorted(model));
        }
    }
}
