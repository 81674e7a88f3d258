//! Holds records within the job's memory budget, and on disk beyond it.

mod budget;
mod heap;
mod sample_sort;
mod sorter;
mod spill_file;
mod spool;

pub(crate) use budget::{Budget, Reservation};
pub(crate) use heap::{HeapGauge, heap_bytes};
pub(crate) use sorter::{Runs, Sorter};
pub(crate) use spool::{Reader, Spool};
