//! Operators that bring the records of a key together, or put them in order.

use std::cmp::Ordering;
use std::sync::Arc;

use nutkin_plan::InputSide::{First, Only};
use nutkin_plan::{Role, Task};
use nutkin_runtime::bounded::{
    ByRole, group_reduce, pass_through, range_partition, sort_partition,
};

use super::keys::routed;
use crate::functions::ok;
use crate::{BoxError, Collector, Data, DataSet, Group, KeySelector, KeyedSet, OrderedKey, Record};

/// # Groups, partitions and sorts
impl<T: Data, S: KeySelector<T, Key: OrderedKey>> KeyedSet<T, S> {
    /// Calls `reduce` once per key, with all its records in no fixed order. Nothing is combined first,
    /// so prefer an aggregate where one will do.
    ///
    /// ```
    /// # let env = nutkin::BatchEnvironment::new();
    /// let sizes = env.from_range(0..6).key_by(|n| n / 6).reduce_group(|key, numbers, out| {
    ///     out.collect((*key, numbers.count()));
    /// });
    /// assert_eq!(sizes.execute_and_collect()?, [(0, 6)]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn reduce_group<U: Record>(
        self,
        reduce: impl Fn(&S::Key, Group<T>, &mut Collector<U>) + Send + Sync + 'static,
    ) -> DataSet<U> {
        self.try_reduce_group(move |key, group, out| {
            reduce(key, group, out);
            ok(())
        })
    }

    /// Like [`reduce_group`](Self::reduce_group), but an error fails the job.
    pub fn try_reduce_group<U: Record, E: Into<BoxError>>(
        self,
        reduce: impl Fn(&S::Key, Group<T>, &mut Collector<U>) -> Result<(), E> + Send + Sync + 'static,
    ) -> DataSet<U> {
        self.grouped(None::<fn(&T, &T) -> Ordering>, reduce)
    }

    /// Like [`reduce_group`](Self::reduce_group), with the records of each key in the order of `order`.
    ///
    /// ```
    /// # let env = nutkin::BatchEnvironment::new();
    /// let clicks = env.from_elements([(7, 30, 'c'), (7, 10, 'a'), (7, 20, 'b')]).key_by(|it| it.0);
    /// let paths = clicks.reduce_sorted_group(|click| click.1, |_, clicks, out| {
    ///     out.collect(String::from_iter(clicks.map(|click| click.2)));
    /// });
    /// assert_eq!(paths.execute_and_collect()?, ["abc"]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn reduce_sorted_group<O: Ord, U: Record>(
        self,
        order: impl Fn(&T) -> O + Send + Sync + 'static,
        reduce: impl Fn(&S::Key, Group<T>, &mut Collector<U>) + Send + Sync + 'static,
    ) -> DataSet<U> {
        self.try_reduce_sorted_group(order, move |key, group, out| {
            reduce(key, group, out);
            ok(())
        })
    }

    /// Like [`reduce_sorted_group`](Self::reduce_sorted_group), but an error fails the job.
    pub fn try_reduce_sorted_group<O: Ord, U: Record, E: Into<BoxError>>(
        self,
        order: impl Fn(&T) -> O + Send + Sync + 'static,
        reduce: impl Fn(&S::Key, Group<T>, &mut Collector<U>) -> Result<(), E> + Send + Sync + 'static,
    ) -> DataSet<U> {
        self.grouped(Some(move |a: &T, b: &T| order(a).cmp(&order(b))), reduce)
    }

    /// Keeps any `count` records of each key. For the lowest or highest ones, take them in
    /// [`reduce_sorted_group`](Self::reduce_sorted_group).
    ///
    /// ```
    /// # let env = nutkin::BatchEnvironment::new();
    /// assert_eq!(env.from_range(0..99).key_by(|n| n % 2).first(3).execute_and_collect()?.len(), 6);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn first(self, count: usize) -> DataSet<T> {
        let key = self.identity.clone();
        let first = self
            .reduce_group(move |_, group, out| group.take(count).for_each(|it| out.collect(it)));
        first.name("First").forwarding(First, &key, &key)
    }

    /// Sends records with equal keys to the same subtask.
    ///
    /// ```
    /// # let env = nutkin::BatchEnvironment::new();
    /// let parts = env.from_range(0..9).key_by(|_| 'k').partition_by_hash().collect();
    /// env.execute("hash")?;
    /// assert!(parts.into_parts()?.iter().any(|part| part.len() == 9));
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn partition_by_hash(self) -> DataSet<T> {
        let task = Task::HashPartition(self.identity.clone());
        DataSet::of("Hash Partition", task, self.into_input(Only), pass_through::<T>())
    }

    /// Gives each subtask a range of keys, the lowest to the first. The ranges are cut from a sample,
    /// so that they hold about equally many records.
    ///
    /// ```
    /// # let env = nutkin::BatchEnvironment::new().with_parallelism(2);
    /// let parts = env.from_elements([4, 1, 3, 2]).key_by(|n| *n).partition_by_range().collect();
    /// env.execute("range")?;
    /// assert!(parts.into_parts()?[0].iter().all(|&n| n <= 2));
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn partition_by_range(self) -> DataSet<T> {
        let (by_role, partitioner) = range_partition(self.key);
        let edges = routed(self.set.into_input(Only), &partitioner);
        DataSet::of("Range Partition", Task::RangePartition(self.identity), edges, by_role)
    }

    /// Sorts the records of each subtask. Those with equal keys come in no fixed order.
    ///
    /// ```
    /// # let env = nutkin::BatchEnvironment::new().with_parallelism(2);
    /// let sorted = env.generate(4, |i| 9 - i).key_by(|n| *n).sort_partition();
    /// assert_eq!(sorted.execute_and_collect()?, [8, 9, 6, 7]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn sort_partition(self) -> DataSet<T> {
        DataSet::of(
            "Sort",
            Task::SortPartition(self.identity),
            self.set.into_input(Only),
            sort_partition(self.key),
        )
    }

    /// Sorts all the records: it partitions them by range, and sorts each part. The operators and sinks that
    /// follow take its parallelism, unless they set their own, so `collect` and `first` keep the order.
    /// The subtasks of `print` run side by side: for one ordered output, give the sort a parallelism of 1.
    ///
    /// ```
    /// # use std::cmp::Reverse;
    /// # let env = nutkin::BatchEnvironment::new();
    /// assert_eq!(env.from_range(0..4).key_by(|n| Reverse(*n)).sort().execute_and_collect()?, [3, 2, 1, 0]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn sort(self) -> DataSet<T> {
        let (mut ranges, partitioner) = range_partition(Arc::clone(&self.key));
        let mut sort = sort_partition(self.key);
        let by_role: ByRole = Box::new(move |role| match role {
            Role::Store | Role::Resend => ranges(role),
            _ => sort(role),
        });
        DataSet::of(
            "Sort",
            Task::TotalSort(self.identity),
            routed(self.set.into_input(Only), &partitioner),
            by_role,
        )
    }

    fn grouped<U: Record, E: Into<BoxError>>(
        self,
        within: Option<impl Fn(&T, &T) -> Ordering + Send + Sync + 'static>,
        reduce: impl Fn(&S::Key, Group<T>, &mut Collector<U>) -> Result<(), E> + Send + Sync + 'static,
    ) -> DataSet<U> {
        let task = Task::GroupReduce { key: self.identity.clone(), sorts_groups: within.is_some() };
        let by_role = group_reduce(
            Arc::clone(&self.key),
            move |a, b| within.as_ref().map_or(Ordering::Equal, |within| within(a, b)),
            move |key, group, out| reduce(key, group, out).map_err(Into::into),
        );
        DataSet::of("Group Reduce", task, self.into_input(Only), by_role)
    }
}
