//! The promises of the Parquet reader and writer, one test each.

mod reading;
mod writing;

use std::path::Path;

use nutkin::{Destination, Error, Record};
use nutkin_tests::{collect, env, run};
use serde::Serialize;
use serde::de::DeserializeOwned;

fn read<T: Record + DeserializeOwned>(path: impl AsRef<Path>) -> Result<Vec<T>, Error> {
    let env = env(2);
    collect(&env, env.read_parquet(path))
}

fn write<T: Record + Serialize + DeserializeOwned>(
    records: impl IntoIterator<Item = T>,
    to: impl Into<Destination<T>>,
) -> Result<(), Error> {
    let env = env(1);
    env.from_elements(records).write_parquet(to);
    run(&env).map(drop)
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T, Error>, parts: &[&str]) {
    let message = outcome.err().expect("it fails").to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}
