//! The markers that tell the kinds of environments and flows apart.

use std::sync::Arc;

/// The kind of a [`Flow`](crate::Flow).
pub trait Kind: 'static {
    /// The kind of what its operators emit.
    type Plain: Mode;
}

/// Streaming or batch: the kind of an [`Environment`](crate::Environment), and of its plain flows.
pub trait Mode: Kind<Plain = Self> + Copy + Default {
    /// Whether the optimizer may reorder work, because every input ends.
    const IS_BATCH: bool;
}

/// The kind of a [`DataStream`](crate::DataStream) and of its environment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Streaming;

/// The kind of a [`DataSet`](crate::DataSet) and of its environment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bounded;

/// The kind of a [`KeyedStream`](crate::KeyedStream).
pub struct Keyed<S>(pub(crate) Arc<S>);

impl Kind for Streaming {
    type Plain = Self;
}

impl Kind for Bounded {
    type Plain = Self;
}

impl<S: 'static> Kind for Keyed<S> {
    type Plain = Streaming;
}

impl Mode for Streaming {
    const IS_BATCH: bool = false;
}

impl Mode for Bounded {
    const IS_BATCH: bool = true;
}

impl<S> Clone for Keyed<S> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}
