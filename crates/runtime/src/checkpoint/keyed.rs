//! Restores keyed state. Each key is routed anew, so nothing stored depends on a hash or a parallelism.

use std::any::Any;
use std::hash::Hash;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crossbeam_channel::{Receiver, Sender};

use super::codec::decode;
use super::shape::{Shape, shape_of};
use crate::job::Activity;
use crate::keyed::{Table, routing_hash};
use crate::operators::PairKey;
use crate::{BoxError, Context, Snapshot, State};

/// The subtask that stored some entries, and a `Vec` of them.
type Hand = (usize, Box<dyn Any + Send>);

/// Lets an operator's subtasks share the work: whichever is free decodes the next chunk for all.
pub(super) struct Dealer {
    taken: AtomicUsize,
    dealt: AtomicUsize,
    hands: Vec<(Sender<Hand>, Receiver<Hand>)>,
}

pub(super) fn keyed_shape<K: State>(value: Shape) -> Shape {
    Ok(format!("{} => {}", shape_of::<K>()?, value?).into())
}

impl Context {
    /// Gives `take` the entries of the keys that this subtask owns, in lots, each with the subtask that stored it.
    pub(crate) fn restore_keyed<K: State + Hash, V: State>(
        &self,
        name: &str,
        settings: &str,
        take: impl FnMut(usize, Vec<(K, V)>) -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        self.restore_keyed_as(name, settings, shape_of::<V>(), take)
    }

    /// Like `restore_keyed`, where a `V` stands for a value of this `shape`.
    pub(crate) fn restore_keyed_as<K: State + Hash, V: State>(
        &self,
        name: &str,
        settings: &str,
        shape: Shape,
        mut take: impl FnMut(usize, Vec<(K, V)>) -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        let Some(stored) = self.claim(name, settings, keyed_shape::<K>(shape))? else {
            return Ok(());
        };
        let chunks =
            stored.sections.iter().flat_map(|it| it.chunks.iter().map(|chunk| (it.subtask, chunk)));
        let (chunks, groups) = (Vec::from_iter(chunks), self.stream_node().key_groups);
        let Dealer { taken, dealt, hands } = stored.dealer.get_or_init(|| Dealer {
            taken: 0.into(),
            dealt: 0.into(),
            hands: (0..self.parallelism()).map(|_| crossbeam_channel::unbounded()).collect(),
        });
        while !self.is_stopping() {
            let is_all_dealt = dealt.load(SeqCst) == chunks.len();
            for (from, hand) in hands[self.subtask].1.try_iter() {
                let entries =
                    *hand.downcast().expect("an operator's subtasks have one type of state");
                take(from, entries).map_err(|cause| self.unreadable(name, cause))?;
            }
            if is_all_dealt {
                return Ok(());
            }
            let Some(&(from, chunk)) = chunks.get(taken.fetch_add(1, SeqCst)) else {
                self.wait(Activity::Idle, None);
                continue;
            };
            let mut lots = Vec::from_iter(hands.iter().map(|_| Vec::new()));
            let deal = |entry: (K, V)| {
                lots[groups.subtask_of(groups.group_of(routing_hash(&entry.0)))].push(entry)
            };
            decode(chunk, deal).map_err(|cause| self.unreadable(name, cause))?;
            for (lot, (hand, _)) in lots.into_iter().zip(hands).filter(|(lot, _)| !lot.is_empty()) {
                hand.send((from, Box::new(lot))).expect("the dealer holds both ends");
            }
            if dealt.fetch_add(1, SeqCst) + 1 == chunks.len() {
                self.job.ring_all();
            }
        }
        Err("the job has stopped".into())
    }
}

impl<K: State + Clone + Hash + Eq, V> Table<K, V> {
    /// Adds restored entries, each with the value that `value` makes of its key's hash and what was stored.
    pub(crate) fn load<S>(
        &mut self,
        entries: Vec<(K, S)>,
        mut value: impl FnMut(u32, S) -> V,
    ) -> Result<(), BoxError> {
        self.begin_guessing(&entries, &PairKey);
        for (position, (key, stored)) in entries.into_iter().enumerate() {
            if self.find(position, &key).is_some() {
                return Err(EQUAL_KEYS.into());
            }
            let value = value(self.hash_at(position), stored);
            self.insert(position, key, value);
        }
        Ok(())
    }
}

pub(crate) const EQUAL_KEYS: &str = "two of its keys are now equal";

/// The name of the state of an operator that has one value per key.
pub(crate) const VALUES: &str = "values";

impl<K: State + Clone + Hash + Eq, V: State> Table<K, V> {
    pub(crate) fn snapshot(&self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        snapshot.keyed::<K, V>(VALUES, "", self.iter().map(|(key, value)| (key, value)))
    }

    pub(crate) fn restore(&mut self, context: &Context) -> Result<(), BoxError> {
        context.restore_keyed(VALUES, "", |_, entries| self.load(entries, |_, value| value))
    }
}
