//! A Kafka consumer with exponential backoff and dead letters, against a mock cluster on loopback:
//! `cargo run --example kafka --features kafka`.

use retry_host::{Batch, BoxError, JsonLines, KafkaEvent, KafkaStream, StreamTrigger};
use retry_runtime::{ClassifyExt, exponential_backoff_retry};
use std::time::Duration;
use testkit::kafka::{Cluster, GROUP, TOPIC};

#[exponential_backoff_retry(5, "100ms", "00:15:00", context = ctx, cancel = batch.stopping())]
async fn ship(batch: Batch<KafkaEvent>) -> Result<(), BoxError> {
    for event in batch.events() {
        let text = String::from_utf8_lossy(event.value().unwrap_or_default());
        let quantity: u32 = text.parse().permanent()?;
        if quantity > 10 && ctx.retry_count() < 2 {
            return Err("the warehouse is restocking".into());
        }
        println!("shipped {quantity} after {} retries", ctx.retry_count());
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let cluster = Cluster::start(1);
    for order in ["3", "many", "500"] {
        cluster.push(0, order).await;
    }
    let folder = tempfile::tempdir()?;
    let dead_letters = folder.path().join("dead-letters.jsonl");

    let servers = cluster.mock.bootstrap_servers();
    let orders =
        KafkaStream::new([TOPIC], [("bootstrap.servers", &*servers), ("group.id", GROUP)])?;
    let trigger = StreamTrigger::builder("ship", orders, ship)
        .batch_size(1)
        .on_failure(JsonLines::open(&dead_letters).await?)
        .start()
        .await?;

    while cluster.committed(0) != Some(3) {
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    trigger.shutdown().await?;
    print!("dead letter: {}", std::fs::read_to_string(dead_letters)?);
    Ok(())
}
