//! Parses a block of text into one record of columns, for SQL.

use std::io::BufRead;

use bytes::Bytes;
use nutkin_runtime::{Batch, Record};

use super::Decoding;
use super::cutter::Cutter;
use super::format::{Flaw, Format, Head, Parser, Site};

/// A record of columns has a fixed cost in each operator, which a thousand rows make small.
pub(super) const COLUMN_BLOCK_BYTES: usize = 250 << 10;

/// Gathers rows.
pub trait Columns: Send + 'static {
    /// The rows of a block.
    type Batch: Record;

    /// Adds a row, even one that has a problem. A line is one field.
    fn push<'a>(&mut self, fields: impl ExactSizeIterator<Item = &'a str>) -> Result<(), String>;

    /// Takes the rows so far, if there are any.
    fn finish(&mut self) -> Result<Option<Self::Batch>, String>;
}

/// Gives the lines of each split to what its function makes.
pub struct LinesInColumns<F>(pub F);

impl<C: Columns, F: Fn() -> C + Send + Sync + 'static> Format for LinesInColumns<F> {
    type Record = C::Batch;
    type Parser = ColumnParser<C>;

    const BLOCK_BYTES: usize = COLUMN_BLOCK_BYTES;

    fn open(&self, _: &mut dyn BufRead, decoding: Decoding) -> Result<Head<ColumnParser<C>>, Flaw> {
        Ok(Head::of_lines(ColumnParser(Cutter::new(decoding), self.0())))
    }
}

pub struct ColumnParser<C>(Cutter, C);

impl<C: Columns> Parser for ColumnParser<C> {
    type Record = C::Batch;

    fn needs_block(&self) -> bool {
        self.0.needs_block()
    }

    fn load(&mut self, block: Bytes, site: &Site) {
        self.0.load(block, site);
    }

    fn parse(&mut self, batch: &mut Batch<C::Batch>, _: usize, site: &Site) -> Result<(), Flaw> {
        let Self(cutter, columns) = self;
        cutter.cut(usize::MAX, site, |line, text| {
            columns
                .push([text].into_iter())
                .or_else(|problem| site.reject(line, "", text.as_bytes(), problem))
        })?;
        columns.finish().map(|rows| batch.extend(rows)).map_err(Flaw::Invalid)
    }

    fn lines(&mut self) -> u64 {
        self.0.lines_cut()
    }

    fn unparsed(&self) -> [&[u8]; 2] {
        self.0.unparsed()
    }
}
