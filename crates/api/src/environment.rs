//! A job's settings, its plans, and running it. Its sources are in `sources.rs`.

use std::fmt;
use std::marker::PhantomData;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use nutkin_plan::{JobGraph, Plan};
use nutkin_runtime::{Checkpoints, Clock, Config, Error, JobHandle, JobResult, ManualClock};
use parking_lot::Mutex;

use crate::draft::Draft;
use crate::{Mode, Streaming};

/// Asking takes longer than a small job, because it reads the container's limits.
static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));

/// Where a streaming job is built and started.
///
/// Starting a job takes its operators out of the environment, which can then build another with the
/// same settings.
///
/// ```
/// let env = nutkin::StreamEnvironment::new().with_parallelism(2);
/// env.from_range(0..10).filter(|n| n % 3 == 0).print();
/// let result = env.execute("multiples of three")?;
/// assert_eq!(result.operator("Filter").unwrap().records_out(), 4);
/// # Ok::<(), nutkin::Error>(())
/// ```
pub type StreamEnvironment = Environment<Streaming>;

/// The type behind [`StreamEnvironment`] and [`BatchEnvironment`](crate::BatchEnvironment), which
/// share most of their methods.
pub struct Environment<M> {
    pub(crate) draft: Arc<Mutex<Draft>>,
    pub(crate) mode: PhantomData<M>,
}

/// # Settings
impl<M: Mode> Environment<M> {
    /// An environment whose default parallelism is the number of cores that the process may use.
    pub fn new() -> Self {
        let (mut plan, mut config) = (Plan::new(*CORES), Config::default());
        plan.is_batch = M::IS_BATCH;
        if M::IS_BATCH {
            config.memory_budget = *crate::batch::DEFAULT_MEMORY_BUDGET;
        }
        Self { draft: Arc::new(Mutex::new(Draft::new(plan, config))), mode: PhantomData }
    }

    /// Lets any function find a file or folder by name, with
    /// [`Context::cached_file`](crate::Context::cached_file). If it is missing, the job does not start.
    ///
    /// ```
    /// let env = nutkin::StreamEnvironment::new().with_cached_file("here", ".");
    /// let found = env.from_parallel_iter(|context| [context.cached_file("here").unwrap().is_dir()]);
    /// assert!(found.execute_and_collect()?[0]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    #[must_use]
    pub fn with_cached_file(self, name: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        self.draft.lock().config.cached_files.insert(name.into(), path.into());
        self
    }

    /// Sets the job's name in its [`Plan`], which `execute_and_collect` also runs it under.
    #[must_use]
    pub fn with_job_name(self, name: impl Into<String>) -> Self {
        self.draft.lock().plan.job_name = name.into();
        self
    }

    /// Sets the number of subtasks of operators that set none.
    ///
    /// ```
    /// let env = nutkin::StreamEnvironment::new().with_parallelism(3);
    /// assert_eq!(env.parallelism(), 3);
    /// ```
    #[must_use]
    pub fn with_parallelism(self, parallelism: usize) -> Self {
        self.draft.lock().plan.parallelism = parallelism;
        self
    }

    /// The number of subtasks of operators that set none.
    pub fn parallelism(&self) -> usize {
        self.draft.lock().plan.parallelism
    }

    /// Sets the number of key groups of operators that set none. No parallelism may exceed it.
    ///
    /// By default it is one and a half times an operator's parallelism, raised to a power of two,
    /// and at least 128.
    ///
    /// ```
    /// let env = nutkin::StreamEnvironment::new().with_parallelism(8).with_max_parallelism(4);
    /// env.from_range(0..10).print();
    /// assert!(env.execution_plan().is_err());
    /// ```
    #[must_use]
    pub fn with_max_parallelism(self, max_parallelism: usize) -> Self {
        self.draft.lock().plan.max_parallelism = Some(max_parallelism);
        self
    }

    /// Runs every operator on threads of its own.
    ///
    /// ```
    /// let env = nutkin::StreamEnvironment::new().without_chaining();
    /// env.from_range(0..10).map(|n| n + 1).print();
    /// assert_eq!(env.execution_plan()?.vertices().len(), 3);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    #[must_use]
    pub fn without_chaining(self) -> Self {
        self.draft.lock().plan.chaining = false;
        self
    }

    /// Limits a batch to this many records (at least 1), which helps when each owns much memory.
    ///
    /// A batch never holds more than 64 KiB of records, or 2,048 records that own heap memory, and
    /// it shrinks by itself when records take long to make or to process.
    ///
    /// ```
    /// let env = nutkin::StreamEnvironment::new().with_batch_size(16).with_queue_capacity(2);
    /// ```
    #[must_use]
    pub fn with_batch_size(self, records: usize) -> Self {
        self.draft.lock().config.batch_size = records;
        self
    }

    /// Sets how many batches (at least 1) a subtask may have under way on one edge before it waits.
    /// The default is two per channel, and at least 32, or 8 if the records own heap memory.
    ///
    /// ```
    /// let env = nutkin::StreamEnvironment::new().with_queue_capacity(1);
    /// ```
    #[must_use]
    pub fn with_queue_capacity(self, batches: usize) -> Self {
        self.draft.lock().config.queue_capacity = Some(batches);
        self
    }

    /// Sets how long a busy subtask may keep a partly filled batch: Flink's buffer timeout. The
    /// default is 5 ms. A subtask that runs out of input flushes at once.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let env = nutkin::StreamEnvironment::new().with_flush_interval(Duration::from_millis(1));
    /// ```
    #[must_use]
    pub fn with_flush_interval(self, interval: Duration) -> Self {
        self.draft.lock().config.flush_interval = interval;
        self
    }
}

impl StreamEnvironment {
    /// Stores the job's state in a folder every so often, and goes on from there when it is started again,
    /// at any parallelism. It takes a path or [`Checkpoints`].
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let (state, out) = (folder.path().join("state"), folder.path().join("out"));
    /// let run = || {
    ///     let env = nutkin::StreamEnvironment::new().with_checkpoints(&state);
    ///     env.from_range(0..1000).write_lines(&out);
    ///     env.execute("numbers")
    /// };
    /// assert_eq!(run()?.operator("Sink: Text Writer").unwrap().records_in(), 1000);
    /// assert_eq!(run()?.operator("Sink: Text Writer").unwrap().records_in(), 0);
    /// # Ok::<(), nutkin::BoxError>(())
    /// ```
    #[must_use]
    pub fn with_checkpoints(self, checkpoints: impl Into<Checkpoints>) -> Self {
        self.draft.lock().config.checkpoints = Some(checkpoints.into());
        self
    }

    /// Takes processing time from a clock that a test moves, and not from the system's.
    ///
    /// ```
    /// let clock = nutkin::ManualClock::new();
    /// let env = nutkin::StreamEnvironment::new().with_clock(clock.clone());
    /// clock.advance(std::time::Duration::from_secs(1));
    /// assert_eq!(env.from_parallel_iter(|it| [it.processing_time()]).execute_and_collect()?[0], 1000);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    #[must_use]
    pub fn with_clock(self, clock: ManualClock) -> Self {
        self.draft.lock().config.clock = Clock::Manual(clock);
        self
    }
}

/// # Plans and runs
impl<M: Mode> Environment<M> {
    /// The program so far, with only the settings that it made itself.
    ///
    /// ```
    /// let env = nutkin::StreamEnvironment::new();
    /// env.from_range(0..10).print().name("out");
    /// let labels: Vec<_> = env.plan().operators().map(|(_, it)| it.label()).collect();
    /// assert_eq!(labels, ["Source: Sequence Source", "Sink: out"]);
    /// ```
    pub fn plan(&self) -> Plan {
        self.draft.lock().plan.clone()
    }

    /// What would run, or what is wrong with the program. It runs nothing and reads no record.
    ///
    /// ```
    /// let env = nutkin::StreamEnvironment::new();
    /// env.from_range(0..10).shuffle().print();
    ///
    /// let plan = env.execution_plan()?;
    /// assert!(plan.to_text().contains("ship_strategy : SHUFFLE"));
    /// assert!(plan.to_json().contains(r#""ship_strategy": "SHUFFLE""#));
    /// assert!(plan.to_mermaid().contains("n1 ==>|SHUFFLE| n2"));
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn execution_plan(&self) -> Result<JobGraph, Error> {
        Ok(self.draft.lock().compile()?)
    }

    /// Runs the job, and waits for its end.
    ///
    /// ```
    /// let env = nutkin::StreamEnvironment::new().with_parallelism(1);
    /// env.from_elements(["7", "x"]).try_map(str::parse::<u8>).name("parse").print();
    /// assert_eq!(
    ///     env.execute("numbers").unwrap_err().to_string(),
    ///     r#"`parse` failed in subtask 0 at record 2 ("x"): invalid digit found in string"#,
    /// );
    /// ```
    pub fn execute(&self, job_name: &str) -> Result<JobResult, Error> {
        self.spawn(job_name)?.wait()
    }

    /// Starts the job, and returns at once. Dropping the handle cancels the job.
    ///
    /// ```
    /// let env = nutkin::StreamEnvironment::new();
    /// env.from_range(0..u64::MAX).for_each(drop);
    ///
    /// let job = env.spawn("endless")?;
    /// job.cancel();
    /// assert!(matches!(job.wait(), Err(nutkin::Error::Cancelled)));
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn spawn(&self, job_name: &str) -> Result<JobHandle, Error> {
        let job = self.draft.lock().take();
        job.launch(job_name)
    }
}

impl<M: Mode> Default for Environment<M> {
    fn default() -> Self {
        Self::new()
    }
}

impl<M: Mode> fmt::Debug for Environment<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment").field("plan", &self.plan()).finish_non_exhaustive()
    }
}
