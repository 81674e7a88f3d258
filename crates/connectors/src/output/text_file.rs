//! A file of lines, plain or compressed.

use std::io::{self, Write};

use nutkin_runtime::{BoxError, Record};

use super::files::{FileEncoder, FileFormat};
use super::lines::{LineEncoder, TextFormat};
use super::staging::StagedFile;
use crate::Compression;

/// Lines are gathered up to about this size.
const BUFFER_BYTES: usize = 128 << 10;

impl<T: Record> FileFormat<T> for TextFormat<T> {
    fn ending(
        &self,
        compression: Option<Compression>,
        by_name: Option<Option<Compression>>,
    ) -> Result<String, String> {
        let (suffix, is_built) = match compression {
            None => ("", true),
            Some(Compression::Gzip) => (".gz", cfg!(feature = "gzip")),
            Some(Compression::Zstd) => (".zst", cfg!(feature = "zstd")),
        };
        match compression {
            Some(compression) if !is_built => Err(compression.not_built().to_string()),
            _ if by_name.is_some_and(|it| it != compression) => {
                Err(format!("for this compression, the file's name must end in `{suffix}`"))
            }
            _ => Ok(format!("{}{suffix}", self.extension)),
        }
    }

    /// One holds a buffer, and no descriptor.
    fn max_open_files(&self) -> usize {
        2000
    }

    fn start(
        &self,
        file: StagedFile,
        compression: Option<Compression>,
    ) -> Result<Box<dyn FileEncoder<T>>, BoxError> {
        let out = compressor(file, compression)?;
        Ok(Box::new(TextFile { encoder: self.encoder(), lines: Vec::new(), written: 0, out }))
    }
}

struct TextFile<T> {
    encoder: Box<dyn LineEncoder<T>>,
    lines: Vec<u8>,
    written: u64,
    out: Box<dyn Compressor>,
}

impl<T> TextFile<T> {
    fn write_lines(&mut self) -> io::Result<()> {
        if self.written == 0 {
            self.out.write_all(self.encoder.header())?;
        }
        self.out.write_all(&self.lines)?;
        self.written += self.lines.len() as u64;
        self.lines.clear();
        Ok(())
    }
}

impl<T> FileEncoder<T> for TextFile<T> {
    fn write(&mut self, record: T) -> Result<(), BoxError> {
        self.encoder.encode(&record, &mut self.lines)?;
        Ok(if self.lines.len() < BUFFER_BYTES { Ok(()) } else { self.write_lines() }?)
    }

    fn bytes(&self) -> u64 {
        self.written + self.lines.len() as u64
    }

    fn finish(mut self: Box<Self>) -> Result<(), BoxError> {
        self.write_lines()?;
        Ok(self.out.end()?)
    }
}

trait Compressor: Write + Send {
    /// Writes the rest, and the trailer.
    fn end(&mut self) -> io::Result<()>;
}

#[allow(unreachable_patterns, reason = "it depends on the features")]
fn compressor(file: StagedFile, kind: Option<Compression>) -> io::Result<Box<dyn Compressor>> {
    match kind {
        None => Ok(Box::new(file)),
        #[cfg(feature = "gzip")]
        Some(Compression::Gzip) => {
            Ok(Box::new(flate2::write::GzEncoder::new(file, flate2::Compression::default())))
        }
        #[cfg(feature = "zstd")]
        Some(Compression::Zstd) => {
            let mut encoder = zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?;
            encoder.include_checksum(true)?;
            Ok(Box::new(encoder))
        }
        Some(kind) => Err(kind.not_built()),
    }
}

impl Compressor for StagedFile {
    fn end(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(feature = "gzip")]
impl Compressor for flate2::write::GzEncoder<StagedFile> {
    fn end(&mut self) -> io::Result<()> {
        self.try_finish()
    }
}

#[cfg(feature = "zstd")]
impl Compressor for zstd::Encoder<'static, StagedFile> {
    fn end(&mut self) -> io::Result<()> {
        self.do_finish()
    }
}
