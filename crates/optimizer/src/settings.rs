//! Flink's defaults and refusals for the settings of operators and edges.

use std::collections::HashMap;

use nutkin_plan::{
    KeyGroups, MAX_KEY_GROUPS, Operator, OperatorKind, Plan, PlanError, ShipStrategy, StreamNode,
};

pub(crate) fn check_uids(plan: &Plan) -> Result<(), PlanError> {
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

pub(crate) fn key_groups(plan: &Plan, operator: &Operator) -> Result<KeyGroups, PlanError> {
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

pub(crate) fn ship_strategy(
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
