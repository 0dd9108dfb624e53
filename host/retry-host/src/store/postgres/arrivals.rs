//! Puts new events into a PostgreSQL queue, from an exchange or from the inbox.

use super::heads::Place;
use super::link::Link;
use super::queue::make_known;
use crate::lock::locked;
use crate::store::database::{INBOX_ROWS, micros, signed};
use crate::store::exchange::{
    Arrival, EXCHANGE_BYTES, LiveKeys, NewEvent, NewLetter, NewRecord, up_to_bytes,
};
use sqlx::{Result, query};
use std::collections::BTreeSet;
use std::sync::Mutex;

/// The most events in one statement.
const INSERT_ROWS: usize = 20_000;

/// SQL that takes the lock on the keys of the function `$1`. Producers wait for it, so a process that
/// freezes with it is cut off sooner than another.
macro_rules! lock_keys {
    () => {
        "SELECT pg_advisory_xact_lock(hashtext('retry_queue_key'), hashtext($1)),
             set_config('idle_in_transaction_session_timeout', '2s', true),
             CASE WHEN current_setting('tcp_user_timeout') <> '0' THEN set_config('tcp_user_timeout', '2s', true) END"
    };
}

/// Finds those of the keys that are in use. It takes a lock, so that until this transaction ends
/// no other can add an event with a key to this function.
pub(super) async fn live_keys(db: &mut Link, function: &str, keys: Vec<&[u8]>) -> Result<LiveKeys> {
    if keys.is_empty() {
        return Ok(LiveKeys::new());
    }
    db.execute(query(lock_keys!()).bind(function)).await?;
    // `IS TRUE` keeps the planner off the index of all the function's rows.
    let find = query(
        "SELECT key, request_id FROM retry_queue WHERE key = ANY ($2) AND (function = $1) IS TRUE AND (lane = 0) IS TRUE",
    );
    Ok(db.rows(find.bind(function).bind(keys)).await?.into_iter().collect())
}

pub(super) async fn enqueue(
    db: &mut Link,
    function: &str,
    mut events: &[(&Arrival, &NewEvent)],
    now: i64,
) -> Result<()> {
    while let Some(group) = next_group(&mut events, |(_, event)| event.payload.len()) {
        let (due_ats, keys, ids, payloads): (Vec<i64>, Vec<_>, Vec<&str>, Vec<&[u8]>) = group
            .iter()
            .map(|(arrival, event)| {
                (
                    now + micros(arrival.delay),
                    arrival.key.as_deref(),
                    &*event.request_id,
                    &*event.payload,
                )
            })
            .collect();

        let insert = query(
            "INSERT INTO retry_queue (function, is_prompt, enqueued_at, due_at, key, request_id, payload)
             SELECT $1, due_at = $6, due_at, * FROM unnest($2::bigint[], $3::bytea[], $4::text[], $5::bytea[]) AS new (due_at)",
        );
        db.execute(
            insert.bind(function).bind(due_ats).bind(keys).bind(ids).bind(payloads).bind(now),
        )
        .await?;
    }
    Ok(())
}

/// Takes the rows for one statement off the front.
fn next_group<'a, T>(rows: &mut &'a [T], size: impl Fn(&T) -> usize) -> Option<&'a [T]> {
    let count = up_to_bytes(EXCHANGE_BYTES, rows.iter().take(INSERT_ROWS), |row| size(row)).count();
    rows.split_off(..count).filter(|group| !group.is_empty())
}

pub(super) async fn add_letters(
    db: &mut Link,
    function: &str,
    mut letters: &[NewLetter<'_>],
    now: i64,
) -> Result<()> {
    while let Some(group) = next_group(&mut letters, |letter| letter.event.payload.len()) {
        let columns = group.iter().map(|NewLetter { event, key, letter }| {
            (&*event.request_id, &*event.payload, *key, &*letter.details, &*letter.attempts)
        });
        let (ids, payloads, keys, details, attempts): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            columns.collect();
        make_known(db, function);
        let insert = query(
            "INSERT INTO retry_dead_letters (function, enqueued_at, request_id, payload, key, details, attempts)
             SELECT $1, $2, * FROM unnest($3::text[], $4::bytea[], $5::bytea[], $6::text[], $7::text[])",
        );
        let insert = insert.bind(function).bind(now).bind(ids).bind(payloads).bind(keys);
        db.execute(insert.bind(details).bind(attempts)).await?;
    }
    Ok(())
}

pub(super) async fn add_records(
    db: &mut Link,
    function: &str,
    mut records: &[NewRecord<'_>],
    now: i64,
) -> Result<()> {
    while let Some(group) = next_group(&mut records, |record| record.payload.len()) {
        let (lanes, ids, payloads): (Vec<i16>, Vec<&str>, Vec<&[u8]>) = group
            .iter()
            .map(|record| (record.lane as i16, record.request_id, record.payload))
            .collect();
        let insert = query(
            "INSERT INTO retry_queue (function, enqueued_at, due_at, lane, request_id, payload)
             SELECT $1, $2, $2, * FROM unnest($3::smallint[], $4::text[], $5::bytea[])",
        );
        db.execute(insert.bind(function).bind(now).bind(lanes).bind(ids).bind(payloads)).await?;
    }
    Ok(())
}

/// Returns the number of events moved. A row that its caller has not committed is not seen, so it
/// holds nothing up. One whose key is in use is dropped. The head goes back to one that is overdue.
pub(super) async fn empty_inbox(
    db: &mut Link,
    function: &str,
    head: &mut Place,
    now: i64,
) -> Result<i64> {
    // Rows with keys are moved only under the lock of `live_keys`. Live keys are then left out before
    // the insert, which would otherwise wait for the transactions that change their events.
    let lock = query(concat!(
        lock_keys!(),
        " WHERE (SELECT count(key) > 0 FROM (SELECT key FROM retry_inbox WHERE function = $1 ORDER BY id LIMIT $2) AS oldest)"
    ));
    let has_lock = db.execute(lock.bind(function).bind(signed(INBOX_ROWS))).await? > 0;
    let empty = query(
        "WITH oldest AS MATERIALIZED (
             SELECT ctid AS place, octet_length(payload) AS bytes FROM retry_inbox
             WHERE function = $1 AND (key IS NULL OR $5) ORDER BY id LIMIT $3 FOR UPDATE SKIP LOCKED
         ), moved AS (
             DELETE FROM retry_inbox WHERE ctid = ANY (ARRAY(
                 SELECT place FROM (SELECT place, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS ahead FROM oldest) AS oldest
                 WHERE ahead < $4
             )) RETURNING *
         )
         INSERT INTO retry_queue (function, due_at, enqueued_at, request_id, payload, key, is_prompt)
         SELECT $1, coalesce(due_at, $2), greatest(least(enqueued_at, $2), due_at), request_id, convert_to(payload, 'UTF8'), key, coalesce(due_at, 0) = 0
         FROM moved WHERE key IS NULL
             OR (SELECT true FROM retry_queue q WHERE q.key = moved.key AND (q.function = $1) IS TRUE AND (lane = 0) IS TRUE) IS NULL
         ORDER BY id ON CONFLICT DO NOTHING RETURNING due_at, id",
    );
    let empty =
        empty.bind(function).bind(now).bind(signed(INBOX_ROWS)).bind(signed(EXCHANGE_BYTES));
    let places: Vec<Place> = db.rows(empty.bind(has_lock)).await?;
    *head = places.iter().copied().fold(*head, Place::min);
    Ok(signed(places.len()))
}

/// The SQL that adds an event to the inbox. It names the schema, because the caller's connection
/// may have another search path. sqlx takes SQL that is not `'static` only in a wrapper, so one
/// copy is leaked for each schema.
pub(super) fn inbox_insert(quoted_schema: &str) -> [&'static str; 2] {
    static KNOWN: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let endings = [
        ") VALUES ($1, $2, $3)",
        ", key, due_at) VALUES ($1, $2, $3, nullif(decode($4, 'hex'), ''), \
         (extract(epoch FROM clock_timestamp()) * 1e6)::bigint + nullif($5::text::bigint, 0))",
    ];
    endings.map(|ending| {
        let sql = format!(
            "INSERT INTO {quoted_schema}.retry_inbox (function, request_id, payload{ending}"
        );
        let mut known = locked(&KNOWN);
        let sql = known.get(&*sql).copied().unwrap_or_else(|| sql.leak());
        known.insert(sql);
        sql
    })
}
