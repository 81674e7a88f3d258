//! A panic or an error stops everything, and comes back as one error.

use std::io;

use nutkin::{
    BoxError, ChannelSelector, ChannelSetup, DataStream, Error, Failure, StreamEnvironment,
};
use nutkin_tests::{collect, env, eventually, run};

use crate::probes::{Calls, Census, Token};

fn failure(env: &StreamEnvironment) -> Failure {
    match run(env) {
        Err(Error::Failed(failure)) => failure,
        other => panic!("expected a failure, got {other:?}"),
    }
}

#[test]
fn a_panic_ahead_of_a_count_gives_no_count_and_no_commit() {
    let (env, sink) = (env(2), Calls::default());
    let numbers = env.from_range(0..1000).map(|n| if n == 500 { panic!("record {n}") } else { n });
    let counts = numbers.name("fragile").shuffle().map(|n| n).key_by(|_| ()).count();
    counts.clone().add_sink(sink.factory());
    let collected = counts.collect();

    assert_eq!(failure(&env).to_string(), "`fragile` failed in subtask 1: panicked: record 500");
    assert!(sink.log().iter().all(|call| ["open", "close"].contains(call)), "{:?}", sink.log());
    assert_eq!(sink.count("open"), sink.count("close"));
    assert!(matches!(collected.into_vec(), Err(Error::NotCollected)));
}

#[test]
fn a_full_disk_is_reported_while_endless_sources_are_blocked() {
    let (env, census) = (env(4).with_batch_size(1).with_queue_capacity(1), Census::default());
    let (source, watcher) = (census.clone(), census.clone());
    env.generate(u64::MAX, move |_| source.token())
        .partition_custom(|_, _| 2)
        .try_for_each(move |_| {
            eventually("every source waits for credit", || watcher.made() >= 8);
            Err(io::Error::new(io::ErrorKind::StorageFull, "disk full"))
        })
        .name("files");

    let failure = failure(&env);
    assert_eq!(failure.to_string(), "`Sink: files` failed in subtask 2: disk full");
    assert_eq!(
        failure.cause.downcast_ref::<io::Error>().unwrap().kind(),
        io::ErrorKind::StorageFull
    );
    assert_eq!(census.alive(), 0);
}

#[test]
fn every_fallible_form_names_its_operator() {
    fn check<T>(n: u64, value: T) -> Result<T, String> {
        if n == 7 { Err(format!("bad {n}")) } else { Ok(value) }
    }
    type Form = fn(DataStream<u64>) -> DataStream<u64>;
    let forms: [(&str, Form); 9] = [
        ("Map", |it| it.try_map(|n| check(n, n))),
        ("Flat Map", |it| it.try_flat_map(|n| check(n, [n]))),
        ("Flat Map", |it| it.try_flat_map_into(|n, _| check(n, ()))),
        ("Filter", |it| it.try_filter(|&n| check(n, true))),
        ("Filter Map", |it| it.try_filter_map(|n| check(n, Some(n)))),
        ("Inspect", |it| it.try_inspect(|&n| check(n, ()))),
        ("Keyed Reduce", |it| it.key_by(|_| ()).try_reduce(|_, n| check(n, ()))),
        ("Keyed Map", |it| {
            it.key_by(|_| ()).try_map_with_state(|_: &mut Option<()>, n| check(n, n))
        }),
        ("Co-Keyed Map", |it| {
            let step = |_: &mut Option<()>, n| check(n, n);
            it.clone().key_by(|_| ()).connect(it.key_by(|_| ())).try_map_with_state(step, step)
        }),
    ];
    for (name, form) in forms {
        let env = env(1);
        form(env.from_range(0..10).map(|n| n).name("before"))
            .map(|n| n)
            .name("after")
            .for_each(drop);
        let message = failure(&env).to_string();
        assert!(
            message.starts_with(&format!("`{name}` failed in subtask 0 at record ")),
            "{message}"
        );
        assert!(message.ends_with(if name.starts_with("Co-") {
            ": bad 7"
        } else {
            "record 8 (7): bad 7"
        }));
    }
}

#[test]
fn a_failing_source_is_not_taken_for_the_end_of_input() {
    type Source = fn(&StreamEnvironment) -> DataStream<u64>;
    fn fragile(n: u64) -> u64 {
        if n == 3 { panic!("torn") } else { n }
    }
    let sources: [(Source, &str); 5] = [
        (|env| env.from_iter((0..9).map(fragile)), "panicked: torn"),
        (|env| env.try_from_iter([Ok(1), Err("torn")]), "torn"),
        (|env| env.generate(9, fragile), "panicked: torn"),
        (|env| env.from_parallel_iter(|_| (0..9).map(fragile)), "panicked: torn"),
        (|env| env.from_parallel_iter(|_| [fragile(3)]), "panicked: torn"),
    ];
    for (source, cause) in sources {
        let env = env(1);
        let error = collect(&env, source(&env).name("in")).unwrap_err();
        assert_eq!(error.to_string(), format!("`Source: in` failed in subtask 0: {cause}"));
    }
}

#[test]
fn a_failing_partitioner_names_both_ends_of_its_edge() {
    let env = env(2);
    env.from_elements([1])
        .name("in")
        .key_by(|_| -> u8 { panic!("no key") })
        .for_each(drop)
        .name("out");
    assert_eq!(
        failure(&env).to_string(),
        "`Source: in` failed in subtask 0: its HASH partitioner for `Sink: out` panicked: no key"
    );
    env.from_elements([1])
        .name("in")
        .partition_custom(|_, channels| channels)
        .for_each(drop)
        .name("out");
    assert_eq!(
        failure(&env).cause.to_string(),
        "its CUSTOM partitioner for `Sink: out` picked channel 2, but the last channel is 1"
    );
}

#[test]
fn a_selector_that_leaves_records_behind_or_gives_up_fails_the_job() {
    #[derive(Clone)]
    struct Lazy {
        gives_up: bool,
    }

    impl ChannelSelector<u8> for Lazy {
        fn setup(&mut self, _: &ChannelSetup) {}

        fn select_channel(&mut self, _: &u8) -> usize {
            0
        }

        fn route(
            &mut self,
            _: &mut nutkin::Batch<u8>,
            _: &mut nutkin::Channels<u8>,
        ) -> Result<(), nutkin::Halt> {
            if self.gives_up { Err(nutkin::Halt::Stopped) } else { Ok(()) }
        }
    }
    let env = env(2);
    for (gives_up, cause) in
        [(false, "left 1 records unrouted"), (true, "the job was not stopping")]
    {
        env.from_elements([1]).partition_with(Lazy { gives_up }).for_each(drop);
        assert!(failure(&env).to_string().ends_with(cause));
    }
}

#[test]
fn a_sink_is_closed_once_whichever_call_fails() {
    let life = ["open", "write", "finish", "commit"];
    for (calls_made, call) in (1..).zip(life).chain([(4, "close")]) {
        let (env, sink) = (env(1), Calls::failing_in(call));
        env.from_elements([1]).add_sink(sink.factory());
        assert_eq!(failure(&env).cause.to_string(), format!("no {call} today"));
        assert_eq!(sink.log(), [&life[..calls_made], &["close"]].concat());
    }
}

#[test]
fn a_finished_sink_does_not_commit_when_another_branch_fails() {
    let (env, sink) = (env(1), Calls::default());
    env.from_elements([1]).add_sink(sink.factory());
    let watcher = sink.clone();
    env.from_elements([1]).try_for_each(move |_| -> Result<(), BoxError> {
        eventually("the other branch has finished", || watcher.count("finish") == 1);
        Err("late".into())
    });
    assert_eq!(failure(&env).cause.to_string(), "late");
    assert_eq!(sink.log(), ["open", "write", "finish", "close"]);
}

#[test]
fn a_panic_in_a_factory_or_a_destructor_fails_the_job() {
    #[derive(Clone)]
    struct Bomb;

    impl Drop for Bomb {
        fn drop(&mut self) {
            if !std::thread::panicking() {
                panic!("bang");
            }
        }
    }
    let env = env(1);
    env.from_elements([1]).add_sink(|| -> Calls { panic!("bang") });
    assert_eq!(failure(&env).cause.to_string(), "panicked: bang");

    let bomb = Bomb;
    env.from_elements([1]).inspect(move |_| _ = &bomb).shuffle().for_each(drop);
    assert_eq!(failure(&env).cause.to_string(), "panicked: bang");

    env.generate(1, |_| Bomb).shuffle().for_each(drop);
    assert_eq!(failure(&env).cause.to_string(), "panicked: bang");
}

#[test]
fn every_record_is_dropped_once_wherever_a_panic_cuts_a_batch() {
    type Records = DataStream<(u64, Token)>;
    fn trip(record: &(u64, Token)) -> u64 {
        if record.0 == 3333 { panic!("mid-batch") } else { record.0 }
    }
    let steps: [fn(Records) -> Records; 7] = [
        |it| it.map(|record| (trip(&record), record.1)),
        |it| it.filter(|record| trip(record).is_multiple_of(2)),
        |it| it.flat_map(|record| [record.clone(), (trip(&record), record.1)]),
        |it| it.partition_custom(|record, channels| trip(record) as usize % channels),
        |it| it.key_by(trip).unkeyed(),
        |it| it.broadcast().inspect(|record| _ = trip(record)),
        |it| it.key_by(|it| it.0 % 9).map_with_state(|_: &mut Option<()>, it| (trip(&it), it.1)),
    ];
    for (step, parallelism) in steps.into_iter().flat_map(|step| [(step, 2), (step, 3)]) {
        let (env, census) = (env(parallelism), Census::default());
        let source = census.clone();
        step(env.generate(10_000, move |n| (n, source.token())).rebalance()).for_each(drop);
        assert!(failure(&env).to_string().ends_with("panicked: mid-batch"));
        assert_eq!(census.alive(), 0);
    }
}

#[test]
fn a_failed_commit_or_close_leaves_nothing_to_collect() {
    for call in ["commit", "close"] {
        let (env, sink) = (env(4), Calls::failing_in(call));
        let numbers = env.from_range(0..8);
        let collected = numbers.clone().collect();
        numbers.add_sink(sink.factory());
        assert_eq!(failure(&env).cause.to_string(), format!("no {call} today"));
        assert!(matches!(collected.into_vec(), Err(Error::NotCollected)));
        assert_eq!(
            (sink.count("commit"), sink.count("close")),
            (if call == "close" { 4 } else { 1 }, 4)
        );
    }
}

#[test]
fn an_error_tells_namesakes_apart_and_shows_its_causes() {
    #[derive(Debug, thiserror::Error)]
    #[error("bad status")]
    struct BadStatus(#[from] std::num::ParseIntError);

    let env = env(1);
    env.from_elements(["x"])
        .map(|text| text)
        .try_map(|text| text.parse::<u8>().map_err(BadStatus))
        .print();
    assert_eq!(
        format!("{:?}", run(&env).unwrap_err()),
        "`Map` (stage 3) failed in subtask 0 at record 1 (\"x\"): bad status\ncaused by: invalid digit found in string"
    );
}
