//! Windows, timers and watermarks across a restore.

use nutkin::{
    BoxError, Collector, KeyContext, KeyedProcessFunction, ManualClock, TimeDomain, TimeToLive,
    TimeWindows, Timer, ValueState, WatermarkStrategy,
};
use nutkin_tests::{collect, eventually, property};
use proptest::prelude::*;

use super::*;

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn windowed(records: DataStream<(u8, i64)>, windows: TimeWindows) -> DataStream<String> {
    let timed =
        records.assign_timestamps(|it| it.1, WatermarkStrategy::bounded_disorder(ms(5)).every(3));
    timed.key_by(|it| it.0).window(windows).sum(|it| it.1).map(|it| format!("{it:?}"))
}

fn any_windows() -> impl Strategy<Value = TimeWindows> {
    let shapes = prop_oneof![
        (1..20u64, 1..12u64).prop_map(|(size, slide)| TimeWindows::sliding(ms(size), ms(slide))),
        (1..8u64).prop_map(|gap| TimeWindows::session(ms(gap))),
    ];
    (shapes, prop_oneof![Just(0), 1..15u64], proptest::option::of(1..9u64)).prop_map(
        |(windows, lateness, early)| {
            early
                .map_or(windows, |it| windows.fire_early_in_event_time(ms(it)))
                .allowed_lateness(ms(lateness))
        },
    )
}

proptest! {
    #![proptest_config(property(60))]

    #[test]
    fn early_late_and_dropped_results_are_those_of_an_unbroken_run(
        windows in any_windows(),
        records in prop::collection::vec((0..4u8, 0..25i64), 0..80),
        runs in prop::collection::vec((0..30u64, 1..5usize), 1..4),
    ) {
        let records = Vec::from_iter((0..).zip(records).map(|(now, (key, delay))| (key, now - delay)));
        let (site, mut results) = (Site::new(), Vec::new());
        for (count, parallelism) in runs.into_iter().chain([(u64::MAX, 2)]) {
            let read = |env: &StreamEnvironment| env.from_elements(records.clone());
            results.extend(suspend_after(count, site.env(parallelism), read, |it| windowed(it, windows)).unwrap());
        }
        let unbroken = env(1);
        let expected = collect(&unbroken, windowed(unbroken.from_elements(records), windows)).unwrap();
        prop_assert_eq!(sorted(results), sorted(expected));
    }
}

struct Alarms(ValueState<i64>);

impl KeyedProcessFunction<i64, i64> for Alarms {
    type Out = (i64, &'static str);

    fn process(
        &mut self,
        time: i64,
        ctx: &mut KeyContext<i64>,
        _: &mut Collector<Self::Out>,
    ) -> Result<(), BoxError> {
        self.0.set(time);
        ctx.register_event_time_timer(time + 100);
        ctx.register_processing_time_timer(time + 100);
        Ok(())
    }

    fn on_timer(
        &mut self,
        timer: Timer,
        ctx: &mut KeyContext<i64>,
        out: &mut Collector<Self::Out>,
    ) -> Result<(), BoxError> {
        let label = match timer.domain {
            TimeDomain::Processing => "clock",
            TimeDomain::Event if self.0.get().is_some() => "event",
            TimeDomain::Event => "event, expired",
        };
        out.collect((*ctx.key(), label));
        Ok(())
    }
}

fn alarms(times: DataStream<i64>) -> DataStream<(i64, &'static str)> {
    let timed = times.assign_timestamps(|it| *it, WatermarkStrategy::ascending()).key_by(|it| *it);
    timed.keyed_process(|states| {
        Alarms(states.value("seen").with_time_to_live(TimeToLive::processing_time(ms(500))))
    })
}

#[test]
fn restored_timers_fire_once_and_restored_state_expires_though_their_keys_never_come_again() {
    let (site, clock) = (Site::new(), ManualClock::new());
    let env = |parallelism| site.env(parallelism).with_clock(clock.clone());
    assert_eq!(push_and_suspend(&env(2), [1, 2, 3], alarms).unwrap(), []);

    clock.advance(ms(102));
    let second = env(3);
    let (_open, times) = second.push_input(1);
    let mut fired = alarms(times).output();
    let job = second.spawn("test").unwrap();
    let mut overdue = Vec::new();
    eventually("overdue timers fire", || {
        if let std::task::Poll::Ready(item) = fired.next_timeout(Duration::ZERO) {
            overdue.push(item.unwrap().unwrap());
        }
        overdue.len() == 2
    });
    suspend(&job).unwrap();
    assert_eq!(sorted(overdue), [(1, "clock"), (2, "clock")]);
    assert!(fired.next().is_none());

    assert_eq!(push_and_suspend(&env(1), [102], alarms).unwrap(), [(1, "event")]);
    clock.advance(ms(400));
    let expected = [
        (2, "event, expired"),
        (3, "clock"),
        (3, "event, expired"),
        (102, "clock"),
        (102, "event"),
    ];
    assert_eq!(push_and_suspend(&env(4), [1000], alarms).unwrap(), expected);
}

#[test]
fn a_window_in_processing_time_that_has_ended_meanwhile_fires_once() {
    let (site, clock) = (Site::new(), ManualClock::new());
    let counts = |it: DataStream<u8>| {
        let windows = TimeWindows::sliding(ms(20), ms(10)).in_processing_time();
        it.key_by(|n| *n).window(windows).count().map(|it| (it.window.end, it.key, it.value))
    };
    let resume = |parallelism, records: &[u8]| {
        push_and_suspend(&site.env(parallelism).with_clock(clock.clone()), records.to_vec(), counts)
            .unwrap()
    };
    assert_eq!(resume(3, &[1, 1, 2]), []);
    clock.advance(ms(10));
    assert_eq!(resume(2, &[1]), [(10, 1, 2), (10, 2, 1)]);
    clock.advance(ms(100));
    assert_eq!(resume(5, &[]), [(20, 1, 3), (20, 2, 1), (30, 1, 1)]);
    assert_eq!(resume(1, &[]), []);
}

#[test]
fn the_watermark_of_endless_ranges_goes_on_when_one_subtask_takes_them_all() {
    let site = Site::new();
    let mut ends = Vec::new();
    for parallelism in [2, 1] {
        let env = site.env(parallelism).with_batch_size(16);
        let times = env.generate(1 << 41, |index| (index % (1 << 40)) as i64);
        let timed = times.assign_timestamps(|it| *it, WatermarkStrategy::ascending());
        let counts = timed.window_all(TimeWindows::tumbling(ms(1000))).count().collect();
        let job = env.spawn("test").unwrap();
        eventually("windows fire", || {
            job.metrics().operator("Sink: Collect").unwrap().records_in() > 2
        });
        suspend(&job).unwrap();
        ends.extend(counts.into_vec().unwrap().iter().map(|it| (it.window.end, it.value)));
    }
    let expected = Vec::from_iter((1..=ends.len() as i64).map(|nth| (nth * 1000, 2000)));
    assert_eq!(sorted(ends), expected);
}

struct FirstSeen(ValueState<bool>);

impl KeyedProcessFunction<i64, i64> for FirstSeen {
    type Out = i64;

    fn process(
        &mut self,
        time: i64,
        _: &mut KeyContext<i64>,
        out: &mut Collector<i64>,
    ) -> Result<(), BoxError> {
        if !self.0.update(|seen| std::mem::replace(seen, true)) {
            out.collect(time);
        }
        Ok(())
    }
}

#[test]
fn the_end_of_input_does_not_expire_state_that_a_later_run_needs() {
    let site = Site::new();
    let first_seen = |times: &[i64]| {
        let env = site.env(1);
        let (input, stream) = env.push_input(8);
        input.send_batch(times.to_vec()).unwrap();
        input.close();
        let keyed =
            stream.assign_timestamps(|it| *it, WatermarkStrategy::ascending()).key_by(|it| it % 2);
        collect(
            &env,
            keyed.keyed_process(|it| {
                FirstSeen(it.value("seen").with_time_to_live(TimeToLive::event_time(ms(100))))
            }),
        )
        .unwrap()
    };
    assert_eq!(first_seen(&[2]), [2]);
    assert_eq!(first_seen(&[4, 501, 502]), [501, 502]);
}
