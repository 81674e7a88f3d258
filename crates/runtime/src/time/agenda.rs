//! Wakes the keys of a table in the order of time.
//!
//! Each key has one alarm, for the first thing that is due in it. The queue holds the key's hash, so it
//! copies no key and does not care that entries move. An alarm is never put off: it rings early, and
//! its owner sets the next. So a timeout that each record renews costs the queue nothing.

use std::hash::Hash;

use super::Timestamp;
use super::wheel::Wheel;
use crate::keyed::Table;

/// How many alarms ahead the slots of a key are fetched. Its entry is fetched at half that.
const LOOKAHEAD: usize = 32;

/// When the agenda will next wake a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub(crate) struct Alarm(Timestamp);

/// An alarm for the very first time rings a millisecond later, which no watermark can tell.
const UNSET: Alarm = Alarm(Timestamp::MIN);

impl Default for Alarm {
    fn default() -> Self {
        UNSET
    }
}

impl Alarm {
    pub(crate) fn time(self) -> Timestamp {
        self.0
    }
}

/// A key whose alarm has rung, and is no longer set.
pub(crate) struct Due {
    pub(crate) time: Timestamp,
    pub(crate) hash: u32,
    pub(crate) entry: usize,
}

#[derive(Default)]
pub(crate) struct Agenda(Wheel);

impl Agenda {
    /// Makes the alarm of the key with this hash ring at `time` or before.
    #[inline]
    pub(crate) fn set(&mut self, alarm: &mut Alarm, hash: u32, time: Timestamp) {
        let time = time.max(UNSET.0 + 1);
        if *alarm == UNSET || time < alarm.0 {
            *alarm = Alarm(time);
            self.0.push((time, hash));
        }
    }

    /// A restored value, whose alarm rings at `time`.
    pub(crate) fn alarmed<V>(&mut self, value: V, hash: u32, time: Timestamp) -> Alarmed<V> {
        let mut alarm = UNSET;
        self.set(&mut alarm, hash, time);
        Alarmed { value, alarm }
    }

    /// The next key that is due by `until`. `prefetch` is told of entries that will soon be.
    #[inline]
    pub(crate) fn next_due<K: Hash + Eq, V: AsAlarm>(
        &mut self,
        until: Timestamp,
        table: &mut Table<K, V>,
        which: usize,
        prefetch: impl Fn(usize),
    ) -> Option<Due> {
        loop {
            let (time, hash) = self.0.pop(until)?;
            if table.is_large() {
                self.0.ahead(LOOKAHEAD).inspect(|&hash| table.prefetch_slots(hash));
                let soon = self.0.ahead(LOOKAHEAD / 2).and_then(|hash| table.prefetch_entry(hash));
                soon.map(&prefetch);
            }
            if let Some(entry) = table.probe_by(hash, |(_, it)| it.alarm(which) == Alarm(time)) {
                *table.value_mut(entry).alarm_mut(which) = UNSET;
                return Some(Due { time, hash, entry });
            }
        }
    }

    /// No alarm rings before this.
    pub(crate) fn earliest(&self) -> Option<Timestamp> {
        self.0.earliest()
    }

    /// Forgets the alarms of keys that are gone, if they are most of the queue.
    pub(crate) fn tidy<K: Hash + Eq, V: AsAlarm>(&mut self, table: &Table<K, V>, which: usize) {
        if self.0.len() > 2 * table.len() + (1 << 16) {
            self.0 = Wheel::default();
            for (key, value) in table.iter().filter(|(_, value)| value.alarm(which) != UNSET) {
                self.0.push((value.alarm(which).0, table.hash(key)));
            }
        }
    }
}

/// The value of a key, with an alarm for each of its table's agendas.
pub(crate) trait AsAlarm {
    fn alarm(&self, which: usize) -> Alarm;
    fn alarm_mut(&mut self, which: usize) -> &mut Alarm;
}

/// A value with one alarm.
#[derive(Clone, Default, serde::Serialize)]
pub(crate) struct Alarmed<V> {
    pub(crate) value: V,
    pub(crate) alarm: Alarm,
}

impl<V> AsAlarm for Alarmed<V> {
    fn alarm(&self, _: usize) -> Alarm {
        self.alarm
    }

    fn alarm_mut(&mut self, _: usize) -> &mut Alarm {
        &mut self.alarm
    }
}
