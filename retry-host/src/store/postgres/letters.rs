//! The dead letters in a PostgreSQL database.

use super::link::Link;
use super::queue::finish;
use crate::store::database::signed;
use crate::store::exchange::StoredLetter;
use sqlx::{Result, query};

pub(super) async fn page(
    db: &mut Link,
    function: &str,
    after: i64,
    most: u32,
) -> Result<Vec<StoredLetter>> {
    let page = query(
        "SELECT id, request_id, payload, details FROM retry_dead_letters WHERE function = $1 AND id > $2 ORDER BY id LIMIT $3",
    );
    let rows = db.rows(page.bind(function).bind(after).bind(i64::from(most))).await?;
    let letter =
        |(id, request_id, payload, details)| StoredLetter { id, request_id, payload, details };
    Ok(rows.into_iter().map(letter).collect())
}

pub(super) async fn remove(
    db: &mut Link,
    function: &str,
    request_id: &str,
    redrive: bool,
) -> Result<bool> {
    // `IS TRUE` keeps the planner off the index on `function`, which would scan its letters.
    let remove = query(
        "WITH removed AS (
             DELETE FROM retry_dead_letters WHERE (function = $1) IS TRUE AND request_id = $2 RETURNING payload
         ), redriven AS (
             INSERT INTO retry_queue (function, request_id, payload, enqueued_at, due_at)
             SELECT $1, $2, payload, now, now FROM removed, CAST(extract(epoch FROM now()) * 1e6 AS bigint) AS now WHERE $3
         )
         SELECT FROM removed",
    );
    let removed = db.execute(remove.bind(function).bind(request_id).bind(redrive)).await?;
    finish(db, function, if redrive { signed(removed) } else { 0 }, Vec::new(), 0).await?;
    Ok(removed > 0)
}
