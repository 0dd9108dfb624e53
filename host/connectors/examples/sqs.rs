//! An order fails three times on SQS, and moves to the dead-letter queue:
//! `scripts/with-brokers cargo run --manifest-path host/connectors/Cargo.toml --example sqs`.
//!
//! ```toml
//! [dependencies]
//! aws-sdk-sqs = "1"
//! retry-aws = { git = "<URL>" }
//! retry-host = { git = "<URL>", default-features = false, features = ["tracing"] }
//! retry-runtime = { git = "<URL>" }
//! serde = { version = "1", features = ["derive"] }
//! tokio = { version = "1", features = ["macros", "rt-multi-thread", "time"] }
//! ```

use aws_sdk_sqs::config::{BehaviorVersion, Credentials, Region};
use aws_sdk_sqs::types::QueueAttributeName::RedrivePolicy;
use aws_sdk_sqs::{Client, Config};
use retry_aws::SqsQueue;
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
    // This client is for a local server. On AWS, write `Client::new(&aws_config::load_from_env().await)`.
    let config = Config::builder()
        .behavior_version(BehaviorVersion::latest())
        .endpoint_url(std::env::var("AWS_ENDPOINT_URL")?)
        .region(Region::new("us-east-1"))
        .credentials_provider(Credentials::new("dummy", "dummy", None, None, "example"));
    let client = Client::from_conf(config.build());

    let dead_letters = client.create_queue().queue_name("orders-dlq").send().await?.queue_url;
    let redrive = r#"{"deadLetterTargetArn":"arn:aws:sqs:us-east-1:123456789012:orders-dlq","maxReceiveCount":3}"#;
    let orders = client.create_queue().queue_name("orders").attributes(RedrivePolicy, redrive);
    let orders = orders.send().await?.queue_url;
    client.send_message().set_queue_url(orders).message_body(r#"{"id":7}"#).send().await?;

    let trigger = QueueTrigger::builder("ship", SqsQueue::new(client.clone(), "orders"), ship)
        .policy(RetryPolicy::fixed_delay(2, Duration::from_secs(1)))
        .start()
        .await?;

    let request =
        client.receive_message().set_queue_url(dead_letters.clone()).wait_time_seconds(20);
    let message = loop {
        if let Some(message) = request.clone().send().await?.messages.unwrap_or_default().pop() {
            break message;
        }
    };
    println!("poisoned: {}", message.body().unwrap_or_default());
    let delete = client.delete_message().set_queue_url(dead_letters);
    delete.set_receipt_handle(message.receipt_handle).send().await?;
    Ok(trigger.shutdown().await?)
}
