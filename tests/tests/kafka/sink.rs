//! Deliveries, transactions and restores of the sink.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use nutkin::{
    BoxError, Error, JobResult, KafkaOutput, KafkaRecord, Restarts, Sink, Snapshot,
    StreamEnvironment,
};
use nutkin_tests::{collect, env, eventually, run, wait};
use rdkafka::Offset;
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use tempfile::tempdir;

use crate::topic::{LOG, SHORT, all, assert_fails, durable, mock, on_request, record};

const DENIED: RDKafkaRespErr = RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;

pub fn write(env: &StreamEnvironment, output: KafkaOutput, count: u64) -> Result<JobResult, Error> {
    env.from_range(0..count).write_kafka(output, record);
    run(env)
}

/// Fails a checkpoint after it is stored. The other sinks commit, but the job does not note that.
struct Spoiler(bool);

impl Sink<u64> for Spoiler {
    fn write(&mut self, _: u64) -> Result<(), BoxError> {
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        if self.0 {
            snapshot.when_complete(|| Err("spoilt".into()));
        }
        Ok(())
    }
}

/// Writes 100 numbers. After a run that `spoils`, the next is asked to commit them again.
pub fn write_and_maybe_spoil(output: KafkaOutput, folder: &Path, parallelism: usize, spoils: bool) {
    let env = durable(parallelism, folder);
    env.from_range(0..0).add_sink(move || Spoiler(spoils));
    let result = write(&env, output, 100);
    if spoils { assert_fails(result, "spoilt") } else { drop(result.unwrap()) }
}

#[test]
fn all_parts_of_a_message_come_back_with_either_guarantee() {
    for is_transactional in [false, true] {
        let ((_cluster, topic), folder) = (mock(3), tempdir().unwrap());
        let full = KafkaRecord::new("v").key("k").timestamp(7).header("a", "1").header("a", "");
        let records =
            [full, KafkaRecord::tombstone("k").timestamp(8), KafkaRecord::new("").timestamp(9)];
        let writer = if is_transactional { durable(1, &folder) } else { env(1) };
        let numbered = records.clone();
        writer
            .from_range(0..3)
            .write_kafka(topic.output(), move |n| numbered[n as usize].clone().partition(2));
        run(&writer).unwrap();

        let reader = env(1);
        let read = collect(&reader, reader.read_kafka(topic.input().bounded())).unwrap();
        assert_eq!((&*read[1].topic, read[1].partition, read[1].offset), ("numbers", 2, 1));
        assert_eq!(Vec::from_iter(read.into_iter().map(KafkaRecord::from)), records);
    }
}

#[test]
fn a_checkpoint_is_complete_only_when_its_records_are_in_the_topic() {
    for is_at_least_once in [false, true] {
        let ((cluster, topic), folder) = (mock(2), tempdir().unwrap());
        let env = durable(2, &folder);
        let (input, numbers) = env.push_input(100);
        // Only a flush sends them this soon.
        let mut output = topic.output().set("linger.ms", "20000");
        if is_at_least_once {
            cluster.request_errors(RDKafkaApiKey::AddPartitionsToTxn, &[DENIED]);
            output = output.at_least_once();
        }
        numbers.write_kafka(output, record);
        let job = env.spawn("test").unwrap();
        (0..10).for_each(|n| input.send(n).unwrap());
        eventually("the sink has them", || {
            job.metrics().operators.last().unwrap().records_in() == 10
        });
        assert_eq!(topic.contents(), [0; 0]);
        job.checkpoint().unwrap();
        assert_eq!(topic.contents(), all(0..10));
    }
}

#[test]
fn a_copy_between_topics_is_exact_over_cancels_and_suspensions_at_other_parallelisms() {
    let ((_from, source), (_to, target), folder) = (mock(4), mock(3), tempdir().unwrap());
    for (round, parallelism) in (0..).zip([2, 3, 1, 5, 2]) {
        let env = durable(parallelism, &folder);
        env.read_kafka(source.input()).write_kafka(target.output(), KafkaRecord::from);
        source.fill(round * 100..(round + 1) * 100);
        let (job, is_cancelled) = (env.spawn("test").unwrap(), round % 2 == 1);
        // What a cancelled job has read is read again.
        let due = if is_cancelled || round == 0 { 100 } else { 200 };
        eventually("it is read", || job.metrics().operators.last().unwrap().records_in() == due);
        if is_cancelled {
            job.cancel()
        } else {
            job.suspend().unwrap()
        }
        assert_eq!(wait(&job).is_err(), is_cancelled);
    }
    assert_eq!(target.contents(), all(0..500));
}

#[test]
fn a_commit_that_failed_is_made_by_a_restore_at_another_parallelism() {
    let ((cluster, topic), folder) = (mock(2), tempdir().unwrap());
    cluster.request_errors(RDKafkaApiKey::AddPartitionsToTxn, &[DENIED]);
    assert_fails(write(&durable(3, &folder), topic.output(), 100), "authorization failed");
    assert_eq!(topic.contents(), [0; 0]);
    write(&durable(2, &folder), topic.output(), 100).unwrap();
    assert_eq!(topic.contents(), all(0..100));
}

#[test]
fn a_commit_that_failed_is_made_by_a_restart() {
    let ((cluster, topic), folder) = (mock(2), tempdir().unwrap());
    cluster.request_errors(RDKafkaApiKey::AddPartitionsToTxn, &[DENIED]);
    let checkpoints = on_request(&folder).restarts(Restarts::fixed_delay(1, Duration::ZERO));
    let result = write(&env(3).with_checkpoints(checkpoints), topic.output(), 100).unwrap();
    assert_eq!((result.checkpoints.restarts, topic.contents()), (1, all(0..100)));
}

#[test]
fn a_transaction_whose_marker_or_end_is_refused_fails_the_job() {
    for request in [RDKafkaApiKey::TxnOffsetCommit, RDKafkaApiKey::EndTxn] {
        let ((cluster, topic), folder) = (mock(1), tempdir().unwrap());
        cluster
            .request_errors(request, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH]);
        assert_fails(write(&durable(1, &folder), topic.output(), 1), "cannot commit to");
    }
}

/// The mock drops the offsets of a transaction, so the test stores the marker: the number of the last parcel.
#[test]
fn a_repeated_commit_is_passed_over_only_if_its_marker_is_there() {
    for (prefix, marker, copies) in [("marked", 3, 1), ("behind", 2, 2)] {
        let ((_cluster, topic), folder) = (mock(1), tempdir().unwrap());
        let output = topic.output().transactional_id_prefix(prefix);
        write_and_maybe_spoil(output.clone(), folder.path(), 3, true);
        let log = LOG.lock().unwrap().clone();
        let id = log.split('"').find(|it| it.starts_with(&format!("{prefix}-"))).unwrap();
        topic.consumer(id).commit(&topic.list(Offset::Offset(marker)), CommitMode::Sync).unwrap();
        write_and_maybe_spoil(output, folder.path(), 2, false);
        assert_eq!(topic.contents().len(), copies * 100);
    }
}

#[test]
fn a_full_buffer_asks_for_checkpoints_and_holds_the_source_back() {
    let ((cluster, topic), folder) = (mock(2), tempdir().unwrap());
    cluster.broker_round_trip_time(1, Duration::from_millis(20)).unwrap();
    let env = durable(2, &folder).with_batch_size(16).with_queue_capacity(1);
    let made = Arc::new(AtomicU64::new(0));
    let counter = Arc::clone(&made);
    env.generate(u64::MAX, move |_| counter.fetch_add(1, SeqCst))
        .rebalance()
        .write_kafka(topic.output().buffer_bytes(1000), record);
    let job = env.spawn("test").unwrap();
    eventually("it asks again and again", || job.metrics().checkpoints.completed >= 5);
    // A commit now takes seconds, in which a free source would make millions.
    cluster.broker_round_trip_time(1, SHORT).unwrap();
    let mut last = 0;
    eventually("the source stands still", || {
        std::thread::sleep(SHORT);
        std::mem::replace(&mut last, made.load(SeqCst)) == last
    });
    cluster.broker_round_trip_time(1, Duration::ZERO).unwrap();
    job.suspend().unwrap();
    wait(&job).unwrap();
    assert_eq!(topic.contents(), all(0..made.load(SeqCst)));
}

#[test]
fn a_full_producer_queue_loses_nothing() {
    let (_cluster, topic) = mock(2);
    write(&env(2), topic.output().set("queue.buffering.max.messages", "50"), 1000).unwrap();
    assert_eq!(topic.contents(), all(0..1000));
}

#[test]
fn a_message_that_is_refused_or_times_out_fails_the_job() {
    let busy = RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS;
    for (errors, words) in [(&[DENIED][..], "authorization failed"), (&[busy; 100], "timed out")] {
        let (cluster, topic) = mock(1);
        cluster.request_errors(RDKafkaApiKey::Produce, errors);
        assert_fails(write(&env(1), topic.output().timeout(SHORT * 3), 1), words);
    }
}

#[test]
fn a_record_that_cannot_be_sent_stays_out_of_the_checkpoint() {
    let large = KafkaRecord::new(vec![0; 999_970]);
    for (bad, words) in [(large, "message.max.bytes"), (record(0).partition(2), "no partition 2")] {
        let ((_cluster, topic), folder) = (mock(2), tempdir().unwrap());
        let env = durable(1, &folder);
        env.from_range(0..1).write_kafka(topic.output(), move |_| bad.clone());
        assert_fails(run(&env), words);
        write(&durable(1, &folder), topic.output(), 1).unwrap();
        assert_eq!(topic.contents(), [0]);
    }
}

#[test]
fn a_missing_topic_or_broker_or_a_harmful_property_fails_the_job_before_any_record() {
    let (cluster, topic) = mock(1);
    let attempt = |output| write(&env(3), output, 0);
    assert_fails(attempt(topic.output().set("enable.idempotence", "false")), "cannot be set");
    assert_fails(attempt(topic.output().set("acks", "1")), "`acks` must be set to `all`");
    let unknown = RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    cluster.topic_error(&topic.name, unknown).unwrap();
    assert_fails(attempt(topic.output()), "it does not exist");
    cluster.broker_down(1).unwrap();
    assert_fails(attempt(topic.output().timeout(SHORT)), "Connection refused");
}
