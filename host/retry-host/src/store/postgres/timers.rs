//! Timers' statuses, locks and failure records in a PostgreSQL database.

use super::link::Link;
use crate::store::backend::{MOST_TIMER_RECORDS, TIMER_RECORD_HOLD, TimerLock};
use crate::store::database::{process_of, span};
use crate::store::numbers::micros;
use sqlx::{Result, query};
use std::time::UNIX_EPOCH;

pub(super) async fn status(db: &mut Link, timer: &str) -> Result<Option<String>> {
    Ok(db
        .column(query("SELECT status FROM retry_timers WHERE timer = $1").bind(timer))
        .await?
        .pop())
}

pub(super) async fn set_status(db: &mut Link, timer: &str, status: &str) -> Result<()> {
    let write = query(
        "INSERT INTO retry_timers VALUES ($1, $2) ON CONFLICT (timer) DO UPDATE SET status = $2",
    );
    db.execute(write.bind(timer).bind(status)).await.map(drop)
}

/// Each step is a statement of its own, so that it sees what was committed while the one before it
/// waited.
pub(super) async fn lock(db: &mut Link, timer: &str, worker: i64) -> Result<TimerLock> {
    let wait =
        query("SELECT FROM pg_advisory_xact_lock(hashtext('retry_timer_locks'), hashtext($1))");
    db.execute(wait.bind(timer)).await?;
    let enlist = query(
        "INSERT INTO retry_processes VALUES ($1, extract(epoch FROM clock_timestamp()) * 1e6)
         ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at RETURNING seen_at",
    );
    let (now,) = db.row(enlist.bind(process_of(worker))).await?;
    let take = query(
        "INSERT INTO retry_timer_locks AS held VALUES ($1, $2) ON CONFLICT (timer) DO UPDATE SET worker = $2
         WHERE held.worker = $2 OR NOT EXISTS (SELECT FROM retry_processes WHERE id = held.worker >> 24)",
    );
    let is_taken = db.execute(take.bind(timer).bind(worker)).await? > 0;
    Ok(TimerLock { is_taken, status: status(db, timer).await?, now: Some(UNIX_EPOCH + span(now)) })
}

pub(super) async fn unlock(
    db: &mut Link,
    timer: &str,
    worker: i64,
    status: Option<&str>,
) -> Result<()> {
    let release = query("DELETE FROM retry_timer_locks WHERE timer = $1 AND worker = $2");
    match (db.execute(release.bind(timer).bind(worker)).await?, status) {
        (1.., Some(status)) => set_status(db, timer, status).await,
        _ => Ok(()),
    }
}

pub(super) async fn keep_record(db: &mut Link, timer: &str, record: &str) -> Result<u64> {
    let add = query("INSERT INTO retry_timer_records (timer, record) VALUES ($1, $2)");
    db.execute(add.bind(timer).bind(record)).await?;
    let drop_oldest = query(
        "DELETE FROM retry_timer_records WHERE id IN
         (SELECT id FROM retry_timer_records WHERE timer = $1 ORDER BY id DESC OFFSET $2)",
    );
    db.execute(drop_oldest.bind(timer).bind(i64::from(MOST_TIMER_RECORDS))).await
}

/// A hold from the future is void, since the clock has been set back.
pub(super) async fn take_record(db: &mut Link, timer: &str) -> Result<Option<(i64, String)>> {
    let take = query(
        "WITH clock AS (SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::bigint AS now)
         UPDATE retry_timer_records SET taken_at = (SELECT now FROM clock) WHERE id = (
             SELECT id FROM retry_timer_records
             WHERE timer = $1 AND (taken_at IS NULL OR abs((SELECT now FROM clock) - taken_at) >= $2)
             ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED
         ) RETURNING id, record",
    );
    Ok(db.rows(take.bind(timer).bind(micros(TIMER_RECORD_HOLD))).await?.pop())
}

pub(super) async fn settle_record(db: &mut Link, id: i64, is_done: bool) -> Result<()> {
    let change = if is_done {
        "DELETE FROM retry_timer_records WHERE id = $1"
    } else {
        "UPDATE retry_timer_records SET taken_at = NULL WHERE id = $1"
    };
    db.execute(query(change).bind(id)).await.map(drop)
}
