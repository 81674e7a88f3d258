//! The Kafka source and sink, against librdkafka's mock cluster on loopback.
//!
//! The mock shows records of aborted transactions, and forgets the offsets of committed ones. What depends on
//! those is in `real_broker`.

mod kills;
mod real_broker;
mod secrets;
mod sink;
mod source;
mod sql;
mod throughput;
mod topic;
mod watermarks;
