//! The source and the sink of Kafka topics.

use nutkin_connectors::{KafkaSink, KafkaSource};
use nutkin_plan::OperatorKind;
use nutkin_runtime::operators::two_phase;

use crate::{
    DataSink, Environment, Flow, KafkaInput, KafkaMessage, KafkaOutput, KafkaRecord, Kind, Mode,
    Record,
};

/// # Kafka
impl<M: Mode> Environment<M> {
    /// Emits the messages of a Kafka topic. It needs the Cargo feature `kafka`.
    ///
    /// Each partition is read in order by one subtask, and has a watermark of its own. Checkpoints hold the offsets.
    /// A missing topic, or brokers that do not answer, keep the job from starting. In a batch job the input is
    /// [bounded](KafkaInput::bounded).
    ///
    /// ```no_run
    /// let env = nutkin::StreamEnvironment::new();
    /// env.read_kafka(nutkin::KafkaInput::new("localhost:9092", "orders")).map(|it| it.offset).print();
    /// env.execute("offsets")?;
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn read_kafka(&self, input: KafkaInput) -> Flow<KafkaMessage, M> {
        self.source(OperatorKind::Source, "Kafka Source", KafkaSource::new(input, M::IS_BATCH))
    }
}

/// # Kafka
impl<T: Record, K: Kind> Flow<T, K> {
    /// Writes `message` of each record to a Kafka topic. It needs the Cargo feature `kafka`.
    ///
    /// With checkpoints, the records of each are sent in one transaction when it is complete, and so exactly once.
    /// Without, they are sent at once. What one subtask writes to a partition keeps its order, and a message that
    /// cannot be delivered fails the job.
    ///
    /// ```no_run
    /// # use nutkin::{KafkaOutput, KafkaRecord};
    /// let env = nutkin::StreamEnvironment::new().with_checkpoints("state/numbers");
    /// env.from_range(0..100)
    ///     .write_kafka(KafkaOutput::new("localhost:9092", "numbers"), |n| KafkaRecord::new(n.to_string()));
    /// env.execute("numbers")?;
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn write_kafka(
        self,
        output: KafkaOutput,
        message: impl Fn(T) -> KafkaRecord + Send + Sync + 'static,
    ) -> DataSink {
        self.end_in("Kafka Writer", two_phase(KafkaSink::new(output, message)))
    }
}
