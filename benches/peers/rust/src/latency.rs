//! What the latency programs share: the schedule, the thread that keeps it, and the statistics.
//!
//! Each takes `RECORDS_PER_SECOND [SETTING]` and prints `MEDIAN P99 LATE CPU PACER_CPU`, which
//! README.md explains.

use std::sync::{LazyLock, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use rustix::time::{ClockId, clock_gettime};

/// Nanoseconds since the schedule began. A record is the time at which it is due.
pub type Nanos = u64;

/// The subtasks or workers behind each shuffle.
pub const PARALLELISM: usize = 2;
/// The hand-overs or records that an engine's input holds: too many for the pacer to wait for room.
pub const CAPACITY: usize = 65_536;

const SECOND: Nanos = 1_000_000_000;
const WARM_UP: Nanos = SECOND;
const END: Nanos = WARM_UP + 3 * SECOND;
/// Without it, a million records a second would have the pacer take a whole core from the engine.
const SHORTEST_SLEEP: Duration = Duration::from_micros(50);

fn now() -> Nanos {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as Nanos
}

/// How long after they were due records were seen, leaving out the warm-up.
#[derive(Clone)]
struct Delays(Histogram<u64>);

impl Delays {
    /// Of a fixed size, so that noting a delay never allocates.
    fn new() -> Self {
        Self(Histogram::new_with_max(100 * SECOND, 3).expect("the bounds are valid"))
    }

    fn note(&mut self, due: Nanos, seen: Nanos) {
        if due >= WARM_UP {
            self.0.saturating_record(seen - due);
        }
    }

    fn micros(&self, quantile: f64) -> f64 {
        self.0.value_at_quantile(quantile) as f64 / 1e3
    }
}

static ARRIVED: LazyLock<Mutex<Delays>> = LazyLock::new(|| Mutex::new(Delays::new()));

/// A sink subtask; its delays join the result when it is dropped.
#[derive(Clone)]
pub struct Arrivals(Delays);

impl Default for Arrivals {
    fn default() -> Self {
        Self(Delays::new())
    }
}

impl Arrivals {
    pub fn note(&mut self, due: Nanos) {
        self.0.note(due, now());
    }
}

impl Drop for Arrivals {
    fn drop(&mut self) {
        ARRIVED.lock().expect("no holder panics").0.add(&self.0.0).expect("the bounds are equal");
    }
}

/// The engine's `SETTING`.
pub fn setting() -> String {
    std::env::args().nth(2).expect("SETTING")
}

/// Gives `send` the records as they fall due, drops it, calls `wait` for the job's end, and prints.
pub fn measure(send: impl FnMut(Vec<Nanos>) + Send + 'static, wait: impl FnOnce()) {
    let rate = std::env::args().nth(1).and_then(|rate| rate.parse::<u64>().ok());
    let interval = SECOND / rate.expect("RECORDS_PER_SECOND");
    // A new thread, or those that the engine starts could inherit its timer slack.
    let pacer = thread::spawn(move || pace(interval, send));
    let (sent, [cpu, pacer_cpu]) = pacer.join().expect("the pacer succeeds");
    wait();
    let arrived = ARRIVED.lock().expect("no holder panics");
    assert_eq!(arrived.0.len(), sent.0.len(), "every record arrives once");
    let (median, p99, late) = (arrived.micros(0.5), arrived.micros(0.99), sent.micros(0.5));
    println!("{median:.1} {p99:.1} {late:.1} {cpu:.3} {pacer_cpu:.3}");
}

/// Returns how late it sent the records, and the cores that the process and this thread used.
fn pace(interval: Nanos, mut send: impl FnMut(Vec<Nanos>)) -> (Delays, [f64; 2]) {
    #[cfg(target_os = "linux")]
    rustix::thread::set_current_timer_slack(std::num::NonZero::new(1))
        .expect("the slack can be set");
    let (mut sent, mut next) = (Delays::new(), 0);
    let [_, cores] = [WARM_UP, END].map(|end| {
        cores_used(|| {
            while next < end {
                thread::sleep(Duration::from_nanos(next.saturating_sub(now())).max(SHORTEST_SLEEP));
                let time = now();
                let due = Vec::from_iter((next..=time).step_by(interval as usize));
                let count = due.len() as u64;
                send(due);
                (0..count).for_each(|i| sent.note(next + i * interval, time));
                next += count * interval;
            }
        })
    });
    (sent, cores)
}

/// The CPU time of the process and of this thread, per second that `work` takes.
fn cores_used(work: impl FnOnce()) -> [f64; 2] {
    let read = |clock| Duration::try_from(clock_gettime(clock)).expect("it is not negative");
    let before = [ClockId::ProcessCPUTime, ClockId::ThreadCPUTime].map(|id| (id, read(id)));
    let start = Instant::now();
    work();
    before.map(|(id, before)| (read(id) - before).div_duration_f64(start.elapsed()))
}
