//! nutkin inside a host program.

mod bad_records;
mod drain;
mod inputs_and_outputs;
mod lookups;
mod metrics;

use std::task::Poll;

use nutkin::{Error, JobOutput, Record};
use nutkin_tests::TIMEOUT;

/// The next item, within the timeout.
fn next<T: Record>(output: &mut JobOutput<T>) -> Option<Result<T, Error>> {
    let Poll::Ready(item) = output.next_timeout(TIMEOUT) else { panic!("the output hangs") };
    item
}

/// All the records, or the error after them.
fn all<T: Record>(mut output: JobOutput<T>) -> Result<Vec<T>, Error> {
    std::iter::from_fn(|| next(&mut output)).collect()
}
