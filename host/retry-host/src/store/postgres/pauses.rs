//! Pauses in a PostgreSQL database, and the times that they covered.

use super::link::Link;
use super::overview::tally;
use crate::store::database::micros;
use sqlx::{Result, query};

pub(super) async fn set(db: &mut Link, function: &str, is_paused: bool) -> Result<()> {
    let change = query(if is_paused {
        "INSERT INTO retry_pauses VALUES ($1) ON CONFLICT DO NOTHING"
    } else {
        "DELETE FROM retry_pauses WHERE function = $1"
    });
    if db.execute(change.bind(function)).await? == 0 {
        return Ok(());
    }
    if is_paused {
        let begin = query(
            "WITH unended AS (DELETE FROM retry_pause_spans WHERE function = $1 AND ended_at IS NULL)
             INSERT INTO retry_pause_spans (function, began_at) VALUES ($1, extract(epoch FROM clock_timestamp()) * 1e6)",
        );
        return db.execute(begin.bind(function)).await.map(drop);
    }
    let oldest_age = tally(db, function).await?.oldest_age.unwrap_or_default();
    // A pause that an earlier release began has no beginning. `now()` is from before the tally.
    let end = query(
        "WITH outlived AS (
             DELETE FROM retry_pause_spans WHERE function = $1 AND ended_at < extract(epoch FROM now()) * 1e6 - $2
         ), unended AS (DELETE FROM retry_pause_spans WHERE function = $1 AND ended_at IS NULL RETURNING began_at)
         INSERT INTO retry_pause_spans (function, began_at, ended_at)
         SELECT $1, coalesce(min(began_at), 0), extract(epoch FROM clock_timestamp()) * 1e6 FROM unended",
    );
    db.execute(end.bind(function).bind(micros(oldest_age))).await.map(drop)
}
