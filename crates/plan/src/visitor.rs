//! Walks a plan from its sinks.

use std::any::TypeId;
use std::collections::HashMap;

use crate::{InputSide, Operator, OperatorId, Plan, RecordType};

/// Is shown each operator that leads to a sink, once, by [`Plan::accept`].
///
/// ```
/// # use nutkin_plan::*;
/// struct Names(Vec<String>);
///
/// impl Visitor for Names {
///     fn post_visit(&mut self, _: OperatorId, operator: &Operator) {
///         self.0.push(operator.name.clone());
///     }
/// }
///
/// let mut plan = Plan::new(2);
/// let source = plan.add(Operator::new(OperatorKind::Source, "in", []));
/// plan.add(Operator::new(OperatorKind::Sink, "a", [Input::from(source)]));
/// plan.add(Operator::new(OperatorKind::Sink, "b", [Input::from(source)]));
/// assert_eq!(plan.accept(Names(Vec::new())).0, ["in", "a", "b"]);
/// ```
pub trait Visitor {
    /// Called before the operator's inputs. If it returns false, they are not reached through this
    /// operator, and `post_visit` is not called for it.
    fn pre_visit(&mut self, _id: OperatorId, _operator: &Operator) -> bool {
        true
    }

    /// Called after the operator's inputs.
    fn post_visit(&mut self, _id: OperatorId, _operator: &Operator) {}
}

impl Plan {
    /// Walks depth first from each sink, at any depth, and gives the visitor back.
    pub fn accept<V: Visitor>(&self, mut visitor: V) -> V {
        let mut seen = vec![false; self.operators().len()];
        let mut stack: Vec<_> = self.sinks().map(|sink| (sink, false)).collect();
        stack.reverse();
        while let Some((id, inputs_are_done)) = stack.pop() {
            if inputs_are_done {
                visitor.post_visit(id, &self[id]);
            } else if !std::mem::replace(&mut seen[id.0], true) && visitor.pre_visit(id, &self[id])
            {
                stack.push((id, true));
                stack.extend(self[id].inputs.iter().rev().map(|input| (input.from, false)));
            }
        }
        visitor
    }

    /// The operators that lead to a sink, each after its inputs.
    pub fn reachable(&self) -> Vec<OperatorId> {
        struct Reached(Vec<OperatorId>);

        impl Visitor for Reached {
            fn post_visit(&mut self, id: OperatorId, _: &Operator) {
                self.0.push(id);
            }
        }
        let Reached(mut ids) = self.accept(Reached(Vec::new()));
        ids.sort_unstable();
        ids
    }

    /// Per operator, the operator that closes the iteration in which it runs: the one whose head it
    /// depends on.
    pub fn iterations(&self) -> Vec<Option<OperatorId>> {
        let mut iterations = vec![None; self.operators().len()];
        let reachable = self.reachable();
        for &id in &reachable {
            let heads = self[id].inputs.iter().filter(|input| input.side == InputSide::Iteration);
            heads.for_each(|head| iterations[head.from.0] = Some(id));
        }
        for id in reachable.into_iter().filter(|&id| self[id].task.supersteps().is_none()) {
            let inherited = self[id].inputs.iter().find_map(|input| iterations[input.from.0]);
            iterations[id.0] = iterations[id.0].or(inherited);
        }
        iterations
    }

    /// The highest parallelism of the job: its default, or that of an operator that leads to a sink.
    pub fn maximum_parallelism(&self) -> usize {
        struct Highest(usize);

        impl Visitor for Highest {
            fn post_visit(&mut self, _: OperatorId, operator: &Operator) {
                self.0 = self.0.max(operator.parallelism.unwrap_or(0));
            }
        }
        self.accept(Highest(self.parallelism)).0
    }

    /// Each record type of the job once. It has a codec if it has one at any operator.
    pub fn record_types(&self) -> HashMap<TypeId, RecordType> {
        struct Registry(HashMap<TypeId, RecordType>);

        impl Visitor for Registry {
            fn post_visit(&mut self, _: OperatorId, Operator { record, .. }: &Operator) {
                self.0.entry(record.id).or_insert(*record).has_codec |= record.has_codec;
            }
        }
        self.accept(Registry(HashMap::new())).0
    }
}
