//! Partitions as splits.

use std::time::Duration;

use nutkin::{DataStream, JobHandle, KafkaMessage, Timestamp, WatermarkStrategy};
use nutkin_tests::{env, eventually};

use crate::topic::{Topic, mock, number, take};

/// Starts a job that ends in one subtask, which sees the lowest watermark of all.
fn start(
    messages: impl FnOnce(&nutkin::StreamEnvironment) -> DataStream<KafkaMessage>,
    parallelism: usize,
    strategy: WatermarkStrategy,
) -> (JobHandle, nutkin::JobOutput<u64>) {
    let env = env(parallelism);
    let timed = messages(&env).assign_timestamps(|it| it.timestamp.unwrap(), strategy);
    let output = timed.global().map(number).name("all").parallelism(1).output();
    (env.spawn("test").unwrap(), output)
}

/// The number `n` has the timestamp `n + 1`, and so brings its partition's watermark to `n`.
fn await_watermark(job: &JobHandle, expected: Timestamp) {
    let watermark = || job.metrics().operator("all").unwrap().watermark();
    eventually("the watermark comes", || watermark() >= Some(expected));
    assert_eq!(watermark(), Some(expected));
}

fn the_slowest_partition_counts(
    topic: &Topic,
    parallelism: usize,
    between: fn(DataStream<KafkaMessage>) -> DataStream<KafkaMessage>,
) {
    topic.send((1000..2000).map(|n| (0, n)));
    let messages = |env: &nutkin::StreamEnvironment| between(env.read_kafka(topic.input()));
    let (job, mut output) = start(messages, parallelism, WatermarkStrategy::ascending());
    take(&mut output, 1000);
    topic.send([(1, 5)]);
    await_watermark(&job, 5);
    topic.send([(1, 5000)]);
    await_watermark(&job, 1999);
}

#[test]
fn partitions_of_one_subtask_have_their_own_watermarks() {
    the_slowest_partition_counts(&mock(2).1, 1, |it| it);
}

#[test]
fn a_subtask_without_a_partition_does_not_hold_the_watermark_back() {
    the_slowest_partition_counts(&mock(2).1, 4, |it| it);
}

#[test]
fn partitions_keep_their_watermarks_across_a_rebalance() {
    the_slowest_partition_counts(&mock(2).1, 3, |it| it.rebalance());
}

#[test]
fn a_quiet_partition_goes_idle() {
    let (_cluster, topic) = mock(3);
    topic.send([(0, 1), (2, 700)]);
    let strategy = WatermarkStrategy::ascending().with_idleness(Duration::from_millis(100));
    let (job, _output) = start(|env| env.read_kafka(topic.input()), 1, strategy);
    await_watermark(&job, 700);
}
