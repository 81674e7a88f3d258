//! Compares jobs on a machine whose speed drifts.

use std::time::Instant;

use nutkin::BoxError;

const RUNS: usize = 5;

/// Runs the jobs in turns, and returns the median rate of each, in million `records` a second.
pub fn rates<const N: usize>(
    records: u64,
    jobs: [&dyn Fn() -> Result<(), BoxError>; N],
) -> Result<[f64; N], BoxError> {
    let mut rates = [[0.0; RUNS]; N];
    for run in 0..RUNS {
        for (job, rates) in jobs.iter().zip(&mut rates) {
            let start = Instant::now();
            job()?;
            rates[run] = records as f64 / 1e6 / start.elapsed().as_secs_f64();
        }
    }
    Ok(rates.map(|mut rates| *rates.select_nth_unstable_by(RUNS / 2, f64::total_cmp).1))
}
