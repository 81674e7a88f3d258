//! A slow consumer holds back whatever feeds it. Records are counted, not bytes or time.

use std::thread::sleep;
use std::time::Duration;

use nutkin::{DataStream, StreamEnvironment};
use nutkin_tests::{env, eventually, wait};

use crate::probes::{Census, Token};

/// The most records that existed at once while a sink took 1 ms over each of 300.
fn peak(
    env: StreamEnvironment,
    build: impl FnOnce(&StreamEnvironment, Census) -> DataStream<Token>,
) -> usize {
    let (records, consumed) = (Census::default(), Census::default());
    let sink = consumed.clone();
    build(&env, records.clone()).for_each(move |_| {
        sleep(Duration::from_millis(1));
        drop(sink.token());
    });
    let job = env.spawn("slow sink").unwrap();
    eventually("the sink has had 300 records", || consumed.made() >= 300);
    job.cancel();
    wait(&job).unwrap_err();
    records.peak()
}

/// A few full batches. Unchecked, each of these producers makes a hundred times as many.
const FEW: usize = 10_000;

#[test]
fn an_endless_source_is_held_back() {
    let routes: [fn(DataStream<Token>) -> DataStream<Token>; 5] = [
        DataStream::forward,
        DataStream::rebalance,
        DataStream::broadcast,
        DataStream::global,
        |it| it.key_by(|_| ()).unkeyed(),
    ];
    for route in routes {
        let peak =
            peak(env(2), |env, census| route(env.generate(u64::MAX, move |_| census.token())));
        assert!(peak < FEW, "{peak}");
    }
}

#[test]
fn an_endless_iterator_is_held_back() {
    let peak =
        peak(env(2), |env, census| env.from_iter(std::iter::repeat_with(move || census.token())));
    assert!(peak < FEW, "{peak}");
}

#[test]
fn a_flat_map_of_one_record_into_100_million_is_held_back_in_mid_call() {
    let expansions: [fn(DataStream<Census>) -> DataStream<Token>; 2] = [
        |it| it.flat_map(|census| (0..100_000_000).map(move |_| census.token())),
        |it| {
            it.flat_map_into(|census, out| {
                (0..100_000_000).for_each(|_| out.collect(census.token()))
            })
        },
    ];
    for expand in expansions {
        let peak = peak(env(2), |env, census| expand(env.from_elements([census])).rebalance());
        assert!(peak < FEW, "{peak}");
    }
}

#[test]
fn the_smallest_queues_hold_two_records_per_sender() {
    let env = env(1).with_batch_size(1).with_queue_capacity(1);
    assert_eq!(
        peak(env, |env, census| env.generate(u64::MAX, move |_| census.token()).rebalance()),
        2
    );
}
