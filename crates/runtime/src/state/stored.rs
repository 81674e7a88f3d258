//! The timers and states of a keyed process function in a checkpoint.

use std::cell::RefCell;
use std::hash::Hash;

use bytes::Bytes;
use serde::{Serialize, Serializer, ser};

use super::column::AnyColumn;
use super::operator::KeyRecord;
use super::{States, TimeDomain};
use crate::checkpoint::Items;
use crate::keyed::Table;
use crate::operators::PairKey;
use crate::time::{Agenda, NEVER};
use crate::{BoxError, Context, Snapshot, State, Timestamp};

const TIMERS: &str = "(timers)";

/// By time domain.
type StoredTimers = [Vec<Timestamp>; 2];

/// Stored expiries mean nothing in another domain.
fn settings(column: &dyn AnyColumn) -> &'static str {
    match column.expires_in() {
        None => "no time to live",
        Some(TimeDomain::Event) => "a time to live in event time",
        Some(TimeDomain::Processing) => "a time to live in processing time",
    }
}

/// A cell as bytes, since its column knows only its type, and the operator only the key's.
struct Packed<'a> {
    column: &'a dyn AnyColumn,
    entry: usize,
    buffer: &'a RefCell<Vec<u8>>,
}

impl Serialize for Packed<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut buffer = self.buffer.borrow_mut();
        buffer.clear();
        self.column.pack(self.entry, &mut buffer).map_err(ser::Error::custom)?;
        serializer.serialize_bytes(&buffer)
    }
}

pub(super) fn snapshot<K: State>(
    table: &Table<K, KeyRecord>,
    states: &States,
    snapshot: &mut Snapshot,
) -> Result<(), BoxError> {
    let timed =
        table.iter().filter(|(_, record)| record.timers.iter().any(|it| !it.times.is_empty()));
    let timed = timed.map(|(key, record)| {
        (key, record.timers.each_ref().map(|timers| Items(|| timers.times.iter().map(|it| it.0))))
    });
    snapshot.keyed::<K, StoredTimers>(TIMERS, "", timed)?;
    states.columns.iter().try_for_each(|column| {
        let (column, buffer) = (&**column, &RefCell::default());
        let filled = table.iter().enumerate().filter(|(entry, _)| column.is_filled(*entry));
        let cells = filled.map(|(entry, (key, _))| (key, Packed { column, entry, buffer }));
        snapshot.keyed_as::<K, Bytes>(column.name(), settings(column), column.shape(), cells)
    })
}

pub(super) fn restore<K: State + Clone + Hash + Eq>(
    table: &mut Table<K, KeyRecord>,
    states: &States,
    agendas: &mut [Agenda; 2],
    context: &Context,
) -> Result<(), BoxError> {
    context.restore_keyed(TIMERS, "", |_, entries| {
        table.load(entries, |hash, stored: StoredTimers| {
            let mut record = KeyRecord::default();
            for ((timers, times), agenda) in record.timers.iter_mut().zip(stored).zip(&mut *agendas)
            {
                times.first().inspect(|&&first| agenda.set(&mut timers.alarm, hash, first));
                timers.times = times.into_iter().map(|time| (time, ())).collect();
            }
            record
        })
    })?;
    let scope = &states.scope;
    for column in &states.columns {
        let load = |_, cells: Vec<(K, Bytes)>| {
            table.begin(&cells, &PairKey);
            for (position, (key, bytes)) in cells.iter().enumerate() {
                let (hash, entry) = (table.hash_at(position), table.enter(position, key));
                let record = table.value_mut(entry);
                scope.entry.set(Some(entry));
                scope.filled.set(record.filled);
                column.unpack(bytes)?;
                if let Some(domain) = column.expires_in() {
                    column.expire(domain, Timestamp::MIN);
                    let (domain, expiry) =
                        (domain as usize, scope.first_expiry[domain as usize].replace(NEVER));
                    if expiry != NEVER {
                        agendas[domain].set(&mut record.timers[domain].alarm, hash, expiry);
                    }
                }
                record.filled = scope.filled.get();
            }
            Ok(())
        };
        context.restore_keyed_as(column.name(), settings(&**column), column.shape().0, load)?;
    }
    scope.entry.set(None);
    Ok(())
}
