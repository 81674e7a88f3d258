//! Plans that would deadlock without the optimizer's buffers, over channels that hold one batch.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use nutkin::{BatchEnvironment, DataSet, Hint};
use nutkin_tests::collect;

fn tight(parallelism: usize) -> BatchEnvironment {
    crate::env(parallelism).with_queue_capacity(1)
}

fn buffers(env: &BatchEnvironment) -> usize {
    env.execution_plan().unwrap().to_text().matches("and deadlock").count()
}

fn join(built: DataSet<u64>, probed: DataSet<u64>) -> DataSet<u64> {
    built.key_by(|n| *n).join(probed.key_by(|n| *n), |n, _| *n).hint(Hint::RepartitionBuildFirst)
}

#[test]
fn a_million_rows_forked_into_both_sides_of_a_join() {
    let env = tight(2);
    let rows = env.from_range(0..1_000_000);
    let count = join(rows.clone(), rows.filter(|n| n % 2 == 0)).count().collect();
    assert_eq!(buffers(&env), 1);
    nutkin_tests::run(&env).unwrap();
    assert_eq!(count.into_vec().unwrap(), [500_000]);
}

#[test]
fn two_joins_that_each_build_what_the_other_probes() {
    let env = tight(3);
    let (a, b) = (env.from_range(0..200_000), env.from_range(50_000..250_000));
    let count = join(a.clone(), b.clone()).union(join(b, a)).count().collect();
    assert_eq!(buffers(&env), 2);
    nutkin_tests::run(&env).unwrap();
    assert_eq!(count.into_vec().unwrap(), [300_000]);
}

#[test]
fn a_join_without_a_fork_buffers_nothing() {
    let env = tight(2);
    let count = join(env.from_range(0..100_000), env.from_range(0..200_000)).count().collect();
    assert_eq!(buffers(&env), 0);
    nutkin_tests::run(&env).unwrap();
    assert_eq!(count.into_vec().unwrap(), [100_000]);
}

#[test]
fn a_join_whose_output_meets_its_built_input_again() {
    let env = tight(2);
    let built = env.from_range(0..100_000);
    let all = join(built.clone(), env.from_range(0..100_000)).union(built).count();
    assert_eq!(collect(&env, all).unwrap(), [200_000]);
}

#[test]
fn a_loop_that_doubles_16_times_and_stalls_once_ends_only_when_it_is_done() {
    static STALLED: AtomicBool = AtomicBool::new(false);
    let env = tight(3).with_batch_size(8);
    let leaves = env.from_elements([1u64]).iterate_while(1000, |numbers| {
        let children = numbers.shuffle().flat_map(|n| {
            if n == 300 && !STALLED.swap(true, SeqCst) {
                std::thread::sleep(Duration::from_secs(2));
            }
            [2 * n, 2 * n + 1]
        });
        (children.clone().rebalance(), children.filter(|&n| n < 1 << 16))
    });
    assert_eq!(
        nutkin_tests::sorted(collect(&env, leaves).unwrap()),
        Vec::from_iter(1 << 16..1 << 17)
    );
}
