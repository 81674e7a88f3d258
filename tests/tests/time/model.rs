//! Windows and joins against naive models, on seeded random input.

use std::collections::BTreeMap;

use nutkin::{
    CountWindows, DataStream, Firing, Harness, StreamEnvironment, TimeWindows, WatermarkStrategy,
    Windowed,
};
use nutkin_tests::{collect, env, property, run, sorted, within_timeout};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::millis;

/// A key, a timestamp and a value.
type Event = (u8, i64, u64);

const DISORDER: i64 = 12;

#[derive(Clone, Copy, Debug)]
enum Shape {
    Sliding { size: i64, slide: i64, offset: i64 },
    Session { gap: i64 },
}

impl Shape {
    fn any() -> impl Strategy<Value = Self> {
        prop_oneof![
            (1..20i64, -9..9i64).prop_map(|(size, offset)| Self::Sliding {
                size,
                slide: size,
                offset
            }),
            (1..40i64, 1..12i64, -9..9i64).prop_map(|(size, slide, offset)| Self::Sliding {
                size,
                slide,
                offset
            }),
            (1..9i64).prop_map(|gap| Self::Session { gap }),
        ]
    }

    fn windows(self) -> TimeWindows {
        match self {
            Self::Sliding { size, slide, offset } => {
                TimeWindows::sliding(millis(size as u64), millis(slide as u64))
                    .with_offset_millis(offset)
            }
            Self::Session { gap } => TimeWindows::session(millis(gap as u64)),
        }
    }

    /// The spans that a record at `time` asks for.
    fn spans(self, time: i64) -> Vec<(i64, i64)> {
        match self {
            Self::Sliding { size, slide, offset } => {
                let starts = (time - size + 1..=time).filter(|start| (start - offset) % slide == 0);
                starts.map(|start| (start, start + size)).collect()
            }
            Self::Session { gap } => vec![(time, time + gap)],
        }
    }
}

/// A key, a start, an end and a sum.
type Sum = (u8, i64, i64, u64);

/// Keeps every window on its own, as Flink does.
#[derive(Default)]
struct Naive {
    sums: BTreeMap<(u8, i64, i64), u64>,
    watermark: Option<i64>,
    late: u64,
}

impl Naive {
    fn add(&mut self, shape: Shape, lateness: i64, (key, time, value): Event) -> Vec<Sum> {
        let (mut fired, mut is_kept) = (Vec::new(), false);
        for (mut start, mut end) in shape.spans(time) {
            let mut sum = value;
            let touches = |&(its_key, from, to): &(u8, i64, i64)| match shape {
                Shape::Session { gap } => its_key == key && from <= time + gap && to >= time,
                Shape::Sliding { size, .. } => (its_key, from, to) == (key, start, start + size),
            };
            for window in Vec::from_iter(self.sums.keys().copied().filter(touches)) {
                (start, end) = (start.min(window.1), end.max(window.2));
                sum += self.sums.remove(&window).unwrap();
            }
            if Some(end - 1 + lateness) > self.watermark {
                is_kept = true;
                self.sums.insert((key, start, end), sum);
                fired.extend((Some(end - 1) <= self.watermark).then_some((key, start, end, sum)));
            }
        }
        self.late += u64::from(!is_kept && Some(time + lateness) <= self.watermark);
        fired
    }

    fn advance(&mut self, lateness: i64, watermark: i64) -> Vec<Sum> {
        let is_due = |end: i64| Some(end - 1) > self.watermark && end - 1 <= watermark;
        let due = self.sums.iter().filter(|(window, _)| is_due(window.2));
        let fired = due.map(|(&(key, start, end), &sum)| (key, start, end, sum)).collect();
        self.sums.retain(|window, _| window.2 - 1 + lateness > watermark);
        self.watermark = self.watermark.max(Some(watermark));
        fired
    }
}

fn flat(Windowed { key, window, value, .. }: Windowed<u8, u64>) -> Sum {
    (key, window.start, window.end, value)
}

/// The sums of `events` in one of the three ways to get them.
fn sums(events: DataStream<Event>, windows: TimeWindows, way: u8) -> DataStream<Windowed<u8, u64>> {
    let windowed = events.key_by(|event| event.0).window(windows);
    match way {
        0 => windowed.sum(|event| event.2),
        1 => windowed.reduce(|total, event| total.2 += event.2).map(|total| total.map(|it| it.2)),
        _ => windowed.process(|all, out| out.collect(all.map(|it| it.iter().map(|it| it.2).sum()))),
    }
}

/// Events whose timestamps are within [`DISORDER`].
fn events(count: usize) -> impl Strategy<Value = Vec<Event>> {
    vec((0..4u8, 0..4i64, 0..=DISORDER, 0..1000u64), 0..count).prop_map(|steps| {
        let mut now = -50;
        let event = |(key, step, delay, value)| {
            now += step * step;
            (key, now - delay, value)
        };
        steps.into_iter().map(event).collect()
    })
}

/// Timestamps are assigned after `hops` steps that mix the records of several subtasks.
fn timed(
    env: &StreamEnvironment,
    events: Vec<Event>,
    hops: usize,
    spacing: Option<u64>,
    bound: i64,
) -> DataStream<Event> {
    let mut stream = env.from_parallel_iter(move |it| {
        events.clone().into_iter().skip(it.subtask_index()).step_by(it.parallelism())
    });
    for _ in 0..hops {
        stream = stream.shuffle().map(|event| event);
    }
    let strategy = WatermarkStrategy::bounded_disorder(millis(bound as u64));
    stream.assign_timestamps(
        |event| event.1,
        spacing.into_iter().fold(strategy, WatermarkStrategy::every),
    )
}

prop_compose! {
    fn environments()(parallelism in 1..5usize, batch in prop_oneof![1..9usize, Just(9999)], queue in 1..40usize, chains: bool) -> StreamEnvironment {
        let env = env(parallelism).with_batch_size(batch).with_queue_capacity(queue);
        if chains { env } else { env.without_chaining() }
    }
}

proptest! {
    #![proptest_config(property(150))]

    #[test]
    fn windows_equal_the_model_at_any_parallelism_and_batch_size(
        env in environments(),
        events in events(400),
        shape in Shape::any(),
        (way, hops, spacing) in (0..3u8, 0..3usize, proptest::option::of(1..50u64)),
    ) {
        let mut naive = Naive::default();
        events.iter().for_each(|&event| drop(naive.add(shape, 0, event)));

        // As in Flink, a session can fire a millisecond before a record that would only touch it.
        let bound = DISORDER + i64::from(matches!(shape, Shape::Session { .. }));
        // Whatever stands between the timestamps and the window keeps them.
        let stream = timed(&env, events, hops, spacing, bound).flat_map(|it| [it, (9, 0, 0)]).rebalance();
        let stream = stream.key_by(|it| it.0).map_with_state(|_: &mut Option<()>, it| it).filter(|it| it.0 != 9);
        let ours = sums(stream, shape.windows(), way).map(flat).collect();
        prop_assert_eq!(run(&env).unwrap().late_records(), 0);
        prop_assert_eq!(sorted(ours.into_vec().unwrap()), naive.advance(0, i64::MAX));
    }

    #[test]
    fn late_records_fire_windows_as_in_the_model(
        steps in vec((0..3u8, -25..12i64, 0..4i64), 0..80),
        (shape, lateness, way) in (Shape::any(), prop_oneof![Just(0), 1..20i64], 0..3u8),
    ) {
        within_timeout(move || {
            let (mut harness, mut naive, mut watermark) = (Harness::new(), Naive::default(), 0);
            let (input, stream) = harness.input();
            let windows = shape.windows().allowed_lateness(millis(lateness as u64));
            // Early results must leave no trace in the others.
            let windows = if lateness % 2 == 1 { windows.fire_early_in_event_time(millis(3)) } else { windows };
            let ours = harness.output(sums(stream, windows, way).filter(|it| it.firing != Firing::Early).map(flat));
            for (index, (key, ahead, step)) in steps.into_iter().enumerate() {
                let event = (key, watermark + ahead, 1 << (index % 60));
                harness.push(&input, event, event.1).unwrap();
                assert_eq!(sorted(ours.take()), naive.add(shape, lateness, event));
                watermark += step * step;
                harness.watermark(&input, watermark).unwrap();
                assert_eq!(sorted(ours.take()), naive.advance(lateness, watermark));
            }
            assert_eq!(harness.finish().unwrap().late_records(), naive.late);
            assert_eq!(sorted(ours.take()), naive.advance(lateness, i64::MAX));
        });
    }

    #[test]
    fn count_windows_equal_the_model(env in environments(), events in events(200), size in 1..9usize, slide in 1..9usize) {
        let mut expected = Vec::new();
        for key in 0..4 {
            let values: Vec<_> = events.iter().filter(|it| it.0 == key).map(|it| it.2).collect();
            let ends = (slide..=values.len()).step_by(slide);
            expected.extend(ends.map(|end| (key, values[end.saturating_sub(size)..end].to_vec())));
        }
        let lists = env.from_elements(events).map(|it| (it.0, vec![it.2])).parallelism(1).key_by(|it| it.0);
        let windows = lists.window(CountWindows::sliding(size as u64, slide as u64));
        let ours = windows.reduce(|all, later| all.1.extend(later.1)).map(|it| it.value);
        prop_assert_eq!(sorted(collect(&env, ours).unwrap()), sorted(expected));
    }

    #[test]
    fn an_outer_interval_join_equals_nested_loops(
        env in environments(),
        (lefts, rights) in (events(120), events(120)),
        (lower, width) in (-20..20i64, 0..20i64),
    ) {
        let pairs = |a: &Event, b: &Event| a.0 == b.0 && (lower..=lower + width).contains(&(b.1 - a.1));
        let mut expected = Vec::new();
        for a in &lefts {
            expected.extend(rights.iter().filter(|b| pairs(a, b)).map(|b| (Some(*a), Some(*b))));
            expected.extend((!rights.iter().any(|b| pairs(a, b))).then_some((Some(*a), None)));
        }
        expected.extend(rights.iter().filter(|b| !lefts.iter().any(|a| pairs(a, b))).map(|b| (None, Some(*b))));

        let [lefts, rights] = [lefts, rights].map(|events| timed(&env, events, 0, None, DISORDER).key_by(|it| it.0));
        let joined = lefts.interval_join(rights, lower..=lower + width).full_outer(|a, b| (a.copied(), b.copied()));
        // No result of the join is late for a window.
        let windowed = joined.window_all(TimeWindows::tumbling(millis(1)));
        let ours = windowed.process(|all, out| all.value.into_iter().for_each(|it| out.collect(it)));
        prop_assert_eq!(sorted(collect(&env, ours).unwrap()), sorted(expected));
    }
}
