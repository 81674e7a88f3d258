//! `q3`: an incremental join of persons with the auctions that they open.

use ahash::AHashMap;
use peers::timed::{Address, Event, q3_auction, q3_person};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub enum Side {
    Person(Address),
    Auction(u64),
}

/// Both sides in one stream, by the person's id, so that the events are read once.
#[inline]
pub fn q3_input(event: &Event) -> Option<(u64, Side)> {
    let person = q3_person(event).map(|(id, address)| (id, Side::Person(address)));
    person.or_else(|| q3_auction(event).map(|(seller, id)| (seller, Side::Auction(id))))
}

/// Ids are unique, so an auction is kept only until its seller comes.
#[derive(Clone, Default)]
pub struct Join {
    persons: AHashMap<u64, Address>,
    waiting: AHashMap<u64, Vec<u64>>,
}

impl Join {
    #[inline]
    pub fn add(&mut self, (id, side): (u64, Side), mut emit: impl FnMut((Address, u64))) {
        match side {
            Side::Person(address) => {
                for auction in self.waiting.remove(&id).unwrap_or_default() {
                    emit((address.clone(), auction));
                }
                self.persons.insert(id, address);
            }
            Side::Auction(auction) => match self.persons.get(&id) {
                Some(address) => emit((address.clone(), auction)),
                None => self.waiting.entry(id).or_default().push(auction),
            },
        }
    }
}
