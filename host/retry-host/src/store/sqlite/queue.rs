//! An exchange with a SQLite database.
//!
//! Rows with consecutive ids are changed by one statement. `OR FAIL` spares such a statement a
//! journal of its own, which nothing needs: any error rolls the whole transaction back.

use super::arrivals::{add_letters, add_records, empty_inbox, enqueue_all, live_keys};
use super::settle::settle;
use super::{pauses, processes};
use crate::store::database::{
    Columns, HORIZON, INBOX_ROWS, micros, refuser, signed, span, unsigned,
};
use crate::store::exchange::{Exchange, Grant, LEFT_TO_OTHERS, Lane, Lease, Order, Reply, Request};
use crate::store::row::{RowState, Settled, Situation};
use rusqlite::{Connection, OptionalExtension, Result, Row, params};
use std::time::Duration;

pub(super) fn exchange(db: &Connection, exchange: &Exchange, now: i64) -> Result<Reply> {
    let function = &*exchange.function;
    let before = backlog(db, function)?;
    let Settled { removed, records: late_records, too_late } =
        settle(db, &exchange.settlements, now)?;
    let admissions = exchange.admit(unsigned(before - removed), live_keys(db, exchange)?);
    let events = exchange.admitted(&admissions);
    enqueue_all(db, function, &events, now)?;
    let destinations = processes::destinations(db, function, now)?;
    let (letters, mut records) = exchange.refused(&admissions, destinations);
    records.extend(late_records);
    add_letters(db, function, &letters, now)?;
    add_records(db, function, &records, now)?;
    let (mut grants, mut moved) = (Vec::new(), 0);
    if let Some(order) = &exchange.order {
        processes::enlist(db, function, order, now)?;
        moved = empty_inbox(db, function, now)?;
        let is_paused = db
            .prepare_cached("SELECT 1 FROM retry_pauses WHERE function = ?1")?
            .exists([function])?;
        let situation = Situation { now, pauses: pauses::spans(db, function)?, destinations };
        for request in &order.requests {
            let mut grant = match request.lane {
                Lane::Event if is_paused => Grant { claims: Vec::new(), next_due: None },
                _ => grant(db, function, order, request, &situation)?,
            };
            if request.lane == Lane::Event && moved == INBOX_ROWS {
                grant.next_due = Some(Duration::ZERO);
            }
            grants.push(grant);
        }
    }
    let change = signed(events.len() + records.len() + moved) - removed;
    add_to_backlog(db, function, change)?;
    Ok(Reply { admissions, backlog: unsigned(before + change), grants, too_late })
}

/// Reads a column that may be a blob or text, because a payload that was edited by hand is text.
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

fn grant(
    db: &Connection,
    function: &str,
    order: &Order,
    request: &Request,
    situation: &Situation,
) -> Result<Grant> {
    let (lane, now) = (request.lane as i64, situation.now);
    let mut due = db.prepare_cached(
        "SELECT lane, token, enqueued_at, due_at, lapses, refused_by, lapsed_token, id, request_id, payload, progress
         FROM retry_queue q WHERE function = ?1 AND lane = ?2 AND due_at <= ?3
             AND (token IS NULL OR NOT EXISTS (SELECT 1 FROM retry_processes WHERE id = q.token >> 24))
             AND (refused_by IS NULL OR due_at <= ?4 OR NOT instr(refused_by, ?5))
         ORDER BY due_at, id",
    )?;
    let left_since = now - micros(LEFT_TO_OTHERS);
    let mut rows = due.query(params![function, lane, now, left_since, refuser(order.worker)])?;
    let (mut claims, mut claimed_bytes) = (Vec::new(), 0);
    while claims.len() < request.rows
        && claimed_bytes < request.bytes
        && let Some(row) = rows.next()?
    {
        let lease = Lease { id: row.get(7)?, token: order.token };
        let content = (row.get(8)?, bytes(row, 9)?, row.get(10)?);
        let claim = RowState::from(Columns::try_from(row)?).claim(lease, content, situation);
        claimed_bytes += claim.bytes();
        claims.push(claim);
    }
    drop(rows);
    let mut lease = db.prepare_cached(
        "UPDATE OR FAIL retry_queue SET token = ?3, due_at = ?4, lapsed_token = iif(token IS NULL AND lane = 0, NULL, lapsed_token)
         WHERE id BETWEEN ?1 AND ?2",
    )?;
    for run in claims.chunk_by(|one, next| one.lease.id + 1 == next.lease.id) {
        let (first, last) = (run[0].lease.id, run[run.len() - 1].lease.id);
        lease.execute([first, last, order.token, now + micros(request.lease)])?;
    }
    if request.is_met_by(&claims) {
        return Ok(Grant { claims, next_due: Some(Duration::ZERO) });
    }
    let next_due: Option<i64> = db
        .prepare_cached("SELECT min(due_at) FROM retry_queue WHERE function = ?1 AND lane = ?2 AND due_at > ?3 AND due_at <= ?4")?
        .query_row(params![function, lane, now, now + micros(HORIZON)], |row| row.get(0))?;
    Ok(Grant { claims, next_due: next_due.map(|at| span(at - now)) })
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
