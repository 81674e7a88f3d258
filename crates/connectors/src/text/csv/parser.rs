//! Cuts blocks into rows, and knows the line of each.

use std::io::{Cursor, SeekFrom};
use std::marker::PhantomData;
use std::ops::Range;

use bytes::Bytes;
use csv::{Position, Reader, StringRecord};
use nutkin_runtime::{Batch, Record};
use serde::de::DeserializeOwned;

use super::header::Header;
use super::row::{Refusal, RowReader};
use super::{Grid, MAX_COLUMNS, reader_builder, too_many_columns};
use crate::text::Decoding;
use crate::text::cutter::{BYTE_ORDER_MARK, LineCounter, not_utf8};
use crate::text::format::{Flaw, Parser, Site};
use crate::text::framing::{Framing, Quoting};

/// What makes records of rows.
pub trait Reading: Send + 'static {
    type Record: Record;

    fn read(
        &mut self,
        rows: &mut RowReader,
        row: &mut StringRecord,
        batch: &mut Batch<Self::Record>,
    ) -> Result<(), Refusal>;

    /// How many fields a row has, if it can make one record of a whole block.
    fn grid_width(&self) -> Option<usize> {
        None
    }

    fn read_grid(&mut self, _grid: &Grid) -> Option<Self::Record> {
        None
    }

    /// How many rows make at most this many records.
    fn rows_for(room: usize) -> usize {
        room
    }

    fn end_block(&mut self, _batch: &mut Batch<Self::Record>) -> Result<(), Flaw> {
        Ok(())
    }
}

/// A `T` of each row.
pub struct Typed<T>(pub(super) PhantomData<fn() -> T>);

impl<T: DeserializeOwned + Record> Reading for Typed<T> {
    type Record = T;

    #[inline]
    fn read(
        &mut self,
        rows: &mut RowReader,
        row: &mut StringRecord,
        batch: &mut Batch<T>,
    ) -> Result<(), Refusal> {
        rows.read(row, batch)
    }
}

pub struct CsvParser<R> {
    rows: RowReader,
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
    reading: R,
    field_starts: Vec<u32>,
}

impl<R: Reading> CsvParser<R> {
    pub(super) fn new(
        reading: R,
        header: Option<Header>,
        quoting: Quoting,
        decoding: Decoding,
    ) -> Self {
        let mut reader = reader_builder(quoting.separator).from_reader(Cursor::default());
        // Or it would take a row for them when it first seeks.
        reader.set_headers(StringRecord::new());
        Self {
            rows: RowReader::new(header),
            quoting,
            decoding,
            reader,
            needs_block: true,
            has_quotes: false,
            row: StringRecord::new(),
            span: 0..0,
            counter: LineCounter::default(),
            counted: 0,
            reading,
            field_starts: Vec::new(),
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
                self.rows.column(field)
            )))
        } else {
            Ok(())
        }
    }

    /// The record of the whole block, if no row of it needs a closer look.
    fn read_grid(&mut self) -> Option<R::Record> {
        let (block, width) = (self.reader.get_ref().get_ref(), self.reading.grid_width()?);
        if block.len() > self.quoting.max_field_bytes.min(self.decoding.max_line_bytes)
            || width > MAX_COLUMNS
        {
            return None;
        }
        let grid = Grid::of(block, self.quoting.separator, width, &mut self.field_starts)?;
        let record =
            self.rows.passes_all(&grid, width).then(|| self.reading.read_grid(&grid))??;
        if grid.is_plain {
            (self.counter, self.counted) = (
                LineCounter { lines: self.counter.lines + grid.rows() as u64, after_cr: false },
                block.len(),
            );
        }
        Some(record)
    }

    /// Letting go of the block lets its buffer be read into again.
    fn leave_block(&mut self) {
        self.count_lines_to(self.block().len());
        (*self.reader.get_mut(), self.span) = (Cursor::default(), 0..0);
        (self.needs_block, self.counted) = (true, 0);
    }

    #[inline]
    fn read_row(&mut self, batch: &mut Batch<R::Record>) -> Result<(), Refusal> {
        let fields = self.row.as_slice().as_bytes();
        if self.has_quotes
            && memchr::memchr2(b'\n', b'\r', fields).is_some()
            && self.has_stray_quote()
        {
            let problem =
                "a quote in this row is not closed, and so would take in the rows after it";
            return Err(Refusal::Flaw(Flaw::Invalid(problem.to_owned())));
        }
        let (block, span) = (self.reader.get_ref().get_ref(), self.span.clone());
        self.rows.check(&mut self.row, || block[span].contains(&b'"'))?;
        self.reading.read(&mut self.rows, &mut self.row, batch)
    }

    /// Whether text follows the closing quote of a field of several lines. The reader takes that.
    fn has_stray_quote(&self) -> bool {
        let (text, mut framing) =
            (&self.block()[self.span.clone()], Framing::new(Some(self.quoting)));
        let (mut has_line_end, mut passed) = (false, 0);
        for quote in memchr::memchr_iter(b'"', text) {
            let (piece, was_in_quotes) = (&text[passed..=quote], framing.is_in_quotes);
            framing.last_end(piece);
            has_line_end = match was_in_quotes {
                true => has_line_end || memchr::memchr2(b'\n', b'\r', piece).is_some(),
                false => has_line_end && piece.len() == 1,
            };
            passed = quote + 1;
            let ends = [self.quoting.separator, b'\n', b'\r'];
            let next = text[passed..].iter().find(|&byte| *byte != b' ' || ends.contains(byte));
            let is_doubled = text.get(passed) == Some(&b'"');
            if has_line_end
                && was_in_quotes
                && !is_doubled
                && next.is_some_and(|it| !ends.contains(it))
            {
                return true;
            }
        }
        false
    }
}

impl<R: Reading> Parser for CsvParser<R> {
    type Record = R::Record;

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
        *self.reader.get_mut() = Cursor::new(block);
        self.reader.seek_raw(SeekFrom::Start(0), Position::new()).expect("memory can be sought");
        (self.needs_block, self.span, self.counted) = (false, 0..0, usize::from(has_mark));
    }

    fn parse(
        &mut self,
        batch: &mut Batch<R::Record>,
        room: usize,
        site: &Site,
    ) -> Result<(), Flaw> {
        if let Some(record) = self.read_grid() {
            batch.push(record);
            self.leave_block();
            return Ok(());
        }
        if self.span.end == 0 {
            self.has_quotes = memchr::memchr(b'"', self.block()).is_some();
        }
        let short = MAX_COLUMNS.min(self.quoting.max_field_bytes).min(self.decoding.max_line_bytes);
        for _ in 0..R::rows_for(room) {
            let read = self.reader.read_record(&mut self.row);
            self.span = self.span.end..self.reader.position().byte() as usize;
            if self.span.len() >= short {
                self.check_limits()?;
            }
            let outcome = match read {
                Ok(true) => self.read_row(batch),
                Ok(false) => {
                    self.leave_block();
                    return self.reading.end_block(batch);
                }
                Err(_) => {
                    let (text, _) = self.text();
                    let bad = text.utf8_chunks().find_map(|chunk| chunk.invalid().first().copied());
                    Err(Refusal::Bad(String::new(), not_utf8(bad.unwrap_or(0))))
                }
            };
            match outcome {
                Ok(()) | Err(Refusal::Void) => {}
                Err(Refusal::Bad(column, error)) => {
                    site.reject(self.lines(), &column, &self.text().0, error)?
                }
                Err(Refusal::Flaw(flaw)) => return Err(flaw),
            }
        }
        Ok(())
    }

    fn lines(&mut self) -> u64 {
        self.count_lines_to(self.text().1);
        self.counter.lines
    }

    fn unparsed(&self) -> [&[u8]; 2] {
        [&self.block()[self.span.end..], &[]]
    }
}
