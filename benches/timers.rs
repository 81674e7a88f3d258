//! What a record costs with ten thousand and with ten million live timers or windows.

use std::time::Duration;

use nutkin::{
    BoxError, Collector, DataStream, KeyContext, KeyedProcessFunction, StreamEnvironment,
    TimeWindows, Timer, ValueState, WatermarkStrategy,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const RECORDS: u64 = 60_000_000;
const RUNS: usize = 3;

/// A key and a timestamp.
type Event = (u64, i64);

/// Fires this long after a key's last record.
struct Timeout(i64, ValueState<i64>);

impl KeyedProcessFunction<u64, Event> for Timeout {
    type Out = u64;

    fn process(
        &mut self,
        (_, time): Event,
        ctx: &mut KeyContext<u64>,
        _: &mut Collector<u64>,
    ) -> Result<(), BoxError> {
        if let Some(deadline) = self.1.get() {
            ctx.delete_event_time_timer(deadline);
        }
        ctx.register_event_time_timer(time + self.0);
        self.1.set(time + self.0);
        Ok(())
    }

    fn on_timer(
        &mut self,
        _: Timer,
        ctx: &mut KeyContext<u64>,
        out: &mut Collector<u64>,
    ) -> Result<(), BoxError> {
        self.1.clear();
        out.collect(*ctx.key());
        Ok(())
    }
}

fn scrambled(i: u64) -> u64 {
    let x = i.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (x ^ x >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

/// Nanoseconds per record. With `new_keys`, each record has a key of its own, which stays for `live`
/// records. Otherwise keys are drawn from `live` many, and stay about six times as long.
fn cost(operator: &str, live: u64, new_keys: bool) -> f64 {
    let env = StreamEnvironment::new();
    let key = move |i| if new_keys { scrambled(i) } else { ((scrambled(i) >> 32) * live) >> 32 };
    // One source, because two would drift apart and keep more alive than is asked for.
    let events: DataStream<Event> =
        env.generate(RECORDS, move |i| (key(i), i as i64)).parallelism(1);
    let keyed =
        events.assign_timestamps(|it| it.1, WatermarkStrategy::ascending()).key_by(|it| it.0);
    let span = if new_keys { live } else { 6 * live };
    match operator {
        "timers" => {
            keyed.keyed_process(move |it| Timeout(span as i64, it.value("deadline"))).for_each(drop)
        }
        "sessions" => {
            keyed.window(TimeWindows::session(Duration::from_millis(span))).count().for_each(drop)
        }
        _ => {
            keyed.window(TimeWindows::tumbling(Duration::from_millis(span))).count().for_each(drop)
        }
    };
    env.execute(operator).expect("the job succeeds").run_time.as_secs_f64() * 1e9 / RECORDS as f64
}

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    println!("{:32}{:>10}{:>10}{:>8}", "ns per record", "10k live", "10M live", "ratio");
    for operator in ["timers", "sessions", "tumbling"] {
        for (new_keys, keys) in [(true, "ever-new keys"), (false, "recurring keys")] {
            let name = format!("{operator}, {keys}");
            if wanted.iter().all(|it| name.contains(it)) {
                let mut runs = [(); RUNS]
                    .map(|()| [10_000, 10_000_000].map(|live| cost(operator, live, new_keys)));
                let [few, many] = [0, 1].map(|size| {
                    runs.sort_by(|a, b| a[size].total_cmp(&b[size]));
                    runs[RUNS / 2][size]
                });
                println!("{name:32}{few:10.1}{many:10.1}{:8.2}", many / few);
            }
        }
    }
}
