//! librdkafka's mock cluster on loopback, with one topic. Clients reach it as they would a broker.

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{DefaultProducerContext, FutureProducer, FutureRecord};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use std::time::Duration;

/// The topic.
pub const TOPIC: &str = "orders";

/// The consumer group.
pub const GROUP: &str = "index";

const PATIENCE: Duration = Duration::from_secs(60);

/// A cluster, until it is dropped.
pub struct Cluster {
    producer: FutureProducer,
    /// For injecting faults.
    pub mock: MockCluster<'static, DefaultProducerContext>,
}

#[expect(clippy::missing_panics_doc, reason = "a test cannot go on without its cluster")]
impl Cluster {
    /// One broker, and a topic with this many partitions.
    #[must_use]
    pub fn start(partitions: i32) -> Self {
        let mock = MockCluster::new(1).unwrap();
        mock.create_topic(TOPIC, partitions, 1).unwrap();
        let mut config = ClientConfig::new();
        let producer = config
            .set("bootstrap.servers", mock.bootstrap_servers())
            .set("compression.type", "zstd")
            .create()
            .unwrap();
        Self { producer, mock }
    }

    /// Appends a message.
    pub async fn send(&self, record: FutureRecord<'_, str, [u8]>) {
        self.producer.send(record, PATIENCE).await.unwrap();
    }

    /// Appends a message with this text.
    pub async fn push(&self, partition: i32, text: &str) {
        self.send(FutureRecord::to(TOPIC).partition(partition).payload(text.as_bytes())).await;
    }

    /// The group's checkpoint.
    #[must_use]
    pub fn committed(&self, partition: i32) -> Option<i64> {
        let mut config = ClientConfig::new();
        let observer: BaseConsumer = config
            .set("bootstrap.servers", self.mock.bootstrap_servers())
            .set("group.id", GROUP)
            .create()
            .unwrap();
        let mut wanted = TopicPartitionList::new();
        wanted.add_partition(TOPIC, partition);
        match observer.committed_offsets(wanted, PATIENCE).unwrap().elements()[0].offset() {
            Offset::Offset(offset) => Some(offset),
            _ => None,
        }
    }
}
