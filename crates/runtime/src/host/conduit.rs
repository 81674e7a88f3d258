//! A bounded queue from many writers to one reader, either of which may be a subtask, a thread or a task.
//!
//! It is a buffer under a lock and not a channel, so that the reader takes all that has gathered in one
//! swap, and an end can carry an error.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use event_listener::{Event, EventListener, Listener};
use parking_lot::Mutex;

use crate::{BoxError, Poll};

pub(super) struct Conduit<T> {
    state: Mutex<State<T>>,
    has_room: Event,
}

struct State<T> {
    records: VecDeque<T>,
    capacity: usize,
    /// How many records the reader has had.
    taken: u64,
    /// How many it has left behind, once it has gone.
    dropped: Option<u64>,
    /// How many of those that it has had have gone on to its owner.
    delivered: u64,
    /// The reader, while it waits.
    reader: Option<Waker>,
    is_closed: bool,
    /// What the reader is told after the last record.
    failure: Option<BoxError>,
}

/// The conduit takes no more records.
pub(super) struct Closed;

impl<T> Conduit<T> {
    pub(super) fn new(capacity: usize) -> Arc<Self> {
        let state = State {
            records: VecDeque::new(),
            capacity: capacity.max(1),
            taken: 0,
            dropped: None,
            delivered: 0,
            reader: None,
            is_closed: false,
            failure: None,
        };
        Arc::new(Self { state: Mutex::new(state), has_room: Event::new() })
    }

    /// Lets `put` add records. It is told how many there is room for, which may be none.
    #[inline]
    pub(super) fn offer<R>(
        &self,
        put: impl FnOnce(&mut VecDeque<T>, usize) -> R,
    ) -> Result<R, Closed> {
        let mut state = self.state.lock();
        if state.is_closed {
            return Err(Closed);
        }
        let room = state.capacity.saturating_sub(state.records.len());
        let result = put(&mut state.records, room);
        if state.reader.is_some() && !state.records.is_empty() {
            let reader = state.reader.take();
            drop(state);
            reader.into_iter().for_each(Waker::wake);
        }
        Ok(result)
    }

    /// What to wait on, unless the conduit has room or is closed.
    pub(super) fn while_full(&self) -> Option<EventListener> {
        let state = self.state.lock();
        (!state.is_closed && state.records.len() >= state.capacity).then(|| self.has_room.listen())
    }

    pub(super) fn wait_while_full(&self) {
        while let Some(listener) = self.while_full() {
            listener.wait();
        }
    }

    /// Takes no more records. The reader still gets those that are in it, and then `failure`. Only the
    /// first call counts.
    pub(super) fn close(&self, failure: Option<BoxError>) {
        let mut state = self.state.lock();
        if !std::mem::replace(&mut state.is_closed, true) {
            state.failure = failure;
            let reader = state.reader.take();
            drop(state);
            reader.into_iter().for_each(Waker::wake);
            self.has_room.notify(usize::MAX);
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.state.lock().is_closed
    }

    pub(super) fn taken(&self) -> u64 {
        self.state.lock().taken
    }

    /// How many records have been added.
    pub(super) fn accepted(&self) -> u64 {
        let state = self.state.lock();
        state.taken + state.records.len() as u64 + state.dropped.unwrap_or(0)
    }

    /// The reader has passed on all that it has taken.
    pub(super) fn note_delivery(&self) {
        let mut state = self.state.lock();
        state.delivered = state.taken;
    }

    pub(super) fn delivered(&self) -> u64 {
        self.state.lock().delivered
    }

    pub(super) fn has_reader(&self) -> bool {
        self.state.lock().dropped.is_none()
    }

    pub(super) fn set_capacity(&self, capacity: usize) {
        if std::mem::replace(&mut self.state.lock().capacity, capacity) < capacity {
            self.has_room.notify(usize::MAX);
        }
    }

    /// Moves up to `room` records to `into`, which is empty. If there are none yet, `waker` is woken later.
    pub(super) fn take(
        &self,
        into: &mut Vec<T>,
        room: usize,
        waker: &Waker,
    ) -> Result<Poll, BoxError> {
        let mut state = self.state.lock();
        if state.records.is_empty() && state.is_closed {
            return state.failure.take().map_or(Ok(Poll::Finished), Err);
        }
        if state.records.is_empty() {
            state.reader = Some(waker.clone());
            return Ok(Poll::Pending);
        }
        let was_full = state.records.len() >= state.capacity;
        if state.records.len() <= room {
            *into = std::mem::replace(&mut state.records, std::mem::take(into).into()).into();
        } else {
            into.extend(state.records.drain(..room));
        }
        state.taken += into.len() as u64;
        drop(state);
        if was_full {
            self.has_room.notify(usize::MAX);
        }
        Ok(Poll::More)
    }
}

/// The reading end. Dropping it closes the conduit, and drops what is in it.
pub(super) struct Reader<T>(pub(super) Arc<Conduit<T>>);

impl<T> Drop for Reader<T> {
    fn drop(&mut self) {
        self.0.close(None);
        let mut state = self.0.state.lock();
        let unread = std::mem::take(&mut state.records);
        state.dropped = Some(unread.len() as u64);
        drop((state, unread));
    }
}
