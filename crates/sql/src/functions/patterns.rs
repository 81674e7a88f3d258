//! `LIKE`, `SIMILAR TO` and regular expressions.

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, ListBuilder, MapBuilder, StringArray, StringBuilder,
};
use arrow::datatypes::DataType::{self, *};
use datafusion_expr::{Expr, Like, lit};
use indexmap::IndexMap;
use itertools::Itertools;
use regex::Regex;

use super::strings::{Row, by_row};
use super::{Arg, Functions, call, convert, shared};
use crate::error::{Result, invalid};
use crate::values::{list_of, map_of};

fn escape_of(args: &[Arg]) -> Result<Option<char>> {
    let only = |it: &Arg| {
        it.text()?.chars().exactly_one().map_err(|_| invalid("an escape is one character"))
    };
    args.get(2).map(only).transpose()
}

/// The pattern of `SIMILAR TO` as a regular expression.
fn similar_to(pattern: &str, escape: Option<char>) -> String {
    let (mut regex, mut chars, mut open_classes) = (String::new(), pattern.chars(), 0);
    while let Some(char) = chars.next() {
        open_classes += i32::from(char == '[') - i32::from(char == ']');
        match char {
            _ if Some(char) == escape => regex += &regex::escape(&String::from_iter(chars.next())),
            '%' if open_classes == 0 => regex += ".*",
            '_' if open_classes == 0 => regex += ".",
            '.' | '$' | '\\' | '&' | '~' => regex.extend(['\\', char]),
            _ => regex.push(char),
        }
    }
    format!("(?s)^(?:{regex})$")
}

fn to_maps(texts: &ArrayRef, between_entries: &Regex, after_key: &Regex) -> Result<ArrayRef> {
    let mut maps = MapBuilder::new(None, StringBuilder::new(), StringBuilder::new());
    for text in texts.as_string::<i32>() {
        let mut entries = Vec::from_iter(text.into_iter().flat_map(|it| between_entries.split(it)));
        // Java's `split` drops them at the end.
        while entries.pop_if(|it| it.is_empty()).is_some() {}
        let pairs = entries
            .into_iter()
            .map(|it| after_key.splitn(it, 2))
            .filter_map(|mut it| Some((it.next()?, it.next())));
        for (key, value) in IndexMap::<_, _>::from_iter(pairs) {
            maps.keys().append_value(key);
            maps.values().append_option(value);
        }
        maps.append(text.is_some())?;
    }
    convert(&shared(maps.finish())?, &map_of(Utf8, Utf8), false)
}

/// Takes a string, a pattern and maybe an escape character. Without one, a backslash is ordinary.
fn like(args: &[Arg]) -> Result<Option<Expr>> {
    let escape = escape_of(args)?;
    let pattern = call(
        &format!("PATTERN[{}]", String::from_iter(escape)),
        vec![args[1].to(&Utf8)?],
        Utf8,
        move |it| {
            by_row::<StringArray, _>(it, |it| {
                let (mut pattern, mut chars) = (String::new(), it.text(0).chars());
                while let Some(char) = chars.next() {
                    let plain = if Some(char) == escape {
                        chars.next()
                    } else {
                        Some(char).filter(|it| *it == '\\')
                    };
                    pattern.extend(plain.map(|_| '\\').into_iter().chain([plain.unwrap_or(char)]));
                }
                Some(pattern)
            })
        },
    );
    Ok(Some(Expr::Like(Like::new(
        false,
        Box::new(args[0].to(&Utf8)?),
        Box::new(pattern),
        None,
        false,
    ))))
}

/// Gives `work` the second argument as a regular expression, which must be a constant.
fn with_regex(
    name: &'static str,
    args: Vec<Expr>,
    result: DataType,
    work: impl Fn(&Regex, &[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Result<Expr> {
    let pattern = Arg { expr: args[1].clone(), data_type: Utf8 };
    let regex = Regex::new(pattern.text()?).map_err(invalid)?;
    Ok(call(name, args, result, move |it| work(&regex, it)))
}

pub(super) fn add(all: &mut Functions) {
    all.add("$LIKE", like);
    let is_match = |regex: &Regex, args: &[ArrayRef]| {
        by_row::<BooleanArray, _>(args, |it| Some(regex.is_match(it.text(0))))
    };
    all.add_typed("REGEXP", &[Utf8, Utf8], 0, move |args| {
        with_regex("REGEXP", args, Boolean, is_match)
    });
    all.add("$SIMILAR", move |args| {
        let pattern = similar_to(args[1].text()?, escape_of(args)?);
        with_regex("REGEXP", vec![args[0].to(&Utf8)?, lit(pattern)], Boolean, is_match).map(Some)
    });
    all.add_typed("STR_TO_MAP", &[Utf8, Utf8, Utf8], 2, |mut args| {
        args.extend([",", "="].into_iter().skip(args.len() - 1).map(lit));
        let inner =
            Regex::new(Arg { expr: args[2].clone(), data_type: Utf8 }.text()?).map_err(invalid)?;
        with_regex("STR_TO_MAP", args, map_of(Utf8, Utf8), move |outer, args| {
            to_maps(&args[0], outer, &inner)
        })
    });
    for (name, pattern) in [
        ("IS_DIGIT", r"^\d+$"),
        ("IS_ALPHA", r"^\pL+$"),
        (
            "IS_DECIMAL",
            r"^\s*[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?[dDfF]?|NaN|Infinity)\s*$",
        ),
    ] {
        all.add_typed(name, &[Utf8], 0, move |args| {
            let matches = with_regex(name, [args, vec![lit(pattern)]].concat(), Boolean, is_match);
            Ok(matches?.is_true())
        });
    }
    all.add_typed("REGEXP_EXTRACT_ALL", &[Utf8, Utf8, Int64], 1, |args| {
        with_regex("REGEXP_EXTRACT_ALL", args, list_of(Utf8), |regex, args| {
            let mut lists = ListBuilder::new(StringBuilder::new());
            for row in 0..args[0].len() {
                let is_known = args.iter().all(|it| it.is_valid(row));
                let (row, groups) = (Row::of(args)(row), 0..regex.captures_len() as i64);
                let group =
                    Some(row.number(2).unwrap_or(1)).filter(|it| is_known && groups.contains(it));
                lists.append_option(group.map(|group| {
                    regex
                        .captures_iter(row.text(0))
                        .map(move |it| Some(it.get(group as usize)?.as_str()))
                }));
            }
            shared(lists.finish())
        })
    });
    all.add_typed("REGEXP_EXTRACT REGEXP_SUBSTR", &[Utf8, Utf8, Int64], 1, |args| {
        with_regex("REGEXP_EXTRACT", args, Utf8, |regex, it| {
            let mut groups = regex.capture_locations();
            by_row::<StringArray, _>(it, |it| {
                regex.captures_read(&mut groups, it.text(0))?;
                groups
                    .get(it.number(2).unwrap_or(0).try_into().ok()?)
                    .map(|(start, end)| &it.text(0)[start..end])
            })
        })
    });
    all.add_typed("REGEXP_REPLACE", &[Utf8, Utf8, Utf8], 0, |args| {
        with_regex("REGEXP_REPLACE", args, Utf8, |regex, it| {
            by_row::<StringArray, _>(it, |it| {
                Some(regex.replace_all(it.text(0), regex::NoExpand(it.text(2))))
            })
        })
    });
    all.add_typed("REGEXP_COUNT", &[Utf8, Utf8], 0, |args| {
        with_regex("REGEXP_COUNT", args, Int32, |regex, it| {
            by_row::<arrow::array::Int32Array, _>(it, |it| {
                Some(regex.find_iter(it.text(0)).count() as i32)
            })
        })
    });
}
