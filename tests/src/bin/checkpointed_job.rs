//! Runs the job with every kind of state, slowly: `EVENTS PARALLELISM INPUT FOLDER`.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use nutkin::{BoxError, Checkpoints};
use nutkin_tests::{env, every_state};

fn main() -> Result<(), BoxError> {
    static RECORDS: AtomicU64 = AtomicU64::new(0);
    let [_, events, parallelism, input, folder] = &Vec::from_iter(std::env::args())[..] else {
        return Err("wrong arguments".into());
    };
    let (folder, parallelism) = (Path::new(folder), parallelism.parse()?);
    let checkpoints = Checkpoints::in_folder(folder.join("state")).every(Duration::from_millis(2));
    let env = env(parallelism).with_batch_size(16).with_checkpoints(checkpoints);
    every_state::build(&env, events.parse()?, (Path::new(input), &folder.join("out")), move |_| {
        if RECORDS.fetch_add(1, Relaxed).is_multiple_of(16) {
            std::thread::sleep(Duration::from_millis(parallelism as u64));
        }
    });
    Ok(env.execute("every state").map(drop)?)
}
