//! Timers' statuses and locks in a PostgreSQL database.

use super::link::Link;
use crate::store::backend::TimerLock;
use crate::store::database::{process_of, span};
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
