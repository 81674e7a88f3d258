//! The thread that does for a reader whatever blocks: it checks positions, finds partitions and closes the consumer.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::{Duration, Instant};

use nutkin_runtime::{BoxError, Context};
use rdkafka::Offset;
use rdkafka::consumer::Consumer as _;
use rdkafka::consumer::base_consumer::PartitionQueue;

use super::connection::{Connection, Listener};
use super::lookup::{self, Consumer};
use super::source::{Position, owns};

/// The messages of one partition, as they are fetched.
pub(super) struct Queue {
    pub(super) messages: PartitionQueue<Listener>,
    /// Set when `messages` stops being empty.
    pub(super) is_ready: Arc<AtomicBool>,
}

pub(super) type News = Result<Vec<(i32, Queue)>, BoxError>;

pub(super) struct Scout {
    pub(super) consumer: Arc<Consumer>,
    pub(super) context: Context,
    pub(super) is_bounded: bool,
    pub(super) interval: Duration,
    pub(super) news: Sender<News>,
    pub(super) waker: Waker,
    /// Dead once the reader has dropped its queues, which must not outlive the consumer.
    pub(super) reader: Weak<()>,
}

impl Scout {
    pub(super) fn run(self, positions: Vec<Position>) {
        if let Err(error) = self.watch(positions) {
            _ = self.news.send(Err(error));
        }
        while self.tick() {}
    }

    /// Says whether the reader is still there. It is woken so that it goes on saying which splits are quiet.
    fn tick(&self) -> bool {
        self.waker.wake_by_ref();
        lookup::listen(&self.consumer);
        self.reader.strong_count() > 0
    }

    fn watch(&self, mut new: Vec<Position>) -> Result<(), BoxError> {
        let mut known = BTreeSet::from_iter(new.iter().map(|it| it.partition));
        new.retain(|it| !it.is_at_end());
        loop {
            let all = lookup::partitions(&self.consumer)?;
            if let Some(&gone) = known.iter().find(|it| !all.contains(it)) {
                return Err(lost(self.connection(), gone, "no longer exists"));
            }
            let added = all.into_iter().filter(|&it| !self.is_bounded && owns(&self.context, it));
            new.extend(added.filter(|&it| known.insert(it)).map(Position::start_of));
            if new.is_empty() {
                // Only its leader can answer, so a partition without one is not taken for a quiet one.
                lookup::offsets(&self.consumer, &Vec::from_iter(known.clone()), Offset::End)?;
            } else {
                _ = self.news.send(Ok(self.fetch(&std::mem::take(&mut new))?));
            }
            let since = Instant::now();
            while self.tick() && since.elapsed() < self.interval {}
            if self.reader.strong_count() == 0 {
                return Ok(());
            }
        }
    }

    fn fetch(&self, positions: &[Position]) -> Result<Vec<(i32, Queue)>, BoxError> {
        let partitions = Vec::from_iter(positions.iter().map(|it| it.partition));
        let oldest = lookup::offsets(&self.consumer, &partitions, Offset::Beginning)?;
        let newest = lookup::offsets(&self.consumer, &partitions, Offset::End)?;
        let (connection, mut starts, mut queues) = (self.connection(), Vec::new(), Vec::new());
        for &Position { partition, next, end, last } in positions {
            let [oldest, newest] = [&oldest, &newest].map(|it| *it.get(&partition).unwrap_or(&0));
            let missing =
                next.filter(|&it| it < oldest).or(next.max(end).filter(|&it| it > newest));
            if let Some(offset) = missing {
                let problem = format!("has the offsets {oldest}..{newest} and not {offset}");
                return Err(lost(connection, partition, &problem));
            }
            // The last message is read again if it is still there, to see that it is the same.
            let start = last.map(|it| it.0).filter(|&it| it >= oldest).or(next);
            starts.push((partition, start.map_or(Offset::Beginning, Offset::Offset)));
            queues.push((partition, self.queue(partition)?));
        }
        let assigned = connection.list(starts).and_then(|it| self.consumer.incremental_assign(&it));
        assigned.map_err(|error| connection.error("read", error))?;
        Ok(queues)
    }

    /// It must come before the partition is assigned, or the first messages would go to the common queue.
    fn queue(&self, partition: i32) -> Result<Queue, BoxError> {
        let messages = self.consumer.split_partition_queue(&self.connection().topic, partition);
        let mut messages = messages.ok_or("librdkafka has no queue for a partition")?;
        let is_ready = Arc::new(AtomicBool::new(true));
        let (flag, waker) = (Arc::clone(&is_ready), self.waker.clone());
        messages.set_nonempty_callback(move || {
            flag.store(true, SeqCst);
            waker.wake_by_ref();
        });
        Ok(Queue { messages, is_ready })
    }

    fn connection(&self) -> &Connection {
        &self.consumer.context().connection
    }
}

/// The error for a position that the topic does not have. `problem` completes a sentence about the partition.
pub(super) fn lost(connection: &Connection, partition: i32, problem: &str) -> BoxError {
    let cause = format!(
        "partition {partition} {problem}, so messages were deleted before they were read, or the topic was made anew\n\
         help: to go on without them, give the source a new `uid`, call `drop_state` with the old one, and choose a `start`"
    );
    connection.error("go on reading", cause)
}
