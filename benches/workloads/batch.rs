//! The batch workloads.

use nutkin::{BatchEnvironment, BoxError, Context, DataSet, NamedKey, Sink};

use crate::peers::{
    FIRST_RANK, GROUPS, PAGERANK_STEPS, Ranked, customer, damped, edge, key, order, record,
};
use crate::sum;

pub fn build(env: &BatchEnvironment, workload: &str, n: u64) {
    match workload {
        "join" => {
            let orders = env.generate(n, move |i| order(i, n)).key_by(|order| order.0);
            let customers = env.generate(n / 10, customer).key_by(|customer| customer.0);
            sum(orders.join(customers, |order, customer| order.1 ^ customer.1), |x| x);
        }
        "group-by" => {
            let pairs = env.generate(n, |i| (key(i, GROUPS), i)).key_by(|pair| pair.0);
            sum(totals(pairs), |(key, total)| record(key ^ total));
        }
        "sort" => _ = env.generate(n, record).key_by(|x| *x).sort().add_sink(|| RankedSink(None)),
        "pagerank" => sum(pagerank(env, n), |(vertex, rank)| record(u64::from(vertex) ^ rank)),
        "components" => sum(components(env, n), |(_, label)| label.into()),
        other => panic!("no such workload: {other}"),
    }
}

fn totals<K: nutkin::OrderedKey<Owned = K> + Send>(
    pairs: nutkin::KeyedSet<(K, u64), impl nutkin::KeySelector<(K, u64), Key = K>>,
) -> DataSet<(K, u64)> {
    pairs.fold(|| 0, |total, pair| *total += pair.1, |total, part| *total += part)
}

fn pagerank(env: &BatchEnvironment, n: u64) -> DataSet<(u32, u64)> {
    let vertices = n / 10;
    let edges = env.generate(n, move |i| edge(i, vertices));
    let degrees = edges.clone().key_by(|edge| edge.0).count().estimated_records(vertices);
    let ranks = env.generate(vertices, |vertex| (vertex as u32, FIRST_RANK));
    ranks.iterate(PAGERANK_STEPS, |ranks| {
        let shares = ranks
            .key_by(|it| it.0)
            .join(degrees.key_by(|it| it.0), |rank, degree| (rank.0, rank.1 / degree.1));
        let sent =
            shares.key_by(|it| it.0).join(edges.key_by(|it| it.0), |share, edge| (edge.1, share.1));
        let nothing = env.generate(vertices, |vertex| (vertex as u32, 0));
        totals(sent.union(nothing).key_by(|it| it.0))
            .map(|(vertex, received)| (vertex, damped(received)))
    })
}

fn components(env: &BatchEnvironment, n: u64) -> DataSet<(u32, u32)> {
    let (vertices, vertex) = (n / 2, NamedKey::new("vertex", |pair: &(u32, u32)| pair.0));
    let edges = env
        .generate(n, move |i| edge(i, vertices))
        .flat_map(|(a, b)| [(a, b), (b, a)])
        .estimated_records(2 * n);
    let labels = env.generate(vertices, |vertex| (vertex as u32, vertex as u32));
    labels.clone().key_by_named(&vertex).iterate_delta(labels, usize::MAX, |labels, changed| {
        let lowered = changed
            .key_by_named(&vertex)
            .join(edges.key_by_named(&vertex), |changed, edge| (edge.1, changed.1))
            .key_by_named(&vertex)
            .join_solution(labels, |offer, own| {
                own.is_some_and(|own| offer.1 < own.1).then_some(offer)
            })
            .forwards(&vertex, &vertex)
            .key_by_named(&vertex)
            .min(|offer| offer.1);
        (lowered.clone(), lowered)
    })
}

struct RankedSink(Option<Ranked>);

impl Sink<u64> for RankedSink {
    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        self.0 = Some(Ranked::new(context.subtask_index()));
        Ok(())
    }

    fn write(&mut self, value: u64) -> Result<(), BoxError> {
        self.0.as_mut().expect("it is open").add(value);
        Ok(())
    }
}
