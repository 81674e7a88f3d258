//! The async map.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use nutkin::{Harness, Lookups, TimeWindows, WatermarkStrategy};
use nutkin_tests::{collect, env, eventually, run, wait, within_timeout};
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;

use crate::{all, next};

fn on(runtime: &Runtime) -> Lookups {
    let handle = runtime.handle().clone();
    Lookups::on(move |task| handle.spawn(task))
}

async fn after_a_while(n: u64) -> u64 {
    tokio::time::sleep(Duration::from_micros(n * 7919 % 3000)).await;
    n
}

#[test]
fn results_keep_their_order_and_the_limit_is_reached_but_never_passed() {
    let (env, runtime) = (env(1), Runtime::new().unwrap());
    let (counts, gate) = (Arc::new([0, 0].map(AtomicUsize::new)), Arc::new(Semaphore::new(0)));
    let (shared, shared_gate) = (Arc::clone(&counts), Arc::clone(&gate));
    let output = env
        .from_range(0..500)
        .map_async(on(&runtime).limit(20), move |n| {
            let (counts, gate) = (Arc::clone(&shared), Arc::clone(&shared_gate));
            async move {
                counts[1].fetch_max(counts[0].fetch_add(1, SeqCst) + 1, SeqCst);
                drop(gate.acquire().await);
                let n = after_a_while(n).await;
                counts[0].fetch_sub(1, SeqCst);
                n
            }
        })
        .output();
    let _job = env.spawn("lookups").unwrap();
    eventually("20 are under way", || counts[0].load(SeqCst) == 20);
    gate.add_permits(1);
    assert_eq!((all(output).unwrap(), counts[1].load(SeqCst)), (Vec::from_iter(0..500), 20));
}

#[test]
fn unordered_results_overtake_a_slow_one_but_watermarks_do_not() {
    let (env, runtime, gate) = (env(1), Runtime::new().unwrap(), Arc::new(Semaphore::new(0)));
    let (input, times) = env.push_input::<i64>(8);
    let shared = Arc::clone(&gate);
    let looked_up = times.assign_timestamps(|it| *it, WatermarkStrategy::ascending()).map_async(
        on(&runtime).unordered(),
        move |time| {
            let gate = Arc::clone(&shared);
            async move {
                drop(gate.acquire_many(u32::from(time == 0)).await);
                time
            }
        },
    );
    let mut results = looked_up.clone().output();
    let mut counts = looked_up
        .window_all(TimeWindows::tumbling(Duration::from_millis(10)))
        .count()
        .map(|it| it.value)
        .output();
    let job = env.spawn("unordered").unwrap();
    input.send_batch(vec![0, 1, 50]).unwrap();
    assert_eq!([(); 2].map(|()| next(&mut results).unwrap().unwrap()).iter().sum::<i64>(), 51);
    gate.add_permits(1);
    assert_eq!(next(&mut counts).unwrap().unwrap(), 2);
    input.close();
    assert_eq!(wait(&job).unwrap().late_records(), 0);
}

#[test]
fn timestamps_and_splits_survive_it() {
    let (env, runtime) = (env(2), Runtime::new().unwrap());
    let numbers = env.from_range(0..3000).rebalance().map_async(on(&runtime), after_a_while);
    let timed = numbers.assign_timestamps(|n| *n as i64, WatermarkStrategy::ascending());
    let seconds = timed
        .map_async(on(&runtime).unordered(), after_a_while)
        .window_all(TimeWindows::tumbling(Duration::from_secs(1)));
    let mut sums = collect(&env, seconds.sum(|n| *n).map(|it| it.value)).unwrap();
    sums.sort();
    assert_eq!(sums, [499_500, 1_499_500, 2_499_500]);
}

#[test]
fn a_timeout_in_a_quiet_job_is_a_bad_record_and_drops_its_future() {
    let (env, runtime, token) = (env(1), Runtime::new().unwrap(), Arc::new(()));
    let (input, tokens) = env.push_input(8);
    let results = tokens.map_async(
        on(&runtime).timeout(Duration::from_millis(20)),
        |token: Arc<()>| async move {
            std::future::pending::<()>().await;
            token
        },
    );
    let mut letters = results.dead_letters::<Arc<()>>().output();
    let _job = env.spawn("timeouts").unwrap();
    input.send(Arc::clone(&token)).unwrap();
    let letter = next(&mut letters).unwrap().unwrap();
    assert_eq!((&*letter.error, &*letter.position), ("it timed out after 20ms", "record 1"));
    eventually("the future is dropped", || Arc::strong_count(&token) == 2);
}

#[test]
fn a_cancel_drops_the_calls_that_are_under_way() {
    let (env, runtime, token) = (env(2), Runtime::new().unwrap(), Arc::new(()));
    let captured = Arc::clone(&token);
    let hang = move |_| {
        let token = Arc::clone(&captured);
        async move { (std::future::pending::<()>().await, token) }
    };
    env.from_range(0..u64::MAX).map_async(on(&runtime).limit(5), hang).for_each(drop);
    let job = env.spawn("hanging").unwrap();
    eventually("ten are under way", || Arc::strong_count(&token) == 12);
    job.cancel();
    assert!(wait(&job).is_err());
    eventually("all are dropped", || Arc::strong_count(&token) == 1);
}

#[test]
fn a_panic_or_a_runtime_that_is_gone_fails_the_job_whatever_the_policy() {
    let (env, runtime) = (env(1), Runtime::new().unwrap());
    let lookups = on(&runtime);
    let error = |lookups| {
        env.from_range(0..1)
            .map_async(lookups, |n| async move { assert_ne!(n, 0, "zero") })
            .skip_bad_records()
            .for_each(drop);
        run(&env).unwrap_err().to_string()
    };
    assert!(error(lookups.clone()).starts_with("`Async Map` failed in subtask 0: panicked"));
    drop(runtime);
    assert!(error(lookups).ends_with("its runtime has dropped a call"));
}

#[test]
fn a_harness_step_waits_for_its_lookups() {
    within_timeout(|| {
        let (mut harness, runtime) = (Harness::new(), Runtime::new().unwrap());
        let (input, numbers) = harness.input();
        let output = harness.output(numbers.map_async(on(&runtime), after_a_while));
        harness.push(&input, 1, 5).unwrap();
        assert_eq!(output.take_with_timestamps(), [(1, Some(5))]);
    });
}
