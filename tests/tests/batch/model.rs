//! Random plans give what a sequential model gives, under every strategy and with spilling forced.

use std::collections::{BTreeMap, BTreeSet};

use nutkin::{DataSet, Hint, KeySelector, NamedKey};
use nutkin_tests::{run, sorted};
use proptest::prelude::*;
use proptest::sample::{Index, select};

type Row = (u64, u64);

#[derive(Clone, Copy, Debug)]
enum Op {
    KeepKey,
    Swap,
    Filter,
    Union,
    Rebalance,
    Sum,
    Max,
    Distinct,
    SortedGroups,
    Count,
    Join,
    LeftJoin,
    RightJoin,
    FullJoin,
    CoGroup,
    Cross,
    HashPartition,
    RangePartition,
    SortPartition,
    Sort,
    MapPartition,
    WithSet,
    Bulk,
    Delta,
}

#[derive(Clone, Debug)]
struct Step {
    op: Op,
    inputs: [Index; 2],
    hint: Index,
    parallelism: Option<usize>,
    /// Mostly wrong, which may cost only time.
    estimate: Option<u64>,
}

fn step() -> impl Strategy<Value = Step> {
    use Op::*;
    let op = select(&[
        KeepKey,
        Swap,
        Filter,
        Union,
        Rebalance,
        Sum,
        Max,
        Distinct,
        SortedGroups,
        Count,
        Join,
        LeftJoin,
        RightJoin,
        FullJoin,
        CoGroup,
        Cross,
        HashPartition,
        RangePartition,
        SortPartition,
        Sort,
        MapPartition,
        WithSet,
        Bulk,
        Delta,
    ]);
    let estimate = prop::option::weighted(0.3, select(&[0, 10, 1 << 40]));
    (op, any::<[Index; 2]>(), any::<Index>(), prop::option::weighted(0.25, 1..5usize), estimate)
        .prop_map(|(op, inputs, hint, parallelism, estimate)| Step {
            op,
            inputs,
            hint,
            parallelism,
            estimate,
        })
}

#[derive(Clone)]
struct Node {
    set: DataSet<Row>,
    model: Vec<Row>,
}

fn groups(rows: &[Row]) -> BTreeMap<u64, Vec<u64>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    sorted(rows.to_vec())
        .into_iter()
        .for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}

fn per_key(rows: &[Row], reduce: impl Fn(&[u64]) -> u64) -> Vec<Row> {
    groups(rows).into_iter().map(|(key, values)| (key, reduce(&values))).collect()
}

fn paired(a: Option<&Row>, b: Option<&Row>) -> Row {
    (a.or(b).unwrap().0, (a.map_or(500, |it| it.1) * 3 + b.map_or(700, |it| it.1)) % 1009)
}

fn joined(a: &[Row], b: &[Row], [keeps_a, keeps_b]: [bool; 2]) -> Vec<Row> {
    let pairs = a
        .iter()
        .flat_map(|x| b.iter().filter(|y| x.0 == y.0).map(move |y| paired(Some(x), Some(y))));
    let lone_a =
        a.iter().filter(|x| keeps_a && b.iter().all(|y| x.0 != y.0)).map(|x| paired(Some(x), None));
    let lone_b =
        b.iter().filter(|y| keeps_b && a.iter().all(|x| x.0 != y.0)).map(|y| paired(None, Some(y)));
    pairs.chain(lone_a).chain(lone_b).collect()
}

fn in_order(values: impl Iterator<Item = u64>) -> u64 {
    values.fold(0, |digest, value| (digest * 31 + value) % 1009)
}

/// `None` if the result would be too large for a quick test.
fn apply<S: KeySelector<Row, Key = u64>>(
    step: &Step,
    nodes: &[Node],
    key: &NamedKey<Row, S>,
) -> Option<Node> {
    use Hint::*;
    let [Node { set: a, model: x }, Node { set: b, model: y }] =
        step.inputs.map(|it| it.get(nodes).clone());
    let keyed = |set: &DataSet<Row>| set.clone().key_by_named(key);
    let hinted =
        |set: DataSet<Row>, hints: &[Hint]| match hints.get(step.hint.index(hints.len() + 1)) {
            Some(&hint) => set.hint(hint),
            None => set,
        };
    let partitioning = [RepartitionBuildFirst, RepartitionBuildSecond, Sort];
    let join_hints = |shared: &[Hint]| [&partitioning[..], shared].concat();
    let inner = |a: &DataSet<Row>, b: &DataSet<Row>| {
        let join = keyed(a).join(keyed(b), |a, b| paired(Some(a), Some(b)));
        hinted(join, &join_hints(&[BroadcastFirst, BroadcastSecond]))
            .forwards(key, key)
            .forwards_second(key, key)
    };
    let highest = |values: &[u64]| values[values.len() - 1];
    let too_many_pairs = x.len() * y.len() > 40_000;

    let (set, model): (_, Vec<Row>) = match step.op {
        Op::Join
        | Op::LeftJoin
        | Op::RightJoin
        | Op::FullJoin
        | Op::Cross
        | Op::Bulk
        | Op::Delta
            if too_many_pairs =>
        {
            return None;
        }
        Op::KeepKey => (
            a.map(|(k, v)| (k, v + 1)).forwards(key, key),
            x.iter().map(|&(k, v)| (k, v + 1)).collect(),
        ),
        Op::Swap => (a.map(|(k, v)| (v % 23, k)), x.iter().map(|&(k, v)| (v % 23, k)).collect()),
        Op::Filter => {
            (a.filter(|it| it.1 % 3 != 0), x.into_iter().filter(|it| it.1 % 3 != 0).collect())
        }
        Op::Union => return Some(Node { set: a.union(b), model: [x, y].concat() }),
        Op::Rebalance => return Some(Node { set: a.rebalance(), model: x }),
        Op::Sum => (
            hinted(keyed(&a).sum(|it| &mut it.1), &[Sort, NoCombiner]).forwards(key, key),
            per_key(&x, |values| values.iter().sum()),
        ),
        Op::Max => (hinted(keyed(&a).max(|it| it.1), &[Sort, NoCombiner]), per_key(&x, highest)),
        Op::Distinct => {
            (a.key_by(|it| *it).distinct(), BTreeSet::from_iter(x).into_iter().collect())
        }
        Op::SortedGroups => (
            keyed(&a)
                .reduce_sorted_group(
                    |it| it.1,
                    |key, rows, out| out.collect((*key, in_order(rows.map(|it| it.1)))),
                )
                .forwards(key, key),
            per_key(&x, |values| in_order(values.iter().copied())),
        ),
        Op::Count => (
            keyed(&a)
                .reduce_group(|key, rows, out| out.collect((*key, rows.take(5).count() as u64)))
                .forwards(key, key),
            per_key(&x, |values| values.len().min(5) as u64),
        ),
        Op::Join => (inner(&a, &b), joined(&x, &y, [false, false])),
        Op::LeftJoin => (
            hinted(
                keyed(&a).left_outer_join(keyed(&b), |a, b| paired(Some(a), b)),
                &join_hints(&[BroadcastSecond]),
            )
            .forwards(key, key),
            joined(&x, &y, [true, false]),
        ),
        Op::RightJoin => (
            hinted(
                keyed(&a).right_outer_join(keyed(&b), |a, b| paired(a, Some(b))),
                &join_hints(&[BroadcastFirst]),
            ),
            joined(&x, &y, [false, true]),
        ),
        Op::FullJoin => (
            hinted(keyed(&a).full_outer_join(keyed(&b), paired), &partitioning),
            joined(&x, &y, [true, true]),
        ),
        Op::CoGroup => {
            let signed = [
                x.iter().map(|it| (it.0, 1)).collect(),
                Vec::from_iter(y.iter().map(|it| (it.0, 1000))),
            ]
            .concat();
            let sizes = keyed(&a).co_group(keyed(&b), |key, a, b, out| {
                out.collect((*key, (a.count() + 1000 * b.count()) as u64))
            });
            (sizes, per_key(&signed, |values| values.iter().sum()))
        }
        Op::Cross => (
            hinted(a.cross(b, |a, b| paired(Some(a), Some(b))), &[BroadcastFirst, BroadcastSecond])
                .forwards(key, key),
            x.iter().flat_map(|a| y.iter().map(move |b| paired(Some(a), Some(b)))).collect(),
        ),
        Op::HashPartition => (keyed(&a).partition_by_hash(), x),
        Op::RangePartition => (keyed(&a).partition_by_range(), x),
        Op::SortPartition => (keyed(&a).sort_partition(), x),
        Op::Sort => (keyed(&a).sort(), x),
        Op::MapPartition => (a.map_partition(|rows, out| rows.for_each(|row| out.collect(row))), x),
        Op::WithSet => (
            a.map_with_set(b, |(k, v), set| (k, v + set.len() as u64)).forwards(key, key),
            x.iter().map(|&(k, v)| (k, v + y.len() as u64)).collect(),
        ),
        Op::Bulk => {
            let step = |current: DataSet<Row>| {
                keyed(&inner(&current, &b).union(current).union(a.clone())).max(|it| it.1)
            };
            let model = (0..3).fold(x.clone(), |current, _| {
                per_key(&[joined(&current, &y, [false; 2]), current, x.clone()].concat(), highest)
            });
            (a.clone().iterate(3, step), model)
        }
        Op::Delta => {
            // Each key takes the highest value that reaches it along the edges `b`.
            let set = keyed(&keyed(&a).max(|it| it.1)).iterate_delta(a, 4, |solution, workset| {
                let sent = hinted(
                    keyed(&workset).join(keyed(&b), |from, edge| (edge.1 % 23, from.1)),
                    &join_hints(&[BroadcastFirst]),
                );
                let better = keyed(&keyed(&sent).max(|it| it.1))
                    .join_solution(solution, |new, old| {
                        old.is_none_or(|old| old.1 < new.1).then_some(new)
                    })
                    .forwards(key, key);
                (better.clone(), better)
            });
            let (mut solution, mut workset) = (BTreeMap::from_iter(per_key(&x, highest)), x);
            for _ in 0..4 {
                let sent = workset.iter().flat_map(|from| {
                    y.iter().filter(|it| it.0 == from.0).map(|edge| (edge.1 % 23, from.1))
                });
                workset = per_key(&Vec::from_iter(sent), highest);
                workset.retain(|new| solution.get(&new.0).is_none_or(|&old| old < new.1));
                solution.extend(workset.iter().copied());
            }
            (set, solution.into_iter().collect())
        }
    };
    let set = step.parallelism.into_iter().fold(set, DataSet::parallelism);
    Some(Node { set: step.estimate.into_iter().fold(set, DataSet::estimated_records), model })
}

proptest! {
    #![proptest_config(nutkin_tests::property(250))]

    #[test]
    fn random_plans_equal_the_model(
        sources in prop::collection::vec((0..120u64, 1..30u64, any::<bool>()), 1..4),
        steps in prop::collection::vec(step(), 1..8),
        parallelism in 1..5usize,
        memory_budget in select(&[0, 4 << 10, 64 << 10, 1 << 30]),
        batch_size in select(&[1, 7, usize::MAX]),
        queue_capacity in select(&[1, 8]),
    ) {
        let env = crate::env(parallelism).with_memory_budget(memory_budget).with_batch_size(batch_size).with_queue_capacity(queue_capacity);
        let key = NamedKey::new("key", |row: &Row| row.0);
        let mut nodes = Vec::from_iter(sources.into_iter().map(|(count, keys, is_serial)| {
            let row = move |i| (i * i % keys, i);
            let set = if is_serial { env.from_iter((0..count).map(row)) } else { env.generate(count, row) };
            Node { set, model: (0..count).map(row).collect() }
        }));
        for step in &steps {
            nodes.extend(apply(step, &nodes, &key));
        }
        let outputs = Vec::from_iter(nodes.into_iter().rev().step_by(2).map(|it| (it.set.collect(), it.model)));
        run(&env).unwrap();
        for (collected, model) in outputs {
            prop_assert_eq!(sorted(collected.into_vec().unwrap()), sorted(model));
        }
    }
}
