//! CSV.

mod columns;
mod grid;
mod header;
mod mask;
mod parser;
mod row;

use std::io::BufRead;
use std::marker::PhantomData;

use nutkin_runtime::Record;
use serde::de::DeserializeOwned;

pub use self::columns::{CsvColumns, csv_header};
pub use self::grid::Grid;
use self::header::Header;
use self::parser::{CsvParser, Reading, Typed};
use super::cutter::BYTE_ORDER_MARK;
use super::format::{Flaw, Format, Head};
use super::framing::{Framing, Quoting};
use super::{Decoding, TextInput, TextSource};

/// The most columns in a row: as many as a spreadsheet has.
const MAX_COLUMNS: usize = 16_384;

/// Which CSV to read, and how. A path or a [`TextInput`] converts into one with the default settings.
///
/// ```
/// # use nutkin_connectors::{CsvInput, TextInput};
/// let readings = CsvInput::from("readings/*.txt").separator(b' ').without_header();
/// let piped = CsvInput::from(TextInput::stdin());
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct CsvInput {
    text: TextInput,
    options: Options,
}

#[derive(Clone, Copy, Debug)]
struct Options {
    separator: Option<u8>,
    has_header: bool,
    max_field_bytes: usize,
}

impl CsvInput {
    /// The longest field that is accepted by default: 16 MiB.
    pub const DEFAULT_MAX_FIELD_BYTES: usize = 16 << 20;

    /// Sets the separator. By default each file's header shows whether it is `,`, `;`, a tab or `|`.
    pub fn separator(mut self, separator: u8) -> Self {
        self.options.separator = Some(separator);
        self
    }

    /// Takes the first row as data too, and matches columns to fields by position. The separator is a
    /// comma unless it is set.
    pub fn without_header(mut self) -> Self {
        self.options.has_header = false;
        self
    }

    /// Fails the job at a field of more than `limit` bytes.
    pub fn max_field_bytes(mut self, limit: usize) -> Self {
        self.options.max_field_bytes = limit;
        self
    }

    #[doc(hidden)]
    pub fn into_source<T>(self) -> TextSource<Csv<T>> {
        TextSource::new(self.text, Csv(self.options, PhantomData))
    }
}

impl<I: Into<TextInput>> From<I> for CsvInput {
    fn from(text: I) -> Self {
        let options = Options {
            separator: None,
            has_header: true,
            max_field_bytes: Self::DEFAULT_MAX_FIELD_BYTES,
        };
        Self { text: text.into(), options }
    }
}

/// A `T` per row that is not empty.
pub struct Csv<T>(Options, PhantomData<fn() -> T>);

impl<T: DeserializeOwned + Record> Format for Csv<T> {
    type Record = T;
    type Parser = CsvParser<Typed<T>>;

    fn open(&self, file: &mut dyn BufRead, decoding: Decoding) -> Result<Head<Self::Parser>, Flaw> {
        self.0.open(file, decoding, crate::fields::named_by::<T>(), |_| Ok(Typed(PhantomData)))
    }
}

impl Options {
    /// The header is the first row that names `fields`, or without any, the first.
    fn open<R: Reading>(
        self,
        file: &mut dyn BufRead,
        decoding: Decoding,
        fields: Option<&[&str]>,
        reading: impl FnOnce(Option<&Header>) -> Result<R, String>,
    ) -> Result<Head<CsvParser<R>>, Flaw> {
        let Options { separator, has_header, max_field_bytes } = self;
        if separator.is_some_and(|it| b"\"\r\n".contains(&it) || !it.is_ascii()) {
            return Err(Flaw::Invalid(
                "the separator must be ASCII, and no quote or line end".to_owned(),
            ));
        }
        if file.fill_buf().map_err(Flaw::Io)?.starts_with(BYTE_ORDER_MARK.as_bytes()) {
            file.consume(BYTE_ORDER_MARK.len());
        }
        let (header, lines) =
            if has_header { Header::find(fields, file, separator, decoding)? } else { (None, 0) };
        let separator = header.as_ref().map(|it| it.separator).or(separator).unwrap_or(b',');
        let quoting = Quoting { separator, max_field_bytes };
        Ok(Head {
            parser: CsvParser::new(
                reading(header.as_ref()).map_err(Flaw::Invalid)?,
                header,
                quoting,
                decoding,
            ),
            framing: Framing::new(Some(quoting)),
            lines,
        })
    }
}

fn reader_builder(separator: u8) -> csv::ReaderBuilder {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    builder
}

fn too_many_columns() -> Flaw {
    Flaw::Invalid(format!("the row has more than the limit of {MAX_COLUMNS} columns"))
}
