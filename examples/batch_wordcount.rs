//! WordCount as a batch job: `cargo run --example batch_wordcount [-- --plan]`
//!
//! `--plan` prints the plan as it was written, and as the optimizer would run it.

use std::cmp::Reverse;

use clap::Parser;
use nutkin::{BatchEnvironment, Error};

#[derive(Parser)]
struct Args {
    /// Print the plans instead of running the job
    #[arg(long)]
    plan: bool,
}

fn main() -> Result<(), Error> {
    let env = BatchEnvironment::new().with_parallelism(2);
    let counts = env
        .from_elements(["Who's there?", "I think I hear them. Stand, ho! Who's there?"])
        .flat_map(|line| line.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()))
        .map(|word| (word.to_lowercase(), 1u64))
        .key_by_ref(|(word, _)| word)
        .sum(|(_, count)| count)
        .key_by(|(word, count)| (Reverse(*count), word.clone()))
        .sort()
        .collect();

    if Args::parse().plan {
        let plan = env.optimized_plan()?;
        print!("{}{}", plan.original(), plan.job_graph());
        return Ok(());
    }
    env.execute("WordCount")?;
    for (word, count) in counts.into_vec()? {
        println!("{word}\t{count}");
    }
    Ok(())
}
