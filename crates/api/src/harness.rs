//! Runs operators step by step, for users' tests.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use nutkin_plan::{OperatorKind, PlanError, SideOutputs, TimeUse};
use nutkin_runtime::{Blueprint, Cue, Recorder, Recording, Script};
use parking_lot::Mutex;

use crate::draft::JobRef;
use crate::{
    DataStream, Error, Flow, JobHandle, JobResult, ManualClock, Record, StreamEnvironment,
    Timestamp,
};

/// Feeds operators records, watermarks and clock ticks, and shows what came out.
///
/// Make its inputs, add operators to them, and name the outputs. Each step then returns when all that it
/// causes has happened, or with the job's error. The operators run as a real job, on a clock that starts
/// at 0.
///
/// ```
/// # use nutkin::{Harness, TimeWindows};
/// # use std::time::Duration;
/// let mut harness = Harness::new();
/// let (input, amounts) = harness.input::<u32>();
/// let seconds = amounts.window_all(TimeWindows::tumbling(Duration::from_secs(1)));
/// let totals = harness.output(seconds.sum(|amount| *amount).map(|total| total.value));
///
/// harness.push(&input, 3, 100)?;
/// harness.push(&input, 4, 700)?;
/// harness.watermark(&input, 998)?;
/// assert!(totals.take().is_empty());
/// harness.watermark(&input, 999)?;
/// assert_eq!(totals.take_with_timestamps(), [(7, Some(999))]);
/// # Ok::<(), nutkin::Error>(())
/// ```
pub struct Harness {
    env: StreamEnvironment,
    clock: ManualClock,
    /// Per input, what cues a marker in it, or its end.
    inputs: Vec<Box<dyn Fn(Control) + Send>>,
    job: Option<JobHandle>,
    is_extended_late: bool,
}

#[derive(Clone, Copy)]
enum Control {
    Marker,
    End,
}

/// An input of a [`Harness`].
pub struct HarnessInput<T>(Script<T>);

/// What a stream of a [`Harness`] has emitted.
pub struct HarnessOutput<T>(Arc<Mutex<Recording<T>>>);

impl Harness {
    /// A harness whose operators have one subtask, unless they set another parallelism.
    pub fn new() -> Self {
        let clock = ManualClock::new();
        let env = StreamEnvironment::new().with_parallelism(1).with_clock(clock.clone());
        Self { env, clock, inputs: Vec::new(), job: None, is_extended_late: false }
    }

    /// Adds an input, and gives its stream, whose records have timestamps.
    pub fn input<T: Record>(&mut self) -> (HarnessInput<T>, DataStream<T>) {
        let (input, stream) = self.untimed_input();
        (input, stream.using(TimeUse::Assigns { probe: None }, SideOutputs::None))
    }

    /// Adds an input that ignores the timestamps and watermarks that it is fed, like a source without
    /// `assign_timestamps`.
    pub fn untimed_input<T: Record>(&mut self) -> (HarnessInput<T>, DataStream<T>) {
        self.is_extended_late |= self.job.is_some();
        let (script, blueprint) = Script::new();
        let own = script.clone();
        self.inputs.push(Box::new(move |control| {
            own.cue(match control {
                Control::Marker => Cue::Marker,
                Control::End => Cue::End,
            });
        }));
        let job = JobRef::current(&self.env.draft);
        let source =
            job.add::<T>(OperatorKind::SerialSource, "Harness", Vec::new(), blueprint.into());
        (HarnessInput(script), Flow::output_of(job, source))
    }

    /// Records what `stream` emits.
    pub fn output<T: Record>(&mut self, stream: DataStream<T>) -> HarnessOutput<T> {
        self.is_extended_late |= self.job.is_some();
        let recording = Arc::<Mutex<Recording<T>>>::default();
        let shared = Arc::clone(&recording);
        let blueprint = Blueprint::one_input(move || Recorder(Arc::clone(&shared)));
        _ = DataStream::<Infallible>::reading(
            stream.edges,
            OperatorKind::Sink,
            "Harness",
            blueprint,
        );
        HarnessOutput(recording)
    }

    /// Feeds a record with this timestamp.
    pub fn push<T: Record>(
        &mut self,
        input: &HarnessInput<T>,
        record: T,
        timestamp: Timestamp,
    ) -> Result<(), Error> {
        self.step(|_| input.0.cue(Cue::Record(record, timestamp)))
    }

    /// Feeds a watermark. One that does not advance is ignored.
    pub fn watermark<T: Record>(
        &mut self,
        input: &HarnessInput<T>,
        watermark: Timestamp,
    ) -> Result<(), Error> {
        self.step(|_| input.0.cue(Cue::Watermark(watermark)))
    }

    /// Makes an input idle, until its next record or watermark.
    pub fn idle<T: Record>(&mut self, input: &HarnessInput<T>) -> Result<(), Error> {
        self.step(|_| input.0.cue(Cue::Idle))
    }

    /// Moves processing time on.
    pub fn advance_clock(&mut self, by: Duration) -> Result<(), Error> {
        self.step(|harness| harness.clock.advance(by))
    }

    /// Ends all the inputs, which fires what is left, and gives the job's result.
    pub fn finish(mut self) -> Result<JobResult, Error> {
        self.cue(Control::End)?.wait()
    }

    fn step(&mut self, step: impl FnOnce(&Self)) -> Result<(), Error> {
        step(self);
        self.cue(Control::Marker)?.settle()
    }

    /// The first step starts the job.
    fn cue(&mut self, control: Control) -> Result<&JobHandle, Error> {
        if self.is_extended_late {
            let problem = "it got an input or an output after its first step".to_owned();
            return Err(
                PlanError::InvalidSetting { operator: "Harness".to_owned(), problem }.into()
            );
        }
        self.inputs.iter().for_each(|input| input(control));
        let job = self.job.take().map_or_else(|| self.env.spawn("harness"), Ok)?;
        Ok(self.job.insert(job))
    }
}

impl Default for Harness {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> HarnessOutput<T> {
    /// The records since the last take.
    pub fn take(&self) -> Vec<T> {
        self.take_with_timestamps().into_iter().map(|(record, _)| record).collect()
    }

    /// The records since the last take, with their timestamps.
    pub fn take_with_timestamps(&self) -> Vec<(T, Option<Timestamp>)> {
        std::mem::take(&mut self.0.lock().records)
    }

    /// The stream's latest watermark, if it has had one.
    pub fn watermark(&self) -> Option<Timestamp> {
        self.0.lock().watermark
    }
}
