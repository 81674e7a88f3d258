//! Which windows there are.

use std::sync::Arc;
use std::time::Duration;

use nutkin_plan::TimeUse;

use super::aligned::Aligned;
use super::count::Counting;
use super::grid::Grid;
use super::operator::WindowOperator;
use super::session::Sessions;
use super::{WindowFunction, WindowSpec};
use crate::time::{MAX_SPAN, millis};
use crate::{Blueprint, Inputs, KeySelector, OwnedKey, Record, State};

/// [`TimeWindows`] or [`CountWindows`], for records of type `T`. It cannot be implemented elsewhere.
pub trait Windowing<T: Record>: Copy {
    /// What makes no sense about them, if anything.
    #[doc(hidden)]
    fn check(self) -> Result<(), String>;

    #[doc(hidden)]
    fn time_use(self) -> TimeUse;

    /// The windows, if they cannot tell whether records were combined on their way.
    #[doc(hidden)]
    fn combinable(self) -> Option<TimeWindows>;

    #[doc(hidden)]
    fn blueprint<S: KeySelector<T>, F: WindowFunction<OwnedKey<T, S>, T>>(
        self,
        inputs: Inputs<T>,
        spec: WindowSpec<T, S, F>,
    ) -> Blueprint;
}

/// Windows that are spans of time: by default of event time, which is the records' timestamps.
///
/// A window fires when the watermark reaches its last millisecond, or when the input ends.
///
/// ```
/// # use nutkin_runtime::windows::TimeWindows;
/// # use std::time::Duration;
/// let (minute, hour) = (Duration::from_mins(1), Duration::from_hours(1));
/// let last_hour = TimeWindows::sliding(hour, minute).allowed_lateness(minute);
/// let days_in_tokyo = TimeWindows::tumbling(24 * hour).with_offset_millis(-9 * 3_600_000);
/// let visits = TimeWindows::session(30 * minute).in_processing_time();
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct TimeWindows {
    shape: Shape,
    offset: i64,
    lateness: Duration,
    pub(super) in_processing_time: bool,
    pub(super) early: Option<Early>,
}

#[derive(Clone, Copy, Debug)]
enum Shape {
    Aligned { size: Duration, slide: Duration },
    Session { gap: Duration },
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Early {
    EventTime(Duration),
    ProcessingTime(Duration),
}

impl TimeWindows {
    /// Windows of `size`, each of which starts where the last ends. One starts at time 0.
    pub fn tumbling(size: Duration) -> Self {
        Self::sliding(size, size)
    }

    /// Windows of `size`, of which one starts at each multiple of `slide`. A record's cost does not
    /// depend on how many windows it is in.
    pub fn sliding(size: Duration, slide: Duration) -> Self {
        Self::of(Shape::Aligned { size, slide })
    }

    /// Per key, runs of records that are less than `gap` apart, or exactly that if the session has not fired yet.
    /// A session ends `gap` after its last record.
    pub fn session(gap: Duration) -> Self {
        Self::of(Shape::Session { gap })
    }

    fn of(shape: Shape) -> Self {
        Self { shape, offset: 0, lateness: Duration::ZERO, in_processing_time: false, early: None }
    }

    /// Shifts tumbling or sliding windows, such as days to a time zone: UTC+9 is -9 hours.
    pub fn with_offset_millis(self, offset: i64) -> Self {
        Self { offset, ..self }
    }

    /// Places each record at the time on the job's clock when it arrives. The input needs no
    /// timestamps, and the results have none.
    pub fn in_processing_time(self) -> Self {
        Self { in_processing_time: true, ..self }
    }

    /// Keeps a window until the watermark is `lateness` past its end. Each record that comes after the
    /// window has fired makes it fire again, with all its records.
    pub fn allowed_lateness(self, lateness: Duration) -> Self {
        Self { lateness, ..self }
    }

    /// Also fires every incomplete window at each multiple of `interval` on the job's clock.
    pub fn fire_early_in_processing_time(self, interval: Duration) -> Self {
        Self { early: Some(Early::ProcessingTime(interval)), ..self }
    }

    /// Also fires the incomplete windows that the watermark has entered, whenever it has completed one
    /// or more multiples of `interval`.
    pub fn fire_early_in_event_time(self, interval: Duration) -> Self {
        Self { early: Some(Early::EventTime(interval)), ..self }
    }

    /// All that gives stored windows their meaning. The text is stored, so it must stay as it is.
    pub(super) fn settings(self) -> String {
        let shape = match self.shape {
            Shape::Aligned { size, slide } => {
                format!(
                    "windows of {} ms every {} ms from {}",
                    millis(size),
                    millis(slide),
                    self.offset
                )
            }
            Shape::Session { gap } => format!("sessions with a gap of {} ms", millis(gap)),
        };
        match self.in_processing_time {
            true => format!("{shape} in processing time"),
            false => format!("{shape} with a lateness of {} ms", millis(self.lateness)),
        }
    }

    pub(super) fn grid(self) -> Option<Grid> {
        let Shape::Aligned { size, slide } = self.shape else { return None };
        let (size, slide) = (millis(size), millis(slide));
        Some(Grid { size, slide, offset: self.offset.checked_rem_euclid(slide)? })
    }
}

fn check_span(what: &str, span: Duration) -> Result<(), String> {
    if span.is_zero() || !span.subsec_nanos().is_multiple_of(1_000_000) {
        return Err(format!("its {what} is {span:?}, but must be one or more whole milliseconds"));
    }
    Ok(())
}

impl<T: Record> Windowing<T> for TimeWindows {
    fn check(self) -> Result<(), String> {
        match self.shape {
            Shape::Aligned { size, slide } => {
                check_span("size", size).and(check_span("slide", slide))?
            }
            Shape::Session { .. } if self.offset != 0 => {
                return Err("sessions have no offset".into());
            }
            Shape::Session { gap } => check_span("gap", gap)?,
        }
        if let Some(Early::EventTime(every) | Early::ProcessingTime(every)) = self.early {
            check_span("early firing interval", every)?;
        }
        let needs_watermarks =
            !self.lateness.is_zero() || matches!(self.early, Some(Early::EventTime(_)));
        if self.in_processing_time && needs_watermarks {
            return Err("windows in processing time have no lateness and no event time".into());
        }
        Ok(())
    }

    fn time_use(self) -> TimeUse {
        if self.in_processing_time { TimeUse::Drops } else { TimeUse::Needs }
    }

    fn combinable(self) -> Option<Self> {
        let fires_once = self.lateness.is_zero() && self.early.is_none();
        let has_no_gaps = self.grid().is_some_and(|grid| grid.size >= grid.slide);
        (fires_once && has_no_gaps && !self.in_processing_time).then_some(self)
    }

    fn blueprint<S: KeySelector<T>, F: WindowFunction<OwnedKey<T, S>, T>>(
        self,
        inputs: Inputs<T>,
        spec: WindowSpec<T, S, F>,
    ) -> Blueprint {
        let (spec, lateness) = (Arc::new(spec), millis(self.lateness));
        match self.shape {
            Shape::Aligned { .. } => Blueprint::operator(inputs, move |_| {
                let grid = self.grid().expect("the windows were checked");
                WindowOperator::new(Aligned::new(Arc::clone(&spec), grid, lateness), self)
            }),
            Shape::Session { gap } => Blueprint::operator(inputs, move |_| {
                WindowOperator::new(Sessions::new(Arc::clone(&spec), millis(gap), lateness), self)
            }),
        }
    }
}

/// Windows that are so many records of a key, in the order of their arrival.
///
/// Records that are in no fired window when the input ends are left out, and counted in the job's result.
///
/// ```
/// # use nutkin_runtime::windows::CountWindows;
/// let hundreds = CountWindows::tumbling(100);
/// let last_ten = CountWindows::sliding(10, 1);
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct CountWindows {
    size: u64,
    slide: u64,
}

impl CountWindows {
    /// Fires for each `size` records of a key.
    pub fn tumbling(size: u64) -> Self {
        Self::sliding(size, size)
    }

    /// Fires after each `slide` records of a key, with its last `size` records, or fewer at first.
    pub fn sliding(size: u64, slide: u64) -> Self {
        Self { size, slide }
    }
}

impl<T: State + Clone> Windowing<T> for CountWindows {
    fn check(self) -> Result<(), String> {
        match self.size.min(self.slide) {
            0 => Err("the size and slide of count windows must be at least 1".into()),
            _ => Ok(()),
        }
    }

    fn time_use(self) -> TimeUse {
        TimeUse::Passes
    }

    fn combinable(self) -> Option<TimeWindows> {
        None
    }

    fn blueprint<S: KeySelector<T>, F: WindowFunction<OwnedKey<T, S>, T>>(
        self,
        inputs: Inputs<T>,
        spec: WindowSpec<T, S, F>,
    ) -> Blueprint {
        let spec = Arc::new(spec);
        let [size, slide] = [self.size, self.slide].map(|it| it.min(MAX_SPAN as u64) as i64);
        Blueprint::operator(inputs, move |_| Counting::new(Arc::clone(&spec), size, slide))
    }
}
