//! Typed streams as tables, and queries as typed streams.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::TimestampMillisecondArray;
use arrow::datatypes::{Field, Schema, SchemaRef};
use nutkin::{Batch, DataStream, Halt, Record, StreamEnvironment, Timestamp};
use nutkin_runtime::{Operator, Output};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::environment::planning;
use crate::error::{Result, failure, invalid, message};
use crate::job::build;
use crate::lower::{Env, Relation, Stream};
use crate::records::{Layout, from_rows};
use crate::rows::{Changes, RowKind};
use crate::tables::{Connector, Table};
use crate::values::MILLIS;
use crate::{Error, SqlStatement, TableEnvironment};

/// # Streams
///
/// ```
/// use nutkin_sql::TableEnvironment;
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Order { product: String, amount: u32 }
///
/// let env = nutkin::StreamEnvironment::new();
/// let mut tables = TableEnvironment::of(&env);
/// tables.create_view("orders", env.from_elements([3, 30]).map(|amount| Order { product: "tea".into(), amount }))?;
///
/// let large = tables.to_stream::<(String, u32)>("SELECT UPPER(product), amount FROM orders WHERE amount > 10")?;
/// assert_eq!(large.execute_and_collect()?, [("TEA".to_owned(), 30)]);
/// # Ok::<(), nutkin_sql::Error>(())
/// ```
impl TableEnvironment {
    /// An environment whose jobs are those of `env`, with its settings and with whatever else has been added to it.
    pub fn of(env: &StreamEnvironment) -> Self {
        let mut tables = Self::new();
        (tables.host, tables.settings.has_host) = (Some(env.share()), true);
        tables
    }

    /// Makes a stream of structs or tuples a table, for the job that `env` is building.
    pub fn create_view<T: Record + Serialize + DeserializeOwned>(
        &mut self,
        name: &str,
        stream: DataStream<T>,
    ) -> Result<(), Error> {
        self.add_stream(name, stream, None)
    }

    /// Like [`create_view`](Self::create_view), with the records' timestamps as a further column, of event time.
    pub fn create_timed_view<T: Record + Serialize + DeserializeOwned>(
        &mut self,
        name: &str,
        stream: DataStream<T>,
        time_column: &str,
    ) -> Result<(), Error> {
        self.add_stream(name, stream, Some(time_column))
    }

    /// The rows of a query that does not update them. A struct takes columns by name, and a tuple by position.
    pub fn to_stream<T: Record + DeserializeOwned>(
        &self,
        query: &str,
    ) -> Result<DataStream<T>, Error> {
        self.stream_of(query, false, |_, row| row)
    }

    /// The changelog of any query.
    pub fn to_changelog_stream<T: Record + DeserializeOwned>(
        &self,
        query: &str,
    ) -> Result<DataStream<(RowKind, T)>, Error> {
        self.stream_of(query, true, |kind, row| (kind, row))
    }

    fn host(&self) -> Result<&StreamEnvironment, Error> {
        self.host.as_ref().ok_or_else(|| {
            Error::Invalid(
                "streams need tables that are made with `TableEnvironment::of(&env)`".to_owned(),
            )
        })
    }

    fn add_stream<T: Record + Serialize + DeserializeOwned>(
        &mut self,
        name: &str,
        stream: DataStream<T>,
        time: Option<&str>,
    ) -> Result<(), Error> {
        self.host()?;
        let add = || {
            let layout = Arc::new(Layout::of::<T>()?);
            let fields = layout
                .schema
                .fields()
                .iter()
                .cloned()
                .chain(time.map(|it| Arc::new(Field::new(it, MILLIS, true))));
            let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
            let target = Arc::clone(&schema);
            let rows = stream.with_timestamps().add_operator("To Arrow", move || {
                ToArrow(Arc::clone(&layout), Arc::clone(&target), PhantomData)
            });
            let mut table = Table::new(name, &schema, Connector::Stream(rows.into()));
            table.watermark = time.map(|it| {
                (
                    schema.fields().len() - 1,
                    datafusion_expr::Expr::Column(datafusion_common::Column::from_name(it)),
                )
            });
            self.catalog.add(table, false)
        };
        add().map_err(|error| Error::Invalid(message(&error)))
    }

    fn stream_of<T: DeserializeOwned + 'static, U: Record>(
        &self,
        query: &str,
        may_update: bool,
        make: fn(RowKind, T) -> U,
    ) -> Result<DataStream<U>, Error> {
        let env = Env::Streaming { env: self.host()?.share(), is_trial: false };
        let [statement] = &SqlStatement::split(query)?[..] else {
            return Err(Error::Invalid("a stream is made of one query".to_owned()));
        };
        planning(statement.start(), || {
            let parts = self.plan(statement.parse()?)?;
            let trial = Env::Streaming { env: StreamEnvironment::new(), is_trial: true };
            match build(&parts, &trial, &self.settings)? {
                None => {
                    return Err(invalid("a stream is made of a query, and not of an INSERT").into());
                }
                Some(it) if it.facts.updates && !may_update => {
                    return Err(invalid(
                        "the query updates its rows\nhelp: call `to_changelog_stream`",
                    )
                    .into());
                }
                Some(_) => {}
            }
            let Relation { stream, facts } =
                build(&parts, &env, &self.settings)?.expect("the trial was a query");
            let time = facts.event_time()?;
            let records = stream.by_batch("From Arrow", move |changes, out| {
                let times = time
                    .as_ref()
                    .map(|it| crate::values::integers(&it.evaluate(&changes.batch)?))
                    .transpose()?;
                from_rows(&changes.batch).map_err(invalid)?.into_iter().enumerate().try_for_each(
                    |(row, record)| {
                        out.stamp(times.as_ref().map_or(Timestamp::MIN, |it| it.value(row)));
                        out.emit(make(changes.kind(row), record))
                    },
                )
            });
            let Stream::Streaming(records) = records else {
                unreachable!("the host is a streaming environment")
            };
            Ok(records)
        })
    }
}

struct ToArrow<T>(Arc<Layout>, SchemaRef, PhantomData<fn(T)>);

impl<T: Record + Serialize> Operator<(T, Option<Timestamp>)> for ToArrow<T> {
    type Out = Changes;

    fn process(
        &mut self,
        batch: &mut Batch<(T, Option<Timestamp>)>,
        out: &mut Output<Changes>,
    ) -> Result<(), Halt> {
        let (records, times): (Vec<_>, Vec<_>) = batch.take_all().unzip();
        let mut columns = self.0.to_columns(&records).map_err(failure)?;
        if columns.len() < self.1.fields().len() {
            if times.contains(&None) {
                return Err(failure(invalid(
                    "a record has no timestamp\nhelp: call `assign_timestamps` on the stream",
                ))
                .into());
            }
            columns.push(Arc::new(TimestampMillisecondArray::from(times)));
        }
        out.emit(Changes::new(&self.1, columns, records.len(), Vec::new()).map_err(failure)?)
    }
}
