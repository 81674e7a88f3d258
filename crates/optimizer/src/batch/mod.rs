//! Chooses the strategies of a batch plan, in one pass from its sources to its sinks.
//!
//! Each operator becomes one or more nodes ([`builder`]). Its choice depends on what is known of its
//! inputs: their size ([`estimates`]) and how they already lie ([`layout`]).

mod builder;
mod estimates;
mod iterations;
mod joins;
mod layout;
mod one_input;

use builder::Builder;
use nutkin_plan::{Hint, InputSide, OperatorKind, OptimizedPlan, Plan, PlanError, Task};

use crate::chaining;
use crate::settings::check_uids;

/// The cost-based optimizer for batch plans.
///
/// ```
/// # use nutkin_optimizer::Optimizer;
/// # use nutkin_plan::*;
/// let mut plan = Plan::new(2);
/// let source = plan.add(Operator::new(OperatorKind::Source, "in", []));
/// plan.add(Operator::new(OperatorKind::Sink, "out", [Input::from(source)]));
///
/// let optimized = Optimizer::new(1 << 30).compile(plan)?;
/// assert_eq!((optimized.data_sources().count(), optimized.data_sinks().count()), (1, 1));
/// # Ok::<(), PlanError>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Optimizer {
    memory_budget: usize,
}

impl Optimizer {
    /// An optimizer for jobs that may hold this many bytes of records before they spill.
    pub fn new(memory_budget: usize) -> Self {
        Self { memory_budget }
    }

    /// Chooses how each operator that leads to a sink will run, or says what is wrong with the plan.
    pub fn compile(&self, plan: Plan) -> Result<OptimizedPlan, PlanError> {
        check_uids(&plan)?;
        let operators = plan.reachable();
        if operators.is_empty() {
            return Err(PlanError::Empty);
        }
        let mut builder = Builder::new(&plan, &operators, self.memory_budget);
        for &id in &operators {
            builder.check_iteration(id)?;
            let operator = &plan[id];
            let has_sets =
                operator.inputs.iter().any(|input| input.side == InputSide::BroadcastSet);
            if has_sets && operator.task != Task::Process && operator.kind != OperatorKind::Sink {
                let problem = "has no context from which to read a broadcast set";
                return Err(PlanError::Unsupported { operator: operator.label(), problem });
            }
            let output = match (&operator.task, operator.hints.strategy) {
                (Task::Join(_, kind), _) => builder.join(id, *kind)?,
                (Task::Aggregate(key), None | Some(Hint::Sort | Hint::NoCombiner)) => {
                    builder.aggregate(id, key)?
                }
                (_, Some(hint)) => {
                    let why = "that hint is for another kind of operator";
                    return Err(PlanError::UnfitHint { operator: operator.label(), hint, why });
                }
                (Task::GroupReduce { key, sorts_groups }, _) => {
                    builder.group_reduce(id, key, *sorts_groups)?
                }
                (Task::HashPartition(key), _) => builder.hash_partition(id, key)?,
                (Task::RangePartition(key), _) => builder.range_partition(id, key)?,
                (Task::SortPartition(key), _) => builder.sort_partition(id, key)?,
                (Task::TotalSort(key), _) => builder.total_sort(id, key)?,
                (Task::CoGroup(_), _) => builder.co_group(id)?,
                (Task::BroadcastSet, _) => builder.broadcast_set(id)?,
                (Task::IterationHead, _) => builder.iteration_head(id)?,
                (Task::SolutionSet(key), _) => builder.solution_set(id, key)?,
                (Task::SolutionJoin(key), _) => builder.solution_join(id, key)?,
                (Task::BulkIteration { .. } | Task::DeltaIteration { .. }, _) => {
                    builder.iteration_end(id)?
                }
                _ => builder.element_wise(id)?,
            };
            builder.set_output(id, output);
        }
        let job = chaining::chain(builder.graph, plan.chaining);
        Ok(OptimizedPlan::new(plan, job))
    }
}
