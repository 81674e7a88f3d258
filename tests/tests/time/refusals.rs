//! Programs that make no sense get an error that says why.

use std::time::Duration;

use nutkin::{CountWindows, DataStream, OutputTag, TimeToLive, TimeWindows, WatermarkStrategy};
use nutkin_tests::{env, run};

use crate::{Call, calling, millis};

/// The error of a job that `build` makes from a stream with timestamps and one without.
fn error<T>(build: impl FnOnce(DataStream<i64>, DataStream<i64>) -> T) -> String {
    let env = env(1);
    let timed = env
        .from_elements([1, i64::MAX - 1])
        .assign_timestamps(|it| *it, WatermarkStrategy::ascending());
    build(timed, env.from_elements([1]).name("plain"));
    run(&env).unwrap_err().to_string()
}

#[test]
fn nonsense_is_refused_before_the_job_starts() {
    let second = Duration::from_secs(1);
    let windows = [
        TimeWindows::tumbling(Duration::ZERO),
        TimeWindows::sliding(second, Duration::from_micros(1500)),
        TimeWindows::session(Duration::ZERO),
        TimeWindows::session(second).with_offset_millis(1),
        TimeWindows::tumbling(second).fire_early_in_event_time(Duration::ZERO),
        TimeWindows::tumbling(second).in_processing_time().allowed_lateness(second),
    ];
    let mut errors =
        Vec::from(windows.map(|windows| error(|timed, _| timed.window_all(windows).count())));
    let (windows, keyed) = (TimeWindows::tumbling(second), |it: DataStream<i64>| it.key_by(|_| ()));
    errors.extend([
        error(|_, plain| plain.window_all(CountWindows::sliding(3, 0)).count()),
        error(|timed, _| keyed(timed.clone()).interval_join(keyed(timed), 5..5).inner(|_, _| ())),
        error(|timed, _| keyed(timed.clone()).interval_join(keyed(timed), 5..).inner(|_, _| ())),
        error(|_, plain| plain.map(|it| it).window_all(windows).count().name("per second")),
        error(|timed, plain| timed.union(plain).window_all(windows).reduce(|_, _| ())),
        error(|timed, plain| keyed(timed).interval_join(keyed(plain), 0..5).inner(|_, _| ())),
        error(|timed, _| keyed(timed).count().window_all(windows).count()),
        error(|timed, _| {
            timed
                .window_all(windows.in_processing_time())
                .count()
                .name("wall")
                .window_all(windows)
                .count()
        }),
        error(|timed, _| {
            timed.window_all(windows).count().side_output(OutputTag::<i64>::new("late")).print()
        }),
        error(|timed, _| {
            let stream = timed.with_timestamps();
            (
                stream.side_output(OutputTag::<i64>::new("x")),
                stream.side_output(OutputTag::<u8>::new("x")),
            )
        }),
        error(|timed, plain| {
            let steered = plain.with_broadcast_state(timed, |_: &mut (), _| ());
            steered.flat_map_into(|(), it, out| out.collect(it)).window_all(windows).count()
        }),
        error(|_, plain| {
            let shuffled = (0..7).fold(plain, |it, _| it.rebalance().map(|it| it).parallelism(8));
            shuffled.assign_timestamps(|it| *it, WatermarkStrategy::ascending())
        }),
    ]);
    insta::assert_snapshot!(errors.join("\n\n"));
}

#[test]
fn what_shows_only_at_run_time_fails_the_job() {
    let (windows, keyed) =
        (TimeWindows::tumbling(millis(5)), |it: DataStream<i64>| it.key_by(|_| ()));
    let nothing = |_: Call<i64>, _: &mut nutkin::KeyContext<()>| None::<()>;
    let errors = [
        error(|timed, _| timed.window_all(windows).reduce(|_, _| ())),
        error(|timed, _| {
            timed.window_all(CountWindows::tumbling(1)).count().window_all(windows).count()
        }),
        error(|timed, plain| {
            timed.filter(|_| false).connect(plain).map(|it| it, |it| it).window_all(windows).count()
        }),
        error(|_, plain| {
            keyed(plain).keyed_process(|_| {
                calling(|_: Call<i64>, ctx| (ctx.register_event_time_timer(5), None::<()>).1)
            })
        }),
        error(|_, plain| {
            keyed(plain).keyed_process(move |states| {
                _ = states.value::<u8>("seen").with_time_to_live(TimeToLive::event_time(millis(5)));
                calling(nothing)
            })
        }),
        error(|_, plain| {
            keyed(plain).keyed_process(move |states| {
                (states.value::<u8>("a"), states.list::<u8>("a"), calling(nothing)).2
            })
        }),
        error(|_, plain| {
            keyed(plain).keyed_process(move |states| {
                (states.value::<u8>("early").get(), calling(nothing)).1
            })
        }),
        error(|_, plain| {
            let stream =
                plain.flat_map_into::<()>(|it, out| out.side_output(OutputTag::new("x"), it));
            stream.side_output(OutputTag::<u8>::new("x")).print()
        }),
    ];
    insta::assert_snapshot!(errors.join("\n\n"));
}

#[test]
fn a_harness_takes_no_output_after_its_first_step() {
    nutkin_tests::within_timeout(|| {
        let mut harness = nutkin::Harness::new();
        let (input, stream) = harness.untimed_input::<u8>();
        let first = harness.output(stream.clone());
        harness.push(&input, 1, 5).unwrap();
        assert_eq!(first.take_with_timestamps(), [(1, None)]);
        harness.output(stream);
        assert!(
            harness.push(&input, 2, 6).unwrap_err().to_string().ends_with("after its first step")
        );
    });
}
