//! Reads text as lines.
//!
//! A subtask's share of the input is a list of [`split`]s. Each is read in [`blocks`] of whole
//! lines, which the [`cutter`] checks and cuts into [`Line`]s.

mod blocks;
mod cutter;
mod line;
mod source;
mod split;

use std::path::{Path, PathBuf};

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
    /// `None` for standard input.
    paths: Option<Vec<PathBuf>>,
    decoding: Decoding,
}

#[derive(Clone, Copy, Debug)]
struct Decoding {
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
    /// never taken as a glob.
    pub fn paths(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let paths = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
        Self { paths: Some(paths), ..Self::stdin() }
    }

    /// Standard input, read by one subtask as the lines arrive.
    pub fn stdin() -> Self {
        let decoding = Decoding { lossy: false, max_line_bytes: Self::DEFAULT_MAX_LINE_BYTES };
        Self { paths: None, decoding }
    }

    /// Replaces bytes that are not UTF-8 with `U+FFFD`, instead of failing the job.
    #[must_use]
    pub fn lossy(mut self) -> Self {
        self.decoding.lossy = true;
        self
    }

    /// Fails the job at a line of more than `limit` bytes once decoded, not counting its line end.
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
