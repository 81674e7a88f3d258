//! Flink's defaults and refusals for a streaming plan.

use std::collections::HashMap;

use nutkin_plan::{
    Input, KeyGroups, MAX_KEY_GROUPS, NodeId, Operator, OperatorKind, Plan, PlanError,
    ShipStrategy, StreamEdge, StreamGraph, StreamNode,
};

pub(crate) fn stream_graph(plan: &Plan) -> Result<StreamGraph, PlanError> {
    check_uids(plan)?;
    let mut reader_of = vec![None; plan.operators().len()];
    for (_, operator) in plan.operators() {
        operator.inputs.iter().for_each(|input| reader_of[input.from.0] = Some(operator));
    }

    let mut graph = StreamGraph::default();
    let mut node_of: Vec<Option<NodeId>> = vec![None; reader_of.len()];
    for (id, operator) in plan.operators() {
        // As in Flink, an unread source is left out, and any other unread operator still runs.
        if operator.kind.is_source() && reader_of[id.0].is_none() {
            continue;
        }
        let sender = |input: &Input| node_of[input.from.0].expect("what is read has a node");
        let (label, key_groups) = match (operator.kind, reader_of[id.0]) {
            (OperatorKind::Combiner, Some(aggregate)) => (
                format!("{} ({})", operator.name, aggregate.name),
                graph[sender(&operator.inputs[0])].key_groups,
            ),
            _ => (operator.label(), key_groups(plan, operator)?),
        };
        let to = graph.add_node(StreamNode {
            operator: id,
            kind: operator.kind,
            label,
            uid: operator.uid.clone(),
            key_groups,
            chaining: operator.chaining,
        });
        for (position, input) in operator.inputs.iter().enumerate() {
            let from = sender(input);
            let ship = ship_strategy(input.ship, &graph[from], &graph[to])?;
            graph.add_edge(StreamEdge { from, to, input: position, side: input.side, ship });
        }
        node_of[id.0] = Some(to);
    }
    if graph.nodes().len() == 0 { Err(PlanError::Empty) } else { Ok(graph) }
}

fn check_uids(plan: &Plan) -> Result<(), PlanError> {
    let mut owners = HashMap::new();
    for (_, operator) in plan.operators() {
        if let Some(uid) = &operator.uid
            && let Some(first) = owners.insert(uid, operator)
        {
            let (first, second) = (first.label(), operator.label());
            return Err(PlanError::DuplicateUid { uid: uid.clone(), first, second });
        }
    }
    Ok(())
}

fn key_groups(plan: &Plan, operator: &Operator) -> Result<KeyGroups, PlanError> {
    let parallelism = match (operator.kind, operator.parallelism) {
        (OperatorKind::SerialSource, None | Some(1)) => 1,
        (OperatorKind::SerialSource, Some(parallelism)) => {
            return Err(PlanError::NotParallel { operator: operator.label(), parallelism });
        }
        (_, own) => own.unwrap_or(plan.parallelism),
    };
    let max_parallelism = (operator.max_parallelism.or(plan.max_parallelism))
        .unwrap_or_else(|| KeyGroups::default_count(parallelism));
    for (setting, value) in [("parallelism", parallelism), ("max parallelism", max_parallelism)] {
        if !(1..=MAX_KEY_GROUPS).contains(&value) {
            return Err(PlanError::OutOfRange { operator: operator.label(), setting, value });
        }
    }
    KeyGroups::new(max_parallelism, parallelism).ok_or_else(|| PlanError::AboveMaxParallelism {
        operator: operator.label(),
        parallelism,
        max_parallelism,
    })
}

fn ship_strategy(
    chosen: Option<ShipStrategy>,
    from: &StreamNode,
    to: &StreamNode,
) -> Result<ShipStrategy, PlanError> {
    match (chosen, from.parallelism() == to.parallelism()) {
        (None, true) => Ok(ShipStrategy::Forward),
        (None, false) => Ok(ShipStrategy::Rebalance),
        (Some(ShipStrategy::Forward), false) => Err(PlanError::ForwardChangesParallelism {
            from: from.label.clone(),
            from_parallelism: from.parallelism(),
            to: to.label.clone(),
            to_parallelism: to.parallelism(),
        }),
        (Some(ship), _) => Ok(ship),
    }
}
