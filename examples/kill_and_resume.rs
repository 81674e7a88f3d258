//! A job is killed twice and goes on at another parallelism, and its output is that of an unbroken run.
//!
//! The program starts itself as the job, with a folder and a parallelism.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use nutkin::{BoxError, Checkpoints, StreamEnvironment};

const ORDERS: u64 = 3000;
const CUSTOMERS: u64 = 10;

/// Numbers the orders of each customer.
fn job(folder: &Path, parallelism: usize) -> Result<(), nutkin::Error> {
    let checkpoints = Checkpoints::in_folder(folder.join("state")).every(Duration::from_millis(50));
    let env = StreamEnvironment::new().with_parallelism(parallelism).with_checkpoints(checkpoints);
    env.generate(ORDERS, |order| (order % CUSTOMERS, 1u64))
        .inspect(|_| std::thread::sleep(Duration::from_millis(1)))
        .key_by(|order| order.0)
        .sum(|order| &mut order.1)
        .map(|(customer, nth)| format!("customer {customer}, order {nth}"))
        .write_lines(folder.join("out"));
    env.execute("Number Orders").map(drop)
}

fn committed_lines(folder: &Path) -> Result<Vec<String>, nutkin::Error> {
    StreamEnvironment::new()
        .read_lines(folder.join("out"))
        .map(|line| line.to_string())
        .execute_and_collect()
}

fn main() -> Result<(), BoxError> {
    if let [_, folder, parallelism] = &Vec::from_iter(std::env::args())[..] {
        return Ok(job(Path::new(folder), parallelism.parse()?)?);
    }
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    std::fs::create_dir(folder.join("out"))?;
    for (parallelism, lines) in [(2, 500), (1, 1200)] {
        let mut child = Command::new(std::env::current_exe()?)
            .arg(folder)
            .arg(parallelism.to_string())
            .spawn()?;
        while committed_lines(folder)?.len() < lines && child.try_wait()?.is_none() {
            std::thread::sleep(Duration::from_millis(20));
        }
        child.kill()?;
        child.wait()?;
        println!(
            "killed at parallelism {parallelism}, with {} lines committed",
            committed_lines(folder)?.len()
        );
    }
    job(folder, 3)?;

    let mut lines = committed_lines(folder)?;
    let count = lines.len();
    lines.sort();
    lines.dedup();
    println!(
        "finished at parallelism 3: {count} lines for {ORDERS} orders, {} repeated",
        count - lines.len()
    );
    Ok(())
}
