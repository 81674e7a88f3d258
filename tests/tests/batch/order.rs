//! Orders and layouts that must be kept, and some that must not be assumed.

use nutkin::{BoxError, Collector, NamedKey, ProcessFunction};
use nutkin_tests::{collect, run, sorted};

use crate::env;

#[test]
fn what_follows_a_sort_keeps_its_order_at_any_parallelism() {
    for parallelism in [1, 2, 3, 7] {
        let env = env(3);
        let numbers =
            || env.generate(1000, |i| i * 7 % 1000).key_by(|n| *n).sort().parallelism(parallelism);
        assert_eq!(
            collect(&env, numbers().map(|n| n + 1).filter(|_| true)).unwrap(),
            Vec::from_iter(1..=1000)
        );
        for count in [0, 6, 600] {
            assert_eq!(
                collect(&env, numbers().first(count).map(|n| n)).unwrap(),
                Vec::from_iter(0..count as u64)
            );
        }
    }
}

#[test]
fn a_count_is_one_record_at_any_parallelism() {
    let env = env(2);
    assert_eq!(collect(&env, env.from_range(0..4).count().parallelism(3)).unwrap(), [4]);
}

#[test]
fn a_process_function_that_forwards_a_key_may_still_reorder() {
    #[derive(Default)]
    struct ByValue(Vec<u64>);

    impl ProcessFunction<u64> for ByValue {
        type Out = u64;

        fn process(&mut self, n: u64, _: &mut Collector<u64>) -> Result<(), BoxError> {
            self.0.push(n);
            Ok(())
        }

        fn finish(&mut self, out: &mut Collector<u64>) -> Result<(), BoxError> {
            sorted(std::mem::take(&mut self.0)).into_iter().for_each(|n| out.collect(n));
            Ok(())
        }
    }
    let (env, key) = (env(2), NamedKey::new("key", |n: &u64| n % 5));
    let reordered = env
        .from_range(0..100)
        .key_by_named(&key)
        .sort()
        .process(ByValue::default)
        .forwards(&key, &key);
    let sizes =
        reordered.key_by_named(&key).reduce_group(|_, group, out| out.collect(group.count()));
    assert_eq!(collect(&env, sizes).unwrap(), [20; 5]);
}

#[test]
fn an_outer_join_is_not_partitioned_by_the_key_of_a_side_that_can_be_absent() {
    let (env, key) = (env(4), NamedKey::new("key", |n: &u64| *n));
    let [all, few] = [0..100, 1..4].map(|range| env.from_range(range).key_by_named(&key));
    let joined = all
        .left_outer_join(few, |_, b| b.copied().unwrap_or(0))
        .hint(nutkin::Hint::RepartitionBuildSecond);
    let counts = joined.forwards_second(&key, &key).key_by_named(&key).count();
    assert_eq!(sorted(collect(&env, counts).unwrap()), [(0, 97), (1, 1), (2, 1), (3, 1)]);
}

#[test]
fn a_rebalance_before_a_cross_spreads_its_work() {
    let env = env(2);
    let parts = env
        .from_range(0..2000)
        .filter(|&n| n < 1000)
        .rebalance()
        .cross(env.from_elements([1]), |n, _| *n)
        .collect();
    run(&env).unwrap();
    assert_eq!(Vec::from_iter(parts.into_parts().unwrap().iter().map(Vec::len)), [500, 500]);
}
