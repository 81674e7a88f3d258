//! What is read from a topic, and what is written to one.

use bytes::Bytes;
use bytestring::ByteString;
use nutkin_runtime::Timestamp;
use rdkafka::message::{BorrowedMessage, Header, Headers, Message};
use serde::{Deserialize, Serialize};

/// A message that was read from Kafka.
///
/// ```
/// # use nutkin_connectors::KafkaMessage;
/// fn describe(message: KafkaMessage) -> String {
///     let value = message.value.unwrap_or_default();
///     format!("{}@{}: {}", message.partition, message.offset, String::from_utf8_lossy(&value))
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KafkaMessage {
    /// The topic's name, which derefs to `str`.
    pub topic: ByteString,
    /// From 0.
    pub partition: i32,
    /// Its place in the partition.
    pub offset: i64,
    /// In milliseconds since 1970, from the producer or the broker, as the topic is set up.
    pub timestamp: Option<Timestamp>,
    /// Its key, which derefs to `[u8]`.
    pub key: Option<Bytes>,
    /// Its value. A tombstone has none.
    pub value: Option<Bytes>,
    /// Names and values, in order. A name can repeat.
    pub headers: Vec<(String, Option<Bytes>)>,
}

impl KafkaMessage {
    pub(super) fn copy_of(message: &BorrowedMessage, topic: &ByteString) -> Self {
        let copy = Bytes::copy_from_slice;
        let header = |it: Header<&[u8]>| (it.key.to_owned(), it.value.map(Bytes::copy_from_slice));
        Self {
            topic: topic.clone(),
            partition: message.partition(),
            offset: message.offset(),
            timestamp: message.timestamp().to_millis(),
            key: message.key().map(copy),
            value: message.payload().map(copy),
            headers: message.headers().map_or_else(Vec::new, |it| it.iter().map(header).collect()),
        }
    }
}

/// A message to write to Kafka. A [`KafkaMessage`] converts into one with its key, value, headers and timestamp.
///
/// ```
/// # use nutkin_connectors::KafkaRecord;
/// let order = KafkaRecord::new("2 x tea").key("ada").header("version", "1");
/// let deletion = KafkaRecord::tombstone("ada");
/// ```
// Checkpoints hold these fields in this order, without their names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct KafkaRecord {
    pub(super) partition: Option<i32>,
    pub(super) timestamp: Option<Timestamp>,
    pub(super) key: Option<Bytes>,
    pub(super) value: Option<Bytes>,
    pub(super) headers: Vec<(String, Option<Bytes>)>,
}

impl KafkaRecord {
    /// A message with this value, such as a `String` or a `Vec<u8>`, and no key.
    pub fn new(value: impl Into<Bytes>) -> Self {
        Self { value: Some(value.into()), ..Self::default() }
    }

    /// A message without a value, which deletes `key` from a compacted topic.
    pub fn tombstone(key: impl Into<Bytes>) -> Self {
        Self::default().key(key)
    }

    /// Sets the key, which chooses the partition as it does in Kafka's Java client.
    pub fn key(self, key: impl Into<Bytes>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Chooses the partition, whatever the key.
    pub fn partition(self, partition: i32) -> Self {
        Self { partition: Some(partition), ..self }
    }

    /// Sets the timestamp, in milliseconds since 1970. Without one, or with 0, it is the time of sending.
    pub fn timestamp(self, timestamp: Timestamp) -> Self {
        Self { timestamp: Some(timestamp), ..self }
    }

    /// Adds a header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<Bytes>) -> Self {
        self.headers.push((name.into(), Some(value.into())));
        self
    }
}

impl From<KafkaMessage> for KafkaRecord {
    fn from(KafkaMessage { timestamp, key, value, headers, .. }: KafkaMessage) -> Self {
        Self { partition: None, timestamp, key, value, headers }
    }
}
