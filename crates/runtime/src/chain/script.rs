//! A source that a test drives step by step, and a sink that it can look into.

use std::convert::Infallible;
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender};
use parking_lot::Mutex;

use super::{Head, Output, Signal};
use crate::blueprint::Built;
use crate::time::NO_TIME;
use crate::{Batch, Blueprint, Halt, Operator, Poll, Record, Timestamp};

/// One step of a [`Script`].
pub enum Cue<T> {
    /// A record with its timestamp.
    Record(T, Timestamp),
    /// A watermark. One that does not advance is ignored.
    Watermark(Timestamp),
    /// The input is idle until its next record or watermark.
    Idle,
    /// A marker, which [`JobHandle::settle`](crate::JobHandle::settle) can wait for.
    Marker,
    /// The end of input.
    End,
}

/// Feeds a source of one subtask, which makes its own timestamps and watermarks.
pub struct Script<T> {
    cues: Sender<Cue<T>>,
    waker: Arc<Mutex<Waker>>,
}

impl<T: Record> Script<T> {
    /// A script, and its source.
    pub fn new() -> (Self, Blueprint) {
        let (cues, unread) = crossbeam_channel::unbounded();
        let waker = Arc::new(Mutex::new(Waker::noop().clone()));
        let script = Self { cues, waker: Arc::clone(&waker) };
        let blueprint = Blueprint::from_fn(move |context, readers| {
            waker.lock().clone_from(context.waker());
            let out = readers.into_output(&context);
            Ok(Built::Source(Box::new(Player { cues: unread.clone(), out, is_idle: false })))
        });
        (script, blueprint)
    }

    /// Queues a step.
    pub fn cue(&self, cue: Cue<T>) {
        // A job that has ended tells why through its handle.
        let _ = self.cues.send(cue);
        self.waker.lock().wake_by_ref();
    }
}

impl<T> Clone for Script<T> {
    fn clone(&self) -> Self {
        Self { cues: self.cues.clone(), waker: Arc::clone(&self.waker) }
    }
}

struct Player<T> {
    cues: Receiver<Cue<T>>,
    out: Output<T>,
    is_idle: bool,
}

impl<T: Record> Player<T> {
    fn set_idle(&mut self, is_idle: bool) -> Result<(), Halt> {
        let has_changed = std::mem::replace(&mut self.is_idle, is_idle) != is_idle;
        if has_changed { self.out.signal(Signal::Idle(is_idle)) } else { Ok(()) }
    }
}

impl<T: Record> Head for Player<T> {
    fn step(&mut self) -> Result<Poll, Halt> {
        let Ok(cue) = self.cues.try_recv() else { return Ok(Poll::Pending) };
        self.out.begin(Instant::now());
        match cue {
            Cue::Watermark(_) | Cue::Idle if !self.out.context().timing().emits_time => {}
            Cue::Record(record, time) => {
                self.set_idle(false)?;
                self.out.stamp(time);
                self.out.emit(record)?;
                self.out.send_pending()?;
                let sent = self.out.take_sent();
                self.out.context().counters().records_out.add(sent as u64);
            }
            Cue::Watermark(watermark) if watermark > self.out.watermark => {
                self.set_idle(false)?;
                self.out.watermark = watermark;
                self.out.signal(Signal::Watermark(watermark))?;
            }
            Cue::Watermark(_) => {}
            Cue::Idle => self.set_idle(true)?,
            Cue::Marker => {
                let context = self.out.context().clone();
                if context.timing().emits_splits {
                    self.out.signal(context.progress(0, true))?;
                }
                context.pass_marker(|signal| self.out.signal(signal))?;
            }
            Cue::End => return Ok(Poll::Finished),
        }
        Ok(Poll::More)
    }

    fn signal(&mut self, signal: Signal) -> Result<(), Halt> {
        self.out.signal(signal)
    }
}

/// What a [`Recorder`] has seen.
pub struct Recording<T> {
    /// The records, with their timestamps.
    pub records: Vec<(T, Option<Timestamp>)>,
    /// The last watermark.
    pub watermark: Option<Timestamp>,
}

impl<T> Default for Recording<T> {
    fn default() -> Self {
        Self { records: Vec::new(), watermark: None }
    }
}

/// Notes records and watermarks as they come.
pub struct Recorder<T>(pub Arc<Mutex<Recording<T>>>);

impl<T: Record> Operator<T> for Recorder<T> {
    type Out = Infallible;

    fn process(&mut self, batch: &mut Batch<T>, _: &mut Output<Infallible>) -> Result<(), Halt> {
        let (records, times) = batch.drain_timed();
        let times = (0..).map(|position| times.get(position).copied().filter(|&it| it != NO_TIME));
        self.0.lock().records.extend(records.into_records().zip(times));
        Ok(())
    }

    fn observe(&mut self, signal: Signal, _: &mut Output<Infallible>) -> Result<(), Halt> {
        if let Signal::Watermark(watermark) = signal {
            self.0.lock().watermark = Some(watermark);
        }
        Ok(())
    }
}
