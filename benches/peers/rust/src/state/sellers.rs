//! `q8`: the persons who were created and opened an auction in the same tumbling window.

use ahash::{AHashMap, AHashSet};
use peers::Word;
use peers::timed::{Event, WINDOW, digest, text};

use super::Windows;
use super::panes::Panes;

/// A person's id and name, or the seller of an auction and no name.
type Mention = (u64, Option<Word>);

#[inline]
pub fn q8_input(event: &Event) -> Option<(u64, Mention)> {
    let mention = match event {
        Event::Person(person) => (person.id as u64, Some(Word::new(&person.name))),
        Event::Auction(auction) => (auction.seller as u64, None),
        Event::Bid(_) => return None,
    };
    Some((event.timestamp(), mention))
}

pub fn q8_digest(time: u64, (id, name): (u64, Word)) -> u64 {
    digest([id, text(&name), time + 1 - WINDOW])
}

#[derive(Clone, Default)]
pub struct NewSellers(Panes<WINDOW, (AHashMap<u64, Word>, AHashSet<u64>)>);

impl Windows for NewSellers {
    type In = Mention;
    type Out = (u64, Word);

    #[inline]
    fn add(&mut self, time: u64, (id, name): Mention) {
        let (persons, sellers) = self.0.at(time);
        match name {
            Some(name) => drop(persons.insert(id, name)),
            None => drop(sellers.insert(id)),
        }
    }

    fn advance(&mut self, watermark: u64, mut emit: impl FnMut(u64, (u64, Word))) {
        self.0.close(watermark, |end, (persons, sellers)| {
            let selling = persons.drain().filter(|(id, _)| sellers.contains(id));
            selling.for_each(|person| emit(end - 1, person));
            sellers.clear();
        });
    }
}
