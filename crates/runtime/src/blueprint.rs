//! The typed half of an operator, kept beside the plan. Record types are erased here, and
//! recovered when a subtask is wired.

use std::any::Any;

use either::Either;
use nutkin_plan::DEAD_LETTERS;

use crate::chain::{
    AnyConsumer, Consumer, Discard, Fork, Head, Inlet, SideOutput, SourceStage, Stage, TwoInputs,
};
use crate::{
    BoxError, Context, DeadLetter, Halt, Operator, Output, OutputTag, Partitioner, Record, Replay,
    Source,
};

/// Builds one node of a job graph for each of its subtasks.
pub struct Blueprint {
    factory: Box<dyn Factory>,
    /// One per input, in the order of the operator's inputs in the plan.
    pub(crate) partitioners: Vec<Partitioner>,
    fork: Option<fn(Vec<AnyConsumer>) -> AnyConsumer>,
    side_outputs: Vec<(&'static str, WireSideOutput)>,
}

type WireSideOutput = fn(&'static str, &Context, Vec<AnyConsumer>) -> SideOutput;

/// How the inputs of an operator become records of type `T`.
pub struct Inputs<T>(fn(&Context, StageOf<T>) -> Box<dyn Inlet>);

type StageOf<T> = Box<dyn Consumer<T>>;

impl<T: Record> Inputs<T> {
    /// One input.
    pub fn one() -> Self {
        Self(|_, stage| Box::new(stage))
    }
}

impl<A: Record, B: Record> Inputs<Either<A, B>> {
    /// The first input as `Left`, and the second as `Right`.
    pub fn two() -> Self {
        Self(|context, stage| {
            let merged = Output::new(context.clone(), stage, context.timing().reads_time);
            Box::new(TwoInputs::new(merged))
        })
    }
}

/// What reads the outputs of an operator in one subtask.
pub(crate) struct Readers {
    main: Option<AnyConsumer>,
    sides: Vec<SideOutput>,
}

impl Readers {
    pub(crate) fn into_output<T: Record>(self, context: &Context) -> Output<T> {
        let discard = || Box::new(Discard(context.clone())) as _;
        let next = self.main.map_or_else(discard, AnyConsumer::typed);
        Output::new(context.clone(), next, context.timing().emits_time).with_sides(self.sides)
    }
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
        Self::operator(Inputs::one(), make)
    }

    /// An operator with one input or two.
    pub fn operator<T: Record, O: Operator<T>>(
        inputs: Inputs<T>,
        make: impl Fn(&Context) -> O + Send + Sync + 'static,
    ) -> Self {
        Self::from_fn(move |context, readers| {
            let out = readers.into_output(&context);
            let stage = Stage::open(make(&context), context.clone(), out)?;
            Ok(Built::Operator(inputs.0(&context, Box::new(stage))))
        })
    }

    pub(crate) fn from_fn(
        build: impl Fn(Context, Readers) -> Result<Built, Halt> + Send + Sync + 'static,
    ) -> Self {
        Self::new(build)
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
        self.fork = Some(fork::<T>);
    }

    /// Lets operators read a side output.
    pub fn allow_side_output<T: Record + Clone>(&mut self, tag: OutputTag<T>) {
        self.side_outputs.push((tag.name(), |name, context, consumers| {
            SideOutput::new(name, side_output::<T>(context, consumers))
        }));
    }

    /// Lets operators read the records of type `T` that have failed in this one.
    pub fn allow_dead_letters<T: Record + Clone>(&mut self) {
        self.side_outputs.push((DEAD_LETTERS, |name, context, consumers| {
            let copier = Box::new(T::clone as fn(&T) -> T);
            SideOutput {
                copier: Some(copier),
                ..SideOutput::new(name, side_output::<DeadLetter<T>>(context, consumers))
            }
        }));
    }

    fn new(factory: impl Factory + 'static) -> Self {
        let factory = Box::new(factory);
        Self { factory, partitioners: Vec::new(), fork: None, side_outputs: Vec::new() }
    }

    pub(crate) fn prepare(&mut self) -> Result<(), BoxError> {
        self.factory.prepare()
    }

    pub(crate) fn replay(&self) -> Replay {
        self.factory.replay()
    }

    /// Makes and opens the operator for one subtask, in front of `consumers`. Each comes with the
    /// side output that it reads.
    pub(crate) fn build(
        &self,
        context: Context,
        mut consumers: Vec<(Option<&str>, AnyConsumer)>,
    ) -> Result<Built, Halt> {
        let mut readers_of = |output: Option<&str>| -> Vec<_> {
            consumers.extract_if(.., |it| it.0 == output).map(|it| it.1).collect()
        };
        let sides = self.side_outputs.iter().filter_map(|&(name, wire)| {
            let readers = readers_of(Some(name));
            (!readers.is_empty()).then(|| wire(name, &context, readers))
        });
        let (sides, mut main) = (sides.collect(), readers_of(None));
        let main = match main.len() {
            0 | 1 => main.pop(),
            _ => Some(self.fork.expect("an output with several readers allows a fork")(main)),
        };
        context.check_running()?;
        context.clone().guard(|| self.factory.build(context, Readers { main, sides }))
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

    fn replay(&self) -> Replay {
        Replay::Always
    }

    fn build(&self, context: Context, readers: Readers) -> Result<Built, Halt>;
}

impl<F: Fn(Context, Readers) -> Result<Built, Halt> + Send + Sync> Factory for F {
    fn build(&self, context: Context, readers: Readers) -> Result<Built, Halt> {
        self(context, readers)
    }
}

struct SourceFactory<S>(S);

impl<S: Source> Factory for SourceFactory<S> {
    fn prepare(&mut self) -> Result<(), BoxError> {
        self.0.prepare()
    }

    fn replay(&self) -> Replay {
        self.0.replay()
    }

    fn build(&self, context: Context, readers: Readers) -> Result<Built, Halt> {
        let out = readers.into_output(&context);
        let reader = self.0.reader(&context, context.waker().clone())?;
        Ok(Built::Source(Box::new(SourceStage::new(
            reader,
            context,
            out,
            self.replay() != Replay::Never,
        ))))
    }
}

fn side_output<T: Record + Clone>(context: &Context, consumers: Vec<AnyConsumer>) -> Output<T> {
    Readers { main: Some(fork::<T>(consumers)), sides: Vec::new() }.into_output(context)
}

fn fork<T: Record + Clone>(branches: Vec<AnyConsumer>) -> AnyConsumer {
    AnyConsumer::new(Fork::new(branches.into_iter().map(AnyConsumer::typed::<T>).collect()))
}
