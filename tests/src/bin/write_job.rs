//! A job that writes CSV to its standard output from four subtasks: `write_job RECORDS`

use nutkin::{BoxError, Destination, StreamEnvironment};

#[derive(serde::Serialize)]
struct Row {
    id: u64,
    text: &'static str,
}

fn main() -> Result<(), BoxError> {
    let records = std::env::args().nth(1).ok_or("how many records?")?.parse()?;
    let env = StreamEnvironment::new().with_parallelism(4);
    env.generate(records, |id| Row { id, text: "two\nlines" }).write_csv(Destination::stdout());
    env.execute("write")?;
    Ok(())
}
