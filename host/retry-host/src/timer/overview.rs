//! The timers that a store knows.

use super::status::Status;
use crate::{Error, Store};
use std::time::SystemTime;

/// What a store remembers of a [`Timer`](crate::Timer), whether or not a process runs it now.
///
/// ```
/// fn show(timer: &retry_host::TimerStatus) {
///     println!("{} on {:?}: {:?}, then {:?}", timer.name(), timer.schedule(), timer.last(), timer.next());
///     println!("its last failure: {:?}", timer.last_failure());
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimerStatus {
    name: String,
    status: Option<Status>,
}

impl TimerStatus {
    /// The name that the timer was built with.
    #[must_use]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its schedule as text. `None` if the stored status is damaged.
    #[must_use]
    pub fn schedule(&self) -> Option<&str> {
        Some(&self.status.as_ref()?.schedule)
    }

    /// The occurrence of the last run that has ended, in success or failure.
    #[must_use]
    pub fn last(&self) -> Option<SystemTime> {
        self.status.as_ref()?.last
    }

    /// The occurrence of the last run that has failed, and the first 1,024 bytes of its error. It is
    /// kept through later runs that succeed.
    #[must_use]
    pub fn last_failure(&self) -> Option<(SystemTime, &str)> {
        let failure = self.status.as_ref()?.failure.as_ref()?;
        Some((failure.occurrence, &failure.error))
    }

    /// Its next occurrence. If that has passed, the run is under way or no process runs the timer.
    #[must_use]
    pub fn next(&self) -> Option<SystemTime> {
        self.status.as_ref()?.next
    }
}

impl Store {
    /// Each timer that has been started with this store, sorted by name.
    ///
    /// ```
    /// # async fn run(store: retry_host::Store) -> Result<(), retry_host::Error> {
    /// println!("{:?}", store.timers().await?);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The store failed.
    pub async fn timers(&self) -> Result<Vec<TimerStatus>, Error> {
        let mut stored = self.backend.timers().await?;
        stored.sort_unstable();
        let read = |(name, json): (String, String)| TimerStatus {
            name,
            status: serde_json::from_str(&json).ok(),
        };
        Ok(stored.into_iter().map(read).collect())
    }
}
