//! The batch workloads that need no loop.

use peers::{GROUPS, Ranked, Run, customer, key, order, record};
use renoir::prelude::*;

use crate::common::{indices, route, sum};

pub fn join(context: &StreamContext, run: &Run) {
    let n = run.records();
    let orders = indices(context, n).map(move |i| order(i, n));
    let customers = indices(context, n / 10).map(customer);
    // About twice as fast as the default hash join, which allocates a vector for each key.
    let joined = orders
        .join_with(customers, |order| order.0, |customer| customer.0)
        .ship_hash()
        .local_sort_merge()
        .inner();
    sum(joined.drop_key().map(|(order, customer)| order.1 ^ customer.1));
}

pub fn group_by(context: &StreamContext, run: &Run) {
    let pairs = indices(context, run.records()).map(|i| (key(i, GROUPS), i));
    let totals = pairs.group_by_fold(
        |pair| pair.0,
        0,
        |total, pair| *total += pair.1,
        |total, part| *total += part,
    );
    sum(totals.unkey().map(|(key, total)| record(key ^ total)));
}

pub fn sort(context: &StreamContext, run: &Run) {
    let replicas = run.parallelism;
    let range = move |x: &u64| ((x >> 32) * replicas) >> 32;
    let records = route(indices(context, run.records()).map(record), replicas, range);
    // A sink is not told its index, but its first record shows it.
    let mut ranked = None;
    records.sorted_by(u64::cmp).for_each(move |x| {
        ranked.get_or_insert_with(|| Ranked::new(range(&x) as usize)).add(x);
    });
}
