use std::fmt::{self, Write};

use super::diagram::Diagram;
use crate::{ChainBreak, ExchangeMode, InputSide, ShipStrategy};

/// Deeper stages are indented no further, so that the text grows linearly with the plan.
const MAX_INDENT: usize = 12;

impl Diagram<'_> {
    pub(super) fn write_text(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let title =
            if self.chains.is_some() { "Physical Execution Plan" } else { "Unoptimized Plan" };
        writeln!(f, "== {title} ==")?;
        let mut depths: Vec<usize> = Vec::new();
        for (position, node) in self.nodes.iter().enumerate() {
            depths.push(node.inputs.iter().map(|edge| depths[edge.from] + 1).max().unwrap_or(0));
            self.write_stage(f, position, depths[position])?;
        }
        let Some(chains) = self.chains else { return Ok(()) };
        writeln!(f, "== Job Graph ==")?;
        chains.iter().try_for_each(|it| {
            writeln!(f, "{} (parallelism {})", one_line(&it.name), it.parallelism)
        })
    }

    fn write_stage(
        &self,
        f: &mut fmt::Formatter<'_>,
        position: usize,
        depth: usize,
    ) -> fmt::Result {
        let (node, indent) = (&self.nodes[position], "\t".repeat(depth.min(MAX_INDENT)));
        writeln!(f, "{indent}Stage {} : {}", position + 1, node.class())?;
        let mut field = |name: &str, value: Option<String>| {
            value.map_or(Ok(()), |value| writeln!(f, "{indent}\t{name} : {}", one_line(&value)))
        };
        let stage = |position: usize| format!("Stage {}", position + 1);
        let key = node.choice.as_ref().and_then(|choice| choice.key.as_ref()).or(node.key);
        field("content", Some(node.label.clone()))?;
        field("uid", node.uid.map(str::to_owned))?;
        for edge in &node.inputs {
            let name = match edge.side {
                InputSide::First => "first_input",
                InputSide::Second => "second_input",
                InputSide::BroadcastSet => "broadcast_set",
                InputSide::Only | InputSide::Iteration => "input",
            };
            field(
                name,
                (node.inputs.len() > 1 || edge.from + 1 != position).then(|| stage(edge.from)),
            )?;
            let ship = edge.ship.map(|ship| match (ship, key, edge.mode) {
                (ShipStrategy::Hash | ShipStrategy::Range, Some(key), _) => format!("{ship}{key}"),
                (_, _, ExchangeMode::Pipelined) => ship.to_string(),
                (_, _, ExchangeMode::Blocking) => format!("{ship} (in place, when complete)"),
                (_, _, ExchangeMode::Cached) => {
                    format!("{ship} (in place, cached for all supersteps)")
                }
            });
            field("side_output", edge.side_output.map(str::to_owned))?;
            field("ship_strategy", ship)?;
            let chain_break = edge.chain_break.filter(|&reason| reason != ChainBreak::Blocking);
            field("not_chained", chain_break.map(|reason| reason.to_string()))?;
        }
        field("in_iteration", node.iteration.map(stage))?;
        if let Some(choice) = &node.choice {
            field("key", key.filter(|_| self.chains.is_none()).map(ToString::to_string))?;
            field("driver_strategy", choice.driver.clone())?;
            choice.reasons.iter().try_for_each(|reason| field("reason", Some(reason.clone())))?;
            field(
                "record_type",
                choice.record.map(|it| format!("{} ({} bytes)", it.name, it.size)),
            )?;
            field("estimate", choice.estimate.map(|estimate| estimate.to_string()))?;
        }
        writeln!(f)
    }
}

/// Spells out control characters, so that a name cannot forge a line or drive a terminal.
fn one_line(text: &str) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        text.chars().try_for_each(|c| {
            if c.is_control() { write!(f, "{}", c.escape_default()) } else { f.write_char(c) }
        })
    })
}
