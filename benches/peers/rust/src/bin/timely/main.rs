//! The workloads on Timely Dataflow.

mod batch;
mod common;
#[path = "../../graph/mod.rs"]
mod graph;
mod iteration;
mod streaming;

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
        _ => streaming::job(run, worker),
    }
}
