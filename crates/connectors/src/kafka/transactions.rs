//! Sends the records of a checkpoint in one Kafka transaction, once.
//!
//! librdkafka cannot resume the transaction of a dead process, so none is begun until the checkpoint has the
//! records. The transaction also commits a marker: an offset of a consumer group with the transactional id as its
//! name. A restore fences that id, which aborts what is open, and sends the records unless it finds their marker.

use bytes::Bytes;
use nutkin_runtime::BoxError;
use rdkafka::Offset;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::KafkaError;
use rdkafka::producer::Producer as _;
use serde::{Deserialize, Serialize};

use super::connection::Connection;
use super::lookup::{self, Consumer};
use super::producer::Producer;

/// The marker is an offset of this partition, which every topic has.
const MARKED: i32 = 0;

/// What one subtask has gathered for one checkpoint.
#[derive(Clone, Serialize, Deserialize)]
pub struct Parcel {
    pub(super) topic: String,
    /// Each start of a job has its own, so no other job can fence it or move its marker.
    pub(super) transactional_id: String,
    /// Unique under that id. The highest of a checkpoint is its marker.
    pub(super) number: i64,
    /// `KafkaRecord`s in postcard's format.
    pub(super) records: Bytes,
    /// False if it was read from a checkpoint.
    #[serde(skip)]
    pub(super) is_fresh: bool,
}

/// The one producer of a transactional id.
pub(super) struct Committer {
    producer: Producer,
    group: Consumer,
}

impl Committer {
    /// Fences any earlier producer with this id.
    pub(super) fn open(connection: &Connection, id: &str) -> Result<Self, BoxError> {
        let producer = Producer::transactional(connection, id)?;
        let begun = producer.client.init_transactions(connection.timeout);
        begun.map_err(|error| producer.listener().failure("begin transactions for", error))?;
        // It makes the broker answer only when the marker is settled.
        let fixed = [("group.id", id), ("isolation.level", "read_committed")];
        Ok(Self { producer, group: connection.client(&[], &fixed)? })
    }

    /// Commits the parcels of a restored checkpoint, unless the job that stored them has.
    pub(super) fn recover(connection: &Connection, parcels: &[Parcel]) -> Result<(), BoxError> {
        let filled = parcels.iter().find(|it| !it.records.is_empty());
        let Some(Parcel { topic, transactional_id, .. }) = filled else { return Ok(()) };
        let connection = Connection { topic: topic.clone(), ..connection.clone() };
        let committer = Self::open(&connection, transactional_id)?;
        let found = lookup::committed(&committer.group, &[MARKED])?.remove(&MARKED);
        if found == marker(parcels) { Ok(()) } else { committer.commit(parcels) }
    }

    /// Sends all the parcels of a checkpoint.
    pub(super) fn commit(&self, parcels: &[Parcel]) -> Result<(), BoxError> {
        let Some(marker) = marker(parcels) else { return Ok(()) };
        let timeout = self.producer.listener().connection.timeout;
        // An open transaction holds up the topic's readers until it times out.
        self.transact(parcels, marker)
            .inspect_err(|_| _ = self.producer.client.abort_transaction(timeout))
    }

    fn transact(&self, parcels: &[Parcel], marker: i64) -> Result<(), BoxError> {
        let (client, listener) = (&self.producer.client, self.producer.listener());
        let (connection, timeout) = (&listener.connection, listener.connection.timeout);
        let failed = |error: KafkaError| listener.failure("commit to", error);
        client.begin_transaction().map_err(failed)?;
        for parcel in parcels {
            let mut rest = &parcel.records[..];
            while !rest.is_empty() {
                let record;
                (record, rest) = postcard::take_from_bytes(rest)?;
                self.producer.send(&record)?;
            }
        }
        self.producer.flush()?;
        let offsets = connection.list([(MARKED, Offset::Offset(marker))])?;
        let group = self.group.group_metadata().expect("the consumer has a group");
        client.send_offsets_to_transaction(&offsets, &group, timeout).map_err(failed)?;
        client.commit_transaction(timeout).map_err(failed)?;
        // Nothing else takes its logs.
        while self.group.poll(std::time::Duration::ZERO).is_some() {}
        Ok(())
    }
}

/// There is none if there is nothing to send.
fn marker(parcels: &[Parcel]) -> Option<i64> {
    parcels.iter().filter(|it| !it.records.is_empty()).map(|it| it.number).max()
}
