//! The event-time workloads. A record carries its own time, and its epoch is a lower bound of it.

use peers::Run;
use peers::timed::{Event, Q5_SLIDE, SLIDE, WINDOW, digest, q1, q2, q3_digest, readings};
use timely::ExchangeData;
use timely::dataflow::channels::pact::{Exchange, ParallelizationContract, Pipeline};
use timely::dataflow::operators::Operator;
use timely::dataflow::operators::vec::Map;
use timely::worker::Worker;

use crate::common::{Batches, HASHER, STEP, Stream, sum, with_input};
use crate::state::*;

pub fn nexmark(run: &Run, worker: &mut Worker) {
    let events = run.events[worker.index()].iter();
    feed_in_epochs(
        worker,
        events,
        |event| event.timestamp(),
        |events| query(&run.workload, events),
    );
}

fn query(name: &str, events: Stream<&'static Event>) {
    match name {
        "q1" => sum(events.flat_map(q1), |result| digest(*result)),
        "q2" => sum(events.flat_map(q2), |result| digest(*result)),
        "q3" => q3(events),
        "q5" => {
            let panes = PaneSums::<Q5_SLIDE>::default();
            let counts = windows(events.flat_map(q5_input), Pipeline, panes);
            let hottest = windows(counts, by_key(|count: &(u64, u64)| count.1), hottest_auctions());
            sum_timed(overall::<Q5_SLIDE, _>(hottest), q5_digest);
        }
        "q7" => {
            let highest = Highest::<WINDOW, _>::default();
            let highest = windows(events.flat_map(q7_input), Pipeline, highest);
            sum_timed(overall::<WINDOW, _>(highest), q7_digest);
        }
        "q8" => {
            let by_person = by_key(|mention: &(u64, _)| mention.0);
            let sellers = windows(events.flat_map(q8_input), by_person, NewSellers::default());
            sum_timed(sellers, q8_digest);
        }
        "q11" => {
            let by_bidder = by_key(|bidder| *bidder);
            let sessions = windows(events.flat_map(q11_input), by_bidder, Sessions::default());
            sum_timed(sessions, q11_digest);
        }
        other => panic!("no such workload: {other}"),
    }
}

fn q3(events: Stream<&'static Event>) {
    let by_person = Exchange::new(|record: &(u64, _)| HASHER.hash_one(record.0));
    let mut join = Join::default();
    let joined = events.flat_map(q3_input).unary::<Batches<_>, _, _, _>(by_person, "q3", |_, _| {
        move |input, output| {
            input.for_each(|epoch, batch| {
                let mut session = output.session(&epoch);
                batch.drain(..).for_each(|record| join.add(record, |result| session.give(result)));
            });
        }
    });
    sum(joined, |(address, auction)| q3_digest(address, *auction));
}

pub fn sliding(run: &Run, worker: &mut Worker, size: u64) {
    let records = readings(run.records(), worker.index() as u64, run.parallelism);
    let build = |records: Stream<_>| {
        let panes = windows(records, Pipeline, PaneSums::<SLIDE>::default());
        let sums = SlidingSums::<SLIDE>::new(size);
        sum_timed(windows(panes, by_key(|pane: &(u64, u64)| pane.1), sums), sliding_digest);
    };
    feed_in_epochs(worker, records.map(sliding_input), |record| record.0, build);
}

/// Builds a dataflow with one input, and sends it `records`, whose times ascend.
fn feed_in_epochs<D: Clone + 'static>(
    worker: &mut Worker,
    records: impl Iterator<Item = D>,
    time: impl Fn(&D) -> u64,
    build: impl FnOnce(Stream<D>),
) {
    let mut input = with_input(worker, build);
    for (i, record) in records.enumerate() {
        if i % STEP == 0 {
            input.advance_to(time(&record));
            worker.step();
        }
        input.send(record);
    }
}

fn by_key<D: ExchangeData + Clone>(
    key: impl Fn(&D) -> u64 + 'static,
) -> impl ParallelizationContract<u64, Vec<(u64, D)>> {
    Exchange::new(move |(_, record): &(u64, D)| HASHER.hash_one(key(record)))
}

/// The highest of the workers' results for each window.
fn overall<const SIZE: u64, T: ExchangeData + Clone + Ord + Default>(
    results: Stream<(u64, T)>,
) -> Stream<(u64, T)> {
    let by_window = Exchange::new(|result: &(u64, T)| result.0 / SIZE);
    windows(results, by_window, Highest::<SIZE, T>::default())
}

/// Runs `state` with the frontier as its watermark.
fn windows<W: Windows<Out: Clone>>(
    records: Stream<(u64, W::In)>,
    pact: impl ParallelizationContract<u64, Vec<(u64, W::In)>>,
    mut state: W,
) -> Stream<(u64, W::Out)> {
    records.unary_frontier::<Batches<_>, _, _, _>(pact, "windows", |capability, _| {
        let mut capability = Some(capability);
        move |(input, frontier), output| {
            input.for_each(|_, batch| {
                batch.drain(..).for_each(|(time, record)| state.add(time, record));
            });
            let watermark = frontier.frontier().first().copied();
            if let Some(epoch) = capability.take_if(|epoch| watermark != Some(*epoch.time())) {
                let mut session = output.session(&epoch);
                state.advance(watermark.unwrap_or(u64::MAX), |time, x| session.give((time, x)));
                capability = watermark.map(|watermark| epoch.delayed(&watermark));
            }
        }
    })
}

fn sum_timed<D: Clone + 'static>(
    results: Stream<(u64, D)>,
    digest: impl Fn(u64, D) -> u64 + 'static,
) {
    sum(results, move |(time, result)| digest(*time, result.clone()));
}
