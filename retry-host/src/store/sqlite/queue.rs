//! An exchange with a SQLite database.

use super::processes;
use crate::store::database::{
    HORIZON, INBOX_ROWS, micros, refuser, refusers, signed, span, unsigned,
};
use crate::store::exchange::{
    Claim, EXCHANGE_BYTES, Exchange, LEFT_TO_OTHERS, Lane, Lease, LiveKeys, Offer, Order, Outcome,
    Reply, Settlement, Want,
};
use rusqlite::{Connection, OptionalExtension, Result, Row, params};
use std::time::Duration;

pub(super) fn exchange(db: &Connection, exchange: &Exchange, now: i64) -> Result<Reply> {
    let function = &*exchange.function;
    let before = backlog(db, function)?;
    let mut removed = 0;
    for settlement in &exchange.settlements {
        removed += signed(settle(db, settlement, now)?);
    }
    let admissions = exchange.admit(unsigned(before - removed), live_keys(db, exchange)?);
    let events = exchange.admitted(&admissions);
    for (arrival, event) in &events {
        let due_at = now + micros(arrival.delay);
        enqueue(db, function, &event.request_id, &event.payload, arrival.key.as_deref(), due_at)?;
    }
    let (mut offers, mut moved) = (Vec::new(), 0);
    if let Some(order) = &exchange.order {
        processes::enlist(db, function, order, now)?;
        moved = empty_inbox(db, function, now)?;
        let is_paused = db
            .prepare_cached("SELECT 1 FROM retry_pauses WHERE function = ?1")?
            .exists([function])?;
        for want in &order.wants {
            let mut offer = match want.lane {
                Lane::Event if is_paused => Offer { claims: Vec::new(), next_due: None },
                _ => offer(db, function, order, want, now)?,
            };
            if want.lane == Lane::Event && moved == INBOX_ROWS {
                offer.next_due = Some(Duration::ZERO);
            }
            offers.push(offer);
        }
    }
    let change = signed(events.len() + moved) - removed;
    add_to_backlog(db, function, change)?;
    Ok(Reply { admissions, backlog: unsigned(before + change), offers })
}

fn live_keys(db: &Connection, exchange: &Exchange) -> Result<LiveKeys> {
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

/// Returns the number of events moved.
fn empty_inbox(db: &Connection, function: &str, now: i64) -> Result<usize> {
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
    db.prepare_cached(
        "INSERT INTO retry_queue (function, due_at, enqueued_at, request_id, payload)
         SELECT function, ?3, min(enqueued_at, ?3), request_id, CAST(payload AS BLOB)
         FROM retry_inbox WHERE function = ?1 AND id <= ?2 ORDER BY id",
    )?
    .execute(params![function, last, now])?;
    db.prepare_cached("DELETE FROM retry_inbox WHERE function = ?1 AND id <= ?2")?
        .execute(params![function, last])
}

/// A payload that was edited by hand is text rather than a blob.
pub(super) fn bytes(row: &Row<'_>, column: usize) -> Result<Vec<u8>> {
    Ok(row.get_ref(column)?.as_bytes().unwrap_or_default().to_vec())
}

fn backlog(db: &Connection, function: &str) -> Result<i64> {
    let mut backlog =
        db.prepare_cached("SELECT backlog FROM retry_backlogs WHERE function = ?1")?;
    Ok(backlog.query_row([function], |row| row.get(0)).optional()?.unwrap_or(0))
}

pub(super) fn add_to_backlog(db: &Connection, function: &str, change: i64) -> Result<()> {
    if change != 0 {
        db.prepare_cached("INSERT INTO retry_backlogs VALUES (?1, ?2) ON CONFLICT DO UPDATE SET backlog = backlog + ?2")?
            .execute(params![function, change])?;
    }
    Ok(())
}

pub(super) fn enqueue(
    db: &Connection,
    function: &str,
    request_id: &str,
    payload: &[u8],
    key: Option<&[u8]>,
    due_at: i64,
) -> Result<usize> {
    db.prepare_cached("INSERT INTO retry_queue (function, request_id, payload, key, enqueued_at, due_at) VALUES (?1, ?2, ?3, ?4, ?5, ?5)")?
        .execute(params![function, request_id, payload, key, due_at])
}

/// Returns the number of rows removed.
fn settle(db: &Connection, settlement: &Settlement, now: i64) -> Result<usize> {
    let Lease { id, token } = settlement.lease;
    if let Some(details) = &settlement.dead_letter {
        db.prepare_cached(
            "INSERT INTO retry_dead_letters (function, request_id, details, payload)
             SELECT function, request_id, ?3, payload FROM retry_queue WHERE id = ?1 AND max(token, ~token) = ?2",
        )?
        .execute(params![id, token, details])?;
    }
    match &settlement.outcome {
        Outcome::Remove => {
            return db
                .prepare_cached("DELETE FROM retry_queue WHERE id = ?1 AND max(token, ~token) = ?2")?
                .execute([id, token]);
        }
        Outcome::Next(next) => db
            .prepare_cached(
                "UPDATE retry_queue SET token = NULL, lane = ?3, due_at = ?4, progress = ?5,
                     payload = coalesce(?6, payload), lapses = nullif(?7, 0), refused_by = NULL
                 WHERE id = ?1 AND max(token, ~token) = ?2",
            )?
            .execute(params![id, token, next.lane as i64, now + micros(next.delay), next.progress, next.payload, next.lapses])?,
        Outcome::Release(release) => db
            .prepare_cached(
                "UPDATE retry_queue SET token = iif(?3, ~?2, NULL), lapses = nullif(coalesce(lapses, 0) + ?4, 0),
                     due_at = min(enqueued_at, ?5)
                 WHERE id = ?1 AND token = ?2",
            )?
            .execute(params![id, token, release.charged, release.lapsed, now])?,
        Outcome::Unreadable { worker } => db
            .prepare_cached(
                "UPDATE retry_queue SET token = NULL, due_at = ?3, refused_by = replace(coalesce(refused_by, ''), ?4, '') || ?4
                 WHERE id = ?1 AND max(token, ~token) = ?2",
            )?
            .execute(params![id, token, now, refuser(*worker)])?,
    };
    Ok(0)
}

fn offer(db: &Connection, function: &str, order: &Order, want: &Want, now: i64) -> Result<Offer> {
    let lane = want.lane as i64;
    let mut due = db.prepare_cached(
        "SELECT id, request_id, payload, progress, enqueued_at, token IS NOT NULL, lapses, refused_by
         FROM retry_queue q WHERE function = ?1 AND lane = ?2 AND due_at <= ?3
             AND (token IS NULL OR NOT EXISTS (SELECT 1 FROM retry_processes WHERE id = q.token >> 24))
             AND (refused_by IS NULL OR due_at <= ?4 OR NOT instr(refused_by, ?5))
         ORDER BY due_at, id",
    )?;
    let left_since = now - micros(LEFT_TO_OTHERS);
    let mut rows = due.query(params![function, lane, now, left_since, refuser(order.worker)])?;
    let (mut claims, mut claimed_bytes) = (Vec::new(), 0);
    while claims.len() < want.rows
        && claimed_bytes < want.bytes
        && let Some(row) = rows.next()?
    {
        let claim = Claim {
            lease: Lease { id: row.get(0)?, token: order.token },
            request_id: row.get(1)?,
            payload: bytes(row, 2)?,
            progress: row.get(3)?,
            age: span(now - row.get::<_, i64>(4)?),
            charged: row.get(5)?,
            lapses: row.get(6).unwrap_or(0),
            refused_by: refusers(row.get_ref(7)?.as_str().ok()),
        };
        claimed_bytes += claim.bytes();
        claims.push(claim);
    }
    drop(rows);
    let mut lease =
        db.prepare_cached("UPDATE retry_queue SET token = ?2, due_at = ?3 WHERE id = ?1")?;
    for claim in &claims {
        lease.execute([claim.lease.id, order.token, now + micros(want.lease)])?;
    }
    if want.is_met_by(&claims) {
        return Ok(Offer { claims, next_due: Some(Duration::ZERO) });
    }
    let next_due: Option<i64> = db
        .prepare_cached("SELECT min(due_at) FROM retry_queue WHERE function = ?1 AND lane = ?2 AND due_at > ?3 AND due_at <= ?4")?
        .query_row(params![function, lane, now, now + micros(HORIZON)], |row| row.get(0))?;
    Ok(Offer { claims, next_due: next_due.map(|at| span(at - now)) })
}

pub(super) fn count(db: &Connection, function: &str, most: [u64; 3]) -> Result<[u64; 3]> {
    let mut count = db.prepare_cached(
        "SELECT count(*) FROM (
             SELECT 1 FROM retry_queue WHERE function = ?1 AND lane = ?2
             UNION ALL SELECT 1 FROM retry_inbox WHERE ?2 = 0 AND function = ?1 LIMIT ?3
         )",
    )?;
    let [events, successes, failures] = Lane::ALL.map(|lane| {
        let most = signed(most[lane as usize]);
        count.query_row(params![function, lane as i64, most], |row| row.get(0)).map(unsigned)
    });
    Ok([events?, successes?, failures?])
}
