//! Operators that see their input in order, once all of it has come.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::marker::PhantomData;
use std::sync::Arc;

use either::Either;
use nutkin_plan::Role;

use super::groups::{Group, Groups};
use super::{ByRole, compare_keys, pass_through};
use crate::storage::{Sorter, Spool};
use crate::{
    Batch, Blueprint, BoxError, Collector, Data, Halt, KeySelector, Operator, Output, Record,
};

/// Sorts the records of each subtask by `key`.
pub fn sort_partition<T: Data, S: KeySelector<T, Key: Ord>>(key: Arc<S>) -> ByRole {
    struct Emit;

    impl<T: Record> Finish<T> for Emit {
        type Out = T;

        fn finish(
            &self,
            mut records: impl Iterator<Item = T>,
            out: &mut Output<T>,
        ) -> Result<(), Halt> {
            records.try_for_each(|record| out.emit(record))
        }
    }
    Box::new(move |role| match role {
        Role::Satisfied => pass_through::<T>(),
        _ => {
            let key = Arc::clone(&key);
            in_order(Some(move |a: &T, b: &T| compare_keys(&*key, a, b)), Arc::new(Emit))
        }
    })
}

/// Calls `reduce` with the records of each key, in the order of `within`. In any other role than
/// `Group` it does not sort, and so sees a subtask's records as they came.
pub fn group_reduce<T: Data, S: KeySelector<T, Key: Ord>, U: Record>(
    key: Arc<S>,
    within: impl Fn(&T, &T) -> Ordering + Send + Sync + 'static,
    reduce: impl Fn(&S::Key, Group<T>, &mut Collector<U>) -> Result<(), BoxError>
    + Send
    + Sync
    + 'static,
) -> ByRole {
    let (within, each_group) =
        (Arc::new(within), Arc::new(EachGroup(Arc::clone(&key), reduce, PhantomData)));
    Box::new(move |role| {
        let (key, within) = (Arc::clone(&key), Arc::clone(&within));
        let compare = move |a: &T, b: &T| compare_keys(&*key, a, b).then_with(|| within(a, b));
        in_order((role == Role::Group { sorts: true }).then_some(compare), Arc::clone(&each_group))
    })
}

/// What is done with the input in the end.
trait Finish<T>: Send + Sync + 'static {
    type Out: Record;

    fn finish(
        &self,
        records: impl Iterator<Item = T>,
        out: &mut Output<Self::Out>,
    ) -> Result<(), Halt>;
}

struct EachGroup<S, F, U>(Arc<S>, F, PhantomData<fn() -> U>);

impl<T, S: KeySelector<T>, U: Record, F> Finish<T> for EachGroup<S, F, U>
where
    F: Fn(&S::Key, Group<T>, &mut Collector<U>) -> Result<(), BoxError> + Send + Sync + 'static,
{
    type Out = U;

    fn finish(&self, records: impl Iterator<Item = T>, out: &mut Output<U>) -> Result<(), Halt> {
        let mut groups = Groups::new(records, &*self.0);
        while let Some(key) = groups.next_key() {
            out.context().check_running()?;
            let key = key.borrow();
            groups.with_group(key, |group| Ok(self.1(key, group, &mut Collector::new(out))?))?;
        }
        Ok(())
    }
}

fn in_order<T: Data, C>(compare: Option<C>, finish: Arc<impl Finish<T>>) -> Blueprint
where
    C: Fn(&T, &T) -> Ordering + Clone + Send + Sync + 'static,
{
    Blueprint::with_context(move |context| {
        let held = match compare.clone() {
            Some(compare) => Either::Left(Sorter::new(compare, context)),
            None => Either::Right(Spool::new(context)),
        };
        InOrder { held: Some(held), finish: Arc::clone(&finish) }
    })
}

struct InOrder<T, C, F> {
    held: Option<Either<Sorter<T, C>, Spool<T>>>,
    finish: Arc<F>,
}

impl<T: Data, C: Fn(&T, &T) -> Ordering + Clone + Sync + 'static, F: Finish<T>> Operator<T>
    for InOrder<T, C, F>
{
    type Out = F::Out;

    fn process(&mut self, batch: &mut Batch<T>, out: &mut Output<F::Out>) -> Result<(), Halt> {
        out.weigh_input(batch);
        Ok(match self.held.as_mut().expect("it has not finished") {
            Either::Left(sorter) => sorter.push(batch),
            Either::Right(spool) => spool.push(batch, out.context()),
        }?)
    }

    fn finish(&mut self, out: &mut Output<F::Out>) -> Result<(), Halt> {
        match self.held.take().expect("it finishes once") {
            Either::Left(sorter) => self.finish.finish(sorter.into_sorted()?, out),
            Either::Right(spool) => self.finish.finish(spool.into_reader(out.context()), out),
        }
    }
}
