//! The queues in a PostgreSQL database as a whole: their names and numbers.

use super::link::Link;
use crate::store::database::{SILENCE, age, micros, unsigned};
use crate::store::list::Tally;
use sqlx::{Result, query};

pub(super) async fn functions(db: &mut Link) -> Result<Vec<String>> {
    let list = query(
        "WITH RECURSIVE inboxes (name) AS (
             SELECT min(function) FROM retry_inbox
             UNION ALL SELECT (SELECT min(function) FROM retry_inbox WHERE function > name) FROM inboxes WHERE name IS NOT NULL
         )
         SELECT function FROM retry_backlogs UNION SELECT function FROM retry_workers
         UNION SELECT function FROM retry_pauses UNION SELECT name FROM inboxes WHERE name IS NOT NULL",
    );
    db.column(list).await
}

/// The oldest event is one that is held, the first in the queue, one that has been put back, or one
/// in the inbox. After the clock has been set back, one without a delay has an age of zero.
/// `IS TRUE` keeps the planner off the index of all the function's rows.
pub(super) async fn tally(db: &mut Link, function: &str) -> Result<Tally> {
    let tally = query(
        "WITH clock AS MATERIALIZED (SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::bigint AS now)
         SELECT now, coalesce((SELECT backlog FROM retry_backlogs WHERE function = $1), 0) + inbox.events, held.running,
             (SELECT count(*) FROM retry_queue WHERE function = $1 AND lane > 0),
             (SELECT count(*) FROM retry_dead_letters WHERE function = $1),
             EXISTS (SELECT FROM retry_pauses WHERE function = $1),
             least(
                 CASE WHEN coalesce(held.oldest, inbox.oldest) IS NOT NULL THEN least(held.oldest, inbox.oldest, now) END,
                 (SELECT least(enqueued_at, CASE WHEN is_prompt THEN now END) FROM retry_queue WHERE function = $1 AND lane = 0 AND due_at >= enqueued_at ORDER BY due_at LIMIT 1),
                 (SELECT least(enqueued_at, now) FROM retry_queue
                     WHERE function = $1 AND (lane = 0) IS TRUE AND token IS NULL AND due_at <> enqueued_at ORDER BY enqueued_at LIMIT 1)
             )
         FROM clock, LATERAL (SELECT count(*) AS events, min(greatest(enqueued_at, due_at)) FILTER (WHERE coalesce(due_at, 0) <= now) AS oldest
             FROM retry_inbox WHERE function = $1) AS inbox, LATERAL (
             SELECT min(enqueued_at) AS oldest,
                 count(*) FILTER (WHERE coalesce((SELECT seen_at > now - $2 FROM retry_processes WHERE id = q.token >> 24), due_at > now)) AS running
             FROM retry_queue q WHERE token IS NOT NULL AND (function = $1 AND lane = 0) IS TRUE
         ) AS held",
    );
    let (now, rows, running, records, dead_letters, is_paused, oldest) =
        db.row(tally.bind(function).bind(micros(SILENCE))).await?;
    Ok(Tally {
        rows: unsigned(rows),
        running: unsigned(running),
        records: unsigned(records),
        dead_letters: unsigned(dead_letters),
        oldest_age: age([oldest], now),
        is_paused,
    })
}
