//! Kafka as a stream source.

mod event;
mod group;
mod partition;

pub use event::KafkaEvent;

use crate::{BoxError, Error, StreamSource};
use group::{Assignment, Group, Member};
use partition::KafkaPartition;
use rdkafka::ClientConfig;
use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaError;
use std::fmt;
use std::sync::Arc;
use tokio::sync::{mpsc, oneshot};

/// With any of these on, the client would commit events that are not done, or report a non-error.
const SWITCHED_OFF: [&str; 3] =
    ["enable.auto.commit", "enable.auto.offset.store", "enable.partition.eof"];

/// A [`StreamSource`] that is a member of a Kafka consumer group. Needs the feature `kafka`.
///
/// It stays in its group however long a handler retries. In a rebalance it keeps a partition until
/// the handler has stopped, so the grace period must be shorter than `max.poll.interval.ms`.
///
/// ```no_run
/// # use retry_host::*;
/// # async fn index(_: Batch<KafkaEvent>) -> Result<(), BoxError> { Ok(()) }
/// # async fn run() -> Result<(), Error> {
/// let orders = KafkaStream::new(["orders"], [("bootstrap.servers", "localhost:9092"), ("group.id", "index")])?;
/// let trigger = StreamTrigger::builder("index", orders, index)
///     .on_failure(JsonLines::open("dead-letters.jsonl").await?)
///     .start()
///     .await?;
/// # Ok(()) }
/// ```
pub struct KafkaStream {
    topics: Vec<String>,
    /// Until the trigger starts. A member that joined earlier would hold up its group.
    waiting: Option<(Arc<Member>, mpsc::Sender<BoxError>, oneshot::Sender<()>)>,
    assignments: mpsc::UnboundedReceiver<Assignment>,
    errors: mpsc::Receiver<BoxError>,
    left: oneshot::Receiver<()>,
}

impl KafkaStream {
    /// A consumer of `topics` with librdkafka's `settings`, of which `bootstrap.servers` and
    /// `group.id` are required.
    ///
    /// Two defaults differ from librdkafka's: `auto.offset.reset` is `earliest`, and
    /// `queued.max.messages.kbytes`, which bounds the prefetch of each partition, is 4096.
    ///
    /// # Errors
    ///
    /// There is no topic, a setting is missing or not allowed, or automatic commits are on.
    pub fn new(
        topics: impl IntoIterator<Item = impl Into<String>>,
        settings: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<Self, Error> {
        let topics: Vec<String> = topics.into_iter().map(Into::into).collect();
        if topics.is_empty() || topics.iter().any(|topic| topic.is_empty() || topic.contains('\0'))
        {
            return Err(Error::setting(format_args!(
                "the Kafka topics are {topics:?}; name at least one, and no empty one"
            )));
        }
        let config = config(settings.into_iter().map(|(key, value)| (key.into(), value.into())))?;
        let pins_start = config.get("auto.offset.reset") != Some("earliest");
        let ((assigner, assignments), (reporter, errors), (leaver, left)) =
            (mpsc::unbounded_channel(), mpsc::channel(1), oneshot::channel());
        let member: Member =
            config.create_with_context(Group::new(pins_start, assigner)).map_err(|error| {
                match error {
                    // Its own message would show the value, which may be a password.
                    KafkaError::ClientConfig(_, cause, key, _) => Error::setting(format_args!(
                        "the Kafka setting {key:?} is refused: {cause}"
                    )),
                    other => {
                        Error::setting(format_args!("the Kafka settings are refused: {other}"))
                    }
                }
            })?;
        let member = Arc::new(member);
        member.context().member.get_or_init(|| Arc::downgrade(&member));
        Ok(Self { topics, waiting: Some((member, reporter, leaver)), assignments, errors, left })
    }
}

fn config(settings: impl Iterator<Item = (String, String)>) -> Result<ClientConfig, Error> {
    let mut config = ClientConfig::new();
    config.set("auto.offset.reset", "earliest").set("queued.max.messages.kbytes", "4096");
    // A full prefetch would otherwise pause its partition for a second.
    config.set("fetch.queue.backoff.ms", "20");
    config.extend(settings);
    for key in SWITCHED_OFF {
        if config.get(key).is_some_and(|value| !value.eq_ignore_ascii_case("false")) {
            return Err(Error::setting(format_args!(
                "the Kafka setting {key:?} must be false, as the trigger keeps the offsets; remove it"
            )));
        }
        config.set(key, "false");
    }
    let has_servers = config.get("bootstrap.servers").or(config.get("metadata.broker.list"));
    for (key, value) in [("bootstrap.servers", has_servers), ("group.id", config.get("group.id"))] {
        if value.is_none_or(str::is_empty) {
            return Err(Error::setting(format_args!(
                "the Kafka setting {key:?} is missing; add it"
            )));
        }
    }
    Ok(config)
}

impl StreamSource for KafkaStream {
    type Partition = KafkaPartition;

    async fn assigned(&mut self) -> Result<KafkaPartition, BoxError> {
        if let Some((member, errors, leaver)) = self.waiting.take() {
            let topics = self.topics.clone();
            let thread = std::thread::Builder::new().name("retry-host-kafka".to_owned());
            thread
                .spawn(move || {
                    group::take_part(&member, &topics, &errors);
                    drop((member, leaver));
                })
                .map_err(group::fatal)?;
        }
        tokio::select! {
            biased;
            Some(assignment) = self.assignments.recv() => assignment,
            error = self.errors.recv() => Err(error.unwrap_or_else(|| group::fatal("the client's thread has ended"))),
        }
    }

    async fn close(self) {
        let Self { waiting, assignments, errors, left, .. } = self;
        drop((waiting, assignments, errors));
        let _ = left.await;
    }
}

impl fmt::Debug for KafkaStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KafkaStream").field("topics", &self.topics).finish_non_exhaustive()
    }
}
