//! Sinks that write a format to a file, a folder, standard output or a socket.

use std::fmt::Display;

use itertools::Itertools;
use nutkin_connectors::Writer;
use nutkin_plan::{InputSide, PlanError, Task};

use super::{DataSink, Flow};
use crate::{Destination, Kind, Record};

/// # Writers
///
/// Each takes a path or a [`Destination`]. Files come into view only when the whole job has
/// succeeded, or with each checkpoint, and existing data is replaced only if the destination says so.
impl<T: Record, K: Kind> Flow<T, K> {
    /// Writes the `Display` form of each record, and a LF.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("numbers.txt");
    /// # let env = nutkin::StreamEnvironment::new();
    /// env.from_elements([1, 2]).write_lines(&path);
    /// env.execute("lines")?;
    /// assert_eq!(std::fs::read_to_string(&path)?, "1\n2\n");
    /// # Ok::<(), nutkin::BoxError>(())
    /// ```
    pub fn write_lines(self, to: impl Into<Destination<T>>) -> DataSink
    where
        T: Display,
    {
        self.write("Text Writer", Writer::lines(to.into()))
    }

    /// Writes each record as a row of CSV. The names of a struct's fields are the header of every file.
    ///
    /// A field that is itself a list, a map or a struct fails the job. Text that a spreadsheet would
    /// run as a formula gets a `'` in front, unless you choose [`Destination::keep_formulas`].
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("counts.csv");
    /// # let env = nutkin::StreamEnvironment::new();
    /// #[derive(serde::Serialize)]
    /// struct Count {
    ///     word: &'static str,
    ///     count: u64,
    /// }
    ///
    /// env.from_elements([Count { word: "to", count: 2 }]).write_csv(&path);
    /// env.execute("csv")?;
    /// assert_eq!(std::fs::read_to_string(&path)?, "word,count\nto,2\n");
    /// # Ok::<(), nutkin::BoxError>(())
    /// ```
    #[cfg(feature = "csv")]
    pub fn write_csv(self, to: impl Into<Destination<T>>) -> DataSink
    where
        T: serde::Serialize,
    {
        self.write("CSV Writer", Writer::csv(to.into()))
    }

    /// Writes each record as a line of JSON.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// env.from_elements([("to", 2)]).write_json_lines(nutkin::Destination::stdout());
    /// env.execute("json")?; // ["to",2]
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    #[cfg(feature = "json")]
    pub fn write_json_lines(self, to: impl Into<Destination<T>>) -> DataSink
    where
        T: serde::Serialize,
    {
        self.write("JSON Lines Writer", Writer::json_lines(to.into()))
    }

    /// Writes each record as a row of Parquet. It needs the Cargo feature `parquet`.
    ///
    /// The columns come from the type's `Deserialize` form, or from the first records where that does
    /// not tell them, as with `#[serde(flatten)]`.
    ///
    /// ```
    /// # use nutkin::{Compression, Destination};
    /// # let folder = tempfile::tempdir()?;
    /// # let env = nutkin::StreamEnvironment::new();
    /// #[derive(serde::Serialize, serde::Deserialize)]
    /// struct Square {
    ///     side: u64,
    ///     area: u64,
    /// }
    ///
    /// env.generate(100, |side| Square { side, area: side * side })
    ///     .write_parquet(Destination::folder(folder.path()).compression(Compression::Zstd));
    /// env.execute("parquet")?;
    /// # Ok::<(), nutkin::BoxError>(())
    /// ```
    #[cfg(feature = "parquet")]
    pub fn write_parquet(self, to: impl Into<Destination<T>>) -> DataSink
    where
        T: serde::Serialize + serde::de::DeserializeOwned,
    {
        self.write("Parquet Writer", Writer::parquet(to.into()))
    }

    #[doc(hidden)]
    pub fn write(self, name: &str, writer: Result<Writer<T>, String>) -> DataSink {
        // So that a writer keeps its default uid when others come and go.
        let family = format!(
            "{name} {}",
            writer.as_ref().ok().and_then(Writer::file_name).unwrap_or_default()
        );
        match writer {
            Ok(writer) if writer.is_serial() => {
                self.sort_in_one_subtask(name);
                self.end_in(name, writer.into_blueprint()).parallelism(1)
            }
            Ok(writer) => self.end_in(name, writer.into_blueprint()),
            Err(problem) => {
                let operator = name.to_owned();
                self.edges[0].job.refuse(PlanError::InvalidSetting { operator, problem });
                self.for_each(drop)
            }
        }
        .configure("uid", |operator| operator.family = family)
    }

    /// The subtasks of a `sort` emit side by side, so a single file would interleave their records.
    /// What follows a sort takes its parallelism, so only the sort needs the setting.
    fn sort_in_one_subtask(&self, name: &str) {
        use Task::{Filter, FlatMap, Inspect, Map, MapPartition, Process, TotalSort};
        let [edge] = &self.edges[..] else { return };
        let mut next = Some(edge.input);
        while let Some(input) = next.take().filter(|input| input.ship.is_none()) {
            edge.job.configure(input.from, name, |operator| {
                let own = operator.inputs.iter().filter(|it| it.side == InputSide::Only);
                match (&operator.task, operator.parallelism) {
                    (TotalSort(_), None) => operator.parallelism = Some(1),
                    (Map | Filter | Inspect | FlatMap | Process | MapPartition, None) => {
                        next = own.copied().exactly_one().ok();
                    }
                    _ => {}
                }
                Ok(())
            });
        }
    }
}
