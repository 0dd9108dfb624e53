//! A Kafka consumer with exponential backoff and dead letters, against a mock cluster on loopback:
//! `cargo run -p retry-host-tests --example kafka --features kafka`.
//!
//! ```toml
//! [dependencies]
//! rdkafka = "0.40"
//! retry-host = { git = "<URL>", features = ["kafka"] }
//! retry-runtime = { git = "<URL>" }
//! tempfile = "3"
//! tokio = { version = "1", features = ["macros", "rt-multi-thread", "time"] }
//! ```

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use retry_host::{Batch, BoxError, JsonLines, KafkaEvent, KafkaStream, StreamTrigger};
use retry_runtime::{ClassifyExt, exponential_backoff_retry};
use std::time::Duration;

const TOPIC: &str = "orders";
const GROUP: &str = "shipping";
const TIMEOUT: Duration = Duration::from_secs(60);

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
    let cluster = MockCluster::new(1)?;
    cluster.create_topic(TOPIC, 1, 1)?;
    let servers = cluster.bootstrap_servers();
    produce(&servers, &["3", "many", "500"]).await?;

    let folder = tempfile::tempdir()?;
    let dead_letters = folder.path().join("dead-letters.jsonl");

    let orders =
        KafkaStream::new([TOPIC], [("bootstrap.servers", &*servers), ("group.id", GROUP)])?;
    let trigger = StreamTrigger::builder("ship", orders, ship)
        .batch_size(1)
        .on_failure(JsonLines::open(&dead_letters).await?)
        .start()
        .await?;

    // A service would wait for `tokio::signal::ctrl_c()` here.
    wait_for_checkpoint(&servers, 3).await?;
    trigger.shutdown().await?;
    print!("dead letter: {}", std::fs::read_to_string(dead_letters)?);
    Ok(())
}

async fn produce(servers: &str, orders: &[&str]) -> Result<(), BoxError> {
    let producer: FutureProducer =
        ClientConfig::new().set("bootstrap.servers", servers).create()?;
    for &order in orders {
        let record = FutureRecord::<(), str>::to(TOPIC).payload(order);
        producer.send(record, TIMEOUT).await.map_err(|(error, _)| error)?;
    }
    Ok(())
}

/// Returns once the group has committed `offset`.
async fn wait_for_checkpoint(servers: &str, offset: i64) -> Result<(), BoxError> {
    let observer: BaseConsumer =
        ClientConfig::new().set("bootstrap.servers", servers).set("group.id", GROUP).create()?;
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition(TOPIC, 0);
    loop {
        let committed = observer.committed_offsets(partitions.clone(), TIMEOUT)?;
        if committed.elements()[0].offset() == Offset::Offset(offset) {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}
