//! Turns what keyed operators emit into Arrow batches.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, SchemaRef};
use itertools::Itertools;
use nutkin::{Batch, Halt};
use nutkin_runtime::{Operator, Output};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Changes, Codec, Key, Packed, RowKind};
use crate::error::{Result, failure, invalid};
use crate::values::{from_integers, type_name};

/// A value that an operator has worked out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Cell {
    Null,
    /// An integer, a decimal without its point, a timestamp or a truth value.
    Exact(i128),
    Approximate(f64),
    /// A row of one column.
    Value(Key),
    Values(Vec<Key>),
}

/// A row that an operator emits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Tuple {
    pub(crate) kind: RowKind,
    pub(crate) columns: Packed,
    pub(crate) cells: SmallVec<[Cell; 1]>,
}

impl Tuple {
    #[inline]
    pub(crate) fn new(kind: RowKind, columns: Packed) -> Self {
        Self { kind, columns, cells: SmallVec::new() }
    }

    #[inline]
    pub(crate) fn with_one(self, cell: Cell) -> Self {
        Self { cells: SmallVec::from_buf([cell]), ..self }
    }

    #[inline]
    pub(crate) fn with(mut self, cells: impl IntoIterator<Item = Cell>) -> Self {
        self.cells.extend(cells);
        self
    }
}

/// Where in a [`Tuple`] a column is.
#[derive(Clone)]
pub(crate) enum Source {
    Column(usize),
    Cell(usize),
    /// A cell of strings, and what goes between them.
    Joined(usize, String),
}

impl Source {
    /// The cells of calls, of which each `LISTAGG` has a separator.
    pub(crate) fn of_calls(separators: Vec<Option<String>>) -> impl Iterator<Item = Self> {
        separators
            .into_iter()
            .enumerate()
            .map(|(nth, it)| it.map_or(Self::Cell(nth), |it| Self::Joined(nth, it)))
    }
}

#[derive(Clone)]
pub(crate) struct Gather {
    pub(crate) codec: Arc<Codec>,
    pub(crate) sources: Arc<[Source]>,
    pub(crate) schema: SchemaRef,
}

impl Operator<Tuple> for Gather {
    type Out = Changes;

    fn process(&mut self, batch: &mut Batch<Tuple>, out: &mut Output<Changes>) -> Result<(), Halt> {
        let changes = self.changes(batch.records()).map_err(failure)?;
        batch.clear();
        out.emit(changes)
    }
}

impl Gather {
    fn changes(&self, tuples: &[Tuple]) -> Result<Changes> {
        let unpacked = self.codec.unpack(tuples.iter().map(|it| &*it.columns))?;
        let cells = |index: usize| tuples.iter().map(move |it| &it.cells[index]);
        let columns =
            self.sources.iter().zip(self.schema.fields()).map(|(source, field)| match source {
                Source::Column(index) => Ok(Arc::clone(&unpacked[*index])),
                Source::Cell(index) => column(cells(*index), field.data_type()),
                Source::Joined(index, separator) => {
                    let lists = column(cells(*index), &crate::values::list_of(DataType::Utf8))?;
                    let joined = lists
                        .as_list::<i32>()
                        .iter()
                        .map(|it| Some(it?.as_string::<i32>().iter().flatten().join(separator)));
                    Ok(Arc::new(StringArray::from_iter(joined)) as _)
                }
            });
        let has_updates = tuples.iter().any(|it| it.kind != RowKind::Insert);
        let kinds =
            if has_updates { tuples.iter().map(|it| it.kind).collect() } else { Vec::new() };
        Changes::new(&self.schema, columns.try_collect()?, tuples.len(), kinds)
    }
}

fn column<'a>(cells: impl Iterator<Item = &'a Cell> + Clone, to: &DataType) -> Result<ArrayRef> {
    let exact =
        cells.clone().map(|it| if let Cell::Exact(value) = it { Some(*value) } else { None });
    let too_large = || invalid(format_args!("a result does not fit {}", type_name(to)));
    Ok(match (cells.clone().find(|it| **it != Cell::Null), to) {
        (None, _) => new_null_array(to, cells.count()),
        (Some(Cell::Value(_)), _) => {
            let codec = Codec::new([to.clone()])?;
            let null = codec.nulls()?;
            codec
                .unpack(
                    cells.map(|it| if let Cell::Value(bytes) = it { &**bytes } else { &*null }),
                )?
                .remove(0)
        }
        (Some(Cell::Values(_)), DataType::List(item)) => {
            let lists = cells.map(|it| if let Cell::Values(list) = it { Some(list) } else { None });
            let items = Codec::new([item.data_type().clone()])?
                .unpack(lists.clone().flatten().flatten().map(|it| &**it))?
                .remove(0);
            let offsets =
                OffsetBuffer::from_lengths(lists.clone().map(|it| it.map_or(0, Vec::len)));
            Arc::new(ListArray::try_new(
                Arc::clone(item),
                offsets,
                items,
                Some(lists.map(|it| it.is_some()).collect()),
            )?)
        }
        (Some(Cell::Approximate(_)), _) => {
            let floats = Float64Array::from_iter(
                cells.map(|it| if let Cell::Approximate(value) = it { Some(*value) } else { None }),
            );
            crate::functions::convert(&(Arc::new(floats) as _), to, false)?
        }
        (_, DataType::Boolean) => Arc::new(BooleanArray::from_iter(exact.map(|it| Some(it? != 0)))),
        (_, DataType::Decimal128(precision, _)) => {
            let decimals = Decimal128Array::from_iter(exact).with_data_type(to.clone());
            decimals.validate_decimal_precision(*precision).map_err(|_| too_large())?;
            Arc::new(decimals)
        }
        _ if exact.clone().flatten().any(|it| i64::try_from(it).is_err()) => {
            return Err(too_large());
        }
        _ => from_integers(&Int64Array::from_iter(exact.map(|it| Some(it? as i64))), to)?,
    })
}
