//! Timers' statuses and locks in a SQLite database.

use crate::store::backend::TimerLock;
use crate::store::database::{process_of, span};
use rusqlite::{Connection, OptionalExtension, Result, params};
use std::time::UNIX_EPOCH;

pub(super) fn status(db: &Connection, timer: &str) -> Result<Option<String>> {
    db.query_row("SELECT status FROM retry_timers WHERE timer = ?1", [timer], |row| row.get(0))
        .optional()
}

pub(super) fn set_status(db: &Connection, timer: &str, status: &str) -> Result<()> {
    db.execute("REPLACE INTO retry_timers VALUES (?1, ?2)", [timer, status]).map(drop)
}

pub(super) fn lock(db: &Connection, timer: &str, worker: i64, now: i64) -> Result<TimerLock> {
    db.execute("INSERT OR IGNORE INTO retry_processes VALUES (?1, ?2)", [process_of(worker), now])?;
    let taken = db.execute(
        "INSERT INTO retry_timer_locks VALUES (?1, ?2) ON CONFLICT DO UPDATE SET worker = ?2
         WHERE worker = ?2 OR NOT EXISTS (SELECT 1 FROM retry_processes WHERE id = worker >> 24)",
        params![timer, worker],
    )?;
    Ok(TimerLock {
        is_taken: taken > 0,
        status: status(db, timer)?,
        now: Some(UNIX_EPOCH + span(now)),
    })
}

pub(super) fn unlock(
    db: &Connection,
    timer: &str,
    worker: i64,
    status: Option<&str>,
) -> Result<()> {
    let held = db.execute(
        "DELETE FROM retry_timer_locks WHERE timer = ?1 AND worker = ?2",
        params![timer, worker],
    )?;
    status.filter(|_| held > 0).map_or(Ok(()), |status| set_status(db, timer, status))
}
