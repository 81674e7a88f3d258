//! `orders WORKLOAD ROWS` prints the input of a reading workload.

use std::error::Error;
use std::io::{BufWriter, Write, stdout};

use peers::key;
use peers::orders::Order;

const WORDS: [&str; 12] = [
    "tea", "kettle", "blue", "large", "deliver", "before", "noon", "gift", "café", "fragile",
    "door", "the",
];

fn main() -> Result<(), Box<dyn Error>> {
    let [_, workload, rows] = &Vec::from_iter(std::env::args())[..] else {
        return Err("WORKLOAD ROWS".into());
    };
    let orders = (0..rows.parse()?).map(|id| order(id, workload == "csv-quoted"));
    let mut out = BufWriter::with_capacity(1 << 20, stdout().lock());
    if workload == "json" {
        for order in orders {
            serde_json::to_writer(&mut out, &order)?;
            writeln!(out)?;
        }
        return Ok(out.flush()?);
    }
    let mut out = csv::Writer::from_writer(out);
    for order in orders {
        out.serialize(order)?;
    }
    Ok(out.flush()?)
}

fn order(id: u64, needs_quotes: bool) -> Order {
    let mut draws = id * 64..;
    let mut below = |limit| key(draws.next().expect("it has no end"), limit);
    let (month, day) = (1 + below(12), 1 + below(28));
    let (hour, minute, second) = (below(24), below(60), below(60));
    let [product, start, end] = [2, 3, 4].map(|most| {
        let count = most - below(2);
        Vec::from_iter((0..count).map(|_| WORDS[below(WORDS.len() as u64) as usize])).join(" ")
    });
    let (product, note) = match needs_quotes {
        false => (product, format!("{start} {end}")),
        true => {
            let gap = if below(10) == 0 { '\n' } else { ' ' };
            (format!("{product}, boxed"), format!("{start},{gap}\"{end}\""))
        }
    };
    Order {
        id,
        customer: below(1_000_000) as u32,
        price: below(100_000) as f64 / 100.0,
        paid: below(4) > 0,
        placed: format!("2024-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}Z"),
        product,
        note,
    }
}
