//! The promises of the streaming API, one test each.

mod backpressure;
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
