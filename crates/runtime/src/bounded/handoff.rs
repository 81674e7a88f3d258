//! What travels along a blocking edge: a value per subtask, left in shared memory. The schedule
//! starts its reader only when it is there.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use nutkin_plan::{ExchangeMode, ShipStrategy};
use parking_lot::Mutex;

use crate::Context;

/// The values by the subtask that wrote them.
pub(super) struct Handoff<V>(Arc<Mutex<HashMap<usize, Queue<V>>>>);

/// Each value with the number of subtasks that have read it. The head of an iteration can find two:
/// that of the last superstep, and already that of this one.
type Queue<V> = VecDeque<(V, usize)>;

impl<V: Clone> Handoff<V> {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    pub(super) fn put(&self, context: &Context, value: V) {
        self.0.lock().entry(context.subtask).or_default().push_back((value, 0));
    }

    /// The value for this subtask. The last reader takes it, so that its memory is freed early.
    pub(super) fn get(&self, context: &Context) -> V {
        let graph = context.job.graph.stream_graph();
        let mut edges = graph.inputs(context.node).iter().map(|&edge| graph[edge]);
        let edge = edges
            .find(|edge| edge.mode != ExchangeMode::Pipelined)
            .expect("it reads a blocking edge");
        let (part, readers) = match edge.ship {
            ShipStrategy::Broadcast => (0, context.parallelism()),
            _ => (context.subtask, 1),
        };
        let mut parts = self.0.lock();
        let values = parts.get_mut(&part).expect("the writer has finished");
        values[0].1 += 1;
        match values
            .pop_front_if(|(_, reads)| *reads == readers && edge.mode == ExchangeMode::Blocking)
        {
            Some((value, _)) => value,
            None => values[0].0.clone(),
        }
    }
}

impl<V> Clone for Handoff<V> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}
