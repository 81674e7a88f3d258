//! Questions to the brokers about a topic. Each blocks, for at most the connection's timeout.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use nutkin_runtime::BoxError;
use rdkafka::consumer::{BaseConsumer, Consumer as _};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use super::connection::{Connection, Listener, TICK};

pub(super) type Consumer = BaseConsumer<Listener>;

/// By partition.
pub(super) type Offsets = BTreeMap<i32, i64>;

impl Connection {
    /// A consumer that never joins `group`, and moves only where it is told. librdkafka wants a group in any case.
    pub(super) fn consumer(&self, group: Option<&str>) -> Result<Consumer, BoxError> {
        let defaults = [
            ("isolation.level", "read_committed"),
            // Each partition has a queue of this size.
            ("queued.max.messages.kbytes", "8192"),
            // A partition whose queue was full waits for both of these before it is fetched again.
            ("fetch.queue.backoff.ms", "5"),
            ("fetch.wait.max.ms", "100"),
        ];
        let fixed = [
            ("group.id", group.unwrap_or("nutkin")),
            ("enable.auto.commit", "false"),
            ("auto.offset.reset", "error"),
            ("enable.partition.eof", "true"),
        ];
        self.client(&defaults, &fixed)
    }

    pub(super) fn list(
        &self,
        offsets: impl IntoIterator<Item = (i32, Offset)>,
    ) -> KafkaResult<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in offsets {
            list.add_partition_offset(&self.topic, partition, offset)?;
        }
        Ok(list)
    }
}

/// The topic's partitions, in order.
pub(super) fn partitions(consumer: &Consumer) -> Result<Vec<i32>, BoxError> {
    let connection = &consumer.context().connection;
    let count = ask(consumer, "look up", |timeout| {
        let metadata = consumer.fetch_metadata(Some(&connection.topic), timeout)?;
        let topic = metadata.topics().first();
        match topic.and_then(|it| it.error()).map(RDKafkaErrorCode::from) {
            None | Some(RDKafkaErrorCode::UnknownTopicOrPartition) => {
                Ok(topic.map_or(0, |it| it.partitions().len()))
            }
            Some(code) => Err(KafkaError::MetadataFetch(code)),
        }
    })?;
    if count == 0 {
        return Err(connection.error("look up", "it does not exist"));
    }
    Ok(Vec::from_iter(0..count as i32))
}

/// For a sink, which has no consumer at hand.
pub(super) fn count_partitions(connection: &Connection) -> Result<usize, BoxError> {
    Ok(partitions(&connection.client(&[], &[])?)?.len())
}

/// Where the partitions begin or end, or reach a time. One without a message from that time on is left out.
pub(super) fn offsets(
    consumer: &Consumer,
    partitions: &[i32],
    at: Offset,
) -> Result<Offsets, BoxError> {
    ask_each(consumer, partitions, at, |list, timeout| consumer.offsets_for_times(list, timeout))
}

/// The offsets that the consumer's group has.
pub(super) fn committed(consumer: &Consumer, partitions: &[i32]) -> Result<Offsets, BoxError> {
    let question = |list, timeout| consumer.committed_offsets(list, timeout);
    ask_each(consumer, partitions, Offset::Invalid, question)
}

fn ask_each(
    consumer: &Consumer,
    partitions: &[i32],
    at: Offset,
    question: impl Fn(TopicPartitionList, Duration) -> KafkaResult<TopicPartitionList>,
) -> Result<Offsets, BoxError> {
    if partitions.is_empty() {
        return Ok(Offsets::new());
    }
    ask(consumer, "look up offsets of", |timeout| {
        let list = consumer.context().connection.list(partitions.iter().map(|&it| (it, at)))?;
        let answer = question(list, timeout)?;
        answer.elements().iter().try_for_each(|it| it.error())?;
        Ok(offsets_in(&answer))
    })
}

pub(super) fn offsets_in(list: &TopicPartitionList) -> Offsets {
    let known = list.elements().into_iter().filter_map(|it| match it.offset() {
        Offset::Offset(offset) => Some((it.partition(), offset)),
        _ => None,
    });
    known.collect()
}

/// Asks again after an error, as there is one whenever a broker restarts or a leader changes.
fn ask<R>(
    consumer: &Consumer,
    action: &str,
    question: impl Fn(Duration) -> KafkaResult<R>,
) -> Result<R, BoxError> {
    let deadline = Instant::now() + consumer.context().connection.timeout;
    loop {
        let error = match question(deadline.saturating_duration_since(Instant::now())) {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        listen(consumer);
        if Instant::now() + TICK >= deadline {
            return Err(consumer.context().failure(action, error));
        }
    }
}

/// Passes logs and errors to the [`Listener`] for about a tick. Messages come by other queues.
pub(super) fn listen(consumer: &Consumer) {
    let start = Instant::now();
    while consumer.poll(TICK).is_some() && start.elapsed() < TICK {}
}
