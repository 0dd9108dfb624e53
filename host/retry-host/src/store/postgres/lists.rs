//! The dead letters and undelivered records in a PostgreSQL database.
//!
//! `IS TRUE` keeps the planner off an index on that column, where it would scan a function's rows.

use super::arrivals::live_keys;
use super::link::Link;
use super::queue::add_to_backlog;
use crate::store::database::{history, lane, signed};
use crate::store::list::{List, ListChange, Listed, Page};
use sqlx::{Result, query};
use std::collections::HashSet;

pub(super) async fn last_id(db: &mut Link, list: List) -> Result<i64> {
    let newest = query(match list {
        List::DeadLetters => "SELECT id FROM retry_dead_letters ORDER BY id DESC LIMIT 1",
        List::Records => "SELECT id FROM retry_queue ORDER BY id DESC LIMIT 1",
    });
    Ok(db.column(newest).await?.pop().unwrap_or(0))
}

pub(super) async fn page(db: &mut Link, function: &str, page: Page) -> Result<Vec<Listed>> {
    let listing = query(match page.list {
        List::DeadLetters => {
            "SELECT id, request_id, payload, details, 0::smallint, key, enqueued_at, attempts FROM (
                 SELECT *, sum(octet_length(payload)) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) - octet_length(payload) AS ahead
                 FROM retry_dead_letters WHERE function = $1 AND id > $2 AND id <= $3 ORDER BY id LIMIT $4
             ) AS page WHERE ahead < $5"
        }
        List::Records => {
            "SELECT id, request_id, payload, progress, lane, NULL::bytea, NULL::bigint, NULL::text FROM (
                 SELECT *, sum(octet_length(payload)) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) - octet_length(payload) AS ahead
                 FROM retry_queue WHERE (function = $1 AND lane > 0) IS TRUE AND id > $2 AND id <= $3 ORDER BY id LIMIT $4
             ) AS page WHERE ahead < $5"
        }
    });
    let listing = listing.bind(function).bind(page.after).bind(page.last);
    let rows = db.rows(listing.bind(i64::from(page.rows)).bind(signed(page.bytes))).await?;
    let listed = |(id, request_id, payload, notes, number, key, enqueued_at, attempts)| Listed {
        id,
        request_id,
        payload,
        notes,
        lane: lane(number),
        kept_for: None,
        history: history(key, enqueued_at, attempts),
    };
    Ok(rows.into_iter().map(listed).collect())
}

pub(super) async fn clear(db: &mut Link, function: &str, change: &ListChange) -> Result<u64> {
    let clear = query(match (change.list, change.redrive) {
        (List::DeadLetters, true) => {
            "WITH letters AS (DELETE FROM retry_dead_letters WHERE id = ANY ($1) RETURNING *)
             INSERT INTO retry_queue (function, request_id, payload, key, enqueued_at, due_at, is_prompt)
             SELECT function, request_id, payload, key, now, now, true
             FROM letters, CAST(extract(epoch FROM now()) * 1e6 AS bigint) AS now ORDER BY id"
        }
        (List::DeadLetters, false) => "DELETE FROM retry_dead_letters WHERE id = ANY ($1)",
        (List::Records, true) => {
            "UPDATE retry_queue SET due_at = extract(epoch FROM now()) * 1e6, progress = ''
             WHERE id = ANY ($1) AND (token IS NULL) IS TRUE"
        }
        (List::Records, false) => "DELETE FROM retry_queue WHERE id = ANY ($1)",
    });
    let mut ids: Vec<i64> = change.rows.iter().map(|(id, _)| *id).collect();
    if change.list == List::DeadLetters && change.redrive {
        let staying = with_live_keys(db, function, &ids).await?;
        ids.retain(|id| !staying.contains(id));
    }
    let cleared = db.execute(clear.bind(ids)).await?;
    add_to_backlog(db, function, signed(cleared) * change.backlog_change());
    Ok(cleared)
}

pub(super) async fn find_letter(
    db: &mut Link,
    function: &str,
    request_id: &str,
) -> Result<Option<i64>> {
    let find = query(
        "SELECT id FROM retry_dead_letters WHERE (function = $1) IS TRUE AND request_id = $2",
    );
    Ok(db.column(find.bind(function).bind(request_id)).await?.pop())
}

/// Those of the dead letters whose key an event has, or an earlier one of them.
async fn with_live_keys(db: &mut Link, function: &str, letters: &[i64]) -> Result<HashSet<i64>> {
    let keyed = query(
        "SELECT id, key FROM retry_dead_letters WHERE id = ANY ($1) AND key IS NOT NULL ORDER BY id",
    );
    let keyed: Vec<(i64, Vec<u8>)> = db.rows(keyed.bind(letters)).await?;
    let live = live_keys(db, function, keyed.iter().map(|(_, key)| &**key).collect()).await?;
    let mut live: HashSet<Vec<u8>> = live.into_keys().collect();
    Ok(keyed.into_iter().filter_map(|(id, key)| (!live.insert(key)).then_some(id)).collect())
}

pub(super) async fn key_holder(
    db: &mut Link,
    function: &str,
    letter: i64,
) -> Result<Option<String>> {
    let find = query(
        "SELECT request_id FROM retry_queue WHERE key = (SELECT key FROM retry_dead_letters WHERE id = $2)
             AND (function = $1) IS TRUE AND (lane = 0) IS TRUE",
    );
    Ok(db.column(find.bind(function).bind(letter)).await?.pop())
}
