//! Batch jobs. Sources, transformations, partitioners and sinks are those of streams; each file here
//! adds a family of methods that only input which ends can have.

mod aggregates;
mod groups;
mod iterations;
mod joins;
mod keys;
mod whole_sets;

use std::path::PathBuf;
use std::sync::LazyLock;

pub use iterations::SolutionSet;
pub use keys::{KeyedSet, NamedKey};
use nutkin_plan::{Hint, InputSide, OperatorKind, OptimizedPlan, Task};

use crate::draft::{Edge, Maker};
use crate::{Bounded, Data, Environment, Error, Flow, Record};

/// Half of the machine's memory, or of its container's.
pub(crate) static DEFAULT_MEMORY_BUDGET: LazyLock<usize> = LazyLock::new(|| {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let container = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    usize::try_from(system.total_memory().min(container) / 2).unwrap_or(usize::MAX / 2)
});

/// Where a batch job is built and started. Only operators that lead to a sink run.
///
/// ```
/// let env = nutkin::BatchEnvironment::new();
/// let names = env.from_elements([(1, "Ada".to_owned()), (2, "Bo".to_owned())]);
/// let orders = env.from_elements([(2, 30), (1, 5), (2, 12)]);
///
/// let totals = orders.key_by(|order| order.0).sum(|order| &mut order.1);
/// let report = totals
///     .key_by(|total| total.0)
///     .join(names.key_by(|name| name.0), |total, name| (name.1.clone(), total.1))
///     .key_by(|line| line.1)
///     .sort();
/// assert_eq!(report.execute_and_collect()?, [("Ada".to_owned(), 5), ("Bo".to_owned(), 42)]);
/// # Ok::<(), nutkin::Error>(())
/// ```
pub type BatchEnvironment = Environment<Bounded>;

/// A finite set of records of type `T`. See [`BatchEnvironment`].
pub type DataSet<T> = Flow<T, Bounded>;

/// # Batch jobs
impl BatchEnvironment {
    /// Sets how many bytes of records the job's sorts, joins, groupings and buffers may hold, with
    /// their heap memory, before they spill to disk. The default is half the memory of the machine,
    /// or of its container.
    ///
    /// ```
    /// let env = nutkin::BatchEnvironment::new().with_memory_budget(64 << 10);
    /// env.from_range(0..100_000).key_by(|n| n % 1000).sort().for_each(drop);
    /// assert!(env.execute("sort")?.spilled_bytes > 0);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    #[must_use]
    pub fn with_memory_budget(self, bytes: usize) -> Self {
        self.draft.lock().config.memory_budget = bytes;
        self
    }

    /// Sets the folder for spilled records. The default is the system's temporary folder. The files
    /// have no names, and go away however the job or the process ends.
    #[must_use]
    pub fn with_spill_folder(self, folder: impl Into<PathBuf>) -> Self {
        self.draft.lock().config.spill_folder = Some(folder.into());
        self
    }

    /// The optimizer's result, beside the program that it was made from.
    ///
    /// ```
    /// let env = nutkin::BatchEnvironment::new().with_parallelism(2);
    /// env.from_range(0..9).key_by(|n| n % 3).count().print();
    ///
    /// let plan = env.optimized_plan()?;
    /// assert!(plan.job_graph().to_text().contains("Combine (Count)"));
    /// assert!(!plan.original().to_text().contains("Combine"));
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn optimized_plan(&self) -> Result<OptimizedPlan, Error> {
        Ok(self.draft.lock().optimize()?)
    }
}

/// # Hints for the optimizer
///
/// Like an operator's other settings, each applies to the operator that was just added.
///
/// ```
/// # use nutkin::{BatchEnvironment, Hint};
/// # let env = BatchEnvironment::new().with_parallelism(2);
/// let few = env.from_range(0..1_000_000).filter(|n| n % 100_000 == 0).estimated_records(10);
/// let many = env.from_range(0..1_000_000);
/// few.key_by(|n| *n).join(many.key_by(|n| *n), |a, _| *a).hint(Hint::Sort).print();
/// assert!(env.execution_plan()?.to_text().contains("Repartition Sort Merge"));
/// # Ok::<(), nutkin::Error>(())
/// ```
impl<T: Record> DataSet<T> {
    /// Says about how many records the operator emits. A wrong guess costs only time.
    pub fn estimated_records(self, records: u64) -> Self {
        self.configure("estimated_records", |operator| operator.hints.records = Some(records))
    }

    /// Says about how many bytes those records take in memory. A wrong guess costs only time.
    pub fn estimated_bytes(self, bytes: u64) -> Self {
        self.configure("estimated_bytes", |operator| operator.hints.bytes = Some(bytes))
    }

    /// Makes a join, a cross or an aggregate use this strategy. If it cannot, the job is refused.
    pub fn hint(self, hint: Hint) -> Self {
        self.configure("hint", |operator| operator.hints.strategy = Some(hint))
    }

    /// The output of a new operator that does `task`.
    fn of(name: &str, task: Task, edges: Vec<Edge>, maker: impl Into<Maker>) -> Self {
        Self::reading(edges, OperatorKind::Transformation, name, maker).doing(task)
    }
}

impl<T: Data> DataSet<T> {
    /// Tells the job that records of this type can be stored. That is needed only where an iteration
    /// reads an outside data set whose type no join, sort or grouping takes, and the plan's error says so.
    pub fn spillable(self) -> Self {
        for edge in self.edges.iter().filter(|edge| edge.carries_records()) {
            edge.job.allow_buffers::<T>(edge.input.from);
        }
        self
    }

    /// Its edges, as one input of an operator that may store it.
    fn into_input(self, side: InputSide) -> Vec<Edge> {
        on_side(self.spillable().edges, side)
    }
}

fn on_side(mut edges: Vec<Edge>, side: InputSide) -> Vec<Edge> {
    edges.iter_mut().filter(|edge| edge.carries_records()).for_each(|edge| edge.input.side = side);
    edges
}
