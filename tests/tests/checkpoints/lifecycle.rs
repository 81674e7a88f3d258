//! Suspending, draining, failing and restarting.

use nutkin::{JobStatus, Lookups, Restarts, TimeWindows, WatermarkStrategy};
use nutkin_tests::{collect, eventually};

use super::*;

fn totals(times: DataStream<i64>) -> DataStream<i64> {
    let timed = times.assign_timestamps(|it| *it, WatermarkStrategy::ascending());
    let windows =
        timed.clone().window_all(TimeWindows::tumbling(Duration::from_millis(10))).sum(|it| *it);
    windows.map(|it| it.value).union(timed.key_by(|_| ()).count().map(|it| -(it.1 as i64)))
}

#[test]
fn suspend_fires_nothing_and_drain_fires_all() {
    let site = Site::new();
    assert_eq!(push_and_suspend(&site.env(2), [1, 2, 11], totals).unwrap(), [3]);

    let env = site.env(3);
    let (input, times) = env.push_input(8);
    let results = totals(times).collect();
    input.send(12).unwrap();
    let job = env.spawn("test").unwrap();
    job.drain();
    assert!(!wait(&job).unwrap().is_suspended);
    assert_eq!(
        (job.status(), sorted(results.into_vec().unwrap())),
        (JobStatus::Finished, vec![-4, 23])
    );

    // Time starts anew after its end.
    assert_eq!(push_and_suspend(&site.env(2), [5, 15], totals).unwrap(), [5]);
}

#[test]
fn a_job_without_checkpoints_cannot_be_suspended_and_runs_on() {
    let env = env(1);
    let (_open, numbers) = env.push_input::<u8>(1);
    numbers.for_each(drop);
    let job = env.spawn("test").unwrap();
    assert_fails(job.suspend(), &["with_checkpoints"]);
    assert_fails(job.checkpoint(), &["with_checkpoints"]);
    assert_eq!(job.status(), JobStatus::Running);
}

#[test]
fn checkpoints_go_on_after_a_source_has_finished_and_under_backpressure() {
    let site = Site::new();
    let env = site.env(2);
    let (short, endless) = (env.from_elements([u64::MAX]), env.from_range(0..u64::MAX));
    let slow =
        short.union(endless).rebalance().inspect(|_| std::thread::sleep(Duration::from_millis(1)));
    slow.write_lines(site.path("out"));
    let job = env.spawn("test").unwrap();
    std::thread::scope(|scope| {
        let taker = scope.spawn(|| [(); 3].map(|()| job.checkpoint().map(|it| it.number).ok()));
        let start = std::time::Instant::now();
        eventually("three are complete", || {
            taker.is_finished() || start.elapsed() > nutkin_tests::TIMEOUT / 2
        });
        job.cancel();
        assert_eq!(taker.join().unwrap(), [1, 2, 3].map(Some));
    });
    assert_eq!(site.numbers().iter().filter(|&&it| it == u64::MAX).count(), 1);
}

#[test]
fn calls_that_are_under_way_are_in_the_checkpoint() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let handle = runtime.handle().clone();
    let lookups = Lookups::on(move |task| handle.spawn(task));
    let slowly = |n: u64| async move {
        tokio::time::sleep(Duration::from_millis(20)).await;
        n
    };
    assert_eq!(
        push_and_suspend(&Site::new().env(2), 0..5, |it| it.map_async(lookups, slowly)).unwrap(),
        [0, 1, 2, 3, 4]
    );
}

/// Counts to 3,000 per key, and fails this often on the way.
fn failing(env: &StreamEnvironment, failures: u64) -> DataStream<(u64, u64)> {
    let (seen, failed) = (AtomicU64::new(0), AtomicU64::new(0));
    let numbers = env.from_range(0..3000).try_map(move |n| {
        let seen = seen.fetch_add(1, SeqCst);
        if seen % 50 == 0 {
            std::thread::sleep(Duration::from_millis(1));
        }
        match seen % 700 == 699 && failed.fetch_add(1, SeqCst) < failures {
            true if seen % 1400 == 699 => Err("bad luck"),
            true => panic!("worse luck"),
            false => Ok((n % 3, 1)),
        }
    });
    numbers.key_by(|it| it.0).sum(|it| &mut it.1)
}

fn restarting(site: &Site, restarts: Restarts) -> StreamEnvironment {
    env(2)
        .with_batch_size(10)
        .with_checkpoints(site.checkpoints().every(Duration::from_millis(1)).restarts(restarts))
}

#[test]
fn a_job_that_restarts_gives_each_result_once() {
    let site = Site::new();
    let env =
        restarting(&site, Restarts::backoff(3, Duration::from_millis(1), Duration::from_millis(3)));
    let counts = failing(&env, 3);
    counts.clone().map(|it| it.1).write_lines(site.path("out"));
    let (collected, live) = (counts.clone().collect(), counts.output());
    let job = env.spawn("test").unwrap();
    let live = std::thread::spawn(|| live.collect::<Result<std::collections::BTreeSet<_>, _>>());
    let figures = wait(&job).unwrap().checkpoints;
    assert_eq!(figures.restarts, 3);
    assert!(figures.last_failure.unwrap().contains("luck"));

    let expected = Vec::from_iter((0..3).flat_map(|key| (1..=1000).map(move |count| (key, count))));
    assert_eq!(site.numbers(), sorted(expected.iter().map(|it| it.1).collect()));
    assert_eq!(Vec::from_iter(live.join().unwrap().unwrap()), expected);
    assert_eq!(sorted(collected.into_vec().unwrap()), expected);
}

#[test]
fn a_job_gives_up_after_its_last_restart() {
    for restarts in [Restarts::none(), Restarts::fixed_delay(2, Duration::ZERO)] {
        let site = Site::new();
        let env = restarting(&site, restarts);
        assert_fails(collect(&env, failing(&env, 3)), &["bad luck"]);
    }
}

#[test]
fn a_job_that_waits_to_restart_can_be_suspended() {
    let site = Site::new();
    let env = restarting(&site, Restarts::fixed_delay(1, HOUR));
    failing(&env, 1).for_each(drop);
    let job = env.spawn("test").unwrap();
    eventually("it has failed", || job.status() == JobStatus::Restarting);
    suspend(&job).unwrap();
    assert_eq!(job.status(), JobStatus::Suspended);
}

#[test]
fn a_job_that_waits_to_restart_can_be_cancelled() {
    let site = Site::new();
    let env = restarting(&site, Restarts::fixed_delay(1, HOUR));
    let mut output = failing(&env, 1).filter(|_| false).output();
    let job = env.spawn("test").unwrap();
    eventually("it has failed", || job.status() == JobStatus::Restarting);
    job.cancel();
    assert!(matches!(wait(&job), Err(Error::Cancelled)));
    assert!(matches!(output.next(), Some(Err(Error::Cancelled))));
}
