//! Makes a table of a file that nobody has declared.

use std::path::Path;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use indexmap::IndexMap;
use nutkin::StreamEnvironment;

use super::decode::Spelling;
use super::files::Files;
use super::format::Format;
use super::{Connector, Table};
use crate::error::{Result, invalid, unsupported};
use crate::lower::{Env, Stream};
use crate::rows::Changes;
use crate::values::{Builder, MILLIS, each_entry, is_identifier, native_type};

/// How many rows at the top show the types.
const SAMPLE_ROWS: usize = 10_000;

/// `None` if the name does not end like a file of data.
pub(crate) fn table_of_file(name: &str) -> Option<Result<Table>> {
    let lower = name.to_lowercase();
    let text = |names: &[String]| {
        Schema::new(Vec::from_iter(names.iter().map(|it| Field::new(it, DataType::Utf8, true))))
    };
    let table = |schema: &Schema, format| {
        let files = Files {
            path: name.into(),
            format,
            watch: None,
            ignores_errors: false,
            roll_bytes: None,
            roll_age: None,
        };
        Table::new(name, schema, Connector::Files(files))
    };
    let csv = || Format::Csv {
        separator: None,
        spelling: Spelling { null: Some(String::new()), is_inferred: true, ..Spelling::default() },
        has_header: true,
    };
    Some(match lower.trim_end_matches(".gz").trim_end_matches(".zst").rsplit_once('.')?.1 {
        "csv" | "tsv" => nutkin_connectors::csv_header(Path::new(name)).map_err(invalid).and_then(|names| {
            let batches = sample(&table(&text(&names), csv()))?;
            let values = |column| batches.iter().flat_map(move |it| it.batch.column(column).as_string::<i32>()).flatten();
            let fields = names.iter().enumerate().map(|(column, name)| Field::new(name, type_of(values(column)), true));
            Ok(table(&Schema::new(Vec::from_iter(fields)), csv()))
        }),
        "json" | "jsonl" | "ndjson" => sample(&table(&text(&["line".to_owned()]), Format::Raw)).and_then(|batches| {
            let mut columns = IndexMap::<_, Vec<_>>::new();
            for line in batches.iter().flat_map(|it| it.batch.column(0).as_string::<i32>()).flatten() {
                // Reading it will say where a line is wrong.
                _ = each_entry(line, |key, value| columns.entry(key).or_default().extend((value != "null").then_some(value)));
            }
            let field = |(name, values): (&std::borrow::Cow<str>, &Vec<&str>)| {
                let is_text = values.iter().any(|it| it.starts_with('"'));
                let found = type_of(values.iter().map(|it| it.trim_matches('"')));
                Field::new(&**name, if is_text && !found.is_temporal() { DataType::Utf8 } else { found }, true)
            };
            match Vec::from_iter(columns.iter().map(field)) {
                fields if fields.is_empty() => Err(invalid(format_args!("{name} has no line that is a whole object\nhelp: JSON Lines has one on each line, and no array around them"))),
                fields => Ok(table(&Schema::new(fields), Format::Json { is_inferred: true })),
            }
        }),
        "parquet" => nutkin_connectors::parquet_schema(Path::new(name)).map_err(invalid).and_then(|schema| {
            let field = |it: &Arc<Field>| {
                let data_type = native_type(it.data_type()).map_err(|_| unsupported(format_args!("the type of the column `{}`", it.name())))?;
                Ok(Field::new(it.name(), data_type, true))
            };
            Ok(table(&Schema::new(schema.fields().iter().map(field).collect::<Result<Vec<_>>>()?), Format::Parquet))
        }),
        _ => return None,
    })
}

fn sample(table: &Table) -> Result<Vec<Changes>> {
    let env = StreamEnvironment::new().with_parallelism(1).with_batch_size(1);
    let all = Vec::from_iter(0..table.columns.len());
    let Stream::Streaming(rows) =
        table.read(&Env::Streaming { env: env.share(), is_trial: false }, &all)?
    else {
        unreachable!("the environment is a streaming one")
    };
    let (output, mut count) = (rows.output(), 0);
    let _job = env.spawn("sample").map_err(invalid)?;
    let is_wanted = |it: &Result<Changes, _>| {
        let is_wanted = count < SAMPLE_ROWS;
        count += it.as_ref().map_or(0, Changes::len);
        is_wanted
    };
    output.take_while(is_wanted).collect::<Result<_, _>>().map_err(invalid)
}

/// The first type that all the values fit.
fn type_of<'a>(values: impl Iterator<Item = &'a str> + Clone) -> DataType {
    let fraction = |text: &str| {
        text.split_once('.').map_or(0, |it| it.1.bytes().take_while(u8::is_ascii_digit).count())
    };
    let looks_like = |data_type: &DataType, text: &str| match data_type {
        DataType::Boolean => {
            text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false")
        }
        DataType::Int64 => !is_identifier(text) && !text.contains('.'),
        DataType::Float64 => !is_identifier(text),
        DataType::Date32 => text.len() <= 10,
        DataType::Timestamp(unit, _) => fraction(text) <= 3 * *unit as usize,
        _ => true,
    };
    let values = values.map(str::trim).filter(|it| !it.is_empty());
    let fits_all = |data_type: &DataType| {
        let mut builder = Builder::new(data_type);
        values.clone().next().is_some()
            && values
                .clone()
                .all(|it| looks_like(data_type, it) && builder.push_text(it, false).is_ok())
    };
    let finer =
        [TimeUnit::Microsecond, TimeUnit::Nanosecond].map(|it| DataType::Timestamp(it, None));
    [DataType::Boolean, DataType::Int64, DataType::Float64, DataType::Date32, MILLIS]
        .into_iter()
        .chain(finer)
        .find(fits_all)
        .unwrap_or(DataType::Utf8)
}
