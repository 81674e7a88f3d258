//! What the rows of Parquet become.

use std::marker::PhantomData;

use arrow_array::RecordBatch;
use nutkin_runtime::{Batch, BoxError, Context, Record};
use serde::de::DeserializeOwned;

use super::file::{OpenSplit, Split};

pub trait Decode: Send + Sync + 'static {
    type Record: Record;

    fn open(&self, split: Split) -> Result<OpenSplit, BoxError>;

    /// Says whether the split goes on.
    fn read(
        &self,
        split: &mut OpenSplit,
        batch: &mut Batch<Self::Record>,
        room: usize,
        context: &Context,
    ) -> Result<bool, BoxError>;
}

/// A `T` of each row.
pub struct Typed<T>(PhantomData<fn() -> T>);

impl<T> Default for Typed<T> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T: Record + DeserializeOwned> Decode for Typed<T> {
    type Record = T;

    fn open(&self, split: Split) -> Result<OpenSplit, BoxError> {
        OpenSplit::new(split, crate::fields::named_by::<T>(), 1024)
    }

    fn read(
        &self,
        split: &mut OpenSplit,
        batch: &mut Batch<T>,
        room: usize,
        context: &Context,
    ) -> Result<bool, BoxError> {
        split.read(batch, room, context)
    }
}

/// What a function makes of each Arrow batch of the columns with these names.
pub struct Batches<F>(pub Vec<String>, pub F);

impl<T: Record, F: Fn(RecordBatch) -> Result<T, BoxError> + Send + Sync + 'static> Decode
    for Batches<F>
{
    type Record = T;

    fn open(&self, split: Split) -> Result<OpenSplit, BoxError> {
        OpenSplit::new(split, Some(&Vec::from_iter(self.0.iter().map(String::as_str))), 4096)
    }

    fn read(
        &self,
        split: &mut OpenSplit,
        batch: &mut Batch<T>,
        _: usize,
        _: &Context,
    ) -> Result<bool, BoxError> {
        batch.extend(split.read_batch(&self.0)?.map(&self.1).transpose()?);
        Ok(!batch.is_empty())
    }
}
