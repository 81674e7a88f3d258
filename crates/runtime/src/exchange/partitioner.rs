//! The typed half of an edge, and the consumer that it builds for each sender.

use std::sync::Arc;

use nutkin_plan::{EdgeId, ShipStrategy};

use super::selectors::{ByFunction, ByKeyGroup, EveryChannel, FirstChannel, Random, RoundRobin};
use super::{ChannelSelector, ChannelSetup, Channels, Outlet};
use crate::chain::{AnyConsumer, Consumer, Signal};
use crate::error::catch_panic;
use crate::{Batch, Context, Halt, KeySelector, Record};

type Connect = dyn Fn(EdgeId, Outlet) -> Result<AnyConsumer, Halt> + Send + Sync;

/// Makes the [`ChannelSelector`] of an edge for each sending subtask.
#[derive(Clone)]
pub struct Partitioner(Arc<Connect>);

impl Partitioner {
    /// Whichever of FORWARD, REBALANCE, RESCALE, SHUFFLE and GLOBAL the graph gives the edge.
    pub fn standard<T: Record>() -> Self {
        Self::new::<T>(|| unreachable!("any other ship strategy has a partitioner of its own"))
    }

    /// BROADCAST.
    pub fn broadcast<T: Record + Clone>() -> Self {
        Self::new::<T>(|| Box::new(EveryChannel))
    }

    /// HASH.
    pub fn hash<T: Record>(key: Arc<impl KeySelector<T>>) -> Self {
        Self::new::<T>(move || Box::new(ByKeyGroup::new(Arc::clone(&key))))
    }

    /// CUSTOM, from a function of the record and the number of channels.
    pub fn function<T: Record>(
        function: impl Fn(&T, usize) -> usize + Send + Sync + 'static,
    ) -> Self {
        let function = Arc::new(function);
        Self::new::<T>(move || {
            Box::new(ByFunction { function: Arc::clone(&function), channels: 0 })
        })
    }

    /// CUSTOM, with a clone of `selector` for each sender.
    pub fn selector<T: Record>(selector: impl ChannelSelector<T> + Clone) -> Self {
        let selector = parking_lot::Mutex::new(selector);
        Self::new::<T>(move || Box::new(selector.lock().clone()))
    }

    /// The optimizer may give the edge a standard strategy, and then `make` is not needed.
    pub(crate) fn new<T: Record>(
        make: impl Fn() -> Box<dyn ChannelSelector<T>> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(move |edge, outlet| {
            let site = Site { context: outlet.context.clone(), edge };
            let graph = site.context.job.graph.stream_graph();
            let setup = ChannelSetup {
                channels: outlet.channels(),
                sender: site.context.subtask,
                max_parallelism: graph[graph[edge].to].key_groups.count(),
            };
            let selector = site.guard(|| {
                let mut selector: Box<dyn ChannelSelector<T>> = match graph[edge].ship {
                    ShipStrategy::Forward | ShipStrategy::Global => Box::new(FirstChannel),
                    ShipStrategy::Rebalance | ShipStrategy::Rescale => {
                        Box::new(RoundRobin::default())
                    }
                    ShipStrategy::Shuffle => Box::new(Random::new(edge.0 as u64)),
                    _ => make(),
                };
                selector.setup(&setup);
                Ok(selector)
            })?;
            Ok(AnyConsumer::new(Writer { selector, channels: Channels::new(outlet), site }))
        }))
    }

    pub(crate) fn connect(&self, edge: EdgeId, outlet: Outlet) -> Result<AnyConsumer, Halt> {
        self.0(edge, outlet)
    }
}

/// The end of a chain on an edge that leads to other threads.
struct Writer<T> {
    selector: Box<dyn ChannelSelector<T>>,
    channels: Channels<T>,
    site: Site,
}

impl<T: Record> Consumer<T> for Writer<T> {
    fn push(&mut self, batch: &mut Batch<T>) -> Result<(), Halt> {
        self.site.guard(|| {
            self.selector.route(batch, &mut self.channels)?;
            match batch.len() {
                0 => {
                    batch.clear();
                    Ok(())
                }
                left => Err(Halt::Failed(format!("left {left} records unrouted").into())),
            }
        })
    }

    fn room(&self) -> usize {
        self.channels.room()
    }

    fn signal(&mut self, signal: Signal) -> Result<(), Halt> {
        match signal {
            Signal::Flush | Signal::Pause => self.channels.flush(),
            Signal::Tick => Ok(()),
            Signal::Barrier => {
                self.channels.barrier();
                Ok(())
            }
            Signal::End | Signal::Suspend => self.channels.end(signal == Signal::Suspend),
            _ => self.channels.signal(signal),
        }
    }
}

/// A sending subtask and one of its edges.
struct Site {
    context: Context,
    edge: EdgeId,
}

impl Site {
    /// Runs a step of a selector. A failure names both ends of the edge.
    fn guard<R>(&self, step: impl FnOnce() -> Result<R, Halt>) -> Result<R, Halt> {
        catch_panic(step).map_err(|halt| self.report(halt))
    }

    #[cold]
    fn report(&self, halt: Halt) -> Halt {
        let Halt::Failed(cause) = halt else { return halt };
        let graph = self.context.job.graph.stream_graph();
        let (ship, receiver) = (graph[self.edge].ship, &graph[graph[self.edge].to].label);
        let cause = format!("its {ship} partitioner for `{receiver}` {cause}");
        self.context.report(Halt::Failed(cause.into()))
    }
}
