//! The highest record of each tumbling window.

use std::mem::take;

use super::Windows;
use super::panes::Panes;

/// No record is lower than `T::default()`.
#[derive(Clone, Default)]
pub struct Highest<const SIZE: u64, T>(Panes<SIZE, T>);

impl<const SIZE: u64, T: Ord + Default + Clone + Send + 'static> Windows for Highest<SIZE, T> {
    type In = T;
    type Out = T;

    #[inline]
    fn add(&mut self, time: u64, record: T) {
        let highest = self.0.at(time);
        if record > *highest {
            *highest = record;
        }
    }

    fn advance(&mut self, watermark: u64, mut emit: impl FnMut(u64, T)) {
        self.0.close(watermark, |end, highest| emit(end - 1, take(highest)));
    }
}
