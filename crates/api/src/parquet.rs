//! The source of Parquet files.

use std::path::Path;

use nutkin_connectors::{ParquetSource, Typed};
use nutkin_plan::OperatorKind;
use serde::de::DeserializeOwned;

use crate::{Environment, Flow, Mode, Record};

/// # Parquet
impl<M: Mode> Environment<M> {
    /// Emits the rows of a Parquet file, a folder or a glob. It needs the Cargo feature `parquet`.
    ///
    /// A struct's fields match columns by name, and only those columns are read. A missing column
    /// fails the job, unless its field is an `Option` or has a default. A row that does not fit `T` is
    /// a bad record. Each subtask takes consecutive row groups, and emits their rows in order.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("trips.parquet");
    /// #[derive(serde::Serialize, serde::Deserialize)]
    /// struct Trip {
    ///     city: String,
    ///     km: f64,
    /// }
    ///
    /// let env = nutkin::StreamEnvironment::new();
    /// env.from_elements([Trip { city: "Oslo".into(), km: 2.5 }]).write_parquet(&path);
    /// env.execute("write")?;
    ///
    /// let distances = env.read_parquet::<Trip>(&path).map(|trip| trip.km);
    /// assert_eq!(distances.execute_and_collect()?, [2.5]);
    /// # Ok::<(), nutkin::BoxError>(())
    /// ```
    pub fn read_parquet<T: Record + DeserializeOwned>(&self, path: impl AsRef<Path>) -> Flow<T, M> {
        let source = ParquetSource::new(path.as_ref().to_owned(), Typed::<T>::default());
        let rows = M::IS_BATCH.then(|| source.rows()).flatten();
        self.source(OperatorKind::Source, "Parquet File Source", source)
            .sized(rows)
            .failing_on::<String>()
    }
}
