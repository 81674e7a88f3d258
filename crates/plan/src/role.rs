//! What the batch optimizer decides about a node.

use std::fmt;

use crate::InputSide;

/// Which part of its operator's work a node does. One operator of a plan can become several nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// All of it, or the part that emits its output.
    Main,
    /// Nothing: the input is already as the operator would leave it.
    Satisfied,
    /// Turns an aggregate's records into partial results, ahead of the exchange.
    Combine {
        /// Whether those of one key are merged there. If not, each record makes one.
        merges: bool,
    },
    /// Brings the records, or partial results, of each key together.
    Group {
        /// Whether it sorts them. If not, an aggregate keeps a table, and other input is sorted.
        sorts: bool,
    },
    /// Takes in one input of a join or a co-group, before the other is read.
    Build {
        /// The input.
        side: InputSide,
        /// Whether it is sorted, and not put in a table.
        sorts: bool,
    },
    /// Matches the other input with the one that was built.
    Probe {
        /// The input that was built.
        built: InputSide,
    },
    /// Stores an input, whatever its reader is doing.
    Buffer,
    /// Emits what a `Buffer` has stored.
    Replay,
    /// Stores an input for the operator's own use: to sample it, or as an iteration's next input.
    Store,
    /// Emits what a `Store` has sampled.
    Resend,
    /// Takes an iteration's termination criterion, or changes to its solution set.
    Conclude,
}

/// The expected output of a node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// How many records.
    pub records: f64,
    /// How many bytes they take in memory.
    pub bytes: f64,
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} records, {}B", scaled(self.records, ""), scaled(self.bytes, " "))
    }
}

/// Three digits at most, and a metric prefix.
fn scaled(number: f64, gap: &str) -> String {
    let power = ((number * 1.0005).max(1.0).log10() / 3.0).floor().min(5.0);
    let (number, prefix) =
        (number / 1000f64.powf(power), ["", "k", "M", "G", "T", "P"][power as usize]);
    let decimals = usize::from(power > 0.0 && number < 99.95);
    format!("{number:.decimals$}{gap}{prefix}")
}

/// What EXPLAIN says about a node of a batch job.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    /// Flink's word for the node's kind.
    pub pact: &'static str,
    /// The algorithm.
    pub driver: Option<String>,
    /// Why the optimizer chose this way.
    pub reasons: Vec<String>,
    /// Its output, if anything is known of the input.
    pub estimate: Option<Estimate>,
    /// The key by which its input is partitioned.
    pub key: Option<crate::PlanKey>,
    /// The type of its operator's output, if this node emits it.
    pub record: Option<crate::RecordType>,
}
