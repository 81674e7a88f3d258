//! What a program says about a topic to write.

use std::time::Duration;

use super::connection::Connection;

/// A Kafka topic to write, and how.
///
/// ```
/// # use nutkin_connectors::KafkaOutput;
/// let totals = KafkaOutput::new("kafka-1:9092", "totals").set("compression.type", "zstd");
/// let alerts = KafkaOutput::new("kafka-1:9092", "alerts").at_least_once();
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct KafkaOutput {
    pub(super) connection: Connection,
    pub(super) is_at_least_once: bool,
    pub(super) id_prefix: String,
    pub(super) buffer_bytes: usize,
}

impl KafkaOutput {
    /// `topic`, which must exist. `brokers` is a list of `host:port`, with commas.
    pub fn new(brokers: impl Into<String>, topic: impl Into<String>) -> Self {
        Self {
            connection: Connection::new(brokers.into(), topic.into()),
            is_at_least_once: false,
            id_prefix: "nutkin".to_owned(),
            buffer_bytes: 16 << 20,
        }
    }

    /// Sends each record at once and without a transaction, also in a job with checkpoints. After a restore,
    /// those since the checkpoint are sent again.
    pub fn at_least_once(self) -> Self {
        Self { is_at_least_once: true, ..self }
    }

    /// Sets how the sink's transactional ids and consumer groups begin, for access rules. The default is `nutkin`.
    /// The rest is random, so jobs can share a prefix.
    pub fn transactional_id_prefix(self, prefix: impl Into<String>) -> Self {
        Self { id_prefix: prefix.into(), ..self }
    }

    /// Sets how much a subtask gathers for a transaction before it asks for a checkpoint. The default is 16 MiB.
    pub fn buffer_bytes(self, bytes: usize) -> Self {
        Self { buffer_bytes: bytes, ..self }
    }

    /// Sets how long a request or a delivery may take before the job fails, from 0.1 s to 15 min. The default is 30 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.connection.set_timeout(timeout);
        self
    }

    /// Sets a property of librdkafka. One that would break the guarantee fails the job as it starts.
    pub fn set(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.connection.properties.0.insert(name.into(), value.into());
        self
    }
}
