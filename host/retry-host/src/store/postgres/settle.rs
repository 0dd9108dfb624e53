//! Applies settlements in PostgreSQL.

use super::link::Link;
use crate::store::database::{Columns, signed};
use crate::store::exchange::Settlement;
use crate::store::row::{RowState, by_precedence};
use sqlx::{FromRow, Result, Row, query};
use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;

/// Returns the number of rows removed.
///
/// The rows are locked first and then changed by their `ctid`. A join on `id` would be simpler,
/// but a plan made while the queue was empty would scan a full one for each row.
pub(super) async fn settle(
    db: &mut Link,
    settlements: &[Arc<Settlement>],
    now: i64,
) -> Result<i64> {
    if settlements.is_empty() {
        return Ok(0);
    }
    let ids: Vec<i64> = settlements.iter().map(|row| row.lease.id).collect();
    let lock = query(
        "SELECT lane, token, enqueued_at, due_at, lapses, refused_by, id, ctid::text
         FROM retry_queue WHERE id = ANY ($1) ORDER BY id FOR UPDATE",
    );
    let rows = db.read(lock.bind(ids), |row| {
        Ok((row.try_get(6)?, (row.try_get(7)?, Columns::from_row(row)?.into())))
    });
    let mut rows: HashMap<i64, (String, RowState)> = rows.await?.into_iter().collect();

    let (mut letters, mut removed, mut changed) = (Vec::new(), Vec::new(), Vec::new());
    for settlement in by_precedence(settlements) {
        let Entry::Occupied(row) = rows.entry(settlement.lease.id) else { continue };
        if row.get().1.accepts(settlement) {
            let (ctid, state) = row.remove();
            letters
                .extend(settlement.dead_letter.as_deref().map(|details| (ctid.clone(), details)));
            match state.after(settlement, now) {
                None => removed.push(ctid),
                Some(state) => changed.push((ctid, state.into(), settlement)),
            }
        }
    }
    if !letters.is_empty() {
        let (ctids, details): (Vec<String>, Vec<&str>) = letters.into_iter().unzip();
        let copy = query(
            "INSERT INTO retry_dead_letters (function, request_id, details, payload)
             SELECT function, request_id, details, payload
             FROM unnest($1::text[]::tid[], $2::text[]) AS s (place, details) JOIN retry_queue q ON q.ctid = place",
        );
        db.execute(copy.bind(ctids).bind(details)).await?;
    }
    if !changed.is_empty() {
        change(db, changed).await?;
    }
    if removed.is_empty() {
        return Ok(0);
    }
    let remove = query("DELETE FROM retry_queue WHERE ctid = ANY ($1::text[]::tid[])");
    db.execute(remove.bind(removed)).await.map(signed)
}

async fn change(db: &mut Link, rows: Vec<(String, Columns, &Settlement)>) -> Result<()> {
    let mut columns: (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
        Default::default();
    columns.extend(rows.into_iter().map(|(ctid, state, settlement)| {
        let (lane, token, _, due_at, lapses, refused_by) = state;
        let (progress, payload) = settlement.content();
        (ctid, lane, token, due_at, lapses, refused_by, progress, payload)
    }));
    let (ctids, lanes, tokens, due_ats, lapses, refusers, progress, payloads) = columns;
    let update = query(
        "UPDATE retry_queue q SET lane = s.lane, token = s.token, due_at = s.due_at, lapses = s.lapses, refused_by = s.refused_by,
             progress = coalesce(s.progress, q.progress), payload = coalesce(s.payload, q.payload)
         FROM unnest($1::text[]::tid[], $2::smallint[], $3::bigint[], $4::bigint[], $5::integer[], $6::text[], $7::text[], $8::bytea[])
             AS s (place, lane, token, due_at, lapses, refused_by, progress, payload)
         WHERE q.ctid = place",
    );
    let update = update.bind(ctids).bind(lanes).bind(tokens).bind(due_ats).bind(lapses);
    db.execute(update.bind(refusers).bind(progress).bind(payloads)).await.map(drop)
}
