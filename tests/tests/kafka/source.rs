//! Offsets, partitions and failures of the source.

use std::time::{Duration, Instant};

use nutkin::{
    BatchEnvironment, Error, KafkaInput, KafkaRecord, KafkaStart, Restarts, StreamEnvironment,
};
use nutkin_tests::{collect, env, eventually, run, sorted, wait};
use rdkafka::Offset;
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use tempfile::tempdir;

use crate::topic::{SHORT, Topic, all, assert_fails, durable, mock, number, on_request, take};

pub fn read(env: &StreamEnvironment, input: KafkaInput) -> Result<Vec<u64>, Error> {
    collect(env, env.read_kafka(input).map(number)).map(sorted)
}

/// Reads `count` numbers and suspends the job, which must have read no more.
pub fn read_and_suspend(env: &StreamEnvironment, input: KafkaInput, count: usize) -> Vec<u64> {
    let mut output = env.read_kafka(input).map(number).output();
    let job = env.spawn("test").unwrap();
    let numbers = take(&mut output, count);
    job.suspend().unwrap();
    assert!(wait(&job).unwrap().is_suspended);
    assert!(output.flatten().next().is_none());
    numbers
}

#[test]
fn each_partition_is_read_in_order_by_one_subtask() {
    let (_cluster, topic) = mock(3);
    topic.fill(0..3000);
    for parallelism in [1, 2, 5] {
        let env = env(parallelism).with_batch_size(64);
        let parts = env.read_kafka(topic.input().bounded()).map(number).collect();
        run(&env).unwrap();
        let parts = parts.into_parts().unwrap();
        assert_eq!(parts.concat().len(), 3000);
        for partition in 0..3 {
            let own =
                parts[partition as usize % parallelism].iter().filter(|&n| n % 3 == partition);
            assert!(own.copied().eq((partition..3000).step_by(3)));
        }
    }
}

#[test]
fn a_batch_job_ends_with_the_topic() {
    let (_cluster, topic) = mock(4);
    topic.fill(0..3);
    let env = BatchEnvironment::new();
    assert_eq!(
        sorted(collect(&env, env.read_kafka(topic.input()).map(number)).unwrap()),
        all(0..3)
    );
}

#[test]
fn a_restore_at_another_parallelism_goes_on_where_the_job_was_suspended() {
    let ((_cluster, topic), folder) = (mock(4), tempdir().unwrap());
    for (round, parallelism) in (0..).zip([2, 3, 6, 1]) {
        let numbers = round * 101..(round + 1) * 101;
        topic.fill(numbers.clone());
        let env = durable(parallelism, &folder);
        assert_eq!(read_and_suspend(&env, topic.input(), 101), all(numbers));
    }
}

#[test]
fn a_cancelled_job_reads_again_what_came_after_its_checkpoint() {
    let ((_cluster, topic), folder) = (mock(3), tempdir().unwrap());
    let env = durable(3, &folder);
    let mut output = env.read_kafka(topic.input()).map(number).output();
    let job = env.spawn("test").unwrap();
    topic.fill(0..50);
    take(&mut output, 50);
    job.checkpoint().unwrap();
    topic.fill(50..80);
    take(&mut output, 30);
    job.cancel();
    assert!(matches!(wait(&job), Err(Error::Cancelled)));
    assert_eq!(read_and_suspend(&durable(2, &folder), topic.input(), 30), all(50..80));
}

#[test]
fn latest_is_stored_at_once_so_that_a_restore_before_any_record_loses_nothing() {
    let ((_cluster, topic), folder) = (mock(2), tempdir().unwrap());
    let (env, input) = (durable(2, &folder), topic.input().start(KafkaStart::Latest));
    topic.fill(0..10);
    let _output = env.read_kafka(input.clone()).map(number).output();
    let job = env.spawn("test").unwrap();
    eventually("the offsets are stored", || job.metrics().checkpoints.completed > 0);
    job.cancel();
    wait(&job).unwrap_err();
    topic.fill(10..20);
    assert_eq!(read_and_suspend(&durable(1, &folder), input, 10), all(10..20));
}

#[test]
fn a_bounded_input_keeps_its_first_end_after_a_restore() {
    let ((cluster, topic), folder) = (mock(2), tempdir().unwrap());
    topic.fill(0..10);
    let stall = [RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION; 1000];
    cluster.request_errors(RDKafkaApiKey::Fetch, &stall);
    read_and_suspend(&durable(2, &folder), topic.input().bounded(), 0);
    cluster.clear_request_errors(RDKafkaApiKey::Fetch);
    topic.fill(10..20);
    let env = durable(3, &folder);
    assert_eq!(read(&env, topic.input().bounded()).unwrap(), all(0..10));
}

#[test]
fn a_group_gets_the_offsets_of_complete_checkpoints() {
    let ((_cluster, topic), folder) = (mock(2), tempdir().unwrap());
    topic.fill(0..7);
    let env = durable(2, &folder);
    let mut output = env.read_kafka(topic.input().group("lag")).output();
    let job = env.spawn("test").unwrap();
    assert_eq!(output.by_ref().take(7).flatten().count(), 7);
    assert_eq!(topic.offsets_of("lag"), [Offset::Invalid; 2]);
    job.checkpoint().unwrap();
    eventually("they are committed", || topic.offsets_of("lag") == [4, 3].map(Offset::Offset));
}

#[test]
fn a_job_can_start_from_the_offsets_of_a_group() {
    let (_cluster, topic) = mock(2);
    topic.fill(0..8);
    let first = Topic { partitions: 1, ..topic.clone() }.list(Offset::Offset(3));
    topic.consumer("old").commit(&first, CommitMode::Sync).unwrap();
    let input = topic.input().start(KafkaStart::Committed).bounded();
    assert_eq!(read(&env(2), input.clone().group("old")).unwrap(), [1, 3, 5, 6, 7]);
    assert_fails(read(&env(2), input), "needs a consumer group");
}

#[test]
fn partitions_added_between_two_runs_are_read_from_their_start() {
    let ((_old, small), (_new, grown), folder) = (mock(1), mock(3), tempdir().unwrap());
    read_and_suspend(&durable(2, &folder), small.input().start(KafkaStart::Latest), 0);
    grown.fill(0..9);
    let input = grown.input().start(KafkaStart::Latest);
    assert_eq!(read_and_suspend(&durable(2, &folder), input, 9), all(0..9));
}

/// The mock cannot add partitions, so a second cluster with more of them takes the place of the first.
#[test]
fn a_running_job_finds_new_partitions_also_in_a_subtask_that_had_none() {
    let ((old, small), (new, grown)) = (mock(1), mock(3));
    grown.send([(1, 1), (2, 2), (1, 3)]);
    new.broker_down(1).unwrap();
    let input = KafkaInput::new(format!("{},{}", small.brokers, grown.brokers), &small.name);
    let env = env(2);
    let input = input.start(KafkaStart::Latest).discover_every(Duration::from_millis(50));
    let mut output = env.read_kafka(input).map(number).output();
    let _job = env.spawn("test").unwrap();
    old.broker_down(1).unwrap();
    new.broker_up(1).unwrap();
    assert_eq!(take(&mut output, 3), [1, 2, 3]);
}

#[test]
fn a_restore_fails_on_a_topic_that_was_made_anew() {
    let ((cluster, topic), folder) = (mock(2), tempdir().unwrap());
    topic.fill(0..10);
    read_and_suspend(&durable(1, &folder), topic.input(), 10);
    for (partitions, numbers, problem) in [
        (2, 0..4, "partition 0 has the offsets 0..2 and not 5"),
        (2, 100..200, "has another message at offset 4"),
        (1, 0..10, "partition 1 no longer exists"),
    ] {
        let ((_cluster, anew), env) = (mock(partitions), durable(1, &folder));
        anew.fill(numbers);
        let _output = env.read_kafka(anew.input()).map(number).output();
        assert_fails(run(&env), problem);
    }
    let env = durable(1, &folder);
    cluster.create_topic("other", 2, 1).unwrap();
    let _output = env.read_kafka(KafkaInput::new(&topic.brokers, "other")).map(number).output();
    assert_fails(run(&env), r#"was stored for the topic "numbers""#);
}

/// Writes more than the 5 MiB that the mock keeps of a partition.
fn overflow(topic: &Topic) {
    let env = env(1);
    env.from_range(0..16).write_kafka(topic.output(), |_| KafkaRecord::new(vec![0; 600_000]));
    run(&env).unwrap();
}

#[test]
fn a_restore_fails_if_retention_has_deleted_unread_messages() {
    let ((_cluster, topic), folder) = (mock(1), tempdir().unwrap());
    topic.fill(0..10);
    read_and_suspend(&durable(1, &folder), topic.input(), 10);
    overflow(&topic);
    let env = durable(1, &folder);
    let _output = env.read_kafka(topic.input()).map(number).output();
    assert_fails(run(&env), "and not 10, so messages were deleted before they were read");
}

#[test]
fn a_running_job_fails_if_retention_overtakes_it() {
    let ((_cluster, topic), env) = (mock(1), env(1));
    let (held, holding) = std::sync::mpsc::channel();
    let gate = std::sync::Arc::new(std::sync::Mutex::new(()));
    let (closed, passage) = (gate.lock().unwrap(), gate.clone());
    env.read_kafka(topic.input().set("queued.min.messages", "1")).for_each(move |_| {
        held.send(()).unwrap();
        drop(passage.lock());
    });
    let job = env.spawn("test").unwrap();
    topic.fill(0..1);
    holding.recv_timeout(nutkin_tests::TIMEOUT).unwrap();
    overflow(&topic);
    drop(closed);
    assert_fails(wait(&job), "partition 0 no longer has the next offset");
}

#[test]
fn a_missing_topic_or_broker_keeps_the_job_from_starting() {
    let (cluster, topic) = mock(1);
    let unknown = RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    cluster.topic_error(&topic.name, unknown).unwrap();
    assert_fails(read(&env(1), topic.input()), "it does not exist");
    cluster.broker_down(1).unwrap();
    assert_fails(read(&env(1), topic.input().timeout(SHORT)), "Connection refused");
}

#[test]
fn an_outage_fails_the_job_and_a_restart_goes_on() {
    let ((cluster, topic), folder) = (mock(2), tempdir().unwrap());
    let restarts = Restarts::fixed_delay(100, Duration::ZERO);
    let env = env(2).with_checkpoints(on_request(&folder).restarts(restarts));
    let input = topic.input().timeout(SHORT * 2).discover_every(Duration::ZERO);
    let (sender, numbers) = std::sync::mpsc::channel();
    env.read_kafka(input).for_each(move |it| sender.send(number(it)).unwrap());
    let job = env.spawn("test").unwrap();
    let next = |count| (0..count).map(|_| numbers.recv_timeout(nutkin_tests::TIMEOUT).unwrap());
    topic.fill(0..10);
    assert_eq!(sorted(next(10).collect()), all(0..10));
    job.checkpoint().unwrap();
    cluster.broker_down(1).unwrap();
    eventually("it restarts", || job.metrics().checkpoints.restarts > 0);
    cluster.broker_up(1).unwrap();
    topic.fill(10..20);
    assert_eq!(sorted(next(10).collect()), all(10..20));
}

#[test]
fn a_cancel_does_not_wait_for_a_broker_that_is_down() {
    let ((cluster, topic), folder) = (mock(2), tempdir().unwrap());
    topic.fill(0..10);
    let env = durable(2, &folder);
    let input = topic.input().group("lag").discover_every(Duration::ZERO);
    let mut output = env.read_kafka(input).map(number).output();
    let job = env.spawn("test").unwrap();
    take(&mut output, 10);
    cluster.broker_down(1).unwrap();
    let start = Instant::now();
    job.checkpoint().unwrap();
    job.cancel();
    assert!(matches!(wait(&job), Err(Error::Cancelled)));
    assert!(start.elapsed() < Duration::from_secs(10), "the timeout is 30 s");
}

#[test]
fn properties_that_would_lose_messages_are_refused() {
    let (_cluster, topic) = mock(1);
    for name in ["auto.offset.reset", "topic.auto.offset.reset", "enable.auto.commit", "group.id"] {
        let input = topic.input().bounded().set(name, "latest");
        assert_fails(read(&env(1), input), &format!("{name:?} cannot be set"));
    }
}
