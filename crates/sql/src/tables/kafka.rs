//! The `kafka` connector.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use itertools::Itertools;
use nutkin::{DataSink, KafkaInput, KafkaOutput, KafkaRecord, KafkaStart};

use super::format::Format;
use super::messages::{Decode, Metadata, Part, Place};
use super::{Options, Table, parse_duration};
use crate::error::{Result, invalid, unknown};
use crate::lower::{Env, Stream, both, each, each_env};
use crate::rows::Changes;
use crate::values::{MILLIS, integers};

pub(crate) struct Kafka {
    input: KafkaInput,
    output: KafkaOutput,
    is_bounded: bool,
    /// Whether it is to start at the offsets of a group, and names none.
    lacks_group: bool,
    value: Part,
    key: Option<Part>,
    metadata: Vec<(String, Metadata)>,
}

impl Kafka {
    pub(super) fn new(options: &mut Options, table: &Table) -> Result<Self> {
        let text = |it: &str| Ok(it.to_owned());
        let (topic, brokers) = (
            options.required("topic", text)?,
            options.required("properties.bootstrap.servers", text)?,
        );
        let (mut input, mut output) =
            (KafkaInput::new(&brokers, &topic), KafkaOutput::new(brokers, topic));
        let mut choice = |key, choices: &[&'static str]| {
            options.get(key, |it| Options::choice(it, choices)).map(|it| it.unwrap_or(choices[0]))
        };
        let start = choice(
            "scan.startup.mode",
            &["group-offsets", "earliest-offset", "latest-offset", "timestamp"],
        )?;
        let is_bounded =
            choice("scan.bounded.mode", &["unbounded", "latest-offset"])? != "unbounded";
        if choice("sink.delivery-guarantee", &["at-least-once", "exactly-once", "none"])?
            != "exactly-once"
        {
            output = output.at_least_once();
        }
        // That is where a partition without an offset of the group starts anyway.
        choice("properties.auto.offset.reset", &["earliest"])?;
        let has_key_in_value = choice("value.fields-include", &["ALL", "EXCEPT_KEY"])? == "ALL";
        let start = match start {
            "earliest-offset" => KafkaStart::Earliest,
            "latest-offset" => KafkaStart::Latest,
            "timestamp" => KafkaStart::Timestamp(
                options.required("scan.startup.timestamp-millis", Options::number)?,
            ),
            _ => KafkaStart::Committed,
        };
        let group = options.text("properties.group.id");
        let lacks_group = start == KafkaStart::Committed && group.is_none();
        input = group
            .into_iter()
            .fold(if is_bounded { input.bounded() } else { input }.start(start), KafkaInput::group);
        let discovery = options.get("scan.topic-partition-discovery.interval", parse_duration)?;
        input = discovery
            .into_iter()
            .filter(|it| !it.is_zero())
            .fold(input, KafkaInput::discover_every);
        output = options
            .text("sink.transactional-id-prefix")
            .into_iter()
            .fold(output, KafkaOutput::transactional_id_prefix);
        for (name, value) in options.under("properties.") {
            (input, output) = (input.set(&name, &value), output.set(name, value));
        }

        let physical = Table::schema_of(
            table.columns.iter().filter(|it| it.computed.is_none() && it.metadata.is_none()),
        );
        let key = key_part(options, &physical)?;
        let is_in_value =
            |name: &str| has_key_in_value || key.iter().all(|it| it.schema.index_of(name).is_err());
        let in_value =
            Vec::from_iter(physical.fields().iter().positions(|it| is_in_value(it.name())));
        let value = match options.get("value.format", format_name)? {
            Some(name) => part(name, "value.", options, physical.project(&in_value)?)?,
            None => part(
                options.required("format", format_name)?,
                "",
                options,
                physical.project(&in_value)?,
            )?,
        };
        let metadata =
            table.columns.iter().filter_map(|it| Some((&it.field, it.metadata.as_ref()?)));
        let metadata = metadata.map(|(field, it)| {
            Ok((field.name().clone(), Metadata::new(&it.key, field.data_type())?))
        });
        Ok(Self {
            input,
            output,
            is_bounded,
            lacks_group,
            value,
            key,
            metadata: metadata.collect::<Result<_>>()?,
        })
    }

    pub(super) fn read(&self, env: &Env, name: &str, wanted: SchemaRef) -> Result<Stream<Changes>> {
        if env.is_batch() && !self.is_bounded {
            return Err(invalid(format_args!(
                "`{name}` has no end, and so cannot be read in batch mode\nhelp: set 'scan.bounded.mode' = 'latest-offset'"
            )));
        }
        if self.lacks_group {
            return Err(invalid(format_args!(
                "`{name}` is read from the offsets of its group, and has none\nhelp: set 'properties.group.id' or 'scan.startup.mode'"
            )));
        }
        let place = |name: &String| match self.metadata.iter().find(|it| it.0 == *name) {
            Some((_, metadata)) => Place::Metadata(*metadata),
            None if self.value.schema.index_of(name).is_ok() => Place::Value,
            None => Place::Key,
        };
        let places = Vec::from_iter(wanted.fields().iter().map(|it| place(it.name())));
        let (value, key) =
            (self.value.clone(), self.key.clone().filter(|_| places.contains(&Place::Key)));
        let ignores_errors =
            value.ignores_errors || key.as_ref().is_some_and(|it| it.ignores_errors);
        let decode = move || Decode::new(&wanted, places.clone(), &value, key.as_ref());
        Ok(each!(each_env!(env, env => env.read_kafka(self.input.clone()).name(name)), it => {
            let rows = it.add_operator("Decode", decode);
            if ignores_errors { rows.skip_bad_records() } else { rows }
        }))
    }

    /// The rows have `schema`.
    pub(super) fn write(&self, rows: Stream<Changes>, schema: &Schema) -> Result<DataSink> {
        let mut time = None;
        for (name, metadata) in &self.metadata {
            match (schema.index_of(name), metadata) {
                (Err(_), _) => {}
                (Ok(index), Metadata::Timestamp) => time = Some(index),
                _ => {
                    return Err(invalid(format_args!(
                        "`{name}` cannot be written\nhelp: declare it as METADATA VIRTUAL"
                    )));
                }
            }
        }
        let encoder = |part: &Part| {
            let columns: Vec<_> =
                part.schema.fields().iter().map(|it| schema.index_of(it.name())).try_collect()?;
            Ok::<_, datafusion_common::DataFusionError>((
                columns,
                part.format.encoder(&part.schema)?.expect("it is text"),
            ))
        };
        let (value, key) = (encoder(&self.value)?, self.key.as_ref().map(encoder).transpose()?);
        let records = rows.by_batch("Encode", move |changes, out| {
            let encode = |(columns, encoder): &(Vec<usize>, super::Encoder)| {
                let (part, mut all) = (
                    Changes { batch: changes.batch.project(columns)?, kinds: Vec::new() },
                    Vec::new(),
                );
                encoder
                    .clone()
                    .each_row(&encoder.stored(part)?, |row| all.push(row.map(<[u8]>::to_vec)))
                    .map(|()| all)
            };
            let mut keys = key.as_ref().map_or(Ok(Vec::new()), encode)?.into_iter();
            let times = time.map(|it| {
                integers(&crate::functions::convert(changes.batch.column(it), &MILLIS, false)?)
            });
            let times = times.transpose()?;
            let mut times = times.iter().flatten();
            encode(&value)?.into_iter().try_for_each(|value| {
                let record = value.map_or_else(KafkaRecord::default, KafkaRecord::new);
                let record = keys.next().flatten().into_iter().fold(record, KafkaRecord::key);
                out.emit(times.next().flatten().into_iter().fold(record, KafkaRecord::timestamp))
            })
        });
        Ok(both!(records, it => it.write_kafka(self.output.clone(), |it| it)))
    }
}

fn format_name(name: &str) -> Result<&'static str> {
    Options::choice(name, &["csv", "json", "raw"])
}

fn part(format: &str, prefix: &str, options: &mut Options, schema: Schema) -> Result<Part> {
    let (format, ignores_errors) = Format::new(format, prefix, options, &schema)?;
    Ok(Part { format, ignores_errors, schema: Arc::new(schema) })
}

fn key_part(options: &mut Options, physical: &Schema) -> Result<Option<Part>> {
    let Some(format) = options.get("key.format", format_name)? else { return Ok(None) };
    let index = |name: &str| {
        physical
            .index_of(name.trim())
            .map_err(|_| unknown("column", name, physical.fields().iter().map(|it| it.name())))
    };
    let columns: Vec<_> =
        options.required("key.fields", |it| it.split(';').map(index).try_collect())?;
    part(format, "key.", options, physical.project(&columns)?).map(Some)
}
