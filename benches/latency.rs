//! nutkin's program for `peers/latency`: a record through two shuffles, with default settings.

/// The peers' own schedule, statistics and allocator.
#[allow(dead_code, reason = "most of it serves other programs")]
#[rustfmt::skip]
#[path = "peers/rust/src/lib.rs"]
mod peers;

use nutkin::StreamEnvironment;
use peers::latency::{Arrivals, CAPACITY, PARALLELISM, measure};

fn main() {
    let env = StreamEnvironment::new().with_parallelism(PARALLELISM);
    let (input, records) = env.push_input(CAPACITY);
    let mut arrivals = Arrivals::default();
    // Without an operator between them, two shuffles are one exchange.
    records.shuffle().map(|due| due).shuffle().for_each(move |due| arrivals.note(due));
    let job = env.spawn("latency").expect("the job starts");
    measure(
        move |due| input.send_batch(due).expect("the job runs"),
        || drop(job.wait().expect("the job succeeds")),
    );
}
