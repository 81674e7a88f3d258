//! Rust's values as rows, and rows as Rust's values.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_arrow::schema::{SchemaLike, TracingOptions};

use crate::error::{Result, invalid};
use crate::functions::convert;
use crate::values::native_type;

/// The columns of a struct or a tuple.
pub(crate) struct Layout {
    /// As serde has them.
    pub(crate) foreign: Vec<FieldRef>,
    /// As SQL has them. A tuple's are `f0`, `f1` and so on.
    pub(crate) schema: SchemaRef,
}

impl Layout {
    pub(crate) fn of<T: DeserializeOwned>() -> Result<Self> {
        let options =
            TracingOptions::new().map_as_struct(false).enums_without_data_as_strings(true);
        let foreign = Vec::<FieldRef>::from_type::<T>(options).map_err(|error| {
            invalid(format_args!(
                "`{}` has no columns: {}\nhelp: use a struct or a tuple",
                std::any::type_name::<T>(),
                error.message()
            ))
        })?;
        let native = |field: &FieldRef| {
            let prefix = if field.name().parse::<usize>().is_ok() { "f" } else { "" };
            native_type(field.data_type())
                .map(|it| Field::new(format!("{prefix}{}", field.name()), it, true))
        };
        Ok(Self {
            schema: Arc::new(Schema::new(foreign.iter().map(native).collect::<Result<Vec<_>>>()?)),
            foreign,
        })
    }

    pub(crate) fn to_columns<T: Serialize>(&self, records: &[T]) -> Result<Vec<ArrayRef>> {
        let columns = serde_arrow::to_arrow(&self.foreign, records).map_err(invalid)?;
        columns
            .iter()
            .zip(self.schema.fields())
            .map(|(it, field)| convert(it, field.data_type(), false))
            .try_collect()
    }
}

/// A struct takes columns by name, and a tuple by position.
pub(crate) fn from_rows<T: DeserializeOwned>(batch: &RecordBatch) -> Result<Vec<T>, String> {
    serde_arrow::from_record_batch(batch)
        .map_err(|error| format!("the rows do not fit `{}`: {error}", std::any::type_name::<T>()))
}
