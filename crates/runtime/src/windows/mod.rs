//! Windows. [`TimeWindows`] and [`CountWindows`] say which there are, a [`WindowFunction`] says what
//! is kept and emitted for one, and a store per kind of window does the rest.

mod aligned;
mod combine;
mod count;
mod function;
mod grid;
mod kinds;
mod operator;
mod queue;
mod restore;
mod result;
mod session;
mod slices;

pub use combine::WindowCombine;
pub use function::{Aggregating, Listing, MergingPartials, Reducing, WindowFunction};
pub use kinds::{CountWindows, TimeWindows, Windowing};
pub use operator::WindowSpec;
pub use result::{Firing, Window, Windowed};
