//! What a broker must provide.

use super::QueueMessage;
use crate::function::DEFAULT_TIMEOUT;
use crate::{BoxError, InvocationRecord};
use retry_runtime::RetryPolicy;
use std::time::Duration;

/// A broker's queue, as a [`QueueTrigger`](crate::QueueTrigger) uses it.
///
/// The trigger reports an error from any method, and calls the method again with backoff. Mark an
/// error [`permanent`](retry_runtime::ClassifyExt::permanent) if that cannot help. From `receive`
/// such an error stops the trigger. After one from `poison`, the trigger asks for the message to
/// come back in a minute. From another method that takes a message, it leaves that message to the
/// broker. The methods that take a message have 10 seconds to answer.
///
/// Errors are logged and returned, so keep secrets out of them.
///
/// This source wraps another, and prints what is poisoned:
///
/// ```
/// use retry_host::{BoxError, InvocationRecord, QueueMessage, QueueRules, QueueSource};
/// use std::time::Duration;
///
/// struct Loud<S>(S);
///
/// impl<S: QueueSource> QueueSource for Loud<S> {
///     type Receipt = S::Receipt;
///
///     async fn open(&mut self, concurrency: Option<usize>) -> Result<QueueRules, BoxError> {
///         self.0.open(concurrency).await
///     }
///     async fn receive(&self, limit: usize) -> Result<Vec<QueueMessage<S::Receipt>>, BoxError> {
///         self.0.receive(limit).await
///     }
///     async fn keep_hidden(&self, message: &mut QueueMessage<S::Receipt>) -> Result<(), BoxError> {
///         self.0.keep_hidden(message).await
///     }
///     async fn complete(&self, message: &mut QueueMessage<S::Receipt>) -> Result<(), BoxError> {
///         self.0.complete(message).await
///     }
///     async fn retry(&self, message: &mut QueueMessage<S::Receipt>, wait: Duration) -> Result<(), BoxError> {
///         self.0.retry(message, wait).await
///     }
///     async fn poison(&self, message: &mut QueueMessage<S::Receipt>, record: &InvocationRecord) -> Result<(), BoxError> {
///         eprintln!("{} failed: {:?}", message.id(), record.error_message());
///         self.0.poison(message, record).await
///     }
///     fn awaits_destination(&self, message: &mut QueueMessage<S::Receipt>) { self.0.awaits_destination(message) }
///     async fn stop_receiving(&self) { self.0.stop_receiving().await }
///     async fn close(&self) { self.0.close().await }
/// }
/// ```
pub trait QueueSource: Send + Sync + 'static {
    /// What the source needs in order to settle one delivery, such as a receipt handle.
    type Receipt: Send + Sync + 'static;

    /// Checks the credential and the queue, and tells the broker's rules. It is called once, by
    /// `start`, which returns its error. `concurrency` is the builder's, if that has one.
    fn open(
        &mut self,
        concurrency: Option<usize>,
    ) -> impl Future<Output = Result<QueueRules, BoxError>> + Send;

    /// Takes up to `limit` messages, and hides them from other consumers.
    ///
    /// If there is none, wait a while before you return an empty list: the trigger calls again at
    /// once. It sets no time limit. At shutdown it drops a call that is over half a second old.
    fn receive(
        &self,
        limit: usize,
    ) -> impl Future<Output = Result<Vec<QueueMessage<Self::Receipt>>, BoxError>> + Send;

    /// Hides the message for another [visibility timeout](QueueRules::with_visibility_timeout). If
    /// the rules have none, this is never called.
    fn keep_hidden(
        &self,
        message: &mut QueueMessage<Self::Receipt>,
    ) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// Removes the message from the queue.
    fn complete(
        &self,
        message: &mut QueueMessage<Self::Receipt>,
    ) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// Has the broker deliver the message again, no sooner than after `wait`, with its delivery
    /// count one higher.
    fn retry(
        &self,
        message: &mut QueueMessage<Self::Receipt>,
        wait: Duration,
    ) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// Copies the message to the poison queue, and returns once the copy is safe. `record` tells
    /// why. The trigger calls [`complete`](Self::complete) afterwards.
    fn poison(
        &self,
        message: &mut QueueMessage<Self::Receipt>,
        record: &InvocationRecord,
    ) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// Called when a message has been handled or poisoned, and waits only for a destination to take its
    /// record. If the broker delivers it again meanwhile, a source that can tell may keep the new
    /// delivery from the trigger, and [`complete`](Self::complete) that one in its place.
    fn awaits_destination(&self, _message: &mut QueueMessage<Self::Receipt>) {}

    /// Called at shutdown, after the last `receive`. A source that reads ahead hands back here
    /// what the trigger has not seen.
    fn stop_receiving(&self) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// Called last, when the trigger holds no message any more.
    fn close(&self) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// The defaults and the limits of a [`QueueSource`].
///
/// ```
/// # use {retry_host::QueueRules, retry_runtime::RetryPolicy, std::time::Duration};
/// let rules = QueueRules::new(RetryPolicy::fixed_delay(4, Duration::ZERO))
///     .with_visibility_timeout(Duration::from_secs(30))
///     .with_longest_wait(Duration::from_secs(12 * 3600))
///     .with_batch_size(10);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct QueueRules {
    pub(super) policy: RetryPolicy,
    pub(super) concurrency: usize,
    pub(super) timeout: Duration,
    pub(super) visibility_timeout: Option<Duration>,
    pub(super) longest_wait: Duration,
    pub(super) batch_size: Option<usize>,
    pub(super) delivery_limit: Option<u32>,
    /// How old a `receive` may be at shutdown and still be waited for.
    pub(super) receive_grace: Duration,
    /// How many deliveries past its count a message gets, in which it runs alone.
    pub(super) extra_deliveries: u32,
    /// Whether the messages outlive the process, so that a start may follow a crash.
    pub(super) is_durable: bool,
}

impl QueueRules {
    /// Rules without limits. `policy` applies unless the trigger's builder has one.
    pub fn new(policy: RetryPolicy) -> Self {
        Self {
            policy,
            concurrency: 16,
            timeout: DEFAULT_TIMEOUT,
            visibility_timeout: None,
            longest_wait: Duration::MAX,
            batch_size: None,
            delivery_limit: None,
            receive_grace: Duration::from_millis(500),
            extra_deliveries: 2,
            is_durable: true,
        }
    }

    /// The concurrency that applies unless the trigger's builder has one; 16 by default.
    pub fn with_concurrency(self, concurrency: usize) -> Self {
        Self { concurrency, ..self }
    }

    /// The limit on an attempt that applies unless the trigger's builder has one; 30 seconds by
    /// default.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// How long `receive` and `keep_hidden` hide a message. The trigger calls `keep_hidden` each
    /// time that a third of it has passed.
    pub fn with_visibility_timeout(self, timeout: Duration) -> Self {
        Self { visibility_timeout: Some(timeout), ..self }
    }

    /// The longest wait that `retry` can arrange. The trigger cuts a longer one, with a warning.
    pub fn with_longest_wait(self, longest_wait: Duration) -> Self {
        Self { longest_wait, ..self }
    }

    /// The most messages that one request returns. The trigger then tries to ask for full batches,
    /// and runs several receives at a time if its concurrency has room for them.
    pub fn with_batch_size(self, batch_size: usize) -> Self {
        Self { batch_size: Some(batch_size.max(1)), ..self }
    }

    /// The deliveries after which the broker itself takes a message away. The trigger lowers a
    /// policy that allows more, with a warning, so that it sees the last failure.
    pub fn with_delivery_limit(self, deliveries: u32) -> Self {
        Self { delivery_limit: Some(deliveries.max(1)), ..self }
    }

    /// Says that the source counts a crash only against a message that ran alone. A message that is
    /// past its count is then poisoned at once. By default it gets two more deliveries, each alone.
    pub fn with_own_isolation(self) -> Self {
        Self { extra_deliveries: 0, ..self }
    }

    /// By how many deliveries this count exceeds the policy's attempts.
    pub(super) fn deliveries_past(&self, delivery_count: u32) -> u32 {
        self.policy.max_retry_count().map_or(0, |most| (delivery_count - 1).saturating_sub(most))
    }

    pub(super) fn runs_alone(&self, delivery_count: u32) -> bool {
        (1..=self.extra_deliveries).contains(&self.deliveries_past(delivery_count))
    }
}
