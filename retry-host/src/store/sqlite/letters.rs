//! The dead letters in a SQLite database.

use super::queue::{add_to_backlog, bytes, enqueue};
use crate::store::exchange::StoredLetter;
use rusqlite::{Connection, OptionalExtension, Result, params};

pub(super) fn page(
    db: &Connection,
    function: &str,
    after: i64,
    most: u32,
) -> Result<Vec<StoredLetter>> {
    db.prepare_cached("SELECT id, request_id, payload, details FROM retry_dead_letters WHERE function = ?1 AND id > ?2 ORDER BY id LIMIT ?3")?
        .query_map(params![function, after, most], |row| {
            Ok(StoredLetter { id: row.get(0)?, request_id: row.get(1)?, payload: bytes(row, 2)?, details: row.get(3)? })
        })?
        .collect()
}

pub(super) fn remove(
    db: &Connection,
    function: &str,
    request_id: &str,
    redrive: bool,
    now: i64,
) -> Result<bool> {
    // The `+` keeps the planner off the index on `function`, which would scan its letters.
    let mut delete = db.prepare_cached(
        "DELETE FROM retry_dead_letters WHERE +function = ?1 AND request_id = ?2 RETURNING payload",
    )?;
    let payload = delete.query_row([function, request_id], |row| bytes(row, 0)).optional()?;
    if let (Some(payload), true) = (&payload, redrive) {
        enqueue(db, function, request_id, payload, now)?;
        add_to_backlog(db, function, 1)?;
    }
    Ok(payload.is_some())
}
