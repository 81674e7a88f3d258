//! Checkpoints: taking them, storing them, and starting from one.
//!
//! The [`coordinator`] asks the sources for a barrier. As it passes, each operator writes its state into a
//! [`Snapshot`], whose sections go into one file of a [`format`], in a [`folder`]. A job that starts hands
//! them out again in [`restore`]. `docs/checkpoints.md` is the manual.

mod codec;
mod coordinator;
mod figures;
mod folder;
mod format;
mod keyed;
mod restore;
mod settings;
mod shape;
mod snapshot;
mod supervisor;

pub(crate) use codec::{pack, unpack};
pub(crate) use coordinator::Coordinator;
pub use figures::{Checkpoint, CheckpointMetrics};
pub(crate) use format::Kind;
pub(crate) use keyed::{EQUAL_KEYS, VALUES};
pub use settings::{Checkpoints, Restarts};
pub(crate) use shape::{Shape, shape_of};
pub use snapshot::Snapshot;
pub(crate) use snapshot::{Completion, Items, Read};
pub(crate) use supervisor::Supervisor;
