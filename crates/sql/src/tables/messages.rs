//! Rows from Kafka's messages.

use std::io::{Cursor, SeekFrom};
use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{DataType, SchemaRef};
use itertools::Itertools;
use nutkin::{Batch, Halt, KafkaMessage};
use nutkin_connectors::Columns;
use nutkin_runtime::{Operator, Output};

use super::decode::Fields;
use super::format::Format;
use crate::error::{Result, failure, invalid, unknown};
use crate::functions::convert;
use crate::rows::Changes;
use crate::values::{Builder, common_type, type_name};

/// The key or the value of the messages.
#[derive(Clone)]
pub(super) struct Part {
    pub(super) format: Format,
    pub(super) ignores_errors: bool,
    pub(super) schema: SchemaRef,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Metadata {
    Topic,
    Partition,
    Offset,
    Timestamp,
}

impl Metadata {
    pub(super) fn new(key: &str, declared: &DataType) -> Result<Self> {
        let all = [
            ("topic", Self::Topic),
            ("partition", Self::Partition),
            ("offset", Self::Offset),
            ("timestamp", Self::Timestamp),
        ];
        let (_, found) = all
            .into_iter()
            .find(|it| it.0 == key)
            .ok_or_else(|| unknown("supported metadata", key, all.map(|it| it.0)))?;
        let own = found.of(&[]).data_type().clone();
        let misfit = |_| {
            invalid(format_args!(
                "the metadata `{key}` is a {}, and not a {}",
                type_name(&own),
                type_name(declared)
            ))
        };
        common_type(&own, declared).map(|_| found).map_err(misfit)
    }

    fn of(self, messages: &[KafkaMessage]) -> ArrayRef {
        let all = messages.iter();
        match self {
            Self::Topic => Arc::new(StringArray::from_iter_values(all.map(|it| &*it.topic))),
            Self::Partition => Arc::new(Int32Array::from_iter_values(all.map(|it| it.partition))),
            Self::Offset => Arc::new(Int64Array::from_iter_values(all.map(|it| it.offset))),
            Self::Timestamp => {
                Arc::new(TimestampMillisecondArray::from_iter(all.map(|it| it.timestamp)))
            }
        }
    }
}

/// Where a column comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Value,
    Key,
    Metadata(Metadata),
}

type CsvReader = csv::Reader<Cursor<Vec<u8>>>;

/// Makes one row of each part, whatever is wrong with it.
enum Reader {
    Csv(Box<(Fields, CsvReader, csv::StringRecord)>),
    Json(Builder),
    Raw(BinaryBuilder),
}

impl Reader {
    /// Reads those of the part's columns that are `wanted`.
    fn new(part: &Part, wanted: &SchemaRef) -> Self {
        let is_wanted = |it: &arrow::datatypes::FieldRef| wanted.index_of(it.name()).is_ok();
        let own: arrow::datatypes::Fields =
            part.schema.fields().iter().filter(|it| is_wanted(it)).cloned().collect();
        match &part.format {
            Format::Csv { separator, spelling, .. } => {
                let own = Arc::new(arrow::datatypes::Schema::new(own));
                let places =
                    part.schema.fields().iter().map(|it| own.index_of(it.name()).ok()).collect();
                let mut builder = csv::ReaderBuilder::new();
                builder.delimiter(separator.unwrap_or(b',')).has_headers(false).flexible(true);
                let mut reader = builder.from_reader(Cursor::default());
                // Or it would take a row for them when it first seeks.
                reader.set_headers(csv::StringRecord::new());
                Self::Csv(Box::new((
                    Fields::new(own, places, spelling.clone()),
                    reader,
                    csv::StringRecord::new(),
                )))
            }
            Format::Json { .. } => Self::Json(Builder::new(&DataType::Struct(own))),
            _ => Self::Raw(BinaryBuilder::new()),
        }
    }

    fn push(&mut self, bytes: Option<&[u8]>) -> Result<(), String> {
        let text = || {
            str::from_utf8(bytes.unwrap_or_default())
                .map_err(|error| format!("it is not UTF-8: {error}"))
        };
        match self {
            Self::Raw(values) => values.append_option(bytes),
            Self::Json(rows) => {
                let text = text();
                rows.push_json(text.as_deref().ok().filter(|it| !it.is_empty()).unwrap_or("null"))?;
                text?;
            }
            Self::Csv(csv) => {
                let (rows, reader, row) = &mut **csv;
                *reader.get_mut() = Cursor::new(text().unwrap_or_default().into());
                let read = reader
                    .seek_raw(SeekFrom::Start(0), csv::Position::new())
                    .and_then(|()| reader.read_record(row));
                let pushed = rows.push(
                    (0..if matches!(read, Ok(true)) { row.len() } else { 0 }).map(|it| &row[it]),
                );
                if !text()?.is_empty() {
                    pushed?;
                }
                if !matches!(reader.read_record(row), Ok(false)) {
                    return Err("it has several rows".to_owned());
                }
            }
        }
        Ok(())
    }

    /// The rows so far. JSON that is no object has given a null.
    fn finish(&mut self) -> Result<ArrayRef> {
        Ok(match self {
            Self::Csv(csv) => Arc::new(StructArray::from(
                csv.0.finish().map_err(invalid)?.expect("it has rows").batch,
            )),
            Self::Json(rows) => rows.finish()?,
            Self::Raw(values) => Arc::new(values.finish()),
        })
    }
}

pub(super) struct Decode {
    schema: SchemaRef,
    places: Vec<Place>,
    value: Reader,
    key: Option<Reader>,
}

impl Decode {
    pub(super) fn new(
        schema: &SchemaRef,
        places: Vec<Place>,
        value: &Part,
        key: Option<&Part>,
    ) -> Self {
        let (value, key) = (Reader::new(value, schema), key.map(|it| Reader::new(it, schema)));
        Self { schema: Arc::clone(schema), places, value, key }
    }

    fn rows(&mut self, messages: &[KafkaMessage]) -> Result<Changes> {
        let (values, keys) =
            (self.value.finish()?, self.key.as_mut().map(Reader::finish).transpose()?);
        let columns = self.places.iter().zip(self.schema.fields()).map(|(place, field)| {
            let part = match place {
                Place::Metadata(metadata) => {
                    return convert(&metadata.of(messages), field.data_type(), false);
                }
                Place::Value => &values,
                Place::Key => keys.as_ref().expect("the key is read if it is wanted"),
            };
            convert(
                part.as_struct_opt().map_or(part, |it| &it[&**field.name()]),
                field.data_type(),
                false,
            )
        });
        let changes =
            Changes::new(&self.schema, columns.try_collect()?, messages.len(), Vec::new())?;
        // As in Flink, only a raw value makes a row of a tombstone.
        let is_row = |(row, message): (usize, &KafkaMessage)| {
            matches!(self.value, Reader::Raw(_))
                || values.is_valid(row) && message.value.as_ref().is_some_and(|it| !it.is_empty())
        };
        changes.filter(&Vec::from_iter(messages.iter().enumerate().map(is_row)).into())
    }
}

impl Operator<KafkaMessage> for Decode {
    type Out = Changes;

    fn process(
        &mut self,
        batch: &mut Batch<KafkaMessage>,
        out: &mut Output<Changes>,
    ) -> Result<(), Halt> {
        for KafkaMessage { topic, partition, offset, key, value, .. } in batch.records() {
            let readers =
                [("value", Some(&mut self.value), value), ("key", self.key.as_mut(), key)];
            for (name, reader, bytes) in readers {
                if let Some(Err(problem)) = reader.map(|it| it.push(bytes.as_deref())) {
                    let original = || {
                        String::from_utf8_lossy(bytes.as_deref().unwrap_or_default()).into_owned()
                    };
                    let place = || {
                        format!("the {name} at offset {offset} of partition {partition} of {topic}")
                    };
                    out.context().bad_record(original, place, problem)?;
                }
            }
        }
        let changes = self.rows(batch.records()).map_err(failure)?;
        batch.clear();
        out.emit(changes)
    }
}
