//! The promises of the streaming API, one test each.

mod backpressure;
mod examples;
mod failures;
mod keyed;
mod liveness;
mod model;
mod plans;
mod print;
mod probes;
mod programs;
mod routing;
mod stopping;
mod text_files;

/// Seeded, so that a failure repeats, and writing no file.
fn property(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases: std::env::var("PROPTEST_CASES").map_or(cases, |it| it.parse().unwrap()),
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
