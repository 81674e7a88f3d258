//! Records as rows of Parquet.

use std::io::BufWriter;
use std::sync::{Arc, OnceLock};

use arrow_schema::{DataType, FieldRef, Fields, Schema};
use nutkin_runtime::{BoxError, Record};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression as Codec;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_arrow::schema::{SchemaLike, TracingOptions};

use super::files::{FileEncoder, FileFormat};
use super::staging::StagedFile;
use crate::Compression;
use crate::parquet::explain;

/// Records are turned into columns this many at a time.
const BATCH_ROWS: usize = 1024;

// A row group is what one subtask reads, and what each unfinished file holds in memory.
const GROUP_ROWS: usize = 128 << 10;
const GROUP_BYTES: usize = 32 << 20;

/// The columns of all the files of a sink.
#[derive(Clone)]
pub(super) struct Parquet {
    columns: Arc<OnceLock<Vec<FieldRef>>>,
    /// Whether the type does not tell the columns, so that the first records must.
    is_sampled: bool,
}

impl Parquet {
    pub(super) fn of<T: DeserializeOwned>() -> Self {
        let traced = Vec::from_type::<T>(tracing().map_as_struct(false).from_type_budget(10_000));
        let is_sampled = traced.is_err();
        Self { columns: Arc::new(traced.map(OnceLock::from).unwrap_or_default()), is_sampled }
    }

    /// The columns, which must have a place for each field of `records`: serde_arrow drops the others.
    fn columns_for<T: Serialize>(&self, records: &[T]) -> Result<&[FieldRef], BoxError> {
        if records.is_empty() {
            return self.columns.get().map(Vec::as_slice).ok_or_else(|| {
                "there are no records, and their type alone does not tell the columns".into()
            });
        }
        let samples = if self.is_sampled { records } else { &records[..1] };
        let sampled = Vec::<FieldRef>::from_samples(samples, tracing().coerce_numbers(true));
        let sampled = match (sampled, self.columns.get()) {
            (Ok(sampled), _) => sampled,
            (Err(_), Some(columns)) => return Ok(columns),
            (Err(error), None) => {
                let help = "help: write a struct, a tuple or a map";
                return Err(
                    format!("the records have no columns: {}\n{help}", explain(&error)).into()
                );
            }
        };
        let columns = self.columns.get_or_init(|| sampled.iter().map(nullable).collect());
        match without_column(&sampled, columns) {
            None => Ok(columns),
            Some(name) => Err(format!(
                "the field `{name}` has no column: it is neither in the type's `Deserialize` form \
                 nor, where that does not tell the columns, in the first records"
            )
            .into()),
        }
    }
}

fn tracing() -> TracingOptions {
    TracingOptions::new().allow_null_fields(true).enums_without_data_as_strings(true)
}

/// Samples do not show which fields can be `None`.
fn nullable(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(fields) => {
            DataType::Struct(Fields::from_iter(fields.iter().map(nullable)))
        }
        DataType::LargeList(item) => DataType::LargeList(nullable(item)),
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type).with_nullable(true))
}

fn children(field: &FieldRef) -> Option<&[FieldRef]> {
    match field.data_type() {
        DataType::Struct(fields) => Some(fields),
        DataType::LargeList(item) => Some(std::slice::from_ref(item)),
        _ => None,
    }
}

fn without_column<'a>(fields: &'a [FieldRef], columns: &[FieldRef]) -> Option<&'a str> {
    fields.iter().find_map(|field| match columns.iter().find(|it| it.name() == field.name()) {
        Some(column) => without_column(children(field)?, children(column)?),
        None => Some(field.name().as_str()),
    })
}

fn has_union(data_type: &DataType) -> bool {
    match data_type {
        DataType::Union(..) => true,
        DataType::Struct(fields) => fields.iter().any(|it| has_union(it.data_type())),
        DataType::LargeList(inner) | DataType::Map(inner, _) => has_union(inner.data_type()),
        _ => false,
    }
}

impl<T: Record + Serialize> FileFormat<T> for Parquet {
    fn ending(
        &self,
        _: Option<Compression>,
        by_name: Option<Option<Compression>>,
    ) -> Result<String, String> {
        ending(by_name)
    }

    fn start(
        &self,
        file: StagedFile,
        compression: Option<Compression>,
    ) -> Result<Box<dyn FileEncoder<T>>, BoxError> {
        let codec = codec(compression);
        let format = self.clone();
        Ok(Box::new(ParquetFile {
            format,
            file,
            codec,
            records: Vec::new(),
            writer: None,
            bytes: 0,
        }))
    }
}

pub(super) fn ending(by_name: Option<Option<Compression>>) -> Result<String, String> {
    if by_name.flatten().is_some() {
        return Err("Parquet compresses its columns, not the file\n\
                 help: end the name in `.parquet`, and choose `Destination::compression`"
            .to_owned());
    }
    Ok("parquet".to_owned())
}

pub(super) fn codec(compression: Option<Compression>) -> Codec {
    match compression {
        None => Codec::SNAPPY,
        Some(Compression::Gzip) => Codec::GZIP(Default::default()),
        Some(Compression::Zstd) => Codec::ZSTD(Default::default()),
    }
}

struct ParquetFile<T> {
    format: Parquet,
    file: StagedFile,
    codec: Codec,
    records: Vec<T>,
    /// From the first batch on.
    writer: Option<ArrowWriter<BufWriter<StagedFile>>>,
    bytes: u64,
}

impl<T: Serialize> ParquetFile<T> {
    fn write_batch(&mut self) -> Result<(), BoxError> {
        let columns = self.format.columns_for(&self.records)?;
        let writer = match &mut self.writer {
            Some(writer) => writer,
            None => self.writer.insert(new_writer(self.file.clone(), columns, self.codec)?),
        };
        let batch = serde_arrow::to_record_batch(columns, &self.records);
        writer.write(&batch.map_err(|error| explain(&error))?).map_err(cause)?;
        self.bytes = (writer.bytes_written() + writer.in_progress_size()) as u64;
        self.records.clear();
        Ok(())
    }
}

pub(super) fn new_writer(
    file: StagedFile,
    columns: &[FieldRef],
    codec: Codec,
) -> Result<ArrowWriter<BufWriter<StagedFile>>, BoxError> {
    if let Some(column) = columns.iter().find(|it| has_union(it.data_type())) {
        let name = column.name();
        return Err(
            format!("the field `{name}` has an enum with data, which Parquet cannot hold").into()
        );
    }
    let properties = WriterProperties::builder()
        .set_compression(codec)
        .set_max_row_group_row_count(Some(GROUP_ROWS))
        .set_max_row_group_bytes(Some(GROUP_BYTES));
    // Arrow's own schema would only tell readers how serde_arrow laid the records out in memory.
    let options = ArrowWriterOptions::new()
        .with_properties(properties.build())
        .with_skip_arrow_metadata(true);
    let (file, schema) = (BufWriter::with_capacity(64 << 10, file), Schema::new(columns));
    ArrowWriter::try_new_with_options(file, Arc::new(schema), options).map_err(cause)
}

/// Uncovers an I/O error, such as a full disk.
pub(super) fn cause(error: ParquetError) -> BoxError {
    match error {
        ParquetError::External(cause) => cause,
        error => error.into(),
    }
}

impl<T: Record + Serialize> FileEncoder<T> for ParquetFile<T> {
    fn write(&mut self, record: T) -> Result<(), BoxError> {
        self.records.push(record);
        if self.records.len() < BATCH_ROWS { Ok(()) } else { self.write_batch() }
    }

    fn bytes(&self) -> u64 {
        self.bytes
    }

    fn finish(mut self: Box<Self>) -> Result<(), BoxError> {
        self.write_batch()?;
        let writer = self.writer.expect("a batch has been written");
        close(writer)
    }
}

pub(super) fn close(writer: ArrowWriter<BufWriter<StagedFile>>) -> Result<(), BoxError> {
    writer.into_inner().map_err(cause)?.into_inner().map_err(|it| it.into_error())?;
    Ok(())
}
