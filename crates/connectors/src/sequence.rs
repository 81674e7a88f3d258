//! Tells of splits that are read one after another.

use std::collections::VecDeque;

use nutkin_runtime::SplitEvent;

#[derive(Default)]
pub(crate) struct SplitSequence {
    begun: u64,
    events: VecDeque<SplitEvent>,
}

impl SplitSequence {
    /// Any unread split may hold the earliest records. If `more_follow`, one of them is kept open, which
    /// holds the watermark back for all. No record of the new split may be given in the same poll.
    pub(crate) fn begin_next(&mut self, more_follow: bool) {
        let split = self.begun;
        self.begun += 1;
        self.events.extend(more_follow.then_some(SplitEvent::Open(split + 1)));
        if split > 0 {
            self.events.extend([
                SplitEvent::Open(split),
                SplitEvent::Read(split),
                SplitEvent::Close(split - 1),
            ]);
        }
    }

    pub(crate) fn next_event(&mut self) -> Option<SplitEvent> {
        self.events.pop_front()
    }
}
