//! Sinks that write records in a format to a [`Destination`].
//!
//! A format knows nothing of where its bytes go. `streams` sends lines out as they come. `files`
//! writes into a hidden `staging` folder, from which `publish` moves the files when the job succeeds,
//! or `roll_out` with each checkpoint.

#[cfg(feature = "csv")]
mod csv;
#[cfg(feature = "csv")]
mod csv_row;
mod destination;
mod files;
mod lines;
mod names;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(feature = "parquet")]
mod parquet_batches;
mod publish;
mod roll_out;
mod staging;
mod streams;
mod text_file;

pub use publish::foreign_file;
use std::fmt::Display;
use std::io;
use std::path::Path;
use std::sync::Arc;

pub use destination::Destination;
use destination::Place;
use files::{FileFormat, Files};
pub(crate) use lines::Displayed;
use lines::TextFormat;
use nutkin_runtime::operators::{SinkOperator, two_phase};
use nutkin_runtime::{Blueprint, BoxError, Record};
pub(crate) use streams::{Outlet, StreamSink};

/// A format and a destination, which make a sink.
///
/// Each constructor refuses settings that do not fit together, with the reason.
pub struct Writer<T>(Route<T>);

enum Route<T> {
    Files(Files<T>),
    Stream(TextFormat<T>, Arc<Outlet>),
}

impl<T: Record> Writer<T> {
    /// Writes the `Display` form of each record as a line.
    pub fn lines(to: Destination<T>) -> Result<Self, String>
    where
        T: Display,
    {
        Self::lines_of(to, "txt")
    }

    /// Like `lines`, for text of the format with this extension.
    pub fn lines_of(to: Destination<T>, extension: &'static str) -> Result<Self, String>
    where
        T: Display,
    {
        to.refuse_csv_settings()?;
        Self::text(to, TextFormat::new(extension, Displayed(T::fmt)))
    }

    /// Writes each record as a row of CSV.
    #[cfg(feature = "csv")]
    pub fn csv(to: Destination<T>) -> Result<Self, String>
    where
        T: serde::Serialize,
    {
        let format = csv::Csv::new(to.csv)?;
        Self::text(to, TextFormat::new("csv", format))
    }

    /// Writes each record as a line of JSON.
    #[cfg(feature = "json")]
    pub fn json_lines(to: Destination<T>) -> Result<Self, String>
    where
        T: serde::Serialize,
    {
        to.refuse_csv_settings()?;
        Self::text(to, TextFormat::new("jsonl", lines::Json))
    }

    /// Writes each record as a row of Parquet.
    #[cfg(feature = "parquet")]
    pub fn parquet(to: Destination<T>) -> Result<Self, String>
    where
        T: serde::Serialize + serde::de::DeserializeOwned,
    {
        to.refuse_csv_settings()?;
        to.check()?;
        Self::files(to, parquet::Parquet::of::<T>())
    }

    fn text(to: Destination<T>, format: TextFormat<T>) -> Result<Self, String> {
        to.check()?;
        match to.place {
            Place::Stdout => Ok(Self(Route::Stream(format, Outlet::new(None)))),
            Place::Socket(address) => Ok(Self(Route::Stream(format, Outlet::new(Some(address))))),
            Place::Disk(_) => Self::files(to, format),
        }
    }

    fn files(to: Destination<T>, format: impl FileFormat<T>) -> Result<Self, String> {
        let Place::Disk(target) = to.place else {
            return Err("this format can be written only to a file or a folder".to_owned());
        };
        Ok(Self(Route::Files(Files::new(target, to.layout, format)?)))
    }

    /// Whether its sink must have exactly one subtask.
    pub fn is_serial(&self) -> bool {
        matches!(&self.0, Route::Files(files) if files.is_one_file())
    }

    /// The last part of its path, if it has one.
    pub fn file_name(&self) -> Option<String> {
        let Route::Files(files) = &self.0 else { return None };
        Some(files.path().file_name()?.to_string_lossy().into_owned())
    }

    /// The sink.
    pub fn into_blueprint(self) -> Blueprint {
        match self.0 {
            Route::Files(files) => two_phase(files),
            Route::Stream(format, outlet) => Blueprint::one_input(move || {
                SinkOperator::new(StreamSink::new(format.encoder(), Arc::clone(&outlet)))
            }),
        }
    }
}

#[cfg(feature = "parquet")]
impl Writer<arrow_array::RecordBatch> {
    /// Writes batches that have this schema as Parquet.
    pub fn parquet_batches(
        to: Destination<arrow_array::RecordBatch>,
        schema: arrow_schema::SchemaRef,
    ) -> Result<Self, String> {
        to.check().and_then(|()| Self::files(to, schema))
    }
}

/// Encodes rows as [`Writer::csv`] does.
#[cfg(feature = "csv")]
#[derive(Clone)]
pub struct CsvLines(csv::Csv);

#[cfg(feature = "csv")]
impl CsvLines {
    /// See [`Destination::separator`] and [`Destination::keep_formulas`].
    pub fn new(separator: u8, keeps_formulas: bool) -> Result<Self, String> {
        csv::Csv::new(destination::CsvSettings { separator: Some(separator), keeps_formulas })
            .map(Self)
    }

    /// The text behind the `'` that keeps a formula from running, or that stands before such a `'`.
    pub fn unguard(field: &str) -> &str {
        let is_guarded = |rest: &&str| csv::is_formula(rest.trim_start_matches('\'').as_bytes());
        field.strip_prefix('\'').filter(is_guarded).unwrap_or(field)
    }

    /// Appends a row and its line end.
    pub fn push(&mut self, row: &impl serde::Serialize, out: &mut Vec<u8>) -> Result<(), BoxError> {
        lines::LineEncoder::encode(&mut self.0, row, out)
    }
}

/// An error that names `path`. It can be downcast to an `io::Error`, of the cause's kind if it has one.
fn unwritable(path: &Path, cause: impl Into<BoxError>) -> BoxError {
    let cause = cause.into();
    let kind = cause.downcast_ref().map_or(io::ErrorKind::Other, io::Error::kind);
    io::Error::new(kind, format!("cannot write {}: {cause}", path.display())).into()
}
