//! Applies settlements in SQLite.

use crate::store::database::{Columns, signed};
use crate::store::exchange::{Outcome, Settlement};
use crate::store::row::{RowState, by_precedence};
use rusqlite::{Connection, OptionalExtension, Result, params};
use std::sync::Arc;

/// Returns the number of rows removed. Most settlements only remove a row that is still held, and
/// neighbours among those go in one statement.
pub(super) fn settle(db: &Connection, settlements: &[Arc<Settlement>], now: i64) -> Result<i64> {
    let (mut plain, others): (Vec<_>, Vec<_>) = by_precedence(settlements)
        .partition(|one| matches!(one.outcome, Outcome::Remove) && one.dead_letter.is_none());
    plain.sort_unstable_by_key(|one| one.lease);
    let (mut removed, mut missed) = (0, Vec::new());
    let mut remove =
        db.prepare_cached("DELETE FROM retry_queue WHERE id BETWEEN ?1 AND ?2 AND +token = ?3")?;
    for run in plain.chunk_by(|one, next| {
        one.lease.token == next.lease.token && one.lease.id + 1 == next.lease.id
    }) {
        let count =
            remove.execute([run[0].lease.id, run[run.len() - 1].lease.id, run[0].lease.token])?;
        missed.extend(run.iter().filter(|_| count < run.len()));
        removed += count;
    }
    for settlement in missed.into_iter().chain(others) {
        removed += apply(db, settlement, now)?;
    }
    Ok(signed(removed))
}

fn apply(db: &Connection, settlement: &Settlement, now: i64) -> Result<usize> {
    let id = settlement.lease.id;
    let state = db
        .prepare_cached("SELECT lane, token, enqueued_at, due_at, lapses, refused_by FROM retry_queue WHERE id = ?1")?
        .query_row([id], |row| Columns::try_from(row).map(RowState::from))
        .optional()?;
    let Some(state) = state.filter(|state| state.accepts(settlement)) else { return Ok(0) };
    if let Some(details) = &settlement.dead_letter {
        db.prepare_cached(
            "INSERT INTO retry_dead_letters (function, request_id, details, payload)
             SELECT function, request_id, ?2, payload FROM retry_queue WHERE id = ?1",
        )?
        .execute(params![id, details])?;
    }
    let Some((lane, token, _, due_at, lapses, refused_by)) =
        state.after(settlement, now).map(Columns::from)
    else {
        return db.prepare_cached("DELETE FROM retry_queue WHERE id = ?1")?.execute([id]);
    };
    let (progress, payload) = settlement.content();
    db.prepare_cached(
        "UPDATE retry_queue SET lane = ?2, token = ?3, due_at = ?4, lapses = ?5, refused_by = ?6,
             progress = coalesce(?7, progress), payload = coalesce(?8, payload) WHERE id = ?1",
    )?
    .execute(params![id, lane, token, due_at, lapses, refused_by, progress, payload])?;
    Ok(0)
}
