//! A byte range of a file, widened to whole lines.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Take};
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::paths::InputFile;

/// Stands for the end of a file, which is not always where its size says: see `/proc`.
const END: u64 = u64::MAX;

/// A part of the input that one subtask reads.
pub(super) enum Split {
    /// The lines that start in `bytes`.
    File {
        path: PathBuf,
        bytes: Range<u64>,
    },
    /// All of a pipe or a device.
    Pipe(PathBuf),
    Stdin,
}

/// The splits of the subtask whose share of the bytes of all the `files` is `share`.
///
/// Files without a size have no place among the bytes. It reads those for whose index `is_its_turn`.
pub(super) fn splits(
    files: &[InputFile],
    share: Range<u64>,
    is_its_turn: impl Fn(usize) -> bool,
) -> Vec<Split> {
    let mut file_end = 0;
    let split_of = |(index, file): (usize, &InputFile)| {
        let path = || file.path.clone();
        let Some(size) = file.size else {
            return is_its_turn(index).then(|| Split::Pipe(path()));
        };
        let file_start = file_end;
        file_end += size;
        let [start, end] =
            [share.start, share.end].map(|at| at.clamp(file_start, file_end) - file_start);
        let bytes = start..if end == size { END } else { end };
        (start < end || size == 0 && is_its_turn(index))
            .then(|| Split::File { path: path(), bytes })
    };
    files.iter().enumerate().filter_map(split_of).collect()
}

/// Opens the lines of a file that start in `bytes`, and says at which byte the first one does.
pub(super) fn open(
    path: &Path,
    bytes: &Range<u64>,
    max_line_bytes: usize,
) -> io::Result<(Take<File>, u64)> {
    let mut file = File::open(path)?;
    let start = next_line_start(&mut file, bytes.start, max_line_bytes)?;
    let end = next_line_start(&mut file, bytes.end, max_line_bytes)?;
    if start < end {
        file.seek(SeekFrom::Start(start))?;
    }
    Ok((file.take(end.saturating_sub(start)), start))
}

/// The first byte from `at` on where a line starts. Past a line that is too long it does not look,
/// because the split in which that line starts fails the job.
fn next_line_start(file: &mut File, at: u64, max_line_bytes: usize) -> io::Result<u64> {
    if at == 0 || at == END {
        return Ok(at);
    }
    let mut position = file.seek(SeekFrom::Start(at - 1))?;
    let longest = (max_line_bytes as u64).saturating_add("\u{feff}\r\n".len() as u64);
    let mut reader = BufReader::new(file.take(longest));
    loop {
        let buffer = reader.fill_buf()?;
        let (found, length) = (memchr::memchr2(b'\n', b'\r', buffer), buffer.len());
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
