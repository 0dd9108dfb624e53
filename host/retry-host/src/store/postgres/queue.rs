//! An exchange with a PostgreSQL database.

use super::claim::claim;
use super::heads::Heads;
use super::link::Link;
use super::relay::Relay;
use super::settle::settle;
use super::{arrivals, processes};
use crate::store::database::{HORIZON, INBOX_ROWS, micros, signed, span, unsigned};
use crate::store::exchange::{Destinations, Exchange, Grant, Lane, REMEMBERED, Reply};
use crate::store::row::{Settled, Situation};
use sqlx::{Result, query};
use std::time::Duration;
use tokio::time::Instant;

pub(super) async fn exchange(
    db: &mut Link,
    exchange: &Exchange,
    heads: &mut Heads,
    may_search: bool,
    mut relay: Option<Relay>,
) -> Result<Reply> {
    let (function, order) = (&*exchange.function, exchange.order.as_ref());
    let is_search_due = order.is_some() && heads.search_in().is_zero();
    let searches = may_search && is_search_due;
    let Outlook { situation, backlog, is_listed, is_paused, has_inbox } =
        outlook(db, exchange, heads, searches, is_search_due).await?;
    let now = situation.now;
    if let Some(order) = order.filter(|_| !is_listed) {
        processes::enlist(db, function, order, now).await?;
    }
    let Settled { removed, records: late_records, too_late } =
        settle(db, &exchange.settlements, now).await?;
    let admissions = exchange.admit(
        unsigned(backlog - removed),
        arrivals::live_keys(db, function, exchange.keys().collect()).await?,
    );
    let events = exchange.admitted(&admissions);
    arrivals::enqueue(db, function, &events, now).await?;
    let (letters, mut records) = exchange.refused(&admissions, situation.destinations);
    records.extend(late_records);
    arrivals::add_letters(db, function, &letters, now).await?;
    arrivals::add_records(db, function, &records, now).await?;
    let head = &mut heads.lanes[Lane::Event as usize];
    let moved = if has_inbox { arrivals::empty_inbox(db, function, head, now).await? } else { 0 };

    let mut grants = Vec::new();
    if let Some(order) = order {
        // A row that this exchange gave back may be due earlier than the place where the claim
        // starts, so the claim may miss it.
        let saw_all = searches && !exchange.releases_rows() && moved < signed(INBOX_ROWS);
        for request in &order.requests {
            let (request, claims) = match (request.lane, relay.take()) {
                (Lane::Event, _) if is_paused => (*request, Vec::new()),
                (_, Some(relay)) => {
                    relay.claim(db, (function, order), request, heads, &situation).await?
                }
                (_, None) => (
                    *request,
                    claim(db, function, order, request, heads, &situation, |_, _| {}).await?,
                ),
            };
            let due = if request.is_met_by(&claims) {
                Some(Duration::ZERO)
            } else {
                (!saw_all).then(|| heads.search_in())
            };
            grants.push(Grant { claims, next_due: due });
        }
    }
    let change = signed(events.len() + records.len()) + moved - removed;
    add_to_backlog(db, function, change);
    let unmet = order.iter().flat_map(|order| &order.requests).zip(&mut grants);
    let unmet: Vec<_> = unmet.filter(|(_, grant)| grant.next_due != Some(Duration::ZERO)).collect();
    let lanes = unmet.iter().map(|(request, _)| request.lane as i16).collect();
    for ((_, grant), due_at) in unmet.into_iter().zip(next_due(db, function, lanes, now).await?) {
        grant.next_due = grant.next_due.into_iter().chain(due_at.map(|at| span(at - now))).min();
    }
    Ok(Reply { admissions, backlog: unsigned(backlog + change), grants, too_late })
}

struct Outlook {
    situation: Situation,
    backlog: i64,
    is_listed: bool,
    is_paused: bool,
    has_inbox: bool,
}

/// Reads what an exchange needs to know first. The inbox gathers dead index entries as the queue
/// does, so it is checked only as often as the search in `heads` is due.
async fn outlook(
    db: &mut Link,
    exchange: &Exchange,
    heads: &mut Heads,
    searches: bool,
    checks_inbox: bool,
) -> Result<Outlook> {
    type Row = (i64, i64, bool, bool, bool, Vec<Option<i64>>, Vec<i64>, bool, bool);
    let look = query(
        "WITH clock AS MATERIALIZED (SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::bigint AS now)
         SELECT now, coalesce((SELECT backlog FROM retry_backlogs WHERE function = $1), 0),
             EXISTS (SELECT FROM retry_workers w WHERE id = $2 AND (SELECT true FROM retry_processes WHERE id = w.process)),
             EXISTS (SELECT FROM retry_pauses WHERE function = $1),
             $4 AND EXISTS (SELECT FROM retry_inbox WHERE function = $1),
             ARRAY(
                 SELECT unnest(coalesce(
                     (SELECT ARRAY[due_at, id] FROM retry_queue q WHERE function = $1 AND q.lane = l.lane AND due_at <= now ORDER BY due_at, id LIMIT 1),
                     '{NULL,NULL}'
                 )) FROM generate_series(0, 2) AS l (lane) WHERE $3
             ),
             ARRAY(SELECT unnest(ARRAY[began_at, ended_at]) FROM retry_pause_spans WHERE function = $1 AND ended_at IS NOT NULL),
             on_success IS TRUE, on_failure IS TRUE
         FROM clock, LATERAL (
             SELECT bool_or(on_success) AS on_success, bool_or(on_failure) AS on_failure FROM retry_worker_settings
             WHERE function = $1 AND (seen_at > now - $5 OR (SELECT true FROM retry_workers WHERE id = worker))
         ) AS destinations",
    );
    let look =
        look.bind(&*exchange.function).bind(exchange.order.as_ref().map(|order| order.worker));
    let started = Instant::now();
    let row: Row = db.row(look.bind(searches).bind(checks_inbox).bind(micros(REMEMBERED))).await?;
    let (now, backlog, is_listed, is_paused, has_inbox, firsts, pauses, on_success, on_failure) =
        row;
    if searches {
        heads.searched(started.elapsed());
    }
    for (lane, first) in firsts.chunks_exact(2).enumerate() {
        heads.set(lane, first[0].zip(first[1]), now);
    }
    let pauses = pauses.chunks_exact(2).map(|pause| (pause[0], pause[1])).collect();
    let situation =
        Situation { now, pauses, destinations: Destinations { on_success, on_failure } };
    Ok(Outlook { situation, backlog, is_listed, is_paused, has_inbox })
}

/// Changes the backlog as the transaction commits. Every producer and worker of a function writes
/// that row, so it must never be locked while the server waits for this process, which may freeze.
pub(super) fn add_to_backlog(db: &mut Link, function: &str, change: i64) {
    if change != 0 {
        at_commit(db, function, change, "UPDATE SET backlog = known.backlog + excluded.backlog");
    }
}

/// The backlog's row also says that the function has had an event.
pub(super) fn make_known(db: &mut Link, function: &str) {
    at_commit(db, function, 0, "NOTHING");
}

/// Such a statement can have no parameters, so the name goes as hex digits.
fn at_commit(db: &mut Link, function: &str, change: i64, on_conflict: &str) {
    let name = hex::encode(function);
    let statement = format!(
        "INSERT INTO retry_backlogs AS known VALUES (convert_from(decode('{name}', 'hex'), 'UTF8'), {change})
         ON CONFLICT (function) DO {on_conflict};"
    );
    db.before_commit.push_str(&statement);
}

/// When each of the lanes has its next row due.
async fn next_due(
    db: &mut Link,
    function: &str,
    lanes: Vec<i16>,
    now: i64,
) -> Result<Vec<Option<i64>>> {
    if lanes.is_empty() {
        return Ok(Vec::new());
    }
    let next = query(
        "SELECT (SELECT due_at FROM retry_queue q WHERE function = $1 AND q.lane = l.lane AND due_at > $3 AND due_at <= $4 ORDER BY due_at LIMIT 1)
         FROM unnest($2::smallint[]) AS l (lane)",
    );
    db.column(next.bind(function).bind(lanes).bind(now).bind(now + micros(HORIZON))).await
}

pub(super) async fn count(db: &mut Link, function: &str, most: [u64; 3]) -> Result<[u64; 3]> {
    let count = query(
        "SELECT (SELECT count(*) FROM (
             SELECT FROM retry_queue WHERE function = $1 AND lane = place - 1
             UNION ALL SELECT FROM retry_inbox WHERE place = 1 AND function = $1 LIMIT most
         ) AS found)
         FROM unnest($2::bigint[]) WITH ORDINALITY AS lanes (most, place)",
    );
    let counts: Vec<i64> = db.column(count.bind(function).bind(most.map(signed))).await?;
    Ok(<[i64; 3]>::try_from(counts).map_err(|_| sqlx::Error::RowNotFound)?.map(unsigned))
}
