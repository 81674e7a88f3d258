//! The built-in selectors. The channels of FORWARD and RESCALE lead to only some of the receivers,
//! so those two need no selectors of their own.

use std::sync::Arc;

use nutkin_plan::KeyGroups;

use crate::keyed::routing_hash;
use crate::{
    Batch, ChannelSelector, ChannelSetup, Channels, Halt, KeySelector, Record, vectorized,
};

/// FORWARD and GLOBAL.
pub(super) struct FirstChannel;

impl<T: Record> ChannelSelector<T> for FirstChannel {
    fn setup(&mut self, _: &ChannelSetup) {}

    fn select_channel(&mut self, _: &T) -> usize {
        0
    }

    fn route(&mut self, batch: &mut Batch<T>, channels: &mut Channels<T>) -> Result<(), Halt> {
        channels.send_all(0, batch)
    }
}

/// REBALANCE and RESCALE.
#[derive(Default)]
pub(super) struct RoundRobin {
    channels: usize,
    next: usize,
}

impl<T: Record> ChannelSelector<T> for RoundRobin {
    fn setup(&mut self, setup: &ChannelSetup) {
        // Senders with few records each would otherwise all pick the first channels.
        *self = Self { channels: setup.channels, next: setup.sender % setup.channels };
    }

    #[inline]
    fn select_channel(&mut self, _: &T) -> usize {
        let channel = self.next;
        self.next = if channel + 1 == self.channels { 0 } else { channel + 1 };
        channel
    }

    fn route(&mut self, batch: &mut Batch<T>, channels: &mut Channels<T>) -> Result<(), Halt> {
        if self.channels == 1 {
            return channels.send_all(0, batch);
        }
        channels.scatter_chunks(batch, |records, choices| {
            // Choose one round, and double it until the chunk is covered.
            let (first, mut chosen) = (self.next, self.channels.min(choices.len()));
            for (record, choice) in records.iter().zip(&mut choices[..chosen]) {
                *choice = self.select_channel(record);
            }
            while chosen < choices.len() {
                let more = chosen.min(choices.len() - chosen);
                choices.copy_within(..more, chosen);
                chosen += more;
            }
            self.next = (first + choices.len()) % self.channels;
            Ok(())
        })
    }
}

/// SHUFFLE. Its random numbers are the hashes of a counter, so they can be drawn many at a time.
#[derive(Clone, Copy)]
pub(super) struct Random {
    channels: u64,
    draws: u64,
}

impl Random {
    /// Fixed seeds make runs repeat. Each edge has its own, or two shuffles would choose alike.
    pub(super) fn new(seed: u64) -> Self {
        Self { channels: 0, draws: seed }
    }

    #[inline(always)]
    fn draw(&mut self) -> usize {
        self.draws = self.draws.wrapping_add(1);
        ((u64::from(routing_hash(&self.draws)) * self.channels) >> 32) as usize
    }

    fn draw_each(&mut self, choices: &mut [usize]) {
        let mut local = *self;
        *self = vectorized::<usize, _, _>(
            choices,
            #[inline(always)]
            move |choices| {
                choices.fill_with(|| local.draw());
                local
            },
        );
    }
}

impl<T: Record> ChannelSelector<T> for Random {
    fn setup(&mut self, setup: &ChannelSetup) {
        self.channels = setup.channels as u64;
        self.draws = u64::from(routing_hash(&(self.draws, setup.sender))) << 32;
    }

    fn select_channel(&mut self, _: &T) -> usize {
        self.draw()
    }

    fn route(&mut self, batch: &mut Batch<T>, channels: &mut Channels<T>) -> Result<(), Halt> {
        channels.scatter_chunks(batch, |_, choices| {
            self.draw_each(choices);
            Ok(())
        })
    }
}

/// BROADCAST.
pub(super) struct EveryChannel;

impl<T: Record + Clone> ChannelSelector<T> for EveryChannel {
    fn setup(&mut self, _: &ChannelSetup) {}

    fn select_channel(&mut self, _: &T) -> usize {
        unreachable!("a broadcast picks no channel")
    }

    fn is_broadcast(&self) -> bool {
        true
    }

    fn route(&mut self, batch: &mut Batch<T>, channels: &mut Channels<T>) -> Result<(), Halt> {
        channels.broadcast(batch)
    }
}

/// HASH.
pub(super) struct ByKeyGroup<S> {
    key: Arc<S>,
    groups: KeyGroups,
}

impl<S> ByKeyGroup<S> {
    pub(super) fn new(key: Arc<S>) -> Self {
        Self { key, groups: KeyGroups::new(1, 1).expect("one subtask can own one group") }
    }
}

impl<T: Record, S: KeySelector<T>> ChannelSelector<T> for ByKeyGroup<S> {
    fn setup(&mut self, setup: &ChannelSetup) {
        self.groups = KeyGroups::new(setup.max_parallelism, setup.channels)
            .expect("the plan keeps a parallelism within its max parallelism");
    }

    #[inline]
    fn select_channel(&mut self, record: &T) -> usize {
        channel_of(&*self.key, self.groups, record)
    }

    fn route(&mut self, batch: &mut Batch<T>, channels: &mut Channels<T>) -> Result<(), Halt> {
        if channels.count() == 1 {
            return channels.send_all(0, batch);
        }
        let (key, groups) = (&*self.key, self.groups);
        channels.scatter(
            batch,
            #[inline(always)]
            move |record| channel_of(key, groups, record),
        )
    }
}

#[inline(always)]
fn channel_of<T>(key: &impl KeySelector<T>, groups: KeyGroups, record: &T) -> usize {
    groups.subtask_of(groups.group_of(key.with_key(record, routing_hash)))
}

/// CUSTOM, from a function of the record and the number of channels.
pub(super) struct ByFunction<F> {
    pub(super) function: Arc<F>,
    pub(super) channels: usize,
}

impl<T: Record, F> ChannelSelector<T> for ByFunction<F>
where
    F: Fn(&T, usize) -> usize + Send + Sync + 'static,
{
    fn setup(&mut self, setup: &ChannelSetup) {
        self.channels = setup.channels;
    }

    #[inline]
    fn select_channel(&mut self, record: &T) -> usize {
        (self.function)(record, self.channels)
    }
}
