//! What a statement gives.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, StringArray};
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use indexmap::IndexMap;
use nutkin::{JobHandle, JobOutput, JobResult};
use serde::de::DeserializeOwned;

use crate::Error;
use crate::error::{Result, message};
use crate::records::from_rows;
use crate::rows::{Changes, Codec, Packed, RowKind};
use crate::tables::Encoder;
use crate::values::{Style, render, type_name};

/// The rows of a query, or the end of a job that writes to tables. Dropping it cancels the job.
///
/// ```
/// let mut tables = nutkin_sql::TableEnvironment::new();
/// let result = tables.execute_sql("SELECT word, COUNT(*) FROM (VALUES ('ho'), ('ho')) AS t(word) GROUP BY word")?;
/// assert_eq!(result.columns()[1], ("EXPR$1".to_owned(), "BIGINT".to_owned()));
///
/// let changelog = result.changelog().map(|rows| Ok(rows?.to_string())).collect::<Result<String, nutkin_sql::Error>>()?;
/// assert_eq!(changelog, "+I[ho, 1]\n-U[ho, 1]\n+U[ho, 2]\n");
/// # Ok::<(), nutkin_sql::Error>(())
/// ```
#[must_use = "dropping the result cancels its job"]
pub struct TableResult {
    pub(crate) schema: SchemaRef,
    pub(crate) job: Option<Arc<JobHandle>>,
    pub(crate) output: Option<JobOutput<Changes>>,
    pub(crate) ready: Option<Changes>,
    pub(crate) updates: bool,
    pub(crate) order: Vec<(usize, SortOptions)>,
    /// How many more rows there can be. The job is stopped after the last.
    pub(crate) left: usize,
    pub(crate) needs_all_input: bool,
}

/// The column of `EXPLAIN`.
pub(crate) const PLAN: &str = "plan";

impl TableResult {
    pub(crate) fn of_job(job: Option<JobHandle>) -> Self {
        let schema = Arc::new(Schema::empty());
        Self {
            schema,
            job: job.map(Arc::new),
            output: None,
            ready: None,
            updates: false,
            order: Vec::new(),
            left: usize::MAX,
            needs_all_input: false,
        }
    }

    pub(crate) fn of_text<const N: usize>(
        names: [&str; N],
        rows: impl IntoIterator<Item = [Option<String>; N]>,
    ) -> Result<Self> {
        let (schema, rows) = (
            Arc::new(Schema::new(names.map(|it| Field::new(it, DataType::Utf8, true)).to_vec())),
            Vec::from_iter(rows),
        );
        let columns = (0..N).map(|nth| {
            Arc::new(StringArray::from_iter(rows.iter().map(|it| it[nth].as_ref()))) as _
        });
        Ok(Self {
            ready: Some(Changes::new(&schema, columns.collect(), rows.len(), Vec::new())?),
            schema,
            ..Self::of_job(None)
        })
    }

    /// The name and the type of each column. A statement that gives no rows has none.
    pub fn columns(&self) -> Vec<(String, String)> {
        self.schema
            .fields()
            .iter()
            .map(|it| (it.name().clone(), type_name(it.data_type())))
            .collect()
    }

    /// The text that `EXPLAIN` gives.
    pub fn plan(&self) -> Option<&str> {
        Some(
            arrow::array::AsArray::as_string::<i32>(
                self.ready.as_ref()?.batch.column_by_name(PLAN)?,
            )
            .value(0),
        )
    }

    /// Whether rows can be taken away again, so that [`rows`](Self::rows) must wait for the end.
    pub fn updates(&self) -> bool {
        self.updates
    }

    /// Whether its job is a batch or overwrites a table. Cancel such a job: draining it would commit a part as the whole.
    pub fn needs_all_input(&self) -> bool {
        self.needs_all_input
    }

    /// The statement's job, if it has one: for its metrics, or to stop it from another thread.
    pub fn job(&self) -> Option<&Arc<JobHandle>> {
        self.job.as_ref()
    }

    /// Each change as it comes. If the job does not succeed, the last item is its error.
    pub fn changelog(mut self) -> impl Iterator<Item = Result<Rows, Error>> {
        std::iter::from_fn(move || self.next().map(|it| it.map(Rows)))
    }

    /// The final rows. If the query does not update, they come as they are made.
    pub fn rows(self) -> Box<dyn Iterator<Item = Result<Rows, Error>>> {
        if !self.updates {
            return Box::new(self.changelog());
        }
        Box::new([self].into_iter().flat_map(|it| match it.settle() {
            Ok(batches) => batches.into_iter().map(|it| Ok(Rows(it))).collect(),
            Err(error) => vec![Err(error)],
        }))
    }

    /// Waits for the final rows. A struct takes columns by name, and a tuple by position.
    /// [`TableEnvironment`](crate::TableEnvironment) has an example.
    pub fn collect<T: DeserializeOwned>(self) -> Result<Vec<T>, Error> {
        itertools::Itertools::flatten_ok(self.rows().map(|it| it?.to_vec())).collect()
    }

    /// Waits for the end of the job, if there is one, and drops its rows.
    pub fn wait(mut self) -> Result<Option<JobResult>, Error> {
        let job = self.job.clone();
        std::iter::from_fn(|| self.next()).try_for_each(|it| it.map(drop))?;
        Ok(job.map(|it| it.wait()).transpose()?)
    }

    fn next(&mut self) -> Option<Result<Changes, Error>> {
        if let Some(Ok(changes)) =
            self.ready.take().map(Ok).or_else(|| self.output.as_mut()?.next())
        {
            self.left = self.left.saturating_sub(if self.updates { 0 } else { changes.len() });
            // A source that has no end would go on for ever.
            if self.left == 0 {
                self.job
                    .iter()
                    .for_each(|job| job.suspend().unwrap_or_else(|_| self.output = None));
            }
            return Some(Ok(changes));
        }
        self.job.take()?.wait().err().map(|error| Err(error.into()))
    }

    /// Applies the changelog.
    fn settle(mut self) -> Result<Vec<Changes>, Error> {
        let failed = |error| Error::Invalid(message(&error));
        let types = Vec::from_iter(self.schema.fields().iter().map(|it| it.data_type().clone()));
        let (codec, sorting) = (
            Codec::new(types.clone()).map_err(failed)?,
            Codec::sorting(self.order.iter().map(|it| (types[it.0].clone(), it.1)))
                .map_err(failed)?,
        );
        let mut table = IndexMap::<Packed, (Packed, i64), ahash::RandomState>::default();
        while let Some(changes) = self.next().transpose()? {
            let by =
                Vec::from_iter(self.order.iter().map(|it| Arc::clone(changes.batch.column(it.0))));
            let (rows, orders) = (
                codec.pack(changes.batch.columns()).map_err(failed)?,
                sorting.pack(&by).map_err(failed)?,
            );
            for row in 0..changes.len() {
                let entry = table.entry(Packed::new(rows.get(row)));
                let index = entry.index();
                let (_, count) = entry.or_insert_with(|| (Packed::new(orders.get(row)), 0));
                *count += changes.kind(row).sign();
                if *count == 0 {
                    table.swap_remove_index(index);
                }
            }
        }
        // Ties go by all the columns, so that runs repeat.
        table.sort_unstable_by(|a, of_a, b, of_b| (&of_a.0, a).cmp(&(&of_b.0, b)));
        let rows = Vec::from_iter(
            table.iter().flat_map(|(row, (_, count))| (0..*count).map(move |_| &**row)),
        );
        let batch = |rows: &[&[u8]]| {
            Changes::new(&self.schema, codec.unpack(rows.iter().copied())?, rows.len(), Vec::new())
        };
        rows.chunks(Changes::ROWS).map(batch).collect::<Result<_>>().map_err(failed)
    }
}

impl fmt::Debug for TableResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TableResult").field("columns", &self.columns()).finish_non_exhaustive()
    }
}

/// Some rows of a result. `Display` writes a line for each, as Flink's print connector does.
///
/// ```
/// let result = nutkin_sql::TableEnvironment::new().execute_sql("SELECT 1.50 AS price, 'a,b' AS note")?;
/// let rows = result.rows().next().unwrap()?;
/// assert_eq!(rows.to_json_lines(), "{\"price\":1.50,\"note\":\"a,b\"}\n");
/// assert_eq!(rows.to_csv(), "1.50,\"a,b\"\n");
/// assert_eq!(rows.text(0, 0).unwrap(), "1.50");
/// # Ok::<(), nutkin_sql::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Rows(pub(crate) Changes);

impl Rows {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// What each does to the table.
    pub fn kinds(&self) -> impl Iterator<Item = RowKind> {
        (0..self.len()).map(|row| self.0.kind(row))
    }

    /// The rows as values. A struct takes columns by name, and a tuple by position.
    pub fn to_vec<T: DeserializeOwned>(&self) -> Result<Vec<T>, Error> {
        from_rows(&self.0.batch).map_err(Error::Invalid)
    }

    /// One value as text, or `None` for NULL.
    ///
    /// # Panics
    /// If there is no such row or column.
    pub fn text(&self, row: usize, column: usize) -> Option<String> {
        let (array, mut text) = (self.0.batch.column(column), String::new());
        render(&mut text, array, row, Style::Field);
        (array.is_valid(row) && !array.data_type().is_null()).then_some(text)
    }

    /// An object on each line.
    pub fn to_json_lines(&self) -> String {
        self.encode(Encoder::Json)
    }

    /// Without a header. NULL is an empty field, and text that a spreadsheet would run as a formula gets a `'` in front.
    pub fn to_csv(&self) -> String {
        self.encode(Encoder::Csv { csv: commas(), null: String::new(), is_unguarded_later: false })
    }

    fn encode(&self, mut encoder: Encoder) -> String {
        encoder.encode(&self.0).expect("rows of text can be written")
    }
}

impl TableResult {
    /// The names of the columns as a line of CSV, to go before [`Rows::to_csv`].
    pub fn csv_header(&self) -> String {
        let (mut csv, mut line) = (commas(), Vec::new());
        csv.push(&Vec::from_iter(self.schema.fields().iter().map(|it| it.name())), &mut line)
            .expect("text can be written");
        String::from_utf8(line).expect("it is text")
    }
}

impl fmt::Display for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.encode(Encoder::Print(String::new())))
    }
}

fn commas() -> nutkin_connectors::CsvLines {
    nutkin_connectors::CsvLines::new(b',', false).expect("a comma is a separator")
}
