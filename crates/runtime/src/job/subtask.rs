//! One thread's work: wire a chain, then drive it until its input ends.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use crossbeam_channel::Receiver;
use nutkin_plan::{EdgeId, NodeId};

use super::{Activity, Job};
use crate::blueprint::Built;
use crate::chain::{AnyConsumer, Head, Signal};
use crate::exchange::{Address, Inbox, Mail, Outlet, first_sender, mailbox};
use crate::{Blueprint, BoxError, Context, Halt, Poll};

/// What every subtask needs to build its chain. It holds the users' functions, so it is dropped
/// with the last subtask and not kept in the [`Job`].
pub(super) struct Wiring {
    blueprints: Arc<[Blueprint]>,
    /// The inboxes of the subtasks of each chain that has inputs, by its head.
    addresses: HashMap<NodeId, Arc<[Address]>>,
}

impl Wiring {
    /// The job's subtasks, senders before their receivers.
    pub(super) fn subtasks(
        job: &Arc<Job>,
        blueprints: Arc<[Blueprint]>,
    ) -> impl Iterator<Item = Subtask> {
        let graph = job.graph.stream_graph();
        let (mut addresses, mut parts) = (HashMap::new(), Vec::new());
        for (position, vertex) in job.graph.vertices().iter().enumerate() {
            let head = vertex.head();
            let mut inboxes = Vec::new();
            for subtask in 0..vertex.parallelism {
                let doorbell = &job.workers[parts.len()].doorbell.waker;
                let reads_channels = graph.pipelined(graph.inputs(head)).next().is_some();
                let (address, mail) = reads_channels.then(|| mailbox(doorbell)).unzip();
                inboxes.extend(address);
                let superstep = usize::from(graph[head].in_loop.is_some());
                let (job, thread) = (Arc::clone(job), parts.len());
                let head = Context { job, node: head, subtask, superstep, thread };
                parts.push((head, position, mail));
            }
            addresses.insert(head, inboxes.into());
        }
        let wirings = std::iter::repeat_n(Arc::new(Self { blueprints, addresses }), parts.len());
        parts.into_iter().zip(wirings).map(|((head, vertex, mail), wiring)| Subtask {
            head,
            vertex,
            wiring,
            mail,
        })
    }
}

pub(super) struct Subtask {
    /// The context of the chain's first operator.
    head: Context,
    /// The position of the chain in the job graph.
    vertex: usize,
    wiring: Arc<Wiring>,
    mail: Option<Receiver<Mail>>,
}

impl Subtask {
    pub(super) fn run(self) {
        let Self { head, vertex, wiring, mail } = self;
        let (operator, index) = (head.operator_name(), head.subtask);
        let span = tracing::info_span!(parent: &head.job.span, "subtask", operator, index);
        head.turn_to(Activity::Busy(head.node), Instant::now());
        // Operators report their own failures; this guard catches a panic while they are dropped.
        let _ = span.in_scope(|| {
            head.guard(|| ChainBuilder { head: head.clone(), wiring }.run(vertex, mail))
        });
        head.turn_to(Activity::Absent, Instant::now());
        head.job.subtask_ended();
    }

    /// Ends the subtask without running it.
    pub(super) fn fail(self, cause: BoxError) {
        self.head.report(cause.into());
        self.run();
    }
}

fn drive(chain: &mut dyn Head, head: &Context) -> Result<(), Halt> {
    let mut unflushed_since = None;
    loop {
        head.check_running()?;
        if head.take_due_alarm() {
            chain.signal(Signal::Tick)?;
            unflushed_since.get_or_insert_with(Instant::now);
        }
        let flush = match (chain.step()?, unflushed_since) {
            (Poll::Finished, _) if chain.is_suspended() => {
                head.job.note_suspension();
                return head.pass_barrier(Signal::Suspend, |signal| chain.signal(signal));
            }
            (Poll::Finished, _) => {
                return head.pass_barrier(Signal::End, |signal| chain.signal(signal));
            }
            (Poll::More, _) => {
                let since: &Instant = unflushed_since.get_or_insert_with(Instant::now);
                (since.elapsed() >= head.config().flush_interval).then_some(Signal::Flush)
            }
            // Flushing may wait for credit and use up a ring, so the input is polled again after it.
            (Poll::Pending, Some(_)) => Some(Signal::Pause),
            (Poll::Pending, None) => {
                head.wait(Activity::Idle, head.time_to_alarm());
                None
            }
        };
        if let Some(flush) = flush {
            chain.signal(flush)?;
            unflushed_since = (flush == Signal::Flush).then(Instant::now);
        }
    }
}

struct ChainBuilder {
    head: Context,
    wiring: Arc<Wiring>,
}

impl ChainBuilder {
    /// Builds the chain and drives it: once, or in an iteration once per superstep.
    fn run(mut self, vertex: usize, mail: Option<Receiver<Mail>>) -> Result<(), Halt> {
        let job = Arc::clone(&self.head.job);
        let vertex = &job.graph.vertices()[vertex];
        loop {
            let superstep = self.head.superstep;
            self.wait_for(|| job.may_start(vertex, superstep).then_some(()))?;
            drive(&mut *self.build(mail.clone())?, &self.head)?;
            let Some(iteration) = self.head.stream_node().in_loop else { return Ok(()) };
            job.end_superstep(iteration);
            if !self.wait_for(|| job.goes_on(iteration, superstep))? {
                return Ok(());
            }
            self.head.superstep += 1;
        }
    }

    fn wait_for<R>(&self, ready: impl Fn() -> Option<R>) -> Result<R, Halt> {
        loop {
            self.head.check_running()?;
            match ready() {
                Some(result) => return Ok(result),
                None => self.head.wait(Activity::Idle, None),
            }
        }
    }

    fn build(&self, mail: Option<Receiver<Mail>>) -> Result<Box<dyn Head>, Halt> {
        let built = self.operator(self.head.node)?;
        if let Some(coordinator) = &self.head.job.coordinator {
            coordinator.opened(&self.head.job);
            self.wait_for(|| coordinator.is_open().then_some(()))?;
        }
        Ok(match (built, mail) {
            (Built::Source(source), None) => source,
            (Built::Operator(inlet), Some(mail)) => {
                Box::new(Inbox::open(mail, inlet, self.head.clone())?)
            }
            _ => unreachable!("a chain has an inbox unless it starts at a source"),
        })
    }

    /// Builds `node` after all that follows it, so an operator opens after its consumers.
    fn operator(&self, node: NodeId) -> Result<Built, Halt> {
        let graph = self.head.job.graph.stream_graph();
        let consumers = graph
            .pipelined(graph.outputs(node))
            .map(|edge| Ok((graph[edge].side_output, self.consumer(edge)?)));
        let consumers = consumers.collect::<Result<_, Halt>>()?;
        self.blueprint(node).build(self.context(node), consumers)
    }

    fn consumer(&self, id: EdgeId) -> Result<AnyConsumer, Halt> {
        let job = &self.head.job.graph;
        let edge = job.stream_graph()[id];
        if job.is_chained(id) {
            return Ok(self.operator(edge.to)?.into_consumer());
        }
        let addresses = Arc::clone(&self.wiring.addresses[&edge.to]);
        let receivers =
            edge.ship.receivers_of(self.head.subtask, self.head.parallelism(), addresses.len());
        let from = first_sender(job.stream_graph(), id) + self.head.subtask;
        let outlet = Outlet::new(self.context(edge.from), addresses, receivers, from);
        self.blueprint(edge.to).partitioners[edge.input].connect(id, outlet)
    }

    fn blueprint(&self, node: NodeId) -> &Blueprint {
        &self.wiring.blueprints[node.0]
    }

    fn context(&self, node: NodeId) -> Context {
        Context { node, ..self.head.clone() }
    }
}
