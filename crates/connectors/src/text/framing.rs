//! Finds where records end, without parsing them.

use memchr::{memchr, memchr2, memchr3_iter, memrchr2};

/// Mostly enough for an ordinary closing quote, and a record end after it.
const TAIL_BYTES: usize = 1024;

/// Follows a text from the start of a record. A record ends at a CR or an LF that is not in quotes.
///
/// Quotes are read as the `csv` crate reads them: one opens a field only at its start, and is text
/// anywhere else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Framing {
    /// `None` in a format that has no quoted line ends.
    pub(super) quoting: Option<Quoting>,
    pub(super) is_in_quotes: bool,
    /// Whether a quote that came next would open a field, or go on with one after `""`.
    may_open: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Quoting {
    pub(super) separator: u8,
    pub(super) max_field_bytes: usize,
}

impl Framing {
    pub(super) fn new(quoting: Option<Quoting>) -> Self {
        Self { quoting, is_in_quotes: false, may_open: true }
    }

    /// The two states that a text can be in after `byte`, which is not a quote.
    pub(super) fn either_after(mut self, byte: u8) -> [Self; 2] {
        self.is_in_quotes = false;
        self.last_end(&[byte]);
        [self, Self { is_in_quotes: true, may_open: false, ..self }]
    }

    /// Follows `bytes`, and gives the position of the last record end among them.
    pub(super) fn last_end(&mut self, bytes: &[u8]) -> Option<usize> {
        if self.quoting.is_some() && memchr(b'"', bytes).is_some() {
            return self.skip_to_tail(bytes).or_else(|| self.follow(bytes, false));
        }
        self.pass(bytes);
        memrchr2(b'\n', b'\r', bytes).filter(|_| !self.is_in_quotes)
    }

    /// Follows `bytes` up to the first record end, and gives its position.
    pub(super) fn first_end(&mut self, bytes: &[u8]) -> Option<usize> {
        if self.quoting.is_some() { self.follow(bytes, true) } else { memchr2(b'\n', b'\r', bytes) }
    }

    /// The last record end, if the tail of `bytes` gives the same from both states that it may start in.
    fn skip_to_tail(&mut self, bytes: &[u8]) -> Option<usize> {
        let from = (0..bytes.len().checked_sub(TAIL_BYTES)?).rfind(|&at| bytes[at] != b'"')?;
        let [outside, inside] =
            self.either_after(bytes[from]).map(|mut it| (it.follow(&bytes[from + 1..], false), it));
        let end = outside.0.filter(|_| outside == inside)?;
        *self = outside.1;
        Some(from + 1 + end)
    }

    fn follow(&mut self, bytes: &[u8], stops_at_end: bool) -> Option<usize> {
        let (mut end, mut passed) = (None, 0);
        for at in memchr3_iter(b'"', b'\n', b'\r', bytes) {
            if bytes[at] == b'"' {
                self.pass(&bytes[passed..at]);
                (self.is_in_quotes, self.may_open) = (self.may_open, self.is_in_quotes);
                passed = at + 1;
            } else if !self.is_in_quotes {
                end = Some(at);
                if stops_at_end {
                    self.may_open = true;
                    return end;
                }
            }
        }
        self.pass(&bytes[passed..]);
        end
    }

    /// Follows bytes that hold no quote.
    fn pass(&mut self, bytes: &[u8]) {
        if let (Some(Quoting { separator, .. }), Some(&last)) = (self.quoting, bytes.last()) {
            self.may_open = !self.is_in_quotes && [separator, b'\n', b'\r'].contains(&last);
        }
    }
}
