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

impl<C: CsvColumns, F: Fn(Option<Vec<&str>>) -> Result<C, String> + Send + Sync + 'static> Format
    for CsvInColumns<F>
{
    type Record = C::Batch;
    type Parser = CsvParser<InColumns<C>>;

    const BLOCK_BYTES: usize = COLUMN_BLOCK_BYTES;

    fn open(&self, file: &mut dyn BufRead, decoding: Decoding) -> Result<Head<Self::Parser>, Flaw> {
        let names = Vec::from_iter(self.names.iter().map(String::as_str));
        self.options.open(file, decoding, Some(&names), |header| {
            (self.make)(header.map(|it| it.names.iter().collect())).map(InColumns)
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

/// The names in the header of the first file that `name` means: the first row that is as wide as most, and so no title.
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
    let mut widths = Vec::from_iter(
        rows.iter().map(|it| it.1.iter().filter(|it| !it.trim().is_empty()).count()),
    );
    widths.sort_unstable();
    let usual = widths
        .get(widths.len() / 2)
        .ok_or_else(|| format!("{} is empty, and so has no columns", path.display()))?;
    let named = |row: &StringRecord| {
        Vec::from_iter(
            row.iter()
                .map(|it| it.trim_start_matches('\u{feff}').trim().trim_matches('"').to_owned())
                .filter(|it| !it.is_empty()),
        )
    };
    Ok(rows.iter().map(|it| named(&it.1)).find(|it| it.len() >= *usual).unwrap_or_default())
}
