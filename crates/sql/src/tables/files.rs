//! The `filesystem` connector.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use itertools::Itertools;
use nutkin::{CsvInput, DataSink, Destination, Source, SourceReader, TextInput};
use nutkin_connectors::{Batches, LinesInColumns, ParquetSource, TextSource, Writer};

use super::decode::{Fields, Objects, Spelling};
use super::format::Format;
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
    pub(super) roll_age: Option<Duration>,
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
        let (mut format, ignores_errors) = Format::new(name, "", options, schema)?;
        if let Format::Csv { has_header, spelling, .. } = &mut format {
            *has_header = options.flag("csv.header")?;
            spelling.unguards = !options.flag("csv.keep-formulas")? && !*has_header;
        }
        Ok(Self {
            ignores_errors,
            watch: if name == "parquet" {
                None
            } else {
                options.get("source.monitor-interval", parse_duration)?
            },
            roll_bytes: options.get("sink.rolling-policy.file-size", parse_bytes)?,
            roll_age: options.get("sink.rolling-policy.rollover-interval", parse_duration)?,
            path,
            format,
        })
    }

    /// How many rows it has now. For text it is a guess.
    pub(super) fn rows(&self) -> Option<u64> {
        match self.format {
            Format::Parquet => ParquetSource::new(self.path.clone(), ()).rows(),
            _ => TextSource::new((&self.path).into(), ())
                .bytes()
                .map(|it| it.div_ceil(TYPICAL_ROW_BYTES)),
        }
    }

    pub(super) fn read(
        &self,
        env: &Env,
        name: &str,
        (all, columns): (SchemaRef, Vec<usize>),
    ) -> Result<Stream<Changes>> {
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
            Format::Csv { separator, spelling, has_header } => {
                let (mut input, spelling) = (CsvInput::from(input), spelling.clone());
                input = separator.iter().fold(input, |input, &it| input.separator(it));
                input = if *has_header { input } else { input.without_header() };
                self.source(
                    env,
                    name,
                    input.into_columns(names(&all), move |header: Option<Vec<String>>| {
                        let places = match header {
                            Some(header)
                                if let Some(missing) = wanted
                                    .fields()
                                    .iter()
                                    .find(|it| !header.contains(it.name())) =>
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
                        Ok(Fields::new(Arc::clone(&wanted), places, spelling.clone()))
                    }),
                )
            }
            &Format::Json { is_inferred } => self.source(
                env,
                name,
                TextSource::new(
                    input,
                    LinesInColumns(move || {
                        Objects::new(
                            Arc::clone(&wanted),
                            is_inferred,
                            columns.len() == all.fields().len(),
                        )
                    }),
                ),
            ),
            Format::Raw => self.source(
                env,
                name,
                TextSource::new(
                    input,
                    LinesInColumns(move || {
                        Fields::new(Arc::clone(&wanted), by_position.clone(), Spelling::default())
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
                self.source(env, name, ParquetSource::new(self.path.clone(), decoder))
            }
        })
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
        let folder = self.roll_age.into_iter().fold(folder, Destination::roll_at_age);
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
        let Some(encoder) = self.format.encoder(&schema)? else {
            let writer = Writer::parquet_batches(self.destination(overwrites), schema);
            return Ok(
                both!(rows.by_batch("Encode", |it, out| out.emit(it.batch)), it => it.write("Table", writer)),
            );
        };
        let extension = match self.format {
            Format::Csv { .. } => "csv",
            Format::Json { .. } => "jsonl",
            _ => "txt",
        };
        Ok(
            both!(encoder.lines(rows), it => it.write("Table", Writer::lines_of(self.destination(overwrites), extension))),
        )
    }
}
