//! One output with several readers.

use super::{Consumer, Signal};
use crate::{Batch, Halt};

/// Gives the last branch the records, and each of the others a copy.
pub(crate) struct Fork<T> {
    branches: Vec<Box<dyn Consumer<T>>>,
    copy: Batch<T>,
}

impl<T> Fork<T> {
    pub(crate) fn new(branches: Vec<Box<dyn Consumer<T>>>) -> Self {
        Self { branches, copy: Batch::default() }
    }
}

impl<T: Clone> Consumer<T> for Fork<T> {
    fn push(&mut self, batch: &mut Batch<T>) -> Result<(), Halt> {
        let (last, others) = self.branches.split_last_mut().expect("a fork has branches");
        for branch in others {
            self.copy.extend_from(batch, 0..batch.len());
            branch.push(&mut self.copy)?;
        }
        last.push(batch)
    }

    fn room(&self) -> usize {
        self.branches.iter().map(|branch| branch.room()).fold(usize::MAX, usize::min)
    }

    fn signal(&mut self, signal: Signal) -> Result<(), Halt> {
        self.branches.iter_mut().try_for_each(|branch| branch.signal(signal))
    }
}
