//! The typed half of an operator, kept beside the plan. Record types are erased here, and
//! recovered when a subtask is wired.

use std::any::Any;
use std::task::Waker;

use either::Either;

use crate::chain::{
    AnyConsumer, Consumer, Discard, Fork, Head, Inlet, SourceStage, Stage, TwoInputs,
};
use crate::{BoxError, Context, Halt, Operator, Output, Partitioner, Record, Source};

/// Builds one node of a job graph for each of its subtasks.
pub struct Blueprint {
    factory: Box<dyn Factory>,
    /// One per input, in the order of the operator's inputs in the plan.
    pub(crate) partitioners: Vec<Partitioner>,
    fork: Option<fn(Vec<AnyConsumer>) -> AnyConsumer>,
}

/// An operator with all that is chained to it.
pub(crate) enum Built {
    Source(Box<dyn Head>),
    Operator(Box<dyn Inlet>),
}

impl Blueprint {
    /// A source.
    pub fn source(source: impl Source) -> Self {
        Self::new(SourceFactory(source))
    }

    /// An operator that `make` makes for each subtask.
    pub fn one_input<T: Record, O: Operator<T>>(
        make: impl Fn() -> O + Send + Sync + 'static,
    ) -> Self {
        Self::with_context(move |_| make())
    }

    pub(crate) fn with_context<T: Record, O: Operator<T>>(
        make: impl Fn(&Context) -> O + Send + Sync + 'static,
    ) -> Self {
        Self::new(move |context: Context, next: Option<AnyConsumer>| {
            Ok(Built::Operator(Box::new(stage(&make, context, next)?)))
        })
    }

    /// An operator that sees its first input as `Left` and its second as `Right`.
    pub fn two_inputs<A: Record, B: Record, O: Operator<Either<A, B>>>(
        make: impl Fn() -> O + Send + Sync + 'static,
    ) -> Self {
        Self::new(move |context: Context, next: Option<AnyConsumer>| {
            let merged = Output::new(context.clone(), stage(|_| make(), context, next)?);
            Ok(Built::Operator(Box::new(TwoInputs::new(merged))))
        })
    }

    /// Sets the partitioners of the operator's inputs, unless the node has its own.
    pub fn or_partitioners(mut self, partitioners: &[Partitioner]) -> Self {
        if self.partitioners.is_empty() {
            self.partitioners = partitioners.to_vec();
        }
        self
    }

    /// Lets several operators read the output, whose records are `T`.
    pub fn allow_fork<T: Record + Clone>(&mut self) {
        self.fork = Some(|branches| {
            let branches = branches.into_iter().map(AnyConsumer::typed::<T>).collect();
            AnyConsumer::new(Fork::new(branches))
        });
    }

    fn new(factory: impl Factory + 'static) -> Self {
        Self { factory: Box::new(factory), partitioners: Vec::new(), fork: None }
    }

    pub(crate) fn prepare(&mut self) -> Result<(), BoxError> {
        self.factory.prepare()
    }

    /// Makes and opens the operator for one subtask, in front of `consumers`.
    pub(crate) fn build(
        &self,
        context: Context,
        waker: &Waker,
        mut consumers: Vec<AnyConsumer>,
    ) -> Result<Built, Halt> {
        let next = match consumers.len() {
            0 | 1 => consumers.pop(),
            _ => Some(self.fork.expect("an output with several readers allows a fork")(consumers)),
        };
        context.check_running()?;
        context.clone().guard(|| self.factory.build(context, waker, next))
    }
}

impl Built {
    /// The operator as a consumer for the one before it in its chain.
    pub(crate) fn into_consumer(self) -> AnyConsumer {
        match self {
            Self::Operator(inlet) => AnyConsumer::from_any(inlet as Box<dyn Any>),
            Self::Source(_) => unreachable!("no edge leads to a source"),
        }
    }
}

trait Factory: Send + Sync {
    fn prepare(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    fn build(
        &self,
        context: Context,
        waker: &Waker,
        next: Option<AnyConsumer>,
    ) -> Result<Built, Halt>;
}

impl<F: Fn(Context, Option<AnyConsumer>) -> Result<Built, Halt> + Send + Sync> Factory for F {
    fn build(&self, context: Context, _: &Waker, next: Option<AnyConsumer>) -> Result<Built, Halt> {
        self(context, next)
    }
}

struct SourceFactory<S>(S);

impl<S: Source> Factory for SourceFactory<S> {
    fn prepare(&mut self) -> Result<(), BoxError> {
        self.0.prepare()
    }

    fn build(
        &self,
        context: Context,
        waker: &Waker,
        next: Option<AnyConsumer>,
    ) -> Result<Built, Halt> {
        let out = output(&context, next);
        let reader = self.0.reader(&context, waker.clone())?;
        Ok(Built::Source(Box::new(SourceStage::new(reader, context, out))))
    }
}

fn stage<T: Record, O: Operator<T>>(
    make: impl Fn(&Context) -> O,
    context: Context,
    next: Option<AnyConsumer>,
) -> Result<Box<dyn Consumer<T>>, Halt> {
    let out = output(&context, next);
    Ok(Box::new(Stage::open(make(&context), context, out)?))
}

fn output<T: Record>(context: &Context, next: Option<AnyConsumer>) -> Output<T> {
    let next = next.map_or_else(|| Box::new(Discard(context.clone())) as _, AnyConsumer::typed);
    Output::new(context.clone(), next)
}
