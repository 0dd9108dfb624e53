//! Kafka as a stream source.

mod errors;
mod event;
mod gaps;
mod group;
mod ownership;
mod partition;
mod servers;
mod start;
mod threads;
mod token;
mod topics;

pub use event::KafkaEvent;

use crate::lock::locked;
use crate::{BoxError, Error, StreamSource, report};
use errors::fatal;
use group::{Group, Member, News};
use partition::KafkaPartition;
use rdkafka::ClientConfig;
use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaError;
use start::Reset;
use std::ffi::CString;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use threads::Threads;
use token::TokenProvider;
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
    servers: CString,
    /// Holds the consumer until the trigger starts, and only then does it join the group. A member
    /// that joined earlier would hold up its group.
    waiting: Option<(Arc<Member>, oneshot::Sender<BoxError>)>,
    tokens: Option<TokenProvider>,
    commit_interval: Duration,
    news: mpsc::UnboundedReceiver<News>,
    /// Closes when the consumer has left its group. If the last commit failed, it gives the error.
    left: oneshot::Receiver<BoxError>,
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
        let mut config =
            config(settings.into_iter().map(|(key, value)| (key.into(), value.into())))?;
        let servers =
            CString::new(bootstrap_servers(&config).unwrap_or_default()).map_err(|_| {
                Error::setting("the Kafka setting \"bootstrap.servers\" holds a NUL; remove it")
            })?;
        let reset = Reset::read(config.get("auto.offset.reset").unwrap_or_default());
        // `start` finds the end for a partition without a checkpoint. The client would also go there
        // when retention has passed a checkpoint, and skip the events that are left.
        if let Reset::Latest = reset {
            config.set("auto.offset.reset", "earliest");
        }
        let ((sender, news), (leaver, left)) = (mpsc::unbounded_channel(), oneshot::channel());
        let threads = Threads::new().map_err(|error| {
            Error::setting(format_args!("the Kafka client cannot start: {error}"))
        })?;
        let member: Member =
            config.create_with_context(Group::new(reset, sender, threads)).map_err(|error| {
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
        Ok(Self {
            topics,
            servers,
            waiting: Some((member, leaver)),
            tokens: None,
            commit_interval: Duration::ZERO,
            news,
            left,
        })
    }

    /// Commits once in each interval, for all partitions together, and when a partition is given up.
    /// By default each batch's commit is awaited. After a crash, up to an interval's events come again.
    ///
    /// ```
    /// # fn spaced(orders: retry_host::KafkaStream) -> retry_host::KafkaStream {
    /// orders.with_commit_interval(std::time::Duration::from_secs(1))
    /// # }
    /// ```
    #[must_use]
    pub fn with_commit_interval(self, commit_interval: Duration) -> Self {
        Self { commit_interval, ..self }
    }

    /// Supplies the tokens for `sasl.mechanism=OAUTHBEARER`, as Entra ID and MSK's IAM need. `fetch`
    /// returns a token and the time at which it expires, within 30 seconds. It is called again before
    /// that time, and ten seconds after an error or a refused login. Needs the feature `kafka-tls`.
    ///
    /// ```
    /// # use std::time::{Duration, SystemTime};
    /// # fn with_tokens(orders: retry_host::KafkaStream) -> retry_host::KafkaStream {
    /// orders.with_token_provider(|| async {
    ///     let token = std::fs::read_to_string("token")?;
    ///     Ok::<_, std::io::Error>((token, SystemTime::now() + Duration::from_secs(600)))
    /// })
    /// # }
    /// ```
    #[must_use]
    pub fn with_token_provider<F, E>(self, fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(String, SystemTime), E>> + Send + 'static,
        E: Into<BoxError>,
    {
        Self { tokens: Some(TokenProvider::new(fetch)), ..self }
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
    let servers = bootstrap_servers(&config);
    for (key, value) in [("bootstrap.servers", servers), ("group.id", config.get("group.id"))] {
        if value.is_none_or(str::is_empty) {
            return Err(Error::setting(format_args!(
                "the Kafka setting {key:?} is missing; add it"
            )));
        }
    }
    Ok(config)
}

fn bootstrap_servers(config: &ClientConfig) -> Option<&str> {
    config.get("bootstrap.servers").or(config.get("metadata.broker.list"))
}

impl StreamSource for KafkaStream {
    type Partition = KafkaPartition;

    async fn assigned(&mut self) -> Result<KafkaPartition, BoxError> {
        if let Some((member, leaver)) = self.waiting.take() {
            member
                .context()
                .tokens
                .get_or_init(|| (self.tokens.take(), tokio::runtime::Handle::current()));
            let (topics, servers) = (self.topics.clone(), self.servers.clone());
            let commit_interval = self.commit_interval;
            let thread = std::thread::Builder::new().name("retry-host-kafka".to_owned());
            let take_part = move || {
                let polling = || group::take_part(&member, &topics, commit_interval);
                let watched = AssertUnwindSafe(|| servers::kept_known(&member, &servers, polling));
                if catch_unwind(watched).is_err() {
                    member.context().report(fatal("the client's thread panicked"));
                }
                // Leaving the group tries a failed commit once more.
                let group = Arc::clone(member.context());
                drop(member);
                if let Some(error) = locked(&group.failed_commit).take() {
                    let _ = leaver.send(error);
                }
            };
            thread.spawn(take_part).map_err(fatal)?;
        }
        let assignment =
            self.news.recv().await.ok_or_else(|| fatal("the client's thread has ended"))??;
        Ok(KafkaPartition::new(assignment, !self.commit_interval.is_zero()))
    }

    async fn close(self) {
        let Self { topics, waiting, news, left, .. } = self;
        drop((waiting, news));
        if let Ok(error) = left.await {
            report::last_commit_failed(&topics.join(","), &error.to_string());
        }
    }
}

impl fmt::Debug for KafkaStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KafkaStream").field("topics", &self.topics).finish_non_exhaustive()
    }
}
