//! The store in a SQLite file.

mod arrivals;
mod clock;
mod events;
mod lists;
pub(super) mod open;
mod overview;
mod pauses;
mod processes;
mod queue;
mod session;
mod settle;
mod timers;

use super::backend::{Answer, Backend, TimerLock};
use super::database::{Database, Opening, Pulse, failed, micros};
use super::events::{Census, EventChange, EventRow, Search, WorkerRow};
use super::exchange::{Exchange, Lane, Lease, Reply};
use super::list::{List, ListChange, Listed, Page, Tally};
use crate::Error;
use crate::error::Trouble;
use crate::runtime_private::scrubbed;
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
        open::check_version(rusqlite::version_number(), rusqlite::version())?;
        // SQLite would repeat the path in its errors.
        if path.to_string_lossy().split_once("://").is_some_and(|(scheme, _)| scheme != "file") {
            return Err(Error::setting(
                "the path of the SQLite database is a URL; name a file, or use `Store::postgres`",
            ));
        }
        let name = format!("the SQLite database {}", scrubbed(&path.to_string_lossy()));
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

/// Methods that each run one function in a transaction.
macro_rules! transactions {
    ($db:ident, $now:ident; $($purpose:ident $name:ident($($input:ident: $kind:ty),*) -> $output:ty = $work:expr;)*) => {$(
        fn $name(&self, $($input: $kind),*) -> Answer<'_, $output> {
            self.0.run(Purpose::$purpose, move |$db, #[allow(unused_variables)] $now| $work)
        }
    )*};
}

impl<Way: Transactions> Backend for Sqlite<Way> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn inbox_insert(&self) -> Option<[&'static str; 2]> {
        Some([
            "INSERT INTO retry_inbox (function, request_id, payload) VALUES ($1, $2, $3)",
            "INSERT INTO retry_inbox (function, request_id, payload, key, due_at) VALUES ($1, $2, $3, nullif(unhex($4), x''), \
             CAST((julianday('now') - 2440587.5) * 86400e6 AS INTEGER) + nullif(CAST($5 AS INTEGER), 0))",
        ])
    }

    transactions! { db, now;
        Write exchange(exchange: Arc<Exchange>) -> Reply = queue::exchange(db, &exchange, now);
        Read count(function: Arc<str>, most: [u64; 3]) -> [u64; 3] = queue::count(db, &function, most);
        Read readers(function: Arc<str>) -> Vec<i64> = processes::readers(db, &function);
        Write leave(process: i64, worker: i64) -> () = processes::leave(db, process, worker);
        Read functions() -> Vec<String> = overview::functions(db);
        Read tally(function: Arc<str>) -> Tally = overview::tally(db, &function, now);
        Write set_paused(function: Arc<str>, is_paused: bool) -> () = pauses::set(db, &function, is_paused, now);
        Read last_id(_function: Arc<str>, list: List) -> i64 = lists::last_id(db, list);
        Read page(function: Arc<str>, page: Page) -> Vec<Listed> = lists::page(db, &function, page);
        Write clear(function: Arc<str>, change: ListChange) -> u64 = lists::clear(db, &function, &change, now);
        Read keys_in_use(function: Arc<str>, keys: Vec<Vec<u8>>) -> Vec<Vec<u8>> = events::keys_in_use(db, &function, keys);
        Read events(function: Arc<str>, search: Search) -> Vec<EventRow> = events::search(db, &function, &search, now);
        Write change_event(function: Arc<str>, change: EventChange) -> bool = events::change(db, &function, &change, now);
        Read census(function: Arc<str>, limit: u64) -> Census = events::census(db, &function, limit, now);
        Read is_paused(function: Arc<str>) -> bool = events::is_paused(db, &function);
        Read workers(function: Arc<str>) -> Vec<WorkerRow> = events::workers(db, &function, now);
        Read timers() -> Vec<(String, String)> = events::timers(db);
        Read find_letter(function: Arc<str>, id: String) -> Option<i64> = lists::find_letter(db, &function, &id);
        Read key_holder(function: Arc<str>, letter: i64) -> Option<String> = lists::key_holder(db, &function, letter);
        Write keep_timer_record(timer: Arc<str>, record: String) -> u64 = timers::keep_record(db, &timer, &record);
        Write take_timer_record(timer: Arc<str>) -> Option<(i64, String)> = timers::take_record(db, &timer, now);
        Write settle_timer_record(_timer: Arc<str>, id: i64, is_done: bool) -> () = timers::settle_record(db, id, is_done);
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
    transactions! { db, now;
        Heartbeat beat(process: i64) -> Vec<Pulse> = processes::beat(db, process, now);
        Write reap(dead: Pulse) -> u64 = processes::reap(db, dead, now);
        Read claims_of(process: i64) -> Vec<(String, Lease)> = processes::claims_of(db, process);
        Read poll(lanes: Vec<(i64, Lane)>) -> Vec<i64> = processes::poll(db, &lanes, now);
        Write renew(process: i64) -> () = processes::renew(db, process, now);
    }

    /// The search takes no write lock.
    fn catch_up(&self, functions: Vec<Arc<str>>) -> Answer<'_, u64> {
        Box::pin(async move {
            let found =
                self.0.run(Purpose::Read, |db, now| clock::stranded(db, functions, now)).await?;
            if found.is_empty() {
                return Ok(0);
            }
            self.0.run(Purpose::Write, move |db, now| clock::catch_up(db, &found, now)).await
        })
    }
}
