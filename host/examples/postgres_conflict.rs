//! Retries a real serialization failure.
//!
//! It needs a Postgres database at `DATABASE_URL`, where it creates one table and drops it again.
//! In this repository, `scripts/with-postgres` starts a server:
//! `scripts/with-postgres cargo run -p retry-host-tests --example postgres_conflict --features postgres`.
//!
//! ```toml
//! [dependencies]
//! anyhow = "1"
//! retry-runtime = { git = "<URL>" }
//! sqlx = { version = "0.9", default-features = false, features = ["postgres", "runtime-tokio"] }
//! tokio = { version = "1", features = ["macros", "rt-multi-thread", "sync"] }
//! ```

use anyhow::Context;
use retry_runtime::{ErrorClass, classify, exponential_backoff_retry};
use sqlx::{PgPool, query, query_scalar};
use tokio::sync::Barrier;

fn class(error: &sqlx::Error) -> ErrorClass {
    let code = error.as_database_error().and_then(sqlx::error::DatabaseError::code);
    code.map_or(ErrorClass::Permanent, |code| classify::sqlstate(&code))
}

// It takes the pool and begins its transaction inside: a failed transaction cannot be used again.
#[exponential_backoff_retry(5, "20ms", "1s", classify = class, context = ctx)]
async fn deposit(pool: &PgPool, amount: i32, both_have_read: &Barrier) -> sqlx::Result<()> {
    if let Some(error) = ctx.previous_error() {
        println!("retrying after: {error}");
    }
    let mut transaction = pool.begin_with("BEGIN ISOLATION LEVEL SERIALIZABLE").await?;
    let balance: i32 =
        query_scalar("SELECT balance FROM example_account").fetch_one(&mut *transaction).await?;
    if ctx.retry_count() == 0 {
        both_have_read.wait().await;
    }
    query("UPDATE example_account SET balance = $1")
        .bind(balance + amount)
        .execute(&mut *transaction)
        .await?;
    transaction.commit().await
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let url = std::env::var("DATABASE_URL").context("set DATABASE_URL to a PostgreSQL database")?;
    let pool = PgPool::connect(&url).await?;
    query("CREATE TABLE example_account AS SELECT 0 AS balance").execute(&pool).await?;

    let both_have_read = Barrier::new(2);
    tokio::try_join!(deposit(&pool, 10, &both_have_read), deposit(&pool, 5, &both_have_read))?;
    let balance: i32 = query_scalar("SELECT balance FROM example_account").fetch_one(&pool).await?;
    println!("the balance is {balance}");
    query("DROP TABLE example_account").execute(&pool).await?;
    Ok(())
}
