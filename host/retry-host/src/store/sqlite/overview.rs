//! The queues in a SQLite database as a whole: their names and numbers.

use crate::store::database::{SILENCE, age, micros, unsigned};
use crate::store::list::Tally;
use rusqlite::{Connection, Result, params};

pub(super) fn functions(db: &Connection) -> Result<Vec<String>> {
    db.prepare(
        "WITH RECURSIVE inboxes (name) AS (
             SELECT min(function) FROM retry_inbox
             UNION ALL SELECT (SELECT min(function) FROM retry_inbox WHERE function > name) FROM inboxes WHERE name IS NOT NULL
         )
         SELECT function FROM retry_backlogs UNION SELECT function FROM retry_workers
         UNION SELECT function FROM retry_pauses UNION SELECT name FROM inboxes WHERE name IS NOT NULL",
    )?
    .query_map([], |row| row.get(0))?
    .collect()
}

/// The oldest event is one that is held, the first in the queue, one that has been put back, or one
/// in the inbox. After the clock has been set back, one without a delay has an age of zero.
pub(super) fn tally(db: &Connection, function: &str, now: i64) -> Result<Tally> {
    let mut tally = db.prepare_cached(
        "SELECT coalesce((SELECT backlog FROM retry_backlogs WHERE function = ?1), 0) + inbox.events, held.running,
             (SELECT count(*) FROM retry_queue WHERE function = ?1 AND lane > 0),
             (SELECT count(*) FROM retry_dead_letters WHERE function = ?1),
             EXISTS (SELECT 1 FROM retry_pauses WHERE function = ?1),
             min(held.oldest, ?2), min(inbox.oldest, ?2),
             (SELECT iif(is_prompt, min(enqueued_at, ?2), enqueued_at) FROM retry_queue WHERE function = ?1 AND lane = 0 AND due_at >= enqueued_at ORDER BY due_at LIMIT 1),
             (SELECT min(min(enqueued_at), ?2) FROM retry_queue INDEXED BY retry_queue_put_back
                 WHERE function = ?1 AND lane = 0 AND token IS NULL AND due_at <> enqueued_at)
         FROM (SELECT count(*) AS events, min(max(enqueued_at, coalesce(due_at, 0))) FILTER (WHERE coalesce(due_at, 0) <= ?2) AS oldest
             FROM retry_inbox WHERE function = ?1) AS inbox, (
             SELECT min(enqueued_at) AS oldest,
                 count(*) FILTER (WHERE coalesce((SELECT seen_at > ?3 FROM retry_processes WHERE id = q.token >> 24), due_at > ?2)) AS running
             FROM retry_queue q INDEXED BY retry_queue_held WHERE token IS NOT NULL AND function = ?1 AND lane = 0
         ) AS held",
    )?;
    tally.query_row(params![function, now, now - micros(SILENCE)], |row| {
        Ok(Tally {
            rows: unsigned(row.get(0)?),
            running: unsigned(row.get(1)?),
            records: unsigned(row.get(2)?),
            dead_letters: unsigned(row.get(3)?),
            is_paused: row.get(4)?,
            oldest_age: age([row.get(5)?, row.get(6)?, row.get(7)?, row.get(8)?], now),
        })
    })
}
