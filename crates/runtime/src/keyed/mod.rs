//! Keys, and the table in which keyed operators keep a value per key.

mod key;
mod prefetch;
mod table;

pub(crate) use key::routing_hash;
pub use key::{ByRef, ByValue, Key, KeySelector, OwnedKey, State};
pub(crate) use table::Table;
