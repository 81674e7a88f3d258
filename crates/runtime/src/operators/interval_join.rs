//! Joins the records of two streams that are near each other in time.

use std::ops::RangeInclusive;
use std::sync::Arc;

use either::Either;

use crate::chain::Signal;
use crate::checkpoint::{Items, VALUES};
use crate::keyed::{SmallMap, Table};
use crate::time::{Agenda, Alarmed, Due, checked};
use crate::{
    Batch, BoxError, Context, Halt, KeySelector, Operator, Output, OutputTag, OwnedKey, Record,
    Snapshot, State, StateMeter, Timestamp,
};

/// What a program has said about an interval join.
pub struct IntervalJoinSpec<A, B, S, F> {
    /// Gives the key of either input.
    pub key: S,
    /// How much later than a first record its partner from the second input may be.
    pub bounds: RangeInclusive<i64>,
    /// Gives the result, if any, of a pair, or of a record that has found no partner.
    pub join: F,
    /// Where late records go.
    pub late: Option<OutputTag<Either<A, B>>>,
}

/// The records of one key and input by timestamp and order of arrival, and whether each has a partner.
type Buffer<T> = SmallMap<(Timestamp, u64), (T, bool)>;

#[derive(serde::Serialize)]
struct Buffers<A, B>(Buffer<A>, Buffer<B>);

impl<A, B> Default for Buffers<A, B> {
    fn default() -> Self {
        Self(Buffer::default(), Buffer::default())
    }
}

/// A key's alarm, and its [`Buffers`].
type Stored<A, B> = (Timestamp, StoredBuffer<A>, StoredBuffer<B>);
type StoredBuffer<T> = Vec<((Timestamp, u64), (T, bool))>;

type ByKey<A, B, S> = Table<OwnedKey<Either<A, B>, S>, Alarmed<Buffers<A, B>>>;

/// Keeps each record until the watermark has passed all its possible partners.
pub struct IntervalJoin<A, B, S: KeySelector<Either<A, B>>, F> {
    spec: Arc<IntervalJoinSpec<A, B, S, F>>,
    table: ByKey<A, B, S>,
    agenda: Agenda,
    arrivals: u64,
}

/// When a record goes whose partners are up to `bounds` later. One at the watermark is not late yet.
fn deadline(time: Timestamp, bounds: &RangeInclusive<i64>) -> Timestamp {
    time + bounds.end().max(&0) + 1
}

/// Emits `join` of each partner of a record at `time`, and says whether there was one.
fn pair_up<P, U: Record>(
    (time, bounds): (Timestamp, &RangeInclusive<i64>),
    partners: &mut Buffer<P>,
    out: &mut Output<U>,
    join: impl Fn(&P) -> Result<Option<U>, BoxError>,
) -> Result<bool, Halt> {
    let (mut has_partner, near) =
        (false, (time + bounds.start(), 0)..=(time + bounds.end(), u64::MAX));
    for ((its_time, _), (partner, is_paired)) in partners.range(near) {
        (has_partner, *is_paired) = (true, true);
        out.stamp(time.max(its_time));
        join(partner)?.map_or(Ok(()), |joined| out.emit(joined))?;
    }
    Ok(has_partner)
}

/// Drops the records that are due by `time`, and gives when the next is.
fn expire<T, U: Record>(
    (time, bounds): (Timestamp, &RangeInclusive<i64>),
    buffer: &mut Buffer<T>,
    out: &mut Output<U>,
    alone: impl Fn(&T) -> Result<Option<U>, BoxError>,
) -> Result<Option<Timestamp>, Halt> {
    while let Some((_, (record, is_paired))) =
        buffer.pop_first_if(|at, _| deadline(at.0, bounds) <= time)
    {
        if !is_paired && let Some(joined) = alone(&record)? {
            out.stamp(time);
            out.emit(joined)?;
        }
    }
    Ok(buffer.first().map(|(at, _)| deadline(at.0, bounds)))
}

impl<A: State, B: State, U: Record, S: KeySelector<Either<A, B>>, F> IntervalJoin<A, B, S, F>
where
    F: Fn(Option<&A>, Option<&B>) -> Result<Option<U>, BoxError>,
{
    /// Joins as `spec` says.
    pub fn new(spec: Arc<IntervalJoinSpec<A, B, S, F>>) -> Self {
        Self { spec, table: Table::churning(), agenda: Agenda::default(), arrivals: 0 }
    }

    fn settings(&self) -> String {
        format!("bounds of {:?} ms", self.spec.bounds)
    }

    /// The bounds as each input sees them.
    fn bounds(&self) -> [RangeInclusive<i64>; 2] {
        let bounds = &self.spec.bounds;
        [bounds.clone(), -bounds.end()..=-bounds.start()]
    }

    fn advance(&mut self, out: &mut Output<U>) -> Result<(), Halt> {
        let (join, [forward, back]) = (&self.spec.join, self.bounds());
        while let Some(Due { time, hash, entry }) =
            self.agenda.next_due(out.watermark, &mut self.table, 0, drop)
        {
            out.context().check_running()?;
            let Alarmed { value: Buffers(first, second), alarm } = self.table.value_mut(entry);
            let first = expire((time, &forward), first, out, |a| join(Some(a), None))?;
            let second = expire((time, &back), second, out, |b| join(None, Some(b)))?;
            match first.into_iter().chain(second).min() {
                Some(next) => self.agenda.set(alarm, hash, next),
                None => self.table.remove(hash, entry),
            }
        }
        Ok(())
    }
}

impl<A: State, B: State, U: Record, S, F> Operator<Either<A, B>> for IntervalJoin<A, B, S, F>
where
    S: KeySelector<Either<A, B>>,
    F: Fn(Option<&A>, Option<&B>) -> Result<Option<U>, BoxError> + 'static,
{
    type Out = U;
    const KEEPS_WATERMARK: bool = true;

    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        context.restore_keyed(VALUES, &self.settings(), |_, entries| {
            self.table.load(entries, |hash, (alarm, first, second): Stored<A, B>| {
                let arrivals = first.iter().map(|it| it.0.1).chain(second.iter().map(|it| it.0.1));
                self.arrivals = arrivals.fold(self.arrivals, |next, arrival| next.max(arrival + 1));
                self.agenda.alarmed(
                    Buffers(Buffer::from_iter(first), Buffer::from_iter(second)),
                    hash,
                    alarm,
                )
            })
        })
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        let entries =
            self.table.iter().map(|(key, Alarmed { value: Buffers(first, second), alarm })| {
                (key, (alarm.time(), Items(|| first.iter()), Items(|| second.iter())))
            });
        snapshot.keyed::<_, Stored<A, B>>(VALUES, &self.settings(), entries)
    }

    fn process(
        &mut self,
        batch: &mut Batch<Either<A, B>>,
        out: &mut Output<U>,
    ) -> Result<(), Halt> {
        let (IntervalJoinSpec { key, join, late, .. }, [forward, back]) =
            (&*self.spec, self.bounds());
        self.table.begin(batch.records(), key);
        let (records, times) = batch.drain_timed();
        for (position, (record, &time)) in records.into_records().zip(times).enumerate() {
            out.context().check_running()?;
            if checked(time)? < out.watermark {
                out.leave_out_late(*late, 1, record, time)?;
                continue;
            }
            let entry = key.with_key(&record, |key| self.table.enter(position, key));
            let (hash, at) = (self.table.hash_at(position), (time, self.arrivals));
            let Alarmed { value: Buffers(first, second), alarm } = self.table.value_mut(entry);
            self.arrivals += 1;
            self.agenda.set(
                alarm,
                hash,
                deadline(time, if record.is_left() { &forward } else { &back }),
            );
            match record {
                Either::Left(a) => {
                    let is_paired =
                        pair_up((time, &forward), second, out, |b| join(Some(&a), Some(b)))?;
                    first.insert(at, (a, is_paired));
                }
                Either::Right(b) => {
                    let is_paired =
                        pair_up((time, &back), first, out, |a| join(Some(a), Some(&b)))?;
                    second.insert(at, (b, is_paired));
                }
            }
        }
        Ok(())
    }

    fn observe(&mut self, signal: Signal, out: &mut Output<U>) -> Result<(), Halt> {
        if matches!(signal, Signal::Watermark(_)) { self.advance(out) } else { Ok(()) }
    }

    fn measure(&self, meter: &mut StateMeter) {
        meter.rows(&self.table);
    }

    fn finish(&mut self, out: &mut Output<U>) -> Result<(), Halt> {
        self.advance(out)
    }
}
