//! Checks blocks of text, and cuts them into lines. A line ends at LF, CRLF or CR, as in Flink.

use std::io;

use bytes::Bytes;
use bytestring::ByteString;
use memchr::memchr2_iter;

use super::Decoding;

pub(super) const BYTE_ORDER_MARK: &str = "\u{feff}";

/// What is wrong with the line after the last one that was cut.
#[derive(Debug)]
pub(super) enum Flaw {
    Io(io::Error),
    TooLong,
    /// `column` counts bytes from 1.
    NotUtf8 {
        column: usize,
        byte: u8,
    },
}

pub(super) struct Cutter {
    decoding: Decoding,
    block: ByteString,
    /// How much of `block` has been cut.
    at: usize,
    at_start_of_input: bool,
    /// The last line ended at a CR, so an LF that comes next belongs to it.
    after_cr: bool,
    lines_cut: u64,
}

impl Cutter {
    pub(super) fn new(decoding: Decoding, at_start_of_input: bool) -> Self {
        let block = ByteString::new();
        Self { decoding, block, at: 0, at_start_of_input, after_cr: false, lines_cut: 0 }
    }

    pub(super) fn lines_cut(&self) -> u64 {
        self.lines_cut
    }

    pub(super) fn needs_block(&self) -> bool {
        self.at == self.block.len()
    }

    pub(super) fn load(&mut self, mut block: Bytes) -> Result<(), Flaw> {
        if std::mem::take(&mut self.at_start_of_input)
            && block.starts_with(BYTE_ORDER_MARK.as_bytes())
        {
            block = block.slice(BYTE_ORDER_MARK.len()..);
        }
        self.at = 0;
        self.block = match ByteString::try_from(block.clone()) {
            Ok(text) => text,
            Err(_) if self.decoding.lossy => String::from_utf8_lossy(&block).into_owned().into(),
            Err(error) => {
                // Count the lines before the bad one.
                let bad = error.valid_up_to();
                let line = memchr::memrchr2(b'\n', b'\r', &block[..bad]).map_or(0, |end| end + 1);
                self.load(block.slice(..line))?;
                self.cut(usize::MAX, |_| ())?;
                return Err(Flaw::NotUtf8 { column: bad - line + 1, byte: block[bad] });
            }
        };
        Ok(())
    }

    /// Gives up to `room` lines of the block to `emit`.
    #[inline]
    pub(super) fn cut(&mut self, room: usize, mut emit: impl FnMut(&str)) -> Result<(), Flaw> {
        let text = &self.block[self.at..];
        let bytes = text.as_bytes();
        let unterminated = !matches!(bytes.last(), None | Some(b'\n' | b'\r'));
        let ends = memchr2_iter(b'\n', b'\r', bytes).chain(unterminated.then_some(bytes.len()));
        let (mut start, mut lines) = (0, 0);
        for end in ends {
            let line_end = bytes.get(end).copied();
            let completes_crlf = self.after_cr && end == start && line_end == Some(b'\n');
            if !completes_crlf {
                if lines == room {
                    break;
                }
                if end - start > self.decoding.max_line_bytes {
                    self.lines_cut += lines as u64;
                    return Err(Flaw::TooLong);
                }
                emit(&text[start..end]);
                lines += 1;
            }
            self.after_cr = line_end == Some(b'\r');
            start = end + 1;
        }
        self.lines_cut += lines as u64;
        self.at += start.min(bytes.len());
        if self.needs_block() {
            // Letting go of the block lets its buffer be read into again.
            (self.block, self.at) = (ByteString::new(), 0);
        }
        Ok(())
    }
}
