//! Who receives what under each partitioner: `cargo run --example partitioners`

use nutkin::{DataStream, Error, StreamEnvironment};

type Partitioner = fn(DataStream<u64>) -> DataStream<u64>;

fn main() -> Result<(), Error> {
    let partitioners: [(&str, usize, Partitioner); 8] = [
        ("forward()", 2, DataStream::forward),
        ("key_by(|n| n % 4)", 4, |numbers| numbers.key_by(|n| n % 4).unkeyed()),
        ("rebalance()", 4, DataStream::rebalance),
        ("rescale()", 4, DataStream::rescale),
        ("shuffle()", 4, DataStream::shuffle),
        ("broadcast()", 4, DataStream::broadcast),
        ("global()", 4, DataStream::global),
        ("partition_custom(|n, subtasks| *n as usize / 2 % subtasks)", 4, |numbers| {
            numbers.partition_custom(|n, subtasks| *n as usize / 2 % subtasks)
        }),
    ];

    println!("Sender 0 emits 0 to 7, and sender 1 emits 10 to 17.");
    for (call, receivers, partition) in partitioners {
        let env = StreamEnvironment::new().with_parallelism(2);
        let sent = env.generate(16, |i| i / 8 * 10 + i % 8);
        let received = partition(sent).collect().parallelism(receivers);

        for (_, edge) in env.execution_plan()?.stream_graph().edges() {
            println!("\n{}: {call}", edge.ship);
        }
        env.execute(call)?;
        for (receiver, mut records) in received.into_parts()?.into_iter().enumerate() {
            // The two senders interleave differently in each run.
            records.sort();
            println!("  receiver {receiver} <- {records:?}");
        }
    }
    Ok(())
}
