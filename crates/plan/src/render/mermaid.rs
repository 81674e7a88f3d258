use std::fmt::{self, Write};

use crate::JobGraph;

impl JobGraph {
    /// A Mermaid flowchart, with a box around each chain and thick arrows between threads.
    pub fn to_mermaid(&self) -> String {
        fmt::from_fn(|f| self.write_mermaid(f)).to_string()
    }

    fn write_mermaid(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let graph = self.stream_graph();
        writeln!(f, "flowchart LR")?;
        for vertex in self.vertices() {
            let head = vertex.head().stage();
            writeln!(f, "    subgraph chain{head} [\"parallelism {}\"]", vertex.parallelism)?;
            for &node in &vertex.nodes {
                writeln!(f, "        n{}[\"{}\"]", node.stage(), escaped(&graph[node].label))?;
            }
            writeln!(f, "    end")?;
        }
        for (id, edge) in graph.edges() {
            let arrow = if self.is_chained(id) { "-->" } else { "==>" };
            writeln!(f, "    n{} {arrow}|{}| n{}", edge.from.stage(), edge.ship, edge.to.stage())?;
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
