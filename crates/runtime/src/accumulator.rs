//! Totals that the subtasks of a job add to, and that its result reports.

use std::any::{Any, type_name};
use std::collections::HashMap;
use std::ops::{AddAssign, Deref, DerefMut};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::{BoxError, Context};

/// What an accumulator can hold: a number, or any type of yours for which `+=` merges two values.
pub trait Accumulator: Default + AddAssign + Clone + Send + 'static {}

impl<A: Default + AddAssign + Clone + Send + 'static> Accumulator for A {}

/// A job's accumulators by name. Each is a `Mutex` of its type.
pub(crate) type Accumulators = HashMap<String, Arc<dyn Any + Send + Sync>>;

/// One subtask's part of an accumulator. It derefs to the value, and is added to the job's total
/// when it is dropped.
///
/// ```
/// # use nutkin_runtime::{BoxError, Context};
/// fn count_a_start(context: &Context) -> Result<(), BoxError> {
///     *context.accumulator::<u64>("starts")? += 1;
///     Ok(())
/// }
/// ```
pub struct LocalAccumulator<A: Accumulator> {
    local: A,
    total: Arc<Mutex<A>>,
}

impl Context {
    /// A new part of the job's accumulator `name`, whose total is in the job's result.
    ///
    /// # Errors
    /// If the name is in use for another type.
    pub fn accumulator<A: Accumulator>(&self, name: &str) -> Result<LocalAccumulator<A>, BoxError> {
        let mut all = self.job.accumulators.lock();
        let total =
            all.entry(name.to_owned()).or_insert_with(|| Arc::new(Mutex::new(A::default())));
        let wrong_type = |_| format!("the accumulator {name:?} is not a `{}`", type_name::<A>());
        Ok(LocalAccumulator {
            local: A::default(),
            total: Arc::clone(total).downcast().map_err(wrong_type)?,
        })
    }
}

impl<A: Accumulator> Deref for LocalAccumulator<A> {
    type Target = A;

    fn deref(&self) -> &A {
        &self.local
    }
}

impl<A: Accumulator> DerefMut for LocalAccumulator<A> {
    fn deref_mut(&mut self) -> &mut A {
        &mut self.local
    }
}

impl<A: Accumulator> Drop for LocalAccumulator<A> {
    fn drop(&mut self) {
        *self.total.lock() += std::mem::take(&mut self.local);
    }
}
