//! Peak memory under a budget, join strategies, and the optimizer's own time:
//! `cargo bench --bench batch`
//!
//! Each job with a budget runs in a process of its own, with the system allocator, on input of ten times its budget
//! in which a fifth of the records have one key. The peak is read from Linux's `/proc`.

use std::process::Command;
use std::time::Instant;

use nutkin::{BatchEnvironment, BoxError, DataSet, Hint};

const BUDGET: usize = 100_000_000;

/// The lengths of the text in a record, which takes 48 bytes more with its key and its allocation.
const TEXT_BYTES: [usize; 2] = [200, 50_000];

const JOBS: [&str; 4] = ["sort", "join", "aggregate", "group"];

fn main() -> Result<(), BoxError> {
    if let [_, job, text_bytes] = &Vec::from_iter(std::env::args())[..]
        && JOBS.contains(&job.as_str())
    {
        return spill(job, text_bytes.parse()?);
    }
    for (text_bytes, job) in TEXT_BYTES.into_iter().flat_map(|bytes| JOBS.map(|job| (bytes, job))) {
        let status =
            Command::new(std::env::current_exe()?).arg(job).arg(text_bytes.to_string()).status()?;
        status.success().then_some(()).ok_or(job)?;
    }
    join_strategies()?;
    compile()
}

fn skewed(env: &BatchEnvironment, text_bytes: usize) -> DataSet<(u64, String)> {
    env.generate((10 * BUDGET / (text_bytes + 48)) as u64, move |i| {
        (if i % 5 == 0 { 0 } else { i.wrapping_mul(0x9E37_79B9_7F4A_7C15) }, "x".repeat(text_bytes))
    })
}

fn spill(job: &str, text_bytes: usize) -> Result<(), BoxError> {
    let env = BatchEnvironment::new().with_memory_budget(BUDGET);
    let keyed = || skewed(&env, text_bytes).key_by(|record| record.0);
    let count = match job {
        "sort" => keyed().sort().count(),
        // The skewed key has one partner, or the result would have 10^11 records.
        "join" => keyed().join(keyed().distinct().key_by(|record| record.0), |_, _| ()).count(),
        "aggregate" => keyed().distinct().count(),
        _ => keyed().reduce_group(|_, group, out| out.collect(group.count())).count(),
    };
    let count = count.collect();
    let result = env.execute(job)?;
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
    let peak = peak.ok_or("no peak is reported")?.parse::<u64>()? * 1024 / 1_000_000;
    let (spilled, records) = (result.spilled_bytes / 1_000_000, count.into_vec()?[0]);
    println!(
        "{job:9} of {text_bytes:5} bytes: peak {peak} MB, spilled {spilled} MB, {:.1?}, {records} records",
        result.run_time
    );
    Ok(())
}

/// The measurements behind the optimizer's costs: the best of three runs of each strategy, and its choice.
fn join_strategies() -> Result<(), BoxError> {
    const PROBED: u64 = 20_000_000;
    for built in [1000, 200_000, 1_000_000, 2_000_000, 5_000_000, 20_000_000] {
        let job = |hint: Option<Hint>| {
            let env = BatchEnvironment::new();
            let probed = env.generate(PROBED, move |i| {
                ((i.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) % built, i)
            });
            let join = env
                .generate(built, |i| (i, i))
                .key_by(|it| it.0)
                .join(probed.key_by(|it| it.0), |a, b| a.1 ^ b.1);
            hint.into_iter().fold(join, DataSet::hint).for_each(|it| _ = std::hint::black_box(it));
            env
        };
        print!("joining {built:8} with {PROBED}:");
        for hint in [Hint::BroadcastFirst, Hint::RepartitionBuildFirst, Hint::Sort] {
            let times =
                (0..3).map(|_| job(Some(hint)).execute("join").map(|result| result.run_time));
            print!(
                " {hint:?} {:.0?},",
                times.collect::<Result<Vec<_>, _>>()?.iter().min().ok_or("no run")?
            );
        }
        let text = job(None).execution_plan()?.to_text();
        println!(
            " chosen: {}",
            text.lines()
                .find_map(|line| line.trim().strip_prefix("driver_strategy : "))
                .ok_or("no join")?
        );
    }
    Ok(())
}

fn compile() -> Result<(), BoxError> {
    let env = BatchEnvironment::new();
    let mut set = env.generate(1000, |i| (i, i));
    while env.plan().operators().len() < 999 {
        let totals = set.clone().key_by(|it| it.0).sum(|it| &mut it.1).filter(|it| it.1 > 0);
        set = set.key_by(|it| it.1).join(totals.key_by(|it| it.0), |a, b| (a.0, b.1)).map(|it| it);
    }
    set.print();
    let start = Instant::now();
    let plan = env.optimized_plan()?;
    let (operators, nodes) = (plan.original().operators().len(), plan.nodes().count());
    println!("compiling {operators} operators into {nodes} nodes: {:.1?}", start.elapsed());
    Ok(())
}
