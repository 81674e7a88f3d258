//! Moves records between threads.
//!
//! A [`ChannelSelector`] routes each record to one of a sender's [`Channels`], which gather
//! batches. The transport carries a batch to the receiver's inbox, and the empty buffer back.

mod alignment;
mod channels;
mod inbox;
mod partitioner;
mod selector;
mod selectors;
mod split;
mod transport;

pub use channels::Channels;
pub(crate) use inbox::{Inbox, first_sender};
pub use partitioner::Partitioner;
pub use selector::{ChannelSelector, ChannelSetup};
pub(crate) use transport::{Address, Mail, Outlet, mailbox};
