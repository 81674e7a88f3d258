//! Text from rows.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, StructArray};
use base64::prelude::{BASE64_STANDARD, Engine};
use nutkin_connectors::CsvLines;

use crate::error::{Result, invalid};
use crate::lower::Stream;
use crate::rows::Changes;
use crate::values::{Style, render};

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
    /// Gives each row to `take`, without a line end. Only the NULL of a raw value is `None`.
    pub(super) fn each_row(
        &mut self,
        changes: &Changes,
        mut take: impl FnMut(Option<&[u8]>),
    ) -> Result<()> {
        let (columns, rows) = (changes.batch.columns(), StructArray::from(changes.batch.clone()));
        let (mut fields, mut bytes, mut text) =
            (vec![String::new(); columns.len()], Vec::new(), String::new());
        for row in 0..changes.len() {
            text.clear();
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
                    bytes.clear();
                    csv.push(&fields, &mut bytes).map_err(invalid)?;
                    take(bytes.strip_suffix(b"\n"));
                }
                Self::Raw => {
                    take(columns[0].is_valid(row).then(
                        || match columns[0].as_binary_opt::<i32>() {
                            Some(values) => values.value(row),
                            None => columns[0].as_string::<i32>().value(row).as_bytes(),
                        },
                    ))
                }
                Self::Json => {
                    render(&mut text, &rows, row, Style::Json);
                    take(Some(text.as_bytes()));
                }
                Self::Print(prefix) => {
                    text.push_str(prefix);
                    render(&mut text, &rows, row, Style::Print);
                    text.replace_range(prefix.len()..prefix.len() + 2, changes.kind(row).symbol());
                    take(Some(text.as_bytes()));
                }
            }
        }
        Ok(())
    }

    /// The lines of all the rows, each with its end.
    pub(crate) fn encode(&mut self, changes: &Changes) -> Result<String> {
        let mut lines = Vec::new();
        self.each_row(changes, |row| {
            lines.extend_from_slice(row.unwrap_or_default());
            lines.push(b'\n');
        })?;
        String::from_utf8(lines).map_err(|_| invalid("a raw line of a file must be UTF-8"))
    }

    /// The rows as a table stores them: CSV and JSON have bytes in Base64.
    pub(super) fn stored(&self, changes: Changes) -> Result<Changes> {
        let (fields, columns) = (changes.batch.schema_ref().fields(), changes.batch.columns());
        if !matches!(self, Self::Csv { .. } | Self::Json)
            || !columns.iter().any(|it| it.data_type().is_binary())
        {
            return Ok(changes);
        }
        let encoded = |column: &ArrayRef| match column.as_binary_opt::<i32>() {
            Some(bytes) => Arc::new(StringArray::from_iter(
                bytes.iter().map(|it| Some(BASE64_STANDARD.encode(it?))),
            )),
            None => Arc::clone(column),
        };
        let named = fields.iter().map(|it| it.name()).zip(columns.iter().map(encoded));
        Ok(Changes { batch: RecordBatch::try_from_iter(named)?, ..changes })
    }

    /// A record for each batch, without the last line end, which a writer adds.
    pub(super) fn lines(self, rows: Stream<Changes>) -> Stream<String> {
        rows.by_batch("Encode", move |changes, out| {
            let mut lines = self.clone().encode(&self.stored(changes)?)?;
            lines.pop();
            out.emit(lines)
        })
    }
}
