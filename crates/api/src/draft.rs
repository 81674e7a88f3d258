//! A job while its program builds it.

use std::sync::Arc;

use nutkin_plan::{Input, JobGraph, Operator, OperatorId, OperatorKind, Plan, PlanError};
use nutkin_runtime::{Blueprint, Config, Error, JobHandle, Partitioner};
use parking_lot::Mutex;

/// The job that an environment is building. Its streams share it.
pub(crate) struct Draft {
    pub(crate) plan: Plan,
    pub(crate) config: Config,
    /// One per operator of the plan.
    blueprints: Vec<Blueprint>,
    /// How many jobs the environment has started before this one.
    generation: u64,
    /// Methods that build a job return streams and not results, so a mistake waits here.
    mistake: Option<PlanError>,
}

impl Draft {
    pub(crate) fn new(parallelism: usize) -> Self {
        let (plan, config) = (Plan::new(parallelism), Config::default());
        Self { plan, config, blueprints: Vec::new(), generation: 0, mistake: None }
    }

    pub(crate) fn compile(&self) -> Result<JobGraph, PlanError> {
        match &self.mistake {
            Some(mistake) => Err(mistake.clone()),
            None => nutkin_optimizer::compile_streaming(&self.plan),
        }
    }

    /// Takes the job out, and leaves an empty one with the same settings.
    pub(crate) fn take(&mut self) -> Self {
        self.generation += 1;
        let (plan, blueprints) = (self.plan.take(), std::mem::take(&mut self.blueprints));
        Self { plan, blueprints, mistake: self.mistake.take(), ..*self }
    }

    pub(crate) fn launch(self, name: &str) -> Result<JobHandle, Error> {
        nutkin_runtime::launch(name, self.compile()?, self.blueprints, self.config)
    }

    fn refuse(&mut self, mistake: PlanError) {
        self.mistake.get_or_insert(mistake);
    }
}

/// Names one job of one environment.
#[derive(Clone)]
pub(crate) struct JobRef {
    draft: Arc<Mutex<Draft>>,
    generation: u64,
}

/// An operator's output, as one reader takes it.
#[derive(Clone)]
pub(crate) struct Edge {
    pub(crate) job: JobRef,
    pub(crate) input: Input,
    pub(crate) partitioner: Partitioner,
}

impl JobRef {
    /// The job that `draft` holds now.
    pub(crate) fn current(draft: &Arc<Mutex<Draft>>) -> Self {
        Self { draft: Arc::clone(draft), generation: draft.lock().generation }
    }

    pub(crate) fn environment(&self) -> &Arc<Mutex<Draft>> {
        &self.draft
    }

    /// Adds an operator that reads `edges`. The id means nothing if they are not all of this job.
    pub(crate) fn add(
        &self,
        kind: OperatorKind,
        name: &str,
        edges: Vec<Edge>,
        mut blueprint: Blueprint,
    ) -> OperatorId {
        let is_own = |edge: &Edge| {
            Arc::ptr_eq(&edge.job.draft, &self.draft) && edge.job.generation == self.generation
        };
        let mut operator = Operator::new(kind, name, []);
        if edges.iter().all(is_own) {
            for edge in edges {
                operator.inputs.push(edge.input);
                blueprint.add_input(edge.partitioner);
            }
        } else {
            for edge in edges {
                edge.job.refuse(PlanError::ForeignStream { operator: operator.label() });
            }
            operator.kind = OperatorKind::Source;
        }
        let added = self.edit(name, |draft| {
            draft.blueprints.push(blueprint);
            draft.plan.add(operator)
        });
        added.unwrap_or(OperatorId(0))
    }

    /// Applies the setting that is called `setting` to an operator.
    pub(crate) fn configure(&self, id: OperatorId, setting: &str, set: impl FnOnce(&mut Operator)) {
        self.edit(setting, |draft| set(&mut draft.plan[id]));
    }

    pub(crate) fn edit_blueprint(&self, id: OperatorId, edit: impl FnOnce(&mut Blueprint)) {
        self.edit("clone", |draft| edit(&mut draft.blueprints[id.0]));
    }

    pub(crate) fn refuse(&self, mistake: PlanError) {
        self.draft.lock().refuse(mistake);
    }

    /// Changes the job, unless it has started. Then the environment's next job is refused, because
    /// the change was probably meant for that one.
    fn edit<R>(&self, call: &str, edit: impl FnOnce(&mut Draft) -> R) -> Option<R> {
        let mut draft = self.draft.lock();
        if draft.generation == self.generation {
            return Some(edit(&mut draft));
        }
        draft.refuse(PlanError::ForeignStream { operator: call.to_owned() });
        None
    }
}
