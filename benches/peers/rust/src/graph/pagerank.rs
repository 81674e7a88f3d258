//! PageRank, with a worker's contributions to each vertex summed before they are sent.

use std::mem::take;

use peers::{FIRST_RANK, PAGERANK_STEPS, Sum, damped, record};

use super::adjacency::Adjacency;
use super::{Layout, Program};

#[derive(Clone)]
pub struct PageRank {
    first: u32,
    edges: Adjacency,
    steps: usize,
    /// What each owned vertex has received in this round.
    received: Vec<u64>,
    /// What this worker is about to send to each vertex of the graph.
    outgoing: Vec<u64>,
}

impl Program for PageRank {
    type Value = u64;
    const EDGES_PER_VERTEX: u64 = 10;
    const LAST_FORCED_ROUND: u64 = PAGERANK_STEPS as u64 - 1;

    fn directed(edge: (u32, u32)) -> impl Iterator<Item = (u32, u32)> + Clone + Send {
        std::iter::once(edge)
    }

    fn new(layout: Layout, worker: u64, edges: &[(u32, u32)]) -> Self {
        let owned = layout.owned(worker);
        Self {
            first: owned.start,
            steps: 0,
            received: vec![0; owned.len()],
            outgoing: vec![0; layout.vertices as usize],
            edges: Adjacency::new(owned, edges),
        }
    }

    #[inline]
    fn receive(&mut self, vertex: u32, share: u64) {
        self.received[(vertex - self.first) as usize] += share;
    }

    fn step(&mut self, mut send: impl FnMut(u32, u64)) {
        if self.steps == PAGERANK_STEPS {
            return;
        }
        for (targets, received) in self.edges.rows().zip(&mut self.received) {
            let rank = if self.steps == 0 { FIRST_RANK } else { damped(take(received)) };
            let share = rank / targets.len().max(1) as u64;
            targets.iter().for_each(|&target| self.outgoing[target as usize] += share);
        }
        // This worker's own vertices need no message.
        let own = &mut self.outgoing[self.first as usize..][..self.received.len()];
        own.swap_with_slice(&mut self.received);
        for (vertex, total) in (0..).zip(&mut self.outgoing).filter(|(_, total)| **total > 0) {
            send(vertex, take(total));
        }
        self.steps += 1;
    }

    fn finish(self) {
        let mut sum = Sum::default();
        for (vertex, received) in (u64::from(self.first)..).zip(self.received) {
            sum.add(record(vertex ^ damped(received)));
        }
    }
}
