//! Reads bytes in blocks that end where a record ends.

use std::io::{self, ErrorKind, Read};

use bytes::{Bytes, BytesMut};

use super::cutter::BYTE_ORDER_MARK;
use super::format::Flaw;
use super::framing::Framing;

/// The first read is small, because most of a large buffer would be wasted on a small file.
const FIRST_READ_BYTES: usize = 4 << 10;

/// Each block ends with a CR or an LF, or at the end of the input. A block is given as soon as a
/// read completes a record, so a pipe's lines come as they are written.
pub(super) struct Blocks<R> {
    input: R,
    /// The start of a record whose end has not been read.
    unfinished: BytesMut,
    framing: Framing,
    read_bytes: usize,
    block_bytes: usize,
    max_line_bytes: usize,
    ended: bool,
}

impl<R: Read> Blocks<R> {
    pub(super) fn new(
        input: R,
        framing: Framing,
        block_bytes: usize,
        max_line_bytes: usize,
    ) -> Self {
        let (unfinished, read_bytes) = (BytesMut::new(), FIRST_READ_BYTES);
        Self { input, unfinished, framing, read_bytes, block_bytes, max_line_bytes, ended: false }
    }

    fn read(&mut self) -> io::Result<usize> {
        let start = self.unfinished.len();
        self.unfinished.resize(start + self.read_bytes, 0);
        let read = self.input.read(&mut self.unfinished[start..]);
        self.unfinished.truncate(start + *read.as_ref().unwrap_or(&0));
        if self.unfinished.len() == start + self.read_bytes {
            self.read_bytes = self.block_bytes.min(self.read_bytes * 4);
        }
        read
    }
}

impl<R: Read> Iterator for Blocks<R> {
    type Item = Result<Bytes, Flaw>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.ended {
            let start = self.unfinished.len();
            // The cutter checks the exact limit. This one only stops the buffer from growing.
            if start.saturating_sub(BYTE_ORDER_MARK.len()) > self.max_line_bytes {
                self.ended = true;
                return Some(Err(if self.framing.is_in_quotes {
                    Flaw::OpenQuote
                } else {
                    Flaw::TooLong
                }));
            }
            let end = match self.read() {
                Ok(0) => {
                    self.ended = true;
                    if self.framing.is_in_quotes {
                        return Some(Err(Flaw::OpenQuote));
                    }
                    (start > 0).then_some(start)
                }
                Ok(_) => self.framing.last_end(&self.unfinished[start..]).map(|at| start + at + 1),
                Err(error) if error.kind() == ErrorKind::Interrupted => None,
                Err(error) => {
                    self.ended = true;
                    return Some(Err(Flaw::Io(error)));
                }
            };
            if let Some(end) = end {
                return Some(Ok(self.unfinished.split_to(end).freeze()));
            }
        }
        None
    }
}
