//! The dead letters and undelivered records in a PostgreSQL database.
//!
//! `IS TRUE` keeps the planner off an index on that column, where it would scan a function's rows.

use super::link::Link;
use super::queue::finish;
use crate::store::database::{lane, signed};
use crate::store::list::{List, ListChange, Listed, Page};
use sqlx::{Result, query};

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
            "SELECT id, request_id, payload, details, 0::smallint FROM (
                 SELECT *, sum(octet_length(payload)) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) - octet_length(payload) AS ahead
                 FROM retry_dead_letters WHERE function = $1 AND id > $2 AND id <= $3 ORDER BY id LIMIT $4
             ) AS page WHERE ahead < $5"
        }
        List::Records => {
            "SELECT id, request_id, payload, progress, lane FROM (
                 SELECT *, sum(octet_length(payload)) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) - octet_length(payload) AS ahead
                 FROM retry_queue WHERE (function = $1 AND lane > 0) IS TRUE AND id > $2 AND id <= $3 ORDER BY id LIMIT $4
             ) AS page WHERE ahead < $5"
        }
    });
    let listing = listing.bind(function).bind(page.after).bind(page.last);
    let rows = db.rows(listing.bind(i64::from(page.rows)).bind(signed(page.bytes))).await?;
    let listed = |(id, request_id, payload, notes, number)| Listed {
        id,
        request_id,
        payload,
        notes,
        lane: lane(number),
        kept_for: None,
    };
    Ok(rows.into_iter().map(listed).collect())
}

pub(super) async fn clear(db: &mut Link, function: &str, change: &ListChange) -> Result<u64> {
    let clear = query(match (change.list, change.redrive) {
        (List::DeadLetters, true) => {
            "WITH letters AS (DELETE FROM retry_dead_letters WHERE id = ANY ($1) RETURNING *)
             INSERT INTO retry_queue (function, request_id, payload, enqueued_at, due_at)
             SELECT function, request_id, payload, now, now
             FROM letters, CAST(extract(epoch FROM now()) * 1e6 AS bigint) AS now ORDER BY id"
        }
        (List::DeadLetters, false) => "DELETE FROM retry_dead_letters WHERE id = ANY ($1)",
        (List::Records, true) => {
            "UPDATE retry_queue SET due_at = extract(epoch FROM now()) * 1e6, progress = ''
             WHERE id = ANY ($1) AND (token IS NULL) IS TRUE"
        }
        (List::Records, false) => "DELETE FROM retry_queue WHERE id = ANY ($1)",
    });
    let ids: Vec<i64> = change.rows.iter().map(|(id, _)| *id).collect();
    let cleared = db.execute(clear.bind(ids)).await?;
    finish(db, function, signed(cleared) * change.backlog_change(), Vec::new(), 0).await?;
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
