//! What the mock cannot show. Each test makes topics of its own on the broker that `NUTKIN_KAFKA` names, before any
//! properties:
//!
//! ```text
//! NUTKIN_KAFKA="127.0.0.1:9093 security.protocol=ssl" cargo test -p nutkin-tests --features kafka --test kafka -- --ignored real_broker
//! ```

use std::time::{Duration, SystemTime};

use nutkin::{KafkaOutput, KafkaStart};
use nutkin_tests::{TIMEOUT, env, eventually};
use rdkafka::Offset;
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::producer::{BaseProducer, Producer};
use tempfile::tempdir;

use crate::kills::copy_with_kills;
use crate::sink::{write, write_and_maybe_spoil};
use crate::source::{read, read_and_suspend};
use crate::topic::{Topic, all, durable, number, take};

pub fn existing(name: String, partitions: i32) -> Topic {
    let settings = std::env::var("NUTKIN_KAFKA").expect("NUTKIN_KAFKA names a broker");
    let mut words = settings.split(' ');
    let brokers = words.next().unwrap().to_owned();
    let properties = words.map(|it| it.split_once('=').expect("a property is name=value"));
    let properties = properties.map(|(name, value)| (name.into(), value.into())).collect();
    Topic { brokers, name, partitions, properties }
}

fn admin(topic: &Topic) -> AdminClient<DefaultClientContext> {
    topic.config().create().unwrap()
}

fn block_on<F: Future>(future: F) -> F::Output {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

fn create(partitions: i32) -> Topic {
    let name = format!("nutkin-test-{}", SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos());
    let topic = existing(name, partitions);
    let new = NewTopic::new(&topic.name, partitions, TopicReplication::Fixed(1));
    block_on(admin(&topic).create_topics([&new], &AdminOptions::new())).unwrap().remove(0).unwrap();
    topic
}

#[test]
#[ignore = "needs a broker"]
fn the_source_goes_on_at_other_parallelisms_and_tells_its_group() {
    let (topic, folder) = (create(3), tempdir().unwrap());
    for (round, parallelism) in (0..).zip([2, 4, 1]) {
        let numbers = round * 99..(round + 1) * 99;
        topic.fill(numbers.clone());
        let input = topic.input().group(&topic.name);
        assert_eq!(read_and_suspend(&durable(parallelism, &folder), input, 99), all(numbers));
    }
    assert_eq!(topic.offsets_of(&topic.name), [Offset::Offset(99); 3]);
}

#[test]
#[ignore = "needs a broker"]
fn the_source_starts_at_a_timestamp() {
    let topic = create(2);
    topic.fill(0..10);
    let input = topic.input().start(KafkaStart::Timestamp(7)).bounded();
    assert_eq!(read(&env(2), input).unwrap(), all(6..10));
}

#[test]
#[ignore = "needs a broker"]
fn the_source_finds_added_partitions() {
    let (topic, env) = (create(1), env(2));
    let input = topic.input().discover_every(Duration::from_millis(100));
    let mut output = env.read_kafka(input).map(number).output();
    let _job = env.spawn("test").unwrap();
    let (more, options) = (NewPartitions::new(&topic.name, 3), AdminOptions::new());
    block_on(admin(&topic).create_partitions([&more], &options)).unwrap().remove(0).unwrap();
    Topic { partitions: 3, ..topic }.fill(0..9);
    assert_eq!(take(&mut output, 9), all(0..9));
}

#[test]
#[ignore = "needs a broker"]
fn the_source_passes_over_aborted_transactions() {
    let topic = create(1);
    let producer: BaseProducer =
        topic.config().set("transactional.id", &topic.name).create().unwrap();
    producer.init_transactions(TIMEOUT).unwrap();
    for n in 0..4 {
        producer.begin_transaction().unwrap();
        topic.send_by(&producer, [(0, n)]);
        let end =
            if n % 2 == 0 { Producer::commit_transaction } else { Producer::abort_transaction };
        end(&producer, TIMEOUT).unwrap();
    }
    assert_eq!(topic.contents(), [0, 2], "the broker hides them from a plain consumer");
    assert_eq!(read(&env(1), topic.input().bounded()).unwrap(), [0, 2]);

    // Its position also passes the markers, so the group has no lag.
    let folder = tempdir().unwrap();
    let env = durable(1, &folder);
    env.read_kafka(topic.input().group(&topic.name)).for_each(drop);
    let job = env.spawn("test").unwrap();
    eventually("the group is at the end", || {
        job.checkpoint().unwrap();
        topic.offsets_of(&topic.name) == [Offset::Offset(8)]
    });
}

#[test]
#[ignore = "needs a broker"]
fn the_sink_writes_without_checkpoints() {
    let topic = create(3);
    write(&env(2), topic.output(), 1000).unwrap();
    assert_eq!(topic.contents(), all(0..1000));
}

#[test]
#[ignore = "needs a broker"]
fn a_repeated_commit_is_passed_over_and_a_fresh_job_is_not() {
    let topic = create(2);
    for jobs in 1..=2 {
        let folder = tempdir().unwrap();
        write_and_maybe_spoil(topic.output(), folder.path(), 3, true);
        write_and_maybe_spoil(topic.output(), folder.path(), 2, false);
        assert_eq!(topic.contents().len(), jobs * 100);
    }
}

#[test]
#[ignore = "needs a broker"]
fn a_killed_copy_in_transactions_loses_and_repeats_nothing() {
    assert_eq!(copy_with_kills(|output| output, || (create(4), create(3))), 0);
}

#[test]
#[ignore = "needs a broker"]
fn a_killed_copy_at_least_once_loses_nothing() {
    copy_with_kills(KafkaOutput::at_least_once, || (create(4), create(3)));
}
