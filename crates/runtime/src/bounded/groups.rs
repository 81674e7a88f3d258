//! Cuts sorted records into the groups of their keys.

use std::borrow::Borrow;
use std::iter::Peekable;

use crate::{Halt, KeySelector, OwnedKey};

/// The records of one key, or of one subtask. They are read from disk as needed, so a group may be
/// larger than memory. Those that are not taken are dropped.
pub struct Group<'a, T>(pub(super) &'a mut dyn Iterator<Item = T>);

impl<T> Iterator for Group<'_, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.0.next()
    }
}

pub(super) struct Groups<'a, I: Iterator, S> {
    records: Peekable<I>,
    key: &'a S,
}

impl<'a, I: Iterator, S: KeySelector<I::Item>> Groups<'a, I, S> {
    pub(super) fn new(records: I, key: &'a S) -> Self {
        Self { records: records.peekable(), key }
    }

    pub(super) fn next_key(&mut self) -> Option<OwnedKey<I::Item, S>> {
        Some(self.key.with_key(self.records.peek()?, S::Key::to_owned))
    }

    /// Shows `read` the records that have `key`, which may be none, and moves past them.
    pub(super) fn with_group(
        &mut self,
        key: &S::Key,
        read: impl FnOnce(Group<I::Item>) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        let mut group = std::iter::from_fn(|| {
            self.records.next_if(|it| self.key.with_key(it, |own| own == key))
        });
        read(Group(&mut group))?;
        group.for_each(drop);
        Ok(())
    }

    /// Shows `read` the groups of both inputs for each key that either has.
    pub(super) fn zip<J: Iterator, R: KeySelector<J::Item, Key = S::Key>>(
        mut self,
        mut other: Groups<J, R>,
        mut read: impl FnMut(&S::Key, Group<I::Item>, Group<J::Item>) -> Result<(), Halt>,
    ) -> Result<(), Halt>
    where
        OwnedKey<I::Item, S>: Ord,
    {
        while let Some(key) = [self.next_key(), other.next_key()].into_iter().flatten().min() {
            let key = key.borrow();
            self.with_group(key, |own| other.with_group(key, |others| read(key, own, others)))?;
        }
        Ok(())
    }
}
