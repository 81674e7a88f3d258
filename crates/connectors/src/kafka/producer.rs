//! Sends records, and notices every one that is not delivered.

use std::time::Duration;

use nutkin_runtime::{BoxError, Context};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer as _, ThreadedProducer};

use super::KafkaRecord;
use super::connection::{Connection, Listener};

/// An idempotent producer. Its waits end at the latest when the oldest message times out.
pub(super) struct Producer {
    pub(super) client: ThreadedProducer<Listener>,
    /// A subtask's, which also stops waiting when its job does.
    context: Option<Context>,
}

impl Producer {
    pub(super) fn plain(connection: &Connection, context: &Context) -> Result<Self, BoxError> {
        Ok(Self { client: client(connection, None)?, context: Some(context.clone()) })
    }

    pub(super) fn transactional(connection: &Connection, id: &str) -> Result<Self, BoxError> {
        Ok(Self { client: client(connection, Some(id))?, context: None })
    }

    pub(super) fn listener(&self) -> &Listener {
        self.client.context()
    }

    pub(super) fn send(&self, record: &KafkaRecord) -> Result<(), BoxError> {
        let add = |headers: OwnedHeaders, (key, value): &(String, Option<bytes::Bytes>)| {
            headers.insert(Header { key, value: value.as_deref() })
        };
        let mut message = BaseRecord {
            topic: &self.listener().connection.topic,
            partition: record.partition,
            payload: record.value.as_deref(),
            key: record.key.as_deref(),
            timestamp: record.timestamp,
            headers: (!record.headers.is_empty())
                .then(|| record.headers.iter().fold(OwnedHeaders::new(), add)),
            delivery_opaque: (),
        };
        loop {
            self.check_deliveries()?;
            match self.client.send(message) {
                Ok(()) => return Ok(()),
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), unsent)) => {
                    message = unsent;
                    self.pause()?;
                }
                Err((error, _)) => return Err(self.listener().failure("write to", error)),
            }
        }
    }

    /// Waits until the brokers have all that was sent.
    pub(super) fn flush(&self) -> Result<(), BoxError> {
        // rdkafka's own waiting goes in steps of 100 ms.
        while self.client.flush(Duration::ZERO).is_err() {
            self.check_deliveries()?;
            self.pause()?;
        }
        self.check_deliveries()
    }

    fn check_deliveries(&self) -> Result<(), BoxError> {
        let undelivered = self.listener().undelivered.get();
        undelivered.map_or(Ok(()), |error| Err(self.listener().failure("write to", error)))
    }

    fn pause(&self) -> Result<(), BoxError> {
        if self.context.as_ref().is_some_and(Context::is_stopping) {
            return Err("the job has stopped before Kafka had all its records".into());
        }
        std::thread::sleep(Duration::from_millis(1));
        Ok(())
    }
}

fn client(
    connection: &Connection,
    transactional_id: Option<&str>,
) -> Result<ThreadedProducer<Listener>, BoxError> {
    let [timeout, transaction_timeout] =
        [connection.timeout, connection.timeout.max(Duration::from_mins(1))]
            .map(|it| it.as_millis().to_string());
    let defaults =
        [("partitioner", "murmur2_random"), ("transaction.timeout.ms", &*transaction_timeout)];
    let mut fixed = vec![("enable.idempotence", "true"), ("message.timeout.ms", &*timeout)];
    fixed.extend(transactional_id.map(|id| ("transactional.id", id)));
    connection.client(&defaults, &fixed)
}
