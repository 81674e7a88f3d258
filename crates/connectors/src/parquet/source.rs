//! Deals the row groups of Parquet files to subtasks.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::task::Waker;

use nutkin_runtime::{
    Batch, BoxError, Context, Poll, Replay, Snapshot, Source, SourceReader, SplitEvent,
};

use super::decode::Decode;
use super::file::{self, OpenSplit, Split};
use crate::paths::{self, InputFile};
use crate::resume;
use crate::sequence::SplitSequence;
use crate::shares::{Lot, Stretch};

/// Reads a Parquet file, a folder or a glob. Each subtask takes consecutive row groups, with about
/// an equal share of the rows.
pub struct ParquetSource<T> {
    name: PathBuf,
    survey: Arc<Survey>,
    decoder: Arc<T>,
}

#[derive(Default)]
struct Survey {
    files: Vec<InputFile>,
    /// Per file, the row at which each row group starts, and the number of rows.
    bounds: Vec<Vec<u64>>,
}

impl Survey {
    fn of(name: &std::path::Path) -> Result<Self, BoxError> {
        let files = paths::expand(name)?;
        let bounds = files.iter().map(|input| {
            if input.stamp.is_none() {
                return Err(file::invalid(
                    &input.path,
                    "Parquet cannot come from a pipe or a device",
                ));
            }
            let ends = file::group_rows(&input.path)?.into_iter().scan(0, |end, rows| {
                *end += rows;
                Some(*end)
            });
            Ok([0].into_iter().chain(ends).collect())
        });
        Ok(Self { bounds: bounds.collect::<Result<_, _>>()?, files })
    }

    /// What `stretch` has of each row group.
    fn lots(&self, Stretch { input, range }: Stretch) -> impl Iterator<Item = Lot> {
        let groups = self.bounds[input]
            .windows(2)
            .map(move |it| it[0].max(range.start)..it[1].min(range.end));
        groups.filter(|rows| !rows.is_empty()).map(move |range| Lot {
            length: range.end - range.start,
            stretch: Stretch { input, range },
            is_divisible: false,
        })
    }

    fn split(&self, Stretch { input, range }: Stretch) -> Split {
        let bounds = &self.bounds[input];
        let groups = bounds.partition_point(|&it| it <= range.start) - 1
            ..bounds.partition_point(|&it| it < range.end);
        Split {
            path: self.files[input].path.clone(),
            skipped: range.start - bounds[groups.start],
            groups,
            rows: range,
        }
    }
}

impl<T> ParquetSource<T> {
    /// Reads the files that `name` means when the job starts.
    pub fn new(name: PathBuf, decoder: T) -> Self {
        Self { name, survey: Arc::default(), decoder: Arc::new(decoder) }
    }

    /// The number of rows that its files have now, if they can be read.
    pub fn rows(&self) -> Option<u64> {
        Survey::of(&self.name)
            .ok()?
            .bounds
            .iter()
            .try_fold(0u64, |sum, it| sum.checked_add(*it.last()?))
    }
}

impl<T: Decode> Source for ParquetSource<T> {
    type Reader = ParquetReader<T>;

    fn prepare(&mut self) -> Result<(), BoxError> {
        Survey::of(&self.name).map(|survey| self.survey = Arc::new(survey))
    }

    fn replay(&self) -> Replay {
        Replay::Always
    }

    fn reader(&self, context: &Context, _: Waker) -> Result<Self::Reader, BoxError> {
        let (unread, new) = resume::restore(&self.survey.files, false, context)?;
        Ok(ParquetReader {
            survey: Arc::clone(&self.survey),
            waiting: unread.deal(new, |stretch| self.survey.lots(stretch), context),
            current: None,
            sequence: SplitSequence::default(),
            context: context.clone(),
            decoder: Arc::clone(&self.decoder),
        })
    }
}

/// Reads one subtask's splits, one after another.
pub struct ParquetReader<T> {
    survey: Arc<Survey>,
    waiting: VecDeque<Stretch>,
    /// With the number of its file.
    current: Option<(usize, OpenSplit)>,
    sequence: SplitSequence,
    context: Context,
    decoder: Arc<T>,
}

impl<T: Decode> SourceReader for ParquetReader<T> {
    type Record = T::Record;

    fn poll(&mut self, batch: &mut Batch<T::Record>, room: usize) -> Result<Poll, BoxError> {
        if let Some((_, split)) = &mut self.current
            && self.decoder.read(split, batch, room, &self.context)?
        {
            return Ok(Poll::More);
        }
        let Some(next) = self.waiting.pop_front() else { return Ok(Poll::Finished) };
        self.current = Some((next.input, self.decoder.open(self.survey.split(next))?));
        self.sequence.begin_next(!self.waiting.is_empty());
        Ok(Poll::More)
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        let current = self
            .current
            .iter()
            .map(|(input, split)| Stretch { input: *input, range: split.unread.clone() });
        let unread = current.filter(|it| !it.range.is_empty()).chain(self.waiting.iter().cloned());
        resume::keep(&self.survey.files, unread, snapshot)
    }

    fn drain(&mut self) -> Poll {
        self.context.leave_files_unread();
        Poll::Finished
    }

    fn split_event(&mut self) -> Option<SplitEvent> {
        self.sequence.next_event()
    }
}
