//! What can be a key or state, and how a record gives its key.

use std::hash::Hash;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// What an operator can keep between records: anything that serde can write and read back.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be kept as state",
    note = "state owns its data, and derives `serde::Serialize` and `serde::Deserialize`"
)]
pub trait State: Serialize + DeserializeOwned + Send + 'static {}

impl<S: Serialize + DeserializeOwned + Send + 'static> State for S {}

/// A record that a batch job can share between subtasks and write to disk, as the inputs of joins,
/// sorts and iterations may have to be.
///
/// It is written with [postcard](https://docs.rs/postcard), so it must read back without field names:
/// no `#[serde(flatten)]`, `untagged` or `skip_serializing_if`.
pub trait Data: State + Clone + Sync {}

impl<T: State + Clone + Sync> Data for T {}

/// What records can be grouped by: a hashable type whose owned form is [`State`], such as `u64`,
/// `str`, `String` or a tuple of keys.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a key",
    note = "a key derives `Clone`, `Hash`, `Eq`, `serde::Serialize` and `serde::Deserialize`",
    note = "to key by a `&str` or a field of the record, use `key_by_ref`"
)]
pub trait Key: Hash + Eq + ToOwned<Owned: State + Clone + Hash + Eq> + 'static {}

impl<K: ?Sized + Hash + Eq + ToOwned<Owned: State + Clone + Hash + Eq> + 'static> Key for K {}

/// The form in which the keys that `S` takes from `T` are kept and emitted: `String` for `str`.
pub type OwnedKey<T, S> = <<S as KeySelector<T>>::Key as ToOwned>::Owned;

/// Gives the key of a record. `key_by` and `key_by_ref` make one from a closure.
///
/// It is asked more than once for a record, and must give an equal key each time.
pub trait KeySelector<T>: Send + Sync + 'static {
    /// The type of the key.
    type Key: ?Sized + Key;

    /// Lends the key of `record` to `then`.
    fn with_key<R>(&self, record: &T, then: impl FnOnce(&Self::Key) -> R) -> R;
}

/// A function that computes a key.
pub struct ByValue<F>(pub F);

impl<T, K: Key, F: Fn(&T) -> K + Send + Sync + 'static> KeySelector<T> for ByValue<F> {
    type Key = K;

    #[inline(always)]
    fn with_key<R>(&self, record: &T, then: impl FnOnce(&K) -> R) -> R {
        then(&self.0(record))
    }
}

/// A function that borrows a key from the record.
pub struct ByRef<F>(pub F);

impl<T, K: ?Sized + Key, F: Fn(&T) -> &K + Send + Sync + 'static> KeySelector<T> for ByRef<F> {
    type Key = K;

    #[inline(always)]
    fn with_key<R>(&self, record: &T, then: impl FnOnce(&K) -> R) -> R {
        then(self.0(record))
    }
}
