//! Holds back what follows a barrier, until the barrier has come on every channel.

use std::collections::{BTreeSet, VecDeque};

use crossbeam_channel::Receiver;

use super::Mail;

/// An inbox's mail. What is held keeps its sender's credit, so there is never much of it.
pub(super) struct Aligner {
    mail: Receiver<Mail>,
    /// The senders whose barrier has come.
    barred: BTreeSet<usize>,
    held: VecDeque<Mail>,
    /// What was held for the last barrier, and comes before newer mail.
    released: VecDeque<Mail>,
}

impl Aligner {
    pub(super) fn new(mail: Receiver<Mail>) -> Self {
        Self { mail, barred: BTreeSet::new(), held: VecDeque::new(), released: VecDeque::new() }
    }

    #[inline]
    pub(super) fn next(&mut self) -> Option<Mail> {
        loop {
            let mail = self.released.pop_front().or_else(|| self.mail.try_recv().ok())?;
            if !self.barred.contains(&mail.from()) {
                return Some(mail);
            }
            self.held.push_back(mail);
        }
    }

    pub(super) fn bar(&mut self, from: usize) {
        self.barred.insert(from);
    }

    /// Whether the barrier has now come on all the channels that are open. If so, they are read again.
    pub(super) fn release_if_aligned(&mut self, open_channels: usize) -> bool {
        let is_aligned = open_channels > 0 && self.barred.len() == open_channels;
        if is_aligned {
            self.barred.clear();
            self.held.append(&mut self.released);
            std::mem::swap(&mut self.held, &mut self.released);
        }
        is_aligned
    }
}
