//! Flink's classic streaming WordCount, with its plan: `cargo run --example flink_wordcount`
//!
//! Its edges are REBALANCE, FORWARD, CUSTOM, HASH and SHUFFLE.

use nutkin::{Error, StreamEnvironment};

fn main() -> Result<(), Error> {
    let env = StreamEnvironment::new().with_parallelism(2);
    env.from_elements(["Hello my name is li", "Hello my name is li", "name is li"])
        .flat_map_into(|line, out| {
            // Splits at `\W+`, once the filter has dropped the empty pieces.
            for word in line.to_lowercase().split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            {
                out.collect(word.to_owned());
            }
        })
        .filter(|word| !word.is_empty())
        .partition_custom(|word, subtasks| word.len() % subtasks)
        .map(|word| (word, 1u64))
        .key_by_ref(|(word, _)| word)
        .reduce(|total, (_, count)| total.1 += count)
        .shuffle()
        .print();

    let plan = env.execution_plan()?;
    println!("{plan}\n{}\n", plan.to_json());
    env.execute("Streaming WordCount")?;
    Ok(())
}
