//! A program as the user wrote it.

use std::any::{TypeId, type_name};
use std::ops::{Index, IndexMut};

use crate::{Hints, ShipStrategy, SideOutputs, Task, TimeUse};

/// An operator's position in [`Plan::operators`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OperatorId(pub usize);

/// The operators of a program, with only the settings that the user made.
///
/// ```
/// # use nutkin_plan::*;
/// let mut plan = Plan::new(2);
/// let source = plan.add(Operator::new(OperatorKind::Source, "Numbers", []));
/// let sink = plan.add(Operator::new(OperatorKind::Sink, "Print", [Input::from(source)]));
/// assert_eq!(plan[sink].label(), "Sink: Print");
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// Tells this job from every other.
    pub job_id: u128,
    /// The name that its environment gives it.
    pub job_name: String,
    /// Whether it is a batch job, which runs only what leads to a sink.
    pub is_batch: bool,
    /// The parallelism of operators that set none.
    pub parallelism: usize,
    /// The max parallelism of operators that set none.
    pub max_parallelism: Option<usize>,
    /// Whether any operators may be chained.
    pub chaining: bool,
    operators: Vec<Operator>,
}

impl Plan {
    /// An empty plan with this default parallelism.
    pub fn new(parallelism: usize) -> Self {
        Self {
            job_id: 0,
            job_name: "nutkin job".to_owned(),
            is_batch: false,
            parallelism,
            max_parallelism: None,
            chaining: true,
            operators: Vec::new(),
        }
    }

    /// Adds an operator.
    ///
    /// # Panics
    /// If one of its inputs is not in the plan yet.
    pub fn add(&mut self, operator: Operator) -> OperatorId {
        let id = OperatorId(self.operators.len());
        assert!(operator.inputs.iter().all(|input| input.from < id), "inputs are added first");
        self.operators.push(operator);
        id
    }

    /// Every operator, each after its inputs.
    pub fn operators(&self) -> impl ExactSizeIterator<Item = (OperatorId, &Operator)> {
        self.operators.iter().enumerate().map(|(index, operator)| (OperatorId(index), operator))
    }

    /// The sinks, at which the plan is rooted.
    pub fn sinks(&self) -> impl Iterator<Item = OperatorId> {
        self.operators().filter(|(_, it)| it.kind == OperatorKind::Sink).map(|(id, _)| id)
    }

    /// Takes the operators out as a plan of their own, and leaves the settings.
    pub fn take(&mut self) -> Self {
        let operators = std::mem::take(&mut self.operators);
        Self { operators, ..self.clone() }
    }
}

impl Index<OperatorId> for Plan {
    type Output = Operator;

    fn index(&self, id: OperatorId) -> &Operator {
        &self.operators[id.0]
    }
}

impl IndexMut<OperatorId> for Plan {
    fn index_mut(&mut self, id: OperatorId) -> &mut Operator {
        &mut self.operators[id.0]
    }
}

/// One step of a [`Plan`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Operator {
    /// Its role in the job.
    pub kind: OperatorKind,
    /// Its name, without the `Source: ` or `Sink: ` of its [label](Self::label).
    pub name: String,
    /// What kind of operator it is, whatever the user calls it. Its default uid is made of this.
    pub family: String,
    /// An identity that the user gave it, unique in the job.
    pub uid: Option<String>,
    /// What plans show of the key of its hashed inputs in a streaming job.
    pub key: Option<crate::PlanKey>,
    /// The number of its subtasks, if the user set it.
    pub parallelism: Option<usize>,
    /// Whether by default it has as many subtasks as its first input, and so is chained to it.
    pub follows_input: bool,
    /// The number of its key groups, if the user set it.
    pub max_parallelism: Option<usize>,
    /// Whether it may share a thread with its neighbours.
    pub chaining: Chaining,
    /// The streams that it reads: several after a union or a connect.
    pub inputs: Vec<Input>,
    /// What it does, as far as the batch optimizer cares.
    pub task: Task,
    /// What the user has told the batch optimizer about it.
    pub hints: Hints,
    /// The type of the records that it emits.
    pub record: RecordType,
    /// What it does with event time.
    pub time: TimeUse,
    /// The side outputs to which it can emit.
    pub side_outputs: SideOutputs,
    /// If single records can fail in it, the type in which it gets them.
    pub fails_on: Option<RecordType>,
    /// What becomes of those.
    pub bad_records: BadRecords,
}

impl Operator {
    /// An operator with default settings.
    pub fn new(kind: OperatorKind, name: &str, inputs: impl IntoIterator<Item = Input>) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            family: name.to_owned(),
            uid: None,
            key: None,
            parallelism: None,
            follows_input: false,
            max_parallelism: None,
            chaining: Chaining::Allowed,
            inputs: inputs.into_iter().collect(),
            task: Task::Map,
            hints: Hints::default(),
            record: RecordType::of::<()>(),
            time: TimeUse::Passes,
            side_outputs: SideOutputs::None,
            fails_on: None,
            bad_records: BadRecords::Fail,
        }
    }

    /// What plans and errors call it.
    pub fn label(&self) -> String {
        match self.kind {
            OperatorKind::Source | OperatorKind::SerialSource => format!("Source: {}", self.name),
            OperatorKind::Sink => format!("Sink: {}", self.name),
            OperatorKind::Transformation | OperatorKind::Combiner => self.name.clone(),
        }
    }
}

/// The role of an [`Operator`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OperatorKind {
    /// Makes records, at any parallelism.
    Source,
    /// Makes records, in one subtask only.
    SerialSource,
    /// Turns records into records.
    Transformation,
    /// Does part of its consumer's work ahead of the exchange, at the parallelism of its input.
    Combiner,
    /// Takes records out of the job.
    Sink,
}

impl OperatorKind {
    /// Whether operators of this kind have no input.
    pub fn is_source(self) -> bool {
        matches!(self, Self::Source | Self::SerialSource)
    }
}

/// What becomes of a record that an [`Operator`] cannot parse, or for which its function fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BadRecords {
    /// It fails the job.
    Fail,
    /// It is counted and left out.
    Skip,
    /// It is counted, and goes to the side output [`DEAD_LETTERS`].
    DeadLetter,
}

/// The name of the side output for [`BadRecords::DeadLetter`].
pub const DEAD_LETTERS: &str = "dead letters";

/// Whether an [`Operator`] may share a thread with its neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chaining {
    /// With its input and its consumers.
    Allowed,
    /// With its consumers only.
    StartsChain,
    /// With none.
    Disabled,
}

/// One stream that an [`Operator`] reads.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Input {
    /// The operator that emits the stream.
    pub from: OperatorId,
    /// Which of the reader's inputs it is.
    pub side: InputSide,
    /// The partitioner, if the user chose one.
    pub ship: Option<ShipStrategy>,
    /// The name of the side output that it reads, if not the main output.
    pub side_output: Option<&'static str>,
}

impl From<OperatorId> for Input {
    fn from(from: OperatorId) -> Self {
        Self { from, side: InputSide::Only, ship: None, side_output: None }
    }
}

/// Which input of an operator a stream feeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InputSide {
    /// The input of a one-input operator.
    Only,
    /// The first input of a two-input operator.
    First,
    /// The second input of a two-input operator.
    Second,
    /// A whole data set, which the operator's function reads from its context.
    BroadcastSet,
    /// The start of the iteration that the operator closes. No record comes this way.
    Iteration,
}

/// What a plan knows of a record type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordType {
    /// Its identity.
    pub id: TypeId,
    /// Its name in Rust.
    pub name: &'static str,
    /// Its `size_of`.
    pub size: usize,
    /// Whether it may own heap memory.
    pub owns_memory: bool,
    /// Whether the job can write it to disk, because some operator demands serde of it.
    pub has_codec: bool,
}

impl RecordType {
    /// The type `T`, without a codec.
    pub fn of<T: 'static>() -> Self {
        let (id, name, owns_memory) =
            (TypeId::of::<T>(), type_name::<T>(), std::mem::needs_drop::<T>());
        Self { id, name, size: size_of::<T>(), owns_memory, has_codec: false }
    }
}
