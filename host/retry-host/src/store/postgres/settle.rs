//! Applies settlements in PostgreSQL.

use super::link::Link;
use crate::store::database::{Columns, signed};
use crate::store::exchange::{Lease, Letter, Settlement};
use crate::store::row::{RowState, Settled, by_precedence};
use sqlx::{FromRow, Result, Row, query};
use std::collections::HashSet;
use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;

/// The rows are locked first and then changed by their `ctid`. A join on `id` would be simpler,
/// but a plan made while the queue was empty would scan a full one for each row.
pub(super) async fn settle<'a>(
    db: &mut Link,
    settlements: &'a [Arc<Settlement>],
    now: i64,
) -> Result<Settled<'a>> {
    let (mut settled, mut settlements) = (Settled::default(), by_precedence(settlements));
    let plain: Vec<Lease> =
        settlements.iter().filter(|one| one.only_removes()).map(|one| one.lease).collect();
    if !plain.is_empty() {
        settled.removed = remove_held(db, &plain).await?;
        if settled.removed == signed(plain.len()) {
            settlements.retain(|one| !one.only_removes());
        }
    }
    if settlements.is_empty() {
        return Ok(settled);
    }
    let ids: Vec<i64> = settlements.iter().map(|row| row.lease.id).collect();
    let lock = query(
        "SELECT lane, token, enqueued_at, due_at, lapses, refused_by, lapsed_token, id, ctid::text
         FROM retry_queue WHERE id = ANY ($1) ORDER BY id FOR UPDATE",
    );
    let rows = db.read(lock.bind(ids), |row| {
        Ok((row.try_get(7)?, (row.try_get(8)?, Columns::from_row(row)?.into())))
    });
    let mut rows: HashMap<i64, (String, RowState)> = rows.await?.into_iter().collect();

    let (mut letters, mut removed, mut changed, mut late) = (vec![], vec![], vec![], vec![]);
    for settlement in settlements {
        let row = match rows.entry(settlement.lease.id) {
            Entry::Occupied(row) if row.get().1.accepts(settlement) => Some(row.remove()),
            _ => None,
        };
        if let Some(success) = &settlement.success
            && !row.as_ref().is_some_and(|(_, state)| state.is_held_by(settlement.lease))
        {
            late.push(((&*success.request_id, settlement.lease.token), settlement, row.is_some()));
        }
        let Some((ctid, state)) = row else { continue };
        letters.extend(settlement.dead_letter.as_ref().map(|letter| (ctid.clone(), letter)));
        match state.after(settlement, now) {
            None => removed.push(ctid),
            Some(state) => changed.push((ctid, state.into(), settlement)),
        }
    }
    if !late.is_empty() {
        let mut taken = take_back(db, late.iter().map(|(letter, ..)| *letter)).await?;
        for ((request_id, token), settlement, had_row) in late {
            settled.note_late(settlement, had_row, taken.remove(&(request_id.to_owned(), token)));
        }
    }
    if !letters.is_empty() {
        copy(db, letters).await?;
    }
    if !changed.is_empty() {
        change(db, changed).await?;
    }
    if !removed.is_empty() {
        let remove = query("DELETE FROM retry_queue WHERE ctid = ANY ($1::text[]::tid[])");
        settled.removed += signed(db.execute(remove.bind(removed)).await?);
    }
    Ok(settled)
}

/// Deletes the rows that these leases still hold, which is all that most settlements do. Many rows
/// are found faster by their few tokens, and a few by their ids.
async fn remove_held(db: &mut Link, leases: &[Lease]) -> Result<i64> {
    const MANY: usize = 64;
    let (ids, tokens): (Vec<i64>, Vec<i64>) =
        leases.iter().map(|lease| (lease.id, lease.token)).unzip();
    let delete = if leases.len() < MANY {
        query("DELETE FROM retry_queue WHERE id = ANY ($1) AND ((id, token) IN (SELECT * FROM unnest($1, $2))) IS TRUE").bind(ids).bind(tokens)
    } else {
        let mut distinct = tokens.clone();
        distinct.dedup();
        query("DELETE FROM retry_queue WHERE token = ANY ($3) AND ((id, token) IN (SELECT * FROM unnest($1, $2))) IS TRUE").bind(ids).bind(tokens).bind(distinct)
    };
    db.execute(delete).await.map(signed)
}

/// Deletes the dead letters with these request ids and lapsed tokens, and returns those that it found.
async fn take_back(
    db: &mut Link,
    letters: impl Iterator<Item = (&str, i64)>,
) -> Result<HashSet<(String, i64)>> {
    let (request_ids, tokens): (Vec<&str>, Vec<i64>) = letters.unzip();
    let delete = query(
        "DELETE FROM retry_dead_letters WHERE request_id = ANY ($1) AND lapsed_token IS NOT NULL
             AND ((request_id, lapsed_token) IN (SELECT * FROM unnest($1, $2::bigint[]))) IS TRUE
         RETURNING request_id, lapsed_token",
    );
    Ok(db.rows(delete.bind(request_ids).bind(tokens)).await?.into_iter().collect())
}

async fn copy(db: &mut Link, letters: Vec<(String, &Letter)>) -> Result<()> {
    let (ctids, details, attempts): (Vec<String>, Vec<&str>, Vec<&str>) = letters
        .into_iter()
        .map(|(ctid, letter)| (ctid, &*letter.details, &*letter.attempts))
        .collect();
    let copy = query(
        "INSERT INTO retry_dead_letters (function, request_id, payload, key, enqueued_at, lapsed_token, details, attempts)
         SELECT function, request_id, payload, key, enqueued_at, lapsed_token, details, attempts
         FROM unnest($1::text[]::tid[], $2::text[], $3::text[]) AS s (place, details, attempts) JOIN retry_queue q ON q.ctid = place",
    );
    db.execute(copy.bind(ctids).bind(details).bind(attempts)).await.map(drop)
}

async fn change(db: &mut Link, rows: Vec<(String, Columns, &Settlement)>) -> Result<()> {
    let mut columns: (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
        Default::default();
    columns.extend(rows.into_iter().map(|(ctid, state, settlement)| {
        let (lane, token, _, due_at, lapses, refused_by, lapsed_token) = state;
        let (progress, payload) = settlement.content();
        (ctid, lane, token, due_at, lapses, refused_by, lapsed_token, progress, payload)
    }));
    let (ctids, lanes, tokens, due_ats, lapses, refusers, late_tokens, progress, payloads) =
        columns;
    let update = query(
        "UPDATE retry_queue q SET lane = s.lane, token = s.token, due_at = s.due_at, lapses = s.lapses, refused_by = s.refused_by,
             lapsed_token = s.lapsed_token, progress = coalesce(s.progress, q.progress), payload = coalesce(s.payload, q.payload)
         FROM unnest($1::text[]::tid[], $2::smallint[], $3::bigint[], $4::bigint[], $5::integer[], $6::text[], $7::bigint[], $8::text[], $9::bytea[])
             AS s (place, lane, token, due_at, lapses, refused_by, lapsed_token, progress, payload)
         WHERE q.ctid = place",
    );
    let update = update.bind(ctids).bind(lanes).bind(tokens).bind(due_ats).bind(lapses);
    db.execute(update.bind(refusers).bind(late_tokens).bind(progress).bind(payloads))
        .await
        .map(drop)
}
