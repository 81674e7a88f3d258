//! Reads and writes Kafka topics, through librdkafka.

mod connection;
mod input;
mod lookup;
mod message;
mod output;
mod producer;
mod reader;
mod scout;
mod secrets;
mod sink;
mod source;
mod transactions;
mod writer;

pub use input::{KafkaInput, KafkaStart};
pub use message::{KafkaMessage, KafkaRecord};
pub use output::KafkaOutput;
pub use sink::KafkaSink;
pub use source::KafkaSource;
