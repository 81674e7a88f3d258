//! Items as MessagePack with field names, which any serde type reads back, and a changed one can.
//!
//! Types take their human-readable forms, because serde reads only those inside tagged enums and flattened fields.

use rmp_serde::{Deserializer, Serializer};
use serde::Serialize;

use super::format::Chunk;
use crate::{BoxError, State};

/// A chunk is what one thread decodes at a time.
const CHUNK_BYTES: usize = 1 << 20;

pub(super) fn encode(items: impl Iterator<Item = impl Serialize>) -> Result<Vec<Chunk>, BoxError> {
    let (mut chunks, mut items, mut capacity) = (Vec::new(), items.peekable(), 0);
    while items.peek().is_some() {
        let (mut bytes, mut count) = (Vec::with_capacity(capacity), 0);
        while bytes.len() < CHUNK_BYTES
            && let Some(item) = items.next()
        {
            pack(&item, &mut bytes)?;
            count += 1;
        }
        chunks.push(Chunk { items: count, length: bytes.len(), bytes: bytes.into() });
        capacity = CHUNK_BYTES + CHUNK_BYTES / 8;
    }
    Ok(chunks)
}

pub(super) fn decode<S: State>(
    chunk: &Chunk,
    mut take: impl FnMut(S),
) -> Result<(), rmp_serde::decode::Error> {
    let mut input = Deserializer::from_read_ref(&chunk.bytes[..]).with_human_readable();
    (0..chunk.items).try_for_each(|_| S::deserialize(&mut input).map(&mut take))
}

#[inline(always)]
pub(crate) fn pack(value: &impl Serialize, out: &mut Vec<u8>) -> Result<(), BoxError> {
    Ok(value.serialize(&mut Serializer::new(out).with_struct_map().with_human_readable())?)
}

pub(crate) fn unpack<S: State>(bytes: &[u8]) -> Result<S, BoxError> {
    Ok(S::deserialize(&mut Deserializer::from_read_ref(bytes).with_human_readable())?)
}
