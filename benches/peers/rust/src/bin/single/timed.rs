//! The event-time workloads.

use peers::timed::{SLIDE, WINDOW, digest, q1, q2, q3_digest, readings};
use peers::{Run, Sum};

use crate::state::*;

/// Records between two watermarks.
const STEP: usize = 4096;

pub fn nexmark(run: &Run) {
    let events = run.events[0].iter();
    let mut sum = Sum::default();
    match run.workload.as_str() {
        "q1" => events.filter_map(q1).for_each(|result| sum.add(digest(result))),
        "q2" => events.filter_map(q2).for_each(|result| sum.add(digest(result))),
        "q3" => {
            let mut join = Join::default();
            for record in events.filter_map(q3_input) {
                join.add(record, |(address, auction)| sum.add(q3_digest(&address, auction)));
            }
        }
        "q5" => drive(events.filter_map(q5_input), hottest_auctions(), q5_digest),
        "q7" => drive(events.filter_map(q7_input), Highest::<WINDOW, _>::default(), q7_digest),
        "q8" => drive(events.filter_map(q8_input), NewSellers::default(), q8_digest),
        "q11" => drive(events.filter_map(q11_input), Sessions::default(), q11_digest),
        other => panic!("no such workload: {other}"),
    }
}

pub fn sliding(run: &Run, size: u64) {
    let records = readings(run.records(), 0, 1).map(sliding_input);
    drive(records, SlidingSums::<SLIDE>::new(size), sliding_digest);
}

fn drive<W: Windows>(
    records: impl Iterator<Item = (u64, W::In)>,
    mut windows: W,
    digest: impl Fn(u64, W::Out) -> u64,
) {
    let mut sum = Sum::default();
    let mut emit = |time, result| sum.add(digest(time, result));
    for (i, (time, record)) in records.enumerate() {
        if i % STEP == 0 {
            windows.advance(time, &mut emit);
        }
        windows.add(time, record);
    }
    windows.advance(u64::MAX, emit);
}
