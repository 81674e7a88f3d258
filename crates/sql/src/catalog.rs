//! The tables, views and functions that a script can name.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion_sql::sqlparser::ast::Ident;

use crate::error::{Result, at, invalid, unknown};
use crate::functions::Functions;
use crate::tables::{Connector, Table, table_of_file};

pub(crate) struct Catalog {
    pub(crate) tables: BTreeMap<String, Arc<Table>>,
    pub(crate) functions: Functions,
}

impl Catalog {
    pub(crate) fn new() -> Self {
        Self { tables: BTreeMap::new(), functions: Functions::built_in() }
    }

    pub(crate) fn table_or_file(&self, name: &str) -> Result<Arc<Table>> {
        match self.tables.get(name) {
            Some(table) => Ok(Arc::clone(table)),
            None => table_of_file(name)
                .unwrap_or_else(|| match std::path::Path::new(name).is_dir() && self.tables.is_empty() {
                    true => Err(invalid(format_args!("there is no table `{name}`\nhelp: for the files in that folder, write '{name}/*.csv' or the like"))),
                    false => Err(unknown("table", name, self.tables.keys())),
                })
                .map(Arc::new),
        }
    }

    pub(crate) fn table(&self, name: &Ident) -> Result<Arc<Table>> {
        self.table_or_file(&name.value).map_err(|error| at(name.span.start, error))
    }

    /// `print` and `blackhole` need no declaration, and then take any columns.
    pub(crate) fn sink(&self, name: &Ident) -> Result<Arc<Table>> {
        let connector = match (self.tables.get(&name.value), &*name.value) {
            (Some(table), _) => return Ok(Arc::clone(table)),
            (None, "print") => Connector::Print(String::new()),
            (None, "blackhole") => Connector::Blackhole,
            _ => {
                return Err(at(name.span.start, unknown("table", &name.value, self.tables.keys())));
            }
        };
        Ok(Arc::new(Table::new(&name.value, &arrow::datatypes::Schema::empty(), connector)))
    }

    pub(crate) fn add(&mut self, table: Table, if_new: bool) -> Result<()> {
        if self.tables.contains_key(&table.name) && !if_new {
            return Err(invalid(format_args!(
                "there is already a table or a view `{}`",
                table.name
            )));
        }
        self.tables.entry(table.name.clone()).or_insert_with(|| Arc::new(table));
        Ok(())
    }

    pub(crate) fn remove(&mut self, name: &Ident, is_view: bool, if_exists: bool) -> Result<()> {
        if self.names(is_view).any(|it| *it == name.value) {
            self.tables.remove(&name.value);
        } else if !if_exists {
            return Err(at(
                name.span.start,
                unknown(if is_view { "view" } else { "table" }, &name.value, self.names(is_view)),
            ));
        }
        Ok(())
    }

    pub(crate) fn names(&self, of_views: bool) -> impl Iterator<Item = &String> {
        let is_view =
            |it: &Table| matches!(it.connector, Connector::View(_) | Connector::Stream(_));
        self.tables.iter().filter(move |it| is_view(it.1) == of_views).map(|it| it.0)
    }
}
