//! An operator's queries on the events, workers and timers in a PostgreSQL database.
//!
//! `IS TRUE` and `+ 0` keep the planner off an index that would read all of a function's rows.

use super::arrivals::live_keys;
use super::link::Link;
use super::queue::add_to_backlog;
use crate::store::database::{SILENCE, micros, signed, span};
use crate::store::events::{
    Census, EventAction, EventChange, EventColumns, EventRow, Search, Spot, WorkerRow,
};
use sqlx::{FromRow, Result, Row, query};
use std::time::UNIX_EPOCH;

/// Begins a statement. The clock is read after its snapshot, so that no new event seems delayed.
macro_rules! clock {
    () => {
        "WITH clock AS MATERIALIZED (SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::bigint AS now) "
    };
}

/// With `$2` for how long a heartbeat counts.
macro_rules! is_running {
    () => {
        "(token IS NOT NULL AND coalesce(
             (SELECT seen_at > (SELECT now FROM clock) - $2 FROM retry_processes WHERE id = q.token >> 24), due_at > (SELECT now FROM clock)
         ))"
    };
}

macro_rules! queued {
    ($($condition:expr),*) => {
        concat!(
            clock!(), "SELECT id, due_at, enqueued_at, ", is_running!(),
            ", token IS NULL AND (is_prompt IS NOT TRUE OR due_at <> enqueued_at), coalesce(token, lapsed_token) IS NOT NULL,
                 key, request_id, progress, payload, (SELECT now FROM clock)
             FROM retry_queue q WHERE ", $($condition,)* " LIMIT $3"
        )
    };
}

macro_rules! inbox {
    ($condition:literal) => {
        concat!(
            clock!(), "SELECT id, coalesce(due_at, 0), greatest(enqueued_at, due_at), false, true, false, key, request_id, ''::text,
                 convert_to(payload, 'UTF8'), (SELECT now FROM clock)
             FROM retry_inbox WHERE ", $condition, " ORDER BY id LIMIT $3"
        )
    };
}

pub(super) async fn search(
    db: &mut Link,
    function: &str,
    search: &Search,
) -> Result<Vec<EventRow>> {
    let up_to = |rows: u32, sql: &'static str| {
        query(sql).bind(function).bind(micros(SILENCE)).bind(i64::from(rows))
    };
    let find = match search {
        Search::Running { after, rows } => up_to(
            *rows,
            queued!(
                "(function = $1 AND lane = 0) IS TRUE AND id + 0 > $4 AND ",
                is_running!(),
                " ORDER BY id + 0"
            ),
        )
        .bind(after),
        Search::Queued { after: (due_at, id), rows } => up_to(
            *rows,
            queued!(
                "function = $1 AND lane = 0 AND (due_at, id) > ($4, $5) AND ",
                is_running!(),
                " IS FALSE ORDER BY due_at, id"
            ),
        )
        .bind(due_at)
        .bind(id),
        Search::Inbox { after, rows } => {
            up_to(*rows, inbox!("function = $1 AND id > $4")).bind(after)
        }
        Search::HeldId(id) => up_to(
            1,
            queued!(
                "token IS NOT NULL AND (function = $1 AND lane = 0) IS TRUE AND request_id = $4"
            ),
        )
        .bind(id),
        Search::QueuedId(id) => {
            up_to(1, queued!("function = $1 AND lane = 0 AND request_id = $4")).bind(id)
        }
        Search::InboxId(id) => up_to(1, inbox!("function = $1 AND request_id = $4")).bind(id),
        Search::QueuedKey(key) => {
            up_to(1, queued!("key = $4 AND (function = $1) IS TRUE AND (lane = 0) IS TRUE"))
                .bind(key)
        }
        Search::InboxKey(key) => up_to(1, inbox!("key = $4 AND (function = $1) IS TRUE")).bind(key),
    };
    db.read(find, |row| {
        let now = row.try_get(10)?;
        Ok(search.row(EventColumns::from_row(row)?, now, UNIX_EPOCH + span(now)))
    })
    .await
}

/// The row is locked first, so no worker can claim or move it between the check and the change.
pub(super) async fn change(db: &mut Link, function: &str, change: &EventChange) -> Result<bool> {
    let (Spot::Running { id } | Spot::Queued { id, .. } | Spot::Inbox { id }) = change.spot;
    let is_in_inbox = matches!(change.spot, Spot::Inbox { .. });
    let on_row = |sql: &'static str| {
        query(sql).bind(function).bind(micros(SILENCE)).bind(id).bind(&change.request_id)
    };
    let lock = on_row(if is_in_inbox {
        "SELECT true FROM retry_inbox WHERE function = $1 AND id = $3 FOR UPDATE"
    } else {
        concat!(
            clock!(),
            "SELECT lane = 0 AND request_id = $4 AND NOT ",
            is_running!(),
            " FROM retry_queue q WHERE id = $3 FOR UPDATE OF q"
        )
    });
    if db.column::<bool>(lock).await? != [true] {
        return Ok(false);
    }
    let statement = match &change.action {
        EventAction::RunNow if is_in_inbox => concat!(
            clock!(),
            "UPDATE retry_inbox SET due_at = 0, enqueued_at = least(greatest(enqueued_at, due_at), (SELECT now FROM clock))
             WHERE function = $1 AND id = $3"
        ),
        // A silent process's claim is left for the worker that declares it dead.
        EventAction::RunNow => concat!(
            clock!(),
            "UPDATE retry_queue SET due_at = 0, enqueued_at = least(enqueued_at, (SELECT now FROM clock))
             WHERE id = $3 AND coalesce(token, -1) < 0"
        ),
        EventAction::Cancel { duplicates } => {
            let drop = query("DELETE FROM retry_inbox WHERE key = $2 AND (function = $1) IS TRUE");
            db.execute(drop.bind(function).bind(duplicates)).await?;
            if is_in_inbox {
                "DELETE FROM retry_inbox WHERE function = $1 AND id = $3"
            } else {
                add_to_backlog(db, function, -1);
                "DELETE FROM retry_queue WHERE id = $3"
            }
        }
    };
    db.execute(on_row(statement)).await.map(|_| true)
}

pub(super) async fn census(db: &mut Link, function: &str, limit: u64) -> Result<Census> {
    let count = query(concat!(
        clock!(),
        "SELECT * FROM (SELECT count(*) FROM (
             SELECT FROM retry_queue WHERE function = $1 AND lane = 0 AND due_at <= (SELECT now FROM clock) AND token IS NULL
             ORDER BY due_at LIMIT $3
         ) AS found) AS due, (
             SELECT count(*) FROM retry_queue q WHERE token IS NOT NULL AND (function = $1 AND lane = 0) IS TRUE AND ",
        is_running!(),
        " IS FALSE) AS lapsed, (
             SELECT count(*), count(*) FILTER (WHERE due_at = enqueued_at AND is_prompt IS NOT TRUE), count(*) FILTER (WHERE due_at <> enqueued_at) FROM (
                 SELECT due_at, enqueued_at, is_prompt FROM retry_queue
                 WHERE function = $1 AND lane = 0 AND due_at > (SELECT now FROM clock) AND token IS NULL ORDER BY due_at LIMIT $3
             ) AS found
         ) AS ahead, (SELECT count(*), count(*) FILTER (WHERE due_at > (SELECT now FROM clock)) FROM (
             SELECT due_at FROM retry_queue WHERE function = $1 AND (lane = 0) IS TRUE AND token IS NULL AND due_at <> enqueued_at
             ORDER BY enqueued_at LIMIT $3
         ) AS found) AS put_back, (SELECT count(*), count(*) FILTER (WHERE due_at > (SELECT now FROM clock)) FROM (
             SELECT due_at FROM retry_inbox WHERE function = $1 ORDER BY id LIMIT $3
         ) AS found) AS inbox"
    ));
    db.row(count.bind(function).bind(micros(SILENCE)).bind(signed(limit)))
        .await
        .map(Census::from_columns)
}

pub(super) async fn keys_in_use(
    db: &mut Link,
    function: &str,
    keys: &[Vec<u8>],
) -> Result<Vec<Vec<u8>>> {
    let live = live_keys(db, function, keys.iter().map(Vec::as_slice).collect()).await?;
    Ok(live.into_keys().collect())
}

pub(super) async fn is_paused(db: &mut Link, function: &str) -> Result<bool> {
    Ok(db.execute(query("SELECT FROM retry_pauses WHERE function = $1").bind(function)).await? > 0)
}

pub(super) async fn workers(db: &mut Link, function: &str) -> Result<Vec<WorkerRow>> {
    let list = query(concat!(
        clock!(),
        "SELECT w.id, now - p.seen_at, concurrency, timeout, policy, on_success, on_failure
         FROM clock, retry_workers w JOIN retry_processes p ON p.id = w.process JOIN retry_worker_settings ON worker = w.id
         WHERE w.function = $1 AND p.seen_at > now - $2"
    ));
    let rows = db.rows(list.bind(function).bind(micros(SILENCE))).await?;
    Ok(rows.into_iter().map(WorkerRow::from_columns).collect())
}

pub(super) async fn timers(db: &mut Link) -> Result<Vec<(String, String)>> {
    db.rows(query("SELECT timer, status FROM retry_timers")).await
}
