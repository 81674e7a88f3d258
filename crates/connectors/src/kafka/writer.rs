//! One subtask of the sink, which gathers records for a transaction or sends them at once.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use nutkin_runtime::operators::SinkWriter;
use nutkin_runtime::{BoxError, Context};

use super::connection::TICK;
use super::producer::Producer;
use super::sink::Run;
use super::transactions::Parcel;
use super::{KafkaRecord, lookup};

/// librdkafka's default for `message.max.bytes`.
const MAX_MESSAGE_BYTES: usize = 1_000_000;
/// What librdkafka adds to a message's size before it compares the two.
const OVERHEAD_BYTES: usize = 36;

/// One subtask of a [`KafkaSink`](super::KafkaSink).
pub struct KafkaWriter<F> {
    pub(super) function: Arc<F>,
    pub(super) way: Way,
}

pub(super) enum Way {
    AtOnce(Producer),
    Gathered(Buffer),
}

impl<T, F: Fn(T) -> KafkaRecord + 'static> SinkWriter<T, Parcel> for KafkaWriter<F> {
    fn write(&mut self, record: T) -> Result<(), BoxError> {
        let record = (self.function)(record);
        match &mut self.way {
            Way::AtOnce(producer) => producer.send(&record),
            Way::Gathered(buffer) => buffer.add(&record),
        }
    }

    fn prepare(&mut self) -> Result<Vec<Parcel>, BoxError> {
        match &mut self.way {
            Way::AtOnce(producer) => producer.flush().map(|()| Vec::new()),
            Way::Gathered(buffer) => Ok(vec![buffer.take()]),
        }
    }
}

/// The records since the last checkpoint.
pub(super) struct Buffer {
    run: Arc<Run>,
    context: Context,
    partitions: usize,
    max_message_bytes: usize,
    records: Vec<u8>,
    /// The count of commits from which the last parcel is in Kafka.
    sent_at_commit: u64,
}

impl Buffer {
    pub(super) fn new(run: Arc<Run>, context: &Context) -> Self {
        let limit = run.output.connection.properties.0.get("message.max.bytes");
        Self {
            context: context.clone(),
            partitions: run.partitions,
            max_message_bytes: limit.and_then(|it| it.parse().ok()).unwrap_or(MAX_MESSAGE_BYTES),
            records: Vec::new(),
            sent_at_commit: 0,
            run,
        }
    }

    fn add(&mut self, record: &KafkaRecord) -> Result<(), BoxError> {
        let before = self.records.len();
        postcard::to_io(record, &mut self.records)?;
        self.check(record, self.records.len() - before)?;
        if (before..self.records.len()).contains(&self.run.output.buffer_bytes) {
            self.context.request_checkpoint();
            // It waits only for a checkpoint whose barrier has passed. The next barrier is behind more records.
            let mut commits = self.run.commits.lock();
            while *commits < self.sent_at_commit && !self.context.is_stopping() {
                self.run.has_committed.wait_for(&mut commits, TICK);
            }
        }
        Ok(())
    }

    /// A record that cannot be sent must not get into a checkpoint, because every restore would fail on it.
    fn check(&mut self, record: &KafkaRecord, bytes: usize) -> Result<(), BoxError> {
        let (connection, limit) = (&self.run.output.connection, self.max_message_bytes);
        // Kafka's lengths are signed, and so can take a byte more than postcard's.
        let bytes = bytes + record.headers.len() + OVERHEAD_BYTES;
        if bytes > limit {
            let problem =
                format!("a message has {bytes} bytes, and `message.max.bytes` is {limit}");
            return Err(connection.error("write to", problem));
        }
        if let Some(partition) = record.partition.filter(|&it| it as usize >= self.partitions) {
            self.partitions = lookup::count_partitions(connection)?;
            if partition as usize >= self.partitions {
                return Err(
                    connection.error("write to", format!("it has no partition {partition}"))
                );
            }
        }
        Ok(())
    }

    /// Even an empty parcel is committed, which tells the buffer when it can have another checkpoint.
    fn take(&mut self) -> Parcel {
        // One checkpoint is under way at a time, so the next commit is this one's.
        self.sent_at_commit = *self.run.commits.lock() + 1;
        Parcel {
            topic: self.run.output.connection.topic.clone(),
            transactional_id: self.run.transactional_id.clone(),
            number: self.run.parcels_made.fetch_add(1, Relaxed) + 1,
            records: std::mem::take(&mut self.records).into(),
            is_fresh: true,
        }
    }
}
