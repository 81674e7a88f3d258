//! Binary rows, in Arrow's row format. Their bytes compare as their values do, and two rows joined end to end
//! are a row. Checkpoints hold them, so the savepoint in `tests` guards the format.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use arrow::array::{ArrayRef, new_null_array};
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, Rows, SortField};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use smallvec::SmallVec;

use crate::error::Result;

/// Up to `N` bytes take no allocation.
#[derive(Debug, Default)]
pub(crate) struct Packed<const N: usize = 56>(SmallVec<[u8; N]>);

pub(crate) type Key = Packed<24>;

impl<const N: usize> Packed<N> {
    #[inline]
    pub(crate) fn new(bytes: &[u8]) -> Self {
        Self(SmallVec::from_slice(bytes))
    }

    #[inline]
    pub(crate) fn joined(first: &[u8], second: &[u8]) -> Self {
        let mut bytes = SmallVec::with_capacity(first.len() + second.len());
        bytes.extend_from_slice(first);
        bytes.extend_from_slice(second);
        Self(bytes)
    }
}

/// A `SmallVec` would clone its bytes one by one.
impl<const N: usize> Clone for Packed<N> {
    #[inline]
    fn clone(&self) -> Self {
        Self::new(self)
    }
}

impl<const N: usize> Deref for Packed<N> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl<const N: usize> PartialEq for Packed<N> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<const N: usize> Eq for Packed<N> {}

impl<const N: usize> Ord for Packed<N> {
    #[inline]
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        (**self).cmp(other)
    }
}

impl<const N: usize> PartialOrd for Packed<N> {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

/// Without a length before it, a short key takes the hasher's quick way.
impl<const N: usize> Hash for Packed<N> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(self);
    }
}

impl<const N: usize> Serialize for Packed<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self)
    }
}

impl<'de, const N: usize> Deserialize<'de> for Packed<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(Self::default())
    }
}

impl<const N: usize> de::Visitor<'_> for Packed<N> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a binary row")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self, E> {
        Ok(Self::new(bytes))
    }
}

/// Packs and unpacks rows of some types, of which there may be none.
pub(crate) struct Codec {
    converter: RowConverter,
    types: Vec<DataType>,
}

/// The rows of a batch.
pub(crate) struct PackedRows(Option<Rows>);

impl PackedRows {
    #[inline]
    pub(crate) fn get(&self, row: usize) -> &[u8] {
        self.0.as_ref().map_or(&[], |rows| rows.row(row).data())
    }
}

impl Codec {
    pub(crate) fn new(types: impl IntoIterator<Item = DataType>) -> Result<Self> {
        Self::sorting(types.into_iter().map(|it| (it, SortOptions::default())))
    }

    pub(crate) fn sorting(
        columns: impl IntoIterator<Item = (DataType, SortOptions)>,
    ) -> Result<Self> {
        let (types, fields) = columns
            .into_iter()
            .map(|(it, order)| (it.clone(), SortField::new_with_options(it, order)))
            .unzip();
        Ok(Self { converter: RowConverter::new(fields)?, types })
    }

    pub(crate) fn types(&self) -> &[DataType] {
        &self.types
    }

    pub(crate) fn pack(&self, columns: &[ArrayRef]) -> Result<PackedRows> {
        Ok(PackedRows(
            (!columns.is_empty()).then(|| self.converter.convert_columns(columns)).transpose()?,
        ))
    }

    pub(crate) fn unpack<'a>(&self, rows: impl Iterator<Item = &'a [u8]>) -> Result<Vec<ArrayRef>> {
        if self.types.is_empty() {
            return Ok(Vec::new());
        }
        let parser = self.converter.parser();
        Ok(self.converter.convert_rows(rows.map(|it| parser.parse(it)))?)
    }

    /// A row of nulls.
    pub(crate) fn nulls(&self) -> Result<Packed> {
        Ok(Packed::new(
            self.pack(&Vec::from_iter(self.types.iter().map(|it| new_null_array(it, 1))))?.get(0),
        ))
    }
}
