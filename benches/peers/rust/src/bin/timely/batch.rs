//! The batch workloads that need no loop.

use ahash::AHashMap;
use peers::{GROUPS, Ranked, Run, customer, key, order, record};
use timely::dataflow::channels::pact::{Exchange, Pipeline};
use timely::dataflow::operators::Operator;
use timely::dataflow::operators::vec::Input;
use timely::worker::Worker;

use crate::common::{Batches, Stream, feed, send_all, sum, totals};

type Pair = (u64, u64);

pub fn join(run: &Run, worker: &mut Worker) {
    let (me, n) = (worker.index() as u64, run.records());
    let bound = |worker| n / 10 * worker / run.parallelism;
    let ids = bound(me)..bound(me + 1);
    let (customers, orders) = worker.dataflow(|scope| {
        let (customer_input, customers) = scope.new_input();
        let (order_input, orders) = scope.new_input();
        let joined = hash_join(customers, orders, (ids.end - ids.start) as usize);
        sum(joined, |(payload, number)| payload ^ number);
        (customer_input, order_input)
    });
    send_all(worker, customers, ids.map(customer));
    send_all(worker, orders, run.share(me).map(|i| order(i, n)));
}

/// Pairs the values of equal keys. The keys of `build` are unique, about `size` on each worker.
fn hash_join<'s>(
    build: Stream<'s, Pair>,
    probe: Stream<'s, Pair>,
    size: usize,
) -> Stream<'s, Pair> {
    let by_key = || Exchange::new(|pair: &Pair| pair.0);
    build.binary_frontier::<_, Batches<Pair>, _, _, _, _>(
        probe,
        by_key(),
        by_key(),
        "join",
        |_, _| {
            let mut table = AHashMap::<u64, u64>::with_capacity(size);
            move |(build, building), (probe, _), output| {
                build.for_each(|_, batch| table.extend(batch.drain(..)));
                // Until the table is complete, the other side waits in its channel.
                if !building.is_empty() {
                    return;
                }
                probe.for_each(|time, batch| {
                    batch.retain_mut(|pair| {
                        table.get(&pair.0).map(|value| pair.0 = *value).is_some()
                    });
                    output.session(&time).give_container(batch);
                });
            }
        },
    )
}

pub fn group_by(run: &Run, worker: &mut Worker) {
    let pairs = run.share(worker.index() as u64).map(|i| (key(i, GROUPS), i));
    feed(worker, pairs, |pairs| {
        let by_key = Exchange::new(|pair: &Pair| pair.0);
        sum(totals(totals(pairs, Pipeline), by_key), |(key, total)| record(key ^ total));
    });
}

pub fn sort(run: &Run, worker: &mut Worker) {
    let (me, workers) = (worker.index(), run.parallelism);
    feed(worker, run.share(me as u64).map(record), |records| {
        let by_range = Exchange::new(move |x: &u64| ((x >> 32) * workers) >> 32);
        // The ranges are about equally full; the slack saves one doubling.
        let mut part = Vec::with_capacity((run.records() / workers * 9 / 8) as usize);
        let mut ranked = Ranked::new(me);
        records.sink(by_range, "sort", move |(input, frontier)| {
            input.for_each(|_, batch| part.append(batch));
            if frontier.is_empty() {
                part.sort_unstable();
                part.drain(..).for_each(|x| ranked.add(x));
            }
        });
    });
}
