//! The connector beside plain rdkafka loops, on one thread each. The times include connecting and closing.

use std::time::Instant;

use nutkin::KafkaRecord;
use nutkin_tests::{TIMEOUT, env, run};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use rdkafka::{Message, Offset};
use tempfile::tempdir;

use crate::topic::{Topic, durable, mock};

const COUNT: u64 = 2_000_000;
/// Enough for the mock to keep all the messages.
const PARTITIONS: i32 = 64;
const VALUE: [u8; 100] = [7; 100];

fn seconds(name: &str, work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    let seconds = start.elapsed().as_secs_f64();
    println!("{name}: {:.0} thousand messages/s", COUNT as f64 / seconds / 1e3);
    seconds
}

fn write_plainly(topic: &Topic) {
    let producer: ThreadedProducer<DefaultProducerContext> =
        topic.config().set("enable.idempotence", "true").create().unwrap();
    for n in 0..COUNT {
        let key = n.to_string();
        while producer.send(BaseRecord::to(&topic.name).key(&key).payload(&VALUE)).is_err() {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }
    producer.flush(TIMEOUT).unwrap();
}

fn read_plainly(topic: &Topic) {
    let mut config = topic.config();
    let consumer: BaseConsumer =
        config.set("group.id", "plain").set("fetch.queue.backoff.ms", "5").create().unwrap();
    consumer.assign(&topic.list(Offset::Beginning)).unwrap();
    for _ in 0..COUNT {
        let message = consumer.poll(TIMEOUT).unwrap().unwrap();
        std::hint::black_box([message.key(), message.payload()].map(|it| it.map(<[u8]>::to_vec)));
    }
}

#[test]
#[ignore = "a measurement"]
fn throughput_is_near_that_of_plain_rdkafka() {
    let ((_cluster, topic), folder) = (mock(PARTITIONS), tempdir().unwrap());
    let plain = seconds("write, rdkafka", || write_plainly(&topic));
    for (name, env) in [("write, at once", env(1)), ("write, transactions", durable(1, &folder))] {
        let (_cluster, topic) = mock(PARTITIONS);
        let record = |n: u64| KafkaRecord::new(&VALUE[..]).key(n.to_string());
        env.from_range(0..COUNT).write_kafka(topic.output(), record);
        assert!(seconds(name, || drop(run(&env).unwrap())) < 4.0 * plain);
    }
    let (plain, env) = (seconds("read, rdkafka", || read_plainly(&topic)), env(1));
    env.read_kafka(topic.input().bounded()).for_each(drop);
    let read = || assert_eq!(run(&env).unwrap().operators[0].records_out(), COUNT);
    assert!(seconds("read, nutkin", read) < 4.0 * plain);
}
