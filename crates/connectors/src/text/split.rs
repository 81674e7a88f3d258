//! A byte range of a file, widened to whole records.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Take};
use std::ops::Range;
use std::path::PathBuf;

use super::framing::{Framing, Quoting};
use crate::Compression;
use crate::paths::InputFile;
use crate::shares::{END, Lot, Stretch};

/// A part of the input that one subtask reads.
pub(super) enum Split {
    /// The records that start in `bytes`.
    File {
        path: PathBuf,
        bytes: Range<u64>,
    },
    /// From this byte after the header on, once it is decompressed.
    Compressed(PathBuf, Compression, u64),
    /// All of a pipe or a device.
    Pipe(PathBuf),
    Stdin,
    Socket(String),
}

impl Split {
    pub(super) fn of(file: &InputFile, bytes: Range<u64>) -> Self {
        let path = file.path.clone();
        match Compression::of(&path) {
            _ if file.stamp.is_none() => Self::Pipe(path),
            Some(compression) => Self::Compressed(path, compression, bytes.start),
            None => Self::File { path, bytes },
        }
    }
}

pub(super) fn lot(file: &InputFile, stretch: Stretch) -> Lot {
    let (size, is_divisible) = (file.size().unwrap_or(0), Compression::of(&file.path).is_none());
    let length = if is_divisible {
        stretch.range.end.min(size).saturating_sub(stretch.range.start)
    } else {
        size
    };
    Lot { stretch, length, is_divisible }
}

/// The records of a file that start in `bytes`, and the byte at which the first one does. None starts
/// before `first`, which is where the header ends.
pub(super) fn narrow(
    mut file: File,
    (bytes, first): (&Range<u64>, u64),
    framing: Framing,
    max_line_bytes: usize,
) -> io::Result<(Take<File>, u64)> {
    let mut boundary = |at: u64| match at {
        END => Ok(END),
        _ if at <= first => Ok(first),
        _ => {
            let framing = framing_at(&mut file, first..at - 1, framing)?;
            next_start(&mut file, at, framing, max_line_bytes)
        }
    };
    let (start, end) = (boundary(bytes.start)?, boundary(bytes.end)?);
    if start < end {
        file.seek(SeekFrom::Start(start))?;
    }
    Ok((file.take(end.saturating_sub(start)), start))
}

/// The first byte from `at` on where a record starts. Past one that is too long it does not look,
/// because the split in which that starts fails the job.
fn next_start(
    file: &mut File,
    at: u64,
    mut framing: Framing,
    max_line_bytes: usize,
) -> io::Result<u64> {
    let mut position = file.seek(SeekFrom::Start(at - 1))?;
    let longest = (max_line_bytes as u64).saturating_add("\u{feff}\r\n".len() as u64);
    let mut reader = BufReader::new(file.take(longest));
    loop {
        let buffer = reader.fill_buf()?;
        let (found, length) = (framing.first_end(buffer), buffer.len());
        if let Some(end) = found {
            let is_cr = buffer[end] == b'\r';
            reader.consume(end + 1);
            let is_crlf = is_cr && reader.fill_buf()?.starts_with(b"\n");
            return Ok(position + end as u64 + 1 + u64::from(is_crlf));
        }
        if length == 0 {
            return Ok(END);
        }
        reader.consume(length);
        position += length as u64;
    }
}

/// The state after `bytes`, at whose start it is `framing`, mostly without reading them all.
///
/// It follows ever longer tails from both states that they may start in. The two agree from the first
/// ordinary closing quote on. And a tail without a quote that is longer than any field is outside them.
fn framing_at(file: &mut File, bytes: Range<u64>, framing: Framing) -> io::Result<Framing> {
    let Some(Quoting { max_field_bytes, .. }) = framing.quoting else { return Ok(framing) };
    let mut tail: u64 = 17;
    loop {
        let from = bytes.end.saturating_sub(tail).max(bytes.start);
        file.seek(SeekFrom::Start(from))?;
        let mut reader = BufReader::with_capacity(1 << 16, file.take(bytes.end - from));
        let (mut states, mut has_quotes) = ([framing; 2], false);
        if from > bytes.start {
            let mut bytes =
                reader.by_ref().bytes().inspect(|it| has_quotes |= matches!(it, Ok(b'"')));
            // After nothing but quotes, any two states that differ will do.
            let first = bytes.find(|byte| !matches!(byte, Ok(b'"'))).transpose()?;
            states = framing.either_after(first.unwrap_or(0));
        }
        while let buffer @ [_, ..] = reader.fill_buf()? {
            has_quotes |= memchr::memchr(b'"', buffer).is_some();
            states.iter_mut().for_each(|state| _ = state.last_end(buffer));
            let length = buffer.len();
            reader.consume(length);
        }
        if states[0] == states[1] || !has_quotes && tail > max_field_bytes as u64 {
            return Ok(states[0]);
        }
        tail = tail.saturating_mul(if tail < 1 << 20 { 16 } else { 4 });
    }
}
