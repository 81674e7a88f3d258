//! The `filesystem` connector.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, SchemaRef};
use itertools::Itertools;
use nutkin::{CsvInput, DataSink, Destination, Source, SourceReader, TextInput};
use nutkin_connectors::{
    Batches, CsvLines, Format as TextFormat, LinesInColumns, ParquetSource, TextSource, Writer,
};

use super::formats::{Encoder, Fields, Objects};
use super::{Options, parse_bytes, parse_duration};
use crate::error::{Result, failure, invalid, unsupported};
use crate::functions::convert;
use crate::lower::{Env, Stream, both, each_env};
use crate::rows::Changes;

/// For guessing the number of rows from the size of text.
const TYPICAL_ROW_BYTES: u64 = 64;

pub(crate) struct Files {
    pub(super) path: PathBuf,
    pub(super) format: Format,
    pub(super) watch: Option<Duration>,
    pub(super) ignores_errors: bool,
    pub(super) roll_bytes: Option<u64>,
}

pub(super) enum Format {
    /// Without a separator, each file's header shows it.
    Csv {
        separator: Option<u8>,
        null: Option<String>,
        has_header: bool,
        keeps_formulas: bool,
    },
    Json,
    Raw,
    Parquet,
}

impl Files {
    pub(super) fn new(options: &mut Options, schema: &SchemaRef) -> Result<Self> {
        let path = options.required("path", |path| match path.split_once("://") {
            None => Ok(path.strip_prefix("file:").unwrap_or(path).into()),
            Some(("file", path)) => Ok(path.into()),
            Some((scheme, _)) => Err(unsupported(format_args!("`{scheme}://`"))),
        })?;
        let name = options
            .required("format", |it| Options::choice(it, &["csv", "json", "parquet", "raw"]))?;
        let format = match name {
            "csv" => Format::Csv {
                separator: options.get("csv.field-delimiter", |it| {
                    match it.replace("\\t", "\t").as_bytes() {
                        &[byte] => CsvLines::new(byte, false).map(|_| byte).map_err(invalid),
                        _ => Err(invalid("it must be one ASCII character")),
                    }
                })?,
                null: options.text("csv.null-literal"),
                has_header: options.flag("csv.header")?,
                keeps_formulas: options.flag("csv.keep-formulas")?,
            },
            "json" => {
                // Both of its spellings are read.
                options.get("json.timestamp-format.standard", |it| {
                    Options::choice(it, &["SQL", "ISO-8601"])
                })?;
                options.get("json.fail-on-missing-field", |it| Options::choice(it, &["false"]))?;
                Format::Json
            }
            "raw" if matches!(&schema.fields()[..], [only] if matches!(only.data_type(), DataType::Utf8 | DataType::Binary)) => {
                Format::Raw
            }
            "raw" => return Err(invalid("the format `raw` takes one column, of STRING or BYTES")),
            _ => Format::Parquet,
        };
        if matches!(format, Format::Csv { .. })
            && schema.fields().iter().any(|it| it.data_type().is_nested())
        {
            return Err(unsupported("an ARRAY, a MAP or a ROW in CSV"));
        }
        if matches!(name, "csv" | "json")
            && schema.flattened_fields().iter().any(|it| *it.data_type() == DataType::Binary)
        {
            return Err(unsupported("BYTES in CSV or JSON"));
        }
        Ok(Self {
            ignores_errors: matches!(name, "csv" | "json")
                && options.flag(&format!("{name}.ignore-parse-errors"))?,
            watch: if name == "parquet" {
                None
            } else {
                options.get("source.monitor-interval", parse_duration)?
            },
            roll_bytes: options.get("sink.rolling-policy.file-size", parse_bytes)?,
            path,
            format,
        })
    }

    pub(super) fn read(
        &self,
        env: &Env,
        name: &str,
        (all, columns): (SchemaRef, Vec<usize>),
    ) -> Result<(Stream<Changes>, Option<u64>)> {
        if self.watch.is_some() && env.is_batch() {
            return Err(invalid(format_args!(
                "`{name}` has no end, and so cannot be read in batch mode"
            )));
        }
        let (wanted, input) = (
            Arc::new(all.project(&columns)?),
            self.watch
                .map_or_else(|| TextInput::from(&self.path), |it| TextInput::watch(&self.path, it)),
        );
        let names =
            |schema: &SchemaRef| Vec::from_iter(schema.fields().iter().map(|it| it.name().clone()));
        let by_position = Vec::from_iter(
            (0..all.fields().len()).map(|index| columns.iter().position(|&it| it == index)),
        );
        Ok(match &self.format {
            Format::Csv { separator, null, has_header, keeps_formulas } => {
                let unguards = !has_header && !keeps_formulas;
                let (mut input, null) = (CsvInput::from(input), null.clone());
                input = separator.iter().fold(input, |input, &it| input.separator(it));
                input = if *has_header { input } else { input.without_header() };
                self.text(
                    env,
                    name,
                    input.into_columns(names(&all), move |header: Option<Vec<&str>>| {
                        let places = match header {
                            Some(header)
                                if let Some(missing) = wanted
                                    .fields()
                                    .iter()
                                    .find(|it| !header.contains(&&**it.name())) =>
                            {
                                return Err(format!(
                                    "its header has no column `{}`",
                                    missing.name()
                                ));
                            }
                            Some(header) => {
                                header.iter().map(|it| wanted.index_of(it).ok()).collect()
                            }
                            None => by_position.clone(),
                        };
                        Ok(Fields::new(Arc::clone(&wanted), places, null.clone())
                            .unguarding(unguards))
                    }),
                )
            }
            Format::Json => self.text(
                env,
                name,
                TextSource::new(input, LinesInColumns(move || Objects::new(Arc::clone(&wanted)))),
            ),
            Format::Raw => self.text(
                env,
                name,
                TextSource::new(
                    input,
                    LinesInColumns(move || {
                        Fields::new(Arc::clone(&wanted), by_position.clone(), None)
                    }),
                ),
            ),
            Format::Parquet => {
                let decoder = Batches(names(&wanted), move |batch: RecordBatch| {
                    let columns = batch.columns().iter().zip(wanted.fields()).map(|(it, field)| {
                        convert(it, field.data_type(), false).map_err(|error| {
                            format!("column `{}`: {}", field.name(), failure(error))
                        })
                    });
                    Changes::new(&wanted, columns.try_collect()?, batch.num_rows(), Vec::new())
                        .map_err(failure)
                });
                let source = ParquetSource::new(self.path.clone(), decoder);
                let rows = env.is_batch().then(|| source.rows()).flatten();
                (self.source(env, name, source), rows)
            }
        })
    }

    fn text<F: TextFormat<Record = Changes>>(
        &self,
        env: &Env,
        name: &str,
        source: TextSource<F>,
    ) -> (Stream<Changes>, Option<u64>) {
        let bytes = env.is_batch().then(|| source.bytes()).flatten();
        (self.source(env, name, source), bytes.map(|it| it.div_ceil(TYPICAL_ROW_BYTES)))
    }

    fn source(
        &self,
        env: &Env,
        name: &str,
        source: impl Source<Reader: SourceReader<Record = Changes>>,
    ) -> Stream<Changes> {
        each_env!(env, env => {
            let rows = env.add_named_source(name, self.watch.is_some(), source);
            if self.ignores_errors { rows.skip_bad_records() } else { rows }
        })
    }

    fn destination<T>(&self, overwrites: bool) -> Destination<T> {
        let folder = self
            .roll_bytes
            .iter()
            .fold(Destination::folder(&self.path), |folder, &it| folder.roll_at_bytes(it));
        if overwrites { folder.overwrite() } else { folder.append() }
    }

    pub(super) fn write(
        &self,
        rows: Stream<Changes>,
        schema: SchemaRef,
        overwrites: bool,
    ) -> Result<DataSink> {
        if overwrites && let Some(file) = nutkin_connectors::foreign_file(&self.path) {
            return Err(invalid(format_args!(
                "nutkin did not write {}, and so does not overwrite it\nhelp: move or delete it first",
                file.display()
            )));
        }
        let (encoder, extension) = match &self.format {
            Format::Csv { has_header: true, .. } => {
                return Err(unsupported("writing CSV with a header to a table"));
            }
            Format::Csv { separator, null, keeps_formulas, .. } => {
                let csv =
                    CsvLines::new(separator.unwrap_or(b','), *keeps_formulas).map_err(invalid)?;
                let null = null.clone().unwrap_or_default();
                (Encoder::Csv { csv, null, is_unguarded_later: !keeps_formulas }, "csv")
            }
            Format::Json => (Encoder::Json, "jsonl"),
            Format::Raw => (Encoder::Raw, "txt"),
            Format::Parquet => {
                let writer = Writer::parquet_batches(self.destination(overwrites), schema);
                return Ok(
                    both!(rows.by_batch("Encode", |it, out| out.emit(it.batch)), it => it.write("Table", writer)),
                );
            }
        };
        Ok(
            both!(encoder.lines(rows), it => it.write("Table", Writer::lines_of(self.destination(overwrites), extension))),
        )
    }
}
