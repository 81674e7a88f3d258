//! The workloads on Renoir.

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
use renoir::prelude::*;

fn main() {
    measure(|run| {
        let jobs = if run.workload == "tiny" { TINY_JOBS } else { 1 };
        for _ in 0..jobs {
            let config = RuntimeConfig::local(run.parallelism).expect("a valid parallelism");
            let context = StreamContext::new(config);
            build(&context, run.clone());
            context.execute_blocking();
        }
    });
}

fn build(context: &StreamContext, run: Run) {
    match run.workload.as_str() {
        "join" => batch::join(context, &run),
        "group-by" => batch::group_by(context, &run),
        "sort" => batch::sort(context, &run),
        "pagerank" => iteration::build::<graph::PageRank>(context, &run),
        "components" => iteration::build::<graph::Components>(context, &run),
        query if QUERIES.contains(&query) => timed::nexmark(context, run),
        other if let Some(size) = sliding_size(other) => timed::sliding(context, &run, size),
        _ => streaming::build(context, run),
    }
}
