//! Declared tables, and their connectors.

mod datagen;
mod decode;
mod encode;
mod files;
mod format;
mod infer;
#[cfg(feature = "kafka")]
mod kafka;
#[cfg(feature = "kafka")]
mod messages;
mod options;

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion_common::DFSchema;
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_expr::{Expr, LogicalPlan, TableScan, TableSource};
use datafusion_sql::sqlparser::ast::Ident;
pub(crate) use encode::Encoder;
pub(crate) use infer::table_of_file;
use nutkin::{DataStream, Destination};
pub(crate) use options::{Options, parse_bytes, parse_duration};
use parking_lot::Mutex;

use crate::error::{Result, at, invalid, unknown, unsupported};
use crate::lower::{Env, Stream, both};
use crate::planning::Planner;
use crate::rows::Changes;
use crate::syntax::{ColumnKind, MetadataKey, TableDefinition};
use crate::values::type_name;

pub(crate) struct Table {
    pub(crate) name: String,
    pub(crate) columns: Vec<Column>,
    /// The event-time column, and the watermark as an expression of stored columns.
    pub(crate) watermark: Option<(usize, Expr)>,
    pub(crate) connector: Connector,
    /// If it was declared.
    pub(crate) definition: Option<TableDefinition>,
}

pub(crate) struct Column {
    pub(crate) field: Field,
    /// As an expression of stored columns.
    pub(crate) computed: Option<Expr>,
    pub(crate) metadata: Option<MetadataKey>,
    /// What `DESCRIBE` shows as its key, its extras and its watermark.
    pub(crate) notes: [Option<String>; 3],
}

pub(crate) enum Connector {
    View(Box<LogicalPlan>),
    Files(files::Files),
    #[cfg(feature = "kafka")]
    Kafka(Box<kafka::Kafka>),
    Datagen(Arc<datagen::Datagen>),
    /// With what goes before each line.
    Print(String),
    Blackhole,
    /// Its watermarks come with it.
    Stream(Mutex<DataStream<Changes>>),
}

impl Column {
    pub(crate) fn stored(field: Field) -> Self {
        Self { field, computed: None, metadata: None, notes: Default::default() }
    }

    /// Whether `INSERT` gives it a value.
    pub(crate) fn is_written(&self) -> bool {
        self.computed.is_none() && !self.metadata.as_ref().is_some_and(|it| it.is_virtual)
    }
}

impl Table {
    pub(crate) fn new(name: &str, schema: &Schema, connector: Connector) -> Self {
        let columns = schema
            .fields()
            .iter()
            .map(|it| Column::stored(it.as_ref().clone().with_nullable(true)))
            .collect();
        Self { name: name.to_owned(), columns, watermark: None, connector, definition: None }
    }

    pub(crate) fn of(scan: &TableScan) -> &Self {
        (&*scan.source as &dyn Any).downcast_ref().expect("the catalog has only its own tables")
    }

    pub(crate) fn declare(
        name: &Ident,
        definition: TableDefinition,
        planner: &Planner,
    ) -> Result<Self> {
        let TableDefinition { columns: declared, watermark, primary_key, options } =
            definition.clone();
        let mut table = Self {
            name: name.value.clone(),
            columns: Vec::new(),
            watermark: None,
            connector: Connector::Blackhole,
            definition: Some(definition),
        };
        let mut formulas = Vec::new();
        for (name, kind) in declared {
            if table.position(&name).is_ok() {
                return Err(at(
                    name.span.start,
                    invalid(format_args!("the table has two columns `{}`", name.value)),
                ));
            }
            table.columns.push(match kind {
                ColumnKind::Stored { data_type, is_nullable, metadata } => Column {
                    notes: [None, metadata.as_ref().map(ToString::to_string), None],
                    metadata,
                    ..Column::stored(Field::new(name.value, data_type, is_nullable))
                },
                ColumnKind::Computed(expr) => {
                    let notes = [None, Some(format!("AS {expr}")), None];
                    formulas.push((table.columns.len(), name.span.start, *expr));
                    Column {
                        field: Field::new(name.value, DataType::Null, true),
                        computed: Some(Expr::default()),
                        metadata: None,
                        notes,
                    }
                }
            });
        }
        let stored = DFSchema::try_from(table.stored())?;
        for (index, place, expr) in formulas {
            let (value, column) = (
                planner.expr(expr, &stored).map_err(|error| at(place, error))?,
                &mut table.columns[index],
            );
            column.field.set_data_type(value.data_type);
            column.computed = Some(value.expr);
        }
        for name in &primary_key {
            let index = table.position(name)?;
            table.columns[index].notes[0] =
                Some(format!("PRI({})", itertools::join(&primary_key, ", ")));
            table.columns[index].field.set_nullable(false);
        }
        if let Some((name, expr)) = watermark {
            table
                .set_watermark(&name, expr, planner)
                .map_err(|error| at(name.span.start, error))?;
        }
        let mut options = Options::new(options, name.span.start)?;
        let connector = options.required("connector", |it| {
            Options::choice(it, &["filesystem", "kafka", "datagen", "print", "blackhole"])
        })?;
        if connector != "kafka" && table.columns.iter().any(|it| it.metadata.is_some()) {
            return Err(at(
                name.span.start,
                unsupported(format_args!("a METADATA column of `{connector}`")),
            ));
        }
        table.connector = match connector {
            #[cfg(feature = "kafka")]
            "kafka" => Connector::Kafka(Box::new(
                kafka::Kafka::new(&mut options, &table)
                    .map_err(|error| at(name.span.start, error))?,
            )),
            #[cfg(not(feature = "kafka"))]
            "kafka" => {
                return Err(invalid(
                    "this build lacks the connector `kafka`\nhelp: build with `--features kafka`",
                ));
            }
            "filesystem" => Connector::Files(files::Files::new(&mut options, &table.stored())?),
            "datagen" => {
                Connector::Datagen(Arc::new(datagen::Datagen::new(&mut options, &table.stored())?))
            }
            "print" => Connector::Print(
                options.text("print-identifier").map_or(String::new(), |it| it + "> "),
            ),
            _ => Connector::Blackhole,
        };
        options.finish().map(|()| table)
    }

    fn set_watermark(
        &mut self,
        name: &Ident,
        expr: datafusion_sql::sqlparser::ast::Expr,
        planner: &Planner,
    ) -> Result<()> {
        let index = self.position(name)?;
        self.columns[index].notes[2] = Some(expr.to_string());
        let watermark = planner.expr(expr, &DFSchema::try_from(self.schema())?)?;
        if let Some(wrong) = [self.columns[index].field.data_type(), &watermark.data_type]
            .into_iter()
            .find(|it| !matches!(it, DataType::Timestamp(..)))
        {
            return Err(invalid(format_args!(
                "event time and its watermark are TIMESTAMPs, and not {}",
                type_name(wrong)
            )));
        }
        let computed = |expr: &Expr| {
            self.columns
                .iter()
                .find(|it| expr.try_as_col().is_some_and(|column| column.name == *it.field.name()))?
                .computed
                .clone()
        };
        let inlined = watermark
            .to(&crate::values::MILLIS)?
            .transform_up(|it| Ok(computed(&it).map_or(Transformed::no(it), Transformed::yes)))?;
        self.watermark = Some((index, inlined.data));
        Ok(())
    }

    pub(crate) fn position(&self, name: &Ident) -> Result<usize> {
        let names = || self.columns.iter().map(|it| it.field.name());
        names()
            .position(|it| *it == name.value)
            .ok_or_else(|| at(name.span.start, unknown("column", &name.value, names())))
    }

    fn schema_of<'a>(columns: impl Iterator<Item = &'a Column>) -> SchemaRef {
        // Sources are not trusted to keep NOT NULL.
        Arc::new(Schema::new(Vec::from_iter(
            columns.map(|it| it.field.clone().with_nullable(true)),
        )))
    }

    /// The columns that its connector has.
    pub(crate) fn stored(&self) -> SchemaRef {
        Self::schema_of(self.columns.iter().filter(|it| it.computed.is_none()))
    }

    /// The columns that `INSERT` gives values.
    pub(crate) fn written(&self) -> SchemaRef {
        Self::schema_of(self.columns.iter().filter(|it| it.is_written()))
    }

    /// A guess of its rows.
    pub(crate) fn rows(&self) -> Option<u64> {
        match &self.connector {
            Connector::Files(files) => files.rows(),
            Connector::Datagen(datagen) => datagen.count,
            _ => None,
        }
    }

    /// Reads these stored columns.
    pub(crate) fn read(&self, env: &Env, columns: &[usize]) -> Result<Stream<Changes>> {
        let wanted = Arc::new(self.stored().project(columns)?);
        match (&self.connector, env) {
            (Connector::Files(files), _) => {
                files.read(env, &self.name, (self.stored(), columns.to_vec()))
            }
            #[cfg(feature = "kafka")]
            (Connector::Kafka(kafka), _) => kafka.read(env, &self.name, wanted),
            (Connector::Datagen(datagen), _) => {
                datagen.read(env, &self.name, (wanted, columns.to_vec()))
            }
            (Connector::Stream(stream), Env::Streaming { is_trial, .. }) => {
                let (columns, stream) = (
                    columns.to_vec(),
                    if *is_trial {
                        env.stand_in(self.watermark.is_some())
                    } else {
                        Stream::Streaming(stream.lock().clone())
                    },
                );
                Ok(stream.by_batch("Columns", move |it, out| {
                    out.emit(Changes { batch: it.batch.project(&columns)?, ..it })
                }))
            }
            _ => Err(invalid(format_args!(
                "`{}` cannot be read{}",
                self.name,
                if let Connector::Stream(_) = self.connector {
                    " in batch mode"
                } else {
                    ": it is only a sink"
                }
            ))),
        }
    }

    /// Whether it takes rows away again.
    pub(crate) fn takes_updates(&self) -> bool {
        matches!(self.connector, Connector::Print(_) | Connector::Blackhole)
    }

    /// The rows have `schema`.
    pub(crate) fn write(
        &self,
        rows: Stream<Changes>,
        schema: SchemaRef,
        overwrites: bool,
    ) -> Result<()> {
        let sink = match &self.connector {
            Connector::Files(files) => files.write(rows, schema, overwrites)?,
            #[cfg(feature = "kafka")]
            Connector::Kafka(kafka) if !overwrites => kafka.write(rows, &schema)?,
            Connector::Print(prefix) if !overwrites => {
                let lines = Encoder::Print(prefix.clone()).lines(rows);
                both!(lines, it => it.write_lines(Destination::stdout()))
            }
            Connector::Blackhole if !overwrites => both!(rows, it => it.for_each(drop)),
            _ => {
                return Err(invalid(format_args!(
                    "`{}` cannot be {}",
                    self.name,
                    if overwrites { "overwritten" } else { "written to" }
                )));
            }
        };
        _ = sink.name(&self.name).in_order();
        Ok(())
    }
}

impl TableSource for Table {
    fn schema(&self) -> SchemaRef {
        Self::schema_of(self.columns.iter())
    }

    fn get_logical_plan(&self) -> Option<Cow<'_, LogicalPlan>> {
        if let Connector::View(plan) = &self.connector { Some(Cow::Borrowed(plan)) } else { None }
    }
}
