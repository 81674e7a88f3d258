//! Shows a result.

use std::io;

use nutkin::BoxError;
use nutkin_sql::{Rows, TableResult};
use unicode_width::UnicodeWidthStr;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Output {
    /// The final rows, in columns
    #[default]
    Table,
    /// The final rows, under a header
    Csv,
    /// The final rows, as an object on each line
    Jsonl,
    /// Each change as it comes, as +I[..], -U[..], +U[..] or -D[..]
    Changelog,
}

/// A table's columns are as wide as this many rows need. Wider cells of later ones stick out.
const MEASURED_ROWS: usize = 1000;

type Write<'a> = &'a mut dyn FnMut(&str) -> io::Result<()>;

impl Output {
    pub fn show(self, result: TableResult, write: Write) -> Result<(), BoxError> {
        if result.columns().is_empty() {
            return Ok(result.wait().map(drop)?);
        }
        if let Some(plan) = result.plan().filter(|_| self != Self::Jsonl) {
            return Ok(write(plan).and_then(|()| write("\n"))?);
        }
        match self {
            Self::Changelog => {
                result.changelog().try_for_each(|rows| Ok(write(&rows?.to_string())?))
            }
            Self::Jsonl => result.rows().try_for_each(|rows| Ok(write(&rows?.to_json_lines())?)),
            Self::Csv => {
                write(&result.csv_header())?;
                result.rows().try_for_each(|rows| Ok(write(&rows?.to_csv())?))
            }
            Self::Table => table(result, write),
        }
    }
}

/// A control character would act on the terminal.
fn printable(text: &str) -> String {
    text.chars()
        .flat_map(|it| if it.is_control() { it.escape_default().collect() } else { vec![it] })
        .collect()
}

fn table(result: TableResult, write: Write) -> Result<(), BoxError> {
    let columns = result.columns();
    let is_number = |kind: &str| {
        ["TINYINT", "SMALLINT", "INT", "BIGINT", "FLOAT", "DOUBLE"].contains(&kind)
            || kind.starts_with("DECIMAL")
    };
    let cells = |rows: &Rows| {
        let row = |row| {
            Vec::from_iter((0..columns.len()).map(|column| {
                rows.text(row, column).map_or("NULL".to_owned(), |it| printable(&it))
            }))
        };
        Vec::from_iter((0..rows.len()).map(row))
    };
    let (start, mut batches, mut first) = (
        std::time::Instant::now(),
        result.rows(),
        vec![Vec::from_iter(columns.iter().map(|it| printable(&it.0)))],
    );
    // The rows of an endless query are shown as they come.
    while first.len() < MEASURED_ROWS
        && (first.len() == 1 || start.elapsed().as_millis() < 500)
        && let Some(rows) = batches.next()
    {
        first.extend(cells(&rows?));
    }
    let widths = Vec::from_iter(
        (0..columns.len())
            .map(|column| first.iter().map(|it| it[column].width()).max().unwrap_or(0)),
    );
    let rule =
        String::from_iter(widths.iter().map(|it| format!("+{}", "-".repeat(it + 2)))) + "+\n";
    let lines = |rows: &[Vec<String>]| {
        let cell = |((text, width), (_, kind)): ((&String, &usize), &(String, String))| match " "
            .repeat(width.saturating_sub(text.width()))
        {
            padding if is_number(kind) => format!("| {padding}{text} "),
            padding => format!("| {text}{padding} "),
        };
        String::from_iter(rows.iter().flat_map(|row| {
            row.iter().zip(&widths).zip(&columns).map(cell).chain(["|\n".to_owned()])
        }))
    };
    write(&format!("{rule}{}{rule}{}", lines(&first[..1]), lines(&first[1..])))?;
    let mut count = first.len() - 1;
    for rows in batches {
        let rows = cells(&rows?);
        count += rows.len();
        write(&lines(&rows))?;
    }
    Ok(write(&format!(
        "{}{count} row{}\n",
        if count > 0 { &rule } else { "" },
        if count == 1 { "" } else { "s" }
    ))?)
}
