//! Session windows.

use std::sync::Arc;

use super::operator::Store;
use super::restore::Restore;
use super::{Firing, Window, WindowFunction, WindowSpec};
use crate::checkpoint::Items;
use crate::keyed::{SmallMap, Table};
use crate::time::{Agenda, Alarmed, Due, checked, clamped};
use crate::{
    Batch, BoxError, Halt, KeySelector, Output, OwnedKey, Record, STRIDE, Snapshot, StateMeter,
    Timestamp,
};

/// The end and the pane of each session of a key, by its start. No two touch.
type KeySessions<P> = SmallMap<Timestamp, (Timestamp, P)>;

/// A key's alarm, and its sessions.
type Stored<P> = (Timestamp, Vec<(Timestamp, (Timestamp, P))>);

const SESSIONS: &str = "sessions";

pub(super) struct Sessions<T, S: KeySelector<T>, F: WindowFunction<OwnedKey<T, S>, T>> {
    spec: Arc<WindowSpec<T, S, F>>,
    gap: i64,
    lateness: i64,
    time: Timestamp,
    table: Table<OwnedKey<T, S>, Alarmed<KeySessions<F::Pane>>>,
    agenda: Agenda,
}

impl<T: Record, S: KeySelector<T>, F: WindowFunction<OwnedKey<T, S>, T>> Sessions<T, S, F> {
    pub(super) fn new(spec: Arc<WindowSpec<T, S, F>>, gap: i64, lateness: i64) -> Self {
        let (table, agenda) = (Table::churning(), Agenda::default());
        Self { spec, gap, lateness, time: clamped(Timestamp::MIN), table, agenda }
    }

    /// Takes a record that opens a session, extends one backwards, or comes behind the watermark.
    #[inline(never)]
    fn add_rarely(&mut self, record: T, due: Due, out: &mut Output<F::Out>) -> Result<(), Halt> {
        let (Due { time, hash, entry }, spec) = (due, &*self.spec);
        let (key, Alarmed { value: sessions, alarm }) = self.table.entry_mut(entry);
        let mut window = Window { start: time, end: time + self.gap };
        let mut merged = None;
        // A record is as long as the shortest session, so it touches at most two.
        while let Some((start, _)) = sessions.floor(time + self.gap).filter(|(_, it)| it.0 >= time)
        {
            let (end, mut pane) = sessions.remove(start).expect("it was just found");
            if let Some(later) = merged {
                spec.function.merge(&mut pane, later)?;
            }
            window = Window { start: window.start.min(start), end: window.end.max(end) };
            merged = Some(pane);
        }
        let pane = match merged {
            Some(mut pane) => spec.function.add(&mut pane, record).map(|()| pane)?,
            None if window.end - 1 + self.lateness > self.time => spec.function.first(record)?,
            None => {
                if sessions.is_empty() {
                    self.table.remove(hash, entry);
                }
                return spec.leave_out(record, time, out);
            }
        };
        let is_due = window.end - 1 <= self.time;
        if is_due {
            spec.fire((key.clone(), pane.clone()), window, Firing::Late, out)?;
        }
        sessions.insert(window.start, (window.end, pane));
        self.agenda.set(alarm, hash, window.end - 1 + if is_due { self.lateness } else { 0 });
        Ok(())
    }

    fn wake(
        &mut self,
        Due { time, hash, entry }: Due,
        out: &mut Output<F::Out>,
    ) -> Result<(), Halt> {
        let (key, Alarmed { value: sessions, alarm }) = self.table.entry_mut(entry);
        let fire = |start, end, pane, out: &mut _| {
            self.spec.fire((key.clone(), pane), Window { start, end }, Firing::OnTime, out)
        };
        let is_over = |_, (end, _): &(Timestamp, _)| end - 1 + self.lateness <= time;
        if let Some((start, (end, pane))) = sessions.pop_first_if(is_over)
            && self.lateness == 0
        {
            fire(start, end, pane, out)?;
        }
        let Some(mut next) = sessions.first().map(|(_, (end, _))| end - 1 + self.lateness) else {
            self.table.remove(hash, entry);
            return Ok(());
        };
        if self.lateness > 0 {
            let from = sessions.floor(time).map_or(time, |(start, _)| start);
            for (start, (end, pane)) in sessions.range(from..=Timestamp::MAX).take(2) {
                if *end - 1 == time {
                    fire(start, *end, pane.clone(), out)?;
                } else if *end - 1 > time {
                    next = next.min(*end - 1);
                }
            }
        }
        self.agenda.set(alarm, hash, next);
        Ok(())
    }
}

impl<T: Record, S: KeySelector<T>, F: WindowFunction<OwnedKey<T, S>, T>> Store
    for Sessions<T, S, F>
{
    type In = T;
    type Out = F::Out;

    fn add(&mut self, batch: &mut Batch<T>, out: &mut Output<F::Out>) -> Result<(), Halt> {
        let spec = Arc::clone(&self.spec);
        let (key, function) = (&*spec.key, &spec.function);
        self.table.begin(batch.records(), key);
        let (mut records, times) = batch.drain_timed();
        for (position, &time) in times.iter().enumerate() {
            let own_end = checked(time)? + self.gap;
            let entry = key.with_key(&records.rest()[0], |key| self.table.enter(position, key));
            match self.table.value_mut(entry).value.floor(own_end) {
                // The alarm of a session that has not fired rings by its old end, which is soon enough.
                Some((start, (end, pane)))
                    if start <= time && time <= *end && *end - 1 > self.time =>
                {
                    *end = own_end.max(*end);
                    function.add(pane, records.take())?;
                }
                _ => {
                    let hash = self.table.hash_at(position);
                    self.add_rarely(records.take(), Due { time, hash, entry }, out)?;
                }
            }
            if position % STRIDE == 0 {
                out.context().check_running()?;
            }
        }
        self.agenda.tidy(&self.table, 0);
        Ok(())
    }

    fn advance(&mut self, time: Timestamp, out: &mut Output<F::Out>) -> Result<(), Halt> {
        self.time = time;
        while let Some(due) = self.agenda.next_due(time, &mut self.table, 0, drop) {
            self.wake(due, out)?;
        }
        Ok(())
    }

    fn measure(&self, meter: &mut StateMeter) {
        meter.rows(&self.table);
    }

    fn snapshot(&self, settings: &str, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        let entries =
            self.table.iter().map(|(key, it)| (key, (it.alarm.time(), Items(|| it.value.iter()))));
        snapshot.keyed::<_, Stored<F::Pane>>(SESSIONS, settings, entries)
    }

    fn restore(restore: &mut Restore<Self>) -> Result<(), BoxError> {
        restore.keyed(SESSIONS, |Self { table, agenda, .. }, entries| {
            table.load(entries, |hash, (alarm, sessions): Stored<F::Pane>| {
                agenda.alarmed(sessions.into_iter().collect(), hash, alarm)
            })
        })
    }

    fn next_due(&self) -> Option<Timestamp> {
        self.agenda.earliest()
    }

    fn preview(&mut self, time: Timestamp, out: &mut Output<F::Out>) -> Result<(), Halt> {
        for entry in 0..self.table.len() {
            let (key, sessions) = self.table.entry_mut(entry);
            for (start, (end, pane)) in sessions.value.range(Timestamp::MIN..=time) {
                if *end - 1 > self.time {
                    let window = Window { start, end: *end };
                    self.spec.fire((key.clone(), pane.clone()), window, Firing::Early, out)?;
                }
            }
        }
        Ok(())
    }
}
