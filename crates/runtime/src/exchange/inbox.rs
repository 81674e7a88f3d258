//! The receiving end of channels: merges the records and the signals of several senders.

use crossbeam_channel::Receiver;
use nutkin_plan::{EdgeId, InputSide, StreamGraph};

use super::Mail;
use crate::chain::{Head, Inlet, Signal};
use crate::time::{NO_TIME, Valve};
use crate::{Context, Halt, Poll, SplitEvent, Timestamp};

/// The number that the receivers of `edge` give its first sender.
pub(crate) fn first_sender(graph: &StreamGraph, edge: EdgeId) -> usize {
    let earlier = graph.inputs(graph[edge].to).iter().take_while(|&&other| other != edge);
    earlier.map(|&other| graph[graph[other].from].parallelism()).sum()
}

/// The head of a chain that reads from other chains.
pub(crate) struct Inbox {
    mail: Receiver<Mail>,
    inlet: Box<dyn Inlet>,
    context: Context,
    /// Per edge, its first sender and the input that it feeds.
    sides: Vec<(usize, InputSide)>,
    open_channels: usize,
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
        let (mut sides, mut channels, mut watermarks) = (Vec::new(), Vec::new(), Valve::new());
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
            sides.push((first, edge.side));
        }
        let timing = context.timing();
        let splits = (timing.assigns_time || timing.emits_splits)
            .then(|| Splits { current: vec![0; channels[channels.len() - 1] + 1], told: 0 });
        let open_channels = channels.len();
        let mut inbox =
            Self { mail, inlet, context, sides, open_channels, markers: 0, watermarks, splits };
        if inbox.splits.is_some() {
            channels.iter().try_for_each(|&from| inbox.tell(SplitEvent::Open(from as u64)))?;
            if channels[0] != 0 {
                inbox.tell(SplitEvent::Close(0))?;
            }
        }
        Ok(inbox)
    }

    fn tell(&mut self, event: SplitEvent) -> Result<(), Halt> {
        self.inlet.signal(Signal::Split(event, NO_TIME))
    }

    fn turn_to(&mut self, from: usize) -> Result<(), Halt> {
        let Some(splits) = &mut self.splits else { return Ok(()) };
        let split = splits.current(from);
        let has_changed = std::mem::replace(&mut splits.told, split) != split;
        if has_changed { self.tell(SplitEvent::Read(split)) } else { Ok(()) }
    }

    fn merge(&mut self, from: usize, signal: Signal) -> Result<(), Halt> {
        let channel = self.watermarks.get_mut(from as u64);
        match (signal, channel, &mut self.splits) {
            (Signal::Watermark(Timestamp::MAX), Some(_), _) => self.end_time(from),
            (Signal::Watermark(watermark), Some(channel), _) => channel.watermark = watermark,
            (Signal::Idle(is_idle), Some(channel), _) => channel.is_idle = is_idle,
            (Signal::Split(SplitEvent::Read(split), _), _, Some(it)) => it.current[from] = split,
            (Signal::Split(event, at), _, Some(splits)) => {
                let event = event.renumbered(|split| splits.number(from, split));
                self.inlet.signal(Signal::Split(event, at))?;
            }
            (Signal::Marker, ..) => {
                self.markers = (self.markers + 1) % self.open_channels;
                if self.markers == 0 {
                    self.context.pass_marker(|signal| self.inlet.signal(signal))?;
                }
            }
            _ => {}
        }
        if self.watermarks.is_empty() || !matches!(signal, Signal::Watermark(_) | Signal::Idle(_)) {
            return Ok(());
        }
        self.watermarks.changes().try_for_each(|signal| self.inlet.signal(signal))
    }

    fn close(&mut self, from: usize) -> Result<(), Halt> {
        self.open_channels -= 1;
        if let Some(splits) = &self.splits {
            self.tell(SplitEvent::Close(splits.current(from)))?;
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
        match self.mail.try_recv() {
            Ok(Mail::Records { from, mut parcel, signal, loan }) => {
                self.turn_to(from)?;
                let edge = self.sides.partition_point(|&(first, _)| first <= from) - 1;
                let room = self.inlet.deliver(self.sides[edge].1, &mut *parcel)?;
                if let Some(signal) = signal {
                    self.merge(from, signal)?;
                }
                loan.repay(parcel, room);
            }
            Ok(Mail::End { from }) => self.close(from)?,
            Err(_) => return Ok(Poll::Pending),
        }
        Ok(if self.open_channels == 0 { Poll::Finished } else { Poll::More })
    }

    fn signal(&mut self, signal: Signal) -> Result<(), Halt> {
        self.inlet.signal(signal)
    }
}
