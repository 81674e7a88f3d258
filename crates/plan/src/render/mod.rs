//! The three forms in which a [`Plan`] and a [`JobGraph`] are shown. Both become a [`Diagram`] first.

mod diagram;
mod json;
mod mermaid;
mod text;

use std::fmt;

use diagram::Diagram;

use crate::{JobGraph, Plan};

macro_rules! renderings {
    ($graph:ty, $text:literal) => {
        impl $graph {
            /// JSON in the shape of Flink's `getExecutionPlan()`, which Flink's plan visualizers draw.
            pub fn to_json(&self) -> String {
                Diagram::from(self).to_json()
            }

            /// A Mermaid flowchart, with a box around each chain and thick arrows between threads.
            pub fn to_mermaid(&self) -> String {
                let diagram = Diagram::from(self);
                fmt::from_fn(|f| diagram.write_mermaid(f)).to_string()
            }

            #[doc = $text]
            pub fn to_text(&self) -> String {
                self.to_string()
            }
        }

        impl fmt::Display for $graph {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                Diagram::from(self).write_text(f)
            }
        }
    };
}

renderings!(JobGraph, "EXPLAIN: the stages, each choice with its reason, and then the chains.");
renderings!(Plan, "The stages as the program wrote them, before any choice is made.");
