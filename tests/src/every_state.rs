//! A job with every kind of state, whose lines do not depend on its parallelism or its timing.
//!
//! The savepoints in `tests/savepoints` are of this job, so it must stay as it is.

use std::path::Path;
use std::time::Duration;

use nutkin::{
    BoxError, BroadcastState, Collector, Context, CountWindows, DataStream, Destination,
    KeyContext, KeyedProcessFunction, ListState, MapState, ProcessFunction, ReducingState,
    Snapshot, StreamEnvironment, TimeToLive, TimeWindows, Timer, ValueState, WatermarkStrategy,
};
use serde::{Deserialize, Serialize};

/// A row of the job's CSV and Parquet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    /// One of 23.
    pub key: String,
    /// Even, and up to 40 out of order.
    pub time: i64,
    /// Its index.
    pub value: u64,
}

/// The event with this index.
pub fn event(index: u64) -> Event {
    let mixed = index.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 33;
    Event {
        key: format!("k{}", mixed % 23),
        time: 2 * index as i64 - 2 * (mixed / 23 % 20) as i64,
        value: index,
    }
}

/// Adds the job. It reads `events` generated ones, and the `*.txt*`, `*.csv` and `*.parquet` in `input`.
/// `pace` is called with each generated index, and with 0 for each record of a file.
pub fn build(
    env: &StreamEnvironment,
    events: u64,
    (input, output): (&Path, &Path),
    pace: impl Fn(u64) + Clone + Send + Sync + 'static,
) {
    let ms = Duration::from_millis;
    let files = env.read_lines(input.join("*.txt*")).map(|line| format!("line {line}"));
    let rows = env.read_csv::<Event>(input.join("*.csv")).map(|row| format!("row {row:?}"));
    let columns =
        env.read_parquet::<Event>(input.join("*.parquet")).map(|row| format!("parquet {row:?}"));
    let read = [files, rows, columns].map(|lines: DataStream<String>| {
        let pace = pace.clone();
        lines.inspect(move |_| pace(0))
    });
    let listed = env.from_elements(0..events / 10).map(|n| format!("element {n}"));
    read.into_iter().fold(listed, DataStream::union).write_lines(output.join("read"));

    let timed = env.generate(events, move |index| {
        pace(index);
        event(index)
    });
    let timed = timed.assign_timestamps(|it| it.time, WatermarkStrategy::bounded_disorder(ms(40)));
    let keyed = || timed.clone().key_by_ref(|it| &it.key);
    let ones = || timed.clone().map(|it: Event| (it.key, 1u64)).key_by_ref(|it| &it.0);
    let changes = env.from_range(0..events / 10);
    let results = [
        lines("sum", ones().sum(|it| &mut it.1)),
        lines("reduce", ones().reduce(|total, it| total.1 += it.1)),
        lines(
            "state",
            keyed().map_with_state(|seen: &mut Option<u64>, it| {
                (it.key, *seen.insert(seen.unwrap_or(0) + 1))
            }),
        ),
        lines("count", keyed().count()),
        lines("tumbling", keyed().window(TimeWindows::tumbling(ms(100))).sum(|it| it.value)),
        lines(
            "sliding",
            keyed()
                .window(TimeWindows::sliding(ms(250), ms(100)).allowed_lateness(ms(150)))
                .sum(|it| it.value),
        ),
        lines(
            "listed",
            keyed().window(TimeWindows::sliding(ms(300), ms(100))).process(|all, out| {
                out.collect((
                    all.key,
                    all.window.end,
                    all.value.iter().map(|it| it.value).sum::<u64>(),
                ))
            }),
        ),
        lines("sessions", keyed().window(TimeWindows::session(ms(61))).sum(|it| it.value)),
        lines(
            "counted",
            keyed().window(CountWindows::sliding(7, 3)).count().map(|it| (it.key, it.value)),
        ),
        lines(
            "joined",
            keyed()
                .interval_join(keyed(), 1..=30)
                .left_outer(|a, b| (a.value, b.map(|it| it.value))),
        ),
        lines(
            "process",
            keyed().with_broadcast_state(changes, |sum: &mut u64, n| *sum += n).keyed_process(
                move |states, changes| Tally {
                    changes,
                    pending: states.list("pending"),
                    by_digit: states.map("by digit"),
                    total: states.reducing("total", |total, n| *total += n),
                    records: states.value("records").with_time_to_live(
                        TimeToLive::processing_time(Duration::from_hours(1 << 20)),
                    ),
                },
            ),
        ),
        lines(
            "operator",
            timed.clone().process(Total::default).key_by(|_| ()).fold(
                || 0,
                |sum, n| *sum += n,
                |sum, n| *sum += n,
            ),
        ),
    ];
    let all = results.into_iter().reduce(DataStream::union).expect("there are some");
    all.write_lines(
        Destination::folder(output.join("results")).partition_by("odd", |it: &String| it.len() % 2),
    );
}

fn lines<T: std::fmt::Debug + Send + 'static>(
    label: &'static str,
    stream: DataStream<T>,
) -> DataStream<String> {
    stream.map(move |record| format!("{label} {record:?}"))
}

struct Tally {
    changes: BroadcastState<u64>,
    pending: ListState<(i64, u64)>,
    by_digit: MapState<u64, u64>,
    total: ReducingState<u64>,
    records: ValueState<u64>,
}

impl KeyedProcessFunction<String, Event> for Tally {
    type Out = String;

    fn process(
        &mut self,
        event: Event,
        ctx: &mut KeyContext<String>,
        _: &mut Collector<String>,
    ) -> Result<(), BoxError> {
        self.pending.push((event.time, event.value));
        self.by_digit.update(event.value % 10, |count| *count += 1);
        self.total.add(event.value);
        self.records.update(|records| *records += 1);
        ctx.register_event_time_timer(event.time.div_euclid(200) * 200 + 199);
        ctx.register_processing_time_timer(1 << 42);
        Ok(())
    }

    fn on_timer(
        &mut self,
        timer: Timer,
        ctx: &mut KeyContext<String>,
        out: &mut Collector<String>,
    ) -> Result<(), BoxError> {
        let due: u64 = self.pending.iter().filter(|it| it.0 <= timer.time).map(|it| it.1).sum();
        self.pending.retain(|it| it.0 > timer.time);
        out.collect(format!("{} {} {due}", ctx.key(), timer.time));
        if timer.time == 1 << 42 {
            let (digits, changes) = (crate::sorted(self.by_digit.take()), *self.changes.get());
            out.collect(format!(
                "{} {digits:?} {:?} {:?} {changes}",
                ctx.key(),
                self.total.take(),
                self.records.take()
            ));
        }
        Ok(())
    }
}

#[derive(Default)]
struct Total(u64);

impl ProcessFunction<Event> for Total {
    type Out = u64;

    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        self.0 = context.restored::<u64>("total")?.iter().sum();
        Ok(())
    }

    fn process(&mut self, event: Event, _: &mut Collector<u64>) -> Result<(), BoxError> {
        self.0 += event.value;
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        snapshot.keep("total", [&self.0])
    }

    fn finish(&mut self, out: &mut Collector<u64>) -> Result<(), BoxError> {
        out.collect(std::mem::take(&mut self.0));
        Ok(())
    }
}
