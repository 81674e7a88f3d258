//! The operators of batch jobs. Each function here gives the blueprint for any role that the
//! optimizer may assign to a node of one operator, and the nodes of an operator share its handoffs.

mod buffer;
mod groups;
mod handoff;
mod iteration;
mod join;
mod join_table;
mod range;
mod sort;

use std::cmp::Ordering;

pub use buffer::{broadcast_set, buffer, pass_through};
pub use groups::Group;
pub use iteration::{Feedback, Solution};
pub use join::{co_group, join};
use nutkin_plan::Role;
pub use range::range_partition;
pub use sort::{group_reduce, sort_partition};

use crate::{Blueprint, Key, KeySelector};

/// Gives the blueprint of each node that one operator has become.
pub type ByRole = Box<dyn FnMut(Role) -> Blueprint + Send>;

/// A key of a batch job. It has an order, because what does not fit in memory is sorted.
pub trait OrderedKey: Key + Ord + ToOwned<Owned: Ord + Sync> {}

impl<K: ?Sized + Key + Ord + ToOwned<Owned: Ord + Sync>> OrderedKey for K {}

/// The order of two records' keys.
#[inline(always)]
pub fn compare_keys<T>(key: &impl KeySelector<T, Key: Ord>, a: &T, b: &T) -> Ordering {
    key.with_key(a, |a| key.with_key(b, |b| a.cmp(b)))
}
