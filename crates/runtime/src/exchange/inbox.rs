//! The receiving end of channels: merges the records and the signals of several senders.

use crossbeam_channel::Receiver;
use nutkin_plan::{EdgeId, ShipStrategy, StreamEdge, StreamGraph};

use super::Mail;
use super::alignment::Aligner;
use crate::chain::{Head, Inlet, Signal};
use crate::time::Valve;
use crate::{Context, Halt, Poll, SplitEvent, Timestamp};

/// The number that the receivers of `edge` give its first sender.
pub(crate) fn first_sender(graph: &StreamGraph, edge: EdgeId) -> usize {
    let earlier = graph.inputs(graph[edge].to).iter().take_while(|&&other| other != edge);
    earlier.map(|&other| graph[graph[other].from].parallelism()).sum()
}

/// The head of a chain that reads from other chains.
pub(crate) struct Inbox {
    mail: Aligner,
    inlet: Box<dyn Inlet>,
    context: Context,
    /// Each with its first sender.
    edges: Vec<(usize, StreamEdge)>,
    open_channels: usize,
    /// Whether a channel has closed without the end of its input.
    is_suspended: bool,
    /// How many channels have brought the marker.
    markers: usize,
    /// The channels with timestamps. The others have no say in the watermark.
    watermarks: Valve<()>,
    splits: Option<Splits>,
}

/// A split's records keep their order only on one channel, so each channel's view of a split counts
/// as a split of its own.
struct Splits {
    /// Per sender, the split that it is reading.
    current: Vec<u64>,
    /// The split that the chain knows to be read.
    told: u64,
}

impl Splits {
    fn number(&self, from: usize, split: u64) -> u64 {
        split.wrapping_mul(self.current.len() as u64).wrapping_add(from as u64)
    }

    fn current(&self, from: usize) -> u64 {
        self.number(from, self.current[from])
    }
}

impl Inbox {
    pub(crate) fn open(
        mail: Receiver<Mail>,
        inlet: Box<dyn Inlet>,
        context: Context,
    ) -> Result<Self, Halt> {
        let graph = context.job.graph.stream_graph();
        let (mut edges, mut channels, mut watermarks) = (Vec::new(), Vec::new(), Valve::new());
        for id in graph.pipelined(graph.inputs(context.node)) {
            let (edge, first) = (graph[id], first_sender(graph, id));
            let senders = graph[edge.from].parallelism();
            let is_wired = |&sender: &usize| {
                let receivers = edge.ship.receivers_of(sender, senders, context.parallelism());
                receivers.contains(&context.subtask)
            };
            for from in (0..senders).filter(is_wired).map(|sender| first + sender) {
                channels.push(from);
                if graph[edge.from].timing.emits_time {
                    watermarks.open(from as u64, || ());
                }
            }
            edges.push((first, edge));
        }
        let (timing, inputs) = (context.timing(), graph.inputs(context.node).iter());
        let senders = inputs.map(|&edge| graph[graph[edge].from].parallelism()).sum();
        let splits = (timing.assigns_time || timing.emits_splits && !timing.is_own_split)
            .then(|| Splits { current: vec![0; senders], told: 0 });
        let open_channels = channels.len();
        let mut inbox = Self {
            mail: Aligner::new(mail),
            inlet,
            context,
            edges,
            open_channels,
            is_suspended: false,
            markers: 0,
            watermarks,
            splits,
        };
        channels.retain(|&from| inbox.splits_of(from).is_some());
        channels.iter().try_for_each(|&from| inbox.tell(SplitEvent::Open(from as u64)))?;
        if channels.first().is_some_and(|&first| first != 0) {
            inbox.tell(SplitEvent::Close(0))?;
        }
        inbox.note_slowest();
        Ok(inbox)
    }

    fn note_slowest(&self) {
        self.watermarks.note_slowest(&self.context.counters().slowest_channel);
    }

    fn edge_of(&self, from: usize) -> StreamEdge {
        self.edges[self.edges.partition_point(|&(first, _)| first <= from) - 1].1
    }

    /// The splits, if those of this sender are among them.
    fn splits_of(&mut self, from: usize) -> Option<&mut Splits> {
        let steers = self.splits.is_some() && self.edge_of(from).steers();
        self.splits.as_mut().filter(|_| !steers)
    }

    fn tell(&mut self, event: SplitEvent) -> Result<(), Halt> {
        self.inlet.signal(Signal::Split(event))
    }

    fn turn_to(&mut self, from: usize) -> Result<(), Halt> {
        let Some(splits) = self.splits_of(from) else { return Ok(()) };
        let split = splits.current(from);
        let has_changed = std::mem::replace(&mut splits.told, split) != split;
        if has_changed { self.tell(SplitEvent::Read(split)) } else { Ok(()) }
    }

    fn merge(&mut self, from: usize, signal: Signal) -> Result<(), Halt> {
        match (signal, self.watermarks.get_mut(from as u64)) {
            (Signal::Watermark(Timestamp::MAX), Some(_)) => self.end_time(from),
            (Signal::Watermark(watermark), Some(channel)) => channel.watermark = watermark,
            (Signal::Idle(is_idle), Some(channel)) => channel.is_idle = is_idle,
            (Signal::Barrier, _) => {
                self.mail.bar(from);
                return Ok(());
            }
            (Signal::Marker, _) => return self.merge_marker(),
            _ => return self.relay_splits(from, signal),
        }
        self.watermarks.changes().try_for_each(|signal| self.inlet.signal(signal))
    }

    fn merge_marker(&mut self) -> Result<(), Halt> {
        self.markers = (self.markers + 1) % self.open_channels;
        if self.markers > 0 { Ok(()) } else { self.context.pass_marker(|it| self.inlet.signal(it)) }
    }

    fn relay_splits(&mut self, from: usize, mut signal: Signal) -> Result<(), Halt> {
        let scatters =
            self.edge_of(from).ship != ShipStrategy::Forward && self.context.parallelism() > 1;
        let Some(splits) = self.splits_of(from) else { return Ok(()) };
        match &mut signal {
            Signal::Split(SplitEvent::Read(split)) => {
                splits.current[from] = *split;
                return Ok(());
            }
            Signal::Split(SplitEvent::Open(split) | SplitEvent::Close(split)) => {
                *split = splits.number(from, *split);
            }
            Signal::Progress(progress) => {
                progress.split = splits.number(from, progress.split);
                progress.is_scattered |= scatters;
            }
            _ => return Ok(()),
        }
        self.inlet.signal(signal)
    }

    fn close(&mut self, from: usize, is_suspended: bool) -> Result<(), Halt> {
        self.open_channels -= 1;
        if is_suspended {
            self.is_suspended = true;
            return Ok(());
        }
        if let Some(split) = self.splits_of(from).map(|splits| splits.current(from)) {
            self.tell(SplitEvent::Close(split))?;
        }
        if self.open_channels > 0 {
            self.merge(from, Signal::Watermark(Timestamp::MAX))
        } else {
            Ok(())
        }
    }

    /// A finished channel leaves the valve, so that it does not end the time of idle ones.
    fn end_time(&mut self, from: usize) {
        self.watermarks.close(from as u64);
        if self.watermarks.is_empty() {
            self.watermarks.open(u64::MAX, || ()).watermark = Timestamp::MAX;
        }
    }
}

impl Head for Inbox {
    fn step(&mut self) -> Result<Poll, Halt> {
        match self.mail.next() {
            Some(Mail::Records { from, mut parcel, signal, loan }) => {
                self.turn_to(from)?;
                let room = self.inlet.deliver(self.edge_of(from).side, &mut *parcel)?;
                if let Some(signal) = signal {
                    self.merge(from, signal)?;
                }
                loan.repay(parcel, room);
            }
            Some(Mail::End { from, is_suspended }) => self.close(from, is_suspended)?,
            None => return Ok(Poll::Pending),
        }
        if self.mail.release_if_aligned(self.open_channels) {
            self.context.pass_barrier(Signal::Barrier, |signal| self.inlet.signal(signal))?;
        }
        Ok(if self.open_channels == 0 { Poll::Finished } else { Poll::More })
    }

    fn is_suspended(&self) -> bool {
        self.is_suspended
    }

    fn signal(&mut self, signal: Signal) -> Result<(), Halt> {
        self.note_slowest();
        self.inlet.signal(signal)
    }
}
