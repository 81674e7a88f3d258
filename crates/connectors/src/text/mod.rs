//! Reads text: as lines, JSON Lines or CSV.
//!
//! A subtask's share of the input is a list of [`split`]s. Each is read in [`blocks`] of whole records,
//! whose ends a [`framing`] finds. The parser of a [`format`] turns those into values.

mod blocks;
mod columns;
#[cfg(feature = "csv")]
mod csv;
mod cutter;
mod format;
mod framing;
#[cfg(feature = "json")]
mod json;
mod line;
mod open_split;
mod source;
mod split;
mod supply;
mod watch;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use columns::{Columns, LinesInColumns};
#[cfg(feature = "csv")]
pub use csv::{Csv, CsvColumns, CsvInput, Grid, csv_header};
pub use format::{Format, Lines};
#[cfg(feature = "json")]
pub use json::JsonLines;
pub use line::Line;
pub use source::TextSource;

/// Which text to read, and how. A path converts into one with the default settings.
///
/// ```
/// # use nutkin_connectors::TextInput;
/// let logs = TextInput::paths(["today.log", "archive/*.log"]).lossy().max_line_bytes(4096);
/// let piped = TextInput::stdin();
/// ```
#[derive(Clone, Debug)]
pub struct TextInput {
    origin: Origin,
    decoding: Decoding,
}

#[derive(Clone, Debug)]
enum Origin {
    Paths(Vec<PathBuf>),
    Watched(PathBuf, Duration),
    Stdin,
    Socket(String),
}

#[derive(Clone, Copy, Debug)]
pub struct Decoding {
    lossy: bool,
    max_line_bytes: usize,
}

impl TextInput {
    /// The longest line that is accepted by default: 64 MiB.
    pub const DEFAULT_MAX_LINE_BYTES: usize = 64 << 20;

    /// Files, folders and globs, read in this order.
    ///
    /// A folder means the regular files under it, except for files and folders whose names start
    /// with `.` or `_`. In a glob, as in a shell, `*` does not match a leading `.`. A name that exists is
    /// never taken as a glob. A file that ends in `.gz` or `.zst` is decompressed, by one subtask.
    pub fn paths(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        Self::of(Origin::Paths(paths.into_iter().map(|path| path.as_ref().to_owned()).collect()))
    }

    /// The files of a folder, and those that come later, for ever. One subtask reads each file once.
    ///
    /// It looks every `interval`, and takes a file that has not changed since the last look. Write a file
    /// under a name that starts with `.` or `_`, and rename it: one that changes after it was taken
    /// fails the job, as its new records would be missed.
    pub fn watch(folder: impl AsRef<Path>, interval: Duration) -> Self {
        Self::of(Origin::Watched(folder.as_ref().to_owned(), interval))
    }

    /// Standard input, read by one subtask as the lines arrive.
    pub fn stdin() -> Self {
        Self::of(Origin::Stdin)
    }

    /// What a TCP server such as `localhost:9999` sends, until it closes the connection.
    pub fn socket(address: impl Into<String>) -> Self {
        Self::of(Origin::Socket(address.into()))
    }

    fn of(origin: Origin) -> Self {
        let decoding = Decoding { lossy: false, max_line_bytes: Self::DEFAULT_MAX_LINE_BYTES };
        Self { origin, decoding }
    }

    /// Replaces bytes that are not UTF-8 with `U+FFFD`, instead of failing the job.
    #[must_use]
    pub fn lossy(mut self) -> Self {
        self.decoding.lossy = true;
        self
    }

    /// Fails the job at a line, or a row of CSV, of more than `limit` bytes once decoded, not counting its line end.
    #[must_use]
    pub fn max_line_bytes(mut self, limit: usize) -> Self {
        self.decoding.max_line_bytes = limit;
        self
    }
}

impl<P: AsRef<Path>> From<P> for TextInput {
    fn from(path: P) -> Self {
        Self::paths([path])
    }
}
