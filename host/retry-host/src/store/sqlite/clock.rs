//! Rows that lie ahead only because the machine's clock has been set back.

use crate::store::database::waits_for_nothing;
use rusqlite::{Connection, Result, params};
use std::sync::Arc;

macro_rules! stranded {
    () => {
        concat!("SELECT id FROM retry_queue WHERE function = ?1 AND lane IN (0, 1, 2) AND due_at > ?2 AND ", waits_for_nothing!())
    };
}

/// Those of the functions that have any.
pub(super) fn stranded(
    db: &Connection,
    functions: Vec<Arc<str>>,
    now: i64,
) -> Result<Vec<Arc<str>>> {
    let (mut search, mut found) = (db.prepare_cached(stranded!())?, Vec::new());
    for function in functions {
        if search.exists(params![&*function, now])? {
            found.push(function);
        }
    }
    Ok(found)
}

pub(super) fn catch_up(db: &Connection, functions: &[Arc<str>], now: i64) -> Result<u64> {
    let mut update = db.prepare(concat!(
        "UPDATE retry_queue SET due_at = ?2, enqueued_at = min(enqueued_at, ?2) WHERE id IN (",
        stranded!(),
        " LIMIT 4096)"
    ))?;
    functions.iter().map(|function| Ok(update.execute(params![&**function, now])? as u64)).sum()
}
