//! Applies settlements in SQLite.

use crate::store::database::{Columns, signed};
use crate::store::exchange::Settlement;
use crate::store::row::{RowState, Settled, by_precedence};
use rusqlite::{Connection, OptionalExtension, Result, params};
use std::sync::Arc;

/// Most settlements only remove a row that is still held, and
/// neighbours among those go in one statement.
pub(super) fn settle<'a>(
    db: &Connection,
    settlements: &'a [Arc<Settlement>],
    now: i64,
) -> Result<Settled<'a>> {
    let (mut plain, others): (Vec<_>, Vec<_>) =
        by_precedence(settlements).into_iter().partition(|one| one.only_removes());
    plain.sort_unstable_by_key(|one| one.lease);
    let (mut settled, mut missed) = (Settled::default(), Vec::new());
    let mut remove =
        db.prepare_cached("DELETE FROM retry_queue WHERE id BETWEEN ?1 AND ?2 AND +token = ?3")?;
    for run in plain.chunk_by(|one, next| {
        one.lease.token == next.lease.token && one.lease.id + 1 == next.lease.id
    }) {
        let count =
            remove.execute([run[0].lease.id, run[run.len() - 1].lease.id, run[0].lease.token])?;
        missed.extend(run.iter().filter(|_| count < run.len()));
        settled.removed += signed(count);
    }
    for settlement in missed.into_iter().chain(others) {
        let state = db
        .prepare_cached("SELECT lane, token, enqueued_at, due_at, lapses, refused_by, lapsed_token FROM retry_queue WHERE id = ?1")?
        .query_row([settlement.lease.id], |row| Columns::try_from(row).map(RowState::from))
        .optional()?
        .filter(|state| state.accepts(settlement));
        if let Some(success) = &settlement.success
            && !state.as_ref().is_some_and(|state| state.is_held_by(settlement.lease))
        {
            let letters = db
                .prepare_cached(
                    "DELETE FROM retry_dead_letters WHERE request_id = ?1 AND lapsed_token = ?2",
                )?
                .execute(params![success.request_id, settlement.lease.token])?;
            settled.note_late(settlement, state.is_some(), letters > 0);
        }
        if let Some(state) = state {
            settled.removed += signed(apply(db, state, settlement, now)?);
        }
    }
    Ok(settled)
}

/// Returns the number of rows removed.
fn apply(db: &Connection, state: RowState, settlement: &Settlement, now: i64) -> Result<usize> {
    let id = settlement.lease.id;
    if let Some(letter) = &settlement.dead_letter {
        db.prepare_cached(
            "INSERT INTO retry_dead_letters (function, request_id, payload, key, enqueued_at, lapsed_token, details, attempts)
             SELECT function, request_id, payload, key, enqueued_at, lapsed_token, ?2, ?3 FROM retry_queue WHERE id = ?1",
        )?
        .execute(params![id, letter.details, letter.attempts])?;
    }
    let Some(state) = state.after(settlement, now) else {
        return db.prepare_cached("DELETE FROM retry_queue WHERE id = ?1")?.execute([id]);
    };
    let (lane, token, _, due_at, lapses, refused_by, lapsed_token) = state.into();
    let (progress, payload) = settlement.content();
    db.prepare_cached(
        "UPDATE retry_queue SET lane = ?2, token = ?3, due_at = ?4, lapses = ?5, refused_by = ?6, lapsed_token = ?7,
             progress = coalesce(?8, progress), payload = coalesce(?9, payload) WHERE id = ?1",
    )?
    .execute(params![id, lane, token, due_at, lapses, refused_by, lapsed_token, progress, payload])?;
    Ok(0)
}
