//! Bulk and delta iterations. Every edge into or out of one is blocking, so its nodes can run once
//! per superstep while the rest of the job runs once.

use nutkin_plan::InputSide::{self, First, Only, Second};
use nutkin_plan::{
    Loop, NodeId, OperatorId, OperatorKind, PlanError, PlanKey, Role, StreamNode, Task,
};

use super::builder::{Builder, Compiled, Explain, Feed, Output, noting_reuse};
use super::layout::Layout;

impl Builder<'_> {
    pub(super) fn check_iteration(&self, id: OperatorId) -> Result<(), PlanError> {
        let operator = &self.plan[id];
        let is_start = matches!(operator.task, Task::IterationHead | Task::SolutionSet(_));
        let own =
            if operator.task.supersteps().is_some() { Some(id) } else { self.iterations[id.0] };
        let mut of_inputs =
            operator.inputs.iter().filter_map(|input| self.iterations[input.from.0]);
        let problem = if of_inputs.any(|end| is_start || Some(end) != own) {
            "is in two iterations at once, but they cannot be nested"
        } else if is_start && own.is_none() || operator.kind == OperatorKind::Sink && own.is_some()
        {
            "takes records out of an iteration, but only its result can leave it"
        } else if operator.task.supersteps() == Some(0) {
            "must have at least one superstep"
        } else {
            return Ok(());
        };
        Err(PlanError::Unsupported { operator: operator.label(), problem })
    }

    /// What goes round stays in the subtask that stored it, so all these nodes share the key groups
    /// of the operator that closes the iteration.
    fn node_of_iteration(&self, id: OperatorId) -> Result<StreamNode, PlanError> {
        let end = self.iterations[id.0].expect("it is in an iteration");
        Ok(StreamNode { key_groups: self.main_node(end)?.key_groups, ..self.main_node(id)? })
    }

    pub(super) fn iteration_head(&mut self, id: OperatorId) -> Compiled {
        let node = self.node_of_iteration(id)?;
        let initial = StreamNode { in_loop: None, ..self.helper(&node, Role::Store, "Initial") };
        let feeds = self.as_written(&initial, Only)?.feeds;
        let initial = self.add(initial, feeds)?;
        Ok(Output {
            node: self.add(node, vec![Feed::blocking(initial, Only, false)])?,
            layout: Layout::default(),
        })
    }

    pub(super) fn solution_set(&mut self, id: OperatorId, key: &PlanKey) -> Compiled {
        let node = StreamNode { in_loop: None, ..self.node_of_iteration(id)? };
        let arrival = self.partitioned(&node, Only, key, true);
        let node = noting_reuse(node, &arrival, key);
        Ok(Output { node: self.add(node, arrival.feeds)?, layout: Layout::hashed_by(key) })
    }

    pub(super) fn solution_join(&mut self, id: OperatorId, key: &PlanKey) -> Compiled {
        let node = self.node_of_iteration(id)?.driver("Hash (build: solution set)");
        let mut arrival = self.partitioned(&node, First, key, true);
        let node = noting_reuse(node, &arrival, key);
        let layout = arrival.layout.forwarded(&self.plan[id], First);
        let solution = self.plan[id].inputs.iter().filter(|input| input.side == Second);
        arrival
            .feeds
            .extend(solution.map(|it| Feed::blocking(self.output(it.from).node, Second, false)));
        Ok(Output { node: self.add(node, arrival.feeds)?, layout })
    }

    pub(super) fn iteration_end(&mut self, id: OperatorId) -> Compiled {
        let (operator, node) = (&self.plan[id], self.main_node(id)?);
        let inside = StreamNode { in_loop: Some(self.loop_index(id)), ..node.clone() };
        let next = self.helper(&inside, Role::Store, "Next");
        let feeds = self.as_written(&next, First)?.feeds;
        let next = self.add(next, feeds)?;

        let (conclusion, until_empty, layout) = if let Task::DeltaIteration { key, .. } =
            &operator.task
        {
            let arrival = self.partitioned(&inside, Second, key, true);
            let delta = noting_reuse(self.helper(&inside, Role::Conclude, "Update"), &arrival, key);
            (Some(self.add(delta, arrival.feeds)?), Some(next), Layout::hashed_by(key))
        } else {
            let feeds = self.as_written(&inside, Second)?.feeds;
            let criterion = self.helper(&inside, Role::Conclude, "Criterion");
            let criterion = (!feeds.is_empty()).then(|| self.add(criterion, feeds)).transpose()?;
            (criterion, criterion, Layout::default())
        };

        let starts = operator.inputs.iter().filter(|input| input.side == InputSide::Iteration);
        let starts: Vec<NodeId> = starts.map(|start| self.output(start.from).node).collect();
        let supersteps = operator.task.supersteps().expect("it closes an iteration");
        let awaited = [next].into_iter().chain(conclusion);
        let feeds = awaited.map(|from| Feed::blocking(from, Only, false)).collect();
        let result = self.add(node.driver(format!("At most {supersteps} supersteps")), feeds)?;
        let (head, solution) = (starts[0], starts.get(1).copied());
        let initial = self.graph[self.graph.inputs(head)[0]].from;
        self.graph.loops.push(Loop {
            supersteps,
            initial,
            solution,
            head,
            next,
            until_empty,
            result,
        });
        Ok(Output { node: result, layout })
    }
}
