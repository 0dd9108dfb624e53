//! The lists of processes and workers in a PostgreSQL database.

use super::link::Link;
use super::settle::settle;
use crate::store::database::{POLL, Pulse, QUIET, lapsed, micros, process_of, signed, tokens_of};
use crate::store::exchange::{Lane, Lease, Order, REMEMBERED, WorkerSettings};
use sqlx::{Result, query};

pub(super) async fn enlist(db: &mut Link, function: &str, order: &Order, now: i64) -> Result<()> {
    let enlist = query(
        "WITH process AS (INSERT INTO retry_processes VALUES ($2, $4) ON CONFLICT (id) DO UPDATE SET seen_at = $4), settings AS (
             INSERT INTO retry_worker_settings (worker, function, seen_at, concurrency, on_success, on_failure, timeout, policy)
             VALUES ($1, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (worker) DO UPDATE SET seen_at = $4
         )
         INSERT INTO retry_workers VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
    );
    let enlist = enlist.bind(order.worker).bind(process_of(order.token)).bind(function).bind(now);
    let WorkerSettings { concurrency, timeout, policy, destinations } = order.settings;
    let enlist = enlist.bind(signed(concurrency)).bind(destinations.on_success);
    let enlist = enlist.bind(destinations.on_failure).bind(timeout.map(micros));
    db.execute(enlist.bind(policy.map(|policy| policy.to_string()))).await.map(drop)
}

pub(super) async fn readers(db: &mut Link, function: &str) -> Result<Vec<i64>> {
    let list = query(
        "SELECT id FROM retry_workers w WHERE function = $1 AND (SELECT true FROM retry_processes WHERE id = w.process)
             AND (SELECT concurrency = 0 FROM retry_worker_settings WHERE worker = w.id) IS NOT TRUE",
    );
    db.column(list.bind(function)).await
}

pub(super) async fn leave(db: &mut Link, process: i64, worker: i64) -> Result<()> {
    // The process's row is locked first, as by `reap`, so that its workers leave one at a time.
    db.execute(query("SELECT FROM retry_processes WHERE id = $1 FOR UPDATE").bind(process)).await?;
    let leave = query(
        "WITH worker AS (DELETE FROM retry_workers WHERE id = $2), unlocked AS (DELETE FROM retry_timer_locks WHERE worker = $2)
         DELETE FROM retry_processes WHERE id = $1
             AND NOT EXISTS (SELECT FROM retry_workers WHERE process = $1 AND id <> $2)
             AND NOT EXISTS (SELECT FROM retry_timer_locks WHERE worker >> 24 = $1 AND worker <> $2)
             AND NOT EXISTS (SELECT FROM retry_queue WHERE token BETWEEN $3 AND $4)",
    );
    let (first, last) = tokens_of(process).into_inner();
    db.execute(leave.bind(process).bind(worker).bind(first).bind(last)).await.map(drop)
}

/// A heartbeat need not wait for the disk or for a replica.
pub(super) async fn beat(db: &mut Link, process: i64) -> Result<Vec<Pulse>> {
    let beat = query(
        "WITH clock AS MATERIALIZED (
             SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::bigint AS now, set_config('synchronous_commit', 'off', true)
         ), beat AS (
             INSERT INTO retry_processes SELECT $1, now FROM clock ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at
         )
         SELECT id, seen_at FROM retry_processes, clock WHERE id <> $1 AND abs(now - seen_at) > $2",
    );
    let quiet: Vec<(i64, i64)> = db.rows(beat.bind(process).bind(micros(QUIET))).await?;
    Ok(quiet.into_iter().map(|(process, seen_at)| Pulse { process, seen_at }).collect())
}

pub(super) async fn renew(db: &mut Link, process: i64) -> Result<()> {
    let renew = query(
        "WITH clock AS (SELECT (extract(epoch FROM now()) * 1e6)::bigint AS now), renewed AS (
             UPDATE retry_worker_settings SET seen_at = (SELECT now FROM clock)
             WHERE worker = ANY (ARRAY(SELECT id FROM retry_workers WHERE process = $1))
         )
         DELETE FROM retry_worker_settings
         WHERE seen_at < (SELECT now FROM clock) - $2 AND (SELECT true FROM retry_workers WHERE id = worker) IS NULL",
    );
    db.execute(renew.bind(process).bind(micros(REMEMBERED))).await.map(drop)
}

/// Ends this user's sessions that have locked rows of the queue, and have waited 5 s for their
/// process in the middle of a statement. On a Unix socket no limit of the server's ends that wait.
pub(super) async fn cut_off_frozen(db: &mut Link) -> Result<()> {
    let cut_off = query(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
         WHERE datname = current_database() AND usename = current_user AND backend_xid IS NOT NULL AND state = 'active'
             AND wait_event IN ('ClientRead', 'ClientWrite') AND state_change < now() - interval '5 s' AND strpos(query, 'retry_queue') > 0",
    );
    db.execute(cut_off).await.map(drop)
}

pub(super) async fn reap(db: &mut Link, Pulse { process, seen_at }: Pulse) -> Result<u64> {
    let unlist = query("DELETE FROM retry_processes WHERE id = $1 AND seen_at = $2");
    if db.execute(unlist.bind(process).bind(seen_at)).await? == 0 {
        return Ok(0);
    }
    db.execute(query("DELETE FROM retry_workers WHERE process = $1").bind(process)).await?;
    let claims = claims_of(db, process).await?;
    settle(db, &lapsed(&claims), seen_at).await?;
    Ok(claims.len() as u64)
}

pub(super) async fn claims_of(db: &mut Link, process: i64) -> Result<Vec<(String, Lease)>> {
    let held = query("SELECT function, id, token FROM retry_queue WHERE token BETWEEN $1 AND $2");
    let (first, last) = tokens_of(process).into_inner();
    let rows: Vec<(String, i64, i64)> = db.rows(held.bind(first).bind(last)).await?;
    Ok(rows.into_iter().map(|(function, id, token)| (function, Lease { token, id })).collect())
}

pub(super) async fn poll(db: &mut Link, lanes: Vec<(i64, Lane)>) -> Result<Vec<i64>> {
    let (workers, lanes): (Vec<i64>, Vec<i16>) =
        lanes.into_iter().map(|(worker, lane)| (worker, lane as i16)).unzip();
    let poll = query(
        "SELECT worker FROM unnest($1::bigint[], $2::smallint[]) AS idle (worker, lane)
         WHERE coalesce((
             SELECT idle.lane = 0 AND (SELECT true FROM retry_inbox WHERE function = w.function LIMIT 1) IS TRUE
                 OR (idle.lane > 0 OR (SELECT true FROM retry_pauses WHERE function = w.function) IS NULL) AND (
                     SELECT true FROM retry_queue q WHERE q.function = w.function AND q.lane = idle.lane
                         AND due_at <= (SELECT (extract(epoch FROM now()) * 1e6)::bigint + $3) ORDER BY due_at LIMIT 1
                 ) IS TRUE
             FROM retry_workers w WHERE id = worker
         ), true)",
    );
    db.column(poll.bind(workers).bind(lanes).bind(micros(POLL))).await
}
