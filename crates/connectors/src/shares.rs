//! Deals the unread parts of a source's inputs to its subtasks.

use std::collections::VecDeque;
use std::ops::Range;

use nutkin_runtime::{BoxError, Context, Snapshot};
use serde::{Deserialize, Serialize};

const UNREAD: &str = "unread";

/// Stands for the end of a file, which is not always where its size says: see `/proc`.
pub(crate) const END: u64 = u64::MAX;

/// Some bytes, rows or indices of the input with this number. Checkpoints store it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stretch {
    pub(crate) input: usize,
    pub(crate) range: Range<u64>,
}

/// A stretch, and how much work it is.
pub(crate) struct Lot {
    pub(crate) stretch: Stretch,
    pub(crate) length: u64,
    /// If not, it goes to the subtask that has its middle.
    pub(crate) is_divisible: bool,
}

/// One subtask's stretches, when `lots` are cut into equal parts in the order of the subtasks.
fn share_of(lots: Vec<Lot>, context: &Context) -> Vec<Stretch> {
    let (subtask, subtasks) = (context.subtask_index(), context.parallelism());
    let total: u128 = lots.iter().map(|lot| u128::from(lot.length)).sum();
    let share = [subtask, subtask + 1].map(|it| total * it as u128 / subtasks as u128);
    let (mut own, mut lot_end) = (Vec::<Stretch>::new(), 0);
    for (index, Lot { stretch: Stretch { input, mut range }, length, is_divisible }) in
        lots.into_iter().enumerate()
    {
        let lot_start = lot_end;
        lot_end += u128::from(length);
        let [from, to] = share.map(|at| (at.clamp(lot_start, lot_end) - lot_start) as u64);
        let is_own = match length {
            0 => index % subtasks == subtask,
            _ if is_divisible => {
                range = range.start + from..if to == length { range.end } else { range.start + to };
                from < to
            }
            _ => (from..to).contains(&(length / 2)),
        };
        match own.last_mut() {
            _ if !is_own => {}
            Some(last) if last.input == input && last.range.end == range.start => {
                last.range.end = range.end
            }
            _ => own.push(Stretch { input, range }),
        }
    }
    own
}

/// What the subtasks had left to read at a checkpoint.
pub(crate) struct Unread(pub(crate) Vec<(usize, Vec<Stretch>)>);

impl Unread {
    /// It has no subtasks if the source starts afresh.
    pub(crate) fn restore(settings: &str, context: &Context) -> Result<Self, BoxError> {
        context.restored_for(UNREAD, settings).map(Self)
    }

    pub(crate) fn keep(
        settings: &str,
        unread: impl Iterator<Item = Stretch>,
        snapshot: &mut Snapshot,
    ) -> Result<(), BoxError> {
        snapshot.keep_for(UNREAD, settings, [&Vec::from_iter(unread)])
    }

    /// What this subtask is to read of these and of `new`. It keeps its own unless the parallelism has changed.
    pub(crate) fn deal<L: IntoIterator<Item = Lot>>(
        self,
        new: impl IntoIterator<Item = Stretch>,
        lots_of: impl Fn(Stretch) -> L,
        context: &Context,
    ) -> VecDeque<Stretch> {
        let (mut own, mut loose, is_rescaled) =
            (VecDeque::new(), Vec::new(), context.is_rescaled());
        for (subtask, stretches) in self.0 {
            if is_rescaled {
                loose.extend(stretches);
            } else if subtask == context.subtask_index() {
                own.extend(stretches);
            }
        }
        loose.sort_by_key(|it| (it.input, it.range.start));
        own.extend(share_of(loose.into_iter().chain(new).flat_map(lots_of).collect(), context));
        own
    }
}
