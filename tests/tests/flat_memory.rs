//! A job over ever-new keys keeps no more than what is live. This is the only test in its process,
//! because it weighs the heap of all threads.

use std::time::Duration;

use nutkin::{
    BoxError, Collector, CountWindows, DataStream, KeyContext, KeyedProcessFunction, ListState,
    MapState, TimeToLive, TimeWindows, ValueState, WatermarkStrategy,
};
use nutkin_tests::{Weighing, env, run};

#[global_allocator]
static HEAP: Weighing = Weighing::new();

type Build<'a> = &'a dyn Fn(DataStream<u64>);

/// Leaves state to expire, a timer to fire, and the alarm of a timer that it has deleted.
struct Forgetful(ValueState<u64>, ListState<u64>, MapState<u64, ()>);

impl KeyedProcessFunction<u64, u64> for Forgetful {
    type Out = ();

    fn process(
        &mut self,
        n: u64,
        ctx: &mut KeyContext<u64>,
        _: &mut Collector<()>,
    ) -> Result<(), BoxError> {
        self.0.set(n);
        self.1.push(n);
        self.2.insert(n, ());
        ctx.register_event_time_timer(n as i64 + 500);
        match n % 2 {
            0 => ctx.register_processing_time_timer(i64::MAX / 2),
            _ => ctx.delete_processing_time_timer(i64::MAX / 2),
        }
        Ok(())
    }
}

#[test]
fn state_that_expires_or_fires_gives_its_memory_back() {
    const SPAN: Duration = Duration::from_secs(1);
    let keyed = |numbers: DataStream<u64>| numbers.key_by(|n| n / 2);
    let windowed = |numbers, windows: TimeWindows| drop(keyed(numbers).window(windows).count());
    let jobs: [(&str, Build); 6] = [
        ("tumbling", &|it| windowed(it, TimeWindows::tumbling(SPAN))),
        ("sliding", &|it| {
            windowed(it, TimeWindows::sliding(2 * SPAN, SPAN).allowed_lateness(SPAN))
        }),
        ("session", &|it| windowed(it, TimeWindows::session(SPAN).allowed_lateness(SPAN))),
        ("count", &|it| drop(keyed(it).window(CountWindows::tumbling(2)).count())),
        ("join", &|it| {
            drop(keyed(it.clone()).interval_join(keyed(it), -500..500).inner(|_, _| ()))
        }),
        ("process", &|it| {
            let ttl = TimeToLive::event_time(SPAN);
            drop(keyed(it).keyed_process(move |states| {
                let value = states.value("value").with_time_to_live(ttl);
                let list = states.list("list").with_time_to_live(ttl);
                Forgetful(value, list, states.map("map").with_time_to_live(ttl))
            }));
        }),
    ];
    for (name, build) in jobs {
        let peak = |records| {
            let env = env(1).with_queue_capacity(2);
            build(
                env.from_range(0..records)
                    .assign_timestamps(|n| *n as i64, WatermarkStrategy::ascending().every(4096)),
            );
            HEAP.peak_during(|| drop(run(&env).unwrap()))
        };
        let (short, long) = (peak(200_000), peak(1_000_000));
        assert!(long < short + (1 << 20), "{name}: {short} bytes, and then {long}");
    }
}
