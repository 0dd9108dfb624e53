use crate::class;
use retry_runtime::ErrorClass::{Permanent, Transient};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions};
use sqlx::{ConnectOptions, Executor, SqliteConnection, query_scalar};
use std::time::Duration;
use tempfile::TempDir;

fn options(folder: &TempDir, journal: SqliteJournalMode) -> SqliteConnectOptions {
    let options =
        SqliteConnectOptions::new().filename(folder.path().join("shop.db")).create_if_missing(true);
    options.journal_mode(journal).busy_timeout(Duration::ZERO)
}

async fn two_connections(
    journal: SqliteJournalMode,
) -> (TempDir, SqliteConnection, SqliteConnection) {
    let folder = tempfile::tempdir().unwrap();
    let mut one = options(&folder, journal).connect().await.unwrap();
    let schema = "CREATE TABLE items (id INTEGER PRIMARY KEY, cents INTEGER NOT NULL CHECK (cents > 0), part_of REFERENCES items);
        INSERT INTO items VALUES (1, 5, NULL)";
    one.execute(schema).await.unwrap();
    let other = options(&folder, journal).connect().await.unwrap();
    (folder, one, other)
}

const WRITE: &str = "UPDATE items SET cents = cents + 1";

#[tokio::test]
async fn a_busy_database_is_transient() {
    let (_folder, mut one, mut other) = two_connections(SqliteJournalMode::Delete).await;
    one.execute("BEGIN IMMEDIATE").await.unwrap();
    assert_eq!(class(other.execute(WRITE).await), Transient);

    // A reader holds the commit up.
    other.execute("BEGIN; SELECT * FROM items").await.unwrap();
    one.execute(WRITE).await.unwrap();
    assert_eq!(class(one.execute("COMMIT").await), Transient);
}

#[tokio::test]
async fn a_stale_snapshot_is_transient() {
    let (_folder, mut one, mut other) = two_connections(SqliteJournalMode::Wal).await;
    one.execute("BEGIN; SELECT * FROM items").await.unwrap();
    other.execute(WRITE).await.unwrap();
    let stale = one.execute(WRITE).await;
    assert!(stale.as_ref().is_err_and(|error| error.to_string().contains("(code: 517)")));
    assert_eq!(class(stale), Transient);
}

#[tokio::test]
async fn a_mistake_of_the_programs_is_permanent() {
    let (folder, mut one, _) = two_connections(SqliteJournalMode::Wal).await;
    for statement in [
        "INSERT INTO items VALUES (1, 5, NULL)",
        "INSERT INTO items VALUES (2, NULL, NULL)",
        "INSERT INTO items VALUES (2, -5, NULL)",
        "INSERT INTO items VALUES (2, 5, 9)",
        "SELECT * FROM nothing",
        "SELEKT",
    ] {
        assert_eq!(class(one.execute(statement).await), Permanent, "{statement}");
    }
    assert_eq!(class(one.fetch_one("SELECT 1 WHERE false").await), Permanent);
    assert_eq!(class(query_scalar::<_, i64>("SELECT 'text'").fetch_one(&mut one).await), Permanent);
    let missing = SqliteConnectOptions::new().filename(folder.path().join("no/such.db"));
    assert_eq!(class(missing.connect().await), Permanent);
}

#[tokio::test]
async fn a_full_pool_is_transient_and_a_closed_one_permanent() {
    let folder = tempfile::tempdir().unwrap();
    let pool = SqlitePoolOptions::new().max_connections(1);
    let pool = pool.connect_with(options(&folder, SqliteJournalMode::Wal)).await.unwrap();
    let held = pool.acquire().await.unwrap();
    tokio::time::pause();
    assert_eq!(class(pool.acquire().await), Transient);
    tokio::time::resume();
    drop(held);
    pool.close().await;
    assert_eq!(class(pool.acquire().await), Permanent);
}

#[tokio::test]
async fn a_migration_has_the_class_of_its_statement() {
    let (folder, mut one, mut other) = two_connections(SqliteJournalMode::Wal).await;
    std::fs::write(folder.path().join("1_bad.sql"), "SELEKT").unwrap();
    let migrator = sqlx::migrate::Migrator::new(folder.path()).await.unwrap();
    assert_eq!(class(migrator.run(&mut one).await.map_err(Into::into)), Permanent);
    one.execute("DROP TABLE _sqlx_migrations; BEGIN IMMEDIATE").await.unwrap();
    assert_eq!(class(migrator.run(&mut other).await.map_err(Into::into)), Transient);
}
