//! Throughput of each partitioner, by record type and parallelism: `cargo bench --bench partitioners`
//!
//! Each sample is a whole job: a parallel generator, the partitioner, and a sink that reads each
//! record. The rate counts generated records.

use std::hint::black_box;

use divan::Bencher;
use divan::counter::ItemsCount;
use nutkin::{DataStream, StreamEnvironment};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    divan::main();
}

trait Payload: Clone + Send + 'static {
    /// Records per job, for some tens of milliseconds.
    const RECORDS: u64;

    fn new(id: u64) -> Self;

    /// Scattered bits, which HASH and CUSTOM route by.
    fn id(&self) -> u64;
}

impl Payload for u64 {
    const RECORDS: u64 = 20_000_000;

    fn new(id: u64) -> Self {
        id
    }

    fn id(&self) -> u64 {
        *self
    }
}

/// 32 bytes on the heap.
impl Payload for String {
    const RECORDS: u64 = 1_000_000;

    fn new(id: u64) -> Self {
        let letters = id.to_le_bytes().map(|byte| b'a' + byte % 26).repeat(4);
        String::from_utf8(letters).expect("letters are ASCII")
    }

    fn id(&self) -> u64 {
        u64::from_le_bytes(*self.as_bytes().first_chunk().expect("it has 32 bytes"))
    }
}

#[derive(Clone)]
struct Kilobyte([u64; 128]);

impl Payload for Kilobyte {
    const RECORDS: u64 = 500_000;

    fn new(id: u64) -> Self {
        Self([id; 128])
    }

    fn id(&self) -> u64 {
        self.0[0]
    }
}

fn run<T: Payload>(
    bencher: Bencher,
    parallelism: usize,
    route: fn(DataStream<T>) -> DataStream<T>,
) {
    bencher.counter(ItemsCount::new(T::RECORDS)).bench_local(|| {
        let env = StreamEnvironment::new().with_parallelism(parallelism);
        let records = env.generate(T::RECORDS, |i| T::new(i.wrapping_mul(0x9E37_79B9_7F4A_7C15)));
        route(records).for_each(|record| _ = black_box(&record));
        env.execute("partitioner").expect("the job succeeds")
    });
}

macro_rules! partitioners {
    ($($name:ident: $route:expr,)*) => {$(
        #[divan::bench(types = [u64, String, Kilobyte], args = [1, 2, 8], sample_count = 10, sample_size = 1)]
        fn $name<T: Payload>(bencher: Bencher, parallelism: usize) {
            run::<T>(bencher, parallelism, $route);
        }
    )*};
}

partitioners! {
    forward: DataStream::forward,
    hash: |records| records.key_by(T::id).unkeyed(),
    rebalance: DataStream::rebalance,
    rescale: DataStream::rescale,
    shuffle: DataStream::shuffle,
    broadcast: DataStream::broadcast,
    global: DataStream::global,
    custom: |records| records.partition_custom(|it, n| (it.id() as u32 % n as u32) as usize),
}
