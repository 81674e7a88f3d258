//! Keyed state and aggregates.

use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering::SeqCst};

use nutkin::{AggregateFunction, BoxError, Line};
use nutkin_tests::{collect, env, run, sorted};
use serde::{Deserialize, Serialize};

#[test]
fn a_borrowed_key_is_cloned_once_per_key() {
    static CLONES: AtomicUsize = AtomicUsize::new(0);

    #[derive(Hash, PartialEq, Eq, Serialize, Deserialize)]
    struct Name(u64);

    impl Clone for Name {
        fn clone(&self) -> Self {
            CLONES.fetch_add(1, SeqCst);
            Self(self.0)
        }
    }
    let env = env(3);
    let pairs =
        || env.generate(10_000, |n| (Name(n % 10), 1u64)).parallelism(1).key_by_ref(|pair| &pair.0);
    pairs().sum(|pair| &mut pair.1).for_each(drop);
    pairs().map_with_state(|seen, _| seen.replace(())).for_each(drop);
    pairs().count().for_each(drop);
    run(&env).unwrap();
    assert_eq!(CLONES.load(SeqCst), 3 * 10);
}

#[test]
fn state_that_is_left_as_none_lets_its_key_go() {
    static ALIVE: AtomicIsize = AtomicIsize::new(0);

    #[derive(Hash, PartialEq, Eq, Serialize, Deserialize)]
    struct Id(u64, bool);

    impl Clone for Id {
        fn clone(&self) -> Self {
            ALIVE.fetch_add(1, SeqCst);
            Self(self.0, self.1)
        }
    }

    impl Drop for Id {
        fn drop(&mut self) {
            ALIVE.fetch_sub(1, SeqCst);
        }
    }
    let env = env(1).with_batch_size(1).with_queue_capacity(1);
    let ids = env.generate(2000, |n| {
        ALIVE.fetch_add(1, SeqCst);
        Id(n / 2, true)
    });
    let alive = ids.key_by_ref(|id| id).map_with_state(|open: &mut Option<()>, _| {
        *open = open.xor(Some(()));
        ALIVE.load(SeqCst)
    });
    assert!(collect(&env, alive).unwrap().into_iter().all(|ids| ids <= 3));
}

#[test]
fn reduce_may_change_the_field_that_was_the_key() {
    let env = env(2);
    let totals = env.from_elements([5u64; 4]).key_by(|n| *n).reduce(|total, n| *total += n);
    assert_eq!(collect(&env, totals).unwrap(), [5, 10, 15, 20]);
}

#[test]
fn a_sum_that_overflows_fails_instead_of_wrapping() {
    let env = env(1);
    let error =
        collect(&env, env.from_elements([100i8, 100]).key_by(|_| ()).sum(|n| n)).unwrap_err();
    assert_eq!(error.to_string(), "`Keyed Aggregation` failed in subtask 0: the sum overflows i8");
    let floats = env.from_elements([0.5, 0.25]).key_by(|_| ()).sum(|x| x);
    assert_eq!(collect(&env, floats).unwrap(), [0.5, 0.75]);
}

#[test]
fn equal_keys_meet_whether_they_are_owned_or_borrowed() {
    let env = env(7);
    let words = || (0..50).map(|n| "x".repeat(n));
    let owned = env.from_elements(words()).key_by(|word| word.clone());
    let borrowed =
        env.from_elements(words().map(|word| Line::from(&*word))).key_by_ref(|line| line.as_str());
    let received = owned.map(|word| word.len()).union(borrowed.map(|line| line.len())).collect();
    run(&env).unwrap();
    for part in received.into_parts().unwrap() {
        assert!(sorted(part).chunks(2).all(|pair| pair.len() == 2 && pair[0] == pair[1]));
    }
}

#[test]
fn the_combiner_sends_each_key_once_per_subtask() {
    let env = env(3);
    let counts = env.from_range(0..30_000).key_by(|n| n % 10).count().collect();
    let result = run(&env).unwrap();
    assert_eq!(sorted(counts.into_vec().unwrap()), Vec::from_iter((0..10).map(|key| (key, 3000))));
    assert_eq!(result.operator("Count").unwrap().records_in(), 3 * 10);
}

#[test]
fn the_combiner_is_bounded_and_still_right() {
    // Each key comes twice: at once, which a combiner merges, or half the input later, which it cannot.
    const KEYS: u64 = 300_000;
    type Key = fn(u64) -> u64;
    let patterns: [(Key, _); 2] =
        [(|n| n / 2, KEYS..KEYS + 10), (|n| n % KEYS, 2 * KEYS..2 * KEYS + 1)];
    for (key, partials) in patterns {
        let env = env(1);
        let counts = env.generate(2 * KEYS, key).key_by(|n| *n).count().collect();
        let result = run(&env).unwrap();
        assert_eq!(counts.into_vec().unwrap(), Vec::from_iter((0..KEYS).map(|key| (key, 2))));
        assert!(partials.contains(&result.operator("Count").unwrap().records_in()));
    }
}

#[test]
fn an_error_in_the_combiner_names_the_users_aggregate() {
    struct Refuses;

    impl AggregateFunction<u64> for Refuses {
        type Accumulator = ();
        type Out = ();

        fn create(&self) {}

        fn add(&self, (): &mut (), n: u64) -> Result<(), BoxError> {
            Err(format!("not {n}").into())
        }

        fn merge(&self, (): &mut (), (): ()) -> Result<(), BoxError> {
            Ok(())
        }

        fn result(&self, (): ()) -> Result<(), BoxError> {
            Ok(())
        }
    }
    let env = env(2);
    let error =
        collect(&env, env.from_elements([4]).key_by(|n| *n).aggregate(Refuses).name("stats"));
    assert_eq!(error.unwrap_err().to_string(), "`Combine (stats)` failed in subtask 0: not 4");
}
