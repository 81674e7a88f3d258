//! The two forms of rows: Arrow batches where expressions are evaluated, and binary rows where they are keyed.

mod bag;
mod gather;
mod packed;

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::datatypes::SchemaRef;
pub(crate) use bag::{Bag, Tally};
pub(crate) use gather::{Cell, Gather, Source, Tuple};
pub(crate) use packed::{Codec, Key, Packed};
use serde::{Deserialize, Serialize};

use crate::error::Result;

/// What a row of a changelog does to its table.
///
/// ```
/// assert_eq!(nutkin_sql::RowKind::UpdateBefore.to_string(), "-U");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RowKind {
    /// `+I`: it is added.
    #[default]
    Insert,
    /// `-U`: it is taken out, and a newer one will take its place.
    UpdateBefore,
    /// `+U`: it is added in place of an older one.
    UpdateAfter,
    /// `-D`: it is taken out.
    Delete,
}

impl RowKind {
    /// Whether it is added.
    #[inline]
    pub fn is_addition(self) -> bool {
        matches!(self, Self::Insert | Self::UpdateAfter)
    }

    pub(crate) fn symbol(self) -> &'static str {
        ["+I", "-U", "+U", "-D"][self as usize]
    }

    #[inline]
    pub(crate) fn sign(self) -> i64 {
        if self.is_addition() { 1 } else { -1 }
    }
}

impl fmt::Display for RowKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.symbol())
    }
}

/// A part of a changelog.
#[derive(Clone, Debug)]
pub(crate) struct Changes {
    pub(crate) batch: RecordBatch,
    /// Empty if all the rows are inserted.
    pub(crate) kinds: Vec<RowKind>,
}

impl Changes {
    /// Operators make batches of up to about this many rows.
    pub(crate) const ROWS: usize = 4096;

    pub(crate) fn new(
        schema: &SchemaRef,
        columns: Vec<ArrayRef>,
        rows: usize,
        kinds: Vec<RowKind>,
    ) -> Result<Self> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(Self {
            batch: RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)?,
            kinds,
        })
    }

    pub(crate) fn len(&self) -> usize {
        self.batch.num_rows()
    }

    #[inline]
    pub(crate) fn kind(&self, row: usize) -> RowKind {
        self.kinds.get(row).copied().unwrap_or_default()
    }

    pub(crate) fn filter(self, keep: &BooleanArray) -> Result<Self> {
        let kinds =
            self.kinds.iter().zip(keep).filter(|it| it.1 == Some(true)).map(|it| *it.0).collect();
        Ok(Self { batch: arrow::compute::filter_record_batch(&self.batch, keep)?, kinds })
    }

    /// These rows, which may repeat, each with further columns.
    pub(crate) fn extended(
        &self,
        schema: &SchemaRef,
        rows: Vec<u32>,
        more: impl IntoIterator<Item = ArrayRef>,
    ) -> Result<Self> {
        let kinds = rows.iter().filter_map(|&row| self.kinds.get(row as usize).copied()).collect();
        let (count, is_all) = (rows.len(), rows.iter().copied().eq(0..self.len() as u32));
        let mut columns = if is_all {
            self.batch.columns().to_vec()
        } else {
            arrow::compute::take_arrays(self.batch.columns(), &UInt32Array::from(rows), None)?
        };
        columns.extend(more);
        Self::new(schema, columns, count, kinds)
    }
}

/// A row on its way to a keyed operator, and in its state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KeyedRow {
    pub(crate) kind: RowKind,
    pub(crate) key: Key,
    pub(crate) columns: Packed,
}
