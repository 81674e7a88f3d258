//! Turns a [`Plan`] into a [`JobGraph`], or says what is wrong with it.
//!
//! This crate starts no threads and does no I/O, so any job can be explained without running it.

mod batch;
mod chaining;
mod settings;
mod streaming;
mod timing;

pub use batch::Optimizer;
use nutkin_plan::{JobGraph, Plan, PlanError};

/// Gives every operator a parallelism and every edge a partitioner, by Flink's rules for streams,
/// and chains what can be chained.
///
/// ```
/// # use nutkin_plan::*;
/// let mut plan = Plan::new(2);
/// let source = plan.add(Operator::new(OperatorKind::Source, "in", []));
/// plan.add(Operator::new(OperatorKind::Sink, "out", [Input::from(source)]));
///
/// let job = nutkin_optimizer::compile_streaming(&plan)?;
/// assert_eq!(job.vertices()[0].name, "Source: in -> Sink: out");
/// # Ok::<(), PlanError>(())
/// ```
pub fn compile_streaming(plan: &Plan) -> Result<JobGraph, PlanError> {
    Ok(chaining::chain(streaming::stream_graph(plan)?, plan.chaining))
}
