//! What an operator hands over when a barrier passes.

use std::time::{Duration, Instant};

use serde::{Serialize, Serializer};

use super::codec::{decode, encode};
use super::format::{Chunk, Kind, Section};
use super::keyed::keyed_shape;
use super::shape::{Shape, shape_of};
use crate::{BoxError, Context, Halt, State};

/// Takes what one subtask of a function, a source or a sink remembers, for a checkpoint. After a restore,
/// [`Context::restored`] gives it back.
///
/// ```
/// # use nutkin_runtime::{BoxError, Collector, Context, Snapshot, operators::ProcessFunction};
/// /// Emits records in threes.
/// #[derive(Default)]
/// struct Threes(Vec<u64>);
///
/// impl ProcessFunction<u64> for Threes {
///     type Out = Vec<u64>;
///
///     fn open(&mut self, context: &Context) -> Result<(), BoxError> {
///         Ok(self.0 = context.restored("waiting")?)
///     }
///
///     fn process(&mut self, n: u64, out: &mut Collector<Vec<u64>>) -> Result<(), BoxError> {
///         self.0.push(n);
///         while self.0.len() >= 3 {
///             out.collect(self.0.drain(..3).collect());
///         }
///         Ok(())
///     }
///
///     fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
///         snapshot.keep("waiting", &self.0)
///     }
/// }
/// ```
pub struct Snapshot {
    context: Context,
    share: Share,
}

/// The part of a checkpoint that comes from one thread.
#[derive(Default)]
pub(super) struct Share {
    pub(super) sections: Vec<Section>,
    pub(super) completions: Vec<(Context, Box<dyn Completion>)>,
    pub(super) pause: Duration,
}

impl Share {
    pub(super) fn append(&mut self, mut other: Self) {
        self.sections.append(&mut other.sections);
        self.completions.append(&mut other.completions);
        self.pause += other.pause;
    }
}

/// What the coordinator's thread does for an operator, before and after it stores a checkpoint.
pub(crate) trait Completion: Send {
    fn persist(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    fn commit(self: Box<Self>) -> Result<(), BoxError> {
        Ok(())
    }
}

impl<F: FnOnce() -> Result<(), BoxError> + Send> Completion for F {
    fn commit(self: Box<Self>) -> Result<(), BoxError> {
        self()
    }
}

impl Snapshot {
    /// Stores `items` as the state `name`. Each is a piece that can go to any subtask when the parallelism changes.
    pub fn keep<'a, S: State>(
        &mut self,
        name: &str,
        items: impl IntoIterator<Item = &'a S>,
    ) -> Result<(), BoxError> {
        self.keep_as::<S>(Kind::State, name, "", items.into_iter())
    }

    /// Calls `then` on another thread once the checkpoint is complete: the place to acknowledge input. It is
    /// not called if the job stops before that. An error fails the job.
    ///
    /// ```
    /// # use nutkin_runtime::Snapshot;
    /// fn acknowledge(snapshot: &mut Snapshot, offset: u64, broker: std::sync::mpsc::Sender<u64>) {
    ///     snapshot.when_complete(move || Ok(broker.send(offset)?));
    /// }
    /// ```
    pub fn when_complete(&mut self, then: impl FnOnce() -> Result<(), BoxError> + Send + 'static) {
        self.complete_with(then);
    }

    /// The subtask whose state it takes.
    pub fn context(&self) -> &Context {
        &self.context
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.share.sections.is_empty()
    }

    pub(crate) fn complete_with(&mut self, completion: impl Completion + 'static) {
        self.share.completions.push((self.context.clone(), Box::new(completion)));
    }

    /// Like `keep`, for items that fit only a job with the same `settings`.
    #[doc(hidden)]
    pub fn keep_for<'a, S: State>(
        &mut self,
        name: &str,
        settings: &str,
        items: impl IntoIterator<Item = &'a S>,
    ) -> Result<(), BoxError> {
        self.keep_as(Kind::State, name, settings, items.into_iter())
    }

    pub(crate) fn keep_as<'a, S: State>(
        &mut self,
        kind: Kind,
        name: &str,
        settings: &str,
        items: impl Iterator<Item = &'a S>,
    ) -> Result<(), BoxError> {
        self.add::<S>(kind, (name, settings), shape_of::<S>(), |_| Ok(()), items)
    }

    /// Stores a value that the job can do without.
    pub(crate) fn hint<S: State>(&mut self, name: &str, value: Option<S>) -> Result<(), BoxError> {
        self.keep_as(Kind::Hint, name, "", value.iter())
    }

    /// Stores a value per key, which serialises like a `V`.
    pub(crate) fn keyed<'a, K: State, V: State>(
        &mut self,
        name: &str,
        settings: &str,
        entries: impl Iterator<Item = (&'a K, impl Serialize)>,
    ) -> Result<(), BoxError> {
        self.keyed_as::<K, V>(name, settings, (shape_of::<V>(), |_| Ok(())), entries)
    }

    /// Like `keyed`, where a `V` stands for a value of this `shape`, which `read` reads.
    pub(crate) fn keyed_as<'a, K: State, V: State>(
        &mut self,
        name: &str,
        settings: &str,
        (shape, read): (Shape, Read<V>),
        entries: impl Iterator<Item = (&'a K, impl Serialize)>,
    ) -> Result<(), BoxError> {
        self.add::<(K, V)>(
            Kind::State,
            (name, settings),
            keyed_shape::<K>(shape),
            move |it| read(&it.1),
            entries,
        )
    }

    fn add<S: State>(
        &mut self,
        kind: Kind,
        (name, settings): (&str, &str),
        shape: Shape,
        read: impl Fn(&S) -> Result<(), BoxError> + Send + 'static,
        items: impl Iterator<Item = impl Serialize>,
    ) -> Result<(), BoxError> {
        if self.share.sections.iter().any(|it| it.name == name) {
            return Err(format!("it has two states called {name:?}").into());
        }
        let shape = shape.map_err(|cause| unstorable(name, cause))?;
        let chunks = encode(items).map_err(|cause| unstorable(name, cause))?;
        // Numbers, strings, and lists and tuples of them always read back.
        if ["{", "<", "?", "any"].iter().any(|it| shape.contains(it)) {
            let read_chunk = move |chunk: &Chunk| {
                let mut outcome = Ok(());
                decode(chunk, |item| _ = read(&item).map_err(|error| outcome = Err(error)))?;
                outcome
            };
            self.complete_with(ReadBack {
                name: name.to_owned(),
                chunks: chunks.clone(),
                read_chunk,
            });
        }
        self.share.sections.push(Section {
            uid: self.context.uid().to_owned(),
            operator: self.context.operator_name().to_owned(),
            subtask: self.context.subtask,
            parallelism: self.context.parallelism(),
            name: name.to_owned(),
            kind,
            shape: shape.to_string(),
            settings: settings.to_owned(),
            chunks,
        });
        Ok(())
    }
}

pub(crate) type Read<V> = fn(&V) -> Result<(), BoxError>;

fn unstorable(name: &str, cause: impl std::fmt::Display) -> BoxError {
    format!("its state {name:?} cannot be stored: {cause}").into()
}

/// A type that writes what it cannot read would otherwise be found only after a crash.
struct ReadBack<F> {
    name: String,
    chunks: Vec<Chunk>,
    read_chunk: F,
}

impl<F: Fn(&Chunk) -> Result<(), BoxError> + Send> Completion for ReadBack<F> {
    fn persist(&mut self) -> Result<(), BoxError> {
        let read = self.chunks.drain(..).try_for_each(|chunk| (self.read_chunk)(&chunk));
        read.map_err(|error| unstorable(&self.name, format_args!("it does not read back: {error}")))
    }
}

impl Context {
    /// Adds what `fill` keeps to this thread's share of a checkpoint, if the job has any.
    pub(crate) fn take_snapshot(
        &self,
        fill: impl FnOnce(&mut Snapshot) -> Result<(), BoxError>,
    ) -> Result<(), Halt> {
        let Some(coordinator) = &self.job.coordinator else { return Ok(()) };
        let (start, mut snapshot) =
            (Instant::now(), Snapshot { context: self.clone(), share: Share::default() });
        self.guard(|| Ok(fill(&mut snapshot)?))?;
        coordinator.add_to_share(self.thread, Share { pause: start.elapsed(), ..snapshot.share });
        Ok(())
    }
}

/// Serialises like a `Vec` of what its function iterates over.
pub(crate) struct Items<F>(pub(crate) F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Items<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}
