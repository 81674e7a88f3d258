//! A temporary file of blocks of records. It has no name, so the system removes it when it is
//! closed, even if the process is killed.

use std::any::type_name;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Budget;
use crate::{BoxError, Context, State};

/// A merge holds a block of each run, so blocks are small, both on disk and in memory.
const BLOCK_BYTES: usize = 32 << 10;

pub(super) struct SpillFile {
    file: Mutex<File>,
    folder: PathBuf,
    budget: Arc<Budget>,
}

/// Where some records lie in a [`SpillFile`].
#[derive(Clone, Copy)]
pub(super) struct Block {
    offset: u64,
    bytes: usize,
    records: usize,
}

impl SpillFile {
    pub(super) fn create(context: &Context) -> Result<Arc<Self>, BoxError> {
        let folder = context.config().spill_folder.clone().unwrap_or_else(std::env::temp_dir);
        let file = tempfile::tempfile_in(&folder).map_err(|error| failed(&folder, &error))?;
        Ok(Arc::new(Self {
            file: Mutex::new(file),
            folder,
            budget: Arc::clone(&context.job.budget),
        }))
    }

    /// Appends `records`, and adds the blocks that they fill to `blocks`.
    pub(super) fn write<T: State>(
        &self,
        records: impl Iterator<Item = T>,
        blocks: &mut Vec<Block>,
    ) -> Result<(), BoxError> {
        let (mut bytes, mut count) = (Vec::new(), 0);
        for record in records {
            bytes = postcard::to_extend(&record, bytes).map_err(not_storable::<T>)?;
            count += 1;
            if bytes.len().max(count * size_of::<T>()) >= BLOCK_BYTES {
                blocks.push(self.append(&bytes, std::mem::take(&mut count))?);
                bytes.clear();
            }
        }
        blocks.extend((count > 0).then(|| self.append(&bytes, count)).transpose()?);
        Ok(())
    }

    fn append(&self, bytes: &[u8], records: usize) -> Result<Block, BoxError> {
        let mut file = self.file.lock();
        let appended =
            file.seek(SeekFrom::End(0)).and_then(|offset| file.write_all(bytes).map(|()| offset));
        self.budget.count_spilled(bytes.len());
        Ok(Block {
            offset: appended.map_err(|error| failed(&self.folder, &error))?,
            bytes: bytes.len(),
            records,
        })
    }

    pub(super) fn read<T: State>(&self, block: Block) -> Result<Vec<T>, BoxError> {
        let (mut bytes, mut file) = (vec![0; block.bytes], self.file.lock());
        let read =
            file.seek(SeekFrom::Start(block.offset)).and_then(|_| file.read_exact(&mut bytes));
        drop(file);
        read.map_err(|error| failed(&self.folder, &error))?;
        let (mut reader, mut records) =
            (postcard::Deserializer::from_bytes(&bytes), Vec::with_capacity(block.records));
        for _ in 0..block.records {
            records.push(T::deserialize(&mut reader).map_err(not_storable::<T>)?);
        }
        match reader.finalize() {
            Ok([]) => Ok(records),
            _ => Err(not_storable::<T>(postcard::Error::DeserializeBadEncoding)),
        }
    }
}

fn failed(folder: &std::path::Path, error: &io::Error) -> BoxError {
    let message = format!(
        "cannot spill records to {}: {error}\nhelp: free some space, or change `with_spill_folder` or `with_memory_budget`",
        folder.display()
    );
    io::Error::new(error.kind(), message).into()
}

fn not_storable<T>(error: postcard::Error) -> BoxError {
    let help = "it must read back without field names, so no serde `flatten`, `untagged` or `skip_serializing_if`";
    format!("cannot spill a `{}`: {error}\nhelp: {help}", type_name::<T>()).into()
}
