//! Finds a file's header and its separator, and matches its columns to the fields of a type.

use std::io::BufRead;

use csv::StringRecord;

use super::{MAX_COLUMNS, reader_builder, too_many_columns};
use crate::text::Decoding;
use crate::text::cutter::{LineCounter, not_utf8};
use crate::text::format::Flaw;
use crate::text::framing::{Framing, Quoting};

const SEPARATORS: [u8; 4] = *b",;\t|";

/// How many rows that are not empty, such as a title, may stand above the header.
const MAX_TITLE_ROWS: usize = 20;

/// How many lines quotes may join into one row at the top of a file.
const MAX_HEADER_LINES: usize = 200;

pub(super) struct Header {
    pub(super) separator: u8,
    /// As the file has them, without empty ones at the end.
    pub(super) columns: StringRecord,
    /// The same with the names of the fields that they match.
    pub(super) names: StringRecord,
    /// With the empty ones.
    pub(super) width: usize,
}

impl Header {
    /// Reads up to the end of the header, and gives the number of lines. An empty file has no header.
    ///
    /// For a struct, the header is the first row that names its fields. For other types it is the first row.
    pub(super) fn find(
        fields: Option<&[&str]>,
        file: &mut dyn BufRead,
        separator: Option<u8>,
        decoding: Decoding,
    ) -> Result<(Option<Self>, u64), Flaw> {
        let shape = fields.map_or(Shape::Other, Shape::Struct);
        let separators = separator.as_ref().map_or(&SEPARATORS[..], std::slice::from_ref);
        let (mut counter, mut titles) = (LineCounter::default(), Vec::new());
        while titles.len() <= MAX_TITLE_ROWS
            && let Some((row, separator, mut columns)) =
                read_row(file, separators, shape, decoding)?
        {
            counter.add(row.as_bytes());
            let width = columns.len();
            columns.truncate(
                width - columns.iter().rev().take_while(|it| it.trim().is_empty()).count(),
            );
            if columns.len() > MAX_COLUMNS {
                return Err(too_many_columns());
            }
            if shape.is_header(&columns) {
                let names = shape.names(&columns)?;
                return Ok((Some(Self { separator, names, columns, width }), counter.lines));
            }
            titles.extend((!columns.is_empty()).then_some(row));
        }
        match (titles.first(), shape) {
            (Some(first), Shape::Struct(fields)) => Err(Flaw::Invalid(format!(
                "no row at its top names the columns {fields:?}; the first is {:?}\n\
                 help: rename the fields with serde, or use `CsvInput::without_header` or `separator`",
                String::from_iter(first.trim_end().chars().take(200)),
            ))),
            _ => Ok((None, counter.lines)),
        }
    }
}

/// The rows at the top of a file that are not empty, each with the separator that fits it best.
pub(super) fn first_rows(
    file: &mut dyn BufRead,
    decoding: Decoding,
) -> Result<Vec<(u8, StringRecord)>, Flaw> {
    let rows =
        std::iter::from_fn(|| read_row(file, &SEPARATORS, Shape::Other, decoding).transpose());
    let rows = rows.map(|row| row.map(|(_, separator, cells)| (separator, cells)));
    rows.take(10 * MAX_TITLE_ROWS)
        .filter(|it| it.as_ref().map_or(true, |it| !it.1.as_slice().trim().is_empty()))
        .take(3 * MAX_TITLE_ROWS)
        .collect()
}

/// The next row with its line end, the separator that fits it best, and its cells.
fn read_row(
    file: &mut dyn BufRead,
    separators: &[u8],
    shape: Shape,
    decoding: Decoding,
) -> Result<Option<(String, u8, StringRecord)>, Flaw> {
    let mut row = String::new();
    for _ in 0..MAX_HEADER_LINES {
        let line = read_line(file, decoding.max_line_bytes.saturating_sub(row.len()))?;
        match str::from_utf8(&line) {
            Ok("") => break,
            Err(error) if !decoding.lossy => {
                return Err(Flaw::Invalid(not_utf8(line[error.valid_up_to()])));
            }
            _ => row += &String::from_utf8_lossy(&line),
        }
        let readings =
            separators.iter().rev().map(|&separator| (separator, cells(&row, separator)));
        let fit = |(_, cells): &(u8, StringRecord)| {
            (shape.matches(cells), !cells.as_slice().contains('"'), cells.len())
        };
        let (separator, cells) = readings.max_by_key(fit).expect("there is a separator");
        let mut framing = Framing::new(Some(Quoting { separator, max_field_bytes: 0 }));
        framing.last_end(row.as_bytes());
        if !framing.is_in_quotes {
            return Ok(Some((row, separator, cells)));
        }
    }
    if row.is_empty() {
        Ok(None)
    } else {
        Err(Flaw::Invalid("a quote at its top is never closed".to_owned()))
    }
}

/// The next line with its end. It waits for no more, as a pipe's next line may be long in coming.
fn read_line(file: &mut dyn BufRead, limit: usize) -> Result<Vec<u8>, Flaw> {
    let mut line = Vec::new();
    while let buffer @ [_, ..] = file.fill_buf().map_err(Flaw::Io)? {
        let end = memchr::memchr2(b'\n', b'\r', buffer);
        let length = end
            .map_or(buffer.len(), |end| end + 1 + usize::from(buffer[end..].starts_with(b"\r\n")));
        if line.len() + end.unwrap_or(length) > limit {
            return Err(Flaw::TooLong);
        }
        line.extend_from_slice(&buffer[..length]);
        file.consume(length);
        if end.is_some() {
            break;
        }
    }
    Ok(line)
}

fn cells(row: &str, separator: u8) -> StringRecord {
    let mut rows = reader_builder(separator).from_reader(row.as_bytes()).into_records();
    rows.next().and_then(Result::ok).unwrap_or_default()
}

/// What a type asks a deserializer for.
#[derive(Clone, Copy)]
enum Shape<'a> {
    Struct(&'a [&'a str]),
    Other,
}

impl<'a> Shape<'a> {
    /// The field that `column` names: exactly, or else but for letter case, spaces and punctuation.
    fn field(self, column: &str) -> Option<&'a str> {
        let Self::Struct(fields) = self else { return None };
        let plain = |name: &str| {
            String::from_iter(name.chars().filter(|it| it.is_alphanumeric())).to_lowercase()
        };
        let (exact, column) = (fields.iter().find(|field| **field == column), plain(column));
        exact
            .or_else(|| fields.iter().find(|field| !column.is_empty() && plain(field) == column))
            .copied()
    }

    fn matches(self, cells: &StringRecord) -> usize {
        cells.iter().take(MAX_COLUMNS).filter_map(|cell| self.field(cell)).count()
    }

    /// One match beside a number is taken for a title, such as `Date,2027-01-02`.
    fn is_header(self, cells: &StringRecord) -> bool {
        let has_number =
            cells.iter().any(|cell| cell.trim().starts_with(|it: char| it.is_ascii_digit()));
        match self {
            Self::Struct([_]) => self.matches(cells) > 0,
            Self::Struct(_) => self.matches(cells) > usize::from(has_number),
            Self::Other => !cells.is_empty(),
        }
    }

    fn names(self, columns: &StringRecord) -> Result<StringRecord, Flaw> {
        // A column with a field's exact name leaves none to its near namesakes.
        let name = |column| {
            self.field(column)
                .filter(|field| *field == column || !columns.iter().any(|it| it == *field))
        };
        let names: StringRecord =
            columns.iter().map(|column| name(column).unwrap_or(column.trim())).collect();
        let Self::Struct(fields) = self else { return Ok(names) };
        match fields.iter().find(|field| names.iter().filter(|name| name == *field).count() > 1) {
            Some(field) => Err(Flaw::Invalid(format!("its header has two columns for `{field}`"))),
            None => Ok(names),
        }
    }
}
