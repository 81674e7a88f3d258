//! Where a writer's records go, and its settings.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf, is_separator};
use std::sync::Arc;
use std::time::Duration;

use super::names;
use crate::Compression;

/// Where `write_lines`, `write_csv`, `write_json_lines` or `write_parquet` puts records of type `T`.
///
/// A plain path converts to a [`file`](Self::file) if it has an extension and is not an existing
/// folder, and otherwise to a [`folder`](Self::folder).
///
/// Files come into view only when the whole job has succeeded, or with each checkpoint. Existing data
/// fails the job, unless you choose [`overwrite`](Self::overwrite) or [`append`](Self::append). A job is refused if a
/// setting does not apply to its destination or format.
///
/// ```
/// # use nutkin_connectors::{Compression, Destination};
/// struct Visit {
///     date: String,
/// }
///
/// let archive = Destination::folder("visits")
///     .partition_by("date", |visit: &Visit| visit.date.clone())
///     .roll_at_bytes(16 << 20)
///     .compression(Compression::Gzip)
///     .append();
/// ```
#[must_use]
pub struct Destination<T> {
    pub(super) place: Place,
    pub(super) layout: Layout<T>,
    pub(super) csv: CsvSettings,
    /// The first setting that was made wrongly.
    mistake: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) enum Place {
    Disk(Target),
    Stdout,
    Socket(String),
}

/// A file or a folder, and what to do about the data that is already there.
#[derive(Clone, Debug)]
pub(super) struct Target {
    pub(super) path: PathBuf,
    pub(super) is_folder: bool,
    pub(super) existing: Existing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Existing {
    Refuse,
    Overwrite,
    Append,
}

/// Appends the name of a record's subfolder.
type Partition<T> = Arc<dyn Fn(&T, &mut String) + Send + Sync>;

/// How records are spread over files.
pub(super) struct Layout<T> {
    pub(super) partitions: Vec<Partition<T>>,
    pub(super) roll_bytes: u64,
    pub(super) roll_age: Option<Duration>,
    pub(super) max_open_files: Option<usize>,
    pub(super) compression: Option<Compression>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct CsvSettings {
    pub(super) separator: Option<u8>,
    pub(super) keeps_formulas: bool,
}

impl<T> Destination<T> {
    /// Exactly this one file, written by one subtask. Text is compressed if the name ends in `.gz`
    /// or `.zst`. Missing folders above it are made.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        let compression = Compression::of(&path);
        let mut file = Self::on_disk(path, false);
        (file.layout.compression, file.layout.roll_bytes) = (compression, u64::MAX);
        file
    }

    /// A folder of part files, to which all subtasks write. In one job's parts, the order of the
    /// names is that of the subtasks and their records.
    pub fn folder(path: impl Into<PathBuf>) -> Self {
        Self::on_disk(path.into(), true)
    }

    /// Standard output, for the text formats. Lines go out as they come, and never mix. If it is a
    /// pipe that closes, the sink stops without an error.
    pub fn stdout() -> Self {
        Self::new(Place::Stdout)
    }

    /// A TCP server at `host:port`, for the text formats. All subtasks share one connection, which
    /// otherwise behaves as [`stdout`](Self::stdout) does.
    pub fn socket(address: impl Display) -> Self {
        Self::new(Place::Socket(address.to_string()))
    }

    /// Replaces the file, or the part files that nutkin wrote in the folder and its partitions, when
    /// the job has succeeded. Other files stay. The job may read what it replaces.
    pub fn overwrite(self) -> Self {
        self.on_existing(Existing::Overwrite).only_on_disk("overwrite")
    }

    /// Adds parts to a folder, under names that no other job uses.
    pub fn append(self) -> Self {
        self.on_existing(Existing::Append).only_for_folder("append")
    }

    /// Puts each record in a subfolder `column=value`, such as `date=2027-01-02`. Each further call
    /// adds a level.
    ///
    /// The value is percent-encoded but for ASCII letters, digits, `-`, `_` and `.`, so it cannot lead
    /// out of the folder. `column` must consist of those characters, and start with a letter or digit.
    pub fn partition_by<V: Display>(
        mut self,
        column: &str,
        value: impl Fn(&T) -> V + Send + Sync + 'static,
    ) -> Self {
        let prefix = format!("{column}=");
        self.layout.partitions.push(Arc::new(move |record, folder| {
            folder.push_str(&prefix);
            names::push_escaped(folder, &value(record).to_string());
        }));
        let rule =
            "must be ASCII letters, digits, `-`, `_` or `.`, and start with a letter or digit";
        self.only_for_folder("partition_by")
            .require(names::is_column(column), || format!("the partition column {column:?} {rule}"))
    }

    /// Starts a new part when one has reached this size; by default 128 MiB. Text is counted before
    /// compression, and Parquet after it.
    pub fn roll_at_bytes(mut self, bytes: u64) -> Self {
        self.layout.roll_bytes = bytes;
        self.only_for_folder("roll_at_bytes")
    }

    /// Also starts a new part for a record that comes this long after a part's first.
    pub fn roll_at_age(mut self, age: Duration) -> Self {
        self.layout.roll_age = Some(age);
        self.only_for_folder("roll_at_age")
    }

    /// Bounds the unfinished parts of each subtask; by default 2,000, or 100 of Parquet. A record for one more partition
    /// finishes the part that was used longest ago.
    pub fn max_open_files(mut self, files: usize) -> Self {
        self.layout.max_open_files = Some(files);
        self.only_for_folder("max_open_files")
            .require(files > 0, || "`max_open_files` must be at least 1".to_owned())
    }

    /// Compresses the text parts of a folder, or the columns of Parquet, which otherwise use Snappy.
    pub fn compression(mut self, compression: Compression) -> Self {
        self.layout.compression = Some(compression);
        self.only_on_disk("compression")
    }

    /// Separates the fields of CSV with this byte, such as `b'\t'`, instead of a comma.
    pub fn separator(mut self, separator: u8) -> Self {
        self.csv.separator = Some(separator);
        self
    }

    /// Writes the text of CSV fields exactly as it is.
    ///
    /// By default, a field that starts with `=`, `+`, `-`, `@`, a tab or a CR and is not a number gets
    /// a `'` in front, so that a spreadsheet does not run it as a formula. Other programs read that
    /// `'` as part of the text, so choose this for files that only they will open.
    pub fn keep_formulas(mut self) -> Self {
        self.csv.keeps_formulas = true;
        self
    }

    fn new(place: Place) -> Self {
        let layout = Layout {
            partitions: Vec::new(),
            roll_bytes: 128 << 20,
            roll_age: None,
            max_open_files: None,
            compression: None,
        };
        Self { place, layout, csv: CsvSettings::default(), mistake: None }
    }

    fn on_disk(path: PathBuf, is_folder: bool) -> Self {
        let is_named = !path.as_os_str().is_empty();
        Self::new(Place::Disk(Target { path, is_folder, existing: Existing::Refuse }))
            .require(is_named, || "the path is empty".to_owned())
    }

    fn on_existing(mut self, existing: Existing) -> Self {
        let Place::Disk(target) = &mut self.place else { return self };
        let earlier = std::mem::replace(&mut target.existing, existing);
        self.require([Existing::Refuse, existing].contains(&earlier), || {
            "`overwrite` and `append` exclude each other".to_owned()
        })
    }

    fn only_on_disk(self, setting: &str) -> Self {
        let fits = matches!(self.place, Place::Disk(_));
        self.require(fits, || format!("`{setting}` applies only to a file or a folder"))
    }

    fn only_for_folder(self, setting: &str) -> Self {
        let fits = matches!(self.place, Place::Disk(Target { is_folder: true, .. }));
        self.require(fits, || format!("`{setting}` applies only to `Destination::folder`"))
    }

    fn require(mut self, holds: bool, mistake: impl FnOnce() -> String) -> Self {
        self.mistake = self.mistake.or_else(|| (!holds).then(mistake));
        self
    }

    pub(super) fn check(&self) -> Result<(), String> {
        self.mistake.clone().map_or(Ok(()), Err)
    }

    pub(super) fn refuse_csv_settings(&self) -> Result<(), String> {
        if self.csv == CsvSettings::default() {
            return Ok(());
        }
        Err("`separator` and `keep_formulas` apply only to CSV".to_owned())
    }
}

impl<T, P: AsRef<Path>> From<P> for Destination<T> {
    fn from(path: P) -> Self {
        let path = path.as_ref();
        let is_folder = path.to_string_lossy().ends_with(is_separator) || path.is_dir();
        if path.extension().is_some() && !is_folder { Self::file(path) } else { Self::folder(path) }
    }
}

impl<T> fmt::Debug for Destination<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Destination").field("place", &self.place).finish_non_exhaustive()
    }
}
