//! Where timestamps, watermarks and news of splits travel.

use nutkin_plan::{InputSide, NodeId, Plan, PlanError, StreamGraph, TimeUse};

/// Fills in the `timing` of every node, and refuses event time where there are no timestamps.
pub(crate) fn resolve(plan: &Plan, graph: &mut StreamGraph) -> Result<(), PlanError> {
    let uses: Vec<_> = graph.nodes().map(|(_, node)| plan[node.operator].time).collect();
    // Per node, the operator whose records it may emit without timestamps.
    let mut untimed: Vec<Option<NodeId>> = Vec::new();
    for (id, &time) in uses.iter().enumerate().map(|(index, time)| (NodeId(index), time)) {
        let inputs = || graph.inputs(id).iter().map(|&edge| graph[edge]);
        let lacking =
            |side| inputs().filter(|it| it.side == side).find_map(|it| untimed[it.from.0]);
        let [only, first, second] =
            [InputSide::Only, InputSide::First, InputSide::Second].map(lacking);
        if let (TimeUse::Needs, Some(input)) = (time, only.or(first).or(second)) {
            let (operator, input) = (graph[id].label.clone(), graph[input].label.clone());
            return Err(PlanError::NoTimestamps { operator, input });
        }
        let reads_time = inputs().any(|edge| graph[edge.from].timing.emits_time);
        let assigns_time = matches!(time, TimeUse::Assigns { .. });
        untimed.push(match time {
            _ if assigns_time => None,
            _ if time == TimeUse::Drops || graph[id].kind.is_source() => Some(id),
            // One of two inputs often only steers the other.
            _ => only.or(first.filter(|_| second.is_some())),
        });
        let timing = &mut graph[id].timing;
        (timing.reads_time, timing.assigns_time) = (reads_time, assigns_time);
        timing.emits_time = assigns_time || reads_time && time != TimeUse::Drops;
    }

    for id in (0..uses.len()).rev().map(NodeId) {
        if graph[id].timing.emits_time || uses[id.0] == TimeUse::Drops {
            continue;
        }
        let probes = graph.outputs(id).iter().filter_map(|&edge| {
            let (reader, timing) = (graph[edge].to, graph[graph[edge].to].timing);
            match uses[reader.0] {
                TimeUse::Assigns { probe } => Some(probe),
                _ => timing.emits_splits.then_some(timing.probe),
            }
        });
        let probes: Vec<_> = probes.collect();
        let timing = &mut graph[id].timing;
        timing.emits_splits = !probes.is_empty();
        timing.probe = probes.into_iter().flatten().min();
    }
    Ok(())
}
