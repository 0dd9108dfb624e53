//! A queue trigger's settings.

use super::delivery::{Consumer, SETTLING};
use super::turns::Turns;
use super::{QueueSource, QueueTrigger, receive};
use crate::destination::AnyDestination;
use crate::function::Function;
use crate::handler::{self, TypedHandler};
use crate::stop::{Running, Stop};
use crate::{BoxError, Destination, Error, InvocationContext, report};
use retry_runtime::{ErrorClass, RetryPolicy};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Notify, Semaphore};

/// How long a source may take to open.
const OPEN_LIMIT: Duration = Duration::from_secs(30);

/// The settings of a [`QueueTrigger`] on the source `S`, whose handler takes a `T` and fails with
/// an `E`.
///
/// ```
/// # use {retry_host::*, retry_runtime::RetryPolicy, std::time::Duration};
/// # async fn ship(order: u32, _: InvocationContext) -> Result<(), BoxError> { Ok(()) }
/// # #[tokio::main] async fn main() -> Result<(), Error> {
/// let trigger = QueueTrigger::builder("ship", MemoryQueue::new(), ship)
///     .policy(RetryPolicy::exponential_backoff(5, Duration::from_secs(4), Duration::from_secs(900)))
///     .concurrency(8)
///     .timeout(Duration::from_secs(120))
///     .grace_period(Duration::from_secs(5))
///     .on_failure(|record: InvocationRecord| async move { Ok(eprintln!("{record:?}")) })
///     .start()
///     .await?;
/// # Ok(()) }
/// ```
#[must_use = "nothing runs until `start`"]
pub struct QueueTriggerBuilder<S, T, E> {
    function: Function,
    source: S,
    handler: TypedHandler<T, E>,
    read: fn(&[u8]) -> serde_json::Result<T>,
    policy: Option<RetryPolicy>,
    concurrency: Option<usize>,
    on_success: Option<AnyDestination>,
}

impl QueueTrigger {
    /// Begins the [settings](QueueTriggerBuilder) for a handler that takes each message's JSON as a
    /// `T`. A message that is no such JSON is poisoned at once. The name appears in records, events
    /// and metrics.
    pub fn builder<S, T, H, F, R, E>(
        name: impl Into<String>,
        source: S,
        handler: H,
    ) -> QueueTriggerBuilder<S, T, E>
    where
        S: QueueSource,
        T: DeserializeOwned + 'static,
        H: Fn(T, InvocationContext) -> F + Send + Sync + 'static,
        F: Future<Output = Result<R, E>> + Send + 'static,
        R: Serialize,
        E: Into<BoxError> + 'static,
    {
        QueueTriggerBuilder {
            function: Function::new(name.into()),
            source,
            handler: TypedHandler::new(handler),
            read: |body| handler::read(body),
            policy: None,
            concurrency: None,
            on_success: None,
        }
    }

    /// Like [`builder`](Self::builder), for a handler that takes each message's bytes.
    ///
    /// ```
    /// # use retry_host::*;
    /// async fn store(line: Vec<u8>, _: InvocationContext) -> std::io::Result<()> {
    ///     std::fs::write("last-line.csv", line)
    /// }
    /// let builder = QueueTrigger::bytes_builder("store", MemoryQueue::new(), store);
    /// ```
    pub fn bytes_builder<S, H, F, R, E>(
        name: impl Into<String>,
        source: S,
        handler: H,
    ) -> QueueTriggerBuilder<S, Vec<u8>, E>
    where
        S: QueueSource,
        H: Fn(Vec<u8>, InvocationContext) -> F + Send + Sync + 'static,
        F: Future<Output = Result<R, E>> + Send + 'static,
        R: Serialize,
        E: Into<BoxError> + 'static,
    {
        QueueTriggerBuilder {
            read: |body| Ok(body.to_vec()),
            ..Self::builder(name, source, handler)
        }
    }
}

impl<S: QueueSource, T: 'static, E: Into<BoxError> + 'static> QueueTriggerBuilder<S, T, E> {
    /// Replaces the source's default policy. Every delivery that the source counts is an attempt,
    /// whatever became of it. Its `max_elapsed` is the maximum age of a message.
    pub fn policy(self, policy: RetryPolicy) -> Self {
        Self { policy: Some(policy), ..self }
    }

    /// The most handlers that run at a time; 16 unless the source has another default. As on an
    /// invoker, 0 does not pause: it poisons every message.
    pub fn concurrency(self, concurrency: usize) -> Self {
        Self { concurrency: Some(concurrency), ..self }
    }

    /// The limit on one attempt; 30 seconds unless the source has another default, and never more
    /// than 365 days. The message stays hidden for as long as the attempt runs.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.function.set_timeout(timeout);
        self
    }

    /// How long running attempts may go on after shutdown begins; 10 seconds by default.
    pub fn grace_period(mut self, grace_period: Duration) -> Self {
        self.function.grace_period = grace_period;
        self
    }

    /// Gives each error its class, in place of the [one that it carries](ErrorClass).
    pub fn classify(mut self, classify: impl Fn(&E) -> ErrorClass + Send + Sync + 'static) -> Self {
        self.handler.classifier = Some(Arc::new(classify));
        self
    }

    /// Gets a record of each success, at least once. The message is removed after that.
    pub fn on_success(self, destination: impl Destination) -> Self {
        Self { on_success: Some(AnyDestination::new(destination)), ..self }
    }

    /// Gets a record of each message that is poisoned, at least once.
    pub fn on_failure(mut self, destination: impl Destination) -> Self {
        self.function.on_failure = Some(AnyDestination::new(destination));
        self
    }

    /// Opens the source, and starts to receive.
    ///
    /// # Errors
    ///
    /// The name or the timeout is not allowed, or the source does not open within 30 seconds: its
    /// credential is wrong, its queue is missing, or its broker cannot be reached.
    pub async fn start(self) -> Result<QueueTrigger, Error> {
        let Self { mut function, mut source, handler, read, policy, concurrency, on_success } =
            self;
        function.check()?;
        report::describe_metrics();
        let opened = tokio::time::timeout(OPEN_LIMIT, source.open(concurrency)).await;
        let mut rules = opened
            .unwrap_or_else(|_| Err(format!("the broker did not answer in {OPEN_LIMIT:?}").into()))
            .map_err(|error| Error::source_not_opened(&function.name, error))?;
        function.set_timeout(function.timeout.unwrap_or(rules.timeout));
        function.check()?;
        rules.concurrency = concurrency.unwrap_or(rules.concurrency);
        rules.policy = policy.unwrap_or(rules.policy);
        if let Some(limit) = rules.delivery_limit
            && rules.policy.max_retry_count().is_none_or(|retries| retries >= limit)
        {
            report::retries_lowered(&function.name, limit);
            rules.policy = rules.policy.with_max_retry_count(i64::from(limit - 1));
        }
        // With a concurrency of 0 the slots are for poisoning.
        let slots = if rules.concurrency == 0 { 16 } else { rules.concurrency.min(1 << 24) };
        let stop = Stop::new(function.grace_period);
        let consumer = Consumer {
            function,
            source,
            handler: handler.erased(read, on_success.is_some()),
            rules,
            on_success,
            slots: Arc::new(Semaphore::new(slots)),
            settling: Semaphore::new(SETTLING),
            turns: Turns::new(),
            succeeded: Notify::new(),
            stop: stop.clone(),
        };
        Ok(QueueTrigger(Running::spawn(stop, receive::run(Arc::new(consumer)))))
    }
}

impl<S, T, E> fmt::Debug for QueueTriggerBuilder<S, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("QueueTriggerBuilder")
            .field("name", &self.function.name)
            .finish_non_exhaustive()
    }
}
