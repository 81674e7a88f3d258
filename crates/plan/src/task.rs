//! What an operator declares to the batch optimizer.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::InputSide;

/// What an operator does with its input.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Task {
    /// Emits about one record for each. Sources and sinks have this task too.
    Map,
    /// Emits some of its records, unchanged and in order.
    Filter,
    /// Emits all its records, unchanged and in order.
    Inspect,
    /// Emits any number of records for each.
    FlatMap,
    /// Has a context, and may hold records back and emit them in any order.
    Process,
    /// Emits the first records of its input, in the order of the subtasks that sent them.
    First,
    /// Sees all the records of a subtask in one call.
    MapPartition,
    /// Emits one record per key, and can be combined.
    Aggregate(PlanKey),
    /// Sees all the records of a key in one call.
    GroupReduce {
        /// The key.
        key: PlanKey,
        /// Whether the records of a group must be in an order of their own.
        sorts_groups: bool,
    },
    /// Leaves its records partitioned by the hash of a key.
    HashPartition(PlanKey),
    /// Leaves its records partitioned by ranges of a key.
    RangePartition(PlanKey),
    /// Sorts the records of each subtask.
    SortPartition(PlanKey),
    /// Partitions by range, and sorts the records of each subtask.
    TotalSort(PlanKey),
    /// Pairs the records of two inputs that have equal keys.
    Join([PlanKey; 2], JoinKind),
    /// Sees all the records of a key, from two inputs, in one call.
    CoGroup([PlanKey; 2]),
    /// Gathers a data set for another operator's context.
    BroadcastSet,
    /// Starts an iteration: it emits its input first, and then what the last superstep left.
    IterationHead,
    /// Holds the solution set of a delta iteration.
    SolutionSet(PlanKey),
    /// Looks its first input up in the solution set that is its second.
    SolutionJoin(PlanKey),
    /// Closes a bulk iteration. Its first input goes round again, and its second, if it has one, is
    /// the termination criterion.
    BulkIteration {
        /// The most supersteps.
        supersteps: usize,
    },
    /// Closes a delta iteration. Its first input is the next workset, and its second the delta.
    DeltaIteration {
        /// The most supersteps.
        supersteps: usize,
        /// The key of the solution set.
        key: PlanKey,
    },
}

impl Task {
    /// Flink's word for it.
    pub fn pact(&self) -> &'static str {
        match self {
            Self::Map | Self::Inspect => "Map",
            Self::Filter => "Filter",
            Self::FlatMap | Self::Process => "FlatMap",
            Self::MapPartition | Self::First => "MapPartition",
            Self::Aggregate(_) => "Reduce",
            Self::GroupReduce { .. } => "GroupReduce",
            Self::HashPartition(_) | Self::RangePartition(_) => "Partition",
            Self::SortPartition(_) | Self::TotalSort(_) => "Sort-Partition",
            Self::Join(_, JoinKind::Cross) => "Cross",
            Self::Join(_, JoinKind::Inner) | Self::SolutionJoin(_) => "Join",
            Self::Join(..) => "Outer Join",
            Self::CoGroup(_) => "CoGroup",
            Self::BroadcastSet => "Broadcast Set",
            Self::IterationHead => "Partial Solution",
            Self::SolutionSet(_) => "Solution Set",
            Self::BulkIteration { .. } => "Bulk Iteration",
            Self::DeltaIteration { .. } => "Workset Iteration",
        }
    }

    /// The key by which it reads `side`.
    pub fn key(&self, side: InputSide) -> Option<&PlanKey> {
        match self {
            Self::Aggregate(key)
            | Self::GroupReduce { key, .. }
            | Self::HashPartition(key)
            | Self::RangePartition(key)
            | Self::SortPartition(key)
            | Self::TotalSort(key)
            | Self::SolutionSet(key)
            | Self::SolutionJoin(key)
            | Self::DeltaIteration { key, .. } => Some(key),
            Self::Join(keys, _) | Self::CoGroup(keys) => {
                Some(&keys[usize::from(side == InputSide::Second)])
            }
            _ => None,
        }
    }

    /// The most supersteps of the iteration that it closes.
    pub fn supersteps(&self) -> Option<usize> {
        match *self {
            Self::BulkIteration { supersteps } | Self::DeltaIteration { supersteps, .. } => {
                Some(supersteps)
            }
            _ => None,
        }
    }
}

/// Which records of a join are emitted without a partner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    /// None.
    Inner,
    /// Those of the first input.
    LeftOuter,
    /// Those of the second input.
    RightOuter,
    /// Those of both inputs.
    FullOuter,
    /// None, and every record is the partner of every other.
    Cross,
}

impl JoinKind {
    /// Whether records of `side` are emitted without a partner.
    pub fn keeps_unmatched(self, side: InputSide) -> bool {
        match self {
            Self::Inner | Self::Cross => false,
            Self::LeftOuter => side == InputSide::First,
            Self::RightOuter => side == InputSide::Second,
            Self::FullOuter => true,
        }
    }
}

/// The identity of a key function. Only clones are equal: two functions with one name may differ.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PlanKey {
    id: u64,
    name: Arc<str>,
    /// The ids of keys that are equal wherever this one is.
    coarser: BTreeSet<u64>,
}

impl PlanKey {
    /// A key that is equal to no other so far.
    pub fn new(name: &str) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT.fetch_add(1, Ordering::Relaxed),
            name: name.into(),
            coarser: BTreeSet::new(),
        }
    }

    /// Declares that records which agree in this key also agree in `coarser`.
    #[must_use]
    pub fn refining(mut self, coarser: &Self) -> Self {
        self.coarser.extend(coarser.coarser.iter().chain([&coarser.id]));
        self
    }

    /// Whether records that are partitioned by any of `keys` have their groups of this key whole.
    pub fn is_grouped_by(&self, keys: &[Self]) -> bool {
        keys.iter().any(|key| key == self || self.coarser.contains(&key.id))
    }
}

impl fmt::Display for PlanKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}]", self.name)
    }
}

/// What is known, or demanded, of one operator.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Hints {
    /// About how many records it emits.
    pub records: Option<u64>,
    /// About how many bytes they take in all.
    pub bytes: Option<u64>,
    /// Keys that it leaves unchanged: the input, its key, and the output's key that equals it.
    pub forwarded: Vec<(InputSide, PlanKey, PlanKey)>,
    /// The strategy that it must use.
    pub strategy: Option<Hint>,
}

/// A strategy that overrides the optimizer's choice for a join, a cross or an aggregate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hint {
    /// Build one table of the first input, which all subtasks share. The second stays where it is.
    BroadcastFirst,
    /// Build one table of the second input, which all subtasks share. The first stays where it is.
    BroadcastSecond,
    /// Partition both inputs, and build tables of the first.
    RepartitionBuildFirst,
    /// Partition both inputs, and build tables of the second.
    RepartitionBuildSecond,
    /// Sort instead of building tables: both inputs of a join, or the input of an aggregate.
    Sort,
    /// Aggregate in a table, without a combiner.
    NoCombiner,
}
