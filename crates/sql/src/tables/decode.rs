//! Rows from text.

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, FieldRef, SchemaRef};
use itertools::Itertools;
use nutkin_connectors::{Columns, CsvColumns, CsvLines, Grid};

use crate::error::{Result, message};
use crate::rows::Changes;
use crate::values::Builder;

/// Reads the wanted fields of CSV, or a raw line.
pub(super) struct Fields {
    schema: SchemaRef,
    builders: Vec<Builder>,
    /// For each field of a row, its builder.
    places: Vec<Option<usize>>,
    spelling: Spelling,
    /// How much text each column is likely to have in the next block.
    text_bytes: Vec<usize>,
    rows: usize,
}

/// What the text of a field means beyond its value.
#[derive(Clone, Default)]
pub(super) struct Spelling {
    pub(super) null: Option<String>,
    /// Whether to drop the `'` that a table's writer puts before a formula.
    pub(super) unguards: bool,
    /// Whether bytes are in Base64.
    pub(super) encodes_bytes: bool,
    /// Whether the types are only those that a sample had.
    pub(super) is_inferred: bool,
}

impl Spelling {
    #[inline(always)]
    fn push(&self, builder: &mut Builder, field: Option<&str>) -> Result<(), String> {
        let field = field.map(|it| {
            if self.unguards && it.starts_with('\'') { CsvLines::unguard(it) } else { it }
        });
        match field.filter(|&it| {
            self.null.as_deref() != Some(it)
                && (builder.is_text() || !it.trim_ascii_start().is_empty())
        }) {
            None => builder.push_null(),
            Some(text) if self.encodes_bytes => builder.push_encoded(text)?,
            Some(text) => builder.push_text(text, false)?,
        }
        Ok(())
    }
}

impl Fields {
    pub(super) fn new(schema: SchemaRef, places: Vec<Option<usize>>, spelling: Spelling) -> Self {
        Self {
            builders: schema
                .fields()
                .iter()
                .map(|it| Builder::new(it.data_type()).exact_if(spelling.is_inferred))
                .collect(),
            text_bytes: vec![0; schema.fields().len()],
            schema,
            places,
            spelling,
            rows: 0,
        }
    }
}

impl CsvColumns for Fields {
    fn width(&self) -> usize {
        self.places.len()
    }

    fn of_grid(&mut self, grid: &Grid) -> Option<Changes> {
        let read = |(index, field): (usize, &FieldRef)| {
            let mut spans = grid.spans(self.places.iter().position(|it| *it == Some(index))?);
            let mut builder =
                Builder::with_capacity(field.data_type(), grid.rows(), self.text_bytes[index])
                    .exact_if(self.spelling.is_inferred);
            // Any text may be the one that stands for NULL.
            let skips_plain = self.spelling.null.as_deref().is_none_or(str::is_empty);
            while let Some(span) =
                if skips_plain { builder.push_plain(grid.text(), &mut spans) } else { spans.next() }
            {
                self.spelling.push(&mut builder, Some(&grid.field(span))).ok()?;
            }
            let column = builder.finish().ok()?;
            self.text_bytes[index] =
                column.as_string_opt::<i32>().map_or(0, |it| it.values().len() / 16 * 17);
            Some(column)
        };
        let columns = self.schema.fields().iter().enumerate().map(read).collect::<Option<_>>()?;
        Changes::new(&self.schema, columns, grid.rows(), Vec::new()).ok()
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
            if let Err(error) = self.spelling.push(&mut self.builders[index], field) {
                problem.get_or_insert_with(|| {
                    format!("column `{}`: {error}", self.schema.field(index).name())
                });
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
    /// If all the columns of an inferred table are read, a further key would be lost, and is a problem.
    pub(super) fn new(schema: SchemaRef, is_inferred: bool, has_all: bool) -> Self {
        let mut builder =
            Builder::new(&DataType::Struct(schema.fields().clone())).exact_if(is_inferred);
        builder.is_closed = is_inferred && has_all;
        Self(schema, builder)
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
            let columns = rows.as_struct().columns().to_vec();
            Changes::new(&self.0, columns, rows.len(), Vec::new())?
                .filter(&arrow::compute::is_not_null(&rows)?)
        });
        changes.map(|it| (it.len() > 0).then_some(it)).map_err(|it| message(&it))
    }
}
