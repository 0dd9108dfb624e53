use crate::class;
use retry_runtime::ErrorClass::{Permanent, Transient};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, PgConnection, query_scalar};
use std::time::Duration;
use testkit::proxy::Proxy;

/// Makes a database that has these tables.
pub async fn database(schema: &'static str) -> PgConnectOptions {
    let server: PgConnectOptions = std::env::var("DATABASE_URL").unwrap().parse().unwrap();
    let name = format!("sql_{}", fastrand::u64(..));
    server
        .connect()
        .await
        .unwrap()
        .execute(AssertSqlSafe(format!("CREATE DATABASE {name}")))
        .await
        .unwrap();
    let options = server.database(&name);
    options.connect().await.unwrap().execute(schema).await.unwrap();
    options
}

pub fn address(options: &PgConnectOptions) -> String {
    format!("{}:{}", options.get_host(), options.get_port())
}

/// The same database, at the port of this address on loopback.
pub fn through(options: &PgConnectOptions, address: &str) -> PgConnectOptions {
    options.clone().port(address.rsplit(':').next().unwrap().parse().unwrap())
}

async fn shop() -> (PgConnectOptions, PgConnection, PgConnection) {
    let schema = "CREATE TABLE items (id int PRIMARY KEY, cents int NOT NULL CHECK (cents > 0), part_of int REFERENCES items);
        INSERT INTO items VALUES (1, 5, NULL), (2, 5, NULL)";
    let options = database(schema).await;
    let (one, other) = (options.connect().await.unwrap(), options.connect().await.unwrap());
    (options, one, other)
}

const FIRST: &str = "UPDATE items SET cents = cents + 1 WHERE id = 1";
const SECOND: &str = "UPDATE items SET cents = cents + 1 WHERE id = 2";

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_deadlock_and_a_lock_that_is_held_are_transient() {
    let (_, mut one, mut other) = shop().await;
    for (connection, update) in [(&mut one, FIRST), (&mut other, SECOND)] {
        connection.execute("BEGIN; SET deadlock_timeout = '10ms'").await.unwrap();
        connection.execute(update).await.unwrap();
    }
    let (first, second) = tokio::join!(one.execute(SECOND), other.execute(FIRST));
    assert_eq!(class(first.and(second)), Transient);

    one.execute("ROLLBACK; BEGIN").await.unwrap();
    other.execute("ROLLBACK").await.unwrap();
    one.execute(FIRST).await.unwrap();
    assert_eq!(class(other.execute("SELECT FROM items FOR UPDATE NOWAIT").await), Transient);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_serialization_failure_is_transient_in_a_statement_and_in_the_commit() {
    const READ: &str = "BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT sum(cents) FROM items";
    let (_, mut one, mut other) = shop().await;
    one.execute(READ).await.unwrap();
    other.execute(FIRST).await.unwrap();
    assert_eq!(class(one.execute(FIRST).await), Transient);
    one.execute("ROLLBACK").await.unwrap();

    for (connection, update) in [(&mut one, FIRST), (&mut other, SECOND)] {
        connection.execute(READ).await.unwrap();
        connection.execute(update).await.unwrap();
    }
    one.execute("COMMIT").await.unwrap();
    assert_eq!(class(other.execute("COMMIT").await), Transient);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_mistake_of_the_programs_is_permanent() {
    let (options, mut one, _) = shop().await;
    for statement in [
        "INSERT INTO items VALUES (1, 5, NULL)",
        "INSERT INTO items VALUES (3, NULL, NULL)",
        "INSERT INTO items VALUES (3, -5, NULL)",
        "INSERT INTO items VALUES (3, 5, 9)",
        "SELECT * FROM nothing",
        "SELEKT",
        // A message of the program's own may look like another database's.
        "DO $$ BEGIN RAISE '1213 (40001): Deadlock found'; END $$",
        "DO $$ BEGIN RAISE '(code: 5) database is locked' USING ERRCODE = '00005'; END $$",
    ] {
        assert_eq!(class(one.execute(statement).await), Permanent, "{statement}");
    }
    // Too few parameters are a protocol violation, as PgBouncer's errors are.
    assert_eq!(class(sqlx::query("SELECT $1::int").execute(&mut one).await), Permanent);
    assert_eq!(class(options.clone().database("missing").connect().await), Permanent);
    assert_eq!(class(options.username("guarded").password("wrong").connect().await), Permanent);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_lost_connection_is_transient() {
    let (options, mut one, mut other) = shop().await;
    assert_eq!(
        class(one.execute("SELECT pg_terminate_backend(pg_backend_pid())").await),
        Transient
    );
    assert_eq!(class(one.execute(FIRST).await), Transient);

    let mut idle = options.connect().await.unwrap();
    idle.execute(
        "SET application_name = idler; SET idle_in_transaction_session_timeout = 1; BEGIN",
    )
    .await
    .unwrap();
    while other
        .fetch_optional("SELECT FROM pg_stat_activity WHERE application_name = 'idler'")
        .await
        .unwrap()
        .is_some()
    {}
    assert_eq!(class(idle.execute(FIRST).await), Transient);

    let proxy = Proxy::to(&address(&options)).await.unwrap();
    let options = through(&options, &proxy.address);
    let mut cut = options.connect().await.unwrap();
    other.execute("BEGIN; LOCK items").await.unwrap();
    let (blocked, ()) = tokio::join!(biased; cut.execute(FIRST), async { proxy.go_down() });
    assert_eq!(class(blocked), Transient);
    assert_eq!(class(options.connect().await), Transient);
    assert_eq!(class(options.socket("/no/such/folder").connect().await), Transient);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_connection_that_pgbouncer_has_lost_is_transient() {
    let (options, mut direct, _) = shop().await;
    let mut pooled = through(&options, &std::env::var("POOLER_ADDRESS").unwrap())
        .extra_float_digits(None)
        .connect()
        .await
        .unwrap();
    pooled.execute("BEGIN").await.unwrap();
    let pid: i32 = query_scalar("SELECT pg_backend_pid()")
        .persistent(false)
        .fetch_one(&mut pooled)
        .await
        .unwrap();
    sqlx::query("SELECT pg_terminate_backend($1, 9000)")
        .bind(pid)
        .execute(&mut direct)
        .await
        .unwrap();
    // First comes the server's own error, then PgBouncer's, and then the end of the connection.
    for _ in 0..3 {
        assert_eq!(class(pooled.execute(FIRST).await), Transient);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_full_pool_and_a_full_server_are_transient() {
    let (options, mut one, _) = shop().await;
    let pool = PgPoolOptions::new().max_connections(1).acquire_timeout(Duration::from_secs(60));
    let pool = pool.connect_with(options.clone()).await.unwrap();
    let _held = pool.acquire().await.unwrap();
    tokio::time::pause();
    assert_eq!(class(pool.acquire().await), Transient);
    tokio::time::resume();

    let role = options.get_database().unwrap();
    one.execute(AssertSqlSafe(format!("CREATE ROLE {role} LOGIN CONNECTION LIMIT 0")))
        .await
        .unwrap();
    assert_eq!(class(options.clone().username(role).connect().await), Transient);
}
