//! How fast host threads can push records into a job, beside a bare channel: `cargo bench --bench push`
//!
//! Each run is timed from starting the consumer until it has summed the last record.

mod interleaved;

use std::ops::Range;
use std::sync::mpsc;
use std::thread;

use nutkin::{BoxError, PushInput, Sink, StreamEnvironment};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const RECORDS: u64 = 10_000_000;
const BATCH: u64 = 256;

fn main() -> Result<(), BoxError> {
    println!("million records a second; `send_batch` sends {BATCH} at a time");
    println!("capacity producers crossbeam      send x crossbeam send_batch");
    for capacity in [1024, 65_536] {
        for producers in [1, 4] {
            let [bare, single, batched] = interleaved::rates(
                RECORDS,
                [
                    &|| channel(capacity, producers),
                    &|| job(capacity, producers, send_each),
                    &|| job(capacity, producers, send_batches),
                ],
            )?;
            let ratio = single / bare;
            println!(
                "{capacity:8} {producers:9} {bare:9.1} {single:9.1} {ratio:11.2} {batched:10.1}"
            );
        }
    }
    Ok(())
}

fn channel(capacity: usize, producers: u64) -> Result<(), BoxError> {
    let (sender, receiver) = crossbeam_channel::bounded(capacity);
    let consumer = thread::spawn(move || receiver.iter().sum());
    produce(sender, producers, |sender, share| {
        share.for_each(|n| sender.send(n).expect("the consumer runs"));
    });
    check(consumer.join().expect("the consumer succeeds"))
}

fn job(
    capacity: usize,
    producers: u64,
    send: fn(PushInput<u64>, Range<u64>),
) -> Result<(), BoxError> {
    let env = StreamEnvironment::new().with_parallelism(1);
    let ((input, numbers), (result, total)) = (env.push_input(capacity), mpsc::channel());
    numbers.add_sink(move || Summing { sum: 0, result: result.clone() });
    let job = env.spawn("push")?;
    produce(input, producers, send);
    job.wait()?;
    check(total.recv()?)
}

fn send_each(input: PushInput<u64>, share: Range<u64>) {
    share.for_each(|n| input.send(n).expect("the job runs"));
}

fn send_batches(input: PushInput<u64>, share: Range<u64>) {
    for start in share.clone().step_by(BATCH as usize) {
        input.send_batch((start..share.end.min(start + BATCH)).collect()).expect("the job runs");
    }
}

/// Has each producer `send` its share of `0..RECORDS` on a thread of its own, then ends the input.
fn produce<S: Clone + Send>(sender: S, producers: u64, send: fn(S, Range<u64>)) {
    thread::scope(|scope| {
        for i in 0..producers {
            let sender = sender.clone();
            let share = RECORDS * i / producers..RECORDS * (i + 1) / producers;
            scope.spawn(move || send(sender, share));
        }
    });
}

fn check(sum: u64) -> Result<(), BoxError> {
    (sum == (0..RECORDS).sum::<u64>()).then_some(()).ok_or("the sum is wrong".into())
}

struct Summing {
    sum: u64,
    result: mpsc::Sender<u64>,
}

impl Sink<u64> for Summing {
    fn write(&mut self, n: u64) -> Result<(), BoxError> {
        self.sum += n;
        Ok(())
    }
}

impl Drop for Summing {
    fn drop(&mut self) {
        _ = self.result.send(self.sum);
    }
}
