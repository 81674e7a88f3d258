//! The same work as a plain loop on one thread: the cost of having no engine.

#[path = "../../graph/adjacency.rs"]
mod adjacency;
mod batch;
mod streaming;

fn main() {
    peers::measure_one_thread(|run| match run.workload.as_str() {
        "join" => batch::join(run.records()),
        "group-by" => batch::group_by(run.records()),
        "sort" => batch::sort(run.records()),
        "pagerank" => batch::pagerank(run.records()),
        "components" => batch::components(run.records()),
        _ => streaming::job(run),
    });
}
