//! An operator's queries on the events, workers and timers in a SQLite database.

use super::queue::{add_to_backlog, bytes};
use crate::store::database::{SILENCE, micros, signed, span};
use crate::store::events::{Census, EventAction, EventChange, EventRow, Search, Spot, WorkerRow};
use rusqlite::{Connection, OptionalExtension, Result, ToSql, params};
use std::time::UNIX_EPOCH;

/// With `?2` for the time, and `?3` for that of the oldest heartbeat which still counts.
macro_rules! is_running {
    () => {
        "(token IS NOT NULL AND coalesce((SELECT seen_at > ?3 FROM retry_processes WHERE id = q.token >> 24), due_at > ?2))"
    };
}

macro_rules! queued {
    ($index:literal, $($condition:expr),*) => {
        concat!(
            "SELECT id, due_at, enqueued_at, ", is_running!(),
            ", token IS NULL AND (is_prompt IS NOT 1 OR due_at <> enqueued_at), coalesce(token, lapsed_token) IS NOT NULL,
                 key, request_id, progress, payload
             FROM retry_queue q INDEXED BY ", $index, " WHERE function = ?1 AND lane = 0 AND ", $($condition,)* " LIMIT ?6"
        )
    };
}

macro_rules! inbox {
    ($index:literal, $condition:literal) => {
        concat!(
            "SELECT id, coalesce(due_at, 0), max(enqueued_at, coalesce(due_at, 0)), false, true, false, key, request_id, '', payload
             FROM retry_inbox INDEXED BY ", $index, " WHERE function = ?1 AND ", $condition, " ORDER BY id LIMIT ?6"
        )
    };
}

/// The SQL, and the values of its `?4`, `?5` and `?6`.
fn statement(search: &Search) -> (&'static str, &dyn ToSql, i64, u32) {
    match search {
        Search::Running { after, rows } => (
            queued!(
                "retry_queue_held",
                "token IS NOT NULL AND id > ?4 AND ",
                is_running!(),
                " ORDER BY id"
            ),
            after,
            0,
            *rows,
        ),
        // SQLite would not seek to a row value's id, and a bulk of events has one `due_at`.
        Search::Queued { after: (due_at, id), rows } => (
            concat!(
                "SELECT * FROM (",
                queued!(
                    "retry_queue_due",
                    "due_at = ?4 AND id > ?5 AND NOT ",
                    is_running!(),
                    " ORDER BY id"
                ),
                ") UNION ALL SELECT * FROM (",
                queued!(
                    "retry_queue_due",
                    "due_at > ?4 AND NOT ",
                    is_running!(),
                    " ORDER BY due_at, id"
                ),
                ") LIMIT ?6"
            ),
            due_at,
            *id,
            *rows,
        ),
        Search::Inbox { after, rows } => {
            (inbox!("retry_inbox_function", "id > ?4"), after, 0, *rows)
        }
        Search::HeldId(id) => {
            (queued!("retry_queue_held", "token IS NOT NULL AND request_id = ?4"), id, 0, 1)
        }
        Search::QueuedId(id) => (queued!("retry_queue_due", "request_id = ?4"), id, 0, 1),
        Search::InboxId(id) => (inbox!("retry_inbox_function", "request_id = ?4"), id, 0, 1),
        Search::QueuedKey(key) => (queued!("retry_queue_key", "key = ?4"), key, 0, 1),
        Search::InboxKey(key) => (inbox!("retry_inbox_key", "key = ?4"), key, 0, 1),
    }
}

pub(super) fn search(
    db: &Connection,
    function: &str,
    search: &Search,
    now: i64,
) -> Result<Vec<EventRow>> {
    let (sql, value, id, rows) = statement(search);
    db.prepare_cached(sql)?
        .query_map(params![function, now, now - micros(SILENCE), value, id, rows], |row| {
            let (
                id,
                due_at,
                enqueued_at,
                is_running,
                may_wait,
                is_unanswered,
                key,
                request_id,
                progress,
            ) = row.try_into()?;
            let columns = (
                id,
                due_at,
                enqueued_at,
                is_running,
                may_wait,
                is_unanswered,
                key,
                request_id,
                progress,
                bytes(row, 9)?,
            );
            Ok(search.row(columns, now, UNIX_EPOCH + span(now)))
        })?
        .collect()
}

pub(super) fn change(
    db: &Connection,
    function: &str,
    change: &EventChange,
    now: i64,
) -> Result<bool> {
    let EventChange { spot, request_id, action } = change;
    let (Spot::Running { id } | Spot::Queued { id, .. } | Spot::Inbox { id }) = *spot;
    let is_in_inbox = matches!(spot, Spot::Inbox { .. });
    let waits = if is_in_inbox {
        "SELECT 1 FROM retry_inbox WHERE id = ?1 AND request_id = ?4"
    } else {
        concat!(
            "SELECT 1 FROM retry_queue q WHERE id = ?1 AND request_id = ?4 AND lane = 0 AND NOT ",
            is_running!()
        )
    };
    if !db.prepare(waits)?.exists(params![id, now, now - micros(SILENCE), request_id])? {
        return Ok(false);
    }
    match action {
        EventAction::RunNow if is_in_inbox => db.execute(
            "UPDATE retry_inbox SET due_at = 0, enqueued_at = min(max(enqueued_at, coalesce(due_at, 0)), ?2) WHERE id = ?1",
            [id, now],
        )?,
        // A silent process's claim is left for the worker that declares it dead.
        EventAction::RunNow => db.execute(
            "UPDATE retry_queue SET due_at = 0, enqueued_at = min(enqueued_at, ?2) WHERE id = ?1 AND coalesce(token, -1) < 0",
            [id, now],
        )?,
        EventAction::Cancel { duplicates } => {
            db.execute(
                "DELETE FROM retry_inbox INDEXED BY retry_inbox_key WHERE function = ?1 AND key = ?2",
                params![function, duplicates],
            )?;
            if is_in_inbox {
                db.execute("DELETE FROM retry_inbox WHERE id = ?1", [id])?
            } else {
                add_to_backlog(db, function, -1)?;
                db.execute("DELETE FROM retry_queue WHERE id = ?1", [id])?
            }
        }
    };
    Ok(true)
}

const CENSUS: &str = concat!(
    "SELECT * FROM (SELECT count(*) FROM (
         SELECT 1 FROM retry_queue INDEXED BY retry_queue_due WHERE function = ?1 AND lane = 0 AND due_at <= ?2 AND token IS NULL LIMIT ?4
     )), (
         SELECT count(*) FROM retry_queue q INDEXED BY retry_queue_held WHERE token IS NOT NULL AND function = ?1 AND lane = 0 AND NOT ",
    is_running!(),
    "), (SELECT count(*), count(*) FILTER (WHERE due_at = enqueued_at AND is_prompt IS NOT 1), count(*) FILTER (WHERE due_at <> enqueued_at) FROM (
         SELECT due_at, enqueued_at, is_prompt FROM retry_queue INDEXED BY retry_queue_due
         WHERE function = ?1 AND lane = 0 AND due_at > ?2 AND token IS NULL LIMIT ?4
     )), (SELECT count(*), count(*) FILTER (WHERE due_at > ?2) FROM (
         SELECT due_at FROM retry_queue INDEXED BY retry_queue_put_back
         WHERE function = ?1 AND lane = 0 AND token IS NULL AND due_at <> enqueued_at LIMIT ?4
     )), (SELECT count(*), count(*) FILTER (WHERE due_at > ?2) FROM (
         SELECT due_at FROM retry_inbox INDEXED BY retry_inbox_function WHERE function = ?1 LIMIT ?4
     ))"
);

pub(super) fn census(db: &Connection, function: &str, limit: u64, now: i64) -> Result<Census> {
    db.prepare_cached(CENSUS)?
        .query_row(params![function, now, now - micros(SILENCE), signed(limit)], |row| {
            row.try_into()
        })
        .map(Census::from_columns)
}

pub(super) fn keys_in_use(
    db: &Connection,
    function: &str,
    keys: Vec<Vec<u8>>,
) -> Result<Vec<Vec<u8>>> {
    let mut find = db.prepare_cached(
        "SELECT key FROM retry_queue INDEXED BY retry_queue_key WHERE function = ?1 AND key = ?2 AND lane = 0",
    )?;
    let found =
        |key| find.query_row(params![function, key], |row| row.get(0)).optional().transpose();
    keys.into_iter().filter_map(found).collect()
}

pub(super) fn is_paused(db: &Connection, function: &str) -> Result<bool> {
    db.prepare_cached("SELECT 1 FROM retry_pauses WHERE function = ?1")?.exists([function])
}

pub(super) fn workers(db: &Connection, function: &str, now: i64) -> Result<Vec<WorkerRow>> {
    db.prepare(
        "SELECT w.id, ?2 - p.seen_at, concurrency, timeout, policy, on_success, on_failure
         FROM retry_workers w JOIN retry_processes p ON p.id = w.process JOIN retry_worker_settings ON worker = w.id
         WHERE w.function = ?1 AND p.seen_at > ?2 - ?3",
    )?
    .query_map(params![function, now, micros(SILENCE)], |row| row.try_into().map(WorkerRow::from_columns))?
    .collect()
}

pub(super) fn timers(db: &Connection) -> Result<Vec<(String, String)>> {
    db.prepare("SELECT timer, status FROM retry_timers")?
        .query_map([], |row| row.try_into())?
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use rusqlite::StatementStatus::VmStep;

    /// The steps that SQLite takes for each query, with so many events of each kind.
    fn steps(events: i64) -> Vec<i32> {
        let mut db = Connection::open_in_memory().unwrap();
        crate::store::sqlite::open::migrate(&mut db).unwrap();
        db.execute_batch(&format!(
            "CREATE TEMP TABLE numbers AS WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r LIMIT {events}) SELECT n FROM r;
             INSERT INTO retry_queue (function, due_at, enqueued_at, key, request_id, payload)
             SELECT 'f', column1, column2, CAST(column3 || n AS BLOB), column3 || n, '' FROM (VALUES (5, 5, 'due'), (20, 20, 'delayed'), (30, 5, 'retrying')), numbers
             ORDER BY column1, n;
             INSERT INTO retry_queue (function, due_at, enqueued_at, token, request_id, payload) VALUES ('f', 40, 5, 1, 'held', '');
             INSERT INTO retry_inbox (function, key, request_id, payload) SELECT 'f', CAST('inbox' || n AS BLOB), n, '' FROM numbers"
        ))
        .unwrap();
        let searches = [
            Search::Running { after: 0, rows: 9 },
            Search::Queued { after: (5, events - 4), rows: 9 },
            Search::Inbox { after: events - 20, rows: 9 },
            Search::HeldId("held".into()),
            Search::QueuedKey(format!("retrying{events}").into()),
            Search::InboxKey(format!("inbox{events}").into()),
        ];
        let found = searches.each_ref().map(|one| search(&db, "f", one, 10).unwrap().len());
        assert_eq!(found, [1, 9, 9, 1, 1, 1]);
        assert_eq!(census(&db, "f", 50, 10).unwrap().ahead, [50, 50, 0]);
        let statements = searches.iter().map(|one| statement(one).0).chain([CENSUS]);
        statements.map(|sql| db.prepare_cached(sql).unwrap().get_status(VmStep)).collect()
    }

    #[test]
    fn a_query_takes_as_many_steps_in_a_long_queue_as_in_a_short_one() {
        let short = steps(100);
        assert!(!short.contains(&0));
        assert_eq!(steps(5000), short);
    }
}
