//! An order fails three times on Azure Queue Storage, and moves to the poison queue:
//! `scripts/with-brokers cargo run --manifest-path host/connectors/Cargo.toml --example storage_queue`.
//!
//! ```toml
//! [dependencies]
//! azure_storage_queue = "1.1"
//! retry-azure = { git = "<URL>" }
//! retry-host = { git = "<URL>", default-features = false, features = ["tracing"] }
//! retry-runtime = { git = "<URL>" }
//! serde = { version = "1", features = ["derive"] }
//! tokio = { version = "1", features = ["macros", "rt-multi-thread", "time"] }
//! ```

use azure_storage_queue::models::QueueMessage;
use retry_azure::StorageQueue;
use retry_host::{BoxError, InvocationContext, QueueTrigger};
use retry_runtime::RetryPolicy;
use std::time::Duration;

#[derive(serde::Deserialize)]
struct Order {
    id: u32,
}

async fn ship(order: Order, context: InvocationContext) -> Result<(), BoxError> {
    println!("order {}, attempt {}", order.id, context.retry_count() + 1);
    Err("the warehouse is closed".into())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let connection = std::env::var("AZURE_STORAGE_CONNECTION_STRING")?;
    let source = StorageQueue::from_connection_string(&connection, "orders")?;
    source.client().create(None).await?;
    let order = QueueMessage { message_text: Some(r#"{"id":7}"#.to_owned()) };
    source.client().send_message(order.try_into()?, None).await?;

    let trigger = QueueTrigger::builder("ship", source, ship)
        .policy(RetryPolicy::fixed_delay(2, Duration::from_secs(1)))
        .start()
        .await?;

    let poison = StorageQueue::from_connection_string(&connection, "orders-poison")?;
    let message = loop {
        let messages = poison.client().receive_messages(None).await?.into_model()?.items;
        match messages.unwrap_or_default().pop() {
            Some(message) => break message,
            None => tokio::time::sleep(Duration::from_millis(200)).await,
        }
    };
    println!("poisoned: {}", message.message_text.unwrap_or_default());
    let (id, receipt) = message.message_id.zip(message.pop_receipt).ok_or("no receipt")?;
    poison.client().delete_message(&id, &receipt, None).await?;
    Ok(trigger.shutdown().await?)
}
