//! What becomes of a record that cannot be parsed, or for which a function fails.

use std::io;

use crate::{BoxError, Context};

impl Context {
    /// For a source: reports a record that it cannot read.
    pub fn bad_record(
        &self,
        _original: impl FnOnce() -> String,
        position: impl FnOnce() -> String,
        error: impl Into<BoxError>,
    ) -> Result<(), BoxError> {
        Err(io::Error::new(io::ErrorKind::InvalidData, format!("{}: {}", position(), error.into())).into())
    }
}
