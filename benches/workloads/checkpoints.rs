//! nutkin's program for `peers/checkpoints`, which describes it.

use std::time::{Duration, Instant};

use nutkin::{BoxError, Checkpoints, JobHandle, StreamEnvironment};

use crate::peers::key_count;
use crate::peers::timed::{bid, generate};

const EVENTS: u64 = 5_000_000;
const LOOK: Duration = Duration::from_millis(2);

pub fn measure(arguments: &[String]) -> Result<(), BoxError> {
    let [workload, parallelism, warm_up, seconds, interval, folder, ..] = arguments else {
        return Err("it takes WORKLOAD PARALLELISM WARM_UP SECONDS INTERVAL FOLDER".into());
    };
    let (mut env, interval) = (
        StreamEnvironment::new().with_parallelism(parallelism.parse()?),
        Duration::from_millis(interval.parse()?),
    );
    if !interval.is_zero() {
        env = env.with_checkpoints(
            Checkpoints::in_folder(folder).every(interval).allow_sources_without_replay(),
        );
    }
    let job = start(&env, workload)?;
    while records(&job) < warm_up.parse()? {
        std::thread::sleep(LOOK);
    }
    let (started, first, span) =
        (Instant::now(), records(&job), Duration::from_secs(seconds.parse()?));
    let (mut last, mut moved_at, mut stall) = (first, started, Duration::ZERO);
    while started.elapsed() < span {
        std::thread::sleep(LOOK);
        stall = stall.max(moved_at.elapsed());
        if std::mem::replace(&mut last, records(&job)) < last {
            moved_at = Instant::now();
        }
    }
    print!("{} {}", (last - first) as f64 / started.elapsed().as_secs_f64(), stall.as_secs_f64());
    if job.suspend().is_ok() && key_count(workload).is_some() {
        job.wait()?;
        let restarted = Instant::now();
        let job = start(&env, workload)?;
        while job.metrics().operators.last().is_some_and(|sink| sink.records_in() == 0) {
            job.wait_timeout(LOOK).transpose()?;
        }
        print!(" {}", restarted.elapsed().as_secs_f64());
    }
    println!();
    Ok(())
}

fn records(job: &JobHandle) -> u64 {
    job.metrics().operators[0].records_out()
}

/// Starts the workload on an endless input.
fn start(env: &StreamEnvironment, workload: &str) -> Result<JobHandle, BoxError> {
    if let Some(keys) = key_count(workload) {
        crate::keyed(env, u64::MAX, keys);
    } else {
        let shares = generate(EVENTS, env.parallelism() as u64);
        let times = shares
            .iter()
            .flat_map(|share| [share[0].timestamp(), share[share.len() - 1].timestamp()]);
        let lap = times.clone().max().unwrap_or(0) - times.min().unwrap_or(0) + 1;
        let events = env.from_parallel_iter(move |it| {
            let share = shares[it.subtask_index()];
            (0..).flat_map(move |nth| share.iter().map(move |event| (nth * lap, event)))
        });
        let bids = events.filter_map(|(later, event)| {
            bid(event).map(|it| (it.date_time + later, it.auction as u64))
        });
        crate::timed::q5(crate::timed::ascending(bids, |it| it.0));
    }
    Ok(env.spawn(workload)?)
}
