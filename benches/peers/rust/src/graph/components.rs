//! Connected components by label propagation: only a vertex whose label fell sends it on.

use std::mem::take;

use peers::Sum;

use super::adjacency::Adjacency;
use super::{Layout, Program};

#[derive(Clone)]
pub struct Components {
    first: u32,
    edges: Adjacency,
    labels: Vec<u32>,
    /// The workset: whether each owned vertex has yet to send its label.
    changed: Vec<bool>,
    /// The lowest label that this worker has sent to each vertex of the graph, or else its id.
    offered: Vec<u32>,
}

impl Program for Components {
    type Value = u32;
    const EDGES_PER_VERTEX: u64 = 2;
    const LAST_FORCED_ROUND: u64 = 0;

    fn directed((a, b): (u32, u32)) -> impl Iterator<Item = (u32, u32)> + Clone + Send {
        [(a, b), (b, a)].into_iter()
    }

    fn new(layout: Layout, worker: u64, edges: &[(u32, u32)]) -> Self {
        let owned = layout.owned(worker);
        Self {
            first: owned.start,
            labels: owned.clone().collect(),
            changed: vec![true; owned.len()],
            offered: (0..layout.vertices).collect(),
            edges: Adjacency::new(owned, edges),
        }
    }

    #[inline]
    fn receive(&mut self, vertex: u32, label: u32) {
        let at = (vertex - self.first) as usize;
        if label < self.labels[at] {
            self.labels[at] = label;
            self.changed[at] = true;
        }
    }

    fn step(&mut self, mut send: impl FnMut(u32, u32)) {
        for ((targets, &label), changed) in
            self.edges.rows().zip(&self.labels).zip(&mut self.changed)
        {
            if !take(changed) {
                continue;
            }
            for &target in targets {
                let offered = &mut self.offered[target as usize];
                if label < *offered {
                    *offered = label;
                    send(target, label);
                }
            }
        }
    }

    fn finish(self) {
        let mut sum = Sum::default();
        self.labels.into_iter().for_each(|label| sum.add(label.into()));
    }
}
