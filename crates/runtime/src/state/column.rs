//! Where each state keeps a cell per key.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;

use super::TimeDomain;
use crate::checkpoint::{EQUAL_KEYS, Read, Shape, pack, shape_of, unpack};
use crate::keyed::{Entries, prefetch};
use crate::time::{NEVER, millis};
use crate::{BoxError, State, StateMeter, Timestamp};

/// How long a value, or each item of a list or a map, is kept after it was last written.
///
/// ```
/// # use nutkin_runtime::state::{States, TimeToLive, ValueState};
/// # use std::time::Duration;
/// fn last_login(states: &mut States) -> ValueState<String> {
///     states.value("last login").with_time_to_live(TimeToLive::event_time(Duration::from_hours(24)))
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct TimeToLive {
    domain: TimeDomain,
    millis: i64,
}

impl TimeToLive {
    /// Until the job's clock is `span` past the time of writing.
    pub fn processing_time(span: Duration) -> Self {
        Self { domain: TimeDomain::Processing, millis: millis(span) }
    }

    /// Until the watermark is `span` past the timestamp of the record or timer that wrote it.
    pub fn event_time(span: Duration) -> Self {
        Self { domain: TimeDomain::Event, millis: millis(span) }
    }
}

/// The key at hand, which the operator and all the handles share.
pub(super) struct Scope {
    pub(super) entry: Cell<Option<usize>>,
    /// How many of its cells are filled.
    pub(super) filled: Cell<u32>,
    /// Per time domain, the present, and the first expiry of what this call has written.
    pub(super) now: [Cell<Timestamp>; 2],
    pub(super) first_expiry: [Cell<Timestamp>; 2],
}

/// What a cell holds. A cell is empty rather than holding nothing.
pub(super) trait Contents: State {
    /// Drops what expires by `time`. Gives when the next of the rest does, or `None` if none is left.
    fn expire(&mut self, time: Timestamp) -> Option<Timestamp>;
}

pub(super) struct Column<V> {
    name: String,
    scope: Rc<Scope>,
    time_to_live: Cell<Option<TimeToLive>>,
    /// By the number of the key's entry. It ends at or after the last filled cell.
    cells: RefCell<Entries<Option<V>>>,
}

impl<V: Contents> Column<V> {
    pub(super) fn set_time_to_live(&self, time_to_live: TimeToLive) {
        self.time_to_live.set(Some(time_to_live));
    }

    #[inline]
    fn entry(&self) -> usize {
        self.scope.entry.get().unwrap_or_else(|| {
            panic!(
                "the state {:?} is used outside `process` and `on_timer`, where there is no key",
                self.name
            )
        })
    }

    #[inline]
    pub(super) fn read<R>(&self, read: impl FnOnce(Option<&V>) -> R) -> R {
        read(self.cells.borrow().get(self.entry()).and_then(Option::as_ref))
    }

    #[inline]
    pub(super) fn edit<R>(&self, edit: impl FnOnce(&mut Option<V>) -> R) -> R {
        let (entry, cells, mut beyond) = (self.entry(), &mut *self.cells.borrow_mut(), None);
        let cell = cells.get_mut(entry).unwrap_or(&mut beyond);
        let was_filled = cell.is_some();
        let result = edit(cell);
        let filled = &self.scope.filled;
        filled.set(filled.get() + u32::from(cell.is_some()) - u32::from(was_filled));
        if beyond.is_some() {
            (cells.len()..entry).for_each(|_| cells.push(None));
            cells.push(beyond);
        }
        result
    }

    /// The expiry of something that is written now. It is never before `previous`, so that a
    /// collection expires from its front.
    #[inline]
    pub(super) fn expiry(&self, previous: Option<Timestamp>) -> Timestamp {
        let Some(TimeToLive { domain, millis }) = self.time_to_live.get() else { return NEVER };
        let expiry = self.scope.now[domain as usize].get().saturating_add(millis);
        let expiry = previous.map_or(expiry, |previous| previous.max(expiry));
        self.scope.first_expiry[domain as usize].update(|first| first.min(expiry));
        expiry
    }
}

/// What the operator does with a [`Column`], whatever its type.
pub(super) trait AnyColumn {
    fn name(&self) -> &str;
    fn expires_in(&self) -> Option<TimeDomain>;
    /// Drops what expires by `time` of the key at hand, and notes the next expiry in the scope.
    fn expire(&self, domain: TimeDomain, time: Timestamp);
    /// The table has removed `entry`, whose cell is empty, and moved `last` into its place.
    fn follow_removal(&self, entry: usize, last: usize);
    fn prefetch(&self, entry: usize);
    fn measure(&self, meter: &mut StateMeter);
    /// The type of its cells, and what reads one.
    fn shape(&self) -> (Shape, Read<Bytes>);
    fn is_filled(&self, entry: usize) -> bool;
    fn pack(&self, entry: usize, out: &mut Vec<u8>) -> Result<(), BoxError>;
    /// Fills the cell of the key at hand.
    fn unpack(&self, bytes: &[u8]) -> Result<(), BoxError>;
}

impl<V: Contents> AnyColumn for Column<V> {
    fn name(&self) -> &str {
        &self.name
    }

    fn expires_in(&self) -> Option<TimeDomain> {
        self.time_to_live.get().map(|it| it.domain)
    }

    fn expire(&self, domain: TimeDomain, time: Timestamp) {
        self.edit(|cell| match cell.as_mut().and_then(|contents| contents.expire(time)) {
            Some(next) => self.scope.first_expiry[domain as usize].update(|first| first.min(next)),
            None => *cell = None,
        });
    }

    fn follow_removal(&self, entry: usize, last: usize) {
        let mut cells = self.cells.borrow_mut();
        if cells.len() > last {
            cells.swap_remove(entry);
        }
    }

    fn measure(&self, meter: &mut StateMeter) {
        let cells = self.cells.borrow();
        meter.parts(cells.len(), cells.sample());
    }

    fn prefetch(&self, entry: usize) {
        self.cells.borrow().get(entry).inspect(|cell| prefetch(*cell));
    }

    fn shape(&self) -> (Shape, Read<Bytes>) {
        (shape_of::<V>(), |bytes| unpack::<V>(bytes).map(drop))
    }

    fn is_filled(&self, entry: usize) -> bool {
        self.cells.borrow().get(entry).is_some_and(Option::is_some)
    }

    fn pack(&self, entry: usize, out: &mut Vec<u8>) -> Result<(), BoxError> {
        pack(&self.cells.borrow()[entry], out)
    }

    fn unpack(&self, bytes: &[u8]) -> Result<(), BoxError> {
        let contents = unpack(bytes)?;
        self.edit(|cell| cell.replace(contents)).map_or(Ok(()), |_| Err(EQUAL_KEYS.into()))
    }
}

/// Declares the states of a [`KeyedProcessFunction`](super::KeyedProcessFunction), each under a name of
/// its own. A state's handle always reaches the value of the key at hand.
///
/// ```
/// # use nutkin_runtime::state::{ListState, States, ValueState};
/// struct Basket { owner: ValueState<String>, items: ListState<u64> }
///
/// fn basket(states: &mut States) -> Basket {
///     Basket { owner: states.value("owner"), items: states.list("items") }
/// }
/// ```
pub struct States {
    pub(super) scope: Rc<Scope>,
    pub(super) columns: Vec<Rc<dyn AnyColumn>>,
}

impl States {
    pub(super) fn new() -> Self {
        let scope = Scope {
            entry: Cell::new(None),
            filled: Cell::new(0),
            now: [Timestamp::MIN; 2].map(Cell::new),
            first_expiry: [NEVER; 2].map(Cell::new),
        };
        Self { scope: Rc::new(scope), columns: Vec::new() }
    }

    pub(super) fn column<V: Contents>(&mut self, name: &str) -> Rc<Column<V>> {
        let column = Rc::new(Column {
            name: name.to_owned(),
            scope: Rc::clone(&self.scope),
            time_to_live: Cell::new(None),
            cells: RefCell::new(Entries::new()),
        });
        self.columns.push(Rc::clone(&column) as _);
        column
    }
}
