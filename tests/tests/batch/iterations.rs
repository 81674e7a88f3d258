//! What iterations promise beyond their results.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use nutkin::{BatchEnvironment, DataSet, Error};
use nutkin_tests::{collect, eventually, run, wait};

use crate::env;

#[test]
fn an_outside_input_is_computed_and_built_once() {
    let env = env(2);
    let table = env.from_range(0..1000).map(|n| (n, n + 1)).name("successor");
    let step = |numbers: DataSet<u64>| {
        numbers
            .key_by(|n| *n)
            .join(table.key_by(|it| it.0), |_, it| it.1)
            .hint(nutkin::Hint::RepartitionBuildSecond)
    };
    let last = env.from_elements([0]).iterate(50, step).collect();
    let result = run(&env).unwrap();
    assert_eq!(last.into_vec().unwrap(), [50]);
    let records_in = |name| result.operator(name).unwrap().records_in();
    assert_eq!(
        [records_in("successor"), records_in("Build (Join)"), records_in("Join")],
        [1000, 1000, 50]
    );
}

#[test]
fn one_iteration_can_follow_or_feed_another() {
    let env = env(2);
    let eight = env.from_elements([1u64]).iterate(3, |it| it.map(|n| n * 2));
    let sum = eight.clone().iterate(4, |it| it.cross(eight, |a, b| a + b));
    assert_eq!(collect(&env, sum).unwrap(), [40]);
}

#[test]
fn an_empty_workset_or_an_unused_solution_set_is_fine() {
    let env = env(3);
    let solution = env.from_range(0..5).key_by(|n| *n);
    let result =
        solution.iterate_delta(env.from_range(0..0), 9, |_, workset| (workset.clone(), workset));
    assert_eq!(nutkin_tests::sorted(collect(&env, result).unwrap()), [0, 1, 2, 3, 4]);
}

#[test]
fn a_failure_or_a_cancel_ends_an_endless_iteration() {
    let env = env(2);
    let counted = env.from_elements([0u64]).iterate(usize::MAX, |it| {
        it.shuffle().try_map(|n| if n < 99 { Ok(n + 1) } else { Err("far") })
    });
    assert!(collect(&env, counted).unwrap_err().to_string().ends_with("far"));

    let supersteps = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&supersteps);
    env.from_elements([0])
        .iterate(usize::MAX, |it| it.inspect(move |_| _ = counter.fetch_add(1, SeqCst)))
        .print();
    let job = env.spawn("endless").unwrap();
    eventually("it goes round", || supersteps.load(SeqCst) > 10);
    job.cancel();
    assert!(matches!(wait(&job), Err(Error::Cancelled)));
}

#[test]
fn wrong_iterations_and_hints_are_refused_by_name() {
    let programs: [fn(&BatchEnvironment) -> DataSet<u64>; 9] = [
        |env| env.from_range(0..1).iterate(0, |it| it),
        |env| env.from_range(0..1).iterate(2, |it| it.iterate(2, |inner| inner)),
        |env| env.from_range(0..1).iterate(2, |it| (it.clone().print(), it).1),
        |env| {
            env.from_range(0..1)
                .iterate(2, |it| it.map(|n| n as u8).union(env.from_elements([1])).map(u64::from))
        },
        |env| {
            env.from_range(0..1)
                .with_broadcast_set("set", env.from_range(0..1))
                .key_by(|n| *n)
                .distinct()
        },
        |env| env.from_range(0..1).with_broadcast_set("set", env.from_range(0..1)).map(|n| n),
        |env| env.from_range(0..1).map(|n| n).hint(nutkin::Hint::Sort),
        |env| env.from_range(0..1).cross(env.from_range(0..1), |n, _| *n).hint(nutkin::Hint::Sort),
        |env| {
            let [a, b] = [(); 2].map(|()| env.from_range(0..1).key_by(|n| *n));
            a.left_outer_join(b, |n, _| *n).hint(nutkin::Hint::BroadcastFirst)
        },
    ];
    let messages = programs.map(|program| {
        let env = env(2);
        collect(&env, program(&env)).unwrap_err().to_string()
    });
    insta::assert_snapshot!(messages.join("\n\n"));

    let env = env(2);
    let step = |it: DataSet<u64>| {
        it.map(|n| n as u8).union(env.from_elements([1]).spillable()).map(u64::from)
    };
    assert_eq!(collect(&env, env.from_range(0..0).iterate(2, step)).unwrap(), [1, 1]);
}

#[test]
fn no_superstep_overtakes_what_its_iteration_starts_from() {
    let env = env(2);
    let late = || {
        env.from_range(0..4).inspect(|_| std::thread::sleep(std::time::Duration::from_millis(30)))
    };
    assert_eq!(collect(&env, late().iterate(1, |_| env.from_elements([7]))).unwrap(), [7]);

    let solution = late().map(|key| (key, "old".to_owned())).key_by(|it| it.0);
    let changes = env.generate(4, |key| (key, "new".to_owned()));
    let updated = solution.iterate_delta(changes, 1, |_, workset| (workset.clone(), workset));
    assert_eq!(collect(&env, updated.map(|it| it.1)).unwrap(), ["new"; 4]);
}
