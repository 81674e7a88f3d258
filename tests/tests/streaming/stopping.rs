//! Cancelling, and what is left afterwards.

use std::sync::mpsc;
use std::thread::sleep;
use std::time::Duration;

use nutkin::{BoxError, Context, DataStream, Error, ReaderGone, Sink, StreamEnvironment};
use nutkin_tests::{TIMEOUT, env, eventually, run, wait};

use crate::probes::{Calls, Census};

/// Cancels the job once `census` has counted a token, and checks that its tokens are gone.
fn cancel_when_running(env: &StreamEnvironment, census: &Census) {
    let job = env.spawn("endless").unwrap();
    eventually("the job runs", || census.made() > 0);
    job.cancel();
    assert!(matches!(wait(&job), Err(Error::Cancelled)));
    assert_eq!(census.alive(), 0);
}

#[test]
fn cancel_ends_a_fully_chained_sum_with_no_partial_result() {
    struct Total(u64, Calls, Census);

    impl Sink<u64> for Total {
        fn write(&mut self, n: u64) -> Result<(), BoxError> {
            self.0 = self.0.wrapping_add(n);
            drop(self.2.token());
            Ok(())
        }

        fn finish(&mut self) -> Result<(), BoxError> {
            self.1.write(self.0)
        }
    }
    let (env, results, census) = (env(1), Calls::default(), Census::default());
    let (to, counted) = (results.clone(), census.clone());
    env.from_range(0..50_000_000_000)
        .map(|n| n + 1)
        .add_sink(move || Total(0, to.clone(), counted.clone()));
    assert_eq!(env.execution_plan().unwrap().vertices().len(), 1);
    cancel_when_running(&env, &census);
    assert_eq!(results.log(), [""; 0]);
}

#[test]
fn cancel_emits_no_final_aggregate() {
    let (env, sink, census) = (env(2), Calls::default(), Census::default());
    let source = census.clone();
    env.generate(u64::MAX, move |_| source.token()).key_by(|_| ()).count().add_sink(sink.factory());
    cancel_when_running(&env, &census);
    assert_eq!(sink.count("write") + sink.count("finish") + sink.count("commit"), 0);
}

#[test]
fn cancel_ends_a_function_that_emits_forever() {
    let expansions: [fn(DataStream<Census>) -> DataStream<usize>; 2] = [
        |it| it.flat_map(|census| (0..).inspect(move |_| drop(census.token()))),
        |it| {
            it.flat_map_into(|census, out| {
                loop {
                    out.collect(census.made());
                    drop(census.token());
                }
            })
        },
    ];
    for expand in expansions {
        let (env, census) = (env(1), Census::default());
        expand(env.from_elements([census.clone()])).filter(|_| false).for_each(drop);
        cancel_when_running(&env, &census);
    }
}

/// A full batch of these records would take minutes.
#[test]
fn cancel_does_not_wait_for_a_batch_of_slow_records() {
    let routes: [fn(DataStream<u64>) -> DataStream<u64>; 3] =
        [|it| it, DataStream::rebalance, |it| it.filter(|&n| n > 100_000)];
    for route in routes {
        let (env, census) = (env(2), Census::default());
        let sink = census.clone();
        route(env.from_range(0..1 << 40).parallelism(1))
            .for_each(move |_| {
                let _token = sink.token();
                sleep(Duration::from_millis(50));
            })
            .parallelism(1);
        let job = env.spawn("slow").unwrap();
        eventually("three records are done", || census.made() > 3);
        job.cancel();
        let at_cancel = census.made();
        assert!(matches!(wait(&job), Err(Error::Cancelled)));
        assert!(census.made() <= at_cancel + 1);
    }
}

#[test]
fn cancel_does_not_wait_for_a_blocked_iterator() {
    let (env, (input, source)) = (env(2), mpsc::channel::<u8>());
    let census = Census::default();
    let sink = census.clone();
    env.from_iter(source).for_each(move |_| drop(sink.token()));
    input.send(1).unwrap();
    cancel_when_running(&env, &census);
    eventually("the iterator is dropped", || input.send(2).is_err());
}

#[test]
fn a_long_function_can_see_that_the_job_is_stopping() {
    struct Patient(Option<Context>, Census);

    impl Sink<u8> for Patient {
        fn open(&mut self, context: &Context) -> Result<(), BoxError> {
            self.0 = Some(context.clone());
            Ok(())
        }

        fn write(&mut self, _: u8) -> Result<(), BoxError> {
            let _token = self.1.token();
            eventually("the job stops", || self.0.as_ref().unwrap().is_stopping());
            Ok(())
        }
    }
    let (env, census) = (env(1), Census::default());
    let sink = census.clone();
    env.from_elements([1]).add_sink(move || Patient(None, sink.clone()));
    cancel_when_running(&env, &census);
}

#[test]
fn dropping_the_handle_cancels_the_job() {
    let (env, (alive, gone)) = (env(2), mpsc::channel::<()>());
    env.from_range(0..u64::MAX).shuffle().for_each(move |_| _ = &alive);
    drop(env.spawn("endless").unwrap());
    assert_eq!(gone.recv_timeout(TIMEOUT), Err(mpsc::RecvTimeoutError::Disconnected));
}

#[test]
fn cancel_after_the_end_changes_nothing() {
    let env = env(2);
    env.from_range(0..10).for_each(drop);
    let job = env.spawn("short").unwrap();
    let first = wait(&job).unwrap();
    job.cancel();
    assert_eq!(wait(&job).unwrap().run_time, first.run_time);
}

#[test]
fn one_thread_can_cancel_while_another_waits() {
    let env = env(2);
    env.from_range(0..u64::MAX).shuffle().for_each(drop);
    let job = env.spawn("endless").unwrap();
    assert!(job.wait_timeout(Duration::from_millis(1)).is_none());
    std::thread::scope(|scope| {
        scope.spawn(|| job.cancel());
        assert!(matches!(wait(&job), Err(Error::Cancelled)));
    });
}

#[test]
fn an_endless_job_succeeds_once_no_sink_wants_records() {
    let env = env(3);
    env.from_range(0..u64::MAX).global().try_for_each(|_| Err(ReaderGone));
    let other = env.from_range(0..50_000).shuffle().collect();
    run(&env).unwrap();
    assert_eq!(other.into_vec().unwrap().len(), 50_000);
}

#[test]
fn a_gone_reader_ends_a_function_that_emits_forever_as_a_success() {
    let env = env(1);
    let endless = env
        .from_elements([0u64])
        .flat_map_into(|n, out| (n..u64::MAX).for_each(|n| out.collect(n)));
    endless.try_for_each(|_| Err(ReaderGone));
    run(&env).unwrap();
}

#[test]
fn no_subtask_commits_once_the_reader_of_its_sink_is_gone() {
    struct Leaves(Calls);

    impl Sink<u64> for Leaves {
        fn write(&mut self, _: u64) -> Result<(), BoxError> {
            eventually("the other subtask has finished", || self.0.count("finish") == 1);
            Err(ReaderGone.into())
        }

        fn finish(&mut self) -> Result<(), BoxError> {
            Sink::<u64>::finish(&mut self.0)
        }

        fn commit(&mut self) -> Result<(), BoxError> {
            Sink::<u64>::commit(&mut self.0)
        }
    }
    let (env, calls) = (env(2), Calls::default());
    let make = calls.factory();
    env.from_range(0..1).add_sink(move || Leaves(make()));
    run(&env).unwrap();
    assert_eq!(calls.log(), ["finish"]);
}

/// By then its batches are full, and the rest of one would take far longer than a stride.
#[test]
fn cancel_stops_a_function_that_turns_slow_in_mid_batch() {
    type Slow = std::sync::Arc<dyn Fn(u64) -> u64 + Send + Sync>;
    type Build = fn(&StreamEnvironment, Slow) -> DataStream<u64>;
    const ALL: std::ops::Range<u64> = 0..u64::MAX;
    let jobs: [Build; 8] = [
        |env, slow| env.generate(ALL.end, move |n| slow(n)),
        |env, slow| {
            env.from_parallel_iter(move |_| {
                ALL.map({
                    let slow = slow.clone();
                    move |n| slow(n)
                })
            })
        },
        |env, slow| env.from_range(ALL).map(move |n| slow(n)),
        |env, slow| env.from_range(ALL).filter(move |&n| slow(n) > 0),
        |env, slow| env.from_range(ALL).filter_map(move |n| (slow(n) == 0).then_some(n)),
        |env, slow| {
            env.from_range(0..1).flat_map_into(move |_, out| ALL.for_each(|n| out.collect(slow(n))))
        },
        |env, slow| {
            env.from_range(ALL)
                .key_by(|_| 0)
                .fold(|| 0, move |last, n| *last = slow(n), |_, _| ())
                .map(|it| it.1)
        },
        |env, slow| {
            env.from_range(ALL).for_each(move |n| _ = slow(n));
            env.from_range(0..0)
        },
    ];
    for build in jobs {
        let (env, slow_calls) = (env(1), Census::default());
        let census = slow_calls.clone();
        let slow = move |n| {
            if n > 100_000 {
                let _token = census.token();
                sleep(Duration::from_millis(1));
            }
            n
        };
        build(&env, std::sync::Arc::new(slow)).for_each(drop);
        let job = env.spawn("turns slow").unwrap();
        eventually("it has turned slow", || slow_calls.made() > 0);
        job.cancel();
        let at_cancel = slow_calls.made();
        assert!(matches!(wait(&job), Err(Error::Cancelled)));
        assert!(slow_calls.made() <= at_cancel + 256, "{} after {at_cancel}", slow_calls.made());
    }
}
