//! The latency job on Renoir. `SETTING` is its batch mode: `single`, or an adaptive one's delay, as `50us`.

use std::time::Duration;

use peers::latency::{Arrivals, CAPACITY, Nanos, PARALLELISM, measure, setting};
use renoir::operator::source::ChannelSource;
use renoir::prelude::*;

fn main() {
    let mode = match setting().as_str() {
        "single" => BatchMode::single(),
        delay if let Some(Ok(micros)) = delay.strip_suffix("us").map(str::parse) => {
            BatchMode::adaptive(1024, Duration::from_micros(micros))
        }
        other => panic!("no such setting: {other}"),
    };
    let config = RuntimeConfig::local(PARALLELISM as u64).expect("a valid parallelism");
    let context = StreamContext::new(config);
    let (sender, source) = ChannelSource::<Vec<Nanos>>::new(CAPACITY, Replication::One);
    let mut arrivals = Arrivals::default();
    let records = context.stream(source).batch_mode(mode).flatten();
    records.shuffle().shuffle().for_each(move |due| arrivals.note(due));
    let job = std::thread::spawn(|| context.execute_blocking());
    measure(
        move |due| sender.send(due).expect("the job runs"),
        || job.join().expect("the job succeeds"),
    );
}
