//! Sources and sinks for nutkin, on the runtime's `Source` and `Sink` traits.

mod collect;
mod compression;
#[cfg(any(feature = "csv", feature = "parquet"))]
mod fields;
mod memory;
mod output;
#[cfg(feature = "parquet")]
mod parquet;
mod paths;
mod print;
mod sequence;
mod text;

pub use collect::{CollectSink, Committed};
pub use compression::Compression;
pub use memory::{Blocking, Elements, Generator, ParallelIter};
pub use output::{Destination, Writer, WriterSink};
#[cfg(feature = "parquet")]
pub use parquet::ParquetSource;
pub use print::Print;
#[cfg(feature = "json")]
pub use text::JsonLines;
#[cfg(feature = "csv")]
pub use text::{Csv, CsvInput};
pub use text::{Format, Line, Lines, TextInput, TextSource};

/// A subtask's part of `0..total`, when that is cut into equal parts in the order of the subtasks.
fn share_of(total: u64, context: &nutkin_runtime::Context) -> std::ops::Range<u64> {
    let (subtask, subtasks) = (context.subtask_index() as u128, context.parallelism() as u128);
    let bound = |subtask| (u128::from(total) * subtask / subtasks) as u64;
    bound(subtask)..bound(subtask + 1)
}
