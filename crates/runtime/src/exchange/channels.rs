//! Gathers routed records into a batch per receiver.

use super::split::split_in_two;
use super::transport::{Outlet, Parcel, Transport};
use crate::chain::Signal;
use crate::drain::Drain;
use crate::vectorize::map_into;
use crate::{Batch, Halt, Record, Timestamp, vectorized};

/// A sender fills this many full-size batches at most, however many channels it has.
const FILLING_BATCHES: usize = 4;

/// The size of a channel's batches until its receiver has said what it can take.
const FIRST_BATCH: usize = 64;

/// This many signals without records take the credit of one batch.
const SIGNALS_PER_BATCH: usize = 8;

/// Channels are chosen for this many records, and then the records are moved. Two tight loops
/// beat one, and no user code runs while a record is half moved.
const CHUNK: usize = 512;

/// One sender's channels on one edge, as [`ChannelSelector::route`](crate::ChannelSelector::route)
/// sees them. Sending waits while the receivers are behind.
pub struct Channels<T> {
    lanes: Vec<Lane<T>>,
    transport: Transport,
    /// Empty buffers, the one most likely to be in the cache last.
    spare: Vec<Parcel>,
    /// The most records in a batch, and in a batch of one among many channels.
    capacity: usize,
    share: usize,
    /// What a receiver last asked for.
    room: usize,
    choices: Vec<usize>,
    has_times: bool,
}

struct Lane<T> {
    batch: Batch<T>,
    /// The length at which `batch` is sent.
    limit: usize,
}

impl<T> Lane<T> {
    fn free(&self) -> usize {
        self.limit.saturating_sub(self.batch.len()).max(1)
    }

    fn is_full(&self) -> bool {
        self.batch.len() >= self.limit
    }
}

impl<T: Record> Channels<T> {
    pub(super) fn new(outlet: Outlet) -> Self {
        let (count, config) = (outlet.channels(), outlet.context.config());
        let capacity = config.capacity::<T>();
        let share = (capacity * FILLING_BATCHES / count).clamp(1, capacity);
        let batches = config.queued_batches::<T>(count);
        let limit = FIRST_BATCH.min(share);
        Self {
            lanes: (0..count).map(|_| Lane { batch: Batch::default(), limit }).collect(),
            has_times: outlet.context.timing().emits_time,
            transport: outlet.with_budget(batches.saturating_mul(share)),
            spare: Vec::new(),
            capacity,
            share,
            room: FIRST_BATCH.min(capacity),
            choices: Vec::new(),
        }
    }

    /// The number of channels.
    pub fn count(&self) -> usize {
        self.lanes.len()
    }

    /// Sends each record of `batch` to the channel that `select` picks for it.
    #[inline]
    pub fn scatter(
        &mut self,
        batch: &mut Batch<T>,
        mut select: impl FnMut(&T) -> usize,
    ) -> Result<(), Halt> {
        let count = self.count();
        self.scatter_chunks(batch, |records, choices| {
            map_into(records, choices, &mut select);
            let highest = highest(choices);
            if highest < count { Ok(()) } else { Err(no_such_channel(highest, count)) }
        })
    }

    /// Sends all of `batch` to one channel. A large batch travels in its own buffer, uncopied.
    pub fn send_all(&mut self, channel: usize, batch: &mut Batch<T>) -> Result<(), Halt> {
        let count = self.count();
        self.check_times(batch)?;
        let lane = self.lanes.get(channel).ok_or_else(|| no_such_channel(channel, count))?;
        if batch.len() > lane.free() {
            self.send(channel)?;
        }
        let lane = &mut self.lanes[channel];
        if lane.batch.is_empty() {
            std::mem::swap(&mut lane.batch, batch);
        } else {
            lane.batch.append(batch);
        }
        if lane.batch.len() > lane.limit / 2 { self.send(channel) } else { Ok(()) }
    }

    /// Sends a copy of each record of `batch` to every channel.
    pub fn broadcast(&mut self, batch: &mut Batch<T>) -> Result<(), Halt>
    where
        T: Clone,
    {
        // Giving the originals away saves a copy, but among many channels their large buffer would
        // stay in use for small batches.
        let copies = self.count() - usize::from(self.share == self.capacity);
        self.check_times(batch)?;
        for channel in 0..copies {
            let mut copied = 0;
            while copied < batch.len() {
                let lane = &mut self.lanes[channel];
                let end = batch.len().min(copied + lane.free());
                lane.batch.extend_from(batch, copied..end);
                self.send_if_full(channel)?;
                copied = end;
            }
        }
        if copies < self.count() {
            return self.send_all(copies, batch);
        }
        batch.clear();
        Ok(())
    }

    /// A selector that builds batches of its own cannot give them timestamps.
    fn check_times(&self, batch: &Batch<T>) -> Result<(), Halt> {
        if self.has_times && batch.times.len() != batch.len() {
            return Err(Halt::Failed("parted records from their timestamps".into()));
        }
        Ok(())
    }

    /// Like `scatter`, but `choose` fills in valid channels for up to [`CHUNK`] records at a time.
    #[inline]
    pub(super) fn scatter_chunks(
        &mut self,
        batch: &mut Batch<T>,
        mut choose: impl FnMut(&[T], &mut [usize]) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        let mut choices = std::mem::take(&mut self.choices);
        choices.resize(choices.len().max(batch.len().min(CHUNK)), 0);
        if self.count() == 1 {
            for chunk in batch.records.chunks(CHUNK) {
                choose(chunk, &mut choices[..chunk.len()])?;
            }
            self.send_all(0, batch)?;
        } else {
            self.check_times(batch)?;
            let (mut records, mut times) =
                (Drain::of(&mut batch.records), Drain::of(&mut batch.times));
            while !records.rest().is_empty() {
                let choices = &mut choices[..records.rest().len().min(CHUNK)];
                choose(&records.rest()[..choices.len()], choices)?;
                self.distribute(&mut records, &mut times, choices)?;
            }
        }
        self.choices = choices;
        Ok(())
    }

    /// Moves the next record to each channel of `choices`.
    fn distribute(
        &mut self,
        records: &mut Drain<T>,
        times: &mut Drain<Timestamp>,
        mut choices: &[usize],
    ) -> Result<(), Halt> {
        while !choices.is_empty() {
            let moved = match &mut self.lanes[..] {
                [first, second] => {
                    let moved = choices.len().min(first.free()).min(second.free());
                    let (first, second) = (&mut first.batch.records, &mut second.batch.records);
                    split_in_two(records.split_off(moved), &choices[..moved], first, second);
                    moved
                }
                lanes => move_until_full(records, choices, lanes),
            };
            if self.has_times {
                deal_times(times.split_off(moved), &choices[..moved], &mut self.lanes);
            }
            // Only the last move can have filled a lane.
            self.send_if_full(choices[moved - 1])?;
            choices = &choices[moved..];
        }
        Ok(())
    }

    fn send_if_full(&mut self, channel: usize) -> Result<(), Halt> {
        if self.lanes[channel].is_full() { self.send(channel) } else { Ok(()) }
    }

    fn send(&mut self, channel: usize) -> Result<(), Halt> {
        if self.lanes[channel].batch.is_empty() { Ok(()) } else { self.send_before(channel, None) }
    }

    /// Sends the lane's batch, even if it is empty, and `signal` behind it.
    fn send_before(&mut self, channel: usize, signal: Option<Signal>) -> Result<(), Halt> {
        self.transport.wait_for_credit().map(|()| self.post(channel, signal))
    }

    fn post(&mut self, channel: usize, signal: Option<Signal>) {
        for receipt in self.transport.receipts() {
            self.room = receipt.room.min(self.capacity);
            self.lanes[receipt.channel].limit = receipt.room.min(self.share);
            self.spare.push(receipt.parcel);
        }
        let mut parcel = self.spare.pop().unwrap_or_else(|| Box::new(Batch::<T>::default()));
        let batch = parcel.downcast_mut::<Batch<T>>().expect("parcels return to their sender");
        std::mem::swap(batch, &mut self.lanes[channel].batch);
        self.lanes[channel].batch.prepare(batch.len(), self.share);
        // A small batch costs as much as a full one, so that a slow receiver is sent little work.
        let amount = match batch.len() {
            0 => self.share.div_ceil(SIGNALS_PER_BATCH),
            records => records.max(self.share),
        };
        self.transport.send(channel, parcel, signal, amount);
    }

    /// Sends `signal` to every channel, behind the records so far.
    pub(super) fn signal(&mut self, signal: Signal) -> Result<(), Halt> {
        (0..self.count()).try_for_each(|channel| self.send_before(channel, Some(signal)))
    }

    /// Sends a barrier without waiting for credit. There is only one at a time.
    pub(super) fn barrier(&mut self) {
        (0..self.count()).for_each(|channel| self.post(channel, Some(Signal::Barrier)));
        self.transport.ring();
    }

    pub(super) fn room(&self) -> usize {
        self.room
    }

    pub(super) fn flush(&mut self) -> Result<(), Halt> {
        self.send_partial().map(|()| self.transport.ring())
    }

    pub(super) fn end(&mut self, is_suspended: bool) -> Result<(), Halt> {
        self.send_partial().map(|()| self.transport.end(is_suspended))
    }

    fn send_partial(&mut self) -> Result<(), Halt> {
        (0..self.count()).try_for_each(|channel| self.send(channel))
    }
}

fn highest(choices: &mut [usize]) -> usize {
    vectorized::<usize, _, _>(
        choices,
        #[inline(always)]
        |choices| choices.iter().copied().fold(0, usize::max),
    )
}

/// Returns how many records it moved.
#[inline(never)]
fn move_until_full<T>(records: &mut Drain<T>, choices: &[usize], lanes: &mut [Lane<T>]) -> usize {
    let filled_a_lane = choices.iter().position(|&channel| {
        let lane = &mut lanes[channel];
        lane.batch.push(records.take());
        lane.is_full()
    });
    filled_a_lane.map_or(choices.len(), |last| last + 1)
}

#[inline(never)]
fn deal_times<T>(times: Drain<Timestamp>, choices: &[usize], lanes: &mut [Lane<T>]) {
    if let [first, second] = lanes {
        return split_in_two(times, choices, &mut first.batch.times, &mut second.batch.times);
    }
    choices
        .iter()
        .zip(times.rest())
        .for_each(|(&channel, &it)| lanes[channel].batch.times.push(it));
}

#[cold]
fn no_such_channel(channel: usize, count: usize) -> Halt {
    Halt::Failed(format!("picked channel {channel}, but the last channel is {}", count - 1).into())
}
