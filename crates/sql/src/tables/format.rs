//! The formats of files and messages, and their options.

use arrow::datatypes::{DataType, Schema};
use nutkin_connectors::CsvLines;

use super::decode::Spelling;
use super::{Encoder, Options};
use crate::error::{Result, invalid, unsupported};

#[derive(Clone)]
pub(super) enum Format {
    /// Without a separator, each file's header shows it.
    Csv {
        separator: Option<u8>,
        spelling: Spelling,
        has_header: bool,
    },
    /// It `is_inferred` if its columns are only those that a sample had.
    Json {
        is_inferred: bool,
    },
    Raw,
    Parquet,
}

impl Format {
    /// With whether it ignores errors. The names of its options begin with `prefix`.
    pub(super) fn new(
        name: &str,
        prefix: &str,
        options: &mut Options,
        schema: &Schema,
    ) -> Result<(Self, bool)> {
        let key = |option: &str| format!("{prefix}{name}.{option}");
        let format = match name {
            "csv" if schema.fields().iter().any(|it| it.data_type().is_nested()) => {
                return Err(unsupported("an ARRAY, a MAP or a ROW in CSV"));
            }
            "csv" => Self::Csv {
                separator: options.get(&key("field-delimiter"), |it| {
                    match it.replace("\\t", "\t").as_bytes() {
                        &[byte] => CsvLines::new(byte, false).map(|_| byte).map_err(invalid),
                        _ => Err(invalid("it must be one ASCII character")),
                    }
                })?,
                spelling: Spelling {
                    null: options.text(&key("null-literal")),
                    unguards: false,
                    encodes_bytes: true,
                    is_inferred: false,
                },
                has_header: false,
            },
            "json" => {
                // Both of its spellings are read.
                options.get(&key("timestamp-format.standard"), |it| {
                    Options::choice(it, &["SQL", "ISO-8601"])
                })?;
                options.get(&key("fail-on-missing-field"), |it| Options::choice(it, &["false"]))?;
                Self::Json { is_inferred: false }
            }
            "raw" if matches!(&schema.fields()[..], [only] if matches!(only.data_type(), DataType::Utf8 | DataType::Binary)) =>
            {
                return Ok((Self::Raw, false));
            }
            "raw" => return Err(invalid("the format `raw` takes one column, of STRING or BYTES")),
            _ => return Ok((Self::Parquet, false)),
        };
        Ok((format, options.flag(&key("ignore-parse-errors"))?))
    }

    /// `None` for Parquet.
    pub(super) fn encoder(&self, schema: &Schema) -> Result<Option<Encoder>> {
        let is_bytes = |it: &DataType| *it == DataType::Binary;
        let outer = schema.fields().iter().filter(|it| is_bytes(it.data_type())).count();
        Ok(Some(match self {
            Self::Csv { has_header: true, .. } => {
                return Err(unsupported("writing CSV with a header to a table"));
            }
            Self::Csv { separator, spelling, .. } => Encoder::Csv {
                csv: CsvLines::new(separator.unwrap_or(b','), !spelling.unguards)
                    .map_err(invalid)?,
                null: spelling.null.clone().unwrap_or_default(),
                is_unguarded_later: spelling.unguards,
            },
            Self::Json { .. }
                if schema
                    .flattened_fields()
                    .iter()
                    .filter(|it| is_bytes(it.data_type()))
                    .count()
                    > outer =>
            {
                return Err(unsupported("writing BYTES inside an ARRAY, a MAP or a ROW as JSON"));
            }
            Self::Json { .. } => Encoder::Json,
            Self::Raw => Encoder::Raw,
            Self::Parquet => return Ok(None),
        }))
    }
}
