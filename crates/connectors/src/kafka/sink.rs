//! Checks the topic, chooses the guarantee, and hands checkpoints to the committer.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use nutkin_runtime::operators::TwoPhaseSink;
use nutkin_runtime::{BoxError, Context};
use parking_lot::{Condvar, Mutex};

use super::connection::wait_for;
use super::producer::Producer;
use super::transactions::{Committer, Parcel};
use super::writer::{Buffer, KafkaWriter, Way};
use super::{KafkaOutput, KafkaRecord, lookup};

const RESERVED: &[(&[&str], &str)] = &[
    (&["transactional.id"], "call `transactional_id_prefix`"),
    (&["enable.idempotence"], "a retry could repeat or reorder records"),
    (&["message.timeout.ms", "delivery.timeout.ms"], "call `timeout`"),
];

/// Writes to a [`KafkaOutput`] what a function makes of each record.
pub struct KafkaSink<F> {
    output: KafkaOutput,
    function: Arc<F>,
    /// From `start` on, if the sink uses transactions.
    run: Mutex<Option<Arc<Run>>>,
}

/// What the subtasks share from one start or restart of the job to the next.
pub(super) struct Run {
    pub(super) output: KafkaOutput,
    pub(super) transactional_id: String,
    /// How many the topic had at the start.
    pub(super) partitions: usize,
    pub(super) parcels_made: AtomicI64,
    /// How many checkpoints have been committed.
    pub(super) commits: Mutex<u64>,
    pub(super) has_committed: Condvar,
    committer: Committer,
    /// The parcels of the checkpoint under way.
    stored: Mutex<Vec<Parcel>>,
}

impl<F> KafkaSink<F> {
    /// Writes `function` of each record to `output`.
    pub fn new(output: KafkaOutput, function: F) -> Self {
        Self { output, function: Arc::new(function), run: Mutex::default() }
    }

    /// The run that has prepared `parcels`, unless they were restored.
    fn run_of(&self, parcels: &[Parcel]) -> Option<Arc<Run>> {
        self.run.lock().clone().filter(|_| parcels.iter().all(|it| it.is_fresh))
    }
}

impl Run {
    /// Checks the topic, and begins a run if there are to be transactions.
    fn start(output: KafkaOutput, has_checkpoints: bool) -> Result<Option<Arc<Self>>, BoxError> {
        let partitions = lookup::count_partitions(&output.connection)?;
        if output.is_at_least_once || !has_checkpoints {
            return Ok(None);
        }
        // Not from `fastrand`, which a program may have seeded.
        let random = RandomState::new().hash_one(0);
        let transactional_id = format!("{}-{random:016x}", output.id_prefix);
        tracing::info!(
            topic = output.connection.topic,
            transactional_id,
            "writing in transactions"
        );
        Ok(Some(Arc::new(Self {
            committer: Committer::open(&output.connection, &transactional_id)?,
            output,
            transactional_id,
            partitions,
            parcels_made: 0.into(),
            stored: Mutex::default(),
            commits: Mutex::default(),
            has_committed: Condvar::new(),
        })))
    }
}

impl<T, F: Fn(T) -> KafkaRecord + Send + Sync + 'static> TwoPhaseSink<T> for KafkaSink<F> {
    type Transaction = Parcel;
    type Writer = KafkaWriter<F>;

    fn start(&self, context: &Context) -> Result<(), BoxError> {
        self.output.connection.refuse(RESERVED)?;
        let (output, has_checkpoints) =
            (self.output.clone(), context.checkpoint_folder().is_some());
        let run = wait_for(move || Run::start(output, has_checkpoints), || context.is_stopping())?;
        *self.run.lock() = run;
        Ok(())
    }

    fn writer(&self, context: &Context) -> Result<KafkaWriter<F>, BoxError> {
        let way = match self.run.lock().clone() {
            None => Way::AtOnce(Producer::plain(&self.output.connection, context)?),
            Some(run) => Way::Gathered(Buffer::new(run, context)),
        };
        Ok(KafkaWriter { function: Arc::clone(&self.function), way })
    }

    /// It sees all of a checkpoint's parcels before the first `commit`, which so can send them together.
    fn persist(&self, parcels: &[Parcel]) -> Result<(), BoxError> {
        self.run_of(parcels).inspect(|run| run.stored.lock().extend_from_slice(parcels));
        Ok(())
    }

    fn commit(&self, parcels: Vec<Parcel>) -> Result<(), BoxError> {
        let Some(run) = self.run_of(&parcels) else {
            return Committer::recover(&self.output.connection, &parcels);
        };
        let stored = std::mem::take(&mut *run.stored.lock());
        if !stored.is_empty() {
            run.committer.commit(&stored)?;
            *run.commits.lock() += 1;
            run.has_committed.notify_all();
        }
        Ok(())
    }
}
