//! A list of records that moves to disk when it outgrows its share of the budget.

use std::sync::Arc;
use std::vec;

use super::spill_file::{Block, SpillFile};
use super::{Reservation, heap_bytes};
use crate::{Batch, BoxError, Context, State};

/// How many records a reader copies at a time from a spool that others read too.
const COPIED_RECORDS: usize = 1024;

/// The records on disk come before those in memory.
pub(crate) struct Spool<T> {
    pub(super) file: Option<Arc<SpillFile>>,
    pub(super) blocks: Vec<Block>,
    pub(super) chunks: Vec<Vec<T>>,
    pub(super) reservation: Reservation,
}

impl<T: State> Spool<T> {
    pub(crate) fn new(context: &Context) -> Self {
        Self {
            file: None,
            blocks: Vec::new(),
            chunks: Vec::new(),
            reservation: Reservation::new(context),
        }
    }

    /// Takes the records out of `batch`.
    pub(crate) fn push(&mut self, batch: &mut Batch<T>, context: &Context) -> Result<(), BoxError> {
        if !self.hold(batch) {
            let file = self.file.take().map_or_else(|| SpillFile::create(context), Ok)?;
            self.file.insert(file).write(self.chunks.drain(..).flatten(), &mut self.blocks)?;
            self.reservation.hold(0);
        }
        Ok(())
    }

    /// Takes the records into memory, and says whether they may stay there. A full batch keeps its
    /// buffer, and is not copied.
    pub(super) fn hold(&mut self, batch: &mut Batch<T>) -> bool {
        let records = &mut batch.records;
        let chunk = match records.len() >= records.capacity() / 8 * 7 {
            true => std::mem::replace(records, Vec::with_capacity(records.capacity())),
            false => Vec::from_iter(batch.drain().into_records()),
        };
        let bytes = size_of::<Vec<T>>() + chunk.capacity() * size_of::<T>() + heap_bytes(&chunk);
        self.chunks.push(chunk);
        self.reservation.hold(self.reservation.bytes() + bytes)
    }

    /// Reads the records, and frees their memory as it goes.
    pub(crate) fn into_reader(self, context: &Context) -> Reader<T> {
        let Self { file, blocks, chunks, mut reservation } = self;
        let per_chunk = reservation.bytes() / chunks.len().max(1);
        let mut held = 0;
        let in_memory = chunks.into_iter().inspect(move |_| {
            reservation.hold(reservation.bytes() - std::mem::replace(&mut held, per_chunk));
        });
        Reader::new(file, blocks, in_memory, context)
    }

    /// Moves the records out if nothing else holds the spool, and copies them otherwise.
    pub(crate) fn reader(self: Arc<Self>, context: &Context) -> Reader<T>
    where
        T: Clone,
    {
        let spool = match Arc::try_unwrap(self) {
            Ok(spool) => return spool.into_reader(context),
            Err(shared) => shared,
        };
        let (file, blocks) = (spool.file.clone(), spool.blocks.clone());
        let copies = (0..spool.chunks.len()).flat_map(move |index| {
            let spool = Arc::clone(&spool);
            (0..spool.chunks[index].len()).step_by(COPIED_RECORDS).map(move |start| {
                let rest = &spool.chunks[index][start..];
                rest[..rest.len().min(COPIED_RECORDS)].to_vec()
            })
        });
        Reader::new(file, blocks, copies, context)
    }
}

/// The records of a [`Spool`], in order.
///
/// If the disk fails, it fails the job and ends early, as it does when the job stops for any other
/// reason. By then no output accepts a record, so nothing comes of the part that was read.
pub(crate) struct Reader<T> {
    current: vec::IntoIter<T>,
    chunks: Box<dyn Iterator<Item = Vec<T>>>,
}

impl<T: State> Reader<T> {
    fn new(
        file: Option<Arc<SpillFile>>,
        blocks: Vec<Block>,
        in_memory: impl Iterator<Item = Vec<T>> + 'static,
        context: &Context,
    ) -> Self {
        let (reporter, context) = (context.clone(), context.clone());
        let on_disk = blocks.into_iter().map_while(move |block| {
            reporter.guard(|| Ok(file.as_ref().expect("blocks have a file").read(block)?)).ok()
        });
        let chunks = on_disk.chain(in_memory).take_while(move |_| !context.is_stopping());
        Self { current: Vec::new().into_iter(), chunks: Box::new(chunks.fuse()) }
    }

    /// Adds up to `room` records to an empty batch, and none only at the end.
    pub(crate) fn fill(&mut self, batch: &mut Batch<T>, room: usize) {
        while self.current.len() == 0 {
            match self.chunks.next() {
                Some(chunk) if (1..=room).contains(&chunk.len()) => return batch.records = chunk,
                Some(chunk) => self.current = chunk.into_iter(),
                None => return,
            }
        }
        batch.extend(self.current.by_ref().take(room));
    }
}

impl<T> Iterator for Reader<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        while self.current.len() == 0 {
            self.current = self.chunks.next()?.into_iter();
        }
        self.current.next()
    }
}
