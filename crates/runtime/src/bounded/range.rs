//! Partitions by ranges that are cut from a sample of all the keys.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use nutkin_plan::Role;
use parking_lot::Mutex;

use super::buffer::{Spools, Store, replay};
use super::{ByRole, OrderedKey, pass_through};
use crate::keyed::routing_hash;
use crate::{
    Batch, Blueprint, ChannelSelector, ChannelSetup, Data, Halt, KeySelector, Operator, Output,
    OwnedKey, Partitioner,
};

/// A subtask keeps between half this many keys and this many.
const SAMPLE_KEYS: usize = 2048;

/// Each key stands for `2^halvings` records.
struct Sample<K> {
    /// Each with the random number by which it was chosen.
    keys: Vec<(u32, K)>,
    halvings: u32,
}

/// By subtask.
type Samples<K> = Arc<Mutex<BTreeMap<usize, Sample<K>>>>;

/// The nodes of a range partitioning, and the partitioner of its RANGE edge.
pub fn range_partition<T: Data, S: KeySelector<T, Key: OrderedKey>>(
    key: Arc<S>,
) -> (ByRole, Partitioner) {
    let (spools, samples) = (Spools::<T>::new(), Samples::default());
    let partitioner = {
        let (key, samples) = (Arc::clone(&key), Arc::clone(&samples));
        Partitioner::new::<T>(move || {
            Box::new(ByRange {
                key: Arc::clone(&key),
                samples: Arc::clone(&samples),
                bounds: Vec::new(),
            })
        })
    };
    let by_role = move |role| match role {
        Role::Store => {
            let (key, spools, samples) = (Arc::clone(&key), spools.clone(), Arc::clone(&samples));
            Blueprint::with_context(move |context| Sampler {
                store: Store::new(&spools, context),
                key: Arc::clone(&key),
                seen: 0,
                sample: Sample { keys: Vec::new(), halvings: 0 },
                samples: Arc::clone(&samples),
            })
        }
        Role::Resend => replay(&spools),
        _ => pass_through::<T>(),
    };
    (Box::new(by_role), partitioner)
}

struct Sampler<T, S: KeySelector<T>> {
    store: Store<T>,
    key: Arc<S>,
    seen: u64,
    sample: Sample<OwnedKey<T, S>>,
    samples: Samples<OwnedKey<T, S>>,
}

impl<T: Data, S: KeySelector<T>> Operator<T> for Sampler<T, S> {
    type Out = Infallible;

    fn process(&mut self, batch: &mut Batch<T>, out: &mut Output<Infallible>) -> Result<(), Halt> {
        let Sample { keys, halvings } = &mut self.sample;
        for (position, record) in (self.seen..).zip(batch.records()) {
            let random = routing_hash(&position);
            if random.leading_zeros() >= *halvings {
                keys.push((random, self.key.with_key(record, S::Key::to_owned)));
                if keys.len() >= SAMPLE_KEYS {
                    *halvings += 1;
                    keys.retain(|(random, _)| random.leading_zeros() >= *halvings);
                }
            }
        }
        self.seen += batch.len() as u64;
        self.store.process(batch, out)
    }

    fn finish(&mut self, out: &mut Output<Infallible>) -> Result<(), Halt> {
        let sample = Sample { keys: std::mem::take(&mut self.sample.keys), ..self.sample };
        self.samples.lock().insert(out.context().subtask, sample);
        self.store.finish(out)
    }
}

struct ByRange<T, S: KeySelector<T>> {
    key: Arc<S>,
    samples: Samples<OwnedKey<T, S>>,
    /// The lowest key of each channel but the first.
    bounds: Vec<OwnedKey<T, S>>,
}

impl<T: Data, S: KeySelector<T, Key: OrderedKey>> ChannelSelector<T> for ByRange<T, S> {
    /// Every sender cuts the same bounds from the same samples.
    fn setup(&mut self, setup: &ChannelSetup) {
        let samples = self.samples.lock();
        let weighted = samples
            .values()
            .flat_map(|it| it.keys.iter().map(|(_, key)| (key, 1u64 << it.halvings)));
        let mut keys: Vec<_> = weighted.collect();
        keys.sort_unstable();
        let (total, mut below) = (keys.iter().map(|(_, weight)| weight).sum::<u64>(), 0);
        for (key, weight) in keys {
            let channel = (below * setup.channels as u64 / total) as usize;
            self.bounds.resize_with(channel, || key.clone());
            below += weight;
        }
    }

    #[inline]
    fn select_channel(&mut self, record: &T) -> usize {
        self.key.with_key(record, |key| self.bounds.partition_point(|bound| bound.borrow() <= key))
    }
}
