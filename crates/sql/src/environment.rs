//! Runs statements.

use std::fmt::{self, Write};

use arrow::datatypes::DataType;
use datafusion_expr::LogicalPlan;
use datafusion_sql::sqlparser::ast::Ident;
use datafusion_sql::sqlparser::tokenizer::Location;
use nutkin::{BoxError, StreamEnvironment};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::catalog::Catalog;
use crate::error::{Result, at, invalid, message, unknown};
use crate::job::{Planned, build, plan_query};
use crate::lower::{Env, arrow_schema, both};
use crate::planning::{AGGREGATES, Planner, WINDOW_FUNCTIONS};
use crate::results::PLAN;
use crate::settings::Settings;
use crate::syntax::{ColumnKind, Insert, Statement};
use crate::tables::{Connector, Table};
use crate::values::type_name;
use crate::{Error, ROWS_IN, SqlStatement, TableResult};

/// Plans recurse as deep as their statement is long. Only the part that is used takes memory.
const PLANNING_STACK_BYTES: usize = 256 << 20;

/// The functions that have a syntax of their own.
const SPECIAL_FORMS: [&str; 8] =
    ["CAST", "TRY_CAST", "EXTRACT", "JSON_ARRAY", "JSON_OBJECT", "OVERLAY", "POSITION", "TRIM"];

/// The tables, functions and settings of a script, and where it runs.
///
/// ```
/// let mut tables = nutkin_sql::TableEnvironment::new();
/// let result = tables.execute_sql("
///     CREATE TABLE numbers (n INT) WITH (
///         'connector' = 'datagen', 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '10'
///     );
///     SELECT n % 2 AS odd, SUM(n) FROM numbers GROUP BY n % 2 ORDER BY odd LIMIT 2
/// ")?;
/// assert_eq!(result.collect::<(i32, i64)>()?, [(0, 30), (1, 25)]);
/// # Ok::<(), nutkin_sql::Error>(())
/// ```
pub struct TableEnvironment {
    pub(crate) catalog: Catalog,
    pub(crate) settings: Settings,
    /// Whose streams the tables can be.
    pub(crate) host: Option<StreamEnvironment>,
    jobs: usize,
    skips_updates: bool,
}

/// What becomes of the jobs of statements.
#[derive(Clone, Copy)]
enum Jobs {
    Started,
    Explained { as_json: bool },
}

/// An error of planning, or of a job.
pub(crate) enum Fault {
    Sql(datafusion_common::DataFusionError),
    Other(Error),
}

impl From<datafusion_common::DataFusionError> for Fault {
    fn from(error: datafusion_common::DataFusionError) -> Self {
        Self::Sql(error)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

pub(crate) fn planning<T>(
    start: Location,
    work: impl FnOnce() -> Result<T, Fault>,
) -> Result<T, Error> {
    stacker::grow(PLANNING_STACK_BYTES, work).map_err(|fault| match fault {
        Fault::Sql(error) => Error::of(error, start),
        Fault::Other(error) => error,
    })
}

impl TableEnvironment {
    /// An environment without tables, in streaming mode.
    pub fn new() -> Self {
        Self {
            catalog: Catalog::new(),
            settings: Settings::default(),
            host: None,
            jobs: 0,
            skips_updates: false,
        }
    }

    /// Does what `SET 'key' = 'value'` does.
    ///
    /// ```
    /// let mut tables = nutkin_sql::TableEnvironment::new();
    /// tables.set("execution.runtime-mode", "batch")?;
    /// assert!(tables.set("parallelism.default", "many").is_err());
    /// # Ok::<(), nutkin_sql::Error>(())
    /// ```
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), Error> {
        self.settings.set(key, Some(value)).map_err(|error| Error::Invalid(message(&error)))
    }

    /// Lets a query that is started from now on leave out the updates that its next few rows would undo, which is
    /// faster. Its final rows are the same. What `INSERT` writes is not affected.
    pub fn skip_passing_updates(&mut self) {
        self.skips_updates = true;
    }

    /// Adds a scalar function, whose arguments are a tuple. A NULL for one that is no `Option` gives NULL.
    ///
    /// ```
    /// let mut tables = nutkin_sql::TableEnvironment::new();
    /// tables.create_function("initials", |(first, last): (String, String)| Ok(format!("{first:.1}{last:.1}")))?;
    /// assert_eq!(tables.execute_sql("SELECT initials('Ada', 'Lovelace')")?.collect::<(String,)>()?[0].0, "AL");
    /// # Ok::<(), nutkin_sql::Error>(())
    /// ```
    pub fn create_function<A: DeserializeOwned, R: Serialize + DeserializeOwned>(
        &mut self,
        name: &str,
        function: impl Fn(A) -> Result<R, BoxError> + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let name = name.to_uppercase();
        if self.function_names().any(|it| it == name) {
            return Err(Error::Invalid(format!("there is already a function `{name}`")));
        }
        let function = crate::functions::user_function(&name, function)
            .map_err(|error| Error::Invalid(message(&error)))?;
        self.catalog.functions.0.insert(name, function);
        Ok(())
    }

    /// Runs a script. Each statement but the last runs to its end, and the last one's job is started.
    pub fn execute_sql(&mut self, script: &str) -> Result<TableResult, Error> {
        let mut last = TableResult::of_job(None);
        for statement in SqlStatement::split(script)? {
            last.wait()?;
            last = self.execute(&statement)?;
        }
        Ok(last)
    }

    /// Starts one statement, and returns at once.
    ///
    /// ```
    /// let mut tables = nutkin_sql::TableEnvironment::new();
    /// for statement in nutkin_sql::SqlStatement::split("SELECT 1; SELECT 2")? {
    ///     assert_eq!(tables.execute(&statement)?.collect::<(i32,)>()?.len(), 1);
    /// }
    /// # Ok::<(), nutkin_sql::Error>(())
    /// ```
    pub fn execute(&mut self, statement: &SqlStatement) -> Result<TableResult, Error> {
        planning(statement.start(), || self.run(statement.parse()?, Jobs::Started))
    }

    /// The plans of a script's queries and `INSERT`s, none of which runs. Its other statements take effect.
    ///
    /// ```
    /// let plan = nutkin_sql::TableEnvironment::new().explain_sql("
    ///     CREATE TABLE orders (user_id INT) WITH ('connector' = 'datagen');
    ///     SELECT user_id, COUNT(*) FROM orders GROUP BY user_id
    /// ")?;
    /// assert!(plan.contains("ship_strategy : HASH[user_id]"));
    /// # Ok::<(), nutkin_sql::Error>(())
    /// ```
    pub fn explain_sql(&mut self, script: &str) -> Result<String, Error> {
        self.explain_all(script, false)
    }

    /// Like [`explain_sql`](Self::explain_sql), with only each job's graph, as Flink's JSON.
    pub fn explain_sql_as_json(&mut self, script: &str) -> Result<String, Error> {
        self.explain_all(script, true)
    }

    fn explain_all(&mut self, script: &str, as_json: bool) -> Result<String, Error> {
        let mut plans = String::new();
        for statement in SqlStatement::split(script)? {
            let result = planning(statement.start(), || {
                self.run(statement.parse()?, Jobs::Explained { as_json })
            })?;
            plans.extend(result.plan().into_iter().flat_map(|it| [it, "\n"]));
        }
        Ok(plans)
    }

    fn function_names(&self) -> impl Iterator<Item = &str> {
        self.catalog
            .functions
            .0
            .keys()
            .map(String::as_str)
            .filter(|it| !it.starts_with('$'))
            .chain(AGGREGATES)
            .chain(WINDOW_FUNCTIONS)
    }

    fn run(&mut self, statement: Statement, jobs: Jobs) -> Result<TableResult, Fault> {
        match statement {
            Statement::Query(_) | Statement::Inserts(_) => {
                return match jobs {
                    Jobs::Started => self.start(&self.plan(statement)?),
                    Jobs::Explained { as_json } => self.explain(statement, as_json, false),
                };
            }
            Statement::Explain { statement, as_json, is_analyzed } => {
                return match jobs {
                    Jobs::Started => self.explain(*statement, as_json, is_analyzed),
                    Jobs::Explained { .. } => self.run(*statement, jobs),
                };
            }
            Statement::Show(what) => {
                return Ok(self.show(&what.value).map_err(|error| at(what.span.start, error))?);
            }
            Statement::Describe(name) => {
                let table = self.catalog.table(&name)?;
                let rows = table.columns.iter().map(|it| {
                    let [key, extras, watermark] = it.notes.clone();
                    [
                        Some(it.field.name().clone()),
                        Some(type_name(it.field.data_type())),
                        Some(it.field.is_nullable().to_string()),
                        key,
                        extras,
                        watermark,
                    ]
                });
                return Ok(TableResult::of_text(
                    ["name", "type", "null", "key", "extras", "watermark"],
                    rows,
                )?);
            }
            Statement::CreateTable { name, if_new, mut definition, like, query } => {
                if let Some(like) = like {
                    let base = self.catalog.table(&like.table)?.definition.clone();
                    let base = base.ok_or_else(|| {
                        at(like.table.span.start, invalid("LIKE takes a declared table"))
                    })?;
                    *definition = like.apply(base, *definition)?;
                }
                if let Some(query) = &query {
                    definition.columns =
                        columns_of(&plan_query(&self.catalog, query.clone(), &[])?);
                }
                let table = Table::declare(&name, *definition, &Planner::new(&self.catalog))?;
                self.catalog.add(table, if_new).map_err(|error| at(name.span.start, error))?;
                if let Some(query) = query {
                    let insert =
                        Insert { table: name, columns: Vec::new(), overwrites: false, query };
                    return self.run(Statement::Inserts(vec![insert]), jobs);
                }
            }
            Statement::CreateView { name, if_new, columns, query } => {
                let plan = plan_query(
                    &self.catalog,
                    query,
                    &Vec::from_iter(columns.into_iter().map(|it| it.value)),
                )?;
                let view = Table::new(
                    &name.value,
                    &arrow_schema(plan.schema()),
                    Connector::View(Box::new(plan)),
                );
                self.catalog.add(view, if_new).map_err(|error| at(name.span.start, error))?;
            }
            Statement::Drop { name, is_view, if_exists } => {
                self.catalog.remove(&name, is_view, if_exists)?
            }
            Statement::Set(key, value) => self
                .settings
                .set(&key.value, Some(&value))
                .map_err(|error| at(key.span.start, error))?,
            Statement::Reset(Some(key)) => {
                self.settings.set(&key.value, None).map_err(|error| at(key.span.start, error))?
            }
            Statement::Reset(None) => self.settings.values.clear(),
        }
        Ok(TableResult::of_job(None))
    }

    fn show(&self, what: &str) -> Result<TableResult> {
        let list = |title, names: Vec<&str>| {
            TableResult::of_text([title], itertools::sorted(names).map(|it| [Some(it.to_owned())]))
        };
        match &*what.to_uppercase() {
            "TABLES" => {
                list("table name", self.catalog.tables.keys().map(String::as_str).collect())
            }
            "VIEWS" => list("view name", self.catalog.names(true).map(String::as_str).collect()),
            "FUNCTIONS" => {
                list("function name", self.function_names().chain(SPECIAL_FORMS).collect())
            }
            "CATALOGS" => list("catalog name", vec!["default_catalog"]),
            "DATABASES" => list("database name", vec!["default_database"]),
            "SETTINGS" => TableResult::of_text(
                ["key", "value"],
                self.settings
                    .values
                    .iter()
                    .map(|(key, value)| [Some((*key).to_owned()), Some(value.clone())]),
            ),
            _ => Err(unknown(
                "list",
                what,
                ["TABLES", "VIEWS", "FUNCTIONS", "CATALOGS", "DATABASES"],
            )),
        }
    }

    pub(crate) fn plan(&self, job: Statement) -> Result<Vec<Planned>> {
        let is_batch = self.settings.is_batch();
        match job {
            Statement::Query(query) => Ok(vec![Planned::query(&self.catalog, query, is_batch)?]),
            Statement::Inserts(inserts) => {
                inserts.into_iter().map(|it| Planned::insert(&self.catalog, it, is_batch)).collect()
            }
            _ => Err(invalid("this takes a query")),
        }
    }

    /// The job in an environment that never runs it.
    pub(crate) fn trial(&self, parts: &[Planned]) -> Result<Env> {
        let env = match &self.host {
            Some(host) => Env::Streaming {
                env: StreamEnvironment::new().with_parallelism(host.parallelism()),
                is_trial: true,
            },
            None => self.settings.environment(self.jobs)?,
        };
        build(parts, &env, &self.settings)?
            .into_iter()
            .for_each(|it| _ = both!(it.stream, it => it.output()));
        Ok(env)
    }

    fn start(&mut self, parts: &[Planned]) -> Result<TableResult, Fault> {
        let env = match &self.host {
            // A refusal must leave no operator behind in the host's job.
            Some(host) => {
                self.trial(parts).map(|_| Env::Streaming { env: host.share(), is_trial: false })?
            }
            None => self.settings.environment(self.jobs)?,
        };
        let settings = self.settings.combining_if(self.skips_updates && parts[0].sink.is_none());
        let rows = build(parts, &env, &settings)?
            .map(|it| (both!(it.stream, it => it.output()), it.facts));
        let result = TableResult {
            needs_all_input: env.is_batch()
                || parts.iter().any(|it| matches!(it.sink, Some((_, true)))),
            ..TableResult::of_job(Some(env.spawn(self.settings.job_name()).map_err(Error::Job)?))
        };
        self.jobs += 1;
        Ok(match rows {
            None => result,
            Some((output, facts)) => {
                let (schema, left) =
                    (arrow_schema(&facts.schema), parts[0].limit().unwrap_or(usize::MAX));
                TableResult {
                    schema,
                    output: Some(output),
                    updates: facts.updates,
                    order: facts.order,
                    left,
                    ..result
                }
            }
        })
    }

    fn explain(
        &mut self,
        job: Statement,
        as_json: bool,
        is_analyzed: bool,
    ) -> Result<TableResult, Fault> {
        let parts = self.plan(job)?;
        let (graph, mut text) = (self.trial(&parts)?.plan().map_err(Error::Job)?, String::new());
        for (title, is_optimized) in
            [("Abstract Syntax Tree", false), ("Optimized Logical Plan", true)]
                .into_iter()
                .filter(|_| !as_json)
        {
            _ = writeln!(text, "== {title} ==");
            for part in &parts {
                let indent = part
                    .sink
                    .as_ref()
                    .map_or("", |(table, _)| (writeln!(text, "Sink: {}", table.name), "  ").1);
                let plan = if is_optimized { &part.optimized } else { &part.written };
                plan.display_indent()
                    .to_string()
                    .lines()
                    .for_each(|line| _ = writeln!(text, "{indent}{line}"));
            }
            text.push('\n');
        }
        text += &if as_json { graph.to_json() } else { graph.to_text() };
        if is_analyzed && let Some(result) = self.start(&parts)?.wait()? {
            _ = writeln!(text, "\n== Run of {:.1?} ==", result.run_time);
            for operator in result
                .operators
                .iter()
                .filter(|it| it.records_in() > 0 || it.name.starts_with("Source"))
            {
                let (busy, rows) = (
                    operator.subtasks.iter().map(|it| it.busy).sum::<std::time::Duration>(),
                    operator.counter(ROWS_IN),
                );
                let input = if rows > 0 {
                    format!("{rows} rows")
                } else {
                    format!("{} records", operator.records_in())
                };
                _ = writeln!(text, "{}: {input} in, busy for {busy:.1?}", operator.name);
            }
        }
        Ok(TableResult::of_text([PLAN], [[Some(text)]])?)
    }
}

fn columns_of(query: &LogicalPlan) -> Vec<(Ident, ColumnKind)> {
    let column = |data_type: &DataType| ColumnKind::Stored {
        data_type: data_type.clone(),
        is_nullable: true,
        metadata: None,
    };
    query
        .schema()
        .fields()
        .iter()
        .map(|it| (Ident::new(it.name()), column(it.data_type())))
        .collect()
}

impl Default for TableEnvironment {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for TableEnvironment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TableEnvironment")
            .field("tables", &self.catalog.tables.keys())
            .finish_non_exhaustive()
    }
}
