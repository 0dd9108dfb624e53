//! Applies settlements in SQLite.

use crate::store::database::{micros, refuser, signed};
use crate::store::exchange::{Lease, Outcome, Settlement};
use rusqlite::{Connection, Result, params};
use std::sync::Arc;

/// Returns the number of rows removed.
pub(super) fn settle(db: &Connection, settlements: &[Arc<Settlement>], now: i64) -> Result<i64> {
    let mut finished = Vec::new();
    for settlement in settlements {
        let Settlement { lease, dead_letter, outcome } = &**settlement;
        if let Some(details) = dead_letter {
            db.prepare_cached(
                "INSERT INTO retry_dead_letters (function, request_id, details, payload)
                 SELECT function, request_id, ?3, payload FROM retry_queue WHERE id = ?1 AND max(token, ~token) = ?2",
            )?
            .execute(params![lease.id, lease.token, details])?;
        }
        apply(db, *lease, outcome, now, &mut finished)?;
    }
    finished.sort_unstable();
    let mut removed = 0;
    let mut remove = db.prepare_cached(
        "DELETE FROM retry_queue WHERE id BETWEEN ?1 AND ?2 AND (+token = ?3 OR +token = ~?3)",
    )?;
    for run in finished.chunk_by(|one, next| one.token == next.token && one.id + 1 == next.id) {
        removed += remove.execute([run[0].id, run[run.len() - 1].id, run[0].token])?;
    }
    Ok(signed(removed))
}

/// A row that is to be removed is added to `finished`, so that neighbours go in one statement.
fn apply(
    db: &Connection,
    lease @ Lease { id, token }: Lease,
    outcome: &Outcome,
    now: i64,
    finished: &mut Vec<Lease>,
) -> Result<usize> {
    match outcome {
        Outcome::Remove => {
            finished.push(lease);
            Ok(0)
        }
        Outcome::Next(next) => db
            .prepare_cached(
                "UPDATE retry_queue SET token = NULL, lane = ?3, due_at = ?4, progress = ?5,
                     payload = coalesce(?6, payload), lapses = nullif(?7, 0), refused_by = NULL
                 WHERE id = ?1 AND max(token, ~token) = ?2",
            )?
            .execute(params![id, token, next.lane as i64, now + micros(next.delay), next.progress, next.payload, next.lapses]),
        Outcome::Release(release) => db
            .prepare_cached(
                "UPDATE retry_queue SET token = iif(?3, ~?2, NULL), lapses = nullif(coalesce(lapses, 0) + ?4, 0),
                     due_at = min(enqueued_at, ?5)
                 WHERE id = ?1 AND token = ?2",
            )?
            .execute(params![id, token, release.charged, release.lapsed, now]),
        Outcome::Unreadable { worker } => db
            .prepare_cached(
                "UPDATE retry_queue SET token = NULL, due_at = ?3, refused_by = replace(coalesce(refused_by, ''), ?4, '') || ?4
                 WHERE id = ?1 AND max(token, ~token) = ?2",
            )?
            .execute(params![id, token, now, refuser(*worker)]),
    }
}
