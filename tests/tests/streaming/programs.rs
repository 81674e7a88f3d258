//! Building jobs: what compiles, what is refused, and what a result says.

use std::cell::Cell;

use nutkin::{DataStream, Error, JobHandle, StreamEnvironment};
use nutkin_tests::{collect, env, run};

use crate::probes::Calls;

#[test]
fn a_stream_is_named_only_by_its_element() {
    struct Pipeline {
        numbers: DataStream<u64>,
    }
    fn choose(env: &StreamEnvironment, small: bool) -> DataStream<u64> {
        if small { env.from_elements([1, 2]) } else { env.from_range(0..9).filter(|&n| n > 6) }
    }
    let env = env(1);
    for (small, expected) in [(true, [201, 202]), (false, [207, 208])] {
        let mut pipeline = Pipeline { numbers: choose(&env, small) };
        for _ in 0..200 {
            pipeline.numbers = pipeline.numbers.map(|n| n + 1);
        }
        assert_eq!(collect(&env, pipeline.numbers).unwrap(), expected);
    }
}

#[test]
fn a_job_of_fifty_distinct_operators_runs() {
    macro_rules! steps {
        ($stream:expr, $($n:literal)*) => {
            $stream$(.map(|x| x + $n).filter(|x| *x > 0).flat_map(|x| [x]).shuffle().inspect(|_| ()).filter_map(Some))*
        };
    }
    let env = env(2);
    let numbers = steps!(env.from_elements([0]), 1 2 3 4 5 6 7 8 9 10);
    assert_eq!(collect(&env, numbers).unwrap(), [55]);
}

#[test]
fn ten_thousand_maps_do_not_overflow_the_stack() {
    let env = env(1);
    let numbers = (0..10_000).fold(env.from_range(0..3), |numbers, _| numbers.map(|n| n + 1));
    let text = env.execution_plan().unwrap().to_text();
    assert!(text.contains("not_chained : a chain holds at most 256 operators"));
    assert_eq!(collect(&env, numbers).unwrap(), [10_000, 10_001, 10_002]);
}

#[test]
fn records_need_only_be_send() {
    struct Unshared(Cell<u64>);
    let env = env(2);
    let records = env.generate(4, |n| Unshared(n.into())).shuffle().filter(|_| true);
    let counts = records.key_by(|it| it.0.get() < 9).count();
    assert_eq!(collect(&env, counts).unwrap(), [(true, 4)]);
}

#[test]
fn environments_streams_handles_and_errors_cross_threads() {
    fn shared<T: Send + Sync + 'static>() {}
    shared::<(StreamEnvironment, DataStream<Cell<u8>>, JobHandle, Error)>();
}

#[test]
fn ranges_may_be_empty_backwards_or_at_the_top_of_u64() {
    let env = env(4);
    let (low, high) = (5, 9);
    assert_eq!(collect(&env, env.from_range(high..low)).unwrap(), [0; 0]);
    assert_eq!(collect(&env, env.from_range(low..low + 1)).unwrap(), [5]);
    assert_eq!(
        collect(&env, env.from_range(u64::MAX - 2..u64::MAX)).unwrap(),
        [u64::MAX - 2, u64::MAX - 1]
    );
}

#[test]
fn a_sink_opens_and_commits_even_without_records() {
    let (env, sink) = (env(1), Calls::default());
    env.from_range(0..0).shuffle().add_sink(sink.factory());
    run(&env).unwrap();
    assert_eq!(sink.log(), ["open", "finish", "commit", "close"]);
}

#[test]
fn the_result_counts_records_in_and_out_per_subtask() {
    let env = env(2);
    let small = env.from_range(0..10).filter(|&n| n < 7).uid("small");
    small.clone().flat_map(|n| [n, n]).broadcast().for_each(drop).name("all");
    small.global().for_each(drop).name("first");

    let result = run(&env).unwrap();
    let counts = |name| {
        Vec::from_iter(
            result
                .operator(name)
                .unwrap()
                .subtasks
                .iter()
                .map(|it| (it.records_in, it.records_out)),
        )
    };
    assert_eq!(counts("Source: Sequence Source"), [(0, 5), (0, 5)]);
    assert_eq!(counts("Filter"), [(5, 5), (5, 2)]);
    assert_eq!(counts("Flat Map"), [(5, 10), (2, 4)]);
    assert_eq!(counts("Sink: all"), [(14, 0), (14, 0)]);
    assert_eq!(counts("first"), [(7, 0), (0, 0)]);
    assert_eq!(result.operators[1].uid.as_deref(), Some("small"));
    assert!(result.name == "test" && !result.run_time.is_zero());
}

fn refusal(env: StreamEnvironment, build: impl FnOnce(&StreamEnvironment)) -> String {
    build(&env);
    let error = run(&env).unwrap_err();
    assert!(matches!(error, Error::Plan(_) | Error::TooLarge { .. }), "{error}");
    error.to_string()
}

#[test]
fn wrong_programs_are_refused_by_name() {
    let numbers = |env: &StreamEnvironment| env.from_range(0..1).name("in");
    let messages = [
        refusal(env(2), |env| drop(numbers(env))),
        refusal(env(0), |env| drop(numbers(env).print())),
        refusal(env(2), |env| drop(numbers(env).max_parallelism(40_000).print())),
        refusal(env(2), |env| drop(numbers(env).print().name("out").max_parallelism(1))),
        refusal(env(2), |env| drop(env.from_elements([1]).parallelism(2).print())),
        refusal(env(2), |env| drop(numbers(env).forward().print().name("out").parallelism(3))),
        refusal(env(2), |env| drop(numbers(env).uid("x").map(|n| n).uid("x").print())),
        refusal(env(2), |env| drop(numbers(env).rebalance().parallelism(3).print())),
        refusal(env(2), |env| drop(numbers(env).union(numbers(env)).name("both").print())),
        refusal(env(2), |env| {
            drop(numbers(env).union(numbers(&StreamEnvironment::new())).map(|n| n).print())
        }),
        refusal(env(2), |env| drop(numbers(env).clone().name("left").print())),
        refusal(env(9000), |env| drop(numbers(env).print())),
        refusal(env(3000), |env| drop(numbers(env).shuffle().print())),
    ];
    insta::assert_snapshot!(messages.join("\n\n"));
}

#[test]
fn an_environment_runs_one_job_after_another() {
    let env = env(3);
    let stale = env.from_range(0..3);
    assert_eq!(collect(&env, stale.clone()).unwrap(), [0, 1, 2]);
    assert_eq!((collect(&env, env.from_range(3..5)).unwrap(), env.parallelism()), (vec![3, 4], 3));

    let error = collect(&env, stale.map(|n| n)).unwrap_err().to_string();
    assert_eq!(
        error,
        "`Map` uses a stream of another environment, or of a job that has already started"
    );
    assert_eq!(collect(&env, env.from_range(5..6)).unwrap(), [5]);
}
