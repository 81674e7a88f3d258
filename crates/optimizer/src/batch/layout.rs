//! How the records of a data set lie: which subtask has which, and in what order.

use nutkin_plan::{InputSide, KeyGroups, Operator, PlanKey};

/// Each list holds keys that are known to be equal, so what is true of one is true of all.
#[derive(Clone, Debug, Default)]
pub(super) struct Layout {
    /// Partitioned by the hash of these keys, over the key groups of the node that emits them.
    pub(super) hashed: Vec<PlanKey>,
    /// Partitioned by ranges of these keys.
    pub(super) ranged: Vec<PlanKey>,
    /// Sorted by these keys in each subtask.
    pub(super) sorted: Vec<PlanKey>,
    /// In an order that the user asked for, which a change of parallelism would lose.
    pub(super) is_ordered: bool,
}

impl Layout {
    pub(super) fn hashed_by(key: &PlanKey) -> Self {
        Self { hashed: vec![key.clone()], ..Self::default() }
    }

    /// What is left of it when a FORWARD edge leads from key groups `from` to `to`.
    pub(super) fn across(mut self, from: KeyGroups, to: KeyGroups) -> Self {
        if from != to {
            self.hashed.clear();
        }
        self
    }

    pub(super) fn unsorted(self) -> Self {
        Self { sorted: Vec::new(), ..self }
    }

    /// What is left of it after a function, which may change any key that it does not declare.
    pub(super) fn forwarded(&self, operator: &Operator, side: InputSide) -> Self {
        let is_second = side == InputSide::Second;
        let declared = || {
            operator.hints.forwarded.iter().filter(|it| (it.0 == InputSide::Second) == is_second)
        };
        let kept = |keys: &[PlanKey]| {
            declared()
                .filter(|(_, from, _)| keys.contains(from))
                .map(|(.., to)| to.clone())
                .collect()
        };
        Self {
            hashed: kept(&self.hashed),
            ranged: kept(&self.ranged),
            sorted: kept(&self.sorted),
            is_ordered: false,
        }
    }

    /// The partitionings that both have.
    pub(super) fn shared_with(&self, other: &Self) -> Self {
        let hashed = self.hashed.iter().filter(|key| other.hashed.contains(key)).cloned().collect();
        Self { hashed, ..Self::default() }
    }

    /// Both are true.
    pub(super) fn and(mut self, other: Self) -> Self {
        for (own, more) in [
            (&mut self.hashed, other.hashed),
            (&mut self.ranged, other.ranged),
            (&mut self.sorted, other.sorted),
        ] {
            own.retain(|key| !more.contains(key));
            own.extend(more);
        }
        self.is_ordered |= other.is_ordered;
        self
    }
}
