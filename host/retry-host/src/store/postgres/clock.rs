//! Rows that lie ahead only because the server's clock has been set back.

use super::link::Link;
use crate::store::database::waits_for_nothing;
use sqlx::{Result, query};
use std::sync::Arc;

pub(super) async fn catch_up(db: &mut Link, functions: &[Arc<str>]) -> Result<u64> {
    let update = query(concat!(
        "WITH clock AS MATERIALIZED (SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::bigint AS now)
         UPDATE retry_queue SET due_at = now, enqueued_at = least(enqueued_at, now) FROM clock WHERE ctid = ANY (ARRAY(
             SELECT place FROM unnest($1::text[]) AS f (function), generate_series(0, 2) AS l (lane), LATERAL (
                 SELECT ctid AS place FROM retry_queue q
                 WHERE q.function = f.function AND q.lane = l.lane AND due_at > (SELECT now FROM clock) AND ",
        waits_for_nothing!(),
        " ORDER BY due_at, id LIMIT 4096 FOR NO KEY UPDATE SKIP LOCKED) AS stranded LIMIT 4096))"
    ));
    let functions: Vec<&str> = functions.iter().map(|function| &**function).collect();
    db.execute(update.bind(functions)).await
}
