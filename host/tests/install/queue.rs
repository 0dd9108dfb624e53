//! A user's program with `retry-host` on SQLite.

use retry_host::{BoxError, InvocationContext, Invoker, Store};
use retry_runtime::RetryPolicy;
use std::time::Duration;

async fn fail(event: u32, context: InvocationContext) -> Result<(), String> {
    Err(format!("{event} failed after {} retries", context.retry_count()))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt().init();
    let invoker = Invoker::builder("fail", fail)
        .store(Store::sqlite("events.db").await?)
        .policy(RetryPolicy::fixed_delay(2, Duration::from_millis(10)))
        .start()
        .await?;
    invoker.invoke(7).await?;
    invoker.drained().await?;
    assert_eq!(invoker.dead_letters(None, 1).await?[0].error_message(), "7 failed after 2 retries");
    Ok(())
}
