//! Counts the words that a TCP server sends, in windows of five seconds. Start `nc -lk 9999` first, and
//! type into it.

use std::time::Duration;

use nutkin::{StreamEnvironment, TextInput, TimeWindows};

fn main() -> Result<(), nutkin::Error> {
    let address = std::env::args().nth(1).unwrap_or_else(|| "localhost:9999".to_owned());
    let env = StreamEnvironment::new();
    env.read_lines(TextInput::socket(address))
        .flat_map_into(|line, out| {
            line.split_whitespace().for_each(|word| out.collect(word.to_owned()))
        })
        .key_by_ref(|word| word.as_str())
        .window(TimeWindows::tumbling(Duration::from_secs(5)).in_processing_time())
        .count()
        .map(|count| format!("{} : {}", count.key.escape_debug(), count.value))
        .print_display()
        .parallelism(1);
    env.execute("Socket Window WordCount").map(drop)
}
