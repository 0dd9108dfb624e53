//! What a handler can learn about its invocation.

use std::time::Duration;

/// The second argument of the handler of an [`Invoker`](crate::Invoker) or a
/// [`QueueTrigger`](crate::QueueTrigger).
///
/// ```
/// async fn resize(width: u32, context: retry_host::InvocationContext) -> Result<(), String> {
///     println!("{} has waited {:?}", context.request_id(), context.event_age());
///     Ok(())
/// }
/// ```
#[derive(Clone, Debug)]
pub struct InvocationContext {
    pub(crate) request_id: String,
    pub(crate) retry_count: u32,
    pub(crate) event_age: Duration,
}

impl InvocationContext {
    /// The id that `invoke` returned, or the message's id. It is the same in every attempt, so it
    /// can serve as an idempotency key.
    ///
    /// ```
    /// # fn charge(context: retry_host::InvocationContext) {
    /// let header = ("idempotency-key", context.request_id());
    /// # }
    /// ```
    #[must_use]
    pub fn request_id(&self) -> &str {
        &self.request_id
    }

    /// The retries used so far: 0 in the first attempt. On an invoker, a throttle under
    /// `RetryPolicy::lambda()` uses none. On a queue trigger every delivery counts.
    ///
    /// ```
    /// # fn resize(context: retry_host::InvocationContext) {
    /// let quality = if context.retry_count() == 0 { 90 } else { 60 };
    /// # }
    /// ```
    #[must_use]
    pub fn retry_count(&self) -> u32 {
        self.retry_count
    }

    /// The time from when the event was stored, sent or redriven, to the start of this attempt.
    ///
    /// ```
    /// # fn notify(context: retry_host::InvocationContext) {
    /// let stale = context.event_age().as_secs() > 600;
    /// # }
    /// ```
    #[must_use]
    pub fn event_age(&self) -> Duration {
        self.event_age
    }
}
