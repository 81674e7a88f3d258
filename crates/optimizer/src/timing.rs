//! Where timestamps, watermarks and news of splits travel.

use nutkin_plan::{InputSide, NodeId, Plan, PlanError, StreamGraph, TimeUse};

/// The most ways by which records may come from their sources to one subtask that assigns timestamps.
/// It keeps a watermark for each.
const MAX_WAYS: usize = 1 << 16;

/// Fills in the `timing` of every node, and refuses event time where it cannot work.
pub(crate) fn resolve(plan: &Plan, graph: &mut StreamGraph) -> Result<(), PlanError> {
    let uses: Vec<_> = graph.nodes().map(|(_, node)| plan[node.operator].time).collect();
    spread_timestamps(&uses, graph)?;
    spread_splits(&uses, graph);
    check_ways(graph)
}

fn spread_timestamps(uses: &[TimeUse], graph: &mut StreamGraph) -> Result<(), PlanError> {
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
            // Of two inputs, the one without timestamps may well give rise to no record.
            _ => only.or(first.filter(|_| second.is_some() || inputs().any(|edge| edge.steers()))),
        });
        let timing = &mut graph[id].timing;
        (timing.reads_time, timing.assigns_time) = (reads_time, assigns_time);
        timing.emits_time = assigns_time || reads_time && time != TimeUse::Drops;
    }
    Ok(())
}

fn spread_splits(uses: &[TimeUse], graph: &mut StreamGraph) {
    for id in (0..uses.len()).rev().map(NodeId) {
        let mut probes = Vec::new();
        for edge in graph.outputs(id).iter().map(|&edge| graph[edge]).filter(|edge| !edge.steers())
        {
            let reader = graph[edge.to].timing;
            probes.extend((reader.emits_splits && !reader.is_own_split).then_some(reader.probe));
            if let TimeUse::Assigns { probe } = uses[edge.to.0] {
                probes.push(probe);
            }
        }
        let timing = &mut graph[id].timing;
        timing.emits_splits = !probes.is_empty();
        timing.is_own_split =
            timing.emits_splits && matches!(uses[id.0], TimeUse::Needs | TimeUse::Drops);
        timing.probe = probes.into_iter().flatten().min();
    }
}

fn check_ways(graph: &StreamGraph) -> Result<(), PlanError> {
    let mut ways: Vec<usize> = Vec::new();
    for (id, node) in graph.nodes() {
        let edges = graph.inputs(id).iter().map(|&edge| graph[edge]).filter(|edge| !edge.steers());
        let per_edge = edges.map(|edge| {
            let senders = graph[edge.from].parallelism();
            let channels = if edge.ship.is_pointwise() {
                senders.div_ceil(node.parallelism())
            } else {
                senders
            };
            ways[edge.from.0].saturating_mul(channels)
        });
        let own = per_edge.fold(0, usize::saturating_add).max(1);
        if node.timing.assigns_time && own > MAX_WAYS {
            let problem = format!(
                "records come to it by over {MAX_WAYS} ways, each in an order of its own\n\
                 help: assign timestamps before the records are shuffled"
            );
            return Err(PlanError::InvalidSetting { operator: node.label.clone(), problem });
        }
        ways.push(if node.timing.is_own_split { 1 } else { own });
    }
    Ok(())
}
