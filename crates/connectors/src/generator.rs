//! A source that makes a record of each index.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::task::Waker;

use nutkin_runtime::{
    Batch, BoxError, Context, Poll, Record, Replay, Snapshot, Source, SourceReader, SplitEvent,
    vectorized,
};

use crate::memory::poll_in_strides;
use crate::shares::{Lot, Stretch, Unread};

/// A record for each index of a range.
pub struct Generator<F> {
    indices: Range<u64>,
    function: Arc<F>,
}

impl<F> Generator<F> {
    /// Emits `function` of each of `indices`.
    pub fn new(indices: Range<u64>, function: F) -> Self {
        Self { indices, function: Arc::new(function) }
    }
}

fn settings(indices: &Range<u64>) -> String {
    format!("the indices {indices:?}")
}

impl<T: Record, F: Fn(u64) -> T + Send + Sync + 'static> Source for Generator<F> {
    type Reader = GeneratorReader<F>;

    fn replay(&self) -> Replay {
        Replay::Always
    }

    fn reader(&self, context: &Context, _: Waker) -> Result<Self::Reader, BoxError> {
        let (all, function) = (self.indices.clone(), Arc::clone(&self.function));
        let unread = Unread::restore(&settings(&all), context)?;
        let new = unread.0.is_empty().then(|| Stretch { input: 0, range: all.clone() });
        let lot = |stretch: Stretch| {
            let length = stretch.range.end.checked_sub(stretch.range.start)?;
            Some(Lot { stretch, length, is_divisible: true })
        };
        let splits: VecDeque<_> =
            (0..).zip(unread.deal(new, lot, context).into_iter().map(|it| it.range)).collect();
        let events = splits.iter().skip(1).map(|it| SplitEvent::Open(it.0)).collect();
        Ok(GeneratorReader { all, function, splits, events, context: context.clone() })
    }
}

/// Generates one subtask's part of the range.
pub struct GeneratorReader<F> {
    all: Range<u64>,
    function: Arc<F>,
    /// There are several after a change of parallelism. They take turns, because each may be endless.
    splits: VecDeque<(u64, Range<u64>)>,
    events: VecDeque<SplitEvent>,
    context: Context,
}

impl<T: Record, F: Fn(u64) -> T + 'static> SourceReader for GeneratorReader<F> {
    type Record = T;

    fn poll(&mut self, batch: &mut Batch<T>, room: usize) -> Result<Poll, BoxError> {
        let Some((split, Range { start, end })) = self.splits.pop_front() else {
            return Ok(Poll::Finished);
        };
        let (function, context) = (&*self.function, &self.context);
        let poll = vectorized::<T, _, _>(
            batch,
            #[inline(always)]
            |batch| {
                poll_in_strides(
                    batch,
                    room,
                    context,
                    #[inline(always)]
                    |batch, count| {
                        let next = start + batch.len() as u64;
                        batch.extend(
                            (next..end.min(next.saturating_add(count as u64))).map(function),
                        );
                    },
                )
            },
        )?;
        let next = self.splits.front().map(|it| SplitEvent::Read(it.0));
        self.events.extend(next);
        if poll == Poll::More {
            self.splits.push_back((split, start + batch.len() as u64..end));
        } else if next.is_some() {
            self.events.push_back(SplitEvent::Close(split));
        }
        Ok(if next.is_some() { Poll::More } else { poll })
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        let unread = self.splits.iter().map(|it| Stretch { input: 0, range: it.1.clone() });
        Unread::keep(&settings(&self.all), unread, snapshot)
    }

    fn split_event(&mut self) -> Option<SplitEvent> {
        self.events.pop_front()
    }
}
