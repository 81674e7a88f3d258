//! Deals the row groups of Parquet files to subtasks.

use std::marker::PhantomData;
use std::ops::Range;
use std::path::PathBuf;
use std::task::Waker;

use nutkin_runtime::{Batch, BoxError, Context, Poll, Record, Source, SourceReader, SplitEvent};
use serde::de::DeserializeOwned;

use super::file::{self, OpenSplit, Split};
use crate::paths;
use crate::sequence::SplitSequence;

/// Reads a Parquet file, a folder or a glob. Each subtask takes consecutive row groups, with about
/// an equal share of the rows.
pub struct ParquetSource<T> {
    name: PathBuf,
    /// With the number of rows in each row group.
    files: Vec<(PathBuf, Vec<u64>)>,
    record: PhantomData<fn() -> T>,
}

impl<T> ParquetSource<T> {
    /// Reads the files that `name` means when the job starts.
    pub fn new(name: PathBuf) -> Self {
        Self { name, files: Vec::new(), record: PhantomData }
    }

    /// The number of rows that its files have now, if they can be read.
    pub fn rows(&self) -> Option<u64> {
        total_rows(&self.survey().ok()?)
    }

    fn survey(&self) -> Result<Vec<(PathBuf, Vec<u64>)>, BoxError> {
        let files = paths::expand(&self.name)?.into_iter();
        let survey = files.map(|input| match input.size {
            Some(_) => file::group_rows(&input.path).map(|rows| (input.path, rows)),
            None => Err(file::invalid(&input.path, "Parquet cannot come from a pipe or a device")),
        });
        survey.collect()
    }

    /// The row groups whose middle row is in `share`, when the rows of all files are numbered together.
    fn splits(&self, share: Range<u64>) -> Vec<Split> {
        let (mut splits, mut earlier_files) = (Vec::new(), 0);
        for (path, groups) in &self.files {
            let (mut split, mut start) = (None, 0);
            for (group, &rows) in groups.iter().enumerate() {
                if rows > 0 && share.contains(&(earlier_files + start + rows / 2)) {
                    let first = || Split { path: path.clone(), groups: group..0, rows: start..0 };
                    let split = split.get_or_insert_with(first);
                    (split.groups.end, split.rows.end) = (group + 1, start + rows);
                }
                start += rows;
            }
            splits.extend(split);
            earlier_files += start;
        }
        splits
    }
}

fn total_rows(files: &[(PathBuf, Vec<u64>)]) -> Option<u64> {
    files.iter().flat_map(|(_, groups)| groups).try_fold(0u64, |sum, &rows| sum.checked_add(rows))
}

impl<T: Record + DeserializeOwned> Source for ParquetSource<T> {
    type Reader = ParquetReader<T>;

    fn prepare(&mut self) -> Result<(), BoxError> {
        self.files = self.survey()?;
        Ok(())
    }

    fn reader(&self, context: &Context, _: Waker) -> Result<Self::Reader, BoxError> {
        let total = total_rows(&self.files)
            .ok_or_else(|| file::invalid(&self.name, "its files claim too many rows"))?;
        let splits = self.splits(crate::share_of(total, context));
        Ok(ParquetReader {
            splits: splits.into_iter(),
            current: None,
            sequence: SplitSequence::default(),
            context: context.clone(),
            record: PhantomData,
        })
    }
}

/// Reads one subtask's splits, one after another.
pub struct ParquetReader<T> {
    splits: std::vec::IntoIter<Split>,
    current: Option<OpenSplit>,
    sequence: SplitSequence,
    context: Context,
    record: PhantomData<fn() -> T>,
}

impl<T: Record + DeserializeOwned> SourceReader for ParquetReader<T> {
    type Record = T;

    fn poll(&mut self, batch: &mut Batch<T>, room: usize) -> Result<Poll, BoxError> {
        if let Some(split) = &mut self.current
            && split.read(batch, room, &self.context)?
        {
            return Ok(Poll::More);
        }
        let Some(next) = self.splits.next() else { return Ok(Poll::Finished) };
        self.current = Some(OpenSplit::new::<T>(next)?);
        self.sequence.begin_next(self.splits.len() > 0);
        Ok(Poll::More)
    }

    fn drain(&mut self) -> Poll {
        self.context.leave_files_unread();
        Poll::Finished
    }

    fn split_event(&mut self) -> Option<SplitEvent> {
        self.sequence.next_event()
    }
}
