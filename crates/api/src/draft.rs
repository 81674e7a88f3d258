//! A job while its program builds it.

use std::any::TypeId;
use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use nutkin_optimizer::Optimizer;
use nutkin_plan::{
    Input, JobGraph, NodeId, Operator, OperatorId, OperatorKind, OptimizedPlan, Plan, PlanError,
    RecordType, Role, StreamGraph,
};
use nutkin_runtime::bounded::{self, ByRole};
use nutkin_runtime::{Blueprint, Config, Data, Error, JobHandle, Partitioner, Record};
use parking_lot::Mutex;

/// The job that an environment is building. Its streams share it.
pub(crate) struct Draft {
    pub(crate) plan: Plan,
    pub(crate) config: Config,
    /// One per operator of the plan.
    makers: Vec<Maker>,
    /// Per record type that can be stored, what makes a buffer for it.
    buffers: HashMap<TypeId, fn() -> [Blueprint; 2]>,
    /// Methods that build a job return streams and not results, so a mistake waits here.
    mistake: Option<PlanError>,
}

/// The typed half of an operator.
pub(crate) struct Maker {
    by_role: ByRole,
    /// One per input.
    partitioners: Vec<Partitioner>,
    allow_fork: Option<fn(&mut Blueprint)>,
    side_outputs: Vec<SideOutput>,
}

/// A side output that the job reads.
struct SideOutput {
    name: &'static str,
    record: TypeId,
    allow: AllowSideOutput,
}

type AllowSideOutput = fn(&mut Blueprint, &'static str);

impl From<ByRole> for Maker {
    fn from(by_role: ByRole) -> Self {
        Self { by_role, partitioners: Vec::new(), allow_fork: None, side_outputs: Vec::new() }
    }
}

impl From<Blueprint> for Maker {
    fn from(blueprint: Blueprint) -> Self {
        let mut blueprint = Some(blueprint);
        Self::from(Box::new(move |_| blueprint.take().expect("it becomes one node")) as ByRole)
    }
}

impl Draft {
    pub(crate) fn new(mut plan: Plan, config: Config) -> Self {
        let random = RandomState::new();
        plan.job_id = u128::from(random.hash_one(0)) << 64 | u128::from(random.hash_one(1));
        Self { plan, config, makers: Vec::new(), buffers: HashMap::new(), mistake: None }
    }

    pub(crate) fn optimize(&self) -> Result<OptimizedPlan, PlanError> {
        self.mistake.clone().map_or(Ok(()), Err)?;
        Optimizer::new(self.config.memory_budget).compile(self.plan.clone())
    }

    pub(crate) fn compile(&self) -> Result<JobGraph, PlanError> {
        if self.plan.is_batch {
            return self.optimize().map(OptimizedPlan::into_job_graph);
        }
        self.mistake.clone().map_or(Ok(()), Err)?;
        let mut plan = Cow::Borrowed(&self.plan);
        if self.config.checkpoints.is_some() {
            plan.to_mut().fill_in_uids();
        }
        nutkin_optimizer::compile_streaming(&plan)
    }

    /// Takes the job out, and leaves an empty one with the same settings.
    pub(crate) fn take(&mut self) -> Self {
        let plan = self.plan.take();
        let empty = Self::new(std::mem::replace(&mut self.plan, plan), self.config.clone());
        std::mem::replace(self, empty)
    }

    pub(crate) fn launch(mut self, name: &str) -> Result<JobHandle, Error> {
        let job = self.compile()?;
        let (graph, mut replays) = (job.stream_graph(), Vec::new());
        let blueprints =
            graph.nodes().map(|(id, _)| self.blueprint(graph, id, &mut replays)).collect();
        // The job is over only when the users' functions are dropped, so no copy may stay here.
        let Self { config, makers, .. } = self;
        drop(makers);
        nutkin_runtime::launch(name, job, blueprints, config)
    }

    /// A replay comes straight after its buffer, and waits in `replays` until then.
    fn blueprint(
        &mut self,
        graph: &StreamGraph,
        id: NodeId,
        replays: &mut Vec<Blueprint>,
    ) -> Blueprint {
        let (node, maker) = (&graph[id], &mut self.makers[graph[id].operator.0]);
        let mut blueprint = match node.role {
            Role::Buffer => {
                let input = self.plan[node.operator].inputs[graph[graph.inputs(id)[0]].input];
                let [buffer, replay] = self.buffers[&self.plan[input.from].record.id]();
                replays.push(replay);
                buffer
            }
            Role::Replay => replays.pop().expect("a replay follows its buffer"),
            role => (maker.by_role)(role),
        };
        if let Some(allow_fork) = maker.allow_fork {
            allow_fork(&mut blueprint);
        }
        maker.side_outputs.iter().for_each(|side| (side.allow)(&mut blueprint, side.name));
        blueprint.or_partitioners(&maker.partitioners)
    }

    fn refuse(&mut self, mistake: PlanError) {
        self.mistake.get_or_insert(mistake);
    }
}

/// Names one job of one environment.
#[derive(Clone)]
pub(crate) struct JobRef {
    draft: Arc<Mutex<Draft>>,
    job_id: u128,
}

/// An operator's output, as one reader takes it.
#[derive(Clone)]
pub(crate) struct Edge {
    pub(crate) job: JobRef,
    pub(crate) input: Input,
    pub(crate) partitioner: Partitioner,
}

impl Edge {
    /// Whether it carries the records of its stream, and not a broadcast set that rides along.
    pub(crate) fn carries_records(&self) -> bool {
        self.input.side != nutkin_plan::InputSide::BroadcastSet
    }
}

impl JobRef {
    /// The job that `draft` holds now.
    pub(crate) fn current(draft: &Arc<Mutex<Draft>>) -> Self {
        Self { draft: Arc::clone(draft), job_id: draft.lock().plan.job_id }
    }

    pub(crate) fn environment(&self) -> &Arc<Mutex<Draft>> {
        &self.draft
    }

    /// Adds an operator that reads `edges` and emits `T`. The id means nothing if they are not all of
    /// this job.
    pub(crate) fn add<T: Record>(
        &self,
        kind: OperatorKind,
        name: &str,
        edges: Vec<Edge>,
        mut maker: Maker,
    ) -> OperatorId {
        let mut operator = Operator::new(kind, name, []);
        operator.record = RecordType::of::<T>();
        if edges.iter().all(|edge| edge.job.job_id == self.job_id) {
            (operator.inputs, maker.partitioners) =
                edges.into_iter().map(|it| (it.input, it.partitioner)).unzip();
        } else {
            for edge in edges {
                edge.job.refuse(PlanError::ForeignStream { operator: operator.label() });
            }
            operator.kind = OperatorKind::Source;
        }
        let added = self.edit(name, |draft| {
            draft.makers.push(maker);
            draft.plan.add(operator)
        });
        added.unwrap_or(OperatorId(0))
    }

    /// Applies the setting that is called `setting` to an operator, or refuses the job with its problem.
    pub(crate) fn configure(
        &self,
        id: OperatorId,
        setting: &str,
        set: impl FnOnce(&mut Operator) -> Result<(), String>,
    ) {
        self.edit(setting, |draft| {
            if let Err(problem) = set(&mut draft.plan[id]) {
                draft.refuse(PlanError::InvalidSetting {
                    operator: draft.plan[id].label(),
                    problem,
                });
            }
        });
    }

    /// Lets several operators read the output of `id`.
    pub(crate) fn allow_fork<T: Record + Clone>(&self, id: OperatorId) {
        self.edit("clone", |draft| {
            draft.makers[id.0].allow_fork = Some(Blueprint::allow_fork::<T>)
        });
    }

    /// Lets operators read the side output `name` of `id`, whose records are `T`.
    pub(crate) fn allow_side_output<T: Record>(
        &self,
        id: OperatorId,
        name: &'static str,
        allow: AllowSideOutput,
    ) {
        self.edit("side_output", |draft| {
            let (record, known) = (TypeId::of::<T>(), &mut draft.makers[id.0].side_outputs);
            if known.iter().any(|it| it.name == name && it.record != record) {
                let problem = format!("its side output {name:?} is read as two types");
                return draft.refuse(PlanError::InvalidSetting {
                    operator: draft.plan[id].label(),
                    problem,
                });
            }
            known.push(SideOutput { name, record, allow });
        });
    }

    /// Lets the optimizer put buffers after `id`, and after all that emits the same type.
    pub(crate) fn allow_buffers<T: Data>(&self, id: OperatorId) {
        self.edit("spillable", |draft| {
            draft.plan[id].record.has_codec = true;
            draft.buffers.insert(TypeId::of::<T>(), bounded::buffer::<T>);
        });
    }

    pub(crate) fn refuse(&self, mistake: PlanError) {
        self.draft.lock().refuse(mistake);
    }

    /// Changes the job, unless it has started. Then the environment's next job is refused, because
    /// the change was probably meant for that one.
    fn edit<R>(&self, call: &str, edit: impl FnOnce(&mut Draft) -> R) -> Option<R> {
        let mut draft = self.draft.lock();
        if draft.plan.job_id == self.job_id {
            return Some(edit(&mut draft));
        }
        draft.refuse(PlanError::ForeignStream { operator: call.to_owned() });
        None
    }
}
