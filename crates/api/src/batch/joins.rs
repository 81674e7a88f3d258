//! Operators with two keyed inputs.

use std::sync::Arc;

use nutkin_plan::InputSide::{First, Second};
use nutkin_plan::{JoinKind, Task};
use nutkin_runtime::bounded::{ByRole, co_group, join};

use crate::functions::ok;
use crate::{BoxError, Collector, Data, DataSet, Group, KeySelector, KeyedSet, OrderedKey, Record};

const PRESENT: &str = "this kind of join has a record on this side";

/// # Joins
///
/// The optimizer picks the input to build a table of, and whether to share it or to partition both.
/// [`hint`](crate::Flow::hint) overrides it. What does not fit in memory is sorted and merged instead.
impl<A: Data, SA: KeySelector<A, Key: OrderedKey>> KeyedSet<A, SA> {
    /// Emits `pair` of each two records with equal keys. If `pair` can fail, return the `Result` and
    /// follow with `try_map(|result| result)`.
    ///
    /// ```
    /// # let env = nutkin::BatchEnvironment::new();
    /// let (left, right) = (env.from_elements([1, 2]), env.from_elements([(2, 'b'), (3, 'c')]));
    /// let pairs = left.key_by(|n| *n).join(right.key_by(|it| it.0), |n, it| (*n, it.1));
    /// assert_eq!(pairs.execute_and_collect()?, [(2, 'b')]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn join<B: Data, U: Record>(
        self,
        other: KeyedSet<B, impl KeySelector<B, Key = SA::Key>>,
        pair: impl Fn(&A, &B) -> U + Send + Sync + 'static,
    ) -> DataSet<U> {
        self.joined(other, "Join", JoinKind::Inner, move |a, b| {
            pair(a.expect(PRESENT), b.expect(PRESENT))
        })
    }

    /// Like [`join`](Self::join), and a record of this set without a partner is paired with `None`.
    ///
    /// ```
    /// # let env = nutkin::BatchEnvironment::new();
    /// let (left, right) = (env.from_elements([1]), env.from_elements([2]));
    /// let pairs = left.key_by(|n| *n).left_outer_join(right.key_by(|n| *n), |a, b| (*a, b.copied()));
    /// assert_eq!(pairs.execute_and_collect()?, [(1, None)]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn left_outer_join<B: Data, U: Record>(
        self,
        other: KeyedSet<B, impl KeySelector<B, Key = SA::Key>>,
        pair: impl Fn(&A, Option<&B>) -> U + Send + Sync + 'static,
    ) -> DataSet<U> {
        self.joined(other, "Left Outer Join", JoinKind::LeftOuter, move |a, b| {
            pair(a.expect(PRESENT), b)
        })
    }

    /// Like [`join`](Self::join), and a record of `other` without a partner is paired with `None`.
    pub fn right_outer_join<B: Data, U: Record>(
        self,
        other: KeyedSet<B, impl KeySelector<B, Key = SA::Key>>,
        pair: impl Fn(Option<&A>, &B) -> U + Send + Sync + 'static,
    ) -> DataSet<U> {
        self.joined(other, "Right Outer Join", JoinKind::RightOuter, move |a, b| {
            pair(a, b.expect(PRESENT))
        })
    }

    /// Like [`join`](Self::join), and any record without a partner is paired with `None`.
    pub fn full_outer_join<B: Data, U: Record>(
        self,
        other: KeyedSet<B, impl KeySelector<B, Key = SA::Key>>,
        pair: impl Fn(Option<&A>, Option<&B>) -> U + Send + Sync + 'static,
    ) -> DataSet<U> {
        self.joined(other, "Full Outer Join", JoinKind::FullOuter, pair)
    }

    /// Calls `reduce` once for each key that either set has, with the records of both.
    ///
    /// ```
    /// # let env = nutkin::BatchEnvironment::new();
    /// let (left, right) = (env.from_elements([1, 1]), env.from_elements([1]));
    /// let sizes = left.key_by(|n| *n).co_group(right.key_by(|n| *n), |key, left, right, out| {
    ///     out.collect((*key, left.count(), right.count()));
    /// });
    /// assert_eq!(sizes.execute_and_collect()?, [(1, 2, 1)]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn co_group<B: Data, U: Record>(
        self,
        other: KeyedSet<B, impl KeySelector<B, Key = SA::Key>>,
        reduce: impl Fn(&SA::Key, Group<A>, Group<B>, &mut Collector<U>) + Send + Sync + 'static,
    ) -> DataSet<U> {
        self.try_co_group(other, move |key, first, second, out| {
            reduce(key, first, second, out);
            ok(())
        })
    }

    /// Like [`co_group`](Self::co_group), but an error fails the job.
    pub fn try_co_group<B: Data, U: Record, E: Into<BoxError>>(
        self,
        other: KeyedSet<B, impl KeySelector<B, Key = SA::Key>>,
        reduce: impl Fn(&SA::Key, Group<A>, Group<B>, &mut Collector<U>) -> Result<(), E>
        + Send
        + Sync
        + 'static,
    ) -> DataSet<U> {
        let task = Task::CoGroup([self.identity.clone(), other.identity.clone()]);
        let keys = (Arc::clone(&self.key), Arc::clone(&other.key));
        let by_role = co_group(keys, move |key, first, second, out| {
            reduce(key, first, second, out).map_err(Into::into)
        });
        self.with_second(other, "Co-Group", task, by_role)
    }

    fn joined<B: Data, U: Record>(
        self,
        other: KeyedSet<B, impl KeySelector<B, Key = SA::Key>>,
        name: &str,
        kind: JoinKind,
        pair: impl Fn(Option<&A>, Option<&B>) -> U + Send + Sync + 'static,
    ) -> DataSet<U> {
        let task = Task::Join([self.identity.clone(), other.identity.clone()], kind);
        let by_role = join((Arc::clone(&self.key), Arc::clone(&other.key)), kind, pair);
        self.with_second(other, name, task, by_role)
    }

    fn with_second<B: Data, U: Record>(
        self,
        other: KeyedSet<B, impl KeySelector<B>>,
        name: &str,
        task: Task,
        by_role: ByRole,
    ) -> DataSet<U> {
        DataSet::of(
            name,
            task,
            [self.into_input(First), other.into_input(Second)].concat(),
            by_role,
        )
    }
}

impl<A: Data> DataSet<A> {
    /// Emits `pair` of each record of this set with each record of `other`. The smaller set is shared.
    ///
    /// ```
    /// # let env = nutkin::BatchEnvironment::new();
    /// let products = env.from_elements([2, 3]).cross(env.from_elements([10, 100]), |a, b| a * b);
    /// assert_eq!(products.execute_and_collect()?.iter().sum::<i32>(), 550);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn cross<B: Data, U: Record>(
        self,
        other: DataSet<B>,
        pair: impl Fn(&A, &B) -> U + Send + Sync + 'static,
    ) -> DataSet<U> {
        let pair = move |a: Option<&A>, b: Option<&B>| pair(a.expect(PRESENT), b.expect(PRESENT));
        self.key_by(|_| ()).joined(other.key_by(|_| ()), "Cross", JoinKind::Cross, pair)
    }
}
