//! The inputs, constants and checksums of the event-time workloads. Times are in milliseconds.

use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
pub use nexmark::event::{Auction, Bid, Event, Person};

use super::{Word, key, record};

/// The workloads that read Nexmark events.
pub const QUERIES: [&str; 7] = ["q1", "q2", "q3", "q5", "q7", "q8", "q11"];
/// The size of the windows of `q5`, `q7` and `q8`.
pub const WINDOW: u64 = 10_000;
/// How far apart the windows of `q5` start.
pub const Q5_SLIDE: u64 = 2_000;
/// The longest pause within a session of `q11`.
pub const SESSION_GAP: u64 = 10_000;
/// How far apart the windows of a `sliding-*` workload start.
pub const SLIDE: u64 = 1_000;
/// The time of the first event. The generator's default is the wall clock, which would not repeat.
pub const BASE_TIME: u64 = 1_700_000_000_000;

/// The first `count` events, dealt out in turn to `subtasks` sources.
///
/// They are leaked, so that no engine pays for freeing their strings.
pub fn generate(count: u64, subtasks: u64) -> Vec<&'static [Event]> {
    let share = |subtask| -> &'static [Event] {
        let config = NexmarkConfig { base_time: BASE_TIME, ..NexmarkConfig::default() };
        let generator = EventGenerator::new(config).with_offset(subtask).with_step(subtasks);
        let length = count.saturating_sub(subtask).div_ceil(subtasks) as usize;
        let mut events = Vec::with_capacity(length);
        events.extend(generator.take(length));
        events.leak()
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..subtasks).map(|s| scope.spawn(move || share(s))).collect();
        threads.into_iter().map(|thread| thread.join().expect("the generator runs")).collect()
    })
}

#[inline]
pub fn bid(event: &Event) -> Option<&Bid> {
    if let Event::Bid(bid) = event { Some(bid) } else { None }
}

#[inline]
pub fn auction(event: &Event) -> Option<&Auction> {
    if let Event::Auction(auction) = event { Some(auction) } else { None }
}

#[inline]
pub fn person(event: &Event) -> Option<&Person> {
    if let Event::Person(person) = event { Some(person) } else { None }
}

/// The result of `q1` for a bid: its auction, bidder, converted price and time.
#[inline]
pub fn q1(event: &Event) -> Option<[u64; 4]> {
    let bid = bid(event)?;
    Some([bid.auction as u64, bid.bidder as u64, bid.price as u64 * 908 / 1000, bid.date_time])
}

/// The result of `q2` for a bid that it selects: its auction and price.
#[inline]
pub fn q2(event: &Event) -> Option<[u64; 2]> {
    bid(event)
        .filter(|bid| bid.auction % 123 == 0)
        .map(|bid| [bid.auction as u64, bid.price as u64])
}

/// A person's name, city and state.
pub type Address = (Word, Word, Word);

/// The id and address of a person that `q3` selects.
#[inline]
pub fn q3_person(event: &Event) -> Option<(u64, Address)> {
    let Person { id, name, city, state, .. } = person(event)?;
    matches!(state.as_str(), "or" | "id" | "ca")
        .then(|| (*id as u64, (name.into(), city.into(), state.into())))
}

/// The seller and id of an auction that `q3` selects.
#[inline]
pub fn q3_auction(event: &Event) -> Option<(u64, u64)> {
    let auction = auction(event).filter(|auction| auction.category == 10)?;
    Some((auction.seller as u64, auction.id as u64))
}

/// What `q7` takes the highest of: a bid's price, auction and bidder.
#[inline]
pub fn q7_rank(bid: &Bid) -> (u64, u64, u64) {
    (bid.price as u64, bid.auction as u64, bid.bidder as u64)
}

/// The window size of a `sliding-*` workload.
pub fn sliding_size(workload: &str) -> Option<u64> {
    Some(workload.strip_prefix("sliding-")?.parse::<u64>().ok()? * 1000)
}

/// The key, value and time of record `i` of a `sliding-*` workload.
#[inline]
pub fn reading(i: u64) -> (u64, u64, u64) {
    (key(i, 1000), record(i) >> 40, i / 10)
}

/// The first `count` readings that fall to one of `subtasks` sources, in time order.
pub fn readings(count: u64, subtask: u64, subtasks: u64) -> impl Iterator<Item = (u64, u64, u64)> {
    (subtask..count).step_by(subtasks as usize).map(reading)
}

/// What a result adds to the checksum. A window's `end` is the first time after it.
///
/// | Workload | `fields` |
/// |---|---|
/// | `q1`, `q2` | those of [`q1`] and [`q2`] |
/// | `q3` | see [`q3_digest`] |
/// | `q5` | `[end, count, auction]` |
/// | `q7` | `[end, price, auction, bidder]` |
/// | `q8` | `[id, text(name), start]` |
/// | `q11` | `[bidder, count, start, end]` |
/// | `sliding-*` | `[key, end, sum]` |
#[inline]
pub fn digest<const N: usize>(fields: [u64; N]) -> u64 {
    fields.into_iter().fold(1, |digest, field| record(digest ^ field))
}

/// A string as a field of [`digest`].
#[inline]
pub fn text(string: &str) -> u64 {
    string.bytes().fold(0, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()))
}

#[inline]
pub fn q3_digest((name, city, state): &Address, auction: u64) -> u64 {
    digest([text(name), text(city), text(state), auction])
}
