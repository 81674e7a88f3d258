//! Java's patterns for dates, such as `yyyy-MM-dd`, as chrono's.

use chrono::NaiveDateTime;
use chrono::format::{Item, Parsed, StrftimeItems};
use itertools::Itertools;

use crate::error::{Result, invalid, unsupported};

pub(super) struct Pattern {
    items: Vec<Item<'static>>,
    /// The nanoseconds for which its text stays the same.
    pub(super) grain: i64,
}

impl Pattern {
    pub(super) fn new(java: &str) -> Result<Self> {
        let (mut pattern, mut is_quoted) = (String::new(), false);
        for (count, char) in java.chars().dedup_with_count() {
            let plain =
                if char == '%' { "%%".repeat(count) } else { char.to_string().repeat(count) };
            pattern += match (char, count) {
                ('\'', _) => {
                    is_quoted ^= count % 2 == 1;
                    &plain[..count / 2]
                }
                _ if is_quoted || !char.is_ascii_alphabetic() => &plain,
                ('y' | 'u', 2) => "%y",
                ('y' | 'u', _) => "%Y",
                ('M', 1) => "%-m",
                ('M', 2) => "%m",
                ('M', 3) => "%b",
                ('M', 4) => "%B",
                ('d', 1) => "%-d",
                ('d', 2) => "%d",
                ('D', 1) => "%-j",
                ('D', 3) => "%j",
                ('E', ..4) => "%a",
                ('E', 4) => "%A",
                ('a', 1) => "%p",
                ('H', 1) => "%-H",
                ('H', 2) => "%H",
                ('h', 1) => "%-I",
                ('h', 2) => "%I",
                ('m', 1) => "%-M",
                ('m', 2) => "%M",
                ('s', 1) => "%-S",
                ('s', 2) => "%S",
                ('S', 3) => "%3f",
                ('S', 6) => "%6f",
                ('S', 9) => "%9f",
                _ => return Err(unsupported(format_args!("`{plain}` in the pattern of a date"))),
            };
        }
        let grains = [('S', 1), ('s', 1_000_000_000)];
        Ok(Self {
            items: StrftimeItems::new(&pattern).parse_to_owned().map_err(invalid)?,
            grain: grains
                .into_iter()
                .find(|it| java.contains(it.0))
                .map_or(60_000_000_000, |it| it.1),
        })
    }

    pub(super) fn format(&self, moment: NaiveDateTime) -> String {
        moment.format_with_items(self.items.iter()).to_string()
    }

    /// What the pattern lacks is taken from the start of 1970.
    pub(super) fn parse(&self, text: &str) -> Option<NaiveDateTime> {
        let mut parsed = Parsed::new();
        chrono::format::parse(&mut parsed, text, self.items.iter()).ok()?;
        // Each of these fails if the text has set another value.
        if parsed.year_mod_100().is_none() {
            _ = parsed.set_year(1970);
        }
        if parsed.ordinal().is_none() {
            _ = (parsed.set_month(1), parsed.set_day(1));
        }
        if parsed.hour_mod_12().is_none() {
            _ = parsed.set_hour(0);
        }
        _ = (parsed.set_ampm(false), parsed.set_minute(0));
        parsed.to_naive_datetime_with_offset(0).ok()
    }
}
