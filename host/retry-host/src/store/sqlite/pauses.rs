//! Pauses in a SQLite database, and the times that they covered.

use super::overview::tally;
use crate::store::database::micros;
use rusqlite::{Connection, Result, params};

pub(super) fn set(db: &Connection, function: &str, is_paused: bool, now: i64) -> Result<()> {
    if is_paused {
        if db.execute("INSERT OR IGNORE INTO retry_pauses VALUES (?1)", [function])? > 0 {
            db.execute(
                "DELETE FROM retry_pause_spans WHERE function = ?1 AND ended_at IS NULL",
                [function],
            )?;
            db.execute(
                "INSERT INTO retry_pause_spans (function, began_at) VALUES (?1, ?2)",
                params![function, now],
            )?;
        }
    } else if db.execute("DELETE FROM retry_pauses WHERE function = ?1", [function])? > 0 {
        let end =
            "UPDATE retry_pause_spans SET ended_at = ?2 WHERE function = ?1 AND ended_at IS NULL";
        if db.execute(end, params![function, now])? == 0 {
            // An earlier release began it, and did not note when.
            db.execute("INSERT INTO retry_pause_spans VALUES (?1, 0, ?2)", params![function, now])?;
        }
        let oldest = now - micros(tally(db, function, now)?.oldest_age.unwrap_or_default());
        db.execute(
            "DELETE FROM retry_pause_spans WHERE function = ?1 AND ended_at < ?2",
            params![function, oldest],
        )?;
    }
    Ok(())
}

pub(super) fn spans(db: &Connection, function: &str) -> Result<Vec<(i64, i64)>> {
    db.prepare_cached("SELECT began_at, ended_at FROM retry_pause_spans WHERE function = ?1 AND ended_at IS NOT NULL")?
        .query_map([function], |row| row.try_into())?
        .collect()
}
