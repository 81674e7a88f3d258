//! The same work as a plain loop on one thread: the cost of having no engine.

#[path = "../../graph/adjacency.rs"]
mod adjacency;
mod batch;
mod reading;
#[path = "../../state/mod.rs"]
mod state;
mod streaming;
mod timed;

use peers::timed::{QUERIES, sliding_size};

fn main() {
    peers::measure_one_thread(|run| match run.workload.as_str() {
        "join" => batch::join(run.records()),
        "group-by" => batch::group_by(run.records()),
        "sort" => batch::sort(run.records()),
        "pagerank" => batch::pagerank(run.records()),
        "components" => batch::components(run.records()),
        "csv" | "csv-quoted" => reading::csv(&run.input),
        "json" => reading::json(&run.input),
        query if QUERIES.contains(&query) => timed::nexmark(&run),
        other if let Some(size) = sliding_size(other) => timed::sliding(&run, size),
        _ => streaming::job(run),
    });
}
