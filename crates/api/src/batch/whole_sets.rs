//! Operators over a whole data set or a whole subtask, without a key.

use std::cmp::Ordering;
use std::sync::Arc;

use nutkin_plan::{InputSide, Task};
use nutkin_runtime::ByValue;
use nutkin_runtime::bounded::{broadcast_set, group_reduce};

use crate::functions::ok;
use crate::{BoxError, Collector, Context, Data, DataSet, Group, ProcessFunction, Record};

/// # Whole sets
impl<T: Record> DataSet<T> {
    /// Emits one record: the number of records, which may be 0.
    ///
    /// ```
    /// # let env = nutkin::BatchEnvironment::new();
    /// assert_eq!(env.from_range(0..0).count().execute_and_collect()?, [0]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn count(self) -> DataSet<u64> {
        let counts = self.process(|| Total::new(|_: T| 1, false)).name("Count");
        counts
            .global()
            .process(|| Total::new(|count| count, true))
            .name("Total")
            .parallelism(1)
            .estimated_records(1)
    }

    /// Keeps the first `count` records, in the order of the subtasks. So after a `sort` they are the
    /// lowest, in order. Up to `count` records from each subtask are held in memory.
    ///
    /// ```
    /// # let env = nutkin::BatchEnvironment::new();
    /// let lowest = env.generate(100, |i| 100 - i).key_by(|n| *n).sort().first(5);
    /// assert_eq!(lowest.execute_and_collect()?, [1, 2, 3, 4, 5]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn first(self, count: usize) -> Self {
        let candidates =
            self.process(move || Candidates { left: count, subtask: 0 }).name("Candidates");
        let first = candidates.global().process(move || First { count, candidates: Vec::new() });
        first.doing(Task::First).name("First").parallelism(1).estimated_records(count as u64)
    }
}

impl<T: Data> DataSet<T> {
    /// Calls `map` once in each subtask that has records, with all of them in their order.
    ///
    /// ```
    /// # let env = nutkin::BatchEnvironment::new().with_parallelism(2);
    /// let sums = env.from_range(0..4).map_partition(|numbers, out| out.collect(numbers.sum::<u64>()));
    /// assert_eq!(sums.execute_and_collect()?, [1, 5]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn map_partition<U: Record>(
        self,
        map: impl Fn(Group<T>, &mut Collector<U>) + Send + Sync + 'static,
    ) -> DataSet<U> {
        self.try_map_partition(move |records, out| {
            map(records, out);
            ok(())
        })
    }

    /// Like [`map_partition`](Self::map_partition), but an error fails the job.
    pub fn try_map_partition<U: Record, E: Into<BoxError>>(
        self,
        map: impl Fn(Group<T>, &mut Collector<U>) -> Result<(), E> + Send + Sync + 'static,
    ) -> DataSet<U> {
        let one_group = Arc::new(ByValue(|_: &T| ()));
        let by_role = group_reduce(
            one_group,
            |_, _| Ordering::Equal,
            move |(), all, out| map(all, out).map_err(Into::into),
        );
        DataSet::of("Map Partition", Task::MapPartition, self.into_input(InputSide::Only), by_role)
    }

    /// Lets the next operator, a `process` or a sink, read all of `set` with
    /// [`Context::broadcast_set`]. That operator starts when the set is complete. The set stays in
    /// memory, once for all subtasks. [`map_with_set`](Self::map_with_set) is the short form.
    pub fn with_broadcast_set<B: Data>(self, name: &str, set: DataSet<B>) -> Self {
        let edges = set.into_input(InputSide::Only);
        let gathered = DataSet::<B>::of(
            &format!("Broadcast Set {name}"),
            Task::BroadcastSet,
            edges,
            broadcast_set::<B>(name.to_owned()),
        );
        let mut with_set = self.spillable();
        with_set.edges.extend(gathered.into_input(InputSide::BroadcastSet));
        with_set.made_by = Some("with_broadcast_set");
        with_set
    }

    /// Maps each record with all the records of `set` at hand.
    ///
    /// ```
    /// # let env = nutkin::BatchEnvironment::new();
    /// let numbers = env.from_range(1..5);
    /// let highest = numbers.clone().key_by(|_| ()).max(|n| *n);
    /// let shares = numbers.map_with_set(highest, |n, highest| n * 100 / highest[0]);
    /// assert_eq!(shares.execute_and_collect()?, [25, 50, 75, 100]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn map_with_set<B: Data, U: Record>(
        self,
        set: DataSet<B>,
        map: impl Fn(T, &[B]) -> U + Send + Sync + 'static,
    ) -> DataSet<U> {
        let map = Arc::new(map);
        self.with_broadcast_set(OWN_SET, set)
            .process(move || MapWithSet { map: Arc::clone(&map), set: Arc::default() })
            .name("Map")
    }
}

const OWN_SET: &str = "for map_with_set";

struct MapWithSet<B, F> {
    map: Arc<F>,
    set: Arc<Vec<B>>,
}

impl<T, B: Data, U: Record, F: Fn(T, &[B]) -> U + Send + Sync + 'static> ProcessFunction<T>
    for MapWithSet<B, F>
{
    type Out = U;

    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        context.broadcast_set(OWN_SET).map(|set| self.set = set)
    }

    #[inline]
    fn process(&mut self, record: T, out: &mut Collector<U>) -> Result<(), BoxError> {
        out.collect((self.map)(record, &self.set));
        Ok(())
    }
}

/// Adds up a weight of each record, and emits the total.
struct Total<F> {
    total: u64,
    weight: F,
    /// Whether only the first subtask gets records.
    is_global: bool,
    is_silent: bool,
}

impl<F> Total<F> {
    fn new(weight: F, is_global: bool) -> Self {
        Self { total: 0, weight, is_global, is_silent: false }
    }
}

impl<T, F: Fn(T) -> u64 + Send + 'static> ProcessFunction<T> for Total<F> {
    type Out = u64;

    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        self.is_silent = self.is_global && context.subtask_index() > 0;
        Ok(())
    }

    fn process(&mut self, record: T, _: &mut Collector<u64>) -> Result<(), BoxError> {
        self.total += (self.weight)(record);
        Ok(())
    }

    fn finish(&mut self, out: &mut Collector<u64>) -> Result<(), BoxError> {
        if !self.is_silent {
            out.collect(self.total);
        }
        Ok(())
    }
}

/// Passes a subtask's first records on, with its index.
struct Candidates {
    left: usize,
    subtask: usize,
}

impl<T: Record> ProcessFunction<T> for Candidates {
    type Out = (usize, T);

    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        self.subtask = context.subtask_index();
        Ok(())
    }

    fn process(&mut self, record: T, out: &mut Collector<(usize, T)>) -> Result<(), BoxError> {
        if let Some(left) = self.left.checked_sub(1) {
            self.left = left;
            out.collect((self.subtask, record));
        }
        Ok(())
    }
}

struct First<T> {
    count: usize,
    candidates: Vec<(usize, T)>,
}

impl<T: Record> ProcessFunction<(usize, T)> for First<T> {
    type Out = T;

    fn process(&mut self, candidate: (usize, T), _: &mut Collector<T>) -> Result<(), BoxError> {
        self.candidates.push(candidate);
        Ok(())
    }

    fn finish(&mut self, out: &mut Collector<T>) -> Result<(), BoxError> {
        self.candidates.sort_by_key(|&(subtask, _)| subtask);
        self.candidates.drain(..).take(self.count).for_each(|(_, record)| out.collect(record));
        Ok(())
    }
}
