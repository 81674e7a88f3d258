//! What can go wrong with a script.

use std::fmt::{self, Display};

use datafusion_common::{DataFusionError, Diagnostic, SchemaError, Span};
use datafusion_sql::sqlparser::tokenizer::Location;

/// Why a statement gave no result. `Debug` shows the message, so `main` can return it.
///
/// ```
/// let error = nutkin_sql::TableEnvironment::new().execute_sql("SELECT\n  UPPR('a')").unwrap_err();
/// assert_eq!(error.to_string(), "line 2, column 3: there is no function `UPPR`\nhelp: did you mean `UPPER`?");
/// ```
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The statement is wrong or is not supported, and did not run.
    #[error("line {line}, column {column}: {message}")]
    Sql {
        /// From 1. If no part of the statement is to blame, it is where that starts.
        line: u64,
        /// From 1.
        column: u64,
        /// What is wrong.
        message: String,
    },
    /// Its job did not start, or did not succeed.
    #[error(transparent)]
    Job(#[from] nutkin::Error),
    /// A call from Rust is wrong, as when a type does not fit a table's columns.
    #[error("{0}")]
    Invalid(String),
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

/// Inside the crate, errors are DataFusion's, so that they pass through its planner.
pub(crate) type Result<T, E = DataFusionError> = std::result::Result<T, E>;

pub(crate) fn invalid(message: impl Display) -> DataFusionError {
    DataFusionError::Plan(message.to_string())
}

pub(crate) fn unsupported(what: impl Display) -> DataFusionError {
    invalid(format_args!("{what} is not supported"))
}

/// Gives an error a place, unless it has one.
pub(crate) fn at(place: Location, error: DataFusionError) -> DataFusionError {
    if place.line == 0 || span_of(&error).is_some() {
        return error;
    }
    error.with_diagnostic(Diagnostic::new_error("", Some(Span::new(place.into(), place.into()))))
}

fn span_of(error: &DataFusionError) -> Option<Span> {
    match error {
        DataFusionError::Diagnostic(diagnostic, inner) => span_of(inner).or(diagnostic.span),
        DataFusionError::Context(_, inner) => span_of(inner),
        DataFusionError::Collection(errors) => span_of(errors.first()?),
        _ => None,
    }
}

/// Says that there is no `kind` called `name`, with the nearest of those that there are.
pub(crate) fn unknown<S: AsRef<str>>(
    kind: &str,
    name: &str,
    known: impl IntoIterator<Item = S>,
) -> DataFusionError {
    const LISTED: usize = 12;
    let known = Vec::from_iter(known.into_iter().map(|it| it.as_ref().to_owned()));
    let distance =
        |it: &&String| strsim::damerau_levenshtein(&it.to_lowercase(), &name.to_lowercase());
    let help = match known.iter().min_by_key(distance) {
        Some(nearest) if distance(&nearest) <= name.len().div_ceil(3) => {
            format!("\nhelp: did you mean `{nearest}`?")
        }
        Some(_) if known.len() <= LISTED => format!("\nhelp: there are `{}`", known.join("`, `")),
        _ => String::new(),
    };
    invalid(format_args!("there is no {kind} `{name}`{help}"))
}

/// The cause alone, without the names of DataFusion's phases.
pub(crate) fn message(error: &DataFusionError) -> String {
    match error {
        DataFusionError::Diagnostic(diagnostic, inner) => match &diagnostic.helps[..] {
            [help, ..] if diagnostic.message.contains("GROUP BY") => {
                format!("{}\nhelp: {}", diagnostic.message, help.message)
            }
            _ => message(inner),
        },
        DataFusionError::Context(_, inner) => message(inner),
        DataFusionError::Collection(errors) if !errors.is_empty() => message(&errors[0]),
        DataFusionError::Shared(inner) => message(inner),
        DataFusionError::SchemaError(cause, _) => match &**cause {
            SchemaError::FieldNotFound { field, valid_fields } => {
                let is_near = |it: &&datafusion_common::Column| {
                    field.relation.is_none() || it.relation == field.relation
                };
                match valid_fields
                    .iter()
                    .filter(is_near)
                    .map(|it| &it.name)
                    .collect::<std::collections::BTreeSet<_>>()
                {
                    names if names.is_empty() => message(&unknown(
                        "column",
                        &field.flat_name(),
                        valid_fields.iter().map(|it| it.flat_name()),
                    )),
                    names => message(&unknown("column", &field.name, names)),
                }
            }
            cause => cause.to_string(),
        },
        DataFusionError::SQL(cause, _) => cause.to_string().replace("sql parser error: ", ""),
        DataFusionError::NotImplemented(what) => format!("this is not supported: {what:.200}"),
        DataFusionError::ArrowError(cause, _) => match &**cause {
            arrow::error::ArrowError::DivideByZero => "division by zero".to_owned(),
            cause => cause.to_string(),
        },
        error if error.message().starts_with("could not parse compound identifier") => {
            format!(
                "{}\nhelp: only a ROW has fields; for JSON in a STRING, use JSON_VALUE",
                error.message().lines().next().unwrap_or_default()
            )
        }
        error => error.message().into_owned(),
    }
}

impl Error {
    /// For a statement that starts at `start`.
    pub(crate) fn of(error: DataFusionError, start: Location) -> Self {
        let mut message = message(&error);
        let mut place = span_of(&error)
            .map_or((start.line, start.column), |it| (it.start.line, it.start.column));
        // The parser has its places only in its messages.
        if let Some((cause, rest)) = message.rsplit_once(" at Line: ")
            && let Some((Ok(line), Ok(column))) =
                rest.split_once(", Column: ").map(|it| (it.0.parse(), it.1.parse()))
        {
            (message, place) = (cause.to_owned(), (line, column));
        }
        Self::Sql { line: place.0, column: place.1, message }
    }
}

/// For an error in a running job.
pub(crate) fn failure(error: impl Into<DataFusionError>) -> nutkin::BoxError {
    message(&error.into()).into()
}
