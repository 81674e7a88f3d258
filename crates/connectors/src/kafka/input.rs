//! What a program says about a topic to read.

use std::time::Duration;

use nutkin_runtime::Timestamp;

use super::connection::Connection;

/// A Kafka topic to read, and how.
///
/// ```
/// # use nutkin_connectors::{KafkaInput, KafkaStart};
/// let orders = KafkaInput::new("kafka-1:9093,kafka-2:9093", "orders")
///     .start(KafkaStart::Latest)
///     .group("billing")
///     .set("security.protocol", "ssl");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct KafkaInput {
    pub(super) connection: Connection,
    pub(super) start: KafkaStart,
    pub(super) is_bounded: bool,
    pub(super) group: Option<String>,
    pub(super) discovery: Duration,
}

/// Where a job without a checkpoint starts to read. Partitions that are added later are read from their start.
/// [`KafkaInput`] has an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum KafkaStart {
    /// At the oldest message.
    #[default]
    Earliest,
    /// After the messages that exist when the job is started.
    Latest,
    /// At the first message whose timestamp is at least this, or like `Latest` in a partition that has none.
    Timestamp(Timestamp),
    /// At the offsets of the [`group`](KafkaInput::group), or like `Earliest` in a partition for which it has none.
    Committed,
}

impl KafkaInput {
    /// All of `topic`, for ever. `brokers` is a list of `host:port`, with commas.
    pub fn new(brokers: impl Into<String>, topic: impl Into<String>) -> Self {
        Self {
            connection: Connection::new(brokers.into(), topic.into()),
            start: KafkaStart::default(),
            is_bounded: false,
            group: None,
            discovery: Duration::from_secs(10),
        }
    }

    /// Sets where to start. A checkpoint goes before it.
    pub fn start(self, start: KafkaStart) -> Self {
        Self { start, ..self }
    }

    /// Ends where the topic ended when the job first started, also after a restore.
    pub fn bounded(self) -> Self {
        Self { is_bounded: true, ..self }
    }

    /// Commits the offsets of each checkpoint to this consumer group, for tools that show its lag. The job does
    /// not join the group, and reads all the partitions.
    pub fn group(self, group: impl Into<String>) -> Self {
        Self { group: Some(group.into()), ..self }
    }

    /// Sets how often it looks for new partitions, and checks that the brokers answer. The default is 10 s.
    pub fn discover_every(self, interval: Duration) -> Self {
        Self { discovery: interval, ..self }
    }

    /// Sets how long the brokers may fail to answer before the job fails, from 0.1 s to 15 min. The default is 30 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.connection.set_timeout(timeout);
        self
    }

    /// Sets a property of librdkafka. One that would break the guarantee keeps the job from starting.
    pub fn set(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.connection.properties.0.insert(name.into(), value.into());
        self
    }
}
