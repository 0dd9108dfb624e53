//! Timers' statuses, locks and failure records in a SQLite database.

use crate::store::backend::{MOST_TIMER_RECORDS, TIMER_RECORD_HOLD, TimerLock};
use crate::store::database::{process_of, span};
use crate::store::numbers::micros;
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

pub(super) fn keep_record(db: &Connection, timer: &str, record: &str) -> Result<u64> {
    db.execute("INSERT INTO retry_timer_records (timer, record) VALUES (?1, ?2)", [timer, record])?;
    let dropped = db.execute(
        "DELETE FROM retry_timer_records WHERE id IN
         (SELECT id FROM retry_timer_records WHERE timer = ?1 ORDER BY id DESC LIMIT -1 OFFSET ?2)",
        params![timer, MOST_TIMER_RECORDS],
    )?;
    Ok(dropped as u64)
}

/// A hold from the future is void, since the clock has been set back.
pub(super) fn take_record(db: &Connection, timer: &str, now: i64) -> Result<Option<(i64, String)>> {
    let take = "UPDATE retry_timer_records SET taken_at = ?2 WHERE id = (
            SELECT id FROM retry_timer_records
            WHERE timer = ?1 AND (taken_at IS NULL OR abs(?2 - taken_at) >= ?3) ORDER BY id LIMIT 1
        ) RETURNING id, record";
    let values = params![timer, now, micros(TIMER_RECORD_HOLD)];
    db.query_row(take, values, |row| row.try_into()).optional()
}

pub(super) fn settle_record(db: &Connection, id: i64, is_done: bool) -> Result<()> {
    let change = if is_done {
        "DELETE FROM retry_timer_records WHERE id = ?1"
    } else {
        "UPDATE retry_timer_records SET taken_at = NULL WHERE id = ?1"
    };
    db.execute(change, [id]).map(drop)
}
