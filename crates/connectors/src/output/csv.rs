//! Records as rows of CSV.

use std::collections::HashMap;

use csv::ByteRecord;
use nutkin_runtime::BoxError;
use serde::Serialize;

use super::csv_row::Row;
use super::destination::CsvSettings;
use super::lines::LineEncoder;

#[derive(Clone)]
pub(super) struct Csv {
    separator: u8,
    keeps_formulas: bool,
    row: Row,
    /// The names and the number of the first record's fields, which all must share.
    columns: Option<(ByteRecord, usize)>,
    header: Vec<u8>,
}

impl Csv {
    pub(super) fn new(settings: CsvSettings) -> Result<Self, String> {
        let separator = settings.separator.unwrap_or(b',');
        if !separator.is_ascii() || b"\"\r\n".contains(&separator) {
            return Err("the separator must be ASCII, and neither a quote nor a line ending".into());
        }
        let keeps_formulas = settings.keeps_formulas;
        Ok(Self {
            separator,
            keeps_formulas,
            row: Row::default(),
            columns: None,
            header: Vec::new(),
        })
    }

    fn push_line(&self, fields: &ByteRecord, out: &mut Vec<u8>) {
        let start = out.len();
        for (index, field) in fields.iter().enumerate() {
            out.extend((index > 0).then_some(self.separator));
            self.push_field(field, out);
        }
        // Readers pass over a row with nothing but separators.
        if out.len() == start + fields.len().saturating_sub(1) {
            out.extend_from_slice(b"\"\"");
        }
        out.push(b'\n');
    }

    fn push_field(&self, field: &[u8], out: &mut Vec<u8>) {
        let guard = (!self.keeps_formulas && is_formula(field)).then_some(b'\'');
        let bytes = guard.iter().chain(field);
        if bytes.clone().any(|&it| matches!(it, b'"' | b'\r' | b'\n') || it == self.separator) {
            out.push(b'"');
            for &byte in bytes {
                out.extend((byte == b'"').then_some(b'"'));
                out.push(byte);
            }
            out.push(b'"');
        } else {
            out.extend(guard);
            out.extend_from_slice(field);
        }
    }
}

pub(super) fn is_formula(field: &[u8]) -> bool {
    matches!(field.first(), Some(b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r'))
        && !str::from_utf8(field).is_ok_and(|text| text.parse::<f64>().is_ok())
}

impl<T: Serialize> LineEncoder<T> for Csv {
    fn encode(&mut self, record: &T, out: &mut Vec<u8>) -> Result<(), BoxError> {
        self.row.fill(record)?;
        let Row { names, values, .. } = &self.row;
        match &self.columns {
            Some((first, count)) if first == names && *count == values.len() => {}
            Some((first, count)) => {
                // A hash map gives its keys in any order.
                let named: HashMap<_, _> = names.iter().zip(values).collect();
                let ordered: Option<ByteRecord> =
                    first.iter().map(|name| named.get(name)).collect();
                if let Some(ordered) =
                    ordered.filter(|it| !it.is_empty() && it.len() == values.len())
                {
                    self.push_line(&ordered, out);
                    return Ok(());
                }
                let (these, those) = (describe(names, values.len()), describe(first, *count));
                return Err(format!("a record has {these}, but an earlier one had {those}").into());
            }
            None => {
                let mut header = Vec::new();
                if !names.is_empty() {
                    self.push_line(names, &mut header);
                }
                (self.header, self.columns) = (header, Some((names.clone(), values.len())));
            }
        }
        self.push_line(values, out);
        Ok(())
    }

    fn header(&self) -> &[u8] {
        &self.header
    }
}

fn describe(names: &ByteRecord, count: usize) -> String {
    match Vec::from_iter(names.iter().map(String::from_utf8_lossy)) {
        names if names.is_empty() => format!("{count} fields"),
        names => format!("the columns {names:?}"),
    }
}
