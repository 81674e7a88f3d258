//! What `SET` sets, under Flink's names.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use nutkin::{BatchEnvironment, Checkpoints, StreamEnvironment};

use crate::error::{Result, invalid, message, unknown};
use crate::lower::Env;
use crate::operators::Holding;
use crate::tables::{Options, parse_bytes, parse_duration};

const MODE: &str = "execution.runtime-mode";
const PARALLELISM: &str = "parallelism.default";
const MEMORY: &str = "taskmanager.memory.managed.size";
const FOLDER: &str = "execution.checkpointing.dir";
const INTERVAL: &str = "execution.checkpointing.interval";
const SAVEPOINT: &str = "execution.state-recovery.path";
const MINI_BATCH: &str = "table.exec.mini-batch.enabled";
const LATENCY: &str = "table.exec.mini-batch.allow-latency";
const SIZE: &str = "table.exec.mini-batch.size";
const IDLENESS: &str = "table.exec.source.idle-timeout";
const NAME: &str = "pipeline.name";

/// Those that a host's environment has itself.
const OF_THE_JOB: [&str; 6] = [MODE, PARALLELISM, MEMORY, FOLDER, INTERVAL, SAVEPOINT];

const OLDER_NAMES: [(&str, &str); 3] = [
    ("table.exec.resource.default-parallelism", PARALLELISM),
    ("state.checkpoints.dir", FOLDER),
    ("execution.savepoint.path", SAVEPOINT),
];

type Check = fn(&str) -> Result<()>;

/// Those without a constant only say what nutkin does anyway.
const KEYS: [(&str, Check); 15] = [
    (MODE, |it| Options::choice(it, &["streaming", "batch"]).map(drop)),
    (PARALLELISM, |it| Options::number::<NonZeroUsize>(it).map(drop)),
    (MEMORY, |it| parse_bytes(it).map(drop)),
    (FOLDER, |_| Ok(())),
    (INTERVAL, |it| parse_duration(it).map(drop)),
    (SAVEPOINT, |_| Ok(())),
    (MINI_BATCH, |it| Options::choice(it, &["true", "false"]).map(drop)),
    (IDLENESS, |it| parse_duration(it).map(drop)),
    (NAME, |_| Ok(())),
    ("table.local-time-zone", |it| Options::choice(it, &["UTC"]).map(drop)),
    ("execution.checkpointing.mode", |it| Options::choice(it, &["EXACTLY_ONCE"]).map(drop)),
    ("table.dml-sync", |it| Options::choice(it, &["true"]).map(drop)),
    ("sql-client.execution.result-mode", |it| Options::choice(it, &["tableau", "table"]).map(drop)),
    (LATENCY, |it| parse_duration(it).map(drop)),
    (SIZE, |it| Options::number::<u64>(it).map(drop)),
];

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub(crate) values: BTreeMap<&'static str, String>,
    /// Whether its jobs are those of a `StreamEnvironment`.
    pub(crate) has_host: bool,
}

impl Settings {
    /// No `value` resets it.
    pub(crate) fn set(&mut self, key: &str, value: Option<&str>) -> Result<()> {
        let key = OLDER_NAMES.iter().find(|it| it.0 == key).map_or(key, |it| it.1);
        let (key, check) = KEYS
            .iter()
            .find(|it| it.0 == key)
            .ok_or_else(|| unknown("supported setting", key, KEYS.map(|it| it.0)))?;
        if self.has_host && OF_THE_JOB.contains(key) {
            return Err(invalid(format_args!(
                "`{key}` is for the `StreamEnvironment` that these tables are of to say"
            )));
        }
        value
            .map_or(Ok(()), check)
            .map_err(|error| invalid(format_args!("in `{key}`, {}", message(&error))))?;
        self.values.remove(key);
        self.values.extend(value.map(|it| (*key, it.to_owned())));
        Ok(())
    }

    fn is(&self, key: &str, value: &str) -> bool {
        self.values.get(key).is_some_and(|it| it.eq_ignore_ascii_case(value))
    }

    fn parsed<T>(&self, key: &str, parse: fn(&str) -> Result<T>) -> Option<T> {
        parse(self.values.get(key)?).ok()
    }

    pub(crate) fn combining_if(&self, combines: bool) -> Self {
        let mut settings = self.clone();
        settings.values.extend(combines.then(|| (MINI_BATCH, "true".to_owned())));
        settings
    }

    /// `None` if each update is to be seen.
    pub(crate) fn mini_batch(&self) -> Option<Holding> {
        self.is(MINI_BATCH, "true").then(|| Holding {
            rows: self.parsed(SIZE, Options::number).unwrap_or(usize::MAX),
            time: self.parsed(LATENCY, parse_duration).unwrap_or(Duration::from_millis(100)),
        })
    }

    /// Whether equal parts of a query can be one operator. Checkpoints have state for each part, and a host may take those.
    pub(crate) fn may_share(&self) -> bool {
        !self.has_host && !self.values.contains_key(FOLDER)
    }

    pub(crate) fn is_batch(&self) -> bool {
        self.is(MODE, "batch")
    }

    pub(crate) fn idleness(&self) -> Option<Duration> {
        self.parsed(IDLENESS, parse_duration).filter(|it| !it.is_zero())
    }

    pub(crate) fn job_name(&self) -> &str {
        self.values.get(NAME).map_or("SQL", String::as_str)
    }

    /// For a job that follows this many. Each has its own checkpoints, so a script that is run again goes on where it was.
    pub(crate) fn environment(&self, earlier_jobs: usize) -> Result<Env> {
        let parallelism = self
            .parsed(PARALLELISM, Options::number)
            .unwrap_or_else(|| StreamEnvironment::new().parallelism());
        let path = |key| self.values.get(key).map(|it| Path::new(it.trim_start_matches("file://")));
        let needs_folder =
            [INTERVAL, SAVEPOINT].into_iter().find(|it| self.values.contains_key(it));
        if self.is_batch() {
            if let Some(key) = needs_folder.or(path(FOLDER).map(|_| FOLDER)) {
                return Err(invalid(format_args!(
                    "`{key}` is set, but a batch job has no checkpoints"
                )));
            }
            let env = BatchEnvironment::new().with_parallelism(parallelism);
            return Ok(Env::Batch(
                self.parsed(MEMORY, parse_bytes)
                    .into_iter()
                    .fold(env, |env, it| env.with_memory_budget(it as usize)),
            ));
        }
        let mut env = StreamEnvironment::new().with_parallelism(parallelism);
        match (path(FOLDER), needs_folder) {
            (None, None) => {}
            (None, Some(key)) => {
                return Err(invalid(format_args!("`{key}` is set, and needs `{FOLDER}`")));
            }
            (Some(folder), _) => {
                let mut checkpoints = Checkpoints::in_folder(if earlier_jobs == 0 {
                    folder.into()
                } else {
                    folder.join(format!("job-{}", earlier_jobs + 1))
                });
                checkpoints = self
                    .parsed(INTERVAL, parse_duration)
                    .into_iter()
                    .fold(checkpoints, Checkpoints::every);
                env = env.with_checkpoints(
                    path(SAVEPOINT).into_iter().fold(checkpoints, Checkpoints::start_from),
                );
            }
        }
        Ok(Env::Streaming { env, is_trial: false })
    }
}
