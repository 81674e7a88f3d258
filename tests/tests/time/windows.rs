//! Processing time, early firing, and the cost of sliding windows.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc;

use nutkin::{Firing, Harness, TimeWindows, WatermarkStrategy};
use nutkin_tests::{TIMEOUT, collect, env, sorted, within_timeout};

use crate::millis;

/// Pushes a record at each of `times` on the clock. Gives the time, start and count of each firing.
fn in_processing_time(windows: TimeWindows, times: &'static [u64]) -> Vec<(u64, i64, u64)> {
    let mut harness = Harness::new();
    let (input, stream) = harness.input::<()>();
    let counts = harness.output(stream.window_all(windows.in_processing_time()).count());
    let mut fired = Vec::new();
    let mut note =
        |now| fired.extend(counts.take().into_iter().map(|it| (now, it.window.start, it.value)));
    for now in 0..30 {
        if times.contains(&now) {
            harness.push(&input, (), -7).unwrap();
        }
        harness.advance_clock(millis(1)).unwrap();
        note(now + 1);
    }
    harness.finish().unwrap();
    note(99);
    fired
}

#[test]
fn processing_time_windows_fire_by_the_clock_and_at_the_end() {
    within_timeout(|| {
        let tumbling = in_processing_time(TimeWindows::tumbling(millis(8)), &[0, 7, 8, 25]);
        assert_eq!(tumbling, [(8, 0, 2), (16, 8, 1), (99, 24, 1)]);
        let sliding = in_processing_time(TimeWindows::sliding(millis(10), millis(5)), &[3, 6]);
        assert_eq!(sliding, [(5, -5, 1), (10, 0, 2), (15, 5, 1)]);
        let sessions = in_processing_time(TimeWindows::session(millis(5)), &[1, 5, 12, 29]);
        assert_eq!(sessions, [(10, 1, 2), (17, 12, 1), (99, 29, 1)]);
        let early = TimeWindows::tumbling(millis(20)).fire_early_in_processing_time(millis(8));
        assert_eq!(in_processing_time(early, &[1, 9]), [(8, 0, 1), (16, 0, 2), (20, 0, 2)]);
    });
}

#[test]
fn the_systems_clock_wakes_a_quiet_job() {
    let env = env(2);
    let ((input, source), (sink, output)) = (mpsc::channel(), mpsc::channel());
    let windows = env
        .from_iter(source)
        .key_by(|n| *n)
        .window(TimeWindows::session(millis(20)).in_processing_time());
    windows.count().for_each(move |it| sink.send(it.value).unwrap());
    let _job = env.spawn("quiet").unwrap();
    input.send(7u8).unwrap();
    assert_eq!(output.recv_timeout(TIMEOUT), Ok(1));
}

#[test]
fn early_firings_show_incomplete_windows() {
    within_timeout(|| {
        let shapes = [
            (TimeWindows::tumbling(millis(100)), vec![(0, 100, 2)]),
            (TimeWindows::sliding(millis(100), millis(50)), vec![(-50, 50, 1), (0, 100, 2)]),
            (TimeWindows::session(millis(40)), vec![(5, 45, 1)]),
        ];
        for (windows, begun) in shapes {
            let mut harness = Harness::new();
            let (input, stream) = harness.input::<()>();
            let counts = stream.window_all(windows.fire_early_in_event_time(millis(10))).count();
            let early = counts
                .filter(|it| it.firing == Firing::Early)
                .map(|it| (it.window.start, it.window.end, it.value));
            let early = harness.output(early);
            harness.watermark(&input, 0).unwrap();
            harness.push(&input, (), 5).unwrap();
            harness.push(&input, (), 60).unwrap();
            harness.watermark(&input, 8).unwrap();
            assert_eq!(early.take(), []);
            harness.watermark(&input, 9).unwrap();
            assert_eq!(sorted(early.take()), begun);
        }
    });
}

#[test]
fn sliding_windows_merge_as_seldom_at_any_size() {
    for size in [2, 60, 3600] {
        let (env, merges) = (env(1), Arc::new(AtomicU64::new(0)));
        let counter = Arc::clone(&merges);
        let times = env
            .generate(20_000, |i| (i as i64, 1))
            .assign_timestamps(|it| it.0, WatermarkStrategy::ascending());
        let totals = times.window_all(TimeWindows::sliding(millis(size), millis(1))).reduce(
            move |total, it| {
                counter.fetch_add(1, Relaxed);
                total.1 += it.1;
            },
        );
        let totals = collect(&env, totals).unwrap();
        assert_eq!(totals.iter().map(|it| it.value.1).sum::<u64>(), 20_000 * size);
        assert!(merges.load(Relaxed) <= 3 * totals.len() as u64);
    }
}

#[test]
fn a_combiner_steps_aside_for_keys_that_do_not_repeat() {
    let env = env(2);
    let times = env
        .from_range(0..400_000)
        .assign_timestamps(|i| *i as i64 / 300_000, WatermarkStrategy::ascending());
    let counts =
        times.key_by(|i| i % 390_000).window(TimeWindows::sliding(millis(2), millis(1))).count();
    let counts = collect(&env, counts.map(|it| it.value)).unwrap();
    assert_eq!((counts.len(), counts.iter().sum()), (790_000, 800_000u64));
}
