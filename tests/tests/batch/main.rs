//! The promises of the batch API, one test each.

mod context;
mod deadlocks;
mod iterations;
mod model;
mod order;
mod plans;
mod spilling;

fn env(parallelism: usize) -> nutkin::BatchEnvironment {
    nutkin::BatchEnvironment::new().with_parallelism(parallelism)
}
