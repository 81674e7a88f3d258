//! Replays the scenarios of real Flink runs in a harness. `README-semantics.md` describes them.

mod scenario;

use std::ops::Bound::{Excluded, Included};
use std::time::Duration;

use nutkin::{
    BoxError, Collector, CountWindows, DataStream, Either, Harness, KeyContext, KeySelector,
    KeyedProcessFunction, KeyedStream, OutputTag, TimeWindows, Timer, ValueState, Windowed,
    Windowing,
};
use nutkin_tests::{reference, within_timeout};
use scenario::{Item, Operator, Outcome, Rules, Scenario, TimerChange};
use serde_json::{Value, json};

const LATE: OutputTag<Item> = OutputTag::new("late");
const LATE_OF_TWO: OutputTag<Either<Item, Item>> = OutputTag::new("late");

/// The ways to get a window's sum, all of which must agree with Flink.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Process,
    Reduce,
    Sum,
    /// Without a side output, and so behind a combiner where the windows allow one.
    CombinedSum,
}

#[test]
fn every_scenario_agrees() {
    within_timeout(|| {
        for scenario in reference::cases::<Scenario>("time", "") {
            let ways = match scenario.operator {
                Operator::Process(_)
                | Operator::IntervalJoin { .. }
                | Operator::WindowJoin { .. } => &[Way::Process][..],
                _ => &[Way::Process, Way::Reduce, Way::Sum, Way::CombinedSum],
            };
            for &way in ways {
                for parallelism in [1, 3] {
                    check(&scenario, way, parallelism);
                }
            }
        }
    });
}

fn check(scenario: &Scenario, way: Way, parallelism: usize) {
    let (mut ours, late_count) = replay(scenario, way, parallelism);
    let mut flinks = scenario.flinks();
    if way != Way::Process {
        flinks.output.iter_mut().for_each(|it| drop(it.as_object_mut().unwrap().remove("values")));
    }
    match scenario.operator {
        // Exception: what a count window leaves over is on the side output. Flink has none.
        Operator::Count { size, slide } => {
            let left_over = scenario.left_over(slide.unwrap_or(size));
            assert_eq!(late_count, left_over.len() as u64, "{}", scenario.name);
            flinks.late = left_over;
        }
        // Flink's window joins drop late records without a trace.
        Operator::WindowJoin { .. } => {
            assert_eq!(late_count, std::mem::take(&mut ours.late).len() as u64)
        }
        _ => assert_eq!(late_count, flinks.late.len() as u64, "{} by {way:?}", scenario.name),
    }
    // Exception: a partner exactly at the bound is found, where Flink has dropped it.
    flinks.output.extend(scenario.pairs_that_flink_misses());
    if way == Way::CombinedSum {
        flinks.late.clear();
    }
    if flinks.watermarks.is_none() {
        ours.watermarks = None;
    }
    let keeps_order = matches!(scenario.operator, Operator::Process(_));
    let context = format!("{} by {way:?} at parallelism {parallelism}", scenario.name);
    assert_eq!(ours.sorted(keeps_order), flinks.sorted(keeps_order), "{context}");
}

/// What came out, and how many records were counted as left out.
fn replay(scenario: &Scenario, way: Way, parallelism: usize) -> (Outcome, u64) {
    let mut harness = Harness::new();
    let (left, lefts) = harness.input::<Item>();
    let (right, rights) = harness.input::<Item>();
    let (results, late) = build(&scenario.operator, way, lefts, rights);
    let results = harness.output(results.parallelism(parallelism));
    let late = late.map(|late| harness.output(late));

    let mut outcome = Outcome { watermarks: Some(Vec::new()), ..Outcome::default() };
    let mut last_watermark = None;
    let mut note = |after: Value| {
        let stamped = |(mut result, ts): (Value, Option<i64>)| {
            (result["after"], result["ts"]) = (after.clone(), json!(ts));
            result
        };
        outcome.output.extend(results.take_with_timestamps().into_iter().map(stamped));
        let late = late.iter().flat_map(|late| late.take_with_timestamps());
        outcome.late.extend(late.map(|(item, _)| item.as_late(after.clone())));
        // Those at the end depend on which input ends first, and Flink's are not listed.
        let watermark = results.watermark().filter(|_| after != "end");
        if watermark > last_watermark {
            last_watermark = watermark;
            outcome
                .watermarks
                .get_or_insert_default()
                .push(json!({ "after": after, "watermark": watermark }));
        }
    };
    for (index, item) in scenario.input.iter().enumerate() {
        let input = if item.is_right() { &right } else { &left };
        match item.watermark {
            Some(watermark) => harness.watermark(input, watermark),
            None => harness.push(input, item.clone(), item.ts),
        }
        .unwrap();
        note(json!(index));
    }
    let result = harness.finish().unwrap();
    note(json!("end"));
    (outcome, result.late_records() + result.leftover_records())
}

type Built = (DataStream<Value>, Option<DataStream<Item>>);

fn keyed(items: DataStream<Item>) -> KeyedStream<Item, impl KeySelector<Item, Key = str>> {
    items.key_by_ref(|item| item.key.as_str())
}

fn build(
    operator: &Operator,
    way: Way,
    lefts: DataStream<Item>,
    rights: DataStream<Item>,
) -> Built {
    let pair = |left: &Item, right: &Item| json!({ "key": left.key, "left": left.value, "right": right.value });
    let joined = match *operator {
        Operator::Count { size, slide } => {
            return summed(lefts, CountWindows::sliding(size, slide.unwrap_or(size)), way);
        }
        Operator::Process(ref rules) => {
            let rules = rules.clone();
            return (
                keyed(lefts)
                    .keyed_process(move |states| Summer(rules.clone(), states.value("sum"))),
                None,
            );
        }
        Operator::IntervalJoin { lower, upper, lower_inclusive, upper_inclusive } => {
            let bound = |millis, is_inclusive| {
                if is_inclusive { Included(millis) } else { Excluded(millis) }
            };
            let bounds = (bound(lower, lower_inclusive), bound(upper, upper_inclusive));
            keyed(lefts)
                .interval_join(keyed(rights), bounds)
                .side_output_late_data(LATE_OF_TWO)
                .inner(pair)
        }
        Operator::WindowJoin { ref window, allowed_lateness } => {
            let windows =
                time_windows(window).allowed_lateness(Duration::from_millis(allowed_lateness));
            keyed(lefts)
                .connect(keyed(rights))
                .window(windows)
                .side_output_late_data(LATE_OF_TWO)
                .join(pair)
        }
        _ => return summed(lefts, time_windows(operator), way),
    };
    let late = joined.side_output(LATE_OF_TWO).map(Either::into_inner);
    (joined, Some(late))
}

fn time_windows(operator: &Operator) -> TimeWindows {
    let millis = Duration::from_millis;
    match *operator {
        Operator::Sliding { size, slide, offset, allowed_lateness } => {
            let windows = slide.map_or(TimeWindows::tumbling(millis(size)), |it| {
                TimeWindows::sliding(millis(size), millis(it))
            });
            windows.with_offset_millis(offset).allowed_lateness(millis(allowed_lateness))
        }
        Operator::Session { gap, allowed_lateness } => {
            TimeWindows::session(millis(gap)).allowed_lateness(millis(allowed_lateness))
        }
        _ => panic!("{operator:?} is not a time window"),
    }
}

fn summed(items: DataStream<Item>, windows: impl Windowing<Item>, way: Way) -> Built {
    fn describe(Windowed { key, window, value, .. }: Windowed<String, i64>) -> Value {
        match window {
            nutkin::Window::ALL_TIME => json!({ "key": key, "value": value }),
            _ => json!({ "key": key, "value": value, "start": window.start, "end": window.end }),
        }
    }
    fn with_late<T: Send + 'static>(results: DataStream<T>, describe: fn(T) -> Value) -> Built {
        let late = results.side_output(LATE);
        (results.parallelism(2).map(describe), Some(late))
    }
    let windowed = keyed(items).window(windows);
    match way {
        Way::CombinedSum => (windowed.sum(|it| it.value).parallelism(2).map(describe), None),
        Way::Sum => with_late(windowed.side_output_late_data(LATE).sum(|it| it.value), describe),
        Way::Reduce => {
            let totals =
                windowed.side_output_late_data(LATE).reduce(|total, it| total.value += it.value);
            with_late(totals, |total| describe(total.map(|it| it.value)))
        }
        Way::Process => {
            let results = windowed.side_output_late_data(LATE).process(|window, out| {
                let values = nutkin_tests::sorted(window.value.iter().map(|it| it.value).collect());
                let mut result = describe(window.map(|_| values.iter().sum()));
                result["values"] = json!(values);
                out.collect(result);
            });
            let late = results.side_output(LATE);
            (results, Some(late))
        }
    }
}

struct Summer(Rules, ValueState<i64>);

impl Summer {
    fn describe(&self, kind: &str, ctx: &KeyContext<str>) -> Value {
        json!({ "key": ctx.key(), "kind": kind, "value": self.1.get().unwrap_or(0), "watermark": ctx.watermark() })
    }
}

fn apply(changes: &[TimerChange], ctx: &mut KeyContext<str>) {
    for change in changes {
        change.register.inspect(|&time| ctx.register_event_time_timer(time));
        change.delete.inspect(|&time| ctx.delete_event_time_timer(time));
    }
}

impl KeyedProcessFunction<str, Item> for Summer {
    type Out = Value;

    fn process(
        &mut self,
        item: Item,
        ctx: &mut KeyContext<str>,
        out: &mut Collector<Value>,
    ) -> Result<(), BoxError> {
        self.1.update(|sum| *sum += item.value);
        apply(&item.timers, ctx);
        if self.0.emit_records {
            out.collect(self.describe("record", ctx));
        }
        Ok(())
    }

    fn on_timer(
        &mut self,
        timer: Timer,
        ctx: &mut KeyContext<str>,
        out: &mut Collector<Value>,
    ) -> Result<(), BoxError> {
        out.collect(self.describe("timer", ctx));
        if self.0.clear_on_timer {
            self.1.clear();
        }
        self.0
            .on_timer
            .iter()
            .filter(|rule| rule.at == timer.time)
            .for_each(|rule| apply(&rule.timers, ctx));
        Ok(())
    }
}
