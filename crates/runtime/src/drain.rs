//! Moves the records out of a batch, and keeps its buffer.
//!
//! `Vec::drain` wraps each record in an `Option`. For strings and enums that tests a tag and copies
//! the record in odd pieces, which stalls the processor. It also gives no cheap look at a record
//! where it lies, which is the quickest place to compare a key.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use crate::{Batch, Context, Halt, STRIDE, Timestamp};

/// The records that are still to be taken. Dropping it drops them.
pub(crate) struct Drain<'a, T> {
    /// Points to `left` records, which this owns, in the buffer of a batch that it borrows.
    next: NonNull<T>,
    left: usize,
    batch: PhantomData<&'a mut Vec<T>>,
}

impl<T> Batch<T> {
    /// Takes the records out. Whoever passed the batch on clears its timestamps.
    #[inline(always)]
    pub(crate) fn drain(&mut self) -> Drain<'_, T> {
        Drain::of(&mut self.records)
    }

    /// Like `drain`, with the timestamps.
    #[inline(always)]
    pub(crate) fn drain_timed(&mut self) -> (Drain<'_, T>, &[Timestamp]) {
        (Drain::of(&mut self.records), &self.times)
    }
}

impl<'a, T> Drain<'a, T> {
    #[inline(always)]
    pub(crate) fn of(records: &'a mut Vec<T>) -> Self {
        let left = records.len();
        // SAFETY: a length of 0 is always valid. It hands the records over to the drain.
        unsafe { records.set_len(0) };
        Drain { next: NonNull::from(records.spare_capacity_mut()).cast(), left, batch: PhantomData }
    }

    #[inline(always)]
    pub(crate) fn rest(&self) -> &[T] {
        // SAFETY: `next` points to `left` records.
        unsafe { std::slice::from_raw_parts(self.next.as_ptr(), self.left) }
    }

    /// # Panics
    /// If no record is left.
    #[inline(always)]
    pub(crate) fn take(&mut self) -> T {
        // SAFETY: the part gives up its one record, and so is not dropped.
        unsafe { std::mem::ManuallyDrop::new(self.split_off(1)).next.read() }
    }

    /// Takes the next `count` records as a drain of their own. A loop over a local drain keeps it in
    /// registers.
    ///
    /// # Panics
    /// If fewer are left.
    #[inline(always)]
    pub(crate) fn split_off(&mut self, count: usize) -> Drain<'_, T> {
        assert!(count <= self.left);
        let part = Drain { next: self.next, left: count, batch: PhantomData };
        // SAFETY: it stays within the buffer or at its end. The records before it go to `part`.
        self.next = unsafe { self.next.add(count) };
        self.left -= count;
        part
    }

    /// The next [`STRIDE`] records at most, unless the job is stopping.
    #[inline(always)]
    pub(crate) fn stride(&mut self, context: &Context) -> Result<Option<Drain<'_, T>>, Halt> {
        context.check_running()?;
        Ok((self.left > 0).then(|| self.split_off(self.left.min(STRIDE))))
    }

    /// Takes each record, up to the first error or until the job stops.
    #[inline(always)]
    pub(crate) fn try_each(
        mut self,
        context: &Context,
        mut step: impl FnMut(T) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        while let Some(mut part) = self.stride(context)? {
            while part.left > 0 {
                step(part.take())?;
            }
        }
        Ok(())
    }

    /// The records as an iterator, which `Vec::extend` takes without checking for room each time.
    #[inline(always)]
    pub(crate) fn into_records(mut self) -> impl ExactSizeIterator<Item = T> {
        (0..self.left).map(move |_| self.take())
    }
}

impl<T> Drop for Drain<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: it owns these records, and nothing reads them afterwards.
        unsafe { ptr::drop_in_place(ptr::slice_from_raw_parts_mut(self.next.as_ptr(), self.left)) }
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};
    use std::rc::Rc;

    use super::*;

    #[test]
    fn gives_the_records_in_order_and_keeps_the_buffer() {
        let mut batch = Batch::from(["a", "b", "c", "d"].map(String::from).to_vec());
        let mut drain = batch.drain();
        assert_eq!(drain.take(), "a");
        assert_eq!(drain.split_off(2).into_records().collect::<String>(), "bc");
        assert_eq!(drain.rest(), ["d"]);
        drop(drain);
        assert_eq!((batch.len(), batch.records.capacity()), (0, 4));
    }

    #[test]
    fn drops_each_record_once_when_a_step_panics() {
        for fatal in 0..6 {
            let token = Rc::new(());
            let mut batch = Batch::from(Vec::from_iter((0..6).map(|n| (n, Rc::clone(&token)))));
            let step = |(n, _): (i32, _)| assert_ne!(n, fatal);
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                let mut drain = batch.drain();
                drain.split_off(3).into_records().for_each(step);
                drain.into_records().for_each(step);
            }));
            assert!(outcome.is_err());
            assert_eq!((batch.len(), Rc::strong_count(&token)), (0, 1));
        }
    }

    #[test]
    #[should_panic = "count <= self.left"]
    fn refuses_to_take_past_the_end() {
        Batch::<String>::default().drain().take();
    }
}
