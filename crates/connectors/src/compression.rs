//! Compressed files, known by the ending of their names.

use std::io::{self, Read};
use std::path::Path;

/// How a file is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// gzip, in a file that ends in `.gz`.
    Gzip,
    /// Zstandard, in a file that ends in `.zst`.
    Zstd,
}

impl Compression {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "gz" | "gzip" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Reads all the members or frames of `input`.
    #[allow(unused_variables, unreachable_patterns, reason = "it depends on the features")]
    pub(crate) fn decoder(self, input: impl Read + 'static) -> io::Result<Box<dyn Read>> {
        match self {
            #[cfg(feature = "gzip")]
            Self::Gzip => Ok(Box::new(flate2::read::MultiGzDecoder::new(input))),
            #[cfg(feature = "zstd")]
            Self::Zstd => Ok(Box::new(zstd::Decoder::new(input)?)),
            _ => Err(self.not_built()),
        }
    }

    pub(crate) fn not_built(self) -> io::Error {
        let feature = format!("{self:?}").to_lowercase();
        io::Error::other(format!("it needs nutkin's Cargo feature `{feature}`"))
    }
}
