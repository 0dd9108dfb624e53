//! Where events, dead letters and timer statuses are kept.

mod arrival;
mod backend;
mod claim;
#[cfg(any(feature = "sqlite", feature = "postgres-own-tls"))]
mod database;
mod events;
mod exchange;
mod ledger;
mod list;
mod local;
mod memory;
mod numbers;
#[cfg(feature = "postgres-own-tls")]
mod postgres;
mod row;
#[cfg(all(test, feature = "sqlite"))]
mod simulation;
#[cfg(feature = "sqlite")]
mod sqlite;
pub(crate) mod unwritten;
mod write;

pub(crate) use backend::{MOST_TIMER_RECORDS, TIMER_RECORD_HOLD};
pub(crate) use events::{Census, EventAction, EventChange, EventRow, Search, Spot, WorkerRow};
pub(crate) use exchange::*;
pub(crate) use ledger::{OVERRUN, Permit, START_WITHIN};
pub(crate) use list::{History, List, ListChange, Listed, Page, Tally};
pub(crate) use local::{LocalWorkers, Member};
pub(crate) use write::{Written, write};

use crate::Error;
use backend::Backend;
#[cfg(any(feature = "sqlite", feature = "postgres-own-tls"))]
use database::Opening;
use std::fmt;
use std::sync::Arc;

/// Where an [`Invoker`](crate::Invoker) keeps its events and dead letters, and a
/// [`Timer`](crate::Timer) its status. Clones are the same store, and any number of functions can
/// share one. Open a database once in each process, and clone the store.
///
/// ```
/// let store = retry_host::Store::memory();
/// let same_store = store.clone();
/// ```
#[derive(Clone)]
pub struct Store {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) local: Arc<LocalWorkers>,
    /// What keeps a database's heartbeats going. The memory store has none.
    upkeep: Option<Arc<dyn Send + Sync>>,
}

impl Store {
    #[cfg(any(feature = "sqlite", feature = "postgres-own-tls"))]
    fn shared(database: impl database::Database + 'static, thread: database::Background) -> Self {
        // The ledger uses real time, because the caller's tokio clock may be paused while the clock
        // of the store's thread is not.
        let (database, local) =
            (Arc::new(database), LocalWorkers::new(random(), std::time::Instant::now));
        thread.runtime.spawn(database::upkeep::run(database.clone(), Arc::clone(&local)));
        Self { backend: database, local, upkeep: Some(Arc::new(thread)) }
    }

    /// Whether it is a database: other processes can change it, and an exchange takes time.
    pub(crate) fn is_shared(&self) -> bool {
        self.upkeep.is_some()
    }

    /// A store that ends with the process. It keeps time by tokio's clock, so under a paused clock
    /// a six-hour timeline passes at once.
    ///
    /// ```
    /// let store = retry_host::Store::memory();
    /// ```
    #[must_use]
    pub fn memory() -> Self {
        let local = LocalWorkers::new(1, || tokio::time::Instant::now().into_std());
        Self { backend: Arc::new(memory::Memory::default()), local, upkeep: None }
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
    /// The path is empty, or the file cannot be opened, is no database, or was written by a newer release.
    /// Or the program's SQLite has the WAL-reset bug, as that of rusqlite below 0.39 does.
    #[cfg(feature = "sqlite")]
    pub async fn sqlite(path: impl AsRef<std::path::Path>) -> Result<Self, Error> {
        Self::open_sqlite(path.as_ref().to_owned(), Opening::CreateOrMigrate).await
    }

    /// Like [`sqlite`](Self::sqlite), but it creates and migrates nothing.
    ///
    /// ```no_run
    /// # async fn run() -> Result<(), retry_host::Error> {
    /// let store = retry_host::Store::existing_sqlite("events.db").await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Also [`NoSchema`](crate::ErrorKind::NoSchema) and [`OlderSchema`](crate::ErrorKind::OlderSchema).
    #[cfg(feature = "sqlite")]
    pub async fn existing_sqlite(path: impl AsRef<std::path::Path>) -> Result<Self, Error> {
        Self::open_sqlite(path.as_ref().to_owned(), Opening::AsItIs).await
    }

    #[cfg(feature = "sqlite")]
    async fn open_sqlite(path: std::path::PathBuf, opening: Opening) -> Result<Self, Error> {
        let database = sqlite::Sqlite::open(path, opening).await?;
        Ok(Self::shared(database, database::Background::start()?))
    }

    /// A PostgreSQL database, for workers on many machines. Its tables, named `retry_*`, are
    /// created or migrated as needed. Time is the database's. Needs the feature `postgres`.
    ///
    /// ```no_run
    /// # async fn run() -> Result<(), retry_host::Error> {
    /// let store = retry_host::Store::postgres("postgres://app@localhost/shop").await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The URL is bad, the server cannot be reached or refuses this user, or a newer release wrote
    /// the tables.
    #[cfg(feature = "postgres-own-tls")]
    pub async fn postgres(url: impl AsRef<str>) -> Result<Self, Error> {
        Self::open_postgres(url.as_ref(), Opening::CreateOrMigrate).await
    }

    /// Like [`postgres`](Self::postgres), but it creates and migrates nothing.
    ///
    /// ```no_run
    /// # async fn run() -> Result<(), retry_host::Error> {
    /// let store = retry_host::Store::existing_postgres("postgres://app@localhost/shop").await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Also [`NoSchema`](crate::ErrorKind::NoSchema) and [`OlderSchema`](crate::ErrorKind::OlderSchema).
    #[cfg(feature = "postgres-own-tls")]
    pub async fn existing_postgres(url: impl AsRef<str>) -> Result<Self, Error> {
        Self::open_postgres(url.as_ref(), Opening::AsItIs).await
    }

    #[cfg(feature = "postgres-own-tls")]
    async fn open_postgres(url: &str, opening: Opening) -> Result<Self, Error> {
        let thread = database::Background::start()?;
        let database = postgres::Postgres::open(url, opening, thread.runtime.clone()).await?;
        Ok(Self::shared(database, thread))
    }

    /// The names of the queues that have had an event, have a worker or are paused, sorted.
    ///
    /// ```
    /// # async fn run(store: retry_host::Store) -> Result<(), retry_host::Error> {
    /// for name in store.queue_names().await? {
    ///     println!("{name}: {:?}", store.queue::<()>(&name).stats().await?);
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The store failed.
    pub async fn queue_names(&self) -> Result<Vec<String>, Error> {
        let mut names = self.backend.functions().await?;
        names.sort_unstable();
        Ok(names)
    }

    /// Tells a function's workers, here and in other processes, that there may be rows to claim.
    pub(crate) fn wake(&self, function: &Arc<str>) {
        self.local.wake(function, None);
        self.backend.announce(function);
    }
}

#[cfg(any(feature = "sqlite", feature = "postgres-own-tls"))]
fn random() -> u64 {
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    high ^ low
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.backend.name()).finish()
    }
}

#[cfg(test)]
mod tests;
