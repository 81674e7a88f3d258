//! Decides where each partition is read from, and by which subtask.

use std::collections::BTreeMap;
use std::task::Waker;

use nutkin_runtime::{BoxError, Context, Replay, Snapshot, Source, Timestamp};
use rdkafka::Offset;
use serde::{Deserialize, Serialize};

use super::lookup::{self, Offsets};
use super::reader::KafkaReader;
use super::{KafkaInput, KafkaStart};

const POSITIONS: &str = "offsets";

const RESERVED: &[(&[&str], &str)] = &[
    (&["group.id"], "call `group`"),
    (&["enable.auto.commit", "auto.commit.enable"], "offsets are committed with each checkpoint"),
    (&["auto.offset.reset"], "it would skip lost messages; call `start` to say where to begin"),
    (&["enable.partition.eof"], "the source needs to know when it has caught up"),
];

/// How far a partition has been read.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Position {
    pub(super) partition: i32,
    /// `None` stands for the oldest message, whichever that is by now.
    pub(super) next: Option<i64>,
    /// The offset before which a bounded input stops.
    pub(super) end: Option<i64>,
    /// The offset and timestamp of the last message, which a topic that was made anew does not have.
    pub(super) last: Option<(i64, Option<Timestamp>)>,
}

impl Position {
    pub(super) fn start_of(partition: i32) -> Self {
        Self { partition, ..Self::default() }
    }

    pub(super) fn is_at_end(&self) -> bool {
        self.end.is_some_and(|end| self.next.unwrap_or(0) >= end)
    }
}

/// The messages of a [`KafkaInput`].
pub struct KafkaSource {
    input: KafkaInput,
    /// Looked up once, so that all subtasks and restarts agree on them.
    first: Vec<Position>,
}

impl KafkaSource {
    /// Reads `input`. In a batch job it is bounded in any case.
    pub fn new(mut input: KafkaInput, is_batch: bool) -> Self {
        input.is_bounded |= is_batch;
        Self { input, first: Vec::new() }
    }

    /// The positions of all partitions, given those of a checkpoint.
    fn resume(&self, stored: Vec<Position>) -> Vec<Position> {
        let had_end = stored.iter().any(|it| it.end.is_some());
        let mut all = BTreeMap::from_iter(stored.into_iter().map(|it| (it.partition, it)));
        if !(had_end && self.input.is_bounded) {
            for &Position { partition, end, .. } in &self.first {
                all.entry(partition).or_insert(Position::start_of(partition)).end = end;
            }
        }
        all.into_values().collect()
    }
}

impl Source for KafkaSource {
    type Reader = KafkaReader;

    fn prepare(&mut self) -> Result<(), BoxError> {
        let KafkaInput { connection, start, is_bounded, group, .. } = &self.input;
        connection.refuse(RESERVED)?;
        if *start == KafkaStart::Committed && group.is_none() {
            return Err("`KafkaStart::Committed` needs a consumer group\nhelp: call `group`".into());
        }
        let consumer = connection.consumer(group.as_deref())?;
        let partitions = lookup::partitions(&consumer)?;
        // Before the others: a message that comes in between is then not skipped.
        let ends = lookup::offsets(&consumer, &partitions, Offset::End)?;
        let mut starts = Offsets::new();
        match *start {
            KafkaStart::Earliest => {}
            KafkaStart::Latest => starts.extend(&ends),
            KafkaStart::Timestamp(time) => {
                starts.extend(&ends);
                starts.extend(lookup::offsets(
                    &consumer,
                    &partitions,
                    Offset::Offset(time.max(0)),
                )?);
            }
            KafkaStart::Committed => starts = lookup::committed(&consumer, &partitions)?,
        }
        let position = |partition| Position {
            next: starts.get(&partition).copied(),
            end: is_bounded.then(|| ends.get(&partition).copied().unwrap_or(0)),
            ..Position::start_of(partition)
        };
        self.first = partitions.into_iter().map(position).collect();
        Ok(())
    }

    fn replay(&self) -> Replay {
        Replay::Always
    }

    fn reader(&self, context: &Context, waker: Waker) -> Result<KafkaReader, BoxError> {
        let stored = context.restored_for(POSITIONS, &settings(&self.input.connection.topic))?;
        let mut positions = if stored.is_empty() {
            // Until they are stored, a new process would look up other offsets.
            if self.first.iter().any(|it| it.next.or(it.end).is_some()) {
                context.request_checkpoint();
            }
            self.first.clone()
        } else {
            self.resume(stored.into_iter().map(|(_, position)| position).collect())
        };
        positions.retain(|it| owns(context, it.partition));
        KafkaReader::open(&self.input, positions, context, waker)
    }
}

/// It does not depend on the number of partitions, so none moves when others are added.
pub(super) fn owns(context: &Context, partition: i32) -> bool {
    partition as usize % context.parallelism() == context.subtask_index()
}

pub(super) fn keep(
    topic: &str,
    positions: &[Position],
    snapshot: &mut Snapshot,
) -> Result<(), BoxError> {
    snapshot.keep_for(POSITIONS, &settings(topic), positions)
}

fn settings(topic: &str) -> String {
    format!("the topic {topic:?}")
}
