//! The workloads on Timely Dataflow.

mod batch;
mod common;
#[path = "../../graph/mod.rs"]
mod graph;
mod iteration;
#[path = "../../state/mod.rs"]
mod state;
mod streaming;
mod timed;

use peers::timed::{QUERIES, sliding_size};
use peers::{Run, TINY_JOBS, measure};
use timely::worker::Worker;

fn main() {
    measure(|run| {
        let jobs = if run.workload == "tiny" { TINY_JOBS } else { 1 };
        for _ in 0..jobs {
            let run = run.clone();
            let config = timely::Config::process(run.parallelism as usize);
            timely::execute(config, move |worker| job(&run, worker)).expect("workers start");
        }
    });
}

fn job(run: &Run, worker: &mut Worker) {
    match run.workload.as_str() {
        "join" => batch::join(run, worker),
        "group-by" => batch::group_by(run, worker),
        "sort" => batch::sort(run, worker),
        "pagerank" => iteration::job::<graph::PageRank>(run, worker),
        "components" => iteration::job::<graph::Components>(run, worker),
        query if QUERIES.contains(&query) => timed::nexmark(run, worker),
        other if let Some(size) = sliding_size(other) => timed::sliding(run, worker, size),
        _ => streaming::job(run, worker),
    }
}
