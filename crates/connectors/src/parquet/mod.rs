//! Reads Parquet files.

mod decode;
mod file;
mod pages;
mod source;

pub use decode::{Batches, Typed};
pub use file::parquet_schema;
pub use source::ParquetSource;

/// The message of an error of serde_arrow, which names the field.
pub(crate) fn explain(error: &serde_arrow::Error) -> String {
    error.to_string().trim_start_matches("Error: ").to_owned()
}
