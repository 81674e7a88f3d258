//! Turns the fields of one row into a value.

use std::borrow::Cow;

use csv::{DeserializeError, DeserializeErrorKind, ErrorKind, StringRecord};
use nutkin_runtime::Batch;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::Grid;
use super::header::Header;
use crate::text::cutter::BYTE_ORDER_MARK;
use crate::text::format::Flaw;

/// Why a row gives no value.
pub enum Refusal {
    /// It is empty, or repeats the header.
    Void,
    /// The column's part of its position, and the error.
    Bad(String, String),
    Flaw(Flaw),
}

/// What a column's fields need before they parse. It is learnt from the first that fails, so text stays
/// as it is.
#[derive(Clone, Copy, PartialEq)]
enum Tidying {
    None,
    Number,
    Truth,
}

pub struct RowReader {
    header: Option<Header>,
    /// Whether the header has spaces around its names, and so the rows around their values.
    is_padded: bool,
    /// The bytes with which a row that repeats the header can start.
    header_initials: [bool; 256],
    tidyings: Vec<Tidying>,
}

/// A value, and the fields that it has left over.
#[derive(Deserialize)]
struct WithRest<T>(T, #[serde(default)] Vec<IgnoredAny>);

/// Gives how many fields the value has left over. With this as its only caller, all of a type's
/// deserializer is inlined, which saves a tenth of the time.
#[inline(never)]
fn push_value<T: DeserializeOwned>(
    row: &StringRecord,
    names: Option<&StringRecord>,
    batch: &mut Batch<T>,
) -> csv::Result<usize> {
    let WithRest(value, rest) = row.deserialize(names)?;
    batch.push(value);
    Ok(rest.len())
}

fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

fn excerpt(text: &str) -> String {
    text.chars().take(50).collect()
}

impl RowReader {
    pub(super) fn new(header: Option<Header>) -> Self {
        let columns = || header.iter().flat_map(|it| &it.columns);
        let mut header_initials = [false; 256];
        if columns().count() > 1 {
            let initials =
                columns().chain([BYTE_ORDER_MARK]).filter_map(|name| name.bytes().next());
            initials.for_each(|byte| header_initials[usize::from(byte)] = true);
        }
        let is_padded = columns().any(|name| name != name.trim());
        Self { header, is_padded, header_initials, tidyings: Vec::new() }
    }

    pub(super) fn column(&self, index: usize) -> String {
        match self.header.as_ref().and_then(|header| header.columns.get(index)) {
            Some(name) => format!("column {:?}", name.trim()),
            None => format!("column {}", index + 1),
        }
    }

    /// Fits the row to the header. A row of empty fields counts only if it `has_quotes`.
    #[inline]
    pub(super) fn check(
        &self,
        row: &mut StringRecord,
        has_quotes: impl FnOnce() -> bool,
    ) -> Result<(), Refusal> {
        if let Some(header) = &self.header {
            if row.len() != header.columns.len() {
                fit(row, header)?;
            }
            if row
                .as_slice()
                .bytes()
                .next()
                .is_some_and(|byte| self.header_initials[usize::from(byte)])
            {
                refuse_a_header(row, &header.columns)?;
            }
        }
        if self.is_padded {
            row.trim();
        }
        if row.as_slice().is_empty() && !has_quotes() {
            return Err(Refusal::Void);
        }
        Ok(())
    }

    /// Whether [`check`](Self::check) would leave each row as it is.
    pub(super) fn passes_all(&self, grid: &Grid, width: usize) -> bool {
        let Some(Header { columns, .. }) = &self.header else { return true };
        let may_be_header = |first: &str| {
            first.bytes().next().is_none_or(|byte| self.header_initials[usize::from(byte)])
                && columns.iter().any(|it| it == as_name(first))
        };
        !self.is_padded && columns.len() == width && !grid.column(0).any(|it| may_be_header(&it))
    }

    /// Adds the row's value to `batch`.
    #[inline]
    pub(super) fn read<T: DeserializeOwned>(
        &mut self,
        row: &mut StringRecord,
        batch: &mut Batch<T>,
    ) -> Result<(), Refusal> {
        loop {
            if !self.tidyings.is_empty() {
                self.tidy(row);
            }
            match push_value(row, self.names(), batch) {
                Ok(rest) if rest == 0 || self.header.is_some() => return Ok(()),
                Ok(rest) => return refuse_a_rest(row, rest).inspect_err(|_| drop(batch.pop())),
                Err(error) => self.learn_from::<T>(row, error.kind())?,
            }
        }
    }

    fn names(&self) -> Option<&StringRecord> {
        self.header.as_ref().map(|header| &header.names)
    }

    fn tidy(&self, row: &mut StringRecord) {
        let tidyings = self.tidyings.iter().chain(std::iter::repeat(&Tidying::None));
        *row = row.iter().zip(tidyings).map(|(field, tidying)| tidied(field, *tidying)).collect();
    }

    /// Returns if the row is worth another try.
    #[cold]
    fn learn_from<T: DeserializeOwned>(
        &mut self,
        row: &StringRecord,
        error: &ErrorKind,
    ) -> Result<(), Refusal> {
        let ErrorKind::Deserialize { err: error, .. } = error else {
            return Err(Refusal::Bad(String::new(), format!("{error:?}")));
        };
        let message = error.kind().to_string();
        if is_blank(row.as_slice()) {
            return Err(Refusal::Void);
        }
        // It would be missing in every row.
        if let (Some(field), Some(header)) = (message.strip_prefix("missing field "), &self.header)
        {
            let columns = Vec::from_iter(header.columns.iter().take(50));
            let problem = format!("there is no column for {field}; the header has {columns:?}");
            return Err(Refusal::Flaw(Flaw::Invalid(problem)));
        }
        let Some(index) = self.failed_field::<T>(row, error) else {
            return Err(Refusal::Bad(String::new(), message));
        };
        let tidying = match error.kind() {
            DeserializeErrorKind::ParseBool(_) => Tidying::Truth,
            DeserializeErrorKind::ParseInt(_) | DeserializeErrorKind::ParseFloat(_) => {
                Tidying::Number
            }
            _ => Tidying::None,
        };
        if tidied(&row[index], tidying) == row[index] {
            let error = format!("cannot read {:?}: {message}", excerpt(&row[index]));
            return Err(Refusal::Bad(format!(", {}", self.column(index)), error));
        }
        self.tidyings.resize(self.tidyings.len().max(index + 1), Tidying::None);
        self.tidyings[index] = tidying;
        Ok(())
    }

    /// The error of a type's own parser, such as a date's, has no field. It is the last of the shortest
    /// part of the row that gives the same error.
    fn failed_field<T: DeserializeOwned>(
        &self,
        row: &StringRecord,
        error: &DeserializeError,
    ) -> Option<usize> {
        if !matches!(error.kind(), DeserializeErrorKind::Message(_)) {
            return error.field().map(|it| it as usize).filter(|&index| index < row.len());
        }
        let names = self.names();
        let fails_alike = |last: usize| {
            let [part, names] = [Some(row), names]
                .map(|it| it.map(|all| StringRecord::from_iter(all.iter().take(last + 1))));
            let outcome =
                push_value::<T>(&part.unwrap_or_default(), names.as_ref(), &mut Batch::default());
            outcome.is_err_and(|it| matches!(it.kind(), ErrorKind::Deserialize { err, .. } if err.kind() == error.kind()))
        };
        let first = Vec::from_iter(0..row.len()).partition_point(|&last| !fails_alike(last));
        (first < row.len()).then_some(first)
    }
}

fn tidied(field: &str, tidying: Tidying) -> Cow<'_, str> {
    match tidying {
        Tidying::None => field.into(),
        Tidying::Number => field.trim().into(),
        Tidying::Truth => match &*field.trim().to_lowercase() {
            "true" | "yes" | "1" => "true".into(),
            "false" | "no" | "0" => "false".into(),
            "" => "".into(),
            _ => field.into(),
        },
    }
}

/// Drops the empty fields at the end of a row that the header has too. Any more could mean that a stray
/// separator has shifted the others.
#[cold]
fn fit(row: &mut StringRecord, header: &Header) -> Result<(), Refusal> {
    let columns = header.columns.len();
    if is_blank(row.as_slice()) {
        return Err(Refusal::Void);
    }
    if !(columns..=header.width).contains(&row.len()) || !row.iter().skip(columns).all(is_blank) {
        let (fields, start) = (row.len(), excerpt(&row[0]));
        let error = format!(
            "the header has {columns} fields, but this row has {fields}, from {start:?} on"
        );
        return Err(Refusal::Bad(String::new(), error));
    }
    row.truncate(columns);
    Ok(())
}

fn refuse_a_rest(row: &StringRecord, rest: usize) -> Result<(), Refusal> {
    if row.iter().rev().take(rest).all(is_blank) {
        return Ok(());
    }
    let error =
        format!("the row has {} fields, and its type takes {}", row.len(), row.len() - rest);
    Err(Refusal::Bad(String::new(), error))
}

fn as_name(field: &str) -> &str {
    field.trim_start_matches(BYTE_ORDER_MARK).trim_matches('"')
}

/// Where files were joined end to end, the header comes again.
fn refuse_a_header(row: &StringRecord, columns: &StringRecord) -> Result<(), Refusal> {
    let names = || row.iter().map(as_name);
    if !names().all(|name| columns.iter().any(|column| column == name)) {
        return Ok(());
    }
    if names().eq(columns) {
        return Err(Refusal::Void);
    }
    if !columns.iter().all(|column| names().any(|name| name == column)) {
        return Ok(());
    }
    Err(Refusal::Flaw(Flaw::Invalid(
        "the header comes again, with its columns in another order".to_owned(),
    )))
}
