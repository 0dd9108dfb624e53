//! The store in PostgreSQL.

use super::database::{check_version, failed, micros, signed, span, unsigned};
use super::{Answer, Backend, Claim, Exchange, Offer, Reply, Settlement, StoredLetter, Want};
use crate::Error;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{Executor, PgConnection, PgPool, Result, query, query_as, query_scalar};
use std::sync::Arc;
use std::time::Duration;

/// A queue's size changes faster than its statistics, and a plan made for an empty one would scan
/// a full one. The timeout frees the locks of a worker that froze. `SET LOCAL` works through poolers.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_sort = off;
    SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL jit = off;
    SET LOCAL idle_in_transaction_session_timeout = '10s'";

/// A connection to a server that vanished would otherwise hang for many minutes.
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Postgres {
    name: String,
    pool: PgPool,
}

impl Postgres {
    pub(super) async fn connect(url: &str) -> Result<Self, Error> {
        let refuse = |cause: &dyn std::fmt::Display| {
            Error::setting(format_args!(
                "the PostgreSQL URL is not valid: {cause}; write it as in postgres://user:password@host/database"
            ))
        };
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(refuse(&"it has another scheme"));
        }
        let options: PgConnectOptions = url.parse().map_err(|error| refuse(&error))?;
        let database = options.get_database().unwrap_or(options.get_username());
        let name = format!(
            "the PostgreSQL database {database} at {}:{}",
            options.get_host(),
            options.get_port()
        );
        // On a connection of its own: a pool would hide the cause of a refusal behind its timeout.
        let version = answer(&name, prepare(&options)).await?;
        check_version(&name, version)?;
        let pool =
            PgPoolOptions::new().acquire_timeout(Duration::from_secs(5)).connect_lazy_with(options);
        Ok(Self { name, pool })
    }

    async fn run(&self, exchange: &Exchange) -> Result<Reply> {
        let mut db = self.pool.begin_with(BEGIN).await?;
        let function = &exchange.function;
        let (now, before) = time_and_backlog(&mut db, function).await?;
        let removed = settle(&mut db, &exchange.settlements, now).await?;
        let accepted = exchange.accepted(unsigned(before - removed));
        let events = accepted.iter().map(|arrival| (&*arrival.request_id, &*arrival.payload));
        enqueue(&mut db, function, events.collect(), now).await?;
        let mut offers = Vec::new();
        for want in &exchange.wants {
            offers.push(offer(&mut db, exchange, want, now).await?);
        }
        let change = signed(accepted.len()) - removed;
        add_to_backlog(&mut db, function, change).await?;
        db.commit().await?;
        Ok(Reply { accepted: accepted.len(), backlog: unsigned(before + change), offers })
    }
}

fn answer<'a, T>(
    name: &'a str,
    work: impl Future<Output = Result<T>> + Send + 'a,
) -> Answer<'a, T> {
    Box::pin(async move {
        let result = tokio::time::timeout(PATIENCE, work)
            .await
            .map_err(|_| failed(name, format_args!("no answer in {PATIENCE:?}")))?;
        result.map_err(|error| failed(name, error))
    })
}

/// Creates the tables if they are missing, and returns their version.
async fn prepare(options: &PgConnectOptions) -> Result<i64> {
    let mut db = sqlx::ConnectOptions::connect(options).await?;
    db.execute("BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(hashtext('retry_schema'))").await?;
    let exists = "SELECT EXISTS (SELECT FROM pg_tables WHERE tablename = 'retry_schema' AND schemaname = current_schema())";
    if !query_scalar::<_, bool>(exists).fetch_one(&mut db).await? {
        db.execute(include_str!("migrations/1_queue.sql")).await?;
    }
    let version = query_scalar("SELECT version FROM retry_schema").fetch_one(&mut db).await?;
    db.execute("COMMIT").await?;
    sqlx::Connection::close(db).await?;
    Ok(version)
}

async fn time_and_backlog(db: &mut PgConnection, function: &str) -> Result<(i64, i64)> {
    query_as(
        "SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::bigint,
                coalesce((SELECT backlog FROM retry_backlogs WHERE function = $1), 0)",
    )
    .bind(function)
    .fetch_one(db)
    .await
}

async fn enqueue(
    db: &mut PgConnection,
    function: &str,
    (ids, payloads): (Vec<&str>, Vec<&[u8]>),
    now: i64,
) -> Result<()> {
    if !ids.is_empty() {
        let insert = query(
            "INSERT INTO retry_queue (function, enqueued_at, due_at, request_id, payload)
             SELECT $1, $2, $2, * FROM unnest($3::text[], $4::bytea[])",
        );
        insert.bind(function).bind(now).bind(ids).bind(payloads).execute(db).await?;
    }
    Ok(())
}

/// Every worker of a function writes this row, so it comes last: its lock lasts only for the commit.
async fn add_to_backlog(db: &mut PgConnection, function: &str, change: i64) -> Result<()> {
    if change != 0 {
        let add = query(
            "INSERT INTO retry_backlogs AS old VALUES ($1, $2) ON CONFLICT (function) DO UPDATE SET backlog = old.backlog + $2",
        );
        add.bind(function).bind(change).execute(db).await?;
    }
    Ok(())
}

/// Returns the number of rows removed.
async fn settle(db: &mut PgConnection, settlements: &[Settlement], now: i64) -> Result<i64> {
    fn column<'a, T>(settlements: &'a [Settlement], value: impl Fn(&'a Settlement) -> T) -> Vec<T> {
        settlements.iter().map(value).collect()
    }
    if settlements.is_empty() {
        return Ok(0);
    }
    query_scalar(
        "WITH held AS (
             SELECT s.*, q.function, q.request_id, q.payload AS event
             FROM unnest($1::bigint[], $2::bigint[], $3::text[], $4::smallint[], $5::bigint[], $6::text[], $7::bytea[])
                 AS s (id, token, details, lane, due_at, progress, payload)
             JOIN retry_queue q USING (id, token) FOR UPDATE OF q
         ), dead AS (
             INSERT INTO retry_dead_letters (function, request_id, details, payload)
             SELECT function, request_id, details, event FROM held WHERE details IS NOT NULL
         ), moved AS (
             UPDATE retry_queue q SET token = NULL, lane = held.lane, due_at = held.due_at,
                 progress = held.progress, payload = coalesce(held.payload, q.payload)
             FROM held WHERE q.id = held.id AND held.lane IS NOT NULL
         ), removed AS (
             DELETE FROM retry_queue WHERE id = ANY (ARRAY(SELECT id FROM held WHERE lane IS NULL)) RETURNING 1
         )
         SELECT count(*) FROM removed",
    )
    .bind(column(settlements, |row| row.id))
    .bind(column(settlements, |row| row.token))
    .bind(column(settlements, |row| row.dead_letter.as_deref()))
    .bind(column(settlements, |row| Some(row.next.as_ref()?.lane as i16)))
    .bind(column(settlements, |row| Some(now + micros(row.next.as_ref()?.delay))))
    .bind(column(settlements, |row| Some(&*row.next.as_ref()?.progress)))
    .bind(column(settlements, |row| row.next.as_ref()?.payload.as_deref()))
    .fetch_one(db)
    .await
}

async fn offer(
    db: &mut PgConnection,
    Exchange { function, token, .. }: &Exchange,
    want: &Want,
    now: i64,
) -> Result<Offer> {
    type Row = (i64, i64, String, Vec<u8>, String, i64, bool);
    let claim = query_as(
        "WITH due AS MATERIALIZED (
             SELECT id, due_at, token IS NOT NULL AS lapsed FROM retry_queue
             WHERE function = $1 AND lane = $2 AND due_at <= $3 ORDER BY due_at, id LIMIT $4 FOR UPDATE SKIP LOCKED
         )
         UPDATE retry_queue q SET token = $5, due_at = $6 FROM due WHERE q.id = due.id
         RETURNING due.due_at, q.id, request_id, payload, progress, enqueued_at, lapsed",
    );
    let claim = claim.bind(function).bind(want.lane as i16).bind(now).bind(signed(want.most));
    let mut rows: Vec<Row> =
        claim.bind(token).bind(now + micros(want.lease)).fetch_all(&mut *db).await?;
    rows.sort_unstable();
    let claims =
        rows.into_iter().map(|(_, id, request_id, payload, progress, enqueued_at, lapsed)| Claim {
            id,
            token: *token,
            request_id,
            payload,
            progress,
            age: span(now - enqueued_at),
            lapsed,
        });
    let next_due = query_scalar(
        "SELECT due_at FROM retry_queue WHERE function = $1 AND lane = $2 ORDER BY due_at LIMIT 1",
    );
    let next_due: Option<i64> =
        next_due.bind(function).bind(want.lane as i16).fetch_optional(db).await?;
    Ok(Offer { claims: claims.collect(), next_due: next_due.map(|at| span(at - now)) })
}

impl Backend for Postgres {
    fn name(&self) -> &str {
        &self.name
    }

    fn exchange(&self, exchange: Arc<Exchange>) -> Answer<'_, Reply> {
        answer(&self.name, async move { self.run(&exchange).await })
    }

    fn dead_letters<'a>(
        &'a self,
        function: &'a str,
        after: i64,
        most: u32,
    ) -> Answer<'a, Vec<StoredLetter>> {
        answer(&self.name, async move {
            let page = query_as(
                "SELECT id, request_id, payload, details FROM retry_dead_letters WHERE function = $1 AND id > $2 ORDER BY id LIMIT $3",
            );
            let rows =
                page.bind(function).bind(after).bind(i64::from(most)).fetch_all(&self.pool).await?;
            Ok(rows
                .into_iter()
                .map(|(id, request_id, payload, details)| StoredLetter {
                    id,
                    request_id,
                    payload,
                    details,
                })
                .collect())
        })
    }

    fn remove_dead_letter<'a>(
        &'a self,
        function: &'a str,
        request_id: &'a str,
        redrive: bool,
    ) -> Answer<'a, bool> {
        answer(&self.name, async move {
            let mut db = self.pool.begin_with(BEGIN).await?;
            let delete = query_scalar(
                "DELETE FROM retry_dead_letters WHERE function = $1 AND request_id = $2 RETURNING payload",
            );
            let payload: Option<Vec<u8>> =
                delete.bind(function).bind(request_id).fetch_optional(&mut *db).await?;
            if let (Some(payload), true) = (&payload, redrive) {
                let (now, _) = time_and_backlog(&mut db, function).await?;
                enqueue(&mut db, function, (vec![request_id], vec![payload]), now).await?;
                add_to_backlog(&mut db, function, 1).await?;
            }
            db.commit().await?;
            Ok(payload.is_some())
        })
    }

    fn timer_status<'a>(&'a self, timer: &'a str) -> Answer<'a, Option<String>> {
        answer(
            &self.name,
            query_scalar("SELECT status FROM retry_timers WHERE timer = $1")
                .bind(timer)
                .fetch_optional(&self.pool),
        )
    }

    fn set_timer_status<'a>(&'a self, timer: &'a str, status: String) -> Answer<'a, ()> {
        let write = query(
            "INSERT INTO retry_timers VALUES ($1, $2) ON CONFLICT (timer) DO UPDATE SET status = $2",
        );
        answer(&self.name, async move {
            write.bind(timer).bind(status).execute(&self.pool).await.map(drop)
        })
    }
}
