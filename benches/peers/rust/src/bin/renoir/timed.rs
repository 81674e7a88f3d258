//! The event-time workloads.

use std::collections::VecDeque;

use peers::Run;
use peers::timed::{Q5_SLIDE, SLIDE, WINDOW, digest, q1, q2, q3_digest, readings};
use renoir::Stream;
use renoir::operator::{ExchangeData, Operator, StreamElement, Timestamp};
use renoir::prelude::*;

use crate::common::sum;
use crate::state::*;

/// Records between two watermarks.
const STEP: usize = 4096;

/// Watermarks wait in batches too, so those of the other workloads would keep many windows open.
fn batch_mode() -> BatchMode {
    BatchMode::fixed(1024)
}

pub fn nexmark(context: &StreamContext, run: Run) {
    let share = move |me, _| run.events[me as usize].iter();
    let events = context.stream_par_iter(share).batch_mode(batch_mode());
    match run.workload.as_str() {
        "q1" => sum(events.filter_map(q1).map(digest)),
        "q2" => sum(events.filter_map(q2).map(digest)),
        "q3" => q3(events.filter_map(q3_input)),
        "q5" => {
            let panes = PaneSums::<Q5_SLIDE>::default();
            let counts = windows(stamped(events.filter_map(q5_input)), panes);
            let hottest = windows(by_key(counts, |count| count.1), hottest_auctions());
            sum_timed(overall::<Q5_SLIDE, _>(hottest), q5_digest);
        }
        "q7" => {
            let highest = Highest::<WINDOW, _>::default();
            let highest = windows(stamped(events.filter_map(q7_input)), highest);
            sum_timed(overall::<WINDOW, _>(highest), q7_digest);
        }
        "q8" => {
            let mentions = by_key(stamped(events.filter_map(q8_input)), |mention| mention.0);
            sum_timed(windows(mentions, NewSellers::default()), q8_digest);
        }
        "q11" => {
            let bidders = by_key(stamped(events.filter_map(q11_input)), |bidder| *bidder);
            sum_timed(windows(bidders, Sessions::default()), q11_digest);
        }
        other => panic!("no such workload: {other}"),
    }
}

/// Renoir's own join is no faster, as the events would have to be split into two streams for it.
fn q3(records: Stream<impl Operator<Out = (u64, Side)> + 'static>) {
    let mut join = Join::default();
    let joined = by_key(records, |record| record.0).rich_flat_map(move |record| {
        let mut results = Vec::new();
        join.add(record, |result| results.push(result));
        results
    });
    sum(joined.map(|(address, auction)| q3_digest(&address, auction)));
}

pub fn sliding(context: &StreamContext, run: &Run, size: u64) {
    let count = run.records();
    let share = move |me, replicas| readings(count, me, replicas).map(sliding_input);
    let records = stamped(context.stream_par_iter(share).batch_mode(batch_mode()));
    let panes = by_key(windows(records, PaneSums::<SLIDE>::default()), |pane| pane.1);
    sum_timed(windows(panes, SlidingSums::<SLIDE>::new(size)), sliding_digest);
}

/// Makes the ascending times of `records` their timestamps.
fn stamped<T: Clone + Send + 'static>(
    records: Stream<impl Operator<Out = (u64, T)> + 'static>,
) -> Stream<impl Operator<Out = T>> {
    let mut seen = 0;
    let watermark = move |_: &_, time: &Timestamp| {
        seen += 1;
        (seen % STEP == 0).then_some(*time)
    };
    records.add_timestamps(|record| record.0 as Timestamp, watermark).map(|record| record.1)
}

fn by_key<T: ExchangeData>(
    records: Stream<impl Operator<Out = T> + 'static>,
    key: impl Fn(&T) -> u64 + Clone + Send + 'static,
) -> Stream<impl Operator<Out = T>> {
    records.repartition_by(Replication::Unlimited, key)
}

/// The highest of the replicas' results for each window.
fn overall<const SIZE: u64, T: ExchangeData + Ord + Default>(
    results: Stream<impl Operator<Out = T> + 'static>,
) -> Stream<impl Operator<Out = T>> {
    // They are so few that a full batch would hold them back until the input ends.
    let results = results.batch_mode(BatchMode::single()).replication(Replication::One);
    windows(results, Highest::<SIZE, T>::default())
}

/// Runs `state` on each replica, as a custom operator.
fn windows<W: Windows<Out: Clone + Send>>(
    records: Stream<impl Operator<Out = W::In> + 'static>,
    mut state: W,
) -> Stream<impl Operator<Out = W::Out>> {
    let mut ready = VecDeque::new();
    records.rich_map_custom(move |mut input| {
        while ready.is_empty() {
            let (watermark, signal) = match input.next() {
                StreamElement::Timestamped(record, time) => {
                    state.add(time as u64, record);
                    continue;
                }
                StreamElement::Watermark(time) => (time as u64, StreamElement::Watermark(time)),
                StreamElement::FlushAndRestart => (u64::MAX, StreamElement::FlushAndRestart),
                other => return other.map(|_| unreachable!("every record has a timestamp")),
            };
            state.advance(watermark, |time, result| {
                ready.push_back(StreamElement::Timestamped(result, time as Timestamp));
            });
            ready.push_back(signal);
        }
        ready.pop_front().expect("the loop has filled it")
    })
}

fn sum_timed<T>(
    results: Stream<impl Operator<Out = T> + 'static>,
    digest: impl Fn(u64, T) -> u64 + Clone + Send + 'static,
) {
    sum(results.rich_map_custom(move |mut input| match input.next() {
        StreamElement::Timestamped(result, time) => {
            StreamElement::Item(digest(time as u64, result))
        }
        other => other.map(|_| unreachable!("every result has a timestamp")),
    }));
}
