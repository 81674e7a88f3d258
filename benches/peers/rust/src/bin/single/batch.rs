//! The batch workloads.

use std::mem::take;

use ahash::AHashMap;
use peers::{FIRST_RANK, GROUPS, PAGERANK_STEPS, Ranked, Sum};
use peers::{customer, damped, edge, key, order, record};

use crate::adjacency::Adjacency;

pub fn join(n: u64) {
    let customers: AHashMap<u64, u64> = (0..n / 10).map(customer).collect();
    let mut sum = Sum::default();
    for (id, number) in (0..n).map(|i| order(i, n)) {
        if let Some(payload) = customers.get(&id) {
            sum.add(number ^ payload);
        }
    }
}

pub fn group_by(n: u64) {
    let mut totals = AHashMap::<u64, u64>::new();
    (0..n).for_each(|i| *totals.entry(key(i, GROUPS)).or_default() += i);
    let mut sum = Sum::default();
    totals.iter().for_each(|(key, total)| sum.add(record(key ^ total)));
}

pub fn sort(n: u64) {
    let mut records: Vec<u64> = (0..n).map(record).collect();
    records.sort_unstable();
    let mut ranked = Ranked::new(0);
    records.into_iter().for_each(|x| ranked.add(x));
}

pub fn pagerank(n: u64) {
    let vertices = n / 10;
    let edges: Vec<_> = (0..n).map(|i| edge(i, vertices)).collect();
    let edges = Adjacency::new(0..vertices as u32, &edges);
    let mut ranks = vec![FIRST_RANK; vertices as usize];
    let mut received = vec![0; vertices as usize];
    for _ in 0..PAGERANK_STEPS {
        for (targets, rank) in edges.rows().zip(&ranks) {
            let share = rank / targets.len().max(1) as u64;
            targets.iter().for_each(|&target| received[target as usize] += share);
        }
        ranks.iter_mut().zip(&mut received).for_each(|(rank, total)| *rank = damped(take(total)));
    }
    let mut sum = Sum::default();
    (0..).zip(ranks).for_each(|(vertex, rank)| sum.add(record(vertex ^ rank)));
}

/// Union-find, in which the lower of two roots stays a root.
pub fn components(n: u64) {
    let vertices = n / 2;
    let mut parents: Vec<u32> = (0..vertices as u32).collect();
    for (a, b) in (0..n).map(|i| edge(i, vertices)) {
        let (a, b) = (root(&mut parents, a), root(&mut parents, b));
        parents[a.max(b) as usize] = a.min(b);
    }
    let mut sum = Sum::default();
    (0..vertices as u32).for_each(|vertex| sum.add(root(&mut parents, vertex).into()));
}

/// Halves the path on its way up.
fn root(parents: &mut [u32], mut vertex: u32) -> u32 {
    while parents[vertex as usize] != vertex {
        let grandparent = parents[parents[vertex as usize] as usize];
        parents[vertex as usize] = grandparent;
        vertex = grandparent;
    }
    vertex
}
