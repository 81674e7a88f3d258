//! Compares routing and plans with those of real Flink runs.
//!
//! It reads every case under `$FLINK_REFERENCE_DIR`, or else under the project's copy. Where nutkin
//! differs on purpose, a comment that starts with "Exception" gives the rule.

mod assignment;
mod partitioners;
mod plans;
mod program;
