//! Formats that make a line of each record.

use std::fmt::{self, Write as _};

use nutkin_runtime::BoxError;

/// Encodes the records of one file, or of one subtask's share of a stream.
pub(crate) trait LineEncoder<T>: Send {
    /// Appends the record and its line ending.
    fn encode(&mut self, record: &T, out: &mut Vec<u8>) -> Result<(), BoxError>;

    /// What goes before the first line. It is known once a record has been encoded.
    fn header(&self) -> &[u8] {
        &[]
    }
}

pub(super) struct TextFormat<T> {
    pub(super) extension: &'static str,
    make: Box<dyn Fn() -> Box<dyn LineEncoder<T>> + Send + Sync>,
}

impl<T> TextFormat<T> {
    pub(super) fn new(
        extension: &'static str,
        unused: impl LineEncoder<T> + Clone + Sync + 'static,
    ) -> Self {
        Self { extension, make: Box::new(move || Box::new(unused.clone())) }
    }

    pub(super) fn encoder(&self) -> Box<dyn LineEncoder<T>> {
        (self.make)()
    }
}

/// Encodes with a function such as `Display::fmt`.
pub(crate) struct Displayed<T>(pub(crate) fn(&T, &mut fmt::Formatter<'_>) -> fmt::Result);

impl<T> Clone for Displayed<T> {
    fn clone(&self) -> Self {
        Self(self.0)
    }
}

impl<T> LineEncoder<T> for Displayed<T> {
    fn encode(&mut self, record: &T, out: &mut Vec<u8>) -> Result<(), BoxError> {
        Ok(writeln!(Utf8(out), "{}", fmt::from_fn(|f| (self.0)(record, f)))?)
    }
}

/// Formats into bytes. `io::Write` would panic when a `Display` fails.
pub(super) struct Utf8<'a>(pub(super) &'a mut Vec<u8>);

impl fmt::Write for Utf8<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }
}

#[cfg(feature = "json")]
#[derive(Clone)]
pub(super) struct Json;

#[cfg(feature = "json")]
impl<T: serde::Serialize> LineEncoder<T> for Json {
    fn encode(&mut self, record: &T, out: &mut Vec<u8>) -> Result<(), BoxError> {
        serde_json::to_writer(&mut *out, record)?;
        out.push(b'\n');
        Ok(())
    }
}
