//! Keys, and the table in which keyed operators keep a value per key.

mod entries;
mod hash;
mod key;
mod prefetch;
mod slots;
mod table;

pub(crate) use hash::routing_hash;
pub use key::{ByRef, ByValue, Data, Key, KeySelector, OwnedKey, State};
pub(crate) use prefetch::prefetch;
pub(crate) use table::{Probes, Table};
