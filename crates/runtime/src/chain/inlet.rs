//! Where batches from an inbox get their type back.

use std::any::Any;
use std::time::Instant;

use either::Either;
use nutkin_plan::InputSide;

use super::{Consumer, Output, Signal};
use crate::time::NO_TIME;
use crate::{Batch, Halt, Record};

/// The first operator of a chain, as its inbox sees it.
pub(crate) trait Inlet: Any {
    /// Takes the records out of a `Batch` of the type of `side`. Returns how many records the next
    /// batch should hold at most.
    fn deliver(&mut self, side: InputSide, batch: &mut dyn Any) -> Result<usize, Halt>;

    fn signal(&mut self, signal: Signal) -> Result<(), Halt>;
}

impl<T: Record> Inlet for Box<dyn Consumer<T>> {
    fn deliver(&mut self, _: InputSide, batch: &mut dyn Any) -> Result<usize, Halt> {
        self.push(typed(batch))?;
        Ok(self.room())
    }

    fn signal(&mut self, signal: Signal) -> Result<(), Halt> {
        (**self).signal(signal)
    }
}

/// Merges two inputs into one of `Either`, so that every operator can be a two-input operator.
pub(crate) struct TwoInputs<A, B> {
    merged: Output<Either<A, B>>,
}

impl<A, B> TwoInputs<A, B> {
    pub(crate) fn new(merged: Output<Either<A, B>>) -> Self {
        Self { merged }
    }
}

impl<A: Record, B: Record> TwoInputs<A, B> {
    fn merge<T>(
        &mut self,
        batch: &mut Batch<T>,
        tag: impl Fn(T) -> Either<A, B>,
    ) -> Result<(), Halt> {
        self.merged.begin(Instant::now());
        let (records, times) = batch.drain_timed();
        self.merged.stamp(NO_TIME);
        for (position, record) in records.into_records().enumerate() {
            self.merged.stamp_like(times, position);
            self.merged.emit(tag(record))?;
        }
        batch.clear();
        self.merged.send_pending()
    }
}

impl<A: Record, B: Record> Inlet for TwoInputs<A, B> {
    fn deliver(&mut self, side: InputSide, batch: &mut dyn Any) -> Result<usize, Halt> {
        match side {
            InputSide::Second => self.merge(typed(batch), Either::Right)?,
            _ => self.merge(typed(batch), Either::Left)?,
        }
        Ok(self.merged.room())
    }

    fn signal(&mut self, signal: Signal) -> Result<(), Halt> {
        self.merged.signal(signal)
    }
}

fn typed<T: Record>(batch: &mut dyn Any) -> &mut Batch<T> {
    batch.downcast_mut().expect("both ends of an edge have one record type")
}
