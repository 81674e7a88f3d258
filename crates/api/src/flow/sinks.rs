//! Where a stream ends.

use std::convert::Infallible;
use std::fmt::{self, Debug, Display};
use std::marker::PhantomData;

use nutkin_connectors::{CollectSink, Committed, Print};
use nutkin_plan::{Operator, OperatorKind};
use nutkin_runtime::Blueprint;
use nutkin_runtime::operators::{SinkOperator, two_phase};
use parking_lot::Mutex;

use super::{DataStream, Flow};
use crate::functions::{ForEach, ok};
use crate::{BoxError, Environment, Error, JobOutput, Kind, Record, Sink, TwoPhaseSink};

/// A sink that has been added to a job. It serves only to make the sink's settings.
///
/// ```
/// # let env = nutkin::StreamEnvironment::new();
/// env.from_range(0..3).print().name("console").parallelism(1);
/// assert!(env.execution_plan()?.to_text().contains("Sink: console"));
/// # Ok::<(), nutkin::Error>(())
/// ```
#[derive(Debug)]
pub struct DataSink(DataStream<Infallible>);

impl DataSink {
    pub(crate) fn configure(self, setting: &'static str, set: impl FnOnce(&mut Operator)) -> Self {
        Self(self.0.configure(setting, set))
    }
}

/// A [`collect`](Flow::collect) sink, whose records can be taken when its job has succeeded.
///
/// ```
/// # let env = nutkin::StreamEnvironment::new();
/// let numbers = env.from_elements([1, 2, 3]).collect().parallelism(1);
/// env.execute("collect")?;
/// assert_eq!(numbers.into_vec()?, [1, 2, 3]);
/// # Ok::<(), nutkin::Error>(())
/// ```
#[must_use = "the records can be had only from this handle"]
pub struct Collected<T> {
    sink: DataSink,
    records: Committed<T>,
}

impl<T> Collected<T> {
    /// All the records: those of the sink's first subtask in their order, then the second's, and so on.
    ///
    /// # Errors
    /// [`Error::NotCollected`] unless the job has succeeded, so that a partial result is never
    /// mistaken for a whole one.
    pub fn into_vec(self) -> Result<Vec<T>, Error> {
        let joined = self.into_parts()?.into_iter().reduce(|mut all, mut part| {
            all.append(&mut part);
            all
        });
        Ok(joined.unwrap_or_default())
    }

    /// The records of each of the sink's subtasks, by index. It fails as
    /// [`into_vec`](Self::into_vec) does.
    pub fn into_parts(self) -> Result<Vec<Vec<T>>, Error> {
        self.records.into_parts().ok_or(Error::NotCollected)
    }

    pub(super) fn configure(self, setting: &'static str, set: impl FnOnce(&mut Operator)) -> Self {
        Self { sink: self.sink.configure(setting, set), ..self }
    }
}

impl<T> Debug for Collected<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Collected").field("sink", &self.sink).finish_non_exhaustive()
    }
}

/// # Sinks
impl<T: Record, K: Kind> Flow<T, K> {
    /// Prints the `Debug` form of each record as a line of standard output.
    ///
    /// As in Flink, a sink with several subtasks starts each line with `2> ` or the like, counting
    /// from 1. Lines never mix. If the output is a pipe that closes, printing stops without an error,
    /// and so does the job when no other sink wants records.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new().with_parallelism(2);
    /// env.from_elements([("to", 2)]).print();
    /// env.execute("print")?; // 1> ("to", 2)
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn print(self) -> DataSink
    where
        T: Debug,
    {
        self.sink("Print to Std. Out", || Print::new(Debug::fmt))
    }

    /// Like [`print`](Self::print), with the `Display` form.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new().with_parallelism(1);
    /// env.from_elements([("to", 2)]).map(|(word, n)| format!("{word}\t{n}")).print_display();
    /// env.execute("print")?;
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn print_display(self) -> DataSink
    where
        T: Display,
    {
        self.sink("Print to Std. Out", || Print::new(Display::fmt))
    }

    /// Gathers the records in memory, to be taken after the job. See [`Collected`]. Those of an earlier run
    /// with the same checkpoints are not among them.
    pub fn collect(self) -> Collected<T> {
        let (make, records) = CollectSink::factory();
        Collected { sink: self.sink("Collect", make), records }
    }

    /// Runs the job with a [`collect`](Self::collect) sink added, and returns that sink's records.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// assert_eq!(env.from_range(0..3).execute_and_collect()?, [0, 1, 2]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn execute_and_collect(self) -> Result<Vec<T>, Error> {
        let env = Environment::<K::Plain> {
            draft: self.edges[0].job.environment().clone(),
            mode: PhantomData,
        };
        let collected = self.collect();
        let name = env.draft.lock().plan.job_name.clone();
        env.execute(&name)?;
        collected.into_vec()
    }

    /// Hands the records to the program while the job runs. Those of one subtask keep their order. See
    /// [`JobOutput`], and [`push_input`](Environment::push_input) for an example.
    ///
    /// Start the job with [`spawn`](Environment::spawn): `execute` would wait for a reader that never comes.
    pub fn output(self) -> JobOutput<T> {
        let (output, blueprint) = JobOutput::new();
        _ = DataStream::<Infallible>::reading(self.edges, OperatorKind::Sink, "Output", blueprint)
            .following_input();
        output
    }

    /// Gives each record to `take`. Each subtask has a clone of the closure.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let (sender, receiver) = std::sync::mpsc::channel();
    /// env.from_range(0..4).for_each(move |n| sender.send(n).unwrap());
    /// env.execute("for each")?;
    /// assert_eq!(receiver.iter().sum::<u64>(), 6);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn for_each(self, mut take: impl FnMut(T) + Clone + Send + 'static) -> DataSink {
        self.try_for_each(move |record| {
            take(record);
            ok(())
        })
    }

    /// Like [`for_each`](Self::for_each), but an error other than [`ReaderGone`](crate::ReaderGone)
    /// fails the job.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// env.from_range(0..4).try_for_each(|_| Err("disk full"));
    /// assert!(env.execute("save").unwrap_err().to_string().ends_with("disk full"));
    /// ```
    pub fn try_for_each<E: Into<BoxError>>(
        self,
        mut take: impl FnMut(T) -> Result<(), E> + Clone + Send + 'static,
    ) -> DataSink {
        // The lock spares the closure from being `Sync`.
        let prototype = Mutex::new(move |record| take(record).map_err(Into::into));
        self.add_sink(move || ForEach(prototype.lock().clone()))
    }

    /// Writes to a [`Sink`], which `make` makes for each subtask.
    ///
    /// ```
    /// # use nutkin::{BoxError, Sink};
    /// # let env = nutkin::StreamEnvironment::new();
    /// #[derive(Default)]
    /// struct Total(u64);
    ///
    /// impl Sink<u64> for Total {
    ///     fn write(&mut self, n: u64) -> Result<(), BoxError> {
    ///         Ok(self.0 += n)
    ///     }
    ///
    ///     fn commit(&mut self) -> Result<(), BoxError> {
    ///         Ok(assert_eq!(self.0, 6))
    ///     }
    /// }
    /// env.from_range(0..4).add_sink(Total::default).parallelism(1);
    /// env.execute("total")?;
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn add_sink<S: Sink<T>>(self, make: impl Fn() -> S + Send + Sync + 'static) -> DataSink {
        DataSink(self.sink("Unnamed", make).0.in_family_of::<S>())
    }

    /// Writes each record exactly once to a [`TwoPhaseSink`], which has an example.
    pub fn add_two_phase_sink<S: TwoPhaseSink<T>>(self, sink: S) -> DataSink {
        DataSink(self.end_in("Unnamed", two_phase(sink)).0.in_family_of::<S>())
    }

    fn sink<S: Sink<T>>(
        self,
        name: &str,
        make: impl Fn() -> S + Send + Sync + 'static,
    ) -> DataSink {
        self.end_in(name, Blueprint::one_input(move || SinkOperator::new(make())))
    }

    pub(crate) fn end_in(self, name: &str, blueprint: Blueprint) -> DataSink {
        DataSink(DataStream::reading(self.edges, OperatorKind::Sink, name, blueprint))
    }
}
