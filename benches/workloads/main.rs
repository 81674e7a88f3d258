//! nutkin's program for `peers/compare`: the workloads of `peers/README.md`, through the public API
//! with default settings.

/// The peers' own inputs, tokenizer, allocator and result line.
#[allow(dead_code, reason = "some of it serves only the peers")]
#[rustfmt::skip]
#[path = "../peers/rust/src/lib.rs"]
mod peers;

mod batch;
mod checkpoints;
mod timed;

use nutkin::{BatchEnvironment, Flow, Mode, StreamEnvironment};
use peers::orders::Order;
use peers::{Run, Sum, TINY_JOBS, key, key_count, measure, record, words};

fn main() {
    if let [_, mode, arguments @ ..] = &Vec::from_iter(std::env::args())[..]
        && mode == "checkpoints"
    {
        return checkpoints::measure(arguments).expect("the job runs");
    }
    measure(|run| {
        if ["join", "group-by", "sort", "pagerank", "components"].contains(&run.workload.as_str()) {
            let env = BatchEnvironment::new().with_parallelism(run.parallelism as usize);
            batch::build(&env, &run.workload, run.records());
            return drop(env.execute(&run.workload).expect("the job succeeds"));
        }
        let jobs = if run.workload == "tiny" { TINY_JOBS } else { 1 };
        for _ in 0..jobs {
            let env = StreamEnvironment::new().with_parallelism(run.parallelism as usize);
            build(&env, &run);
            env.execute(&run.workload).expect("the job succeeds");
        }
    });
}

fn build(env: &StreamEnvironment, run: &Run) {
    let workload = run.workload.as_str();
    if workload.starts_with("sliding-") || peers::timed::QUERIES.contains(&workload) {
        return timed::build(env, run);
    }
    if workload == "csv" || workload == "csv-quoted" {
        return sum(env.read_csv(&run.input), Order::digest);
    }
    if workload == "json" {
        return sum(env.read_json_lines(&run.input), Order::digest);
    }
    if workload == "wordcount" {
        let counts = env.read_lines(&run.input).flat_map(words).key_by_ref(|word| word).count();
        return sum(counts, |(_, count)| count * count);
    }
    if workload == "wordcount-rolling" {
        let pairs = env.read_lines(&run.input).flat_map(|line| words(line).map(|word| (word, 1)));
        return sum(pairs.key_by_ref(|pair| &pair.0).sum(|pair| &mut pair.1), |pair| pair.1);
    }
    if let Some(keys) = key_count(workload) {
        return keyed(env, run.records(), keys);
    }
    let records = env.generate(run.records(), record);
    let routed = match workload {
        "forward" => records.forward(),
        "rescale" => records.rescale(),
        "hash" | "tiny" => records.key_by(|x| *x).unkeyed(),
        "custom" => records.partition_custom(|&x, channels| {
            ((u64::from(x as u32) * channels as u64) >> 32) as usize
        }),
        "rebalance" => records.rebalance(),
        "shuffle" => records.shuffle(),
        "global" => records.global(),
        "broadcast" => records.broadcast(),
        other => panic!("no such workload: {other}"),
    };
    sum(routed, |x| x);
}

fn keyed(env: &StreamEnvironment, records: u64, keys: u64) {
    let pairs = env.generate(records, move |i| (key(i, keys), 1));
    sum(pairs.key_by(|pair| pair.0).sum(|pair| &mut pair.1), |pair| pair.1);
}

fn sum<T: Send + 'static>(
    stream: Flow<T, impl Mode>,
    value: impl Fn(T) -> u64 + Clone + Send + 'static,
) {
    let mut sum = Sum::default();
    stream.for_each(move |record| sum.add(value(record)));
}
