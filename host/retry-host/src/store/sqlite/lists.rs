//! The dead letters and undelivered records in a SQLite database.

use super::queue::{add_to_backlog, bytes};
use crate::store::database::{history, lane, signed};
use crate::store::list::{List, ListChange, Listed, Page};
use rusqlite::{Connection, OptionalExtension, Result, params};

pub(super) fn last_id(db: &Connection, list: List) -> Result<i64> {
    let newest = match list {
        List::DeadLetters => "SELECT coalesce(max(id), 0) FROM retry_dead_letters",
        List::Records => "SELECT coalesce(max(id), 0) FROM retry_queue",
    };
    db.query_row(newest, [], |row| row.get(0))
}

pub(super) fn page(db: &Connection, function: &str, page: Page) -> Result<Vec<Listed>> {
    let mut list = db.prepare_cached(match page.list {
        List::DeadLetters => {
            "SELECT id, request_id, payload, details, 0, key, enqueued_at, attempts FROM retry_dead_letters
             WHERE function = ?1 AND id > ?2 AND id <= ?3 ORDER BY id LIMIT ?4"
        }
        List::Records => {
            "SELECT id, request_id, payload, progress, lane, NULL, NULL, NULL FROM retry_queue NOT INDEXED
             WHERE function = ?1 AND lane > 0 AND id > ?2 AND id <= ?3 ORDER BY id LIMIT ?4"
        }
    })?;
    let mut rows = list.query(params![function, page.after, page.last, page.rows])?;
    let (mut listed, mut listed_bytes) = (Vec::new(), 0);
    while listed_bytes < page.bytes
        && let Some(row) = rows.next()?
    {
        let payload = bytes(row, 2)?;
        listed_bytes += payload.len();
        let (id, request_id, notes) = (row.get(0)?, row.get(1)?, row.get(3)?);
        listed.push(Listed {
            id,
            request_id,
            payload,
            notes,
            lane: lane(row.get(4)?),
            kept_for: None,
            history: history(row.get(5)?, row.get(6)?, row.get(7)?),
        });
    }
    Ok(listed)
}

pub(super) fn clear(db: &Connection, function: &str, change: &ListChange, now: i64) -> Result<u64> {
    let ListChange { list, ref rows, redrive } = *change;
    let mut cleared = 0;
    for (id, request_id) in rows {
        cleared += match (list, redrive) {
            (List::DeadLetters, _) => take_letter(db, *id, redrive, now)?,
            (List::Records, true) => db
                .prepare_cached("UPDATE retry_queue SET due_at = ?3, progress = '' WHERE id = ?1 AND request_id = ?2 AND lane > 0 AND token IS NULL")?
                .execute(params![id, request_id, now])?,
            (List::Records, false) => db
                .prepare_cached("DELETE FROM retry_queue WHERE id = ?1 AND request_id = ?2 AND lane > 0")?
                .execute(params![id, request_id])?,
        };
    }
    add_to_backlog(db, function, signed(cleared) * change.backlog_change())?;
    Ok(cleared as u64)
}

/// Returns the number of letters taken.
fn take_letter(db: &Connection, id: i64, redrive: bool, now: i64) -> Result<usize> {
    let queue = "INSERT INTO retry_queue (function, request_id, payload, key, enqueued_at, due_at, is_prompt)
        SELECT function, request_id, CAST(payload AS BLOB), key, ?2, ?2, true FROM retry_dead_letters WHERE id = ?1
        ON CONFLICT DO NOTHING";
    if redrive && db.prepare_cached(queue)?.execute([id, now])? == 0 {
        return Ok(0);
    }
    db.prepare_cached("DELETE FROM retry_dead_letters WHERE id = ?1")?.execute([id])
}

pub(super) fn find_letter(
    db: &Connection,
    function: &str,
    request_id: &str,
) -> Result<Option<i64>> {
    // The `+` keeps the planner off the index on `function`, which would scan its letters.
    db.prepare_cached("SELECT id FROM retry_dead_letters WHERE +function = ?1 AND request_id = ?2")?
        .query_row([function, request_id], |row| row.get(0))
        .optional()
}

pub(super) fn key_holder(db: &Connection, function: &str, letter: i64) -> Result<Option<String>> {
    db.prepare_cached(
        "SELECT request_id FROM retry_queue INDEXED BY retry_queue_key
         WHERE function = ?1 AND lane = 0 AND key = (SELECT key FROM retry_dead_letters WHERE id = ?2)",
    )?
    .query_row(params![function, letter], |row| row.get(0))
    .optional()
}
