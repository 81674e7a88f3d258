//! Turns blocks of rows into values.

use std::io::{Cursor, SeekFrom};
use std::marker::PhantomData;
use std::ops::Range;

use bytes::Bytes;
use csv::{DeserializeErrorKind, ErrorKind, Position, Reader, StringRecord};
use nutkin_runtime::{Batch, Record};
use serde::de::DeserializeOwned;

use super::header::Header;
use super::{MAX_COLUMNS, reader_builder, too_many_columns};
use crate::text::Decoding;
use crate::text::cutter::{BYTE_ORDER_MARK, LineCounter, not_utf8};
use crate::text::format::{Flaw, Parser, Site};
use crate::text::framing::{Framing, Quoting};

pub struct CsvParser<T> {
    header: Option<Header>,
    /// Whether the header has spaces around its names, and so the rows around their values.
    is_padded: bool,
    quoting: Quoting,
    decoding: Decoding,
    /// One reader serves all blocks, because making one takes as long as many rows do.
    reader: Reader<Cursor<Bytes>>,
    needs_block: bool,
    has_quotes: bool,
    row: StringRecord,
    /// Where in the block the row at hand is, with any empty lines before it.
    span: Range<usize>,
    counter: LineCounter,
    /// How much of the block the counter has had.
    counted: usize,
    record: PhantomData<fn() -> T>,
}

/// What is wrong with one row: the column's part of its position, and the error.
type BadRow = (String, String);

impl<T: DeserializeOwned> CsvParser<T> {
    pub(super) fn new(header: Option<Header>, quoting: Quoting, decoding: Decoding) -> Self {
        let mut reader = reader_builder(quoting.separator).from_reader(Cursor::default());
        // Or it would take a row for them when it first seeks.
        reader.set_headers(StringRecord::new());
        Self {
            is_padded: header.iter().flat_map(|it| &it.columns).any(|name| name != name.trim()),
            header,
            quoting,
            decoding,
            reader,
            needs_block: true,
            has_quotes: false,
            row: StringRecord::new(),
            span: 0..0,
            counter: LineCounter::default(),
            counted: 0,
            record: PhantomData,
        }
    }

    fn block(&self) -> &Bytes {
        self.reader.get_ref().get_ref()
    }

    /// The text of the row at hand, and where it starts.
    fn text(&self) -> (Bytes, usize) {
        let (span, is_line_end) =
            (&self.block()[self.span.clone()], |byte: &&u8| b"\r\n".contains(byte));
        let start = self.span.start + span.iter().take_while(is_line_end).count();
        let end = self.span.end - span.iter().rev().take_while(is_line_end).count();
        (self.block().slice(start..end.max(start)), start)
    }

    fn count_lines_to(&mut self, end: usize) {
        let block = self.reader.get_ref().get_ref();
        self.counter.add(&block[self.counted..end.max(self.counted)]);
        self.counted = end.max(self.counted);
    }

    #[cold]
    fn check_limits(&self) -> Result<(), Flaw> {
        let limit = self.quoting.max_field_bytes;
        if self.text().0.len() > self.decoding.max_line_bytes {
            Err(Flaw::TooLong)
        } else if self.row.len() > MAX_COLUMNS {
            Err(too_many_columns())
        } else if let Some(field) = self.row.iter().position(|field| field.len() > limit) {
            let help = "help: raise the limit with `CsvInput::max_field_bytes`";
            Err(Flaw::Invalid(format!(
                "{} is longer than the limit of {limit} bytes\n{help}",
                self.column(field)
            )))
        } else {
            Ok(())
        }
    }

    fn column(&self, index: usize) -> String {
        match self.header.as_ref().and_then(|header| header.columns.get(index)) {
            Some(name) => format!("column {:?}", name.trim()),
            None => format!("column {}", index + 1),
        }
    }

    /// The value of the row at hand, unless it is empty or repeats the header.
    #[inline]
    fn value(&mut self, has_line_ends: bool) -> Result<Result<Option<T>, BadRow>, Flaw> {
        let Some(Header { columns, .. }) = &self.header else {
            return self.deserialize(has_line_ends);
        };
        if self.row.len() != columns.len() {
            let is_empty = |field: &str| field.trim().is_empty();
            if self.row.iter().all(is_empty) {
                return Ok(Ok(None));
            }
            if self.row.len() < columns.len() || !self.row.iter().skip(columns.len()).all(is_empty)
            {
                let error = format!(
                    "the row has {} fields, and the header has {}",
                    self.row.len(),
                    columns.len()
                );
                return Ok(Err((String::new(), error)));
            }
            self.row.truncate(columns.len());
        }
        // As where files were joined end to end.
        if columns.len() > 1 && self.row.as_slice() == columns.as_slice() && self.row == *columns {
            return Ok(Ok(None));
        }
        self.deserialize(has_line_ends)
    }

    #[inline]
    fn deserialize(&mut self, has_line_ends: bool) -> Result<Result<Option<T>, BadRow>, Flaw> {
        if has_line_ends && self.has_stray_quote() {
            let error = "a quote joins several lines, and text follows where it closes".to_owned();
            return Ok(Err((String::new(), error)));
        }
        if self.is_padded {
            self.row.trim();
        }
        if self.row.as_slice().is_empty() {
            return Ok(Ok(None));
        }
        loop {
            match self
                .row
                .deserialize(self.header.as_ref().and_then(|header| header.names.as_ref()))
            {
                Ok(value) => return Ok(Ok(Some(value))),
                Err(_) if self.row.as_slice().trim().is_empty() => return Ok(Ok(None)),
                Err(error) => {
                    if let Some(bad) = self.tidy_or_explain(&error)? {
                        return Ok(Err(bad));
                    }
                }
            }
        }
    }

    /// The reader would take such a row, and so silently swallow the rows that the quote has joined.
    #[cold]
    fn has_stray_quote(&self) -> bool {
        let ((text, _), mut framing) = (self.text(), Framing::new(Some(self.quoting)));
        let mut pieces = text.split_inclusive(|&byte| byte == b'"').peekable();
        let mut has_line_end = false;
        while let Some(piece) = pieces.next() {
            let was_in_quotes = framing.is_in_quotes;
            framing.last_end(piece);
            has_line_end =
                was_in_quotes && (has_line_end || piece.contains(&b'\n') || piece.contains(&b'\r'));
            let next = pieces.peek().map(|next| next[0]);
            if has_line_end
                && next.is_some_and(|next| ![b'"', b' ', self.quoting.separator].contains(&next))
            {
                return true;
            }
        }
        false
    }

    /// Numbers may have spaces around them, and truth values capitals. Only a field that has failed is
    /// tidied, so text stays as it is.
    #[cold]
    fn tidy_or_explain(&mut self, error: &csv::Error) -> Result<Option<BadRow>, Flaw> {
        let ErrorKind::Deserialize { err: error, .. } = error.kind() else {
            return Ok(Some((String::new(), error.to_string())));
        };
        let message = error.kind().to_string();
        let Some((index, field)) =
            error.field().and_then(|it| Some((it as usize, self.row.get(it as usize)?)))
        else {
            return match (message.strip_prefix("missing field "), &self.header) {
                // It would be missing in every row.
                (Some(field), Some(header)) => {
                    let columns = Vec::from_iter(header.columns.iter().take(50));
                    Err(Flaw::Invalid(format!(
                        "there is no column for {field}; the header has {columns:?}"
                    )))
                }
                _ => Ok(Some((String::new(), message))),
            };
        };
        let tidy = match error.kind() {
            DeserializeErrorKind::ParseBool(_) => field.trim().to_lowercase(),
            _ => field.trim().to_owned(),
        };
        if tidy == field {
            let value = String::from_iter(field.chars().take(50));
            return Ok(Some((
                format!(", {}", self.column(index)),
                format!("cannot read {value:?}: {message}"),
            )));
        }
        self.row = self
            .row
            .iter()
            .enumerate()
            .map(|(at, field)| if at == index { &tidy } else { field })
            .collect();
        Ok(None)
    }
}

impl<T: DeserializeOwned + Record> Parser for CsvParser<T> {
    type Record = T;

    fn needs_block(&self) -> bool {
        self.needs_block
    }

    fn load(&mut self, mut block: Bytes, _: &Site) {
        if self.decoding.lossy && str::from_utf8(&block).is_err() {
            block = String::from_utf8_lossy(&block).into_owned().into();
        }
        // The reader would drop a mark at the start of a block, and not elsewhere.
        let has_mark = block.starts_with(BYTE_ORDER_MARK.as_bytes());
        if has_mark {
            block = [b"\n", &block[..]].concat().into();
        }
        self.has_quotes = memchr::memchr(b'"', &block).is_some();
        *self.reader.get_mut() = Cursor::new(block);
        self.reader.seek_raw(SeekFrom::Start(0), Position::new()).expect("memory can be sought");
        (self.needs_block, self.span, self.counted) = (false, 0..0, usize::from(has_mark));
    }

    fn parse(&mut self, batch: &mut Batch<T>, room: usize, site: &Site) -> Result<(), Flaw> {
        let short = MAX_COLUMNS.min(self.quoting.max_field_bytes).min(self.decoding.max_line_bytes);
        for _ in 0..room {
            let read = self.reader.read_record(&mut self.row);
            self.span = self.span.end..self.reader.position().byte() as usize;
            if self.span.len() >= short {
                self.check_limits()?;
            }
            let value = match read {
                Ok(true) => {
                    let fields = self.row.as_slice().as_bytes();
                    self.value(self.has_quotes && memchr::memchr2(b'\n', b'\r', fields).is_some())?
                }
                Ok(false) => {
                    self.count_lines_to(self.block().len());
                    // Letting go of the block lets its buffer be read into again.
                    (*self.reader.get_mut(), self.span) = (Cursor::default(), 0..0);
                    (self.needs_block, self.counted) = (true, 0);
                    break;
                }
                Err(_) => {
                    let (text, _) = self.text();
                    let bad = text.utf8_chunks().find_map(|chunk| chunk.invalid().first().copied());
                    Err((String::new(), not_utf8(bad.unwrap_or(0))))
                }
            };
            match value {
                Ok(Some(value)) => batch.push(value),
                Ok(None) => {}
                Err((column, error)) => {
                    site.reject(self.lines(), &column, &self.text().0, error)?
                }
            }
        }
        Ok(())
    }

    fn lines(&mut self) -> u64 {
        self.count_lines_to(self.text().1);
        self.counter.lines
    }
}
