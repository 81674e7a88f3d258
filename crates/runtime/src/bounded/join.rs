//! Matches one input with another that has been built.

use std::cmp::Ordering;
use std::marker::PhantomData;
use std::sync::Arc;

use nutkin_plan::{InputSide, JoinKind, Role};

use super::groups::{Group, Groups};
use super::handoff::Handoff;
use super::join_table::{Built, JoinTable, build, by_key};
use super::{ByRole, OrderedKey};
use crate::keyed::Probes;
use crate::storage::{Runs, Sorter, Spool};
use crate::{
    Batch, Blueprint, BoxError, Collector, Context, Data, Halt, KeySelector, Operator, Output,
    OwnedKey, Record,
};

/// A sort-merge join holds this many records of a key from each side at a time.
const BLOCK_RECORDS: usize = 256;

/// Emits `pair` of each two records with equal keys, and of each record without a partner that `kind`
/// keeps.
pub fn join<A: Data, B: Data, SA, SB, U: Record>(
    (first_key, second_key): (Arc<SA>, Arc<SB>),
    kind: JoinKind,
    pair: impl Fn(Option<&A>, Option<&B>) -> U + Send + Sync + 'static,
) -> ByRole
where
    SA: KeySelector<A, Key: OrderedKey>,
    SB: KeySelector<B, Key = SA::Key>,
{
    let (firsts, seconds, pair) = (Handoff::new(), Handoff::new(), Arc::new(pair));
    let [keeps_first, keeps_second] =
        [InputSide::First, InputSide::Second].map(|side| kind.keeps_unmatched(side));
    Box::new(move |role| {
        let pair = Arc::clone(&pair);
        match role {
            Role::Build { side: InputSide::First, sorts } => build(&first_key, sorts, &firsts),
            Role::Build { sorts, .. } => build(&second_key, sorts, &seconds),
            Role::Probe { built: InputSide::First } => {
                let pair = move |b: Option<&B>, a: Option<&A>| pair(a, b);
                probe(
                    &second_key,
                    &first_key,
                    &firsts,
                    Pairs {
                        pair,
                        keeps_probed: keeps_second,
                        keeps_built: keeps_first,
                        out: PhantomData,
                    },
                )
            }
            _ => {
                let pair = move |a: Option<&A>, b: Option<&B>| pair(a, b);
                probe(
                    &first_key,
                    &second_key,
                    &seconds,
                    Pairs {
                        pair,
                        keeps_probed: keeps_first,
                        keeps_built: keeps_second,
                        out: PhantomData,
                    },
                )
            }
        }
    })
}

/// Calls `reduce` with the records of both inputs for each key. The second input is built, by sorting.
pub fn co_group<A: Data, B: Data, SA, SB, U: Record, F>(
    (first_key, second_key): (Arc<SA>, Arc<SB>),
    reduce: F,
) -> ByRole
where
    SA: KeySelector<A, Key: OrderedKey>,
    SB: KeySelector<B, Key = SA::Key>,
    F: Fn(&SA::Key, Group<A>, Group<B>, &mut Collector<U>) -> Result<(), BoxError>
        + Send
        + Sync
        + 'static,
{
    let (seconds, reduce) = (Handoff::new(), Arc::new(reduce));
    Box::new(move |role| match role {
        Role::Build { .. } => build(&second_key, true, &seconds),
        _ => probe(&first_key, &second_key, &seconds, CoGroup(Arc::clone(&reduce), PhantomData)),
    })
}

/// What becomes of the probed records `P` and the built records `B` that have one key `K`.
trait Matcher<K: ?Sized, P, B>: Send + Sync + 'static {
    type Out: Record;

    fn groups(
        &self,
        key: &K,
        probed: Group<P>,
        built: Group<B>,
        out: &mut Output<Self::Out>,
    ) -> Result<(), Halt>;

    /// Two records, or one without a partner. Only what can use a table is asked.
    fn records(
        &self,
        probed: Option<&P>,
        built: Option<&B>,
        out: &mut Output<Self::Out>,
    ) -> Result<(), Halt>;

    /// Whether it wants to see built records without a partner.
    fn keeps_built(&self) -> bool;
}

struct CoGroup<F, U>(Arc<F>, PhantomData<fn() -> U>);

impl<K: ?Sized, P, B, U: Record, F> Matcher<K, P, B> for CoGroup<F, U>
where
    F: Fn(&K, Group<P>, Group<B>, &mut Collector<U>) -> Result<(), BoxError>
        + Send
        + Sync
        + 'static,
{
    type Out = U;

    fn groups(
        &self,
        key: &K,
        probed: Group<P>,
        built: Group<B>,
        out: &mut Output<U>,
    ) -> Result<(), Halt> {
        Ok(self.0(key, probed, built, &mut Collector::new(out))?)
    }

    fn records(&self, _: Option<&P>, _: Option<&B>, _: &mut Output<U>) -> Result<(), Halt> {
        unreachable!("a co-group always sorts")
    }

    fn keeps_built(&self) -> bool {
        true
    }
}

struct Pairs<F, U> {
    pair: F,
    keeps_probed: bool,
    keeps_built: bool,
    out: PhantomData<fn() -> U>,
}

impl<K: ?Sized, P, B: Data, U: Record, F> Matcher<K, P, B> for Pairs<F, U>
where
    F: Fn(Option<&P>, Option<&B>) -> U + Send + Sync + 'static,
{
    type Out = U;

    fn groups(
        &self,
        _: &K,
        probed: Group<P>,
        mut built: Group<B>,
        out: &mut Output<U>,
    ) -> Result<(), Halt> {
        let one = |probed: Option<&P>, built: Option<&B>, out: &mut _| {
            Matcher::<K, P, B>::records(self, probed, built, out)
        };
        let mut probed = probed.peekable();
        if probed.peek().is_none() {
            return built.try_for_each(|built| one(None, Some(&built), out));
        }
        let mut block = Batch::from(Vec::from_iter(built.by_ref().take(BLOCK_RECORDS)));
        if block.len() < BLOCK_RECORDS {
            return probed.try_for_each(|probed| match block.records() {
                [] => one(Some(&probed), None, out),
                block => block.iter().try_for_each(|built| one(Some(&probed), Some(built), out)),
            });
        }
        // A skewed key: its built records may not fit in memory, and are read once per probed block.
        let mut spool = Spool::new(out.context());
        while !block.is_empty() {
            spool.push(&mut block, out.context())?;
            block.extend(built.by_ref().take(BLOCK_RECORDS));
        }
        let spool = Arc::new(spool);
        while probed.peek().is_some() {
            let block: Vec<_> = probed.by_ref().take(BLOCK_RECORDS).collect();
            for built in Arc::clone(&spool).reader(out.context()) {
                block.iter().try_for_each(|probed| one(Some(probed), Some(&built), out))?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn records(
        &self,
        probed: Option<&P>,
        built: Option<&B>,
        out: &mut Output<U>,
    ) -> Result<(), Halt> {
        match (probed, built) {
            (_, None) if !self.keeps_probed => Ok(()),
            (None, _) if !self.keeps_built => Ok(()),
            _ => out.emit((self.pair)(probed, built)),
        }
    }

    fn keeps_built(&self) -> bool {
        self.keeps_built
    }
}

fn probe<P: Data, B: Data, SP, SB, M: Matcher<SP::Key, P, B>>(
    key: &Arc<SP>,
    built_key: &Arc<SB>,
    handoff: &Handoff<Built<OwnedKey<B, SB>, B>>,
    matcher: M,
) -> Blueprint
where
    SP: KeySelector<P, Key: OrderedKey>,
    SB: KeySelector<B, Key = SP::Key>,
{
    let (key, built_key, handoff, matcher) =
        (Arc::clone(key), Arc::clone(built_key), handoff.clone(), Arc::new(matcher));
    Blueprint::with_context(move |context: &Context| {
        let method = match handoff.get(context) {
            Built::Table(table) => {
                let matched =
                    vec![false; if matcher.keeps_built() { table.table.len() } else { 0 }];
                Method::Lookup { table, probes: Probes::default(), matched }
            }
            Built::Sorted(runs) => Method::Merge(runs, Sorter::new(by_key(&key), context)),
        };
        Probe {
            key: Arc::clone(&key),
            built_key: Arc::clone(&built_key),
            matcher: Arc::clone(&matcher),
            method: Some(method),
        }
    })
}

struct Probe<P, B, SP: KeySelector<P>, SB, M, C> {
    key: Arc<SP>,
    built_key: Arc<SB>,
    matcher: Arc<M>,
    method: Option<Method<OwnedKey<P, SP>, P, B, C>>,
}

enum Method<K, P, B, C> {
    /// `matched` says per entry whether it has had a partner, and is empty if that does not matter.
    Lookup {
        table: Arc<JoinTable<K, B>>,
        probes: Probes,
        matched: Vec<bool>,
    },
    Merge(Runs<B>, Sorter<P, C>),
}

impl<P: Data, B: Data, SP, SB, M, C> Operator<P> for Probe<P, B, SP, SB, M, C>
where
    SP: KeySelector<P, Key: OrderedKey>,
    SB: KeySelector<B, Key = SP::Key>,
    M: Matcher<SP::Key, P, B>,
    C: Fn(&P, &P) -> Ordering + Clone + Sync + 'static,
{
    type Out = M::Out;

    fn process(&mut self, batch: &mut Batch<P>, out: &mut Output<M::Out>) -> Result<(), Halt> {
        out.weigh_input(batch);
        let (built, probes, matched) = match self.method.as_mut().expect("it has not finished") {
            Method::Lookup { table, probes, matched } => (&**table, probes, matched),
            Method::Merge(_, sorter) => return Ok(sorter.push(batch)?),
        };
        let (key, matcher, records) = (&*self.key, &*self.matcher, batch.drain());
        built.table.prepare(probes, records.rest(), key);
        for (position, record) in records.rest().iter().enumerate() {
            built.look_ahead(probes, position);
            let Some((entry, matches)) =
                key.with_key(record, |key| built.table.get(probes, position, key))
            else {
                matcher.records(Some(record), None, out)?;
                continue;
            };
            if let Some(matched) = matched.get_mut(entry) {
                *matched = true;
            }
            built.each(matches, |partner| matcher.records(Some(record), Some(partner), out))?;
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Output<M::Out>) -> Result<(), Halt> {
        match self.method.take().expect("it finishes once") {
            Method::Lookup { table: built, matched, .. } => {
                let mut unmatched = matched.iter().enumerate().filter(|(_, matched)| !**matched);
                unmatched.try_for_each(|(entry, _)| {
                    built.each(&built.table.entry(entry).1, |record| {
                        self.matcher.records(None, Some(record), out)
                    })
                })
            }
            Method::Merge(runs, sorter) => {
                let built = Groups::new(
                    runs.merge(by_key(&self.built_key), out.context()),
                    &*self.built_key,
                );
                Groups::new(sorter.into_sorted()?, &*self.key).zip(built, |key, probed, built| {
                    out.context().check_running()?;
                    self.matcher.groups(key, probed, built, out)
                })
            }
        }
    }
}
