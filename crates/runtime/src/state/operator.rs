//! Runs a [`KeyedProcessFunction`].

use std::borrow::Borrow;
use std::sync::Arc;

use itertools::Itertools;

use super::TimeDomain::{Event, Processing};
use super::function::{Moment, Timers};
use super::{KeyContext, KeyedProcessFunction, States, TimeDomain, Timer, stored};
use crate::chain::Signal;
use crate::keyed::Table;
use crate::time::{Agenda, Alarm, AsAlarm, Due, NEVER, NO_TIME};
use crate::{
    Batch, BoxError, Collector, Context, Halt, KeySelector, Operator, Output, OwnedKey, Record,
    STRIDE, Snapshot, StateMeter, Timestamp,
};

/// When event time has ended, this many timers may fire that are later than any record, and four more
/// per record. Past that they are taken to go on for ever.
const LAST_TIMERS: u64 = 10_000_000;

const PROGRESS: &str = "(progress)";

#[derive(Default, serde::Serialize)]
pub(super) struct KeyRecord {
    pub(super) timers: [Timers; 2],
    /// How many of the key's states hold something.
    pub(super) filled: u32,
}

impl AsAlarm for KeyRecord {
    fn alarm(&self, domain: usize) -> Alarm {
        self.timers[domain].alarm
    }

    fn alarm_mut(&mut self, domain: usize) -> &mut Alarm {
        &mut self.timers[domain].alarm
    }
}

/// Runs a [`KeyedProcessFunction`].
pub struct KeyedProcess<T, S: KeySelector<T>, P> {
    key: Arc<S>,
    function: P,
    states: States,
    table: Table<OwnedKey<T, S>, KeyRecord>,
    agendas: [Agenda; 2],
    has_event_time: bool,
    clock: Timestamp,
    /// The highest timestamp of a record so far.
    latest: Timestamp,
    records: u64,
    last_timers: u64,
}

impl<T: Record, S: KeySelector<T>, P: KeyedProcessFunction<S::Key, T>> KeyedProcess<T, S, P> {
    /// Runs the function that `make` gives.
    pub fn new(key: Arc<S>, make: impl FnOnce(&mut States) -> P) -> Self {
        let mut states = States::new();
        Self {
            key,
            function: make(&mut states),
            states,
            table: Table::churning(),
            agendas: Default::default(),
            has_event_time: false,
            clock: Timestamp::MIN,
            latest: NO_TIME,
            records: 0,
            last_timers: 0,
        }
    }

    /// Runs `call` with the key of `entry` at hand. Then sets its alarms, or forgets it.
    #[inline(always)]
    fn with_key(
        &mut self,
        (hash, entry): (u32, usize),
        out: &mut Output<P::Out>,
        call: impl FnOnce(
            &mut P,
            &States,
            &mut KeyContext<S::Key>,
            &mut Output<P::Out>,
        ) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        let (scope, (key, KeyRecord { timers, filled })) =
            (&*self.states.scope, self.table.entry_mut(entry));
        let moment = Moment {
            timestamp: out.timestamp(),
            watermark: out.watermark,
            processing_time: self.clock,
            firing: None,
            has_ended: false,
        };
        scope.entry.set(Some(entry));
        scope.filled.set(*filled);
        scope.now[Event as usize].set(moment.timestamp.unwrap_or(self.latest));
        let mut context = KeyContext { key: key.borrow(), timers, moment };
        let called = call(&mut self.function, &self.states, &mut context, out);
        scope.entry.set(None);
        *filled = scope.filled.get();
        called?;

        for ((timers, agenda), expiry) in
            timers.iter_mut().zip(&mut self.agendas).zip(&scope.first_expiry)
        {
            match (timers.times.first(), expiry.replace(NEVER)) {
                (None, NEVER) => {}
                (first, expiry) => {
                    agenda.set(&mut timers.alarm, hash, first.map_or(expiry, |it| expiry.min(it.0)))
                }
            }
        }
        if !self.has_event_time
            && timers[Event as usize].times.first().is_some_and(|it| it.0 != NEVER)
        {
            return Err(without_timestamps("it sets an event-time timer").into());
        }
        if *filled == 0 && timers.iter().all(|it| it.times.is_empty()) {
            self.table.remove(hash, entry);
            self.states.columns.iter().for_each(|it| it.follow_removal(entry, self.table.len()));
        }
        Ok(())
    }

    /// Fires the timers, and drops the state, that are due by `until`.
    fn advance(
        &mut self,
        domain: TimeDomain,
        until: Timestamp,
        out: &mut Output<P::Out>,
    ) -> Result<(), Halt> {
        loop {
            let columns = &self.states.columns;
            let prefetch = |entry| columns.iter().for_each(|column| column.prefetch(entry));
            match self.agendas[domain as usize].next_due(
                until,
                &mut self.table,
                domain as usize,
                prefetch,
            ) {
                Some(due) => self.wake(domain, due, out)?,
                None => return Ok(()),
            }
        }
    }

    #[inline]
    fn wake(&mut self, domain: TimeDomain, due: Due, out: &mut Output<P::Out>) -> Result<(), Halt> {
        out.context().check_running()?;
        let timers = &mut self.table.value_mut(due.entry).timers[domain as usize].times;
        let timer = timers
            .pop_first_if(|time, ()| time <= due.time)
            .map(|(time, ())| Timer { time, domain });
        let has_ended = domain == Event && out.watermark == Timestamp::MAX;
        let is_hurried = domain == Processing && due.time > self.clock;
        if let Some(Timer { time, .. }) = timer {
            match domain {
                Event => out.stamp(if self.has_event_time { time } else { NO_TIME }),
                Processing => out.stamp_on_time(self.latest),
            }
            if has_ended && time > self.latest {
                self.count_last_timer()?;
            }
        }
        self.with_key((due.hash, due.entry), out, |function, states, context, out| {
            if let Some(timer) = timer {
                context.moment.has_ended = has_ended || is_hurried;
                context.moment.firing = (domain == Processing).then_some(timer.time);
                function.on_timer(timer, context, &mut Collector::new(out))?;
            }
            // The end of input says nothing of the time at which a later run goes on.
            let is_kept = has_ended
                && out.context().job.coordinator.is_some()
                && context.timers[Event as usize].times.is_empty();
            if !is_hurried && !is_kept {
                let expiring = states.columns.iter().filter(|it| it.expires_in() == Some(domain));
                expiring.for_each(|column| column.expire(domain, due.time));
            }
            Ok(())
        })
    }

    fn count_last_timer(&mut self) -> Result<(), BoxError> {
        self.last_timers += 1;
        if self.last_timers > LAST_TIMERS + 4 * self.records {
            let cause = "its input has ended, so all its timers fire at once, but they keep setting later ones\n\
                 help: set no further timer when `input_has_ended()`";
            return Err(cause.into());
        }
        Ok(())
    }

    fn look_at_clock(&mut self, out: &mut Output<P::Out>) -> Result<(), Halt> {
        self.clock = self.clock.max(out.context().processing_time());
        self.states.scope.now[Processing as usize].set(self.clock);
        self.advance(Processing, self.clock, out)
    }

    fn set_alarm(&mut self, context: &Context) {
        for (domain, agenda) in self.agendas.iter_mut().enumerate() {
            agenda.tidy(&self.table, domain);
        }
        self.agendas[Processing as usize].earliest().inspect(|&time| context.wake_at(time));
    }
}

fn without_timestamps(what: &str) -> BoxError {
    format!("{what}, but its input has no timestamps\nhelp: call `assign_timestamps` on the input")
        .into()
}

impl<T: Record, S: KeySelector<T>, P: KeyedProcessFunction<S::Key, T>> Operator<T>
    for KeyedProcess<T, S, P>
{
    type Out = P::Out;
    const KEEPS_WATERMARK: bool = true;

    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        self.has_event_time = context.timing().reads_time;
        self.function.open(context)?;
        let columns = &self.states.columns;
        if let Some(name) = columns.iter().map(|column| column.name()).duplicates().next() {
            return Err(format!("it has two states called {name:?}").into());
        }
        if let Some(it) =
            columns.iter().find(|it| it.expires_in() == Some(Event) && !self.has_event_time)
        {
            return Err(without_timestamps(&format!(
                "its state {:?} expires in event time",
                it.name()
            )));
        }
        for (latest, records) in context.restored_by_all(PROGRESS)? {
            (self.latest, self.records) = (self.latest.max(latest), self.records.max(records));
        }
        stored::restore(&mut self.table, &self.states, &mut self.agendas, context)?;
        if !self.has_event_time
            && self.agendas[Event as usize].earliest().is_some_and(|it| it != NEVER)
        {
            return Err(without_timestamps("it has stored event-time timers"));
        }
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        snapshot.hint(PROGRESS, Some((self.latest, self.records)))?;
        stored::snapshot(&self.table, &self.states, snapshot)
    }

    fn process(&mut self, batch: &mut Batch<T>, out: &mut Output<P::Out>) -> Result<(), Halt> {
        self.look_at_clock(out)?;
        let (key, copier) = (Arc::clone(&self.key), out.copier::<T>());
        self.records += batch.len() as u64;
        self.table.begin(batch.records(), &*key);
        let (mut records, times) = batch.drain_timed();
        out.stamp(NO_TIME);
        for position in 0..records.rest().len() {
            if let Some(entry) = self.table.upcoming_entry(position) {
                self.states.columns.iter().for_each(|column| column.prefetch(entry));
            }
            if let Some(&time) = times.get(position) {
                self.latest = self.latest.max(time);
                out.stamp(time);
            }
            let entry = key.with_key(&records.rest()[0], |key| self.table.enter(position, key));
            self.with_key(
                (self.table.hash_at(position), entry),
                out,
                |function, _, context, out| {
                    let original = copier.map(|copy| copy(&records.rest()[0]));
                    let processed =
                        function.process(records.take(), context, &mut Collector::new(out));
                    processed.or_else(|error| out.reject(original, position as u64 + 1, error))
                },
            )?;
            if position % STRIDE == 0 {
                out.context().check_running()?;
            }
        }
        if out.watermark == Timestamp::MAX {
            self.advance(Event, Timestamp::MAX, out)?;
        }
        self.set_alarm(out.context());
        Ok(())
    }

    fn observe(&mut self, signal: Signal, out: &mut Output<P::Out>) -> Result<(), Halt> {
        match signal {
            Signal::Tick => self.look_at_clock(out)?,
            Signal::Watermark(watermark) => {
                self.look_at_clock(out)?;
                self.advance(Event, watermark, out)?;
            }
            _ => return Ok(()),
        }
        self.set_alarm(out.context());
        Ok(())
    }

    fn measure(&self, meter: &mut StateMeter) {
        meter.rows(&self.table);
        self.states.columns.iter().for_each(|column| column.measure(meter));
    }

    fn finish(&mut self, out: &mut Output<P::Out>) -> Result<(), Halt> {
        self.look_at_clock(out)?;
        while self.agendas.iter().any(|agenda| agenda.earliest().is_some()) {
            // In this order, it does not matter how far the last watermark came.
            self.advance(Event, NEVER, out)?;
            self.advance(Processing, NEVER, out)?;
        }
        Ok(())
    }

    fn close(&mut self) -> Result<(), BoxError> {
        self.function.close()
    }
}
