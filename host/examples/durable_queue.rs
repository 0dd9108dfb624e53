//! A queue on SQLite that can be killed at any moment and started again.
//!
//! ```text
//! cargo run -p retry-host-tests --example durable_queue -- events.db 20   # queues 20 events; press Ctrl-C
//! cargo run -p retry-host-tests --example durable_queue -- events.db      # finishes them, and shows the dead letters
//! ```
//!
//! ```toml
//! [dependencies]
//! retry-host = { git = "<URL>" }
//! retry-runtime = { git = "<URL>" }
//! tokio = { version = "1", features = ["macros", "rt-multi-thread", "time"] }
//! ```

use retry_host::{BoxError, InvocationContext, Invoker, Store};
use retry_runtime::RetryPolicy;
use std::time::Duration;

async fn resize(image: u32, context: InvocationContext) -> Result<(), BoxError> {
    tokio::time::sleep(Duration::from_millis(200)).await;
    if image.is_multiple_of(7) {
        return Err(format!("image {image} is damaged").into());
    }
    println!("resized image {image} after {} retries", context.retry_count());
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let mut arguments = std::env::args().skip(1);
    let path =
        arguments.next().ok_or("give the database's path, and a number of events to queue")?;
    let events: u32 = arguments.next().map_or(Ok(0), |count| count.parse())?;

    let invoker = Invoker::builder("resize", resize)
        .store(Store::sqlite(path).await?)
        .policy(RetryPolicy::fixed_delay(2, Duration::from_millis(300)))
        .concurrency(2)
        .timeout(Duration::from_secs(1))
        .start()
        .await?;
    for image in 1..=events {
        invoker.invoke(image).await?;
    }
    println!("queued {events} events");
    invoker.drained().await?;

    for letter in invoker.dead_letters(None, 100).await? {
        println!("dead letter {}: {}", letter.request_id(), letter.error_message());
    }
    invoker.shutdown().await?;
    Ok(())
}
