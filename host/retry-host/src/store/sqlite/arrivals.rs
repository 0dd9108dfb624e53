//! Puts new events into a SQLite queue, from an exchange or from the inbox.

use crate::store::database::{INBOX_ROWS, micros, signed};
use crate::store::exchange::{
    Arrival, EXCHANGE_BYTES, Exchange, LiveKeys, NewEvent, NewLetter, NewRecord,
};
use rusqlite::{Connection, OptionalExtension, Result, params};
use std::sync::LazyLock;

/// Several rows in a statement share the cost of opening the table's indexes.
pub(super) fn enqueue_all(
    db: &Connection,
    function: &str,
    events: &[(&Arrival, &NewEvent)],
    now: i64,
) -> Result<()> {
    const ROWS: usize = 8;
    static INSERT: LazyLock<String> = LazyLock::new(|| {
        let row = |first| {
            format!(
                "(?1, ?{}, ?{}, ?{}, ?{first}, ?{first}, ?{first} = ?2)",
                first + 1,
                first + 2,
                first + 3
            )
        };
        let rows = (0..ROWS).map(|number| row(3 + 4 * number)).collect::<Vec<String>>().join(",");
        format!(
            "INSERT OR FAIL INTO retry_queue (function, request_id, payload, key, enqueued_at, due_at, is_prompt) VALUES {rows}"
        )
    });
    let (groups, rest) = events.as_chunks::<ROWS>();
    if !groups.is_empty() {
        let mut insert = db.prepare_cached(&INSERT)?;
        insert.raw_bind_parameter(1, function)?;
        insert.raw_bind_parameter(2, now)?;
        for group in groups {
            for (first, (arrival, event)) in (3..).step_by(4).zip(group) {
                insert.raw_bind_parameter(first, now + micros(arrival.delay))?;
                insert.raw_bind_parameter(first + 1, &event.request_id)?;
                insert.raw_bind_parameter(first + 2, &event.payload)?;
                insert.raw_bind_parameter(first + 3, &arrival.key)?;
            }
            insert.raw_execute()?;
        }
    }
    for (arrival, event) in rest {
        let due_at = now + micros(arrival.delay);
        db.prepare_cached("INSERT INTO retry_queue (function, request_id, payload, key, enqueued_at, due_at, is_prompt) VALUES (?1, ?2, ?3, ?4, ?5, ?5, ?5 = ?6)")?
            .execute(params![function, event.request_id, event.payload, arrival.key, due_at, now])?;
    }
    Ok(())
}

pub(super) fn add_letters(
    db: &Connection,
    function: &str,
    letters: &[NewLetter<'_>],
    now: i64,
) -> Result<()> {
    for NewLetter { event, key, letter } in letters {
        db.prepare_cached("INSERT INTO retry_dead_letters (function, request_id, payload, key, enqueued_at, details, attempts) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)")?
            .execute(params![function, event.request_id, event.payload, key, now, letter.details, letter.attempts])?;
    }
    if !letters.is_empty() {
        // The function has had an event.
        db.execute("INSERT OR IGNORE INTO retry_backlogs VALUES (?1, 0)", [function])?;
    }
    Ok(())
}

pub(super) fn add_records(
    db: &Connection,
    function: &str,
    records: &[NewRecord<'_>],
    now: i64,
) -> Result<()> {
    for NewRecord { lane, request_id, payload } in records {
        db.prepare_cached("INSERT INTO retry_queue (function, lane, request_id, payload, enqueued_at, due_at) VALUES (?1, ?2, ?3, ?4, ?5, ?5)")?
            .execute(params![function, *lane as i64, request_id, payload, now])?;
    }
    Ok(())
}

pub(super) fn live_keys(db: &Connection, exchange: &Exchange) -> Result<LiveKeys> {
    let mut live = LiveKeys::new();
    for key in exchange.keys() {
        let first = db
            .prepare_cached("SELECT request_id FROM retry_queue INDEXED BY retry_queue_key WHERE function = ?1 AND key = ?2 AND lane = 0")?
            .query_row(params![&*exchange.function, key], |row| row.get(0))
            .optional()?;
        live.extend(first.map(|request_id| (key.to_vec(), request_id)));
    }
    Ok(live)
}

/// Returns the number of events moved. One whose key is in use is dropped.
pub(super) fn empty_inbox(db: &Connection, function: &str, now: i64) -> Result<usize> {
    let mut oldest = db.prepare_cached(
        "SELECT id, length(payload) FROM retry_inbox WHERE function = ?1 ORDER BY id LIMIT ?2",
    )?;
    let mut rows = oldest.query(params![function, signed(INBOX_ROWS)])?;
    let (mut last, mut bytes) = (None::<i64>, 0);
    while bytes < signed(EXCHANGE_BYTES)
        && let Some(row) = rows.next()?
    {
        (last, bytes) = (row.get(0)?, bytes + row.get::<_, i64>(1)?);
    }
    drop(rows);
    let Some(last) = last else { return Ok(0) };
    let moved = db.prepare_cached(
        "INSERT INTO retry_queue (function, due_at, enqueued_at, request_id, payload, key, is_prompt)
         SELECT function, coalesce(due_at, ?3), max(min(enqueued_at, ?3), coalesce(due_at, 0)), request_id, CAST(payload AS BLOB), key, coalesce(due_at, 0) = 0
         FROM retry_inbox WHERE function = ?1 AND id <= ?2 ORDER BY id ON CONFLICT DO NOTHING",
    )?
    .execute(params![function, last, now])?;
    db.prepare_cached("DELETE FROM retry_inbox WHERE function = ?1 AND id <= ?2")?
        .execute(params![function, last])?;
    Ok(moved)
}
