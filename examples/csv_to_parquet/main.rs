//! Converts orders from CSV to Parquet, and sets the rows aside that do not fit.

use std::path::PathBuf;

use clap::Parser;
use nutkin::StreamEnvironment;
use serde::{Deserialize, Serialize};

/// Converts orders from CSV to Parquet.
#[derive(Parser)]
struct Arguments {
    /// A folder that will get `orders/` and `rejected.jsonl`.
    output: PathBuf,
    /// A file, a folder or a glob.
    #[arg(default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/csv_to_parquet/orders.csv"))]
    input: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Order {
    order_id: u64,
    product: String,
    quantity: u32,
    unit_price: f64,
}

fn main() -> Result<(), nutkin::Error> {
    let Arguments { input, output } = Arguments::parse();
    let env = StreamEnvironment::new();
    let orders = env.read_csv::<Order>(input);
    orders.dead_letters::<String>().write_json_lines(output.join("rejected.jsonl"));
    orders.write_parquet(output.join("orders")).name("orders");

    let result = env.execute("CSV to Parquet")?;
    let written = result.operator("orders").map_or(0, |sink| sink.records_in());
    println!("{written} orders written, {} rows rejected", result.bad_records());
    Ok(())
}
