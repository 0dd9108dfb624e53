//! The lists of processes and workers in a SQLite database.

use super::settle::settle;
use crate::store::database::{POLL, Pulse, QUIET, lapsed, micros, process_of, signed, tokens_of};
use crate::store::exchange::{Destinations, Lane, Lease, Order, REMEMBERED, WorkerSettings};
use rusqlite::{Connection, Result, params};

pub(super) fn enlist(db: &Connection, function: &str, order: &Order, now: i64) -> Result<()> {
    let process = process_of(order.token);
    db.prepare_cached("INSERT OR IGNORE INTO retry_processes VALUES (?1, ?2)")?
        .execute([process, now])?;
    let is_new = db
        .prepare_cached("INSERT OR IGNORE INTO retry_workers VALUES (?1, ?2, ?3)")?
        .execute(params![order.worker, process, function])?
        > 0;
    if is_new {
        let WorkerSettings { concurrency, timeout, policy, destinations } = order.settings;
        db.execute(
            "REPLACE INTO retry_worker_settings (worker, function, seen_at, concurrency, on_success, on_failure, timeout, policy)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)",
            params![order.worker, function, now, signed(concurrency), destinations.on_success, destinations.on_failure, timeout.map(micros), policy.map(|policy| policy.to_string())],
        )?;
    }
    Ok(())
}

pub(super) fn readers(db: &Connection, function: &str) -> Result<Vec<i64>> {
    db.prepare_cached(
        "SELECT id FROM retry_workers WHERE function = ?1
             AND NOT EXISTS (SELECT 1 FROM retry_worker_settings WHERE worker = id AND concurrency = 0)",
    )?
        .query_map([function], |row| row.get(0))?
        .collect()
}

pub(super) fn destinations(db: &Connection, function: &str, now: i64) -> Result<Destinations> {
    db.prepare_cached(
        "SELECT max(on_success) IS 1, max(on_failure) IS 1 FROM retry_worker_settings
         WHERE function = ?1 AND (seen_at > ?2 OR EXISTS (SELECT 1 FROM retry_workers WHERE id = worker))",
    )?
    .query_row(params![function, now - micros(REMEMBERED)], |row| Ok(Destinations { on_success: row.get(0)?, on_failure: row.get(1)? }))
}

pub(super) fn renew(db: &Connection, process: i64, now: i64) -> Result<()> {
    db.execute(
        "UPDATE retry_worker_settings SET seen_at = ?2 WHERE worker IN (SELECT id FROM retry_workers WHERE process = ?1)",
        [process, now],
    )?;
    db.execute(
        "DELETE FROM retry_worker_settings WHERE seen_at < ?1 AND worker NOT IN (SELECT id FROM retry_workers)",
        [now - micros(REMEMBERED)],
    ).map(drop)
}

pub(super) fn leave(db: &Connection, process: i64, worker: i64) -> Result<()> {
    let tokens = tokens_of(process);
    db.execute("DELETE FROM retry_workers WHERE id = ?1", [worker])?;
    db.execute("DELETE FROM retry_timer_locks WHERE worker = ?1", [worker])?;
    db.execute(
        "DELETE FROM retry_processes WHERE id = ?1
             AND NOT EXISTS (SELECT 1 FROM retry_workers WHERE process = ?1)
             AND NOT EXISTS (SELECT 1 FROM retry_timer_locks WHERE worker >> 24 = ?1)
             AND NOT EXISTS (SELECT 1 FROM retry_queue WHERE token BETWEEN ?2 AND ?3)",
        [process, *tokens.start(), *tokens.end()],
    )?;
    Ok(())
}

pub(super) fn beat(db: &Connection, process: i64, now: i64) -> Result<Vec<Pulse>> {
    db.prepare_cached("REPLACE INTO retry_processes VALUES (?1, ?2)")?.execute([process, now])?;
    db.prepare_cached("SELECT id, seen_at FROM retry_processes WHERE abs(?1 - seen_at) > ?2")?
        .query_map([now, micros(QUIET)], |row| {
            Ok(Pulse { process: row.get(0)?, seen_at: row.get(1)? })
        })?
        .collect()
}

pub(super) fn reap(db: &Connection, Pulse { process, seen_at }: Pulse, now: i64) -> Result<u64> {
    let unlist = "DELETE FROM retry_processes WHERE id = ?1 AND seen_at = ?2";
    if db.execute(unlist, [process, seen_at])? == 0 {
        return Ok(0);
    }
    db.execute("DELETE FROM retry_workers WHERE process = ?1", [process])?;
    let claims = claims_of(db, process)?;
    settle(db, &lapsed(&claims), now)?;
    Ok(claims.len() as u64)
}

pub(super) fn claims_of(db: &Connection, process: i64) -> Result<Vec<(String, Lease)>> {
    let tokens = tokens_of(process);
    db.prepare_cached("SELECT function, id, token FROM retry_queue WHERE token BETWEEN ?1 AND ?2")?
        .query_map([tokens.start(), tokens.end()], |row| {
            Ok((row.get(0)?, Lease { id: row.get(1)?, token: row.get(2)? }))
        })?
        .collect()
}

pub(super) fn poll(db: &Connection, lanes: &[(i64, Lane)], now: i64) -> Result<Vec<i64>> {
    let mut is_idle = db.prepare_cached(
        "SELECT 1 FROM retry_workers w WHERE id = ?1
             AND NOT (?2 = 0 AND EXISTS (SELECT 1 FROM retry_inbox WHERE function = w.function))
             AND (?2 = 0 AND EXISTS (SELECT 1 FROM retry_pauses WHERE function = w.function)
                 OR NOT EXISTS (SELECT 1 FROM retry_queue WHERE function = w.function AND lane = ?2 AND due_at <= ?3))",
    )?;
    let mut due = Vec::new();
    for &(worker, lane) in lanes {
        if !is_idle.exists([worker, lane as i64, now + micros(POLL)])? {
            due.push(worker);
        }
    }
    Ok(due)
}
