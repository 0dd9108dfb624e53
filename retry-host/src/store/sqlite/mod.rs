//! The store in a SQLite file.

use super::database::{check_version, failed, micros, signed, span, unsigned};
use super::{Answer, Backend, Claim, Exchange, Offer, Reply, Settlement, StoredLetter, Want};
use crate::Error;
use retry_runtime::fixed_delay_retry;
use rusqlite::{
    Connection, ErrorCode, OptionalExtension, Result, Row, TransactionBehavior, params,
};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, UNIX_EPOCH};

pub(super) struct Sqlite {
    name: String,
    connection: Arc<Mutex<Connection>>,
}

impl Sqlite {
    pub(super) async fn open(path: PathBuf) -> Result<Self, Error> {
        let name = format!("the SQLite database {}", path.display());
        let (connection, version) = blocking(&name, move || open(&path)).await?;
        check_version(&name, version)?;
        Ok(Self { name, connection: Arc::new(Mutex::new(connection)) })
    }

    /// `work` also gets the time, read once the write lock is held.
    fn transaction<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection, i64) -> Result<T> + Send + 'static,
    ) -> Answer<'_, T> {
        let connection = Arc::clone(&self.connection);
        Box::pin(blocking(&self.name, move || {
            let mut connection = connection.lock().unwrap_or_else(PoisonError::into_inner);
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let output = work(&transaction, micros(UNIX_EPOCH.elapsed().unwrap_or_default()))?;
            transaction.commit()?;
            Ok(output)
        }))
    }
}

async fn blocking<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T, Error> {
    let result = tokio::task::spawn_blocking(work).await.map_err(|error| failed(name, error))?;
    result.map_err(|error| failed(name, error))
}

// Processes that switch a new file to WAL together get "busy" at once, whatever the busy timeout.
#[fixed_delay_retry(-1, "20ms", max_elapsed = "10s", retry_if = |error| error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy))]
fn open(path: &Path) -> Result<(Connection, i64)> {
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(10))?;
    connection.set_prepared_statement_cache_capacity(32);
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if !transaction.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'retry_schema'")?.exists([])?
    {
        transaction.execute_batch(include_str!("migrations/1_queue.sql"))?;
    }
    let version =
        transaction.query_row("SELECT version FROM retry_schema", [], |row| row.get(0))?;
    transaction.commit()?;
    Ok((connection, version))
}

/// A payload that was edited by hand is text rather than a blob.
fn bytes(row: &Row<'_>, column: usize) -> Result<Vec<u8>> {
    Ok(row.get_ref(column)?.as_bytes().unwrap_or_default().to_vec())
}

fn enqueue(
    db: &Connection,
    function: &str,
    request_id: &str,
    payload: &[u8],
    now: i64,
) -> Result<usize> {
    db.prepare_cached("INSERT INTO retry_queue (function, request_id, payload, enqueued_at, due_at) VALUES (?1, ?2, ?3, ?4, ?4)")?
        .execute(params![function, request_id, payload, now])
}

fn add_to_backlog(db: &Connection, function: &str, change: i64) -> Result<usize> {
    db.prepare_cached("INSERT INTO retry_backlogs VALUES (?1, ?2) ON CONFLICT DO UPDATE SET backlog = backlog + ?2")?
        .execute(params![function, change])
}

/// Returns the number of rows removed.
fn settle(
    db: &Connection,
    Settlement { id, token, dead_letter, next }: &Settlement,
    now: i64,
) -> Result<usize> {
    if let Some(details) = dead_letter {
        db.prepare_cached(
            "INSERT INTO retry_dead_letters (function, request_id, details, payload)
             SELECT function, request_id, ?3, payload FROM retry_queue WHERE id = ?1 AND token = ?2",
        )?
        .execute(params![id, token, details])?;
    }
    let Some(next) = next else {
        return db
            .prepare_cached("DELETE FROM retry_queue WHERE id = ?1 AND token = ?2")?
            .execute([id, token]);
    };
    db.prepare_cached(
        "UPDATE retry_queue SET token = NULL, lane = ?3, due_at = ?4, progress = ?5, payload = coalesce(?6, payload)
         WHERE id = ?1 AND token = ?2",
    )?
    .execute(params![id, token, next.lane as i64, now + micros(next.delay), next.progress, next.payload])?;
    Ok(0)
}

fn offer(
    db: &Connection,
    Exchange { function, token, .. }: &Exchange,
    want: &Want,
    now: i64,
) -> Result<Offer> {
    let lane = want.lane as i64;
    let mut due = db.prepare_cached(
        "SELECT id, request_id, payload, progress, enqueued_at, token IS NOT NULL FROM retry_queue
         WHERE function = ?1 AND lane = ?2 AND due_at <= ?3 ORDER BY due_at, id",
    )?;
    let claims = due.query_map(params![function, lane, now], |row| {
        Ok(Claim {
            id: row.get(0)?,
            token: *token,
            request_id: row.get(1)?,
            payload: bytes(row, 2)?,
            progress: row.get(3)?,
            age: span(now - row.get::<_, i64>(4)?),
            lapsed: row.get(5)?,
        })
    })?;
    let claims: Vec<Claim> = claims.take(want.most).collect::<Result<_>>()?;
    let mut lease =
        db.prepare_cached("UPDATE retry_queue SET token = ?2, due_at = ?3 WHERE id = ?1")?;
    for claim in &claims {
        lease.execute([claim.id, *token, now + micros(want.lease)])?;
    }
    let next_due: Option<i64> = db
        .prepare_cached("SELECT min(due_at) FROM retry_queue WHERE function = ?1 AND lane = ?2")?
        .query_row(params![function, lane], |row| row.get(0))?;
    Ok(Offer { claims, next_due: next_due.map(|at| span(at - now)) })
}

impl Backend for Sqlite {
    fn name(&self) -> &str {
        &self.name
    }

    fn exchange(&self, exchange: Arc<Exchange>) -> Answer<'_, Reply> {
        self.transaction(move |db, now| {
            let function = &exchange.function;
            let mut backlog =
                db.prepare_cached("SELECT backlog FROM retry_backlogs WHERE function = ?1")?;
            let before: i64 =
                backlog.query_row([function], |row| row.get(0)).optional()?.unwrap_or(0);
            let removed = signed(
                exchange
                    .settlements
                    .iter()
                    .map(|settlement| settle(db, settlement, now))
                    .sum::<Result<_>>()?,
            );
            let accepted = exchange.accepted(unsigned(before - removed));
            for arrival in accepted {
                enqueue(db, function, &arrival.request_id, &arrival.payload, now)?;
            }
            let change = signed(accepted.len()) - removed;
            if change != 0 {
                add_to_backlog(db, function, change)?;
            }
            let offers = exchange
                .wants
                .iter()
                .map(|want| offer(db, &exchange, want, now))
                .collect::<Result<_>>()?;
            Ok(Reply { accepted: accepted.len(), backlog: unsigned(before + change), offers })
        })
    }

    fn dead_letters<'a>(
        &'a self,
        function: &'a str,
        after: i64,
        most: u32,
    ) -> Answer<'a, Vec<StoredLetter>> {
        let function = function.to_owned();
        self.transaction(move |db, _| {
            db.prepare_cached("SELECT id, request_id, payload, details FROM retry_dead_letters WHERE function = ?1 AND id > ?2 ORDER BY id LIMIT ?3")?
                .query_map(params![function, after, most], |row| {
                    Ok(StoredLetter { id: row.get(0)?, request_id: row.get(1)?, payload: bytes(row, 2)?, details: row.get(3)? })
                })?
                .collect()
        })
    }

    fn remove_dead_letter<'a>(
        &'a self,
        function: &'a str,
        request_id: &'a str,
        redrive: bool,
    ) -> Answer<'a, bool> {
        let (function, request_id) = (function.to_owned(), request_id.to_owned());
        self.transaction(move |db, now| {
            // The `+` keeps the planner off the index on `function`, which would scan its letters.
            let mut delete = db.prepare_cached("DELETE FROM retry_dead_letters WHERE +function = ?1 AND request_id = ?2 RETURNING payload")?;
            let payload = delete.query_row([&function, &request_id], |row| bytes(row, 0)).optional()?;
            if let (Some(payload), true) = (&payload, redrive) {
                enqueue(db, &function, &request_id, payload, now)?;
                add_to_backlog(db, &function, 1)?;
            }
            Ok(payload.is_some())
        })
    }

    fn timer_status<'a>(&'a self, timer: &'a str) -> Answer<'a, Option<String>> {
        let timer = timer.to_owned();
        self.transaction(move |db, _| {
            db.query_row("SELECT status FROM retry_timers WHERE timer = ?1", [timer], |row| {
                row.get(0)
            })
            .optional()
        })
    }

    fn set_timer_status<'a>(&'a self, timer: &'a str, status: String) -> Answer<'a, ()> {
        let timer = timer.to_owned();
        self.transaction(move |db, _| {
            db.execute("REPLACE INTO retry_timers VALUES (?1, ?2)", [timer, status]).map(drop)
        })
    }
}
