//! Operators whose records are Arrow batches.

use std::marker::PhantomData;
use std::sync::Arc;

use nutkin::{Batch, Halt, Record};
use nutkin_runtime::{Operator, Output, Signal};

use crate::error::{Result, failure, invalid};
use crate::rows::Changes;

pub(crate) trait BatchFunction: 'static {
    type Out: Record;

    /// Takes a batch that has rows.
    fn process(&mut self, changes: Changes, out: &mut Emitter<Self::Out>) -> Result<()>;

    /// Sees each signal before it is passed on, the end too.
    fn observe(&mut self, _signal: Signal, _out: &mut Emitter<Self::Out>) -> Result<()> {
        Ok(())
    }
}

pub(crate) struct Stateless<F, T>(pub(crate) Arc<F>, pub(crate) PhantomData<fn() -> T>);

impl<T: Record, F: Fn(Changes, &mut Emitter<T>) -> Result<()> + 'static> BatchFunction
    for Stateless<F, T>
{
    type Out = T;

    fn process(&mut self, changes: Changes, out: &mut Emitter<T>) -> Result<()> {
        self.0(changes, out)
    }
}

/// Takes what a function makes of a batch.
pub(crate) struct Emitter<'a, T> {
    out: &'a mut Output<T>,
    halt: Option<Halt>,
}

impl<T: Record> Emitter<'_, T> {
    fn lend(
        out: &mut Output<T>,
        work: impl FnOnce(&mut Emitter<T>) -> Result<()>,
    ) -> Result<(), Halt> {
        let mut emitter = Emitter { out, halt: None };
        work(&mut emitter).map_err(|error| emitter.halt.unwrap_or_else(|| failure(error).into()))
    }

    #[inline]
    pub(crate) fn emit(&mut self, record: T) -> Result<()> {
        self.out.emit(record).map_err(|halt| {
            self.halt = Some(halt);
            invalid("the job has stopped")
        })
    }

    #[inline]
    pub(crate) fn stamp(&mut self, time: i64) {
        self.out.stamp(time);
    }

    pub(crate) fn parallelism(&self) -> usize {
        self.out.context().parallelism()
    }
}

pub(crate) struct ByBatch<F>(pub(crate) F);

impl<F: BatchFunction> Operator<Changes> for ByBatch<F> {
    type Out = F::Out;

    fn process(
        &mut self,
        batch: &mut Batch<Changes>,
        out: &mut Output<F::Out>,
    ) -> Result<(), Halt> {
        for changes in batch.take_all().filter(|it| it.len() > 0) {
            out.context().counter(crate::ROWS_IN).add(changes.len() as u64);
            Emitter::lend(out, |out| self.0.process(changes, out))?;
        }
        Ok(())
    }

    fn observe(&mut self, signal: Signal, out: &mut Output<F::Out>) -> Result<(), Halt> {
        Emitter::lend(out, |out| self.0.observe(signal, out))
    }

    fn finish(&mut self, out: &mut Output<F::Out>) -> Result<(), Halt> {
        self.observe(Signal::End, out)
    }
}
