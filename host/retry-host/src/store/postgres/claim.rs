//! Claims rows in PostgreSQL.
//!
//! One statement locks and reads the rows, and a second marks them as held. A single one would have
//! to join the two steps, and could send no row until it had changed them all.

use super::heads::Heads;
use super::link::Link;
use crate::store::database::{Columns, micros, refuser, signed, unsigned};
use crate::store::exchange::{Claim, LEFT_TO_OTHERS, Lease, Order, Request, up_to_bytes};
use crate::store::row::{RowState, Situation};
use sqlx::postgres::PgRow;
use sqlx::{FromRow, Result, Row, query};

/// The rows' columns, with only those payloads and progress that have up to `$1` bytes together.
macro_rules! select {
    ($rest:literal) => {
        concat!(
            "SELECT lane, token, enqueued_at, due_at, lapses, refused_by, lapsed_token, id, request_id,
                 CASE WHEN bytes <= $1 THEN payload END, CASE WHEN bytes <= $1 THEN progress END, bytes, ctid::text
             FROM retry_queue q, LATERAL (SELECT octet_length(payload)::bigint + octet_length(progress) AS bytes) AS size ",
            $rest
        )
    };
}

/// `locked` gets the claims and the new heads while the server is still marking the rows.
pub(super) async fn claim(
    db: &mut Link,
    function: &str,
    order: &Order,
    request: &Request,
    heads: &mut Heads,
    situation: &Situation,
    locked: impl FnOnce(&[Claim], Heads),
) -> Result<Vec<Claim>> {
    let (now, (first_due, first_id)) = (situation.now, heads.lanes[request.lane as usize]);
    // A row that has no more than this cannot take the answer past the request's bytes.
    let share = request.bytes / request.rows.max(1);
    let lock = query(select!(
        "WHERE function = $2 AND lane = $3 AND (due_at, id) >= ($4, $5) AND due_at >= $4 AND due_at <= $6
             AND (token IS NULL OR (SELECT true FROM retry_processes WHERE id = q.token >> 24) IS NULL)
             AND (refused_by IS NULL OR due_at <= $7 OR strpos(refused_by, $8) = 0)
         ORDER BY due_at, id LIMIT $9 FOR NO KEY UPDATE OF q SKIP LOCKED"
    ));
    let lock = lock.bind(signed(share)).bind(function).bind(request.lane as i16);
    let lock = lock.bind(first_due).bind(first_id).bind(now).bind(now - micros(LEFT_TO_OTHERS));
    let mut rows = db.fetch(lock.bind(refuser(order.worker)).bind(signed(request.rows))).await?;

    let size = |row: &PgRow| {
        Ok((row.try_get(12)?, usize::try_from(unsigned(row.try_get(11)?)).unwrap_or(usize::MAX)))
    };
    let sizes = rows.iter().map(size).collect::<Result<Vec<(String, usize)>>>()?;
    let (ctids, sizes): (Vec<String>, Vec<usize>) =
        up_to_bytes(request.bytes, sizes.into_iter(), |(_, bytes)| *bytes).unzip();
    rows.truncate(ctids.len());
    if sizes.iter().any(|bytes| *bytes > share) {
        rows = db
            .fetch(
                query(select!("WHERE ctid = ANY ($2::text[]::tid[])")).bind(i64::MAX).bind(&ctids),
            )
            .await?;
    }

    let hold = query(
        "UPDATE retry_queue SET token = $2, due_at = $3, lapsed_token = CASE WHEN token IS NOT NULL OR lane > 0 THEN lapsed_token END
         WHERE ctid = ANY ($1::text[]::tid[])",
    );
    let hold = hold.bind(&ctids).bind(order.token).bind(now + micros(request.lease));
    let hold = async { if ctids.is_empty() { Ok(0) } else { db.execute(hold).await } };
    let read = |row: PgRow| {
        let state = RowState::from(Columns::from_row(&row)?);
        let lease = Lease { id: row.try_get(7)?, token: order.token };
        let content = (row.try_get(8)?, row.try_get(9)?, row.try_get(10)?);
        Ok(((state.due_at, lease.id), state.claim(lease, content, situation)))
    };
    let decode = async {
        let mut rows = rows.into_iter().map(read).collect::<Result<Vec<_>>>()?;
        rows.sort_unstable_by_key(|(place, _)| *place);
        let last = rows.last().map(|(place, _)| *place);
        let claims: Vec<Claim> = rows.into_iter().map(|(_, claim)| claim).collect();
        heads.set(request.lane as usize, last.filter(|_| request.is_met_by(&claims)), now);
        locked(&claims, *heads);
        Ok(claims)
    };
    // The rows are decoded while the server works.
    let (marked, claims) = tokio::join!(hold, decode);
    marked.and(claims)
}
