//! The file of a checkpoint. `docs/checkpoints.md` describes it, and every later release must read it.

use std::io::{self, Write};

use bytes::{Buf, Bytes};
use serde::{Deserialize, Serialize};

const MAGIC: &[u8; 8] = b"NUTKINCP";
const VERSION: u32 = 1;

/// All that a checkpoint holds.
#[derive(Serialize, Deserialize)]
pub(super) struct Contents {
    pub(super) number: u64,
    /// Random. A savepoint has that of its checkpoint.
    pub(super) id: u64,
    pub(super) origin: Option<Origin>,
    pub(super) sections: Vec<Section>,
}

/// The savepoint from which the history of a folder starts.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Origin {
    pub(super) id: u64,
    /// As the program gave it.
    pub(super) path: String,
}

/// One state of one subtask.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Section {
    pub(super) uid: String,
    /// What errors call the operator.
    pub(super) operator: String,
    pub(super) subtask: usize,
    pub(super) parallelism: usize,
    pub(super) name: String,
    pub(super) kind: Kind,
    /// The type of its items.
    pub(super) shape: String,
    /// What else gives the items their meaning, such as the size of windows.
    pub(super) settings: String,
    pub(super) chunks: Vec<Chunk>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    State,
    /// A job may go on without it: nothing is lost.
    Hint,
    /// What a sink commits once the checkpoint is complete.
    Transactions,
}

/// Whole items, one after another.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Chunk {
    pub(super) items: usize,
    pub(super) length: usize,
    /// They follow the index, each with its checksum.
    #[serde(skip)]
    pub(super) bytes: Bytes,
}

/// Empties the sections of transactions that have been committed.
pub(super) fn forget_transactions(sections: &mut [Section]) {
    let transactions = sections.iter_mut().filter(|it| it.kind == Kind::Transactions);
    transactions.for_each(|section| section.chunks.clear());
}

impl Contents {
    pub(super) fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let index = rmp_serde::to_vec_named(self).map_err(io::Error::other)?;
        let head =
            [&MAGIC[..], &VERSION.to_le_bytes(), &(index.len() as u64).to_le_bytes()].concat();
        let chunks = self.sections.iter().flat_map(|it| &it.chunks).map(|it| &it.bytes[..]);
        [&head[..], &index].into_iter().chain(chunks).try_for_each(|piece| {
            out.write_all(piece)?;
            out.write_all(&crc32fast::hash(piece).to_le_bytes())
        })
    }

    /// An error completes a sentence about the file.
    pub(super) fn read(file: Bytes) -> Result<Self, String> {
        if !file.starts_with(MAGIC) {
            return Err("is damaged, or is no checkpoint: it does not start like one".to_owned());
        }
        let mut pieces = Pieces { size: file.len(), rest: file };
        let mut head = pieces.next(MAGIC.len() + 4 + 8)?.slice(MAGIC.len()..);
        let (version, length) = (head.get_u32_le(), head.get_u64_le());
        if version != VERSION {
            return Err(format!(
                "has format {version}, and this release reads up to format {VERSION}"
            ));
        }
        let index = pieces.next(length.try_into().unwrap_or(usize::MAX))?;
        let mut contents: Self =
            rmp_serde::from_slice(&index).map_err(|error| format!("is damaged: {error}"))?;
        for chunk in contents.sections.iter_mut().flat_map(|it| &mut it.chunks) {
            chunk.bytes = pieces.next(chunk.length)?;
        }
        match pieces.rest.len() {
            0 => Ok(contents),
            extra => Err(format!("is damaged: it has {extra} bytes after its end")),
        }
    }
}

struct Pieces {
    rest: Bytes,
    size: usize,
}

impl Pieces {
    fn next(&mut self, length: usize) -> Result<Bytes, String> {
        let start = self.size - self.rest.len();
        if self.rest.len() < length.saturating_add(4) {
            return Err(format!("is damaged: it is cut short at {} bytes", self.size));
        }
        let piece = self.rest.split_to(length);
        if self.rest.get_u32_le() != crc32fast::hash(&piece) {
            return Err(format!(
                "is damaged: bytes {start} to {} fail their checksum",
                start + length
            ));
        }
        Ok(piece)
    }
}
