//! Async functions.

use nutkin_runtime::AsyncMap;

use super::Flow;
use crate::functions::ok;
use crate::glimpse::Glimpse;
use crate::{BoxError, Kind, Lookups, Record};

/// # Async functions
impl<T: Record, K: Kind> Flow<T, K> {
    /// Turns each record into the result of a future, such as a query to a database. Many run at once,
    /// on the runtime and within the limits that [`Lookups`] names. If the job stops, they are dropped.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let runtime = tokio::runtime::Runtime::new()?;
    /// let handle = runtime.handle().clone();
    /// let lookups = nutkin::Lookups::on(move |task| handle.spawn(task)).limit(10);
    ///
    /// let names = env.from_range(0..2).map_async(lookups, |id| async move { format!("user {id}") });
    /// assert_eq!(names.execute_and_collect()?, ["user 0", "user 1"]);
    /// # Ok::<(), nutkin::BoxError>(())
    /// ```
    pub fn map_async<U: Record, Fut: Future<Output = U> + Send + 'static>(
        self,
        lookups: Lookups,
        map: impl Fn(T) -> Fut + Send + Sync + 'static,
    ) -> Flow<U, K::Plain> {
        self.try_map_async(lookups, move |record| {
            let mapped = map(record);
            async { ok(mapped.await) }
        })
    }

    /// Like [`map_async`](Self::map_async), but an error makes its record a
    /// [bad record](Flow::skip_bad_records), as a timeout does.
    pub fn try_map_async<
        U: Record,
        E: Into<BoxError>,
        Fut: Future<Output = Result<U, E>> + Send + 'static,
    >(
        self,
        lookups: Lookups,
        map: impl Fn(T) -> Fut + Send + Sync + 'static,
    ) -> Flow<U, K::Plain> {
        let map = move |record| {
            let (glimpse, mapped) = (Glimpse::of(&record), map(record));
            async { mapped.await.map_err(|error| glimpse.blame(error)) }
        };
        self.transform("Async Map", map, move |map| AsyncMap::new(map, lookups.clone()))
            .failing_on::<T>()
    }
}
