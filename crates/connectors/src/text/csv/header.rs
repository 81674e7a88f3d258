//! Finds a file's header and its separator, and matches its columns to the fields of a type.

use std::io::BufRead;

use csv::StringRecord;
use serde::de::DeserializeOwned;

use super::{MAX_COLUMNS, reader_builder, too_many_columns};
use crate::text::Decoding;
use crate::text::cutter::{LineCounter, not_utf8};
use crate::text::format::Flaw;
use crate::text::framing::{Framing, Quoting};

const SEPARATORS: [u8; 4] = *b",;\t|";

/// How many rows that are not empty, such as a title, may stand above the header.
const MAX_TITLE_ROWS: usize = 20;

pub(super) struct Header {
    pub(super) separator: u8,
    /// As the file has them, without empty ones at the end.
    pub(super) columns: StringRecord,
    /// The same with the names of the fields that they match, unless they are just those in order.
    pub(super) names: Option<StringRecord>,
}

impl Header {
    /// Reads up to the end of the header, and gives the number of lines. An empty file has no header.
    ///
    /// For a struct, the header is the first row that names its fields. For other types it is the first row.
    pub(super) fn find<T: DeserializeOwned>(
        file: &mut dyn BufRead,
        separator: Option<u8>,
        decoding: Decoding,
    ) -> Result<(Option<Self>, u64), Flaw> {
        let shape = Shape::of::<T>();
        let separators = separator.as_ref().map_or(&SEPARATORS[..], std::slice::from_ref);
        let (mut counter, mut titles) = (LineCounter::default(), Vec::new());
        while titles.len() <= MAX_TITLE_ROWS
            && let Some(row) = read_row(file, separators, decoding)?
        {
            counter.add(row.as_bytes());
            if row.bytes().all(|byte| byte.is_ascii_whitespace() || separators.contains(&byte)) {
                continue;
            }
            let readings =
                separators.iter().rev().map(|&separator| Ok((separator, cells(&row, separator)?)));
            let readings = readings.collect::<Result<Vec<_>, Flaw>>()?.into_iter();
            let (separator, columns) =
                readings.max_by_key(|it| (shape.matches(&it.1), it.1.len())).expect("there is one");
            if shape.is_header(&columns) {
                return Ok((
                    Some(Self { separator, names: shape.names(&columns)?, columns }),
                    counter.lines,
                ));
            }
            titles.push(row);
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

/// The next row with its line end. It goes on while it is in quotes under any of the `separators`.
fn read_row(
    file: &mut dyn BufRead,
    separators: &[u8],
    decoding: Decoding,
) -> Result<Option<String>, Flaw> {
    let framing = |&separator| Framing::new(Some(Quoting { separator, max_field_bytes: 0 }));
    let (mut framings, mut row) = (Vec::from_iter(separators.iter().map(framing)), Vec::new());
    while let buffer @ [_, ..] = file.fill_buf().map_err(Flaw::Io)? {
        let end = memchr::memchr2(b'\n', b'\r', buffer);
        let length = end
            .map_or(buffer.len(), |end| end + 1 + usize::from(buffer[end..].starts_with(b"\r\n")));
        framings.iter_mut().for_each(|framing| _ = framing.last_end(&buffer[..length]));
        row.extend_from_slice(&buffer[..length]);
        file.consume(length);
        if row.len().saturating_sub(2) > decoding.max_line_bytes {
            return Err(Flaw::TooLong);
        }
        if end.is_some() && !framings.iter().any(|framing| framing.is_in_quotes) {
            break;
        }
    }
    if framings.iter().any(|framing| framing.is_in_quotes) {
        return Err(Flaw::Invalid("a quote at its top is never closed".to_owned()));
    }
    match str::from_utf8(&row) {
        Err(error) if !decoding.lossy => Err(Flaw::Invalid(not_utf8(row[error.valid_up_to()]))),
        _ => Ok((!row.is_empty()).then(|| String::from_utf8_lossy(&row).into_owned())),
    }
}

fn cells(row: &str, separator: u8) -> Result<StringRecord, Flaw> {
    let mut cells = StringRecord::new();
    reader_builder(separator)
        .from_reader(row.as_bytes())
        .read_record(&mut cells)
        .map_err(|it| Flaw::Io(it.into()))?;
    cells.truncate(
        cells.len() - cells.iter().rev().take_while(|cell| cell.trim().is_empty()).count(),
    );
    if cells.len() > MAX_COLUMNS { Err(too_many_columns()) } else { Ok(cells) }
}

/// What a type asks a deserializer for.
#[derive(Clone, Copy)]
enum Shape {
    Struct(&'static [&'static str]),
    Other,
}

impl Shape {
    fn of<T: DeserializeOwned>() -> Self {
        crate::fields::named_by::<T>().map_or(Self::Other, Self::Struct)
    }

    /// The field that `column` names: exactly, or else but for letter case, spaces and punctuation.
    fn field(self, column: &str) -> Option<&'static str> {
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
        cells.iter().filter_map(|cell| self.field(cell)).count()
    }

    /// One match could be chance, such as a title `Date,2027-01-02`.
    fn is_header(self, cells: &StringRecord) -> bool {
        let Self::Struct(fields) = self else { return true };
        self.matches(cells) >= fields.len().min(2)
    }

    fn names(self, columns: &StringRecord) -> Result<Option<StringRecord>, Flaw> {
        // A column with a field's exact name leaves none to its near namesakes.
        let name = |column| {
            self.field(column)
                .filter(|field| *field == column || !columns.iter().any(|it| it == *field))
        };
        let names: StringRecord =
            columns.iter().map(|column| name(column).unwrap_or(column.trim())).collect();
        let Self::Struct(fields) = self else { return Ok(Some(names)) };
        match fields.iter().find(|field| names.iter().filter(|name| name == *field).count() > 1) {
            Some(field) => Err(Flaw::Invalid(format!("its header has two columns for `{field}`"))),
            None => Ok((names != *fields).then_some(names)),
        }
    }
}
