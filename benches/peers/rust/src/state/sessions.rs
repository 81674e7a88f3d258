//! `q11`: the sessions of each key, as `(key, count, start)` at the time of their end.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::hash_map::Entry;

use ahash::AHashMap;
use peers::timed::SESSION_GAP;

use super::Windows;

#[derive(Clone, Copy)]
struct Session {
    start: u64,
    end: u64,
    count: u64,
}

#[derive(Clone, Default)]
pub struct Sessions {
    /// Each key's sessions, oldest first.
    open: AHashMap<u64, Vec<Session>>,
    /// When to look at a key again. A timer is moved when it rings, not each time a session grows.
    timers: BinaryHeap<Reverse<(u64, u64)>>,
}

impl Windows for Sessions {
    type In = u64;
    type Out = (u64, u64, u64);

    #[inline]
    fn add(&mut self, time: u64, key: u64) {
        let (sessions, end) = (self.open.entry(key).or_default(), time + SESSION_GAP);
        let at = sessions.iter().take_while(|session| session.end < time).count();
        let Some(session) = sessions.get_mut(at).filter(|session| session.start <= end) else {
            sessions.insert(at, Session { start: time, end, count: 1 });
            return self.timers.push(Reverse((end, key)));
        };
        session.start = session.start.min(time);
        session.end = session.end.max(end);
        session.count += 1;
        // The record may bridge the gap to the next session.
        if sessions.get(at + 1).is_some_and(|next| next.start <= end) {
            let next = sessions.remove(at + 1);
            sessions[at].end = next.end;
            sessions[at].count += next.count;
        }
    }

    fn advance(&mut self, watermark: u64, mut emit: impl FnMut(u64, Self::Out)) {
        while let Some(&Reverse((_, key))) = self.timers.peek().filter(|due| due.0.0 < watermark) {
            self.timers.pop();
            let Entry::Occupied(mut sessions) = self.open.entry(key) else { continue };
            for ended in sessions.get_mut().extract_if(.., |session| session.end < watermark) {
                emit(ended.end, (key, ended.count, ended.start));
            }
            match sessions.get().first() {
                Some(next) => self.timers.push(Reverse((next.end, key))),
                None => drop(sessions.remove()),
            }
        }
    }
}
