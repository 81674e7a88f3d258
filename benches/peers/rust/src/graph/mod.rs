//! The graph workloads as vertex programs, which Timely and Renoir each run in a loop of their own.
//!
//! The programs include this by path, because `lib.rs` has to stay a single file.

mod adjacency;
mod components;
mod pagerank;

use std::ops::Range;

pub use components::Components;
pub use pagerank::PageRank;
use peers::Run;

/// What one worker does with the vertices it owns, in rounds. Round 0 has nothing to receive.
pub trait Program: Clone + Send + 'static {
    /// What is sent to a vertex.
    type Value: Copy;
    const EDGES_PER_VERTEX: u64;
    /// The last round that runs even if nothing was sent in the one before it.
    const LAST_FORCED_ROUND: u64;

    /// The directed edges that stand for one generated edge.
    fn directed(edge: (u32, u32)) -> impl Iterator<Item = (u32, u32)> + Clone + Send;

    /// Starts from all `edges` that leave the vertices of `worker`.
    fn new(layout: Layout, worker: u64, edges: &[(u32, u32)]) -> Self;

    fn receive(&mut self, vertex: u32, value: Self::Value);

    /// Ends a round, and sends the messages of the next.
    fn step(&mut self, send: impl FnMut(u32, Self::Value));

    /// Adds the result to the checksum.
    fn finish(self);
}

/// Gives each worker one range of the vertices.
#[derive(Clone, Copy)]
pub struct Layout {
    pub vertices: u32,
    per_worker: u32,
}

impl Layout {
    pub fn new<P: Program>(run: &Run) -> Self {
        let vertices = (run.records() / P::EDGES_PER_VERTEX) as u32;
        Self { vertices, per_worker: vertices.div_ceil(run.parallelism as u32) }
    }

    #[inline]
    pub fn owner(self, vertex: u32) -> u64 {
        (vertex / self.per_worker).into()
    }

    fn owned(self, worker: u64) -> Range<u32> {
        let bound = |worker| self.vertices.min(worker as u32 * self.per_worker);
        bound(worker)..bound(worker + 1)
    }
}
