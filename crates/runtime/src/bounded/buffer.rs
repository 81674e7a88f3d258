//! Stores a data set, and emits it later.

use std::convert::Infallible;
use std::sync::Arc;
use std::task::Waker;

use super::handoff::Handoff;
use crate::storage::{Reader, Reservation, Spool, heap_bytes};
use crate::{
    Batch, Blueprint, BoxError, Context, Data, Halt, Operator, Output, Poll, Record, Source,
    SourceReader,
};

pub(super) type Spools<T> = Handoff<Arc<Spool<T>>>;

/// A node that stores its input, and one that emits it.
pub fn buffer<T: Data>() -> [Blueprint; 2] {
    let spools = Spools::<T>::new();
    [store(&spools), replay(&spools)]
}

pub(super) fn store<T: Data>(spools: &Spools<T>) -> Blueprint {
    let spools = spools.clone();
    Blueprint::with_context(move |context| Store::new(&spools, context))
}

pub(super) fn replay<T: Data>(spools: &Spools<T>) -> Blueprint {
    Blueprint::source(Replay(spools.clone()))
}

pub(super) struct Store<T> {
    spool: Option<Spool<T>>,
    spools: Spools<T>,
}

impl<T: Data> Store<T> {
    pub(super) fn new(spools: &Spools<T>, context: &Context) -> Self {
        Self { spool: Some(Spool::new(context)), spools: spools.clone() }
    }
}

impl<T: Data> Operator<T> for Store<T> {
    type Out = Infallible;

    fn process(&mut self, batch: &mut Batch<T>, out: &mut Output<Infallible>) -> Result<(), Halt> {
        out.weigh_input(batch);
        Ok(self.spool.as_mut().expect("it has not finished").push(batch, out.context())?)
    }

    fn finish(&mut self, out: &mut Output<Infallible>) -> Result<(), Halt> {
        self.spools.put(out.context(), Arc::new(self.spool.take().expect("it finishes once")));
        Ok(())
    }
}

struct Replay<T>(Spools<T>);

impl<T: Data> Source for Replay<T> {
    type Reader = Replaying<T>;

    fn reader(&self, context: &Context, _: Waker) -> Result<Replaying<T>, BoxError> {
        Ok(Replaying(self.0.get(context).reader(context)))
    }
}

struct Replaying<T>(Reader<T>);

impl<T: Data> SourceReader for Replaying<T> {
    type Record = T;

    fn poll(&mut self, batch: &mut Batch<T>, room: usize) -> Result<Poll, BoxError> {
        self.0.fill(batch, room);
        Ok(if batch.is_empty() { Poll::Finished } else { Poll::More })
    }
}

/// A node that passes its records on as they are.
pub fn pass_through<T: Record>() -> Blueprint {
    struct PassThrough;

    impl<T: Record> Operator<T> for PassThrough {
        type Out = T;
        const PASSES_BATCHES: bool = true;

        fn process(&mut self, batch: &mut Batch<T>, out: &mut Output<T>) -> Result<(), Halt> {
            out.push(batch)
        }
    }
    Blueprint::one_input::<T, _>(|| PassThrough)
}

/// A node that gathers a data set for [`Context::broadcast_set`]. Functions see it as a slice, so it
/// counts against the budget but cannot spill.
pub fn broadcast_set<T: Data>(name: String) -> Blueprint {
    struct Gather<T>(String, Vec<T>);

    impl<T: Data> Operator<T> for Gather<T> {
        type Out = Infallible;

        fn process(
            &mut self,
            batch: &mut Batch<T>,
            _: &mut Output<Infallible>,
        ) -> Result<(), Halt> {
            self.1.append(&mut batch.records);
            Ok(())
        }

        fn finish(&mut self, out: &mut Output<Infallible>) -> Result<(), Halt> {
            let (records, context) = (std::mem::take(&mut self.1), out.context());
            let mut reservation = Reservation::new(context);
            reservation.hold(size_of_val(&records[..]) + heap_bytes(&records));
            let set = (std::mem::take(&mut self.0), Arc::new(records) as _, reservation);
            context.job.broadcast_sets.lock().insert(context.node, set);
            Ok(())
        }
    }
    Blueprint::one_input(move || Gather::<T>(name.clone(), Vec::new()))
}
