//! Puts new events into a PostgreSQL queue, from an exchange or from the inbox.

use super::link::Link;
use crate::lock::locked;
use crate::store::database::{INBOX_ROWS, micros, signed};
use crate::store::exchange::{Arrival, EXCHANGE_BYTES, Exchange, LiveKeys, NewEvent, up_to_bytes};
use sqlx::{Result, query};
use std::collections::BTreeSet;
use std::sync::Mutex;

/// The most events in one statement.
const INSERT_ROWS: usize = 20_000;

/// Finds the exchange's keys that are in use. It takes a lock, so that until this transaction ends
/// no other can add an event with a key to this function.
pub(super) async fn live_keys(db: &mut Link, exchange: &Exchange) -> Result<LiveKeys> {
    let keys: Vec<&[u8]> = exchange.keys().collect();
    if keys.is_empty() {
        return Ok(LiveKeys::new());
    }
    let lock =
        query("SELECT FROM pg_advisory_xact_lock(hashtext('retry_queue_key'), hashtext($1))");
    db.execute(lock.bind(&*exchange.function)).await?;
    // `IS TRUE` keeps the planner off the index of all the function's rows.
    let find = query(
        "SELECT key, request_id FROM retry_queue WHERE key = ANY ($2) AND (function = $1) IS TRUE AND (lane = 0) IS TRUE",
    );
    Ok(db.rows(find.bind(&*exchange.function).bind(keys)).await?.into_iter().collect())
}

pub(super) async fn enqueue(
    db: &mut Link,
    function: &str,
    mut events: &[(&Arrival, &NewEvent)],
    now: i64,
) -> Result<()> {
    while !events.is_empty() {
        let next = events.iter().take(INSERT_ROWS);
        let fitting = up_to_bytes(EXCHANGE_BYTES, next, |(_, event)| event.payload.len());
        let (due_ats, keys, ids, payloads): (Vec<i64>, Vec<_>, Vec<&str>, Vec<&[u8]>) = fitting
            .map(|(arrival, event)| {
                (
                    now + micros(arrival.delay),
                    arrival.key.as_deref(),
                    &*event.request_id,
                    &*event.payload,
                )
            })
            .collect();
        events = &events[ids.len()..];
        let insert = query(
            "INSERT INTO retry_queue (function, enqueued_at, due_at, key, request_id, payload)
             SELECT $1, due_at, * FROM unnest($2::bigint[], $3::bytea[], $4::text[], $5::bytea[]) AS new (due_at)",
        );
        db.execute(insert.bind(function).bind(due_ats).bind(keys).bind(ids).bind(payloads)).await?;
    }
    Ok(())
}

/// Returns the number of events moved. A row that its caller has not committed is not seen, so it
/// holds nothing up.
pub(super) async fn empty_inbox(db: &mut Link, function: &str, now: i64) -> Result<i64> {
    let empty = query(
        "WITH oldest AS MATERIALIZED (
             SELECT ctid AS place, octet_length(payload) AS bytes FROM retry_inbox
             WHERE function = $1 ORDER BY id LIMIT $3 FOR UPDATE SKIP LOCKED
         ), moved AS (
             DELETE FROM retry_inbox WHERE ctid = ANY (ARRAY(
                 SELECT place FROM (SELECT place, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS ahead FROM oldest) AS oldest
                 WHERE ahead < $4
             )) RETURNING *
         )
         INSERT INTO retry_queue (function, due_at, enqueued_at, request_id, payload)
         SELECT $1, $2, least(enqueued_at, $2), request_id, convert_to(payload, 'UTF8') FROM moved ORDER BY id",
    );
    let empty =
        empty.bind(function).bind(now).bind(signed(INBOX_ROWS)).bind(signed(EXCHANGE_BYTES));
    db.execute(empty).await.map(signed)
}

/// The SQL that adds an event to the inbox. It names the schema, because the caller's connection
/// may have another search path. sqlx takes SQL that is not `'static` only in a wrapper, so one
/// copy is leaked for each schema.
pub(super) fn inbox_insert(quoted_schema: &str) -> &'static str {
    static KNOWN: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let sql = format!(
        "INSERT INTO {quoted_schema}.retry_inbox (function, request_id, payload) VALUES ($1, $2, $3)"
    );
    let mut known = locked(&KNOWN);
    let sql = known.get(&*sql).copied().unwrap_or_else(|| sql.leak());
    known.insert(sql);
    sql
}
