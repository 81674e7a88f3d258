//! The `datagen` connector.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use arrow::array::*;
use arrow::datatypes::{DataType, Field, SchemaRef};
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
    /// With the share of nulls.
    fields: Vec<(Generator, f64)>,
}

enum Generator {
    Sequence(i64),
    Integer(i64, i64),
    Float(f64, f64),
    Text(usize),
    /// Up to this many milliseconds ago.
    Recent(u64),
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
        for field in schema.fields() {
            let generator = datagen.generator(options, field)?;
            datagen.fields.push((
                generator,
                options
                    .get(&format!("fields.{}.null-rate", field.name()), Options::number)?
                    .unwrap_or(0.0),
            ));
        }
        Ok(datagen)
    }

    fn generator(&mut self, options: &mut Options, field: &Field) -> Result<Generator> {
        let (key, data_type) =
            (|name: &str| format!("fields.{}.{name}", field.name()), field.data_type());
        let backwards = || invalid(format_args!("the range of `{}` is empty", field.name()));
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
            let arrays = columns.iter().zip(schema.fields()).map(|(&index, field)| {
                let (generator, null_rate) = &datagen.fields[index];
                let values =
                    convert(&generator.values(rows.clone(), &mut rng), field.data_type(), false)?;
                let are_null = (*null_rate > 0.0).then(|| {
                    BooleanArray::from_iter(rows.clone().map(|_| Some(rng.f64() < *null_rate)))
                });
                are_null.map_or(Ok(Arc::clone(&values)), |it| {
                    arrow::compute::nullif(&values, &it).map_err(Into::into)
                })
            });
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

impl Generator {
    fn values(&self, rows: Range<u64>, rng: &mut fastrand::Rng) -> ArrayRef {
        match *self {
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
        }
    }
}
