//! Inboxes and credits. Only this module knows that a channel is in memory.
//!
//! Queues are unbounded, so control never blocks. What bounds them is credit: a sender may have
//! only so many records under way on an edge, and a receiver gives the credit for a batch back
//! when it has processed it.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Waker;

use crossbeam_channel::{Receiver, Sender};

use crate::chain::Signal;
use crate::job::Activity;
use crate::{Context, Halt};

/// A `Batch` of the edge's record type.
pub(super) type Parcel = Box<dyn Any + Send>;

/// `from` numbers the senders of all the receiver's edges together.
pub(crate) enum Mail {
    /// Records, perhaps none, and perhaps a signal that follows them.
    Records { from: usize, parcel: Parcel, signal: Option<Signal>, loan: Loan },
    /// One channel has ended. A sender that fails sends none: it stops the job.
    End { from: usize, is_suspended: bool },
}

impl Mail {
    pub(super) fn from(&self) -> usize {
        let (Self::Records { from, .. } | Self::End { from, .. }) = self;
        *from
    }
}

/// Where the senders of all edges reach one subtask.
pub(crate) struct Address {
    mail: Sender<Mail>,
    doorbell: Waker,
}

impl Address {
    fn post(&self, mail: Mail) {
        // A receiver goes away early only when the job stops, which the sender sees for itself.
        let _ = self.mail.send(mail);
    }
}

pub(crate) fn mailbox(doorbell: &Waker) -> (Address, Receiver<Mail>) {
    let (mail, inbox) = crossbeam_channel::unbounded();
    (Address { mail, doorbell: doorbell.clone() }, inbox)
}

/// One sender's credit on one edge, in records.
struct Account {
    owed: AtomicUsize,
    /// A sender that has used up its budget waits until it owes no more than this. Waking it for
    /// each batch would cost a thread switch per batch.
    resume_at: usize,
    receipts: Sender<Receipt>,
    doorbell: Waker,
}

pub(crate) struct Loan {
    account: Arc<Account>,
    channel: usize,
    amount: usize,
}

/// What a receiver hands back for a batch.
pub(super) struct Receipt {
    pub(super) channel: usize,
    /// The buffer, to be filled again.
    pub(super) parcel: Parcel,
    /// How many records the receiver wants in a batch at most.
    pub(super) room: usize,
}

impl Loan {
    pub(super) fn repay(self, parcel: Parcel, room: usize) {
        let Self { account, channel, amount } = self;
        // A sender that has finished needs no receipt.
        let _ = account.receipts.send(Receipt { channel, parcel, room });
        let owed = account.owed.fetch_sub(amount, Ordering::AcqRel);
        if owed > account.resume_at && owed - amount <= account.resume_at {
            account.doorbell.wake_by_ref();
        }
    }
}

/// One sender's end of one edge.
pub(crate) struct Outlet {
    pub(super) context: Context,
    addresses: Arc<[Address]>,
    receivers: Range<usize>,
    /// What its receivers call it.
    from: usize,
}

impl Outlet {
    pub(crate) fn new(
        context: Context,
        addresses: Arc<[Address]>,
        receivers: Range<usize>,
        from: usize,
    ) -> Self {
        Self { context, addresses, receivers, from }
    }

    pub(super) fn channels(&self) -> usize {
        self.receivers.len()
    }

    /// Lets about `budget` records be under way at a time.
    pub(super) fn with_budget(self, budget: usize) -> Transport {
        let (receipts, returned) = crossbeam_channel::unbounded();
        let doorbell = self.context.waker().clone();
        let account = Account { owed: 0.into(), resume_at: budget / 2, receipts, doorbell };
        Transport {
            outlet: self,
            budget,
            account: Arc::new(account),
            returned,
            unrung: Vec::new(),
            unrung_amount: 0,
        }
    }
}

/// An [`Outlet`] with its credit.
pub(super) struct Transport {
    outlet: Outlet,
    budget: usize,
    account: Arc<Account>,
    returned: Receiver<Receipt>,
    /// The channels with mail of which their receivers have not been told, and the credit it took.
    unrung: Vec<usize>,
    unrung_amount: usize,
}

impl Transport {
    /// Backpressure: waits until there is credit for another batch.
    pub(super) fn wait_for_credit(&mut self) -> Result<(), Halt> {
        if self.owed() >= self.budget {
            self.ring();
            while self.owed() > self.account.resume_at {
                self.outlet.context.check_running()?;
                self.outlet.context.wait(Activity::Backpressured, None);
            }
        }
        Ok(())
    }

    fn owed(&self) -> usize {
        self.account.owed.load(Ordering::Acquire)
    }

    pub(super) fn receipts(&self) -> impl Iterator<Item = Receipt> {
        self.returned.try_iter()
    }

    /// Sends a batch that uses up `amount` of the credit. Waking a thread costs as much as a batch
    /// does, so a receiver that sleeps is left to until half the budget waits, or until a `ring`.
    pub(super) fn send(
        &mut self,
        channel: usize,
        parcel: Parcel,
        signal: Option<Signal>,
        amount: usize,
    ) {
        self.account.owed.fetch_add(amount, Ordering::AcqRel);
        let loan = Loan { account: Arc::clone(&self.account), channel, amount };
        self.addresses()[channel].post(Mail::Records {
            from: self.outlet.from,
            parcel,
            signal,
            loan,
        });
        self.unrung.push(channel);
        self.unrung_amount += amount;
        if self.unrung_amount >= self.account.resume_at {
            self.ring();
        }
    }

    /// Wakes the receivers that have mail.
    pub(super) fn ring(&mut self) {
        self.unrung.iter().for_each(|&channel| self.addresses()[channel].doorbell.wake_by_ref());
        self.unrung.clear();
        self.unrung_amount = 0;
    }

    pub(super) fn end(&self, is_suspended: bool) {
        for address in self.addresses() {
            address.post(Mail::End { from: self.outlet.from, is_suspended });
            address.doorbell.wake_by_ref();
        }
    }

    fn addresses(&self) -> &[Address] {
        &self.outlet.addresses[self.outlet.receivers.clone()]
    }
}
