//! What reading its metrics every 10 ms costs a busy keyed job: `cargo bench --bench metrics`

mod interleaved;

use std::hint::black_box;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use nutkin::{BoxError, StreamEnvironment};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const RECORDS: u64 = 200_000_000;
const NEVER: Duration = Duration::MAX;
const OFTEN: Duration = Duration::from_millis(10);

fn main() -> Result<(), BoxError> {
    // The unpolled job runs twice, to show how large a difference is only noise.
    let [unpolled, polled, again] =
        interleaved::rates(RECORDS, [&|| job(NEVER), &|| job(OFTEN), &|| job(NEVER)])?;
    println!("unpolled: {unpolled:.1} million records a second");
    for (what, rate) in [("polled every 10 ms", polled), ("unpolled again", again)] {
        println!("{what}: {rate:.1} ({:+.1}%)", (rate / unpolled - 1.0) * 100.0);
    }
    Ok(())
}

/// A running count over 1,024 keys, on every core.
fn job(poll_every: Duration) -> Result<(), BoxError> {
    let env = StreamEnvironment::new();
    env.generate(RECORDS, |i| (i.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 54, 1u64))
        .key_by(|pair| pair.0)
        .sum(|pair| &mut pair.1)
        .for_each(|pair| _ = black_box(pair));
    let job = &env.spawn("keyed")?;
    thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(poll_every) == Err(RecvTimeoutError::Timeout) {
                black_box(job.metrics());
            }
        });
        job.wait()
    })?;
    Ok(())
}
