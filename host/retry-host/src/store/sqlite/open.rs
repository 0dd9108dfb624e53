//! Opens a SQLite file, and brings its tables up to date.

use crate::Error;
use crate::store::database::Schema;
use retry_runtime::fixed_delay_retry;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, Result, TransactionBehavior};
use std::path::Path;
use std::time::Duration;

const MIGRATIONS: [&str; Schema::MIGRATIONS] = [
    include_str!("migrations/1_queue.sql"),
    include_str!("migrations/2_workers.sql"),
    include_str!("migrations/3_operations.sql"),
];

// Processes that switch a new file to WAL together get "busy" at once, whatever the busy handler.
#[fixed_delay_retry(-1, "20ms", max_elapsed = "10s", level = "debug", retry_if = |error| error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy))]
pub(super) fn connect(path: &Path) -> Result<Connection> {
    #[allow(unused_mut, reason = "only newer versions of rusqlite need it")]
    let mut connection = Connection::open(path)?;
    // SQLite's own handler sleeps for up to 100 ms, and would rarely find a busy lock free.
    connection.busy_handler(Some(|tries| {
        std::thread::sleep(Duration::from_millis(1));
        tries < 10_000
    }))?;
    keep_statements(&connection)?;
    // On macOS only `fullfsync` makes the disk write its cache out.
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON",
    )?;
    Ok(connection)
}

pub(in crate::store) fn keep_statements(connection: &Connection) -> Result<()> {
    connection.set_prepared_statement_cache_capacity(64);
    // Without this, SQLite would compile a statement again for each new value of a parameter.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true).map(drop)
}

/// Looks at a file, and neither creates nor changes it.
pub(super) fn inspect(path: &Path) -> Result<Schema> {
    if path.try_exists().is_ok_and(|exists| !exists) {
        return Ok(Schema::NONE);
    }
    schema(&Connection::open_with_flags(
        path,
        OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE,
    )?)
}

/// Applies the missing migrations in one transaction.
pub(in crate::store) fn migrate(connection: &mut Connection) -> Result<Schema> {
    let found = schema(connection)?;
    if !found.is_outdated() {
        return Ok(found);
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Another process may have come first.
    let applied = schema(&transaction)?.applied;
    for (number, migration) in (1..).zip(MIGRATIONS).skip(applied) {
        transaction.execute_batch(migration)?;
        if number > 1 {
            transaction.execute("INSERT INTO retry_migrations VALUES (?1)", [number])?;
        }
    }
    transaction.commit()?;
    schema(connection)
}

fn schema(db: &Connection) -> Result<Schema> {
    let has =
        |table: &str| db.prepare("SELECT 1 FROM sqlite_schema WHERE name = ?1")?.exists([table]);
    if !has("retry_schema")? {
        return Ok(Schema::NONE);
    }
    let version = db.query_row("SELECT version FROM retry_schema", [], |row| row.get(0))?;
    if !has("retry_migrations")? {
        return Ok(Schema { version, applied: 1 });
    }
    let last: u16 =
        db.query_row("SELECT max(number) FROM retry_migrations", [], |row| row.get(0))?;
    Ok(Schema { version, applied: last.into() })
}

/// Refuses a SQLite in which two connections that write at once can damage a database in WAL mode.
/// That was mended in 3.51.3, and in 3.44.6 and 3.50.7 for those series.
pub(super) fn check_version(number: i32, version: &str) -> Result<(), Error> {
    if matches!(number, 3_044_006..3_045_000 | 3_050_007..3_051_000 | 3_051_003..) {
        return Ok(());
    }
    Err(Error::setting(format_args!(
        "SQLite {version} has the WAL-reset bug, which can damage the database; update rusqlite to 0.39 or later, or build with LIBSQLITE3_SYS_USE_PKG_CONFIG=1 against SQLite 3.51.3 or later"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_versions_with_the_wal_reset_bug_are_refused() {
        let versions = [3_046_000, 3_050_006, 3_050_007, 3_051_002, 3_051_003, 3_053_000];
        let is_refused = |number| check_version(number, "").is_err();
        assert_eq!(versions.map(is_refused), [true, true, false, true, false, false]);
        let message = check_version(3_046_000, "3.46.0").unwrap_err().to_string();
        assert!(message.contains("SQLite 3.46.0") && message.contains("rusqlite to 0.39"));
    }

    #[test]
    fn every_commit_is_synced_in_full() {
        let connection = connect(Path::new(":memory:")).unwrap();
        let setting = |name| connection.pragma_query_value(None, name, |row| row.get::<_, u8>(0));
        assert_eq!((setting("synchronous"), setting("fullfsync")), (Ok(2), Ok(1)));
    }
}
