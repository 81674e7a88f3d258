//! `event-tables RECORDS FILES` writes the Nexmark events as CSV, into the folders `person`, `auction` and `bid`.

use std::error::Error;

use peers::timed::{BASE_TIME, Event, generate};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, records, files] = &Vec::from_iter(std::env::args())[..] else {
        return Err("RECORDS FILES".into());
    };
    for (file, events) in generate(records.parse()?, files.parse()?).into_iter().enumerate() {
        let open = |table: &str| -> Result<_, Box<dyn Error>> {
            std::fs::create_dir_all(table)?;
            Ok(csv::Writer::from_path(format!("{table}/{file}.csv"))?)
        };
        let mut tables = [open("person")?, open("auction")?, open("bid")?];
        for event in events {
            let time = timestamp(event.timestamp());
            match event {
                Event::Person(p) => tables[0].serialize((
                    (p.id, &p.name, &p.email_address, &p.credit_card),
                    (&p.city, &p.state, time, &p.extra),
                )),
                Event::Auction(a) => tables[1].serialize((
                    (a.id, &a.item_name, &a.description, a.initial_bid, a.reserve),
                    (time, timestamp(a.expires), a.seller, a.category, &a.extra),
                )),
                Event::Bid(b) => tables[2]
                    .serialize((b.auction, b.bidder, b.price, &b.channel, &b.url, time, &b.extra)),
            }?;
        }
        tables.iter_mut().try_for_each(csv::Writer::flush)?;
    }
    Ok(())
}

fn timestamp(millis: u64) -> String {
    let (seconds, millis) = ((millis - BASE_TIME) / 1000, (millis - BASE_TIME) % 1000);
    let [hour, minute, second] = [seconds / 3600, seconds / 60 % 60, seconds % 60];
    format!("2024-01-01 {hour:02}:{minute:02}:{second:02}.{millis:03}")
}
