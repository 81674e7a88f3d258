//! Transformations of one record at a time.

use std::marker::PhantomData;

use nutkin_plan::Task;
use nutkin_runtime::operators::{Filter, FilterMap, FlatMap, Map, Process};

use super::Flow;
use crate::functions::{Collecting, ok};
use crate::glimpse::attempt;
use crate::{BoxError, Collector, Kind, ProcessFunction, Record};

/// # Transformations
///
/// Each subtask calls the function on its records in order. The subtasks share one function, so it
/// is `Fn`; to remember something, key the stream. If it panics, the job fails with an error that names
/// the operator. So it does if a `try_` form returns an error, unless [bad records](Flow::skip_bad_records) are let pass.
impl<T: Record, K: Kind> Flow<T, K> {
    /// Turns each record into another.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// assert_eq!(env.from_range(1..4).map(|n| n * 10).execute_and_collect()?, [10, 20, 30]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn map<U: Record>(self, map: impl Fn(T) -> U + Send + Sync + 'static) -> Flow<U, K::Plain> {
        self.transform("Map", map, Map::new)
    }

    /// Turns each record into another, or fails the job.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// assert!(env.from_range(0..300).try_map(u8::try_from).execute_and_collect().is_err());
    /// ```
    pub fn try_map<U: Record, E: Into<BoxError>>(
        self,
        map: impl Fn(T) -> Result<U, E> + Send + Sync + 'static,
    ) -> Flow<U, K::Plain> {
        self.expand("Map", move |record| map(record).map(|mapped| [mapped]))
    }

    /// Turns each record into the items of an iterator, which may be endless. If they would borrow
    /// from the record, use [`flat_map_into`](Self::flat_map_into).
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// assert_eq!(env.from_range(1..4).flat_map(|n| 0..n).execute_and_collect()?, [0, 0, 1, 0, 1, 2]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn flat_map<U: Record, I: IntoIterator<Item = U>>(
        self,
        expand: impl Fn(T) -> I + Send + Sync + 'static,
    ) -> Flow<U, K::Plain> {
        self.expand("Flat Map", move |record| ok(expand(record))).doing(Task::FlatMap)
    }

    /// Turns each record into the items of an iterator, or fails the job.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let numbers = env.from_elements(["2"]).try_flat_map(|text| text.parse().map(|n: u8| 0..n));
    /// assert_eq!(numbers.execute_and_collect()?, [0, 1]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn try_flat_map<U: Record, I: IntoIterator<Item = U>, E: Into<BoxError>>(
        self,
        expand: impl Fn(T) -> Result<I, E> + Send + Sync + 'static,
    ) -> Flow<U, K::Plain> {
        self.expand("Flat Map", expand).doing(Task::FlatMap)
    }

    /// Turns each record into the records that the function puts into a [`Collector`].
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let words = env.from_elements([String::from("to be")]).flat_map_into(|line, out| {
    ///     line.split(' ').for_each(|word| out.collect(word.to_uppercase()));
    /// });
    /// assert_eq!(words.execute_and_collect()?, ["TO", "BE"]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn flat_map_into<U: Record>(
        self,
        expand: impl Fn(T, &mut Collector<U>) + Send + Sync + 'static,
    ) -> Flow<U, K::Plain> {
        self.try_flat_map_into(move |record, out| {
            expand(record, out);
            ok(())
        })
    }

    /// Turns each record into the records that the function collects, or fails the job.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let numbers = env.from_elements(["1,2"]).try_flat_map_into(|line, out| {
    ///     line.split(',').try_for_each(|field| field.parse::<u8>().map(|n| out.collect(n)))
    /// });
    /// assert_eq!(numbers.execute_and_collect()?, [1, 2]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn try_flat_map_into<U: Record, E: Into<BoxError>>(
        self,
        expand: impl Fn(T, &mut Collector<U>) -> Result<(), E> + Send + Sync + 'static,
    ) -> Flow<U, K::Plain> {
        let expand = move |record, out: &mut Collector<U>| attempt(record, |it| expand(it, out));
        self.transform("Flat Map", expand, |expand| Process::new(Collecting(expand, PhantomData)))
            .doing(Task::FlatMap)
            .collecting()
            .failing_on::<T>()
    }

    /// Keeps the records for which `keep` is true.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// assert_eq!(env.from_range(0..5).filter(|n| n % 2 == 1).execute_and_collect()?, [1, 3]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn filter(self, keep: impl Fn(&T) -> bool + Send + Sync + 'static) -> Flow<T, K::Plain> {
        self.transform("Filter", keep, Filter).doing(Task::Filter)
    }

    /// Keeps the records for which `keep` is true, or fails the job.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let large = env.from_elements(["7", "70"]).try_filter(|text| text.parse().map(|n: u8| n > 9));
    /// assert_eq!(large.execute_and_collect()?, ["70"]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn try_filter<E: Into<BoxError>>(
        self,
        keep: impl Fn(&T) -> Result<bool, E> + Send + Sync + 'static,
    ) -> Flow<T, K::Plain> {
        self.expand("Filter", move |record| keep(&record).map(|keep| keep.then_some(record)))
            .doing(Task::Filter)
    }

    /// Turns each record into another, or into none.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let numbers = env.from_elements(["7", "x"]).filter_map(|text| text.parse::<u8>().ok());
    /// assert_eq!(numbers.execute_and_collect()?, [7]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn filter_map<U: Record>(
        self,
        map: impl Fn(T) -> Option<U> + Send + Sync + 'static,
    ) -> Flow<U, K::Plain> {
        self.try_filter_map(
            #[inline(always)]
            move |record| ok(map(record)),
        )
    }

    /// Turns each record into another or into none, or fails the job.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let ids = env
    ///     .from_elements(["id=7", "# comment"])
    ///     .try_filter_map(|line| line.strip_prefix("id=").map(str::parse::<u8>).transpose());
    /// assert_eq!(ids.execute_and_collect()?, [7]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn try_filter_map<U: Record, E: Into<BoxError>>(
        self,
        map: impl Fn(T) -> Result<Option<U>, E> + Send + Sync + 'static,
    ) -> Flow<U, K::Plain> {
        self.sift("Filter Map", map)
    }

    /// Looks at each record, and passes it on.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let numbers = env.from_range(0..2).inspect(|n| eprintln!("saw {n}"));
    /// assert_eq!(numbers.execute_and_collect()?, [0, 1]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn inspect(self, look: impl Fn(&T) + Send + Sync + 'static) -> Flow<T, K::Plain> {
        let keep_all = move |record: &T| {
            look(record);
            true
        };
        self.transform("Inspect", keep_all, Filter).doing(Task::Inspect)
    }

    /// Checks each record, and passes it on or fails the job.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let prices = env.from_elements([3, -1]).try_inspect(|&price| match price {
    ///     0.. => Ok(()),
    ///     _ => Err(format!("a price of {price}")),
    /// });
    /// assert!(prices.execute_and_collect().unwrap_err().to_string().ends_with("a price of -1"));
    /// ```
    pub fn try_inspect<E: Into<BoxError>>(
        self,
        check: impl Fn(&T) -> Result<(), E> + Send + Sync + 'static,
    ) -> Flow<T, K::Plain> {
        self.expand("Inspect", move |record| check(&record).map(|()| [record])).doing(Task::Inspect)
    }

    /// Runs a [`ProcessFunction`], which `make` makes for each subtask.
    ///
    /// ```
    /// # use nutkin::{BoxError, Collector, ProcessFunction};
    /// # let env = nutkin::StreamEnvironment::new();
    /// struct Twice;
    ///
    /// impl ProcessFunction<u64> for Twice {
    ///     type Out = u64;
    ///
    ///     fn process(&mut self, n: u64, out: &mut Collector<u64>) -> Result<(), BoxError> {
    ///         out.collect(n);
    ///         out.collect(n);
    ///         Ok(())
    ///     }
    /// }
    /// assert_eq!(env.from_range(0..2).process(|| Twice).execute_and_collect()?, [0, 0, 1, 1]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn process<P: ProcessFunction<T>>(
        self,
        make: impl Fn() -> P + Send + Sync + 'static,
    ) -> Flow<P::Out, K::Plain> {
        self.transform("Process", make, |make| Process::new(make()))
            .in_family_of::<P>()
            .doing(Task::Process)
            .collecting()
            .failing_on::<T>()
    }

    fn sift<U: Record, E: Into<BoxError>>(
        self,
        name: &str,
        map: impl Fn(T) -> Result<Option<U>, E> + Send + Sync + 'static,
    ) -> Flow<U, K::Plain> {
        self.transform(
            name,
            #[inline(always)]
            move |record| attempt(record, &map),
            FilterMap::new,
        )
        .failing_on::<T>()
    }

    fn expand<I: IntoIterator<Item: Record>, E: Into<BoxError>>(
        self,
        name: &str,
        expand: impl Fn(T) -> Result<I, E> + Send + Sync + 'static,
    ) -> Flow<I::Item, K::Plain> {
        self.transform(name, move |record| attempt(record, &expand), FlatMap).failing_on::<T>()
    }
}
