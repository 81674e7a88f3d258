//! Records do not wait for company, and progress does not depend on the number of cores.

use std::sync::{Arc, Barrier, mpsc};
use std::thread::sleep;
use std::time::Duration;

use nutkin::{BoxError, DataStream, Sink, StreamEnvironment};
use nutkin_tests::{TIMEOUT, collect, env, eventually, run, sorted, wait};

use crate::probes::Census;

/// Sends records one at a time, with the input left open, and waits for each to come out.
fn round_trips(env: StreamEnvironment, trips: u64, build: fn(DataStream<u64>) -> DataStream<u64>) {
    let ((input, source), (sink, output)) = (mpsc::channel(), mpsc::channel());
    build(env.from_iter(source)).try_for_each(move |n| sink.send(n));
    let job = env.spawn("echo").unwrap();
    for n in 0..trips {
        input.send(n).unwrap();
        assert_eq!(output.recv_timeout(TIMEOUT), Ok(n));
    }
    drop(input);
    wait(&job).unwrap();
}

#[test]
fn one_record_crosses_three_shuffles_without_waiting_for_the_flush_interval() {
    let env = env(4).with_batch_size(1024).with_flush_interval(Duration::from_secs(3600));
    round_trips(env, 20, |it| it.shuffle().map(|n| n).key_by(|n| *n).map(|n| n).rebalance());
}

#[test]
fn no_wake_up_is_lost_in_5000_round_trips() {
    round_trips(env(4), 5000, |it| it.map(|n| n).shuffle());
    round_trips(env(2).with_queue_capacity(1), 1000, |it| it.map(|n| n).shuffle());
}

#[test]
fn an_idle_job_is_not_woken_and_then_handles_a_record() {
    struct Flushes(Census);

    impl Sink<u8> for Flushes {
        fn write(&mut self, _: u8) -> Result<(), BoxError> {
            Ok(())
        }

        fn flush(&mut self) -> Result<(), BoxError> {
            drop(self.0.token());
            Ok(())
        }
    }
    let (env, flushes, (input, source)) = (env(8), Census::default(), mpsc::channel());
    let sink = flushes.clone();
    env.from_iter(source).map(|n| n).shuffle().add_sink(move || Flushes(sink.clone()));
    let _job = env.spawn("idle").unwrap();
    sleep(Duration::from_millis(200));
    assert_eq!(flushes.made(), 0);
    input.send(1).unwrap();
    eventually("the record is flushed", || flushes.made() == 1);
}

#[test]
fn a_busy_subtask_flushes_a_rare_record() {
    let busy: [fn(&StreamEnvironment) -> DataStream<u64>; 2] =
        [|env| env.from_range(0..u64::MAX), |env| env.from_elements([0]).flat_map(|n| n..)];
    for numbers in busy {
        let (env, (sink, output)) = (env(1), mpsc::channel());
        numbers(&env).filter(|&n| n == 50_000).shuffle().try_for_each(move |n| sink.send(n));
        let _job = env.spawn("needle").unwrap();
        assert_eq!(output.recv_timeout(TIMEOUT), Ok(50_000));
    }
}

#[test]
fn a_blocking_source_and_two_shuffles_finish_at_parallelism_8() {
    let env = env(8).with_queue_capacity(1);
    let slow = (0..40).inspect(|_| sleep(Duration::from_millis(1)));
    let numbers = env.from_iter(slow).shuffle().map(|n| n + 1).shuffle();
    assert_eq!(sorted(collect(&env, numbers).unwrap()), Vec::from_iter(1..=40));
}

#[test]
fn every_subtask_has_a_thread_however_many_block() {
    let (env, all_here) = (env(64), Arc::new(Barrier::new(64)));
    env.from_range(0..64).rescale().for_each(move |_| _ = all_here.wait());
    assert_eq!(run(&env).unwrap().operators[1].records_in(), 64);
}

#[test]
fn jobs_run_side_by_side_and_inside_each_other() {
    let outer = env(4);
    let sums = outer.from_range(0..16).try_map(|n| {
        let inner = env(2);
        collect(&inner, inner.from_range(0..n).shuffle()).map(|all| all.len() as u64)
    });
    assert_eq!(collect(&outer, sums).unwrap(), Vec::from_iter(0..16));
}
