//! Reads the partitions of one subtask in turns, each as a split with the partition's number.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, Receiver};
use std::task::Waker;
use std::time::{Duration, Instant};

use bytestring::ByteString;
use nutkin_runtime::{Batch, BoxError, Context, Poll, Snapshot, SourceReader, SplitEvent};
use rdkafka::consumer::{CommitMode, Consumer as _};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Message, Offset};

use super::connection::{Connection, TICK, wait_for};
use super::lookup::{Consumer, offsets_in};
use super::scout::{News, Queue, Scout, lost};
use super::source::{Position, keep};
use super::{KafkaInput, KafkaMessage};

/// A checkpoint waits no longer for offsets that only serve monitoring.
const COMMIT_PATIENCE: Duration = Duration::from_secs(1);

/// A split that is never open. `Poll::Pending` calls the current split quiet, but an empty queue may only mean
/// that a fetch is slow.
const NO_PARTITION: i32 = i32::MAX;

/// One subtask's share of a [`KafkaSource`](super::KafkaSource).
pub struct KafkaReader {
    partitions: BTreeMap<i32, Partition>,
    current: i32,
    events: VecDeque<SplitEvent>,
    told_quiet: Instant,
    topic: ByteString,
    is_bounded: bool,
    has_group: bool,
    news: Receiver<News>,
    consumer: Arc<Consumer>,
    /// The scout watches it. It is the last field, so that the scout is left to close the consumer.
    _alive: Arc<()>,
}

struct Partition {
    position: Position,
    /// From when the scout has started to fetch, until the end of a bounded input.
    queue: Option<Queue>,
    /// Whether the broker has said that there is no message after the last.
    is_caught_up: bool,
}

impl KafkaReader {
    pub(super) fn open(
        input: &KafkaInput,
        positions: Vec<Position>,
        context: &Context,
        waker: Waker,
    ) -> Result<Self, BoxError> {
        let consumer = Arc::new(input.connection.consumer(input.group.as_deref())?);
        let ((sender, news), alive) = (mpsc::channel(), Arc::new(()));
        let scout = Scout {
            consumer: Arc::clone(&consumer),
            context: context.clone(),
            is_bounded: input.is_bounded,
            interval: input.discovery,
            news: sender,
            waker,
            reader: Arc::downgrade(&alive),
        };
        let mut reader = Self {
            partitions: BTreeMap::new(),
            current: 0,
            events: VecDeque::new(),
            told_quiet: Instant::now(),
            topic: input.connection.topic.as_str().into(),
            is_bounded: input.is_bounded,
            has_group: input.group.is_some(),
            news,
            consumer,
            _alive: alive,
        };
        positions.iter().for_each(|&position| _ = reader.partition(position));
        if reader.partitions.get(&0).is_none_or(|it| it.position.is_at_end()) {
            reader.events.push_back(SplitEvent::Close(0));
        }
        std::thread::Builder::new().name("kafka-scout".into()).spawn(|| scout.run(positions))?;
        Ok(reader)
    }

    /// The partition of `position`, which starts there if it is new.
    fn partition(&mut self, position: Position) -> &mut Partition {
        self.partitions.entry(position.partition).or_insert_with(|| {
            let open = SplitEvent::Open(position.partition as u64);
            self.events.extend((!position.is_at_end()).then_some(open));
            Partition { position, queue: None, is_caught_up: false }
        })
    }

    fn read_current(
        &mut self,
        batch: &mut Batch<KafkaMessage>,
        room: usize,
    ) -> Result<(), BoxError> {
        let Some(partition) = self.partitions.get_mut(&self.current) else { return Ok(()) };
        if !partition.is_ready() {
            return Ok(());
        }
        let (connection, split) = (&self.consumer.context().connection, self.current as u64);
        partition.read(batch, room, &self.topic, connection)?;
        if partition.position.is_at_end() {
            self.consumer.pause(&connection.list([(self.current, Offset::Invalid)])?)?;
            (partition.queue, partition.is_caught_up) = (None, false);
            self.events.push_back(SplitEvent::Close(split));
        } else if partition.is_caught_up {
            self.events.push_back(SplitEvent::Quiet(split));
        }
        Ok(())
    }

    fn commit_when_complete(&self, positions: &[Position], snapshot: &mut Snapshot) {
        let offsets = positions.iter().filter_map(|it| Some((it.partition, it.next?)));
        let offsets = Vec::from_iter(offsets.map(|it| (it.0, Offset::Offset(it.1))));
        if offsets.is_empty() {
            return;
        }
        let (consumer, context) = (Arc::clone(&self.consumer), snapshot.context().clone());
        snapshot.when_complete(move || {
            let commit = move || {
                let list = consumer.context().connection.list(offsets)?;
                Ok(consumer.commit(&list, CommitMode::Sync)?)
            };
            let start = Instant::now();
            let give_up = || context.is_stopping() || start.elapsed() > COMMIT_PATIENCE;
            if let Err(error) = wait_for(commit, give_up) {
                let operator = context.operator_name();
                tracing::warn!(operator, %error, "the consumer group's offsets are behind");
            }
            Ok(())
        });
    }
}

impl Partition {
    fn is_ready(&self) -> bool {
        self.queue.as_ref().is_some_and(|it| it.is_ready.load(SeqCst))
    }

    fn read(
        &mut self,
        batch: &mut Batch<KafkaMessage>,
        room: usize,
        topic: &ByteString,
        connection: &Connection,
    ) -> Result<(), BoxError> {
        let Self { position, queue: Some(queue), is_caught_up } = self else { return Ok(()) };
        let (partition, next) = (position.partition, position.next.unwrap_or(0));
        queue.is_ready.store(false, SeqCst);
        while batch.len() < room && !position.is_at_end() {
            let Some(polled) = queue.messages.poll(Duration::ZERO) else { return Ok(()) };
            *is_caught_up = polled.is_err();
            match polled {
                Ok(message) => {
                    let (offset, timestamp) = (message.offset(), message.timestamp().to_millis());
                    if offset < next {
                        if position.last != Some((offset, timestamp)) {
                            let problem = format!("has another message at offset {offset}");
                            return Err(lost(connection, partition, &problem));
                        }
                    } else if position.end.is_some_and(|end| offset >= end) {
                        position.next = position.end;
                    } else {
                        (position.next, position.last) =
                            (Some(offset + 1), Some((offset, timestamp)));
                        batch.push(KafkaMessage::copy_of(&message, topic));
                    }
                }
                // The offsets just before the end can be markers of transactions, which are no messages.
                Err(KafkaError::PartitionEOF(_)) => position.next = position.end.or(position.next),
                Err(KafkaError::MessageConsumption(RDKafkaErrorCode::AutoOffsetReset)) => {
                    return Err(lost(connection, partition, "no longer has the next offset"));
                }
                Err(error) => {
                    return Err(connection.error(&format!("read partition {partition} of"), error));
                }
            }
        }
        queue.is_ready.store(true, SeqCst);
        Ok(())
    }
}

impl SourceReader for KafkaReader {
    type Record = KafkaMessage;

    fn poll(&mut self, batch: &mut Batch<KafkaMessage>, room: usize) -> Result<Poll, BoxError> {
        if let Ok(news) = self.news.try_recv() {
            for (partition, queue) in news? {
                self.partition(Position::start_of(partition)).queue = Some(queue);
            }
            // New splits open before any record can move the watermark.
            return Ok(Poll::More);
        }
        self.read_current(batch, room)?;
        if self.is_bounded && self.partitions.values().all(|it| it.position.is_at_end()) {
            return Ok(Poll::Finished);
        }
        if self.told_quiet.elapsed() >= TICK {
            self.told_quiet = Instant::now();
            let quiet = self.partitions.iter().filter(|it| it.1.is_caught_up && !it.1.is_ready());
            self.events.extend(quiet.map(|(&number, _)| SplitEvent::Quiet(number as u64)));
        }
        let after = self.partitions.range(self.current.saturating_add(1)..);
        let ready = after.chain(&self.partitions).find(|it| it.1.is_ready());
        let next = ready.map_or(NO_PARTITION, |(&number, _)| number);
        if std::mem::replace(&mut self.current, next) != next {
            self.events.push_back(SplitEvent::Read(next as u64));
        }
        Ok(if next == NO_PARTITION && self.events.is_empty() { Poll::Pending } else { Poll::More })
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        // The consumer has also passed the markers of transactions, which retention may delete without harm.
        let passed = offsets_in(&self.consumer.position()?);
        let positions = Vec::from_iter(self.partitions.values().map(|it| {
            let passed = passed.get(&it.position.partition).filter(|_| it.is_caught_up);
            Position { next: it.position.next.max(passed.copied()), ..it.position }
        }));
        if self.has_group {
            self.commit_when_complete(&positions, snapshot);
        }
        keep(&self.topic, &positions, snapshot)
    }

    fn split_event(&mut self) -> Option<SplitEvent> {
        self.events.pop_front()
    }
}
