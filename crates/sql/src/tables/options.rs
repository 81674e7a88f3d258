//! The options of a table. One that nothing has asked for is refused.

use std::str::FromStr;
use std::time::Duration;

use datafusion_sql::sqlparser::ast::Ident;
use datafusion_sql::sqlparser::tokenizer::Location;

use crate::error::{Result, at, invalid, message, unknown};

pub(crate) struct Options {
    unread: Vec<(Ident, String)>,
    asked: Vec<String>,
    table: Location,
}

impl Options {
    pub(crate) fn new(options: Vec<(Ident, String)>, table: Location) -> Result<Self> {
        let mut seen = std::collections::HashSet::new();
        match options.iter().find(|it| !seen.insert(&it.0.value)) {
            Some((key, _)) => Err(at(
                key.span.start,
                invalid(format_args!("the option `{}` is set twice", key.value)),
            )),
            None => Ok(Self { unread: options, asked: Vec::new(), table }),
        }
    }

    pub(crate) fn get<T>(
        &mut self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T>,
    ) -> Result<Option<T>> {
        self.asked.push(key.to_owned());
        let Some((name, value)) = self.unread.extract_if(.., |it| it.0.value == key).next() else {
            return Ok(None);
        };
        parse(&value).map(Some).map_err(|error| {
            at(name.span.start, invalid(format_args!("in `{key}`, {}", message(&error))))
        })
    }

    pub(crate) fn required<T>(
        &mut self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T>,
    ) -> Result<T> {
        self.get(key, parse)?.ok_or_else(|| {
            at(self.table, invalid(format_args!("the table needs the option `{key}`")))
        })
    }

    pub(crate) fn text(&mut self, key: &str) -> Option<String> {
        self.get(key, |it| Ok(it.to_owned())).ok().flatten()
    }

    /// All the options whose names begin with `prefix`, without it.
    #[cfg(feature = "kafka")]
    pub(crate) fn under(&mut self, prefix: &str) -> Vec<(String, String)> {
        let found = self.unread.extract_if(.., |it| it.0.value.starts_with(prefix));
        found.map(|(name, value)| (name.value[prefix.len()..].to_owned(), value)).collect()
    }

    pub(crate) fn flag(&mut self, key: &str) -> Result<bool> {
        Ok(self.get(key, |it| Self::choice(it, &["true", "false"]))? == Some("true"))
    }

    pub(crate) fn choice(value: &str, choices: &[&'static str]) -> Result<&'static str> {
        choices
            .iter()
            .find(|it| it.eq_ignore_ascii_case(value))
            .copied()
            .ok_or_else(|| unknown("choice", value, choices))
    }

    pub(crate) fn number<N: FromStr>(value: &str) -> Result<N> {
        value.trim().parse().map_err(|_| invalid(format_args!("{value:?} is not a fitting number")))
    }

    pub(crate) fn finish(self) -> Result<()> {
        self.unread.first().map_or(Ok(()), |(key, _)| {
            Err(at(key.span.start, unknown("supported option", &key.value, &self.asked)))
        })
    }
}

/// A number, times what `scale` gives for the unit that follows it.
fn quantity(text: &str, example: &str, scale: impl Fn(&str) -> Option<u64>) -> Result<u64> {
    let (digits, unit) =
        text.trim().split_at(text.trim().bytes().take_while(u8::is_ascii_digit).count());
    let value = digits
        .parse::<u64>()
        .ok()
        .zip(scale(&unit.trim().to_lowercase()))
        .and_then(|(count, each)| count.checked_mul(each));
    value.ok_or_else(|| invalid(format_args!("{text:?} is not like {example}")))
}

pub(crate) fn parse_duration(text: &str) -> Result<Duration> {
    let scale = |unit: &str| match unit.strip_suffix('s').filter(|it| it.len() > 1).unwrap_or(unit)
    {
        "" | "ms" | "milli" | "millisecond" => Some(1),
        "s" | "sec" | "second" => Some(1000),
        "m" | "min" | "minute" => Some(60_000),
        "h" | "hour" => Some(3_600_000),
        "d" | "day" => Some(86_400_000),
        _ => None,
    };
    quantity(text, "`500 ms`, `10 s` or `1 min`", scale).map(Duration::from_millis)
}

pub(crate) fn parse_bytes(text: &str) -> Result<u64> {
    let scale = |unit: &str| {
        Some(
            1 << (10
                * ["", "k", "m", "g", "t"]
                    .iter()
                    .position(|it| *it == unit.trim_end_matches('b').trim_end_matches('i'))?),
        )
    };
    quantity(text, "`64MB` or `2 gb`", scale)
}
