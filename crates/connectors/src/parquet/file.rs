//! Turns the row groups of one file into records.

use std::fmt::Display;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::slice::from_ref;

use arrow_array::RecordBatch;
use nutkin_runtime::{Batch, BoxError, Context};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Compression as Codec;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_arrow::Deserializer;

use super::explain;
use super::pages::CheckedPages;
use crate::paths;

const MAX_PAGE_BYTES: u64 = 1 << 30;

/// Consecutive row groups of a file.
#[derive(Clone)]
pub struct Split {
    pub(super) path: PathBuf,
    pub(super) groups: Range<usize>,
    /// How many of their first rows have been read before.
    pub(super) skipped: u64,
    /// The rest of their rows, numbered from the start of the file.
    pub(super) rows: Range<u64>,
}

/// The columns of the first file that `name` means.
pub fn parquet_schema(name: &Path) -> Result<arrow_schema::SchemaRef, BoxError> {
    Ok(open(&paths::first_file(name)?)?.1.schema().clone())
}

/// The number of rows in each row group of a file.
pub(super) fn group_rows(path: &Path) -> Result<Vec<u64>, BoxError> {
    rows_of(path, &open(path)?.1)
}

fn open(path: &Path) -> Result<(File, ArrowReaderMetadata), BoxError> {
    let file = File::open(path).map_err(|error| paths::unreadable(path, &error))?;
    // Parquet's own types suffice. Arrow's add time zones and layouts that serde has no use for.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let footer = decoding(path, || ArrowReaderMetadata::load(&file, options))?;
    Ok((file, footer))
}

fn rows_of(path: &Path, footer: &ArrowReaderMetadata) -> Result<Vec<u64>, BoxError> {
    let groups = footer.metadata().row_groups();
    let total = groups.iter().try_fold(0i64, |sum, it| {
        (it.num_rows() >= 0).then(|| sum.checked_add(it.num_rows())).flatten()
    });
    if total != Some(footer.metadata().file_metadata().num_rows()) {
        return Err(damaged(path, "its counts of rows do not add up"));
    }
    Ok(groups.iter().map(|it| it.num_rows() as u64).collect())
}

/// Runs a step of the `parquet` crate, which panics at some kinds of damage.
fn decoding<R, E: Display>(
    path: &Path,
    step: impl FnOnce() -> Result<R, E>,
) -> Result<R, BoxError> {
    match catch_unwind(AssertUnwindSafe(step)) {
        Ok(result) => result.map_err(|error| damaged(path, error)),
        Err(_) => Err(damaged(path, "its data contradicts itself")),
    }
}

fn damaged(path: &Path, cause: impl Display) -> BoxError {
    invalid(path, format_args!("it is not Parquet, or is damaged or cut short: {cause}"))
}

pub(super) fn invalid(path: &Path, problem: impl Display) -> BoxError {
    paths::unreadable(path, &io::Error::new(io::ErrorKind::InvalidData, problem.to_string()))
}

pub struct OpenSplit {
    path: PathBuf,
    /// The names of all the file's columns.
    columns: Vec<String>,
    batches: ParquetRecordBatchReader,
    /// Rows that are decoded, but not yet emitted.
    decoded: Option<RecordBatch>,
    pub(super) unread: Range<u64>,
}

impl OpenSplit {
    /// It reads the columns with these names, or all, `batch_rows` at a time.
    pub(super) fn new(
        split: Split,
        names: Option<&[&str]>,
        batch_rows: usize,
    ) -> Result<Self, BoxError> {
        let Split { path, groups, skipped, rows } = split;
        let (file, footer) = open(&path)?;
        let rows_now = rows_of(&path, &footer)?.get(groups.clone()).map(|it| it.iter().sum());
        if rows_now != Some(skipped + rows.end - rows.start) {
            return Err(invalid(&path, "it has changed since the job started"));
        }
        let columns = Vec::from_iter(footer.schema().fields().iter().map(|it| it.name().clone()));
        let is_wanted = |&index: &usize| names.is_none_or(|it| it.contains(&&*columns[index]));
        let wanted: Vec<_> = (0..columns.len()).filter(is_wanted).collect();
        if wanted.is_empty() && names != Some(&[]) {
            return Err(missing(&path, names.and_then(|it| it.first()).unwrap_or(&""), &columns));
        }

        let chunks =
            footer.metadata().row_groups()[groups.clone()].iter().flat_map(|it| it.columns());
        if chunks.clone().any(|it| matches!(it.compression(), Codec::BROTLI(_) | Codec::LZO)) {
            return Err(invalid(&path, "Brotli and LZO compression are not supported"));
        }
        // No page is larger than its column chunk.
        let largest = chunks.map(|it| it.uncompressed_size().unsigned_abs()).max().unwrap_or(0);
        let file = CheckedPages { file, max_page_bytes: largest.clamp(1 << 20, MAX_PAGE_BYTES) };
        let batches = decoding(&path, || {
            let projection = ProjectionMask::roots(footer.parquet_schema(), wanted);
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, footer)
                .with_projection(projection)
                .with_row_groups(groups.collect())
                .with_batch_size(batch_rows);
            if skipped > 0 { builder.with_offset(skipped as usize) } else { builder }.build()
        })?;
        Ok(Self { path, columns, batches, decoded: None, unread: rows })
    }

    /// Reads at most `room` rows, and says whether the split goes on.
    pub(super) fn read<T: DeserializeOwned>(
        &mut self,
        batch: &mut Batch<T>,
        room: usize,
        context: &Context,
    ) -> Result<bool, BoxError> {
        let Some(decoded) = self.next_rows()? else { return Ok(false) };
        let rows = Deserializer::from_record_batch(&decoded).map_err(|error| {
            invalid(&self.path, unsupported(&decoded).unwrap_or(explain(&error)))
        })?;
        let count = room.min(rows.len());
        for (index, row) in rows.iter().take(count).enumerate() {
            match T::deserialize(row) {
                Ok(record) => batch.push(record),
                Err(error) => self.misfit(&rows, index, &error, context)?,
            }
        }
        self.unread.start += count as u64;
        self.decoded = (count < rows.len()).then(|| decoded.slice(count, rows.len() - count));
        Ok(true)
    }

    /// The next rows, with the columns `names` in this order.
    pub(super) fn read_batch(&mut self, names: &[String]) -> Result<Option<RecordBatch>, BoxError> {
        let Some(rows) = self.next_rows()? else { return Ok(None) };
        self.unread.start += rows.num_rows() as u64;
        let index = |name: &String| {
            rows.schema().index_of(name).map_err(|_| missing(&self.path, name, &self.columns))
        };
        Ok(Some(rows.project(&names.iter().map(index).collect::<Result<Vec<_>, _>>()?)?))
    }

    fn next_rows(&mut self) -> Result<Option<RecordBatch>, BoxError> {
        if let Some(decoded) = self.decoded.take() {
            return Ok(Some(decoded));
        }
        let left = self.unread.end - self.unread.start;
        match decoding(&self.path, || self.batches.next().transpose())? {
            None if left == 0 => Ok(None),
            Some(rows) if (1..=left).contains(&(rows.num_rows() as u64)) => Ok(Some(rows)),
            _ => Err(damaged(&self.path, "it does not have the number of rows that it claims")),
        }
    }

    /// A column that the file lacks fails the job under any policy, since no row could be read.
    #[cold]
    fn misfit(
        &self,
        rows: &Deserializer<'_>,
        index: usize,
        error: &serde_arrow::Error,
        context: &Context,
    ) -> Result<(), BoxError> {
        let field =
            error.message().split_once("missing field `").and_then(|it| it.1.split_once('`'));
        if let Some((field, _)) = field
            && !self.columns.iter().any(|it| it == field)
        {
            return Err(missing(&self.path, field, &self.columns));
        }
        let original = || match rows.get(index).map(serde_json::Value::deserialize) {
            Some(Ok(row)) => row.to_string(),
            _ => "(a row that JSON cannot show)".to_owned(),
        };
        let row = self.unread.start + index as u64 + 1;
        context.bad_record(
            original,
            || format!("{}, row {row}", self.path.display()),
            explain(error),
        )
    }
}

/// Names a column that no serde type can take.
fn unsupported(rows: &RecordBatch) -> Option<String> {
    let (field, _) =
        (rows.schema_ref().fields().iter().zip(rows.columns())).find(|&(field, column)| {
            Deserializer::from_arrow(from_ref(field), from_ref(column)).is_err()
        })?;
    Some(format!("the column `{}` has the unsupported type {}", field.name(), field.data_type()))
}

fn missing(path: &Path, column: &str, columns: &[String]) -> BoxError {
    const SHOWN: usize = 30;
    let more = if columns.len() > SHOWN { ", ..." } else { "" };
    let known = columns[..columns.len().min(SHOWN)].join(", ");
    invalid(path, format_args!("it has no column `{column}`; its columns are {known}{more}"))
}
