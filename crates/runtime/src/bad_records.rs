//! What becomes of a record that cannot be parsed, or for which a function fails.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use nutkin_plan::{BadRecords, DEAD_LETTERS};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::drain::Drain;
use crate::{BoxError, Context, Halt, Output, OutputTag, Record, Timestamp};

/// A record that could not be parsed, or for which a function failed.
///
/// ```
/// # use nutkin_runtime::DeadLetter;
/// fn describe(letter: DeadLetter<String>) -> String {
///     format!("{}: {} in {:?}", letter.position, letter.error, letter.original)
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeadLetter<T> {
    /// The function's input, or the text that a source could not parse.
    pub original: T,
    /// The error, with its causes.
    pub error: String,
    /// Where it was: a file and a line, or its number among the records of a subtask.
    pub position: String,
}

/// A line of a split that was [registered](Context::register_split). The default is no place.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    /// The split's number.
    pub split: u32,
    /// From 0 at the start of the split.
    pub line: u32,
}

/// An endless job forgets older splits, whose lines are then named by their number in a subtask.
const KNOWN_SPLITS: usize = 1 << 14;

type Describe = dyn Fn(u64) -> String + Send + Sync;

/// The splits of a job whose lines know their [`Place`].
#[derive(Default)]
pub(crate) struct Places(Mutex<BTreeMap<u32, Arc<Describe>>>);

/// A function's error, with what could be noted of the record before the function took it.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct AboutRecord {
    /// Where it was read.
    pub place: Place,
    /// It, or its start.
    pub excerpt: Option<String>,
    /// The function's own error.
    pub cause: BoxError,
}

/// An error on its way to a [`Failure`](crate::Failure) that has a position.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub(crate) struct Positioned {
    pub(crate) position: String,
    pub(crate) cause: BoxError,
}

impl Context {
    /// For a source: reports a record that it cannot read, such as one at `orders.csv, line 7`.
    ///
    /// It gives the error to return from `poll`, unless the program skips bad records or reads them as
    /// dead letters. The functions are called only if their text is needed.
    pub fn bad_record(
        &self,
        original: impl FnOnce() -> String,
        position: impl FnOnce() -> String,
        error: impl Into<BoxError>,
    ) -> Result<(), BoxError> {
        let letter =
            self.judge(position, error.into()).map_err(|Positioned { position, cause }| {
                io::Error::new(io::ErrorKind::InvalidData, format!("{position}: {cause}"))
            })?;
        if let Some((position, error)) = letter {
            self.counters().dead_letters.lock().push(DeadLetter {
                original: original(),
                error,
                position,
            });
        }
        Ok(())
    }

    /// Gives a number for the [`Place`]s of a split, whose lines `describe` names.
    #[doc(hidden)]
    pub fn register_split(&self, describe: impl Fn(u64) -> String + Send + Sync + 'static) -> u32 {
        // No two jobs share a number, because a line can outlive its job and enter another.
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let split = NEXT.fetch_add(1, Relaxed) % u32::MAX + 1;
        let mut places = self.job.places.0.lock();
        places.insert(split, Arc::new(describe));
        if places.len() > KNOWN_SPLITS {
            places.pop_first();
        }
        split
    }

    /// Applies the operator's policy. Gives the position and the error for a dead letter, if one is due.
    fn judge(
        &self,
        position: impl FnOnce() -> String,
        cause: BoxError,
    ) -> Result<Option<(String, String)>, Positioned> {
        let policy = self.stream_node().bad_records;
        if policy == BadRecords::Fail {
            return Err(Positioned { position: position(), cause });
        }
        let (count, is_letter) =
            (self.counters().bad.add_notably(1), policy == BadRecords::DeadLetter);
        if count.is_none() && !is_letter {
            return Ok(None);
        }
        let causes =
            std::iter::successors(Some(&*cause as &dyn std::error::Error), |it| it.source());
        let (position, error) = (position(), itertools::join(causes, ": "));
        if let Some(count) = count {
            tracing::warn!(
                operator = self.operator_name(),
                count,
                position,
                error,
                "bad records are left out"
            );
        }
        Ok(is_letter.then_some((position, error)))
    }
}

impl<U: Record> Output<U> {
    /// Calls `function` on each record, and deals with its errors by the operator's policy.
    #[inline(always)]
    pub(crate) fn attempt_each<T: Record>(
        &mut self,
        (records, times): (Drain<T>, &[Timestamp]),
        mut function: impl FnMut(T, &mut Self) -> Result<Result<(), BoxError>, Halt>,
    ) -> Result<(), Halt> {
        let (context, copier, mut position) = (self.context().clone(), self.copier::<T>(), 0);
        records.try_each(&context, |record| {
            self.stamp_like(times, position);
            position += 1;
            let original = copier.map(|copy| copy(&record));
            function(record, self)?.or_else(|error| self.reject(original, position as u64, error))
        })
    }

    /// Deals with the failure of this record of the batch at hand, from 1.
    #[cold]
    pub(crate) fn reject<T: Record>(
        &mut self,
        original: Option<T>,
        in_batch: u64,
        error: BoxError,
    ) -> Result<(), Halt> {
        self.reject_nth(original, self.context().counters().records_in.get() + in_batch, error)
    }

    /// Deals with the failure of this record of the subtask, from 1.
    pub(crate) fn reject_nth<T: Record>(
        &mut self,
        original: Option<T>,
        nth: u64,
        error: BoxError,
    ) -> Result<(), Halt> {
        let unseen = |cause| AboutRecord { place: Place::default(), excerpt: None, cause };
        let AboutRecord { place, excerpt, cause } = error.downcast().map_or_else(unseen, |it| *it);
        let context = self.context();
        let position = || {
            let split = context.job.places.0.lock().get(&place.split).cloned();
            let position = split
                .map_or_else(|| format!("record {nth}"), |describe| describe(place.line.into()));
            excerpt.map_or_else(|| position.clone(), |excerpt| format!("{position} ({excerpt})"))
        };
        match context.judge(position, cause).map_err(|it| Halt::Failed(it.into()))?.zip(original) {
            Some(((position, error), original)) => self
                .emit_aside(OutputTag::new(DEAD_LETTERS), DeadLetter { original, error, position }),
            None => Ok(()),
        }
    }

    /// Sends what a source's reader has reported, and says whether there was anything.
    pub(crate) fn send_reported_letters(&mut self) -> Result<bool, Halt> {
        if self.context().stream_node().bad_records != BadRecords::DeadLetter {
            return Ok(false);
        }
        let letters = std::mem::take(&mut *self.context().counters().dead_letters.lock());
        let has_letters = !letters.is_empty();
        letters
            .into_iter()
            .try_for_each(|letter| self.emit_aside(OutputTag::new(DEAD_LETTERS), letter))?;
        Ok(has_letters)
    }
}
