//! Items as MessagePack with field names, which any serde type reads back, and a changed one can.

use rmp_serde::{Deserializer, Serializer};
use serde::Serialize;

use super::format::Chunk;
use crate::{BoxError, State};

/// A chunk is what one thread decodes at a time.
const CHUNK_BYTES: usize = 1 << 20;

/// Encodes `items`, which are to be read as `S`.
pub(super) fn encode<S: State>(
    items: impl Iterator<Item = impl Serialize>,
) -> Result<Vec<Chunk>, BoxError> {
    let (mut chunks, mut items, mut capacity) = (Vec::new(), items.peekable(), 0);
    while items.peek().is_some() {
        let mut out = Serializer::new(Vec::with_capacity(capacity)).with_struct_map();
        let mut count = 0;
        while out.get_ref().len() < CHUNK_BYTES
            && let Some(item) = items.next()
        {
            item.serialize(&mut out)?;
            count += 1;
        }
        let bytes = out.into_inner();
        check_first::<S>(&bytes)?;
        chunks.push(Chunk { items: count, length: bytes.len(), bytes: bytes.into() });
        capacity = CHUNK_BYTES + CHUNK_BYTES / 8;
    }
    Ok(chunks)
}

pub(super) fn decode<S: State>(
    chunk: &Chunk,
    mut take: impl FnMut(S),
) -> Result<(), rmp_serde::decode::Error> {
    let mut input = Deserializer::from_read_ref(&chunk.bytes[..]);
    (0..chunk.items).try_for_each(|_| S::deserialize(&mut input).map(&mut take))
}

/// A type that writes what it cannot read would otherwise be found only after a crash.
pub(crate) fn check_first<S: State>(bytes: &[u8]) -> Result<(), BoxError> {
    unpack::<S>(bytes).map(drop).map_err(|error| format!("it does not read back: {error}").into())
}

/// Encodes one value, for an operator that does not know its type.
pub(crate) fn pack(value: &impl Serialize, out: &mut Vec<u8>) -> Result<(), BoxError> {
    Ok(rmp_serde::encode::write_named(out, value)?)
}

pub(crate) fn unpack<S: State>(bytes: &[u8]) -> Result<S, BoxError> {
    Ok(rmp_serde::from_slice(bytes)?)
}
