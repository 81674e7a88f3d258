//! A topic of numbers, filled and read with plain rdkafka, and what else the tests share.

use std::fmt::Debug;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use nutkin::{
    Checkpoints, JobOutput, KafkaInput, KafkaMessage, KafkaOutput, KafkaRecord, StreamEnvironment,
};
use nutkin_tests::{TIMEOUT, env, eventually};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use tracing::span;

pub type Mock = MockCluster<'static, DefaultProducerContext>;

pub const SHORT: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Topic {
    pub brokers: String,
    pub name: String,
    pub partitions: i32,
    /// What a real broker needs to let a client in.
    pub properties: Vec<(String, String)>,
}

/// A cluster of one broker with one topic.
pub fn mock(partitions: i32) -> (Mock, Topic) {
    // From before any other test can tell `tracing` that nobody listens.
    LazyLock::force(&LOG);
    let cluster = MockCluster::new(1).unwrap();
    let brokers = cluster.bootstrap_servers();
    let topic = Topic { brokers, name: "numbers".into(), partitions, properties: Vec::new() };
    cluster.create_topic(&topic.name, partitions, 1).unwrap();
    (cluster, topic)
}

impl Topic {
    pub fn input(&self) -> KafkaInput {
        let input = KafkaInput::new(&self.brokers, &self.name);
        self.properties.iter().fold(input, |it, (name, value)| it.set(name, value))
    }

    pub fn output(&self) -> KafkaOutput {
        let output = KafkaOutput::new(&self.brokers, &self.name);
        self.properties.iter().fold(output, |it, (name, value)| it.set(name, value))
    }

    pub fn config(&self) -> ClientConfig {
        ClientConfig::from_iter(self.properties.clone())
            .set("bootstrap.servers", &self.brokers)
            .clone()
    }

    /// Deals the numbers to the partitions in turn.
    pub fn fill(&self, numbers: Range<u64>) {
        self.send(numbers.map(|n| ((n % self.partitions as u64) as i32, n)));
    }

    /// Sends each number to its partition, with a timestamp of one more, since 0 means now.
    pub fn send(&self, numbers: impl IntoIterator<Item = (i32, u64)>) {
        let producer: BaseProducer = self.config().create().unwrap();
        self.send_by(&producer, numbers);
    }

    pub fn send_by(&self, producer: &BaseProducer, numbers: impl IntoIterator<Item = (i32, u64)>) {
        for (partition, n) in numbers {
            let text = n.to_string();
            let record = BaseRecord::<(), _>::to(&self.name).partition(partition).payload(&text);
            producer.send(record.timestamp(n as i64 + 1)).unwrap();
        }
        producer.flush(TIMEOUT).unwrap();
    }

    pub fn list(&self, offset: Offset) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        (0..self.partitions)
            .for_each(|it| list.add_partition_offset(&self.name, it, offset).unwrap());
        list
    }

    pub fn consumer(&self, group: &str) -> BaseConsumer {
        let mut config = self.config();
        config.set("group.id", group).set("enable.auto.commit", "false");
        config.set("enable.partition.eof", "true").set("fetch.wait.max.ms", "100").create().unwrap()
    }

    /// What a reader of committed messages finds, sorted.
    pub fn contents(&self) -> Vec<u64> {
        let (consumer, mut numbers, mut open) =
            (self.consumer("test"), Vec::new(), self.partitions);
        consumer.assign(&self.list(Offset::Beginning)).unwrap();
        while open > 0 {
            match consumer.poll(TIMEOUT).expect("the broker answers") {
                Err(KafkaError::PartitionEOF(_)) => open -= 1,
                message => numbers.push(parse(message.unwrap().payload().unwrap())),
            }
        }
        nutkin_tests::sorted(numbers)
    }

    pub fn offsets_of(&self, group: &str) -> Vec<Offset> {
        let list = self.consumer(group).committed_offsets(self.list(Offset::Invalid), TIMEOUT);
        list.unwrap().elements().iter().map(|it| it.offset()).collect()
    }
}

fn parse(value: &[u8]) -> u64 {
    std::str::from_utf8(value).unwrap().parse().unwrap()
}

pub fn number(message: KafkaMessage) -> u64 {
    parse(&message.value.unwrap())
}

pub fn record(n: u64) -> KafkaRecord {
    KafkaRecord::new(n.to_string()).key(n.to_string())
}

pub fn all(numbers: Range<u64>) -> Vec<u64> {
    numbers.collect()
}

/// Checkpoints that come only when something asks for one.
pub fn on_request(folder: impl AsRef<Path>) -> Checkpoints {
    Checkpoints::from(folder).every(Duration::from_hours(1))
}

pub fn durable(parallelism: usize, folder: impl AsRef<Path>) -> StreamEnvironment {
    env(parallelism).with_checkpoints(on_request(folder))
}

/// The next records of a running job, sorted.
pub fn take<T: Ord + Send + 'static>(output: &mut JobOutput<T>, count: usize) -> Vec<T> {
    let mut records = Vec::new();
    eventually("the records come", || {
        while records.len() < count
            && let std::task::Poll::Ready(record) = output.next_timeout(Duration::ZERO)
        {
            records.push(record.expect("the job runs").unwrap());
        }
        records.len() == count
    });
    nutkin_tests::sorted(records)
}

#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T, nutkin::Error>, words: &str) {
    let error = result.unwrap_err().to_string();
    assert!(error.contains(words), "{error}");
}

/// All that `tracing` is told in this process, a line for each event and span.
pub static LOG: LazyLock<Arc<Mutex<String>>> = LazyLock::new(|| {
    let text = Arc::default();
    tracing::subscriber::set_global_default(Log(Arc::clone(&text))).unwrap();
    text
});

struct Log(Arc<Mutex<String>>);

impl Log {
    fn line(&self, record: impl FnOnce(&mut dyn tracing::field::Visit)) {
        let mut line = String::new();
        record(&mut |field: &tracing::field::Field, value: &dyn Debug| {
            line += &format!("{field}={value:?} ");
        });
        self.0.lock().unwrap().extend([&line, "\n"]);
    }
}

impl tracing::Subscriber for Log {
    fn enabled(&self, _: &tracing::Metadata) -> bool {
        true
    }

    fn new_span(&self, span: &span::Attributes) -> span::Id {
        self.line(|visitor| span.record(visitor));
        span::Id::from_u64(1)
    }

    fn event(&self, event: &tracing::Event) {
        self.line(|visitor| event.record(visitor));
    }

    fn record(&self, _: &span::Id, _: &span::Record) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
