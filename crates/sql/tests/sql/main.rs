//! The promises of SQL.

mod explain;
mod flink;
mod modes;
mod refusals;
mod results;

use nutkin_sql::{Error, TableEnvironment, TableResult};

fn start(script: &str, parallelism: usize) -> Result<TableResult, Error> {
    let mut tables = TableEnvironment::new();
    tables.set("parallelism.default", &parallelism.to_string())?;
    tables.execute_sql(script)
}

/// The final rows, with `None` for NULL.
fn cells(result: TableResult) -> Result<Vec<Vec<Option<String>>>, Error> {
    let (columns, job) = (result.columns().len(), result.job().cloned());
    // A job that hangs is cancelled, which is an error.
    std::thread::spawn(move || {
        job.filter(|it| it.wait_timeout(nutkin_tests::TIMEOUT).is_none()).map(|it| it.cancel())
    });
    let mut all = Vec::new();
    for rows in result.rows() {
        let rows = rows?;
        all.extend(
            (0..rows.len()).map(|row| (0..columns).map(|column| rows.text(row, column)).collect()),
        );
    }
    Ok(all)
}
