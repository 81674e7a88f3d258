//! Arrow batches as Parquet.

use std::io::BufWriter;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use nutkin_runtime::BoxError;
use parquet::arrow::ArrowWriter;

use super::files::{FileEncoder, FileFormat};
use super::parquet::{cause, close, codec, ending, new_writer};
use super::staging::StagedFile;
use crate::Compression;

impl FileFormat<RecordBatch> for SchemaRef {
    fn ending(
        &self,
        _: Option<Compression>,
        by_name: Option<Option<Compression>>,
    ) -> Result<String, String> {
        ending(by_name)
    }

    fn start(
        &self,
        file: StagedFile,
        compression: Option<Compression>,
    ) -> Result<Box<dyn FileEncoder<RecordBatch>>, BoxError> {
        Ok(Box::new(new_writer(file, self.fields(), codec(compression))?))
    }
}

impl FileEncoder<RecordBatch> for ArrowWriter<BufWriter<StagedFile>> {
    fn write(&mut self, batch: RecordBatch) -> Result<(), BoxError> {
        Self::write(self, &batch).map_err(cause)
    }

    fn bytes(&self) -> u64 {
        (self.bytes_written() + self.in_progress_size()) as u64
    }

    fn finish(self: Box<Self>) -> Result<(), BoxError> {
        close(*self)
    }
}
