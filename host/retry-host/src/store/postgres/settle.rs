//! Applies settlements in PostgreSQL.

use super::link::Link;
use crate::store::database::{micros, refuser, signed};
use crate::store::exchange::{Outcome, Settlement};
use sqlx::{Result, query};
use std::collections::HashMap;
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
        "SELECT id, ctid::text, token FROM retry_queue WHERE id = ANY ($1) ORDER BY id FOR UPDATE",
    );
    let rows: Vec<(i64, String, Option<i64>)> = db.rows(lock.bind(ids)).await?;
    let mut rows: HashMap<i64, (&str, Option<i64>)> =
        rows.iter().map(|(id, ctid, token)| (*id, (&**ctid, *token))).collect();

    let (mut letters, mut removed, mut changed) = (Vec::new(), Vec::new(), Vec::new());
    // The settlements are read from the last to the first, so that a late result wins over an
    // earlier release of the same lease.
    for settlement in settlements.iter().rev() {
        let Some(&(ctid, token)) = rows.get(&settlement.lease.id) else { continue };
        if settlement.applies_to(token) {
            rows.remove(&settlement.lease.id);
            letters.extend(settlement.dead_letter.as_deref().map(|details| (ctid, details)));
            match settlement.outcome {
                Outcome::Remove => removed.push(ctid),
                _ => changed.push((ctid, Change::of(settlement, now))),
            }
        }
    }
    if !letters.is_empty() {
        let (ctids, details): (Vec<&str>, Vec<&str>) = letters.into_iter().rev().unzip();
        let copy = query(
            "INSERT INTO retry_dead_letters (function, request_id, details, payload)
             SELECT function, request_id, details, payload
             FROM unnest($1::text[]::tid[], $2::text[]) AS s (place, details) JOIN retry_queue q ON q.ctid = place",
        );
        db.execute(copy.bind(ctids).bind(details)).await?;
    }
    if !changed.is_empty() {
        change(db, &changed, now).await?;
    }
    if removed.is_empty() {
        return Ok(0);
    }
    let remove = query("DELETE FROM retry_queue WHERE ctid = ANY ($1::text[]::tid[])");
    db.execute(remove.bind(removed)).await.map(signed)
}

/// A row's new values. `None` keeps the old value, with three exceptions. Without a `token`, the
/// token is cleared. Without a `due_at`, the row is due as of its `enqueued_at`. With a `lane`,
/// `refused_by` is cleared.
#[derive(Default)]
struct Change<'a> {
    token: Option<i64>,
    lane: Option<i16>,
    due_at: Option<i64>,
    progress: Option<&'a str>,
    payload: Option<&'a [u8]>,
    lapses: Option<i64>,
    lapsed: bool,
    refuser: Option<String>,
}

impl<'a> Change<'a> {
    fn of(settlement: &'a Settlement, now: i64) -> Self {
        match &settlement.outcome {
            Outcome::Remove => Self::default(),
            Outcome::Next(next) => Self {
                lane: Some(next.lane as i16),
                due_at: Some(now + micros(next.delay)),
                progress: Some(&next.progress),
                payload: next.payload.as_deref(),
                lapses: Some(next.lapses.into()),
                ..Self::default()
            },
            Outcome::Release(release) => Self {
                token: release.charged.then_some(!settlement.lease.token),
                lapsed: release.lapsed,
                ..Self::default()
            },
            Outcome::Unreadable { worker } => {
                Self { due_at: Some(now), refuser: Some(refuser(*worker)), ..Self::default() }
            }
        }
    }
}

async fn change<'a>(db: &mut Link, rows: &'a [(&str, Change<'a>)], now: i64) -> Result<()> {
    fn column<'a, T>(
        rows: &'a [(&str, Change<'a>)],
        value: impl Fn(&'a Change<'a>) -> T,
    ) -> Vec<T> {
        rows.iter().map(|(_, change)| value(change)).collect()
    }
    let update = query(
        "UPDATE retry_queue q SET token = s.token, lane = coalesce(s.lane, q.lane),
             due_at = coalesce(s.due_at, least(enqueued_at, $1)),
             progress = coalesce(s.progress, q.progress), payload = coalesce(s.payload, q.payload),
             lapses = nullif(coalesce(s.lapses, q.lapses, 0) + lapsed::integer, 0),
             refused_by = CASE WHEN s.lane IS NOT NULL THEN NULL WHEN refuser IS NULL THEN refused_by
                 ELSE replace(coalesce(refused_by, ''), refuser, '') || refuser END
         FROM unnest($2::text[]::tid[], $3::bigint[], $4::smallint[], $5::bigint[], $6::text[], $7::bytea[], $8::bigint[], $9::boolean[], $10::text[])
             AS s (place, token, lane, due_at, progress, payload, lapses, lapsed, refuser)
         WHERE q.ctid = place",
    )
    .bind(now)
    .bind(rows.iter().map(|(ctid, _)| *ctid).collect::<Vec<&str>>())
    .bind(column(rows, |row| row.token))
    .bind(column(rows, |row| row.lane))
    .bind(column(rows, |row| row.due_at))
    .bind(column(rows, |row| row.progress))
    .bind(column(rows, |row| row.payload))
    .bind(column(rows, |row| row.lapses))
    .bind(column(rows, |row| row.lapsed))
    .bind(column(rows, |row| row.refuser.as_deref()));
    db.execute(update).await.map(drop)
}
