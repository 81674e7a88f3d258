//! Keys, and the table in which keyed operators keep a value per key.

mod entries;
mod hash;
mod key;
mod prefetch;
mod rows;
mod slots;
mod small_map;
mod table;

pub(crate) use entries::Entries;
pub(crate) use hash::{KeyHasher, routing_hash};
pub use key::{ByRef, ByValue, Data, Key, KeySelector, OwnedKey, State};
pub(crate) use prefetch::prefetch;
pub(crate) use rows::{Probes, Rows};
pub(crate) use small_map::SmallMap;
pub(crate) use table::Table;
