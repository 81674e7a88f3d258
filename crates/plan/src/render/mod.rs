//! The three forms in which a [`JobGraph`](crate::JobGraph) is shown.

mod json;
mod mermaid;
mod text;

use crate::OperatorKind;

/// Flink's word for the kind of a node.
fn pact(kind: OperatorKind) -> &'static str {
    match kind {
        OperatorKind::Source | OperatorKind::SerialSource => "Data Source",
        OperatorKind::Transformation | OperatorKind::Combiner => "Operator",
        OperatorKind::Sink => "Data Sink",
    }
}
