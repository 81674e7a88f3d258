//! The `datagen` connector.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use arrow::array::*;
use arrow::datatypes::{DataType, FieldRef, SchemaRef};
use itertools::Itertools;

use super::{Options, parse_duration};
use crate::error::{Result, invalid, unsupported};
use crate::functions::convert;
use crate::lower::{Env, Stream, each_env};
use crate::rows::Changes;
use crate::values::{nanos_in, type_name};

/// Its batches are made this often a second, as far as the rate allows.
const BATCHES_A_SECOND: u64 = 20;

pub(crate) struct Datagen {
    rate: u64,
    pub(super) count: Option<u64>,
    fields: Vec<Column>,
}

struct Column {
    generator: Generator,
    data_type: DataType,
    null_rate: f64,
}

enum Generator {
    Sequence(i64),
    Integer(i64, i64),
    Float(f64, f64),
    Text(usize),
    /// Up to this many milliseconds ago.
    Recent(u64),
    Row(Vec<Column>),
    /// With how many items each has.
    List(Box<Column>, usize),
}

impl Datagen {
    pub(super) fn new(options: &mut Options, schema: &SchemaRef) -> Result<Self> {
        let rate = options
            .get("rows-per-second", Options::number::<std::num::NonZeroU64>)?
            .map_or(10_000, Into::into);
        let mut datagen = Self {
            rate,
            count: options.get("number-of-rows", Options::number)?,
            fields: Vec::new(),
        };
        datagen.fields = schema
            .fields()
            .iter()
            .map(|it| datagen.column(options, it.name(), it.data_type()))
            .try_collect()?;
        Ok(datagen)
    }

    /// The name of a part follows that of the whole, as in `buyer.name` or `tags.element`.
    fn column(
        &mut self,
        options: &mut Options,
        name: &str,
        data_type: &DataType,
    ) -> Result<Column> {
        Ok(Column {
            generator: self.generator(options, name, data_type)?,
            data_type: data_type.clone(),
            null_rate: options
                .get(&format!("fields.{name}.null-rate"), Options::number)?
                .unwrap_or(0.0),
        })
    }

    fn generator(
        &mut self,
        options: &mut Options,
        name: &str,
        data_type: &DataType,
    ) -> Result<Generator> {
        let key = |option: &str| format!("fields.{name}.{option}");
        let backwards = || invalid(format_args!("the range of `{name}` is empty"));
        if options.get(&key("kind"), |it| Options::choice(it, &["random", "sequence"]))?
            == Some("sequence")
        {
            let (start, end): (i64, i64) = (
                options.required(&key("start"), Options::number)?,
                options.required(&key("end"), Options::number)?,
            );
            let length = u64::try_from(i128::from(end) - i128::from(start))
                .map_err(|_| backwards())?
                .saturating_add(1);
            self.count = Some(self.count.map_or(length, |it| it.min(length)));
            return Ok(Generator::Sequence(start));
        }
        Ok(match data_type {
            DataType::Boolean => Generator::Integer(0, 1),
            DataType::Struct(fields) => {
                let part = |it: &FieldRef| {
                    self.column(options, &format!("{name}.{}", it.name()), it.data_type())
                };
                Generator::Row(fields.iter().map(part).try_collect()?)
            }
            DataType::List(item) if !item.data_type().is_nested() => Generator::List(
                Box::new(self.column(options, &format!("{name}.element"), item.data_type())?),
                options.get(&key("length"), Options::number::<u8>)?.map_or(3, Into::into),
            ),
            DataType::Utf8 => Generator::Text(
                options.get(&key("length"), Options::number::<u16>)?.map_or(100, Into::into),
            ),
            _ if data_type.is_integer() => {
                let highest = i64::MAX >> (64 - 8 * data_type.primitive_width().unwrap_or(8));
                let (min, max) = (
                    options.get(&key("min"), Options::number)?.unwrap_or(!highest),
                    options.get(&key("max"), Options::number)?.unwrap_or(highest),
                );
                if min <= max { Generator::Integer(min, max) } else { return Err(backwards()) }
            }
            _ if data_type.is_numeric() => {
                let highest = if let DataType::Decimal128(precision, scale) = data_type {
                    0.9 * 10f64.powi(i32::from(*precision) - i32::from(*scale))
                } else {
                    1e9
                };
                Generator::Float(
                    options.get(&key("min"), Options::number)?.unwrap_or(0.0),
                    options.get(&key("max"), Options::number)?.unwrap_or(highest),
                )
            }
            _ if nanos_in(data_type).is_some() => Generator::Recent(
                options
                    .get(&key("max-past"), parse_duration)?
                    .map_or(0, |it| it.as_millis() as u64),
            ),
            _ => return Err(unsupported(format_args!("generating {}", type_name(data_type)))),
        })
    }

    pub(super) fn read(
        self: &Arc<Self>,
        env: &Env,
        name: &str,
        (schema, columns): (SchemaRef, Vec<usize>),
    ) -> Result<Stream<Changes>> {
        if self.count.is_none() && env.is_batch() {
            return Err(invalid(format_args!(
                "`{name}` has no end, and so cannot be read in batch mode\nhelp: set 'number-of-rows'"
            )));
        }
        let (count, size) = (
            self.count.unwrap_or(u64::MAX),
            (self.rate / BATCHES_A_SECOND).clamp(1, Changes::ROWS as u64),
        );
        let (datagen, subtasks) = (Arc::clone(self), env.parallelism() as f64);
        let make = move |batch: u64| {
            let rows = batch * size..count.min((batch * size).saturating_add(size));
            let (length, mut rng) = (rows.end - rows.start, fastrand::Rng::new());
            let pause = Duration::from_secs_f64(subtasks * length as f64 / datagen.rate as f64);
            if pause > Duration::from_micros(100) {
                std::thread::sleep(pause);
            }
            let arrays =
                columns.iter().map(|&it| datagen.fields[it].values(rows.clone(), &mut rng));
            arrays
                .try_collect()
                .and_then(|it| Changes::new(&schema, it, length as usize, Vec::new()))
                .map_err(crate::error::failure)
        };
        Ok(
            each_env!(env, env => env.generate(count.div_ceil(size), make).name(name).try_map(|it| it).name("Generate")),
        )
    }
}

impl Column {
    fn values(&self, rows: Range<u64>, rng: &mut fastrand::Rng) -> Result<ArrayRef> {
        let values = convert(
            &self.generator.values(rows.clone(), &self.data_type, rng)?,
            &self.data_type,
            false,
        )?;
        if self.null_rate == 0.0 {
            return Ok(values);
        }
        Ok(arrow::compute::nullif(
            &values,
            &rows.map(|_| Some(rng.f64() < self.null_rate)).collect(),
        )?)
    }
}

impl Generator {
    fn values(&self, rows: Range<u64>, to: &DataType, rng: &mut fastrand::Rng) -> Result<ArrayRef> {
        Ok(match *self {
            Self::Row(ref parts) => {
                let DataType::Struct(fields) = to else { unreachable!("it was made for a row") };
                Arc::new(StructArray::try_new(
                    fields.clone(),
                    parts.iter().map(|it| it.values(rows.clone(), rng)).try_collect()?,
                    None,
                )?)
            }
            Self::List(ref item, length) => {
                let DataType::List(field) = to else { unreachable!("it was made for an array") };
                let items =
                    item.values(rows.start * length as u64..rows.end * length as u64, rng)?;
                let offsets =
                    arrow::buffer::OffsetBuffer::from_repeated_length(length, rows.count());
                Arc::new(ListArray::try_new(Arc::clone(field), offsets, items, None)?)
            }
            Self::Sequence(start) => Arc::new(Int64Array::from_iter_values(
                rows.map(|it| start.wrapping_add_unsigned(it)),
            )),
            Self::Integer(min, max) => {
                Arc::new(Int64Array::from_iter_values(rows.map(|_| rng.i64(min..=max))))
            }
            Self::Float(min, max) => Arc::new(Float64Array::from_iter_values(
                rows.map(|_| min + rng.f64() * (max - min)),
            )),
            Self::Text(length) => Arc::new(StringArray::from_iter_values(
                rows.map(|_| String::from_iter((0..length).map(|_| rng.digit(16)))),
            )),
            Self::Recent(past) => {
                let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
                Arc::new(TimestampMillisecondArray::from_iter_values(
                    rows.map(|_| now.saturating_sub_unsigned(rng.u64(..=past))),
                ))
            }
        })
    }
}
