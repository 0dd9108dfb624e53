use retry_runtime::{Jitter, RetryContext, classify, exponential_backoff_retry};
use sqlx::{PgPool, PgTransaction, query};

#[exponential_backoff_retry(15, "10ms", "2s", jitter = Jitter::Full, classify = classify::sqlx, context = ctx)]
pub async fn transfer(pool: &PgPool, from: i32, to: i32, cents: i64) -> sqlx::Result<()> {
    let mut transaction = pool.begin_with("BEGIN ISOLATION LEVEL SERIALIZABLE").await?;
    for (account, change) in [(from, -cents), (to, cents)] {
        let update = query("UPDATE accounts SET cents = cents + $1 WHERE id = $2");
        update.bind(change).bind(account).execute(&mut *transaction).await?;
    }
    commit(transaction, ctx).await
}

/// Ends the retries, unless the server answers that it has rolled back.
pub async fn commit(transaction: PgTransaction<'_>, ctx: &RetryContext) -> sqlx::Result<()> {
    /// It acts when it is dropped, because a timeout may cut the commit.
    struct Last(Option<RetryContext>);
    impl Drop for Last {
        fn drop(&mut self) {
            self.0.iter().for_each(RetryContext::no_more_retries);
        }
    }

    let mut last = Last(Some(ctx.clone()));
    let result = transaction.commit().await;
    if let Err(sqlx::Error::Database(error)) = &result
        && matches!(error.code().as_deref(), Some("40001" | "40P01"))
    {
        last.0 = None;
    }
    result
}
