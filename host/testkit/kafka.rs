//! A topic and a consumer group that no other test uses, on the broker of `scripts/with-kafka`.

use rdkafka::admin::{
    AdminClient, AdminOptions, AlterConfig, NewTopic, ResourceSpecifier, TopicReplication,
};
use rdkafka::client::DefaultClientContext;
use rdkafka::config::FromClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{DefaultProducerContext, FutureProducer, FutureRecord};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use std::time::Duration;
use testkit::time::until;

/// It only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The settings for each way in which a group can share out its partitions.
pub const PROTOCOLS: [&[(&str, &str)]; 3] = [
    &[("partition.assignment.strategy", "range"), QUICK_HEARTBEATS],
    &[("partition.assignment.strategy", "cooperative-sticky"), QUICK_HEARTBEATS],
    &[("group.protocol", "consumer")],
];
/// A member hears of a rebalance at its next heartbeat.
const QUICK_HEARTBEATS: (&str, &str) = ("heartbeat.interval.ms", "200");

/// librdkafka's mock cluster.
pub type Mock = MockCluster<'static, DefaultProducerContext>;

/// A topic, and a producer for it.
pub struct Topic {
    /// Its group has the same name.
    pub name: String,
    /// For `bootstrap.servers`.
    pub servers: String,
    producer: FutureProducer,
}

/// One of the variables that `scripts/with-kafka` sets.
///
/// # Panics
///
/// If it is not set.
#[must_use]
pub fn setting(name: &str) -> String {
    std::env::var(name).expect("run this through scripts/with-kafka")
}

/// Runs the command in one of those variables.
///
/// # Panics
///
/// If the command fails.
pub async fn run(command: &str, arguments: &str) {
    let line = format!("{} {arguments}", setting(command));
    let output = tokio::process::Command::new("sh").args(["-c", &line]).output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn client<C: FromClientConfig>(servers: &str, settings: &[(&str, &str)]) -> C {
    let mut config = ClientConfig::new();
    for (key, value) in settings {
        config.set(*key, *value);
    }
    config.set("bootstrap.servers", servers).create().unwrap()
}

#[expect(clippy::missing_panics_doc, reason = "a test cannot go on without its topic")]
impl Topic {
    fn on(servers: String) -> Self {
        // With idempotence, a message that is sent again after a broker's restart is written once.
        let producer =
            client(&servers, &[("compression.type", "zstd"), ("enable.idempotence", "true")]);
        Self { name: format!("orders-{:x}", fastrand::u64(..)), servers, producer }
    }

    /// A topic on the real broker.
    pub async fn create(partitions: i32) -> Self {
        let topic = Self::on(setting("KAFKA_SERVERS"));
        let (admin, new) =
            (topic.admin(), [NewTopic::new(&topic.name, partitions, TopicReplication::Fixed(1))]);
        // A broker that has just started refuses for a moment.
        until(async || admin.create_topics(&new, &AdminOptions::new()).await.unwrap()[0].is_ok())
            .await;
        until(async || (0..partitions).all(|partition| topic.ends(partition).is_some())).await;
        topic
    }

    /// A topic on a mock cluster of its own, for an error that must answer one chosen request.
    #[must_use]
    pub fn on_mock(partitions: i32) -> (Self, Mock) {
        let mock = MockCluster::new(1).unwrap();
        let topic = Self::on(mock.bootstrap_servers());
        mock.create_topic(&topic.name, partitions, 1).unwrap();
        (topic, mock)
    }

    /// A client of its broker.
    #[must_use]
    pub fn client<C: FromClientConfig>(&self, settings: &[(&str, &str)]) -> C {
        client(&self.servers, settings)
    }

    /// An administrator of its broker.
    #[must_use]
    pub fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.client(&[])
    }

    /// An empty message for it.
    #[must_use]
    pub fn record(&self) -> FutureRecord<'_, str, [u8]> {
        FutureRecord::to(&self.name)
    }

    /// Appends a message.
    pub async fn send(&self, record: FutureRecord<'_, str, [u8]>) {
        self.producer.send(record, PATIENCE).await.unwrap();
    }

    /// Appends a message with this text.
    pub async fn push(&self, partition: i32, text: &str) {
        self.send(self.record().partition(partition).payload(text.as_bytes())).await;
    }

    /// A partition's first offset, and the one after its last.
    #[must_use]
    pub fn ends(&self, partition: i32) -> Option<(i64, i64)> {
        self.admin().inner().fetch_watermarks(&self.name, partition, PATIENCE).ok()
    }

    /// Shortens its retention until the broker has deleted all of partition 0.
    pub async fn expire(&self) {
        let (admin, options) = (self.admin(), AdminOptions::new());
        let retain = async |millis| {
            let change =
                AlterConfig::new(ResourceSpecifier::Topic(&self.name)).set("retention.ms", millis);
            admin.alter_configs([&change], &options).await.unwrap().remove(0).unwrap();
        };
        retain("1").await;
        until(async || self.ends(0).is_some_and(|(first, end)| first == end)).await;
        retain("-1").await;
        // The broker applies a change a little after it has accepted it.
        let topic = [ResourceSpecifier::Topic(&self.name)];
        until(async || {
            let config = admin.describe_configs(&topic, &options).await.unwrap().remove(0).unwrap();
            config.get("retention.ms").unwrap().value.as_deref() == Some("-1")
        })
        .await;
    }

    /// The group's checkpoint.
    #[must_use]
    pub fn committed(&self, partition: i32) -> Option<i64> {
        let observer: BaseConsumer = self.client(&[("group.id", &self.name)]);
        let mut wanted = TopicPartitionList::new();
        wanted.add_partition(&self.name, partition);
        match observer.committed_offsets(wanted, PATIENCE).unwrap().elements()[0].offset() {
            Offset::Offset(offset) => Some(offset),
            _ => None,
        }
    }
}
