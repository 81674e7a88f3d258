//! The state of the event-time workloads, which one thread, Timely and Renoir each drive in a way
//! of their own. The programs include this by path, as nutkin's has no use for it.

mod highest;
mod join;
mod panes;
mod sellers;
mod sessions;
mod sliding;

use peers::timed::{Event, Q5_SLIDE, WINDOW, bid, digest, q7_rank};

pub use self::{highest::*, join::*, sellers::*, sessions::*, sliding::*};

/// One worker's open windows. Records may come in any order, but none before the last watermark.
pub trait Windows: Clone + Send + 'static {
    type In;
    type Out;

    fn add(&mut self, time: u64, record: Self::In);

    /// Emits and frees every window that no record from `watermark` on can join. A result's time
    /// is the last at which a record could have joined it.
    fn advance(&mut self, watermark: u64, emit: impl FnMut(u64, Self::Out));
}

/// The second takes in the results of the first.
impl<A: Windows, B: Windows<In = A::Out>> Windows for (A, B) {
    type In = A::In;
    type Out = B::Out;

    #[inline]
    fn add(&mut self, time: u64, record: A::In) {
        self.0.add(time, record);
    }

    fn advance(&mut self, watermark: u64, emit: impl FnMut(u64, B::Out)) {
        self.0.advance(watermark, |time, result| self.1.add(time, result));
        self.1.advance(watermark, emit);
    }
}

/// The highest `(count, auction)` of each window, among the auctions that one worker sees.
pub fn hottest_auctions() -> impl Windows<In = (u64, u64), Out = (u64, u64)> {
    (SlidingSums::<Q5_SLIDE>::new(WINDOW), Highest::<Q5_SLIDE, _>::default())
}

#[inline]
pub fn q5_input(event: &Event) -> Option<(u64, (u64, u64))> {
    bid(event).map(|bid| (bid.date_time, (1, bid.auction as u64)))
}

pub fn q5_digest(time: u64, (count, auction): (u64, u64)) -> u64 {
    digest([time + 1, count, auction])
}

#[inline]
pub fn q7_input(event: &Event) -> Option<(u64, (u64, u64, u64))> {
    bid(event).map(|bid| (bid.date_time, q7_rank(bid)))
}

pub fn q7_digest(time: u64, (price, auction, bidder): (u64, u64, u64)) -> u64 {
    digest([time + 1, price, auction, bidder])
}

#[inline]
pub fn q11_input(event: &Event) -> Option<(u64, u64)> {
    bid(event).map(|bid| (bid.date_time, bid.bidder as u64))
}

pub fn q11_digest(end: u64, (bidder, count, start): (u64, u64, u64)) -> u64 {
    digest([bidder, count, start, end])
}

#[inline]
pub fn sliding_input((key, value, time): (u64, u64, u64)) -> (u64, (u64, u64)) {
    (time, (value, key))
}

#[inline]
pub fn sliding_digest(time: u64, (sum, key): (u64, u64)) -> u64 {
    digest([key, time + 1, sum])
}
