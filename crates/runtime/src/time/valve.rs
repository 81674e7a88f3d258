//! Merges the watermarks of several channels or splits into one.

use std::collections::BTreeMap;

use super::Timestamp;
use crate::chain::Signal;
use crate::metrics::Tally;

/// The watermark is the lowest of the active inputs. While none is active it is the highest that any
/// has reached, so the order in which they go idle or finish does not matter. It never goes back.
pub(crate) struct Valve<X> {
    inputs: BTreeMap<u64, ValveInput<X>>,
    highest_closed: Timestamp,
    watermark: Timestamp,
    is_idle: bool,
}

pub(crate) struct ValveInput<X> {
    pub(crate) watermark: Timestamp,
    pub(crate) is_idle: bool,
    pub(crate) extra: X,
}

impl<X> Valve<X> {
    pub(crate) fn new() -> Self {
        let (inputs, watermark) = (BTreeMap::new(), Timestamp::MIN);
        Self { inputs, highest_closed: watermark, watermark, is_idle: false }
    }

    /// The input `id`. A new one is active, and has no watermark yet.
    pub(crate) fn open(&mut self, id: u64, extra: impl FnOnce() -> X) -> &mut ValveInput<X> {
        let new = || ValveInput { watermark: Timestamp::MIN, is_idle: false, extra: extra() };
        self.inputs.entry(id).or_insert_with(new)
    }

    pub(crate) fn get_mut(&mut self, id: u64) -> Option<&mut ValveInput<X>> {
        self.inputs.get_mut(&id)
    }

    pub(crate) fn inputs_mut(&mut self) -> impl Iterator<Item = &mut ValveInput<X>> {
        self.inputs.values_mut()
    }

    pub(crate) fn close(&mut self, id: u64) {
        if let Some(input) = self.inputs.remove(&id) {
            self.highest_closed = self.highest_closed.max(input.watermark);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.inputs.is_empty()
    }

    /// Sets `tally` to one more than the active input with the lowest watermark, or to 0.
    pub(crate) fn note_slowest(&self, tally: &Tally) {
        let active = self.inputs.iter().filter(|(_, input)| !input.is_idle);
        tally.set(
            active.min_by_key(|(_, input)| input.watermark).map_or(0, |(id, _)| id.wrapping_add(1)),
        );
    }

    /// The signals that tell what has changed since the last call.
    pub(crate) fn changes(&mut self) -> impl Iterator<Item = Signal> + use<X> {
        let inputs = || self.inputs.values();
        let lowest = inputs().filter(|it| !it.is_idle).map(|it| it.watermark).min();
        let highest = || inputs().map(|it| it.watermark).fold(self.highest_closed, Timestamp::max);
        let (watermark, is_idle) = (lowest.unwrap_or_else(highest), lowest.is_none());
        let signals = [
            (self.is_idle && !is_idle).then_some(Signal::Idle(false)),
            (watermark > self.watermark).then_some(Signal::Watermark(watermark)),
            (is_idle && !self.is_idle).then_some(Signal::Idle(true)),
        ];
        (self.watermark, self.is_idle) = (self.watermark.max(watermark), is_idle);
        signals.into_iter().flatten()
    }
}
