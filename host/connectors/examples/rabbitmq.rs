//! An order fails three times on RabbitMQ, and moves to the poison queue:
//! `scripts/with-brokers cargo run --manifest-path host/connectors/Cargo.toml --example rabbitmq`.
//!
//! ```toml
//! [dependencies]
//! lapin = "4"
//! retry-rabbitmq = { git = "<URL>" }
//! retry-host = { git = "<URL>", default-features = false, features = ["tracing"] }
//! retry-runtime = { git = "<URL>" }
//! serde = { version = "1", features = ["derive"] }
//! tokio = { version = "1", features = ["macros", "rt-multi-thread", "time"] }
//! ```

use lapin::options::{BasicGetOptions, BasicPublishOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Connection, ConnectionProperties};
use retry_host::{BoxError, InvocationContext, QueueTrigger};
use retry_rabbitmq::RabbitQueue;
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
    let url = std::env::var("AMQP_URL")?;
    let connection = Connection::connect(&url, ConnectionProperties::default()).await?;
    let channel = connection.create_channel().await?;
    let mut quorum = FieldTable::default();
    quorum.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
    channel.queue_declare("orders".into(), QueueDeclareOptions::durable(), quorum).await?;
    let (options, properties) = (BasicPublishOptions::default(), BasicProperties::default());
    channel.basic_publish("".into(), "orders".into(), options, br#"{"id":7}"#, properties).await?;

    let trigger = QueueTrigger::builder("ship", RabbitQueue::from_url(&url, "orders")?, ship)
        .policy(RetryPolicy::fixed_delay(2, Duration::from_secs(1)))
        .start()
        .await?;

    let message = loop {
        match channel.basic_get("orders-poison".into(), BasicGetOptions { no_ack: true }).await? {
            Some(message) => break message,
            None => tokio::time::sleep(Duration::from_millis(200)).await,
        }
    };
    println!("poisoned: {}", String::from_utf8_lossy(&message.data));
    Ok(trigger.shutdown().await?)
}
