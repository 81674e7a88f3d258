//! Sources, sinks, and operators with one input.

use nutkin_plan::InputSide::{self, Only};
use nutkin_plan::{Hint, OperatorId, PlanError, PlanKey, Role, ShipStrategy, StreamNode, Task};

use super::builder::{
    Arrival, Builder, Compiled, Explain, Feed, Output, gathering, noting_reuse, one_subtask,
};
use super::layout::Layout;

/// A combiner is left out if the hinted number of keys is above this share of the records.
const USELESS_COMBINER: f64 = 0.8;

impl Builder<'_> {
    pub(super) fn element_wise(&mut self, id: OperatorId) -> Compiled {
        let (operator, mut node) = (&self.plan[id], self.main_node(id)?);
        let own: Vec<_> = operator.inputs.iter().filter(|input| input.side == Only).collect();
        if let [input] = own[..]
            && let Output { node: from, layout: Layout { is_ordered: true, .. } } =
                *self.output(input.from)
            && (operator.parallelism, input.ship) == (None, None)
            && self.graph[from].parallelism() != node.parallelism()
        {
            node.key_groups = self.graph[from].key_groups;
            node =
                node.because("it takes the parallelism of its input, to keep that input's order");
        }
        let Arrival { mut feeds, layout } = self.as_written(&node, Only)?;
        let is_ordered = layout.is_ordered || operator.task == Task::First;
        let sets = operator.inputs.iter().filter(|input| input.side == InputSide::BroadcastSet);
        feeds.extend(sets.map(|set| Feed::blocking(self.output(set.from).node, set.side, true)));
        let layout = match operator.task {
            Task::Filter | Task::Inspect => layout.forwarded(operator, Only).and(layout),
            // It may emit in any order.
            Task::MapPartition | Task::Process => layout.forwarded(operator, Only).unsorted(),
            _ => layout.forwarded(operator, Only),
        };
        Ok(Output { node: self.add(node, feeds)?, layout: Layout { is_ordered, ..layout } })
    }

    pub(super) fn broadcast_set(&mut self, id: OperatorId) -> Compiled {
        let node = StreamNode { key_groups: one_subtask(), ..self.main_node(id)? };
        let feeds = self.arrival(&node, Only, gathering).feeds;
        Ok(Output { node: self.add(node, feeds)?, layout: Layout::default() })
    }

    pub(super) fn aggregate(&mut self, id: OperatorId, key: &PlanKey) -> Compiled {
        let (operator, node) = (&self.plan[id], self.main_node(id)?);
        let arrival = self.partitioned(&node, Only, key, false);
        let is_hinted = operator.hints.records.is_some() || operator.hints.bytes.is_some();
        let output = self.estimates.output(id).filter(|_| is_hinted);
        let repeats_little = output
            .zip(self.estimates.input(self.plan, id, Only))
            .is_some_and(|(output, input)| output.records > input.records * USELESS_COMBINER);

        let mut partials = Vec::new();
        for &feed in &arrival.feeds {
            let (merges, reason) = match (operator.hints.strategy, feed.ship) {
                (Some(Hint::NoCombiner), _) => (false, "the hint forbids a combiner"),
                (_, ShipStrategy::Forward) => {
                    (false, "no shuffle follows, so combining would save nothing")
                }
                _ if repeats_little => (false, "by the size hint, keys hardly repeat"),
                _ => (true, "it shrinks the shuffle, and steps aside if keys hardly repeat"),
            };
            let combine = self.helper(
                &node,
                Role::Combine { merges },
                if merges { "Combine" } else { "Pair" },
            );
            let combine = StreamNode {
                key_groups: self.graph[feed.from].key_groups,
                ..combine.because(reason)
            };
            let from = self.add(combine, vec![Feed { ship: ShipStrategy::Forward, ..feed }])?;
            partials.push(Feed { from, input: 0, ..feed });
        }

        let (sorts, reason) = match output {
            _ if operator.hints.strategy == Some(Hint::Sort) => {
                (true, "the hint demands it".to_owned())
            }
            Some(output) if output.bytes > self.memory => {
                (true, format!("a table of {output} would not fit in memory"))
            }
            _ => (false, "a table is cheaper than a sort, and spills if it must".to_owned()),
        };
        let node = noting_reuse(StreamNode { role: Role::Group { sorts }, ..node }, &arrival, key);
        let node = node.driver(if sorts { "Sorted Reduce" } else { "Hash Reduce" }).because(reason);
        let sorted = if sorts { vec![key.clone()] } else { Vec::new() };
        let layout = Layout { sorted, ..arrival.layout }.forwarded(operator, Only);
        Ok(Output { node: self.add(node, partials)?, layout })
    }

    pub(super) fn group_reduce(
        &mut self,
        id: OperatorId,
        key: &PlanKey,
        sorts_groups: bool,
    ) -> Compiled {
        let node = self.main_node(id)?;
        let arrival = self.partitioned(&node, Only, key, false);
        let sorts = sorts_groups || !arrival.layout.sorted.contains(key);
        let mut node =
            noting_reuse(StreamNode { role: Role::Group { sorts }, ..node }, &arrival, key);
        if !sorts {
            node = node.because(format!("no sort: the input is already sorted by {key}"));
        }
        let layout =
            Layout { sorted: vec![key.clone()], ..arrival.layout }.forwarded(&self.plan[id], Only);
        Ok(Output { node: self.add(node.driver("Sorted Group Reduce"), arrival.feeds)?, layout })
    }

    pub(super) fn hash_partition(&mut self, id: OperatorId, key: &PlanKey) -> Compiled {
        let node = self.main_node(id)?;
        let arrival = self.partitioned(&node, Only, key, true);
        let node = noting_reuse(node, &arrival, key);
        self.keeping_records(node, arrival)
    }

    pub(super) fn range_partition(&mut self, id: OperatorId, key: &PlanKey) -> Compiled {
        let (node, arrival) = self.ranged(self.main_node(id)?, key)?;
        self.keeping_records(node, arrival)
    }

    pub(super) fn sort_partition(&mut self, id: OperatorId, key: &PlanKey) -> Compiled {
        let node = self.main_node(id)?;
        let arrival = self.as_written(&node, Only)?;
        self.sorted(node, arrival, key)
    }

    pub(super) fn total_sort(&mut self, id: OperatorId, key: &PlanKey) -> Compiled {
        let (node, arrival) = self.ranged(self.main_node(id)?, key)?;
        self.sorted(node, arrival, key)
    }

    /// Brings the input to `node` in ranges of `key`.
    fn ranged(
        &mut self,
        node: StreamNode,
        key: &PlanKey,
    ) -> Result<(StreamNode, Arrival), PlanError> {
        if node.parallelism() == 1 {
            let arrival = self.arrival(&node, Only, gathering);
            let layout = if arrival.stays() { arrival.layout } else { Layout::default() };
            return Ok((node, Arrival { layout, ..arrival }));
        }
        let in_place = self.partitioned(&node, Only, key, false);
        if in_place.stays() && in_place.layout.ranged.contains(key) {
            return Ok((noting_reuse(node, &in_place, key), in_place));
        }
        let sample = self
            .helper(&node, Role::Store, "Sample")
            .because("the ranges are cut from a sample of all the keys");
        let feeds = self.as_written(&sample, Only)?.feeds;
        let sample = self.add(sample, feeds)?;
        let resend = self.add(
            self.helper(&node, Role::Resend, "Resend"),
            vec![Feed::blocking(sample, Only, false)],
        )?;
        let feed = Feed {
            from: resend,
            input: 0,
            side: Only,
            ship: ShipStrategy::Range,
            is_blocking: false,
        };
        Ok((
            node,
            Arrival {
                feeds: vec![feed],
                layout: Layout { ranged: vec![key.clone()], ..Layout::default() },
            },
        ))
    }

    fn sorted(&mut self, node: StreamNode, mut arrival: Arrival, key: &PlanKey) -> Compiled {
        arrival.layout.is_ordered = true;
        if arrival.layout.sorted.contains(key) {
            let reason = format!("no sort: the input is already sorted by {key}");
            return self.keeping_records(
                StreamNode { role: Role::Satisfied, ..node }.because(reason),
                arrival,
            );
        }
        arrival.layout.sorted = vec![key.clone()];
        self.keeping_records(node.driver(format!("Sort on {key}")), arrival)
    }

    fn keeping_records(
        &mut self,
        node: StreamNode,
        Arrival { feeds, layout }: Arrival,
    ) -> Compiled {
        let layout = layout.forwarded(&self.plan[node.operator], Only).and(layout);
        Ok(Output { node: self.add(node, feeds)?, layout })
    }
}
