//! CSV for SQL: in columns, and with a header that nobody has declared.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use csv::StringRecord;
use nutkin_runtime::{Batch, BoxError};

use super::parser::{CsvParser, Reading};
use super::row::{Refusal, RowReader};
use super::{CsvInput, Grid, Options, header};
use crate::text::columns::COLUMN_BLOCK_BYTES;
use crate::text::format::{Flaw, Format, Head};
use crate::text::{Columns, Decoding, TextInput, TextSource};
use crate::{Compression, paths};

/// Gathers rows, and can take a whole block of them.
pub trait CsvColumns: Columns {
    /// The number of fields in a row.
    fn width(&self) -> usize;

    /// `None` if a field has a problem, which is then found row by row.
    fn of_grid(&mut self, grid: &Grid) -> Option<Self::Batch>;
}

impl CsvInput {
    /// Gives the rows of each split to what `make` makes of the names in its header, if it has one.
    #[doc(hidden)]
    pub fn into_columns<F>(self, names: Vec<String>, make: F) -> TextSource<CsvInColumns<F>> {
        TextSource::new(self.text, CsvInColumns { options: self.options, names, make })
    }
}

pub struct CsvInColumns<F> {
    options: Options,
    names: Vec<String>,
    make: F,
}

impl<C: CsvColumns, F: Fn(Option<Vec<String>>) -> Result<C, String> + Send + Sync + 'static> Format
    for CsvInColumns<F>
{
    type Record = C::Batch;
    type Parser = CsvParser<InColumns<C>>;

    const BLOCK_BYTES: usize = COLUMN_BLOCK_BYTES;

    fn open(&self, file: &mut dyn BufRead, decoding: Decoding) -> Result<Head<Self::Parser>, Flaw> {
        let names = Vec::from_iter(self.names.iter().map(String::as_str));
        self.options.open(file, decoding, Some(&names), |header| {
            (self.make)(
                header.map(|it| {
                    it.names.iter().enumerate().map(|it| column_name(it.0, it.1)).collect()
                }),
            )
            .map(InColumns)
        })
    }
}

pub struct InColumns<C>(C);

impl<C: CsvColumns> Reading for InColumns<C> {
    type Record = C::Batch;

    #[inline]
    fn read(
        &mut self,
        _: &mut RowReader,
        row: &mut StringRecord,
        _: &mut Batch<C::Batch>,
    ) -> Result<(), Refusal> {
        self.0
            .push((0..row.len()).map(|index| &row[index]))
            .map_err(|problem| Refusal::Bad(String::new(), problem))
    }

    fn grid_width(&self) -> Option<usize> {
        Some(self.0.width())
    }

    fn read_grid(&mut self, grid: &Grid) -> Option<C::Batch> {
        self.0.of_grid(grid)
    }

    fn rows_for(_: usize) -> usize {
        usize::MAX
    }

    fn end_block(&mut self, batch: &mut Batch<C::Batch>) -> Result<(), Flaw> {
        self.0.finish().map(|rows| batch.extend(rows)).map_err(Flaw::Invalid)
    }
}

/// The names in the header of the first file that `name` means.
pub fn csv_header(name: &Path) -> Result<Vec<String>, BoxError> {
    let path = paths::first_file(name)?;
    let file = File::open(&path).and_then(|file| match Compression::of(&path) {
        Some(compression) => compression.decoder(file),
        None => Ok(Box::new(file) as Box<dyn Read>),
    });
    let mut file = BufReader::new(file.map_err(|error| paths::unreadable(&path, &error))?);
    let rows =
        header::first_rows(&mut file, TextInput::from(&path).decoding).map_err(
            |flaw| match flaw {
                Flaw::Io(error) => paths::unreadable(&path, &error),
                Flaw::Invalid(problem) => format!("{}: {problem}", path.display()).into(),
                _ => format!("{}: a line at its top is too long", path.display()).into(),
            },
        )?;
    let cells = |(_, row): &(u8, StringRecord)| {
        Vec::from_iter(
            row.iter()
                .map(|it| it.trim_start_matches('\u{feff}').trim().trim_matches('"').to_owned()),
        )
    };
    let rows = Vec::from_iter(rows.iter().map(cells));
    let (header, below) = header_among(&rows)
        .and_then(|it| rows[it..].split_first())
        .ok_or_else(|| format!("{} is empty, and so has no columns", path.display()))?;
    let width = header.iter().rposition(|it| !it.is_empty()).map_or(0, |it| it + 1);
    let has_values =
        |index: usize| below.iter().any(|row| row.get(index).is_some_and(|it| !it.is_empty()));
    let names =
        header[..width].iter().enumerate().filter(|it| !it.1.is_empty() || has_values(it.0));
    Ok(names.map(|(index, name)| column_name(index, name)).collect())
}

/// One without a name goes by its position.
fn column_name(index: usize, name: &str) -> String {
    if name.is_empty() { format!("column{index}") } else { name.to_owned() }
}

/// The first row that is as full as most, and so no title, unless a header with gaps stands just above that.
fn header_among(rows: &[Vec<String>]) -> Option<usize> {
    let filled = |row: &Vec<String>| row.iter().filter(|it| !it.is_empty()).count();
    let has_number =
        |row: &Vec<String>| row.iter().any(|it| it.starts_with(|it: char| it.is_ascii_digit()));
    let mut widths = Vec::from_iter(rows.iter().map(filled));
    widths.sort_unstable();
    let usual = *widths.get(widths.len() / 2)?;
    let full = rows.iter().position(|it| filled(it) >= usual)?;
    let has_gaps = |above: &Vec<String>| {
        // pandas and R leave the name of their first column out.
        let lacks_first = above[0].is_empty() && filled(above) + 1 == usual;
        let is_above_data =
            !has_number(above) && (has_number(&rows[full]) || !rows.iter().any(has_number));
        lacks_first || above.len() >= usual && 2 * filled(above) > usual && is_above_data
    };
    Some(full - usize::from(rows[..full].last().is_some_and(has_gaps)))
}
