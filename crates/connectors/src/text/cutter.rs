//! Checks blocks of text, and cuts them into lines. A line ends at LF, CRLF or CR, as in Flink.

use bytes::Bytes;
use bytestring::ByteString;
use memchr::{memchr_iter, memchr2, memchr2_iter, memrchr2};

use super::Decoding;
use super::format::{Flaw, Site};

pub(super) const BYTE_ORDER_MARK: &str = "\u{feff}";

pub(super) fn not_utf8(byte: u8) -> String {
    format!(
        "the text is not UTF-8 (found 0x{byte:02X})\nhelp: save it as UTF-8, or choose lossy decoding to replace such bytes"
    )
}

/// Counts the line ends of a text that comes in pieces.
#[derive(Default)]
pub(super) struct LineCounter {
    pub(super) lines: u64,
    pub(super) after_cr: bool,
}

impl std::io::Write for LineCounter {
    fn write(&mut self, text: &[u8]) -> std::io::Result<usize> {
        self.add(text);
        Ok(text.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl LineCounter {
    pub(super) fn add(&mut self, text: &[u8]) {
        let Some(&last) = text.last() else { return };
        let lone_crs =
            memchr_iter(b'\r', text).filter(|&at| text.get(at + 1) != Some(&b'\n')).count();
        let counted = usize::from(self.after_cr && text[0] == b'\n');
        self.lines += (memchr_iter(b'\n', text).count() + lone_crs - counted) as u64;
        self.after_cr = last == b'\r';
    }
}

pub(super) struct Cutter {
    decoding: Decoding,
    /// The lines of the block up to the first that is not UTF-8.
    text: ByteString,
    /// How much of `text` has been cut.
    at: usize,
    /// The block from that line on.
    invalid: Bytes,
    has_loaded: bool,
    /// The last line ended at a CR, so an LF that comes next belongs to it.
    after_cr: bool,
    lines_cut: u64,
}

impl Cutter {
    pub(super) fn new(decoding: Decoding) -> Self {
        let (text, invalid) = Default::default();
        Self { decoding, text, at: 0, invalid, has_loaded: false, after_cr: false, lines_cut: 0 }
    }

    pub(super) fn lines_cut(&self) -> u64 {
        self.lines_cut
    }

    pub(super) fn unparsed(&self) -> [&[u8]; 2] {
        [self.text[self.at..].as_bytes(), &self.invalid]
    }

    pub(super) fn needs_block(&self) -> bool {
        self.at == self.text.len() && self.invalid.is_empty()
    }

    pub(super) fn load(&mut self, mut block: Bytes, site: &Site) {
        let is_first = !std::mem::replace(&mut self.has_loaded, true);
        if is_first && site.is_at_start && block.starts_with(BYTE_ORDER_MARK.as_bytes()) {
            block = block.slice(BYTE_ORDER_MARK.len()..);
        }
        self.at = 0;
        self.text = match ByteString::try_from(block.clone()) {
            Ok(text) => text,
            Err(_) if self.decoding.lossy => String::from_utf8_lossy(&block).into_owned().into(),
            Err(error) => {
                let line =
                    memrchr2(b'\n', b'\r', &block[..error.valid_up_to()]).map_or(0, |end| end + 1);
                self.invalid = block.split_off(line);
                ByteString::try_from(block).expect("it was checked up to there")
            }
        };
    }

    /// Gives up to `room` lines of the block to `emit`, each with its number in the split.
    #[inline]
    pub(super) fn cut(
        &mut self,
        room: usize,
        site: &Site,
        mut emit: impl FnMut(u64, &str) -> Result<(), Flaw>,
    ) -> Result<(), Flaw> {
        if self.at == self.text.len() && !self.invalid.is_empty() {
            return self.reject_invalid_line(site);
        }
        let text = &self.text[self.at..];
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
                emit(self.lines_cut + lines as u64, &text[start..end])?;
                lines += 1;
            }
            self.after_cr = line_end == Some(b'\r');
            start = end + 1;
        }
        self.lines_cut += lines as u64;
        self.at += start.min(bytes.len());
        if self.at == self.text.len() {
            // Letting go of the block lets its buffer be read into again.
            (self.text, self.at) = (ByteString::new(), 0);
        }
        Ok(())
    }

    #[cold]
    fn reject_invalid_line(&mut self, site: &Site) -> Result<(), Flaw> {
        let mut rest = std::mem::take(&mut self.invalid);
        let line = rest.split_to(memchr2(b'\n', b'\r', &rest).unwrap_or(rest.len()));
        let bad = line.utf8_chunks().next().map_or(0, |chunk| chunk.valid().len());
        site.reject(self.lines_cut, &format!(", byte {}", bad + 1), &line, not_utf8(line[bad]))?;
        (self.lines_cut, self.after_cr) = (self.lines_cut + 1, rest.starts_with(b"\r"));
        self.load(rest.slice(rest.len().min(1)..), site);
        Ok(())
    }
}
