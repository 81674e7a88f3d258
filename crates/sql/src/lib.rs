//! Flink SQL on nutkin, in the calling process.
//!
//! ```
//! let mut tables = nutkin_sql::TableEnvironment::new();
//! let result = tables.execute_sql("SELECT word, COUNT(*) FROM (VALUES ('to'), ('be'), ('to')) AS t(word) GROUP BY word")?;
//! assert_eq!(result.collect::<(String, i64)>()?, [("be".to_owned(), 1), ("to".to_owned(), 2)]);
//! # Ok::<(), nutkin_sql::Error>(())
//! ```
//!
//! A statement is parsed (`syntax`), planned and optimised by DataFusion (`planning`) with Flink's types and
//! `functions`, and turned into nutkin's own operators (`lower`). `docs/sql.md` is the manual.

mod catalog;
mod environment;
mod error;
mod functions;
mod job;
mod lower;
mod operators;
mod planning;
mod records;
mod results;
mod rows;
mod settings;
mod streams;
mod syntax;
mod tables;
mod values;

pub use environment::TableEnvironment;
pub use error::Error;
pub use results::{Rows, TableResult};
pub use rows::RowKind;
pub use syntax::SqlStatement;

/// The name of the counter in a job's metrics that has the rows of an operator whose records are batches.
pub const ROWS_IN: &str = "rows in";

/// Makes the Rust sample of the manual a doc test.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/sql.md")]
struct Manual;
