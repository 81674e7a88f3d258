//! Sources and sinks for nutkin, on the runtime's `Source` and `Sink` traits.

mod collect;
mod compression;
#[cfg(any(feature = "csv", feature = "parquet"))]
mod fields;
mod generator;
#[cfg(feature = "kafka")]
mod kafka;
mod memory;
mod output;
#[cfg(feature = "parquet")]
mod parquet;
mod paths;
mod print;
mod resume;
mod sequence;
mod shares;
mod text;

pub use collect::{CollectSink, Committed};
pub use compression::Compression;
pub use generator::Generator;
#[cfg(feature = "kafka")]
pub use kafka::{
    KafkaInput, KafkaMessage, KafkaOutput, KafkaRecord, KafkaSink, KafkaSource, KafkaStart,
};
pub use memory::{Blocking, Elements, ParallelIter};
#[cfg(feature = "csv")]
pub use output::CsvLines;
pub use output::foreign_file;
pub use output::{Destination, Writer};
#[cfg(feature = "parquet")]
pub use parquet::{Batches, ParquetSource, Typed, parquet_schema};
pub use print::Print;
#[cfg(feature = "json")]
pub use text::JsonLines;
pub use text::{Columns, Format, Line, Lines, LinesInColumns, TextInput, TextSource};
#[cfg(feature = "csv")]
pub use text::{Csv, CsvColumns, CsvInput, Grid, csv_header};
