use std::fmt::{self, Write};

use super::diagram::Diagram;
use crate::ExchangeMode;

impl Diagram<'_> {
    pub(super) fn write_mermaid(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let node = |position: usize| {
            format!("n{}[\"{}\"]", position + 1, escaped(&self.nodes[position].label))
        };
        writeln!(f, "flowchart LR")?;
        for chain in self.chains.unwrap_or_default() {
            let head = chain.head().stage();
            writeln!(f, "    subgraph chain{head} [\"parallelism {}\"]", chain.parallelism)?;
            chain.nodes.iter().try_for_each(|id| writeln!(f, "        {}", node(id.0)))?;
            writeln!(f, "    end")?;
        }
        if self.chains.is_none() {
            (0..self.nodes.len()).try_for_each(|position| writeln!(f, "    {}", node(position)))?;
        }
        for (to, node) in (1..).zip(&self.nodes) {
            for edge in &node.inputs {
                let arrow = match (edge.mode, edge.chain_break) {
                    (ExchangeMode::Pipelined, None) => "-->",
                    (ExchangeMode::Pipelined, Some(_)) => "==>",
                    _ => "-.->",
                };
                let label = edge.ship.map(|ship| format!("|{ship}|")).unwrap_or_default();
                writeln!(f, "    n{} {arrow}{label} n{to}", edge.from + 1)?;
            }
            if let Some((head, next)) = node.closes {
                writeln!(f, "    n{} -.->|next superstep| n{}", next + 1, head + 1)?;
            }
        }
        Ok(())
    }
}

/// Mermaid reads HTML, Markdown and its own directives inside labels, so all but plain characters
/// become entity codes. A colon is plain only before a space: `fa:fa-car` draws an icon.
fn escaped(label: &str) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        label.char_indices().try_for_each(|(at, c)| {
            if c.is_alphanumeric() || " -/,.()".contains(c) || label[at..].starts_with(": ") {
                f.write_char(c)
            } else {
                write!(f, "#{};", u32::from(c))
            }
        })
    })
}
