//! What moves the watermark, and what holds it back.

use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use nutkin::{
    DataStream, Either, Harness, ManualClock, Record, StreamEnvironment, TimeWindows, Timestamp,
    WatermarkGenerator, WatermarkStrategy,
};
use nutkin_tests::{TIMEOUT, collect, env, eventually, run, sorted, wait, within_timeout};

use crate::{Call, calling, millis};

/// The start and the count of each window of 10 ms, as they fire.
fn live_counts(times: DataStream<i64>) -> Receiver<(i64, u64)> {
    let counts = times.key_by(|_| 'k').window(TimeWindows::tumbling(millis(10))).count();
    live(counts.map(|it| (it.window.start, it.value)))
}

fn live<T: Record>(stream: DataStream<T>) -> Receiver<T> {
    let (sender, receiver) = mpsc::channel();
    stream.for_each(move |record| _ = sender.send(record));
    receiver
}

fn ascending(times: DataStream<i64>) -> DataStream<i64> {
    times.assign_timestamps(|time| *time, WatermarkStrategy::ascending())
}

#[test]
fn a_subtask_without_a_split_holds_nothing_back() {
    let env = env(4);
    let counts = live_counts(ascending(
        env.from_parallel_iter(|it| 0..if it.subtask_index() == 2 { i64::MAX } else { 0 }),
    ));
    let _job = env.spawn("one split").unwrap();
    assert_eq!(counts.recv_timeout(TIMEOUT), Ok((0, 10)));
    assert_eq!(counts.recv_timeout(TIMEOUT), Ok((10, 10)));
}

#[test]
fn a_silent_split_holds_the_watermark_back_until_it_is_idle() {
    let clock = ManualClock::new();
    let env = env(4).with_clock(clock.clone());
    let ((busy, busy_split), (_silent, silent_split)) = (mpsc::channel(), mpsc::channel());
    let strategy = WatermarkStrategy::ascending().with_idleness(Duration::from_secs(60));
    let times = env.from_iter(busy_split).union(env.from_iter(silent_split));
    let times = times.assign_timestamps(|time| *time, strategy);
    let (seen, counts) = (live(times.clone()), live_counts(times));
    let _job = env.spawn("two splits").unwrap();

    for time in [5, 10] {
        busy.send(time).unwrap();
        assert_eq!(seen.recv_timeout(TIMEOUT), Ok(time));
    }
    assert!(counts.recv_timeout(millis(50)).is_err());
    eventually("the window fires", || {
        busy.send(10).unwrap();
        seen.recv_timeout(TIMEOUT).unwrap();
        clock.advance(Duration::from_secs(10));
        counts.try_recv() == Ok((0, 1))
    });
    assert!(clock.now() >= 60_000);
}

#[test]
fn a_split_goes_idle_on_the_systems_clock_behind_a_filter_and_a_shuffle() {
    let env = env(2);
    let ((busy, busy_split), (_silent, silent_split)) = (mpsc::channel(), mpsc::channel());
    let times =
        env.from_iter(busy_split).union(env.from_iter(silent_split)).filter(|time| *time > 0);
    let strategy = WatermarkStrategy::ascending().with_idleness(millis(20));
    let counts = live_counts(times.assign_timestamps(|time| *time, strategy));
    let _job = env.spawn("idle").unwrap();
    [5, -1, 25].into_iter().for_each(|time| busy.send(time).unwrap());
    assert_eq!(counts.recv_timeout(TIMEOUT), Ok((0, 1)));
}

#[test]
fn being_held_back_by_a_consumer_is_not_idleness() {
    for assigners in [1, 2] {
        let clock = ManualClock::new();
        let env = env(1).with_clock(clock.clone()).with_batch_size(2).with_queue_capacity(1);
        let strategy = WatermarkStrategy::ascending().with_idleness(millis(1));
        let [early, late] = [0, 1000].map(|start| {
            let times = env.from_elements(start..start + 500);
            (0..assigners)
                .fold(times, |times, _| times.assign_timestamps(|time| *time, strategy.clone()))
        });
        // Each record takes far longer than the idle timeout, while both sources wait for credit.
        let counts = live_counts(early.union(late).inspect(move |_| clock.advance(millis(100))));
        assert_eq!(run(&env).unwrap().late_records(), 0);
        assert_eq!(counts.iter().map(|it| it.1).sum::<u64>(), 1000);
    }
}

/// Feeds three records through `between` and an assigner, and leaves the input open.
fn assert_fires(between: impl FnOnce(&StreamEnvironment, DataStream<i64>) -> DataStream<i64>) {
    let env = env(5);
    let (input, source) = mpsc::channel();
    let counts = live_counts(ascending(between(&env, env.from_iter(source))));
    let _job = env.spawn("open").unwrap();
    [5, 100, 200].into_iter().for_each(|time| input.send(time).unwrap());
    assert_eq!([(); 2].map(|()| counts.recv_timeout(TIMEOUT).unwrap()), [(0, 1), (100, 1)]);
}

#[test]
fn a_subtask_that_gets_no_record_of_a_split_holds_nothing_back() {
    assert_fires(|_, times| times.map(|it| it));
    assert_fires(|_, times| times.key_by(|_| ()).map(|it| it).key_by(|_| ()).map(|it| it));
    let (_rules, open_rules) = mpsc::channel::<u8>();
    assert_fires(|env, times| {
        let connected = times.with_broadcast_state(env.from_iter(open_rules), |_: &mut (), _| ());
        connected.flat_map_into(|(), time, out| out.collect(time))
    });

    let env = env(3);
    let backlog = env.generate(u64::MAX, |i| i as i64).parallelism(1);
    let counts = live_counts(ascending(backlog.global().map(|it| it)));
    let _job = env.spawn("never quiet").unwrap();
    assert_eq!(counts.recv_timeout(TIMEOUT), Ok((0, 10)));
}

#[test]
fn what_a_timer_emits_does_not_reopen_a_finished_split() {
    assert_fires(|env, times| {
        let all = times.union(env.from_elements([-1])).key_by(|_| ()).keyed_process(|_| {
            calling(|call, ctx| match call {
                Call::Record(-1) => {
                    (ctx.register_processing_time_timer(ctx.processing_time() + 5), None).1
                }
                Call::Record(time) => Some(time),
                Call::Timer(_) => Some(1),
            })
        });
        all.assign_timestamps(|it| *it, WatermarkStrategy::ascending()).filter(|it| *it > 1)
    });
}

#[test]
fn a_split_goes_idle_if_all_its_records_are_dropped_or_it_never_gets_any() {
    let strategy = WatermarkStrategy::ascending().with_idleness(millis(20));
    let env = env(2);
    let halves =
        env.from_parallel_iter(|it| (0..i64::MAX).zip(std::iter::repeat(it.subtask_index())));
    let times = halves.filter_map(|(time, subtask)| (subtask == 0).then_some(time / 1000));
    let counts = live_counts(times.assign_timestamps(|time| *time, strategy.clone()));
    let job = env.spawn("saturated").unwrap();
    assert_eq!(counts.recv_timeout(TIMEOUT), Ok((0, 10_000)));
    drop(job);

    let (input, source) = mpsc::channel();
    let windows = env
        .from_iter(source)
        .key_by(|_| ())
        .window(TimeWindows::session(millis(1)).in_processing_time());
    let times =
        windows.process(|all, out| all.value.into_iter().for_each(|it: i64| out.collect(it)));
    let counts = live_counts(times.assign_timestamps(|time| *time, strategy));
    let _job = env.spawn("one key").unwrap();
    [5, 100].into_iter().for_each(|time| input.send(time).unwrap());
    assert_eq!(counts.recv_timeout(TIMEOUT), Ok((0, 1)));
}

#[test]
fn a_busy_input_drives_timers_and_an_idle_one_never_sets_the_watermark_back() {
    within_timeout(|| {
        let mut harness = Harness::new();
        let ((busy, first), (sleepy, second)) = (harness.input::<i64>(), harness.input::<i64>());
        let fired = harness.output(
            first.key_by(|_| ()).connect(second.key_by(|_| ())).keyed_process(|_| {
                calling(|call: Call<Either<i64, i64>>, ctx| match call {
                    Call::Record(time) => {
                        (ctx.register_event_time_timer(time.into_inner()), None).1
                    }
                    Call::Timer(timer) => Some((timer.time, ctx.watermark())),
                })
            }),
        );
        harness.push(&busy, 30, 0).unwrap();
        harness.watermark(&busy, 40).unwrap();
        assert_eq!((fired.take(), fired.watermark()), (vec![], None));
        harness.idle(&sleepy).unwrap();
        assert_eq!(fired.take(), [(30, 40)]);

        harness.watermark(&sleepy, 10).unwrap();
        harness.push(&sleepy, 45, 11).unwrap();
        harness.watermark(&busy, 60).unwrap();
        assert_eq!((fired.take(), fired.watermark()), (vec![], Some(40)));
        harness.watermark(&sleepy, 50).unwrap();
        assert_eq!(fired.take(), [(45, 50)]);
    });
}

#[test]
fn inputs_that_all_go_idle_leave_the_highest_watermark_in_either_order() {
    within_timeout(|| {
        for order in [[0, 1], [1, 0]] {
            let mut harness = Harness::new();
            let ((a, first), (b, second)) = (harness.input::<()>(), harness.input());
            let (output, inputs) = (harness.output(first.union(second)), [a, b]);
            harness.watermark(&inputs[0], 40).unwrap();
            harness.watermark(&inputs[1], 50).unwrap();
            assert_eq!(output.watermark(), Some(40));
            order.into_iter().for_each(|index| harness.idle(&inputs[index]).unwrap());
            assert_eq!(output.watermark(), Some(50));
        }
    });
}

#[test]
fn a_finished_input_does_not_end_the_time_of_an_idle_one() {
    within_timeout(|| {
        let mut harness = Harness::new();
        let ((finishing, first), (sleepy, second)) = (harness.input::<()>(), harness.input());
        let output = harness.output(first.union(second));
        harness.watermark(&finishing, 7).unwrap();
        harness.idle(&sleepy).unwrap();
        harness.watermark(&finishing, i64::MAX).unwrap();
        assert_eq!(output.watermark(), Some(7));
    });
}

#[test]
fn an_input_without_timestamps_holds_nothing_back() {
    let env = env(2);
    let (_rules, open_rules) = mpsc::channel::<u8>();
    let times = ascending(env.from_elements([1, 2, 13]))
        .with_broadcast_state(env.from_iter(open_rules), |_: &mut (), _| ());
    let counts = live_counts(times.flat_map_into(|(), time, out| out.collect(time)));
    let _job = env.spawn("open rules").unwrap();
    assert_eq!([(); 2].map(|()| counts.recv_timeout(TIMEOUT).unwrap()), [(0, 2), (10, 1)]);
}

#[test]
fn a_folder_of_ordered_files_has_no_late_record() {
    let folder = tempfile::tempdir().unwrap();
    // The files are read by name, which is against the order of time. They overlap, and one is empty.
    for (name, times) in
        [("a", 9000..12_000), ("b", 0..0), ("c", 4000..9500), ("d", 100..200), ("e", 0..5000)]
    {
        std::fs::write(
            folder.path().join(name),
            String::from_iter(times.map(|it| format!("{it}\n"))),
        )
        .unwrap();
    }
    for (readers, parsers) in [(1, 1), (2, 2), (7, 7), (1, 3), (3, 2)] {
        let env = env(parsers);
        let times =
            env.read_lines(folder.path()).parallelism(readers).try_map(|line| line.parse::<i64>());
        let counts = live_counts(ascending(ascending(times).map(|time| time)));
        assert_eq!(run(&env).unwrap().late_records(), 0, "{readers} readers, {parsers} parsers");
        assert_eq!(counts.iter().map(|it| it.1).sum::<u64>(), 13_600);
    }
}

#[test]
fn one_subtask_finds_the_same_records_late_at_any_batch_size() {
    let late_records = |batch_size| {
        let env = env(1).with_batch_size(batch_size);
        let counts =
            live_counts(ascending(env.generate(30_000, |i| (i - i * i % 97 % i.max(1)) as i64)));
        (run(&env).unwrap().late_records(), sorted(counts.iter().collect()))
    };
    let expected = late_records(usize::MAX);
    assert!(expected.0 > 0);
    assert!([1, 7, 1000].into_iter().all(|batch_size| late_records(batch_size) == expected));
}

#[test]
fn a_quiet_source_gets_its_watermark_without_further_records() {
    let env = env(2);
    let (input, source) = mpsc::channel();
    let strategy = WatermarkStrategy::ascending().every(1_000_000);
    let counts = live_counts(env.from_iter(source).assign_timestamps(|time| *time, strategy));
    let job = env.spawn("quiet").unwrap();
    [3, 10].into_iter().for_each(|time| input.send(time).unwrap());
    assert_eq!(counts.recv_timeout(TIMEOUT), Ok((0, 1)));
    drop(input);
    wait(&job).unwrap();
    assert_eq!(counts.try_recv(), Ok((10, 1)));
}

#[test]
fn a_generator_can_follow_the_clock() {
    #[derive(Clone)]
    struct Lagging;

    impl WatermarkGenerator<i64> for Lagging {
        fn on_record(&mut self, _: &i64, _: Timestamp) {}

        fn watermark(&mut self, processing_time: Timestamp) -> Timestamp {
            processing_time - 1000
        }
    }
    let clock = ManualClock::new();
    let env = env(1).with_clock(clock.clone());
    let (input, source) = mpsc::channel();
    let times =
        env.from_iter(source).assign_timestamps(|time| *time, WatermarkStrategy::custom(Lagging));
    let (seen, counts) = (live(times.clone()), live_counts(times));
    let _job = env.spawn("lagging").unwrap();
    input.send(3).unwrap();
    seen.recv_timeout(TIMEOUT).unwrap();
    eventually("the window fires", || {
        clock.advance(millis(200));
        counts.try_recv() == Ok((0, 1))
    });
    assert!(clock.now() >= 1009);
}

#[test]
fn timestamps_survive_every_partitioner_and_a_fork() {
    let partitioners = [
        DataStream::forward,
        DataStream::rebalance,
        DataStream::rescale,
        DataStream::shuffle,
        DataStream::broadcast,
        DataStream::global,
        |it: DataStream<i64>| it.partition_custom(|time, channels| *time as usize % channels),
    ];
    for (partition, parallelism) in
        partitioners.into_iter().flat_map(|it| [1, 2, 3].map(|n| (it, n)))
    {
        let env = env(parallelism);
        let times = ascending(env.generate(20_000, |i| i as i64));
        times.clone().for_each(drop);
        let sums = partition(times).map(|time| (time, 0)).key_by(|it| it.0 % 5).sum(|it| &mut it.1);
        let stamped = collect(&env, sums.with_timestamps()).unwrap();
        assert!(
            stamped.len() >= 20_000
                && stamped.iter().all(|((time, _), stamp)| *stamp == Some(*time))
        );
    }
}

#[test]
fn the_results_of_a_window_can_get_new_timestamps() {
    let env = env(1);
    let (input, source) = mpsc::channel();
    let counts =
        ascending(env.from_iter(source)).window_all(TimeWindows::tumbling(millis(2))).count();
    let counts = live_counts(ascending(counts.map(|it| it.window.start * 5)));
    let _job = env.spawn("again").unwrap();
    (0..5).for_each(|time| input.send(time).unwrap());
    assert_eq!(counts.recv_timeout(TIMEOUT), Ok((0, 1)));
}
