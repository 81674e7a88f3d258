//! A streaming plan runs as it is written: one node per operator.

use nutkin_plan::{
    BadRecords, DEAD_LETTERS, ExchangeMode, Input, NodeId, OperatorKind, Plan, PlanError, Role,
    SideOutputs, StreamEdge, StreamGraph, StreamNode, Timing,
};

use crate::settings::{check_uids, key_groups, ship_strategy};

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
            _ if operator.follows_input
                && operator.parallelism.or(operator.max_parallelism).is_none() =>
            {
                (operator.label(), graph[sender(&operator.inputs[0])].key_groups)
            }
            _ => (operator.label(), key_groups(plan, operator)?),
        };
        let to = graph.add_node(StreamNode {
            operator: id,
            kind: operator.kind,
            label,
            uid: operator.uid.clone(),
            key: operator.key.clone(),
            key_groups,
            chaining: operator.chaining,
            role: Role::Main,
            in_loop: None,
            choice: None,
            timing: Timing::default(),
            bad_records: operator.bad_records,
        });
        for (position, input) in operator.inputs.iter().enumerate() {
            check_side_output(plan, input)?;
            let from = sender(input);
            let ship = ship_strategy(input.ship, &graph[from], &graph[to])?;
            graph.add_edge(StreamEdge {
                from,
                to,
                input: position,
                side: input.side,
                ship,
                mode: ExchangeMode::Pipelined,
                side_output: input.side_output,
            });
        }
        node_of[id.0] = Some(to);
    }
    crate::timing::resolve(plan, &mut graph)?;
    if graph.nodes().len() == 0 { Err(PlanError::Empty) } else { Ok(graph) }
}

fn check_side_output(plan: &Plan, input: &Input) -> Result<(), PlanError> {
    let (Some(name), sender) = (input.side_output, &plan[input.from]) else { return Ok(()) };
    let has_letters = name == DEAD_LETTERS && sender.bad_records == BadRecords::DeadLetter;
    if has_letters || [SideOutputs::Any, SideOutputs::Only(name)].contains(&sender.side_outputs) {
        return Ok(());
    }
    Err(PlanError::NoSuchSideOutput { operator: sender.label(), name })
}
