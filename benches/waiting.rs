//! What a job costs while it waits, and how soon it reacts: `cargo bench --bench waiting`
//!
//! Run it under `taskset -c 0` too: on one core, threads that spin would make round trips slow.

use std::sync::mpsc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use nutkin::{BoxError, JobHandle, StreamEnvironment};
use rustix::time::{ClockId, clock_gettime};

fn main() -> Result<(), BoxError> {
    idle()?;
    round_trips()?;
    cancel("a chained loop over 50 billion numbers", |env| {
        env.from_range(0..50_000_000_000).for_each(|n| _ = std::hint::black_box(n));
    })?;
    cancel("a shuffle into a sink that takes 1 ms a record", |env| {
        env.from_range(0..u64::MAX).shuffle().for_each(|_| sleep(Duration::from_millis(1)));
    })
}

/// A job that gives each record back through a shuffle.
struct Echo {
    input: mpsc::Sender<u64>,
    output: mpsc::Receiver<u64>,
    _job: JobHandle,
}

impl Echo {
    fn start(parallelism: usize) -> Result<Self, BoxError> {
        let ((input, source), (sink, output)) = (mpsc::channel(), mpsc::channel());
        let env = StreamEnvironment::new().with_parallelism(parallelism);
        env.from_iter(source).map(|n| n).shuffle().try_for_each(move |n| sink.send(n));
        Ok(Self { input, output, _job: env.spawn("echo")? })
    }

    fn round_trip(&self) -> Result<Duration, BoxError> {
        let start = Instant::now();
        self.input.send(0)?;
        self.output.recv()?;
        Ok(start.elapsed())
    }
}

fn idle() -> Result<(), BoxError> {
    let cpu_time = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime));
    let (echo, silence) = (Echo::start(8)?, Duration::from_secs(5));
    echo.round_trip()?;
    let before = cpu_time()?;
    sleep(silence);
    let share = (cpu_time()? - before).div_duration_f64(silence) * 100.0;
    println!(
        "idle at parallelism 8: {share:.3}% of a core; then a record takes {:.0?}",
        echo.round_trip()?
    );
    Ok(())
}

fn round_trips() -> Result<(), BoxError> {
    let echo = Echo::start(4)?;
    let mut times = (0..5000).map(|_| echo.round_trip()).collect::<Result<Vec<_>, _>>()?;
    times.sort();
    let (total, median, p99) = (times.iter().sum::<Duration>(), times[2500], times[4950]);
    println!("5,000 round trips at parallelism 4: {total:.0?}, median {median:.0?}, p99 {p99:.0?}");
    Ok(())
}

fn cancel(what: &str, build: impl FnOnce(&StreamEnvironment)) -> Result<(), BoxError> {
    let env = StreamEnvironment::new();
    build(&env);
    let job = env.spawn(what)?;
    sleep(Duration::from_millis(500));
    let start = Instant::now();
    job.cancel();
    job.wait().err().ok_or("the job ended before the cancel")?;
    println!("cancelling {what}: {:.0?}", start.elapsed());
    Ok(())
}
