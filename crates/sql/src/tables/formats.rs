//! Rows from text, and text from rows.

use std::sync::Arc;

use arrow::array::{Array, StructArray};
use arrow::datatypes::{DataType, SchemaRef};
use itertools::Itertools;
use nutkin_connectors::{Columns, CsvLines};

use crate::error::{Result, invalid, message};
use crate::lower::Stream;
use crate::rows::Changes;
use crate::values::{Builder, Style, render};

/// Reads the wanted fields of CSV, or a raw line.
pub(super) struct Fields {
    schema: SchemaRef,
    builders: Vec<Builder>,
    /// For each field of a row, its builder.
    places: Vec<Option<usize>>,
    null: Option<String>,
    unguards: bool,
    rows: usize,
}

impl Fields {
    pub(super) fn new(schema: SchemaRef, places: Vec<Option<usize>>, null: Option<String>) -> Self {
        Self {
            builders: schema.fields().iter().map(|it| Builder::new(it.data_type())).collect(),
            schema,
            places,
            null,
            unguards: false,
            rows: 0,
        }
    }

    /// Whether to drop the `'` that a table's writer puts before a formula.
    pub(super) fn unguarding(self, unguards: bool) -> Self {
        Self { unguards, ..self }
    }
}

impl Columns for Fields {
    type Batch = Changes;

    #[inline]
    fn push<'a>(
        &mut self,
        mut fields: impl ExactSizeIterator<Item = &'a str>,
    ) -> Result<(), String> {
        let (given, expected) = (fields.len(), self.places.len());
        let mut problem = (given != expected).then(|| {
            format!("the table has {expected} columns, but this row has {given}\nhelp: see that 'csv.field-delimiter' is right")
        });
        self.rows += 1;
        for place in &self.places {
            let (field, Some(index)) = (fields.next(), *place) else { continue };
            let builder = &mut self.builders[index];
            let field = field.map(|it| if self.unguards { CsvLines::unguard(it) } else { it });
            match field.filter(|&it| {
                self.null.as_deref() != Some(it)
                    && (builder.is_text() || !it.trim_ascii_start().is_empty())
            }) {
                None => builder.push_null(),
                Some(text) => {
                    if let Err(error) = builder.push_text(text, false) {
                        problem.get_or_insert_with(|| {
                            format!("column `{}`: {error}", self.schema.field(index).name())
                        });
                    }
                }
            }
        }
        problem.map_or(Ok(()), Err)
    }

    fn finish(&mut self) -> Result<Option<Changes>, String> {
        let (columns, rows) = (
            self.builders.iter_mut().map(Builder::finish).try_collect(),
            std::mem::take(&mut self.rows),
        );
        columns
            .and_then(|it| Changes::new(&self.schema, it, rows, Vec::new()))
            .map(|it| (rows > 0).then_some(it))
            .map_err(|it| message(&it))
    }
}

/// Reads an object from each line that is not blank.
pub(super) struct Objects(SchemaRef, Builder);

impl Objects {
    pub(super) fn new(schema: SchemaRef) -> Self {
        Self(Arc::clone(&schema), Builder::new(&DataType::Struct(schema.fields().clone())))
    }
}

impl Columns for Objects {
    type Batch = Changes;

    fn push<'a>(&mut self, lines: impl ExactSizeIterator<Item = &'a str>) -> Result<(), String> {
        lines.filter(|it| !it.trim_ascii().is_empty()).try_for_each(|it| self.1.push_json(it))
    }

    /// A line that is no object has given a null, which is no row.
    fn finish(&mut self) -> Result<Option<Changes>, String> {
        let changes = self.1.finish().and_then(|rows| {
            let columns = arrow::array::AsArray::as_struct(&rows).columns().to_vec();
            Changes::new(&self.0, columns, rows.len(), Vec::new())?
                .filter(&arrow::compute::is_not_null(&rows)?)
        });
        changes.map(|it| (it.len() > 0).then_some(it)).map_err(|it| message(&it))
    }
}

/// Writes rows as lines.
#[derive(Clone)]
pub(crate) enum Encoder {
    Csv {
        csv: CsvLines,
        null: String,
        is_unguarded_later: bool,
    },
    Json,
    Raw,
    /// With what goes before each line.
    Print(String),
}

impl Encoder {
    /// The lines of all the rows, each with its end.
    pub(crate) fn encode(&mut self, changes: &Changes) -> Result<String> {
        let (columns, mut text) = (changes.batch.columns(), String::new());
        let rows = StructArray::from(changes.batch.clone());
        let (mut fields, mut bytes) = (vec![String::new(); columns.len()], Vec::new());
        for row in 0..changes.len() {
            match self {
                Self::Csv { csv, null, is_unguarded_later } => {
                    for (field, column) in fields.iter_mut().zip(columns) {
                        field.clear();
                        let style =
                            if column.data_type().is_nested() { Style::Json } else { Style::Field };
                        if column.is_null(row) {
                            field.push_str(null)
                        } else {
                            render(field, column, row, style)
                        }
                        if *is_unguarded_later && CsvLines::unguard(field).len() < field.len() {
                            field.insert(0, '\'');
                        }
                    }
                    csv.push(&fields, &mut bytes).map_err(invalid)?;
                    continue;
                }
                Self::Json => render(&mut text, &rows, row, Style::Json),
                Self::Raw => columns
                    .iter()
                    .filter(|it| it.is_valid(row))
                    .for_each(|it| render(&mut text, it, row, Style::Cast)),
                Self::Print(prefix) => {
                    text.push_str(prefix);
                    let start = text.len();
                    render(&mut text, &rows, row, Style::Print);
                    text.replace_range(start..start + 2, changes.kind(row).symbol());
                }
            }
            text.push('\n');
        }
        if bytes.is_empty() { Ok(text) } else { String::from_utf8(bytes).map_err(invalid) }
    }

    /// A record for each batch, without the last line end, which a writer adds.
    pub(super) fn lines(self, rows: Stream<Changes>) -> Stream<String> {
        rows.by_batch("Encode", move |changes, out| {
            let mut lines = self.clone().encode(&changes)?;
            lines.pop();
            out.emit(lines)
        })
    }
}
