//! Functions of JSON.

use arrow::array::{Array, ArrayRef, BooleanArray, StringArray};
use arrow::datatypes::DataType::*;
use datafusion_expr::Expr;
use itertools::Itertools;
use serde_json::value::RawValue;

use super::strings::by_row;
use super::{Arg, Functions, call, shared};
use crate::error::{Result, invalid, unsupported};
use crate::values::{Style, compact, each_entry, render};

/// The functions whose results are JSON, and so are not quoted inside other JSON.
const MAKERS: [&str; 2] = ["JSON_OBJECT", "JSON_ARRAY"];

enum Step {
    Key(String),
    Index(usize),
}

fn parse_path(path: &str) -> Result<Vec<Step>> {
    let wrong = || {
        unsupported(format_args!(
            "the JSON path {path:?}, which has more than `$`, `.key`, `['key']` and `[index]`,"
        ))
    };
    let bare = path.trim().trim_start_matches("lax ").trim_start_matches("strict ");
    let (mut rest, mut steps) = (bare.trim().strip_prefix('$').ok_or_else(wrong)?, Vec::new());
    while !rest.is_empty() {
        let step;
        (step, rest) = if let Some((key, rest)) =
            rest.trim_start_matches('.').strip_prefix("['").and_then(|it| it.split_once("']"))
        {
            (Step::Key(key.to_owned()), rest)
        } else if let Some((index, rest)) = rest.strip_prefix('[').and_then(|it| it.split_once(']'))
        {
            (Step::Index(index.parse().map_err(|_| wrong())?), rest)
        } else {
            let rest = rest.strip_prefix('.').ok_or_else(wrong)?;
            match rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())) {
                ("" | "*", _) => return Err(wrong()),
                (key, rest) => (Step::Key(key.to_owned()), rest),
            }
        };
        steps.push(step);
    }
    Ok(steps)
}

/// The text of the value at `path`.
fn find<'a>(json: &'a str, path: &[Step]) -> Option<&'a str> {
    if path.is_empty() {
        return Some(serde_json::from_str::<&RawValue>(json).ok()?.get());
    }
    path.iter().try_fold(json, |json, step| match step {
        Step::Index(index) => {
            Some(serde_json::from_str::<Vec<&RawValue>>(json).ok()?.get(*index)?.get())
        }
        Step::Key(wanted) => {
            let mut found = None;
            each_entry(json, |key, value| found = (key == *wanted).then_some(value).or(found))
                .ok()?;
            found
        }
    })
}

fn at_path<A: Array + FromIterator<Option<T>> + 'static, T>(
    all: &mut Functions,
    name: &'static str,
    take: fn(Option<&str>) -> Option<T>,
) where
    T: 'static,
{
    let result = A::from_iter([]).data_type().clone();
    all.add_typed(name, &[Utf8, Utf8], 0, move |args| {
        let path = parse_path(Arg { expr: args[1].clone(), data_type: Utf8 }.text()?)?;
        Ok(call(name, args, result.clone(), move |it| {
            by_row::<A, _>(it, |it| take(find(it.text(0), &path)))
        }))
    });
}

fn is_nested(json: &&str) -> bool {
    json.starts_with(['{', '['])
}

pub(super) fn add(all: &mut Functions) {
    at_path::<BooleanArray, _>(all, "JSON_EXISTS", |it| Some(it.is_some_and(|it| it != "null")));
    at_path::<StringArray, _>(all, "JSON_QUERY", |it| it.filter(is_nested).map(compact));
    at_path::<StringArray, _>(all, "JSON_VALUE", |it| {
        let scalar = it.filter(|it| !is_nested(it) && *it != "null")?;
        Some(serde_json::from_str::<String>(scalar).unwrap_or_else(|_| scalar.to_owned()))
    });
    // As in Flink, a lax path without a value is always empty, and a strict one an error.
    for (name, of_lax) in [("$JSON_IS_EMPTY", true), ("$JSON_IS_ERROR", false)] {
        all.add(name, move |args| {
            let [json, path] = args else { return Ok(None) };
            let applies = path.text()?.trim().starts_with("lax ") == of_lax;
            Ok(Some(json.expr.clone().is_not_null().and(datafusion_expr::lit(applies))))
        });
    }
    all.add("$IS_JSON", |args| {
        let kind = args[1].text()?.to_owned();
        Ok(Some(call(
            "IS_JSON",
            vec![args[0].to(&Utf8)?, args[1].expr.clone()],
            Boolean,
            move |it| {
                let is_of_kind = |json: &str| match &*kind {
                    "OBJECT" => json.starts_with('{'),
                    "ARRAY" => json.starts_with('['),
                    kind => kind != "SCALAR" || !is_nested(&json),
                };
                let texts = arrow::array::AsArray::as_string::<i32>(&it[0]).iter();
                shared(BooleanArray::from_iter(
                    texts.map(|it| Some(it.and_then(|it| find(it, &[])).is_some_and(is_of_kind))),
                ))
            },
        )))
    });
    all.add("JSON_STRING", |args| {
        let [value] = args else { return Ok(None) };
        let write = |it: &[ArrayRef]| {
            shared(StringArray::from_iter((0..it[0].len()).map(|row| json_of(&it[0], row, false))))
        };
        Ok(Some(call("JSON_STRING", vec![value.expr.clone()], Utf8, write)))
    });
    // The first argument says whether nulls are left out.
    for name in MAKERS {
        all.add(&format!("${name}"), move |args| {
            let omits_nulls = args[0].text()? == "ABSENT";
            let are_json = Vec::from_iter(args.iter().map(
                |it| matches!(&it.expr, Expr::ScalarFunction(it) if MAKERS.contains(&it.name())),
            ));
            Ok(Some(call(name, args.iter().map(|it| it.expr.clone()).collect(), Utf8, move |it| {
                let make = |row| {
                    let values = it
                        .iter()
                        .zip(&are_json)
                        .skip(1)
                        .map(|(array, &is_json)| json_of(array, row, is_json));
                    let or_null = |value: Option<String>| {
                        value.or_else(|| (!omits_nulls).then(|| "null".to_owned()))
                    };
                    if name == "JSON_ARRAY" {
                        return Ok(Some(format!("[{}]", values.filter_map(or_null).join(","))));
                    }
                    let entries = values.tuples().map(|(key, value)| {
                        Ok((key.ok_or_else(|| invalid("a key of JSON is NULL"))?, or_null(value)))
                    });
                    let sorted = entries.collect::<Result<std::collections::BTreeMap<_, _>>>()?;
                    Ok(Some(format!(
                        "{{{}}}",
                        sorted
                            .into_iter()
                            .filter_map(|(key, value)| Some(format!("{key}:{}", value?)))
                            .join(",")
                    )))
                };
                shared((0..it[0].len()).map(make).collect::<Result<StringArray>>()?)
            })))
        });
    }
}

fn json_of(array: &ArrayRef, row: usize, is_json: bool) -> Option<String> {
    let mut json = String::new();
    render(&mut json, array, row, if is_json { Style::Field } else { Style::Json });
    (array.is_valid(row) && !array.data_type().is_null()).then_some(json)
}
