//! Retries a real serialization failure:
//! `scripts/with-postgres cargo run --example postgres_conflict --features postgres`.

use retry_runtime::{ErrorClass, classify, exponential_backoff_retry};
use sqlx::{PgPool, query, query_scalar};
use testkit::database::Database;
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
        query_scalar("SELECT balance FROM account").fetch_one(&mut *transaction).await?;
    if ctx.retry_count() == 0 {
        both_have_read.wait().await;
    }
    query("UPDATE account SET balance = $1")
        .bind(balance + amount)
        .execute(&mut *transaction)
        .await?;
    transaction.commit().await
}

#[tokio::main]
async fn main() -> sqlx::Result<()> {
    let pool = PgPool::connect(&Database::postgres().await.location).await?;
    query("CREATE TABLE account AS SELECT 0 AS balance").execute(&pool).await?;

    let both_have_read = Barrier::new(2);
    tokio::try_join!(deposit(&pool, 10, &both_have_read), deposit(&pool, 5, &both_have_read))?;
    let balance: i32 = query_scalar("SELECT balance FROM account").fetch_one(&pool).await?;
    println!("the balance is {balance}");
    Ok(())
}
