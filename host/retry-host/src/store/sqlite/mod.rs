//! The store in a SQLite file.

mod arrivals;
mod lists;
pub(super) mod open;
mod overview;
mod processes;
mod queue;
mod session;
mod settle;
mod timers;

use super::backend::{Answer, Backend, TimerLock};
use super::database::{Database, Opening, Pulse, failed, micros};
use super::exchange::{Exchange, Lane, Lease, Reply};
use super::list::{List, ListChange, Listed, Page, Tally};
use crate::error::Trouble;
use crate::{Error, report};
use rusqlite::{Connection, ErrorCode, Result, TransactionBehavior};
use session::Session;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

/// What a transaction is for. Each purpose has a connection, so that none waits for another's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Write,
    Read,
    Heartbeat,
}

/// Runs transactions on the database. The simulation implements it with its own clock and faults.
pub(super) trait Transactions: Send + Sync {
    /// `work` also gets the time, read once the transaction has its lock.
    fn run<T: Send + 'static>(
        &self,
        purpose: Purpose,
        work: impl FnOnce(&Connection, i64) -> Result<T> + Send + 'static,
    ) -> Answer<'_, T>;

    fn name(&self) -> &str;
}

pub(super) struct Sqlite<Way = File>(pub Way);

pub(super) struct File {
    name: String,
    sessions: [Session; 3],
}

impl Sqlite {
    pub(super) async fn open(path: PathBuf, opening: Opening) -> Result<Self, Error> {
        if path.as_os_str().is_empty() {
            return Err(Error::setting(
                "the path of the SQLite database is empty; name a file, or use `Store::memory()`",
            ));
        }
        let name = format!("the SQLite database {}", path.display());
        if opening == Opening::AsItIs {
            let path = path.clone();
            opening_step(&name, move || open::inspect(&path)).await?.check(&name)?;
        }
        let opened = opening_step(&name, move || {
            let mut writer = open::connect(&path)?;
            let schema = open::migrate(&mut writer)?;
            // A database in memory is visible only to the connection that made it, so all three
            // purposes share that one.
            if writer.path().is_some_and(str::is_empty) {
                let session = Session::new(writer);
                return Ok((schema, [session.clone(), session.clone(), session]));
            }
            let (reader, heartbeat) = (open::connect(&path)?, open::connect(&path)?);
            // A heartbeat need not outlive a power cut.
            heartbeat.execute_batch("PRAGMA synchronous = NORMAL")?;
            Ok((schema, [writer, reader, heartbeat].map(Session::new)))
        });
        let (schema, sessions) = opened.await?;
        schema.check(&name)?;
        if open::has_wal_reset_bug(rusqlite::version_number()) {
            report::unsafe_sqlite(&name, rusqlite::version());
        }
        Ok(Self(File { name, sessions }))
    }
}

async fn opening_step<T: Send + 'static>(
    name: &str,
    step: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T, Error> {
    let result = tokio::task::spawn_blocking(step).await;
    result.map_err(|error| failed(name, Trouble::Outage, error))?.map_err(|error| {
        use ErrorCode::{NotADatabase, PermissionDenied, ReadOnly};
        let is_setup =
            matches!(error.sqlite_error_code(), Some(NotADatabase | PermissionDenied | ReadOnly));
        failed(name, if is_setup { Trouble::Setup } else { Trouble::Outage }, error)
    })
}

impl Transactions for File {
    fn run<T: Send + 'static>(
        &self,
        purpose: Purpose,
        work: impl FnOnce(&Connection, i64) -> Result<T> + Send + 'static,
    ) -> Answer<'_, T> {
        let job = self.sessions[purpose as usize].run(move |connection| {
            let transaction = connection.transaction_with_behavior(match purpose {
                Purpose::Read => TransactionBehavior::Deferred,
                Purpose::Write | Purpose::Heartbeat => TransactionBehavior::Immediate,
            })?;
            let output = work(&transaction, micros(UNIX_EPOCH.elapsed().unwrap_or_default()))?;
            transaction.commit()?;
            Ok(output)
        });
        Box::pin(async move {
            let result = job.await.map_err(|error| failed(&self.name, Trouble::Outage, error))?;
            result.map_err(|error| failed(&self.name, trouble(&error), error))
        })
    }

    fn name(&self) -> &str {
        &self.name
    }
}

fn trouble(error: &rusqlite::Error) -> Trouble {
    use ErrorCode::{ConstraintViolation, TooBig, TypeMismatch, Unknown};
    match error.sqlite_error_code() {
        None | Some(ConstraintViolation | TooBig | TypeMismatch | Unknown) => Trouble::Refusal,
        Some(_) => Trouble::Outage,
    }
}

impl<Way: Transactions> Backend for Sqlite<Way> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn exchange(&self, exchange: Arc<Exchange>) -> Answer<'_, Reply> {
        self.0.run(Purpose::Write, move |db, now| queue::exchange(db, &exchange, now))
    }

    fn count(&self, function: Arc<str>, most: [u64; 3]) -> Answer<'_, [u64; 3]> {
        self.0.run(Purpose::Read, move |db, _| queue::count(db, &function, most))
    }

    fn workers(&self, function: Arc<str>) -> Answer<'_, Vec<i64>> {
        self.0.run(Purpose::Read, move |db, _| processes::workers(db, &function))
    }

    fn leave(&self, process: i64, worker: i64) -> Answer<'_, ()> {
        self.0.run(Purpose::Write, move |db, _| processes::leave(db, process, worker))
    }

    fn inbox_insert(&self) -> Option<&'static str> {
        Some("INSERT INTO retry_inbox (function, request_id, payload) VALUES ($1, $2, $3)")
    }

    fn functions(&self) -> Answer<'_, Vec<String>> {
        self.0.run(Purpose::Read, |db, _| overview::functions(db))
    }

    fn tally(&self, function: Arc<str>) -> Answer<'_, Tally> {
        self.0.run(Purpose::Read, move |db, now| overview::tally(db, &function, now))
    }

    fn set_paused(&self, function: Arc<str>, is_paused: bool) -> Answer<'_, ()> {
        self.0.run(Purpose::Write, move |db, _| overview::set_paused(db, &function, is_paused))
    }

    fn last_id(&self, _: Arc<str>, list: List) -> Answer<'_, i64> {
        self.0.run(Purpose::Read, move |db, _| lists::last_id(db, list))
    }

    fn page(&self, function: Arc<str>, page: Page) -> Answer<'_, Vec<Listed>> {
        self.0.run(Purpose::Read, move |db, _| lists::page(db, &function, page))
    }

    fn clear(&self, function: Arc<str>, change: ListChange) -> Answer<'_, u64> {
        self.0.run(Purpose::Write, move |db, now| lists::clear(db, &function, &change, now))
    }

    fn find_letter(&self, function: Arc<str>, request_id: String) -> Answer<'_, Option<i64>> {
        self.0.run(Purpose::Read, move |db, _| lists::find_letter(db, &function, &request_id))
    }

    fn timer_status(&self, timer: &str) -> Answer<'_, Option<String>> {
        let timer = timer.to_owned();
        self.0.run(Purpose::Read, move |db, _| timers::status(db, &timer))
    }

    fn set_timer_status(&self, timer: &str, status: String) -> Answer<'_, ()> {
        let timer = timer.to_owned();
        self.0.run(Purpose::Write, move |db, _| timers::set_status(db, &timer, &status))
    }

    fn lock_timer(&self, timer: Arc<str>, worker: i64) -> Answer<'_, TimerLock> {
        self.0.run(Purpose::Write, move |db, now| timers::lock(db, &timer, worker, now))
    }

    fn unlock_timer(&self, timer: Arc<str>, worker: i64, status: Option<String>) -> Answer<'_, ()> {
        self.0
            .run(Purpose::Write, move |db, _| timers::unlock(db, &timer, worker, status.as_deref()))
    }
}

impl<Way: Transactions> Database for Sqlite<Way> {
    fn beat(&self, process: i64) -> Answer<'_, Vec<Pulse>> {
        self.0.run(Purpose::Heartbeat, move |db, now| processes::beat(db, process, now))
    }

    fn reap(&self, dead: Pulse) -> Answer<'_, u64> {
        self.0.run(Purpose::Write, move |db, now| processes::reap(db, dead, now))
    }

    fn claims_of(&self, process: i64) -> Answer<'_, Vec<(String, Lease)>> {
        self.0.run(Purpose::Read, move |db, _| processes::claims_of(db, process))
    }

    fn poll(&self, lanes: Vec<(i64, Lane)>) -> Answer<'_, Vec<i64>> {
        self.0.run(Purpose::Read, move |db, now| processes::poll(db, &lanes, now))
    }
}
