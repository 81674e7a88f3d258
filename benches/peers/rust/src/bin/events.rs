//! `events RECORDS` prints the fields that the Nexmark queries use, for `flink/Events.java` to load.

use std::io::{BufWriter, Result, Write, stdout};

use peers::timed::{Event, generate};

fn main() -> Result<()> {
    let count = std::env::args().nth(1).and_then(|count| count.parse().ok()).expect("RECORDS");
    let mut out = BufWriter::with_capacity(1 << 20, stdout().lock());
    for event in generate(count, 1)[0] {
        let (kind, numbers, strings): (_, &[usize], &[&str]) = match event {
            Event::Person(p) => (b'p', &[p.id], &[&p.name, &p.city, &p.state]),
            Event::Auction(a) => (b'a', &[a.id, a.seller, a.category], &[]),
            Event::Bid(b) => (b'b', &[b.auction, b.bidder, b.price], &[]),
        };
        // The encodings of Java's `DataInput`.
        out.write_all(&[kind])?;
        out.write_all(&event.timestamp().to_be_bytes())?;
        for &number in numbers {
            out.write_all(&(number as u64).to_be_bytes())?;
        }
        for string in strings {
            out.write_all(&(string.len() as u16).to_be_bytes())?;
            out.write_all(string.as_bytes())?;
        }
    }
    out.flush()
}
