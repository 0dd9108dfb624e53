//! Where events, dead letters and timer statuses are kept.

#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod database;
mod exchange;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "sqlite")]
mod sqlite;

pub(crate) use exchange::*;

use crate::Error;
use std::collections::HashMap;
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use tokio::sync::watch;

type Answer<'a, T> = Pin<Box<dyn Future<Output = Result<T, Error>> + Send + 'a>>;

/// A store holds rows and keeps time. It knows nothing of retries.
pub(crate) trait Backend: Send + Sync {
    /// Names the store in messages, without any password.
    fn name(&self) -> &str;

    /// Whether other processes can change it, so that it must be polled.
    fn is_shared(&self) -> bool {
        true
    }

    fn exchange(&self, exchange: Arc<Exchange>) -> Answer<'_, Reply>;

    fn dead_letters<'a>(
        &'a self,
        function: &'a str,
        after: i64,
        most: u32,
    ) -> Answer<'a, Vec<StoredLetter>>;

    /// Removes a dead letter and, with `redrive`, queues it as a new event. False if there is none.
    fn remove_dead_letter<'a>(
        &'a self,
        function: &'a str,
        request_id: &'a str,
        redrive: bool,
    ) -> Answer<'a, bool>;

    fn timer_status<'a>(&'a self, timer: &'a str) -> Answer<'a, Option<String>>;

    fn set_timer_status<'a>(&'a self, timer: &'a str, status: String) -> Answer<'a, ()>;

    /// Takes out the waiting events that would be lost with the process, if `take` accepts them.
    fn take_volatile(&self, _function: &str, _take: &mut dyn FnMut(&[u8]) -> bool) {}
}

/// Where an [`Invoker`](crate::Invoker) keeps its events and dead letters, and a
/// [`Timer`](crate::Timer) its status. Clones are the same store, and any number of functions can
/// share one.
///
/// ```
/// let store = retry_host::Store::memory();
/// let same_store = store.clone();
/// ```
#[derive(Clone)]
pub struct Store {
    pub(crate) backend: Arc<dyn Backend>,
    changes: Arc<Mutex<HashMap<String, watch::Sender<u64>>>>,
}

impl Store {
    fn new(backend: impl Backend + 'static) -> Self {
        Self { backend: Arc::new(backend), changes: Arc::default() }
    }

    /// A store that ends with the process. It keeps time by tokio's clock, so under a paused clock
    /// a six-hour timeline passes at once.
    ///
    /// ```
    /// let store = retry_host::Store::memory();
    /// ```
    #[must_use]
    pub fn memory() -> Self {
        Self::new(memory::Memory::new())
    }

    /// A SQLite file, created if it is missing. Processes on one machine can share it. Every commit
    /// is synced to disk. Needs the feature `sqlite`.
    ///
    /// ```no_run
    /// # async fn run() -> Result<(), retry_host::Error> {
    /// let store = retry_host::Store::sqlite("events.db").await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The file cannot be opened, is no database, or was written by a newer release.
    #[cfg(feature = "sqlite")]
    pub async fn sqlite(path: impl AsRef<std::path::Path>) -> Result<Self, Error> {
        sqlite::Sqlite::open(path.as_ref().to_owned()).await.map(Self::new)
    }

    /// A PostgreSQL database, for workers on many machines. Its tables, named `retry_*`, are
    /// created if they are missing. Time is the database's. Needs the feature `postgres`.
    ///
    /// ```no_run
    /// # async fn run() -> Result<(), retry_host::Error> {
    /// let store = retry_host::Store::postgres("postgres://app@localhost/shop").await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The URL is bad, the server cannot be reached, or a newer release wrote the tables.
    #[cfg(feature = "postgres")]
    pub async fn postgres(url: impl AsRef<str>) -> Result<Self, Error> {
        postgres::Postgres::connect(url.as_ref()).await.map(Self::new)
    }

    /// Counts this process's writes to a function's queue, so that its invokers wake each other.
    pub(crate) fn changes(&self, function: &str) -> watch::Sender<u64> {
        let mut changes = self.changes.lock().unwrap_or_else(PoisonError::into_inner);
        changes.entry(function.to_owned()).or_default().clone()
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.backend.name()).finish()
    }
}
