//! A sink that hands its records to the program.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use nutkin_runtime::operators::Sink;
use nutkin_runtime::{BoxError, Context, Record, Snapshot};
use parking_lot::Mutex;

/// What the subtasks of a [`CollectSink`] have committed.
pub struct Committed<T>(Arc<Mutex<Parts<T>>>);

struct Parts<T> {
    by_subtask: BTreeMap<usize, Vec<T>>,
    context: Option<Context>,
}

impl<T> Committed<T> {
    /// The records of each subtask, if the job has succeeded.
    pub fn into_parts(self) -> Option<Vec<Vec<T>>> {
        let mut parts = self.0.lock();
        let is_whole = parts.context.as_ref().is_some_and(Context::job_has_succeeded);
        is_whole.then(|| std::mem::take(&mut parts.by_subtask).into_values().collect())
    }
}

/// Gathers the records of one subtask, and hands them over when the job has succeeded.
pub struct CollectSink<T> {
    records: Vec<T>,
    subtask: usize,
    parts: Arc<Mutex<Parts<T>>>,
}

impl<T: Record> CollectSink<T> {
    /// A maker of sinks, and the place to which they all commit.
    pub fn factory() -> (impl Fn() -> Self + Send + Sync, Committed<T>) {
        let parts = Arc::new(Mutex::new(Parts { by_subtask: BTreeMap::new(), context: None }));
        let committed = Committed(Arc::clone(&parts));
        (move || Self { records: Vec::new(), subtask: 0, parts: Arc::clone(&parts) }, committed)
    }

    fn hand_over(&mut self) -> impl FnOnce() -> Result<(), BoxError> + use<T> {
        let (parts, subtask, records) =
            (Arc::clone(&self.parts), self.subtask, std::mem::take(&mut self.records));
        move || {
            match parts.lock().by_subtask.entry(subtask) {
                Entry::Vacant(part) => _ = part.insert(records),
                Entry::Occupied(part) => part.into_mut().extend(records),
            }
            Ok(())
        }
    }
}

impl<T: Record> Sink<T> for CollectSink<T> {
    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        self.subtask = context.subtask_index();
        self.parts.lock().context = Some(context.clone());
        Ok(())
    }

    #[inline]
    fn write(&mut self, record: T) -> Result<(), BoxError> {
        self.records.push(record);
        Ok(())
    }

    /// A job that restarts gives the records since its last checkpoint again.
    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        snapshot.when_complete(self.hand_over());
        Ok(())
    }

    fn commit(&mut self) -> Result<(), BoxError> {
        self.hand_over()()
    }
}
