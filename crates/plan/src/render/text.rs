use std::fmt::{self, Write};

use crate::{InputSide, JobGraph, NodeId};

/// Deeper stages are indented no further, so that the text grows linearly with the plan.
const MAX_INDENT: usize = 12;

impl JobGraph {
    /// The stages as EXPLAIN prints them, with the reason why each unchained edge is unchained,
    /// and then the chains.
    pub fn to_text(&self) -> String {
        self.to_string()
    }

    fn write_stage(&self, f: &mut fmt::Formatter<'_>, id: NodeId, depth: usize) -> fmt::Result {
        let graph = self.stream_graph();
        let (node, inputs) = (&graph[id], graph.inputs(id));
        let indent = "\t".repeat(depth.min(MAX_INDENT));
        writeln!(f, "{indent}Stage {} : {}", id.stage(), super::pact(node.kind))?;
        let mut field =
            |name: &str, value: &dyn fmt::Display| writeln!(f, "{indent}\t{name} : {value}");
        field("content", &one_line(&node.label))?;
        if let Some(uid) = &node.uid {
            field("uid", &one_line(uid))?;
        }
        for &input in inputs {
            let edge = &graph[input];
            if inputs.len() > 1 || edge.from.0 + 1 != id.0 {
                let name = match edge.side {
                    InputSide::Only => "input",
                    InputSide::First => "first_input",
                    InputSide::Second => "second_input",
                };
                field(name, &format_args!("Stage {}", edge.from.stage()))?;
            }
            field("ship_strategy", &edge.ship)?;
            if let Some(reason) = self.chain_break(input) {
                field("not_chained", &reason)?;
            }
        }
        writeln!(f)
    }
}

impl fmt::Display for JobGraph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let graph = self.stream_graph();
        writeln!(f, "== Physical Execution Plan ==")?;
        let mut depths: Vec<usize> = Vec::new();
        for (id, _) in graph.nodes() {
            let below_inputs = graph.inputs(id).iter().map(|&edge| depths[graph[edge].from.0] + 1);
            depths.push(below_inputs.max().unwrap_or(0));
            self.write_stage(f, id, depths[id.0])?;
        }
        writeln!(f, "== Job Graph ==")?;
        for vertex in self.vertices() {
            writeln!(f, "{} (parallelism {})", one_line(&vertex.name), vertex.parallelism)?;
        }
        Ok(())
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
