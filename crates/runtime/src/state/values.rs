//! States that hold one value per key.

use std::rc::Rc;

use super::column::{Column, Contents};
use super::{States, TimeToLive};
use crate::{State, Timestamp};

/// A value, and when it expires.
#[derive(serde::Serialize, serde::Deserialize)]
struct Expiring<T>(T, Timestamp);

impl<T: State> Contents for Expiring<T> {
    fn expire(&mut self, time: Timestamp) -> Option<Timestamp> {
        (self.1 > time).then_some(self.1)
    }
}

/// A value per key, or none.
///
/// ```
/// # use nutkin_runtime::state::ValueState;
/// fn is_new_high(highest: &mut ValueState<u32>, price: u32) -> bool {
///     let is_higher = highest.get() < Some(price);
///     if is_higher {
///         highest.set(price);
///     }
///     is_higher
/// }
/// ```
pub struct ValueState<T>(Rc<Column<Expiring<T>>>);

/// Per key, all the values that were added, folded into the first.
///
/// ```
/// # use nutkin_runtime::state::{ReducingState, States};
/// fn spent(states: &mut States) -> ReducingState<u64> {
///     states.reducing("spent", |total, amount| *total += amount)
/// }
/// ```
pub struct ReducingState<T> {
    total: ValueState<T>,
    reduce: Reduce<T>,
}

type Reduce<T> = Box<dyn Fn(&mut T, T)>;

impl States {
    /// Declares a [`ValueState`].
    pub fn value<T: State>(&mut self, name: &str) -> ValueState<T> {
        ValueState(self.column(name))
    }

    /// Declares a [`ReducingState`].
    pub fn reducing<T: State>(
        &mut self,
        name: &str,
        reduce: impl Fn(&mut T, T) + 'static,
    ) -> ReducingState<T> {
        ReducingState { total: self.value(name), reduce: Box::new(reduce) }
    }
}

impl<T: State> ValueState<T> {
    /// Lets the value expire.
    #[must_use]
    pub fn with_time_to_live(self, time_to_live: TimeToLive) -> Self {
        self.0.set_time_to_live(time_to_live);
        self
    }

    /// A copy of the value.
    #[inline]
    pub fn get(&self) -> Option<T>
    where
        T: Clone,
    {
        self.read(T::clone)
    }

    /// Lends the value to `read`, if there is one.
    #[inline]
    pub fn read<R>(&self, read: impl FnOnce(&T) -> R) -> Option<R> {
        self.0.read(|cell| cell.map(|it| read(&it.0)))
    }

    /// Replaces the value.
    #[inline]
    pub fn set(&mut self, value: T) {
        self.0.edit(|cell| {
            let expiry = self.0.expiry(cell.as_ref().map(|it| it.1));
            *cell = Some(Expiring(value, expiry));
        });
    }

    /// Lends the value to `update`, after setting the default if there was none.
    #[inline]
    pub fn update<R>(&mut self, update: impl FnOnce(&mut T) -> R) -> R
    where
        T: Default,
    {
        self.0.edit(|cell| {
            let Expiring(value, expiry) =
                cell.get_or_insert_with(|| Expiring(T::default(), Timestamp::MIN));
            *expiry = self.0.expiry(Some(*expiry));
            update(value)
        })
    }

    /// Takes the value out.
    #[inline]
    pub fn take(&mut self) -> Option<T> {
        self.0.edit(Option::take).map(|it| it.0)
    }

    /// Drops the value.
    pub fn clear(&mut self) {
        self.take();
    }
}

impl<T: State> ReducingState<T> {
    /// Lets the total expire.
    #[must_use]
    pub fn with_time_to_live(self, time_to_live: TimeToLive) -> Self {
        Self { total: self.total.with_time_to_live(time_to_live), ..self }
    }

    /// Folds `value` into the total.
    pub fn add(&mut self, value: T) {
        let column = &self.total.0;
        column.edit(|cell| match cell {
            Some(Expiring(total, expiry)) => {
                (self.reduce)(total, value);
                *expiry = column.expiry(Some(*expiry));
            }
            None => *cell = Some(Expiring(value, column.expiry(None))),
        });
    }

    /// A copy of the total.
    pub fn get(&self) -> Option<T>
    where
        T: Clone,
    {
        self.total.get()
    }

    /// Takes the total out.
    pub fn take(&mut self) -> Option<T> {
        self.total.take()
    }

    /// Drops the total.
    pub fn clear(&mut self) {
        self.total.clear();
    }
}
