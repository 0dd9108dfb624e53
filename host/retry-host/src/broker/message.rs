//! One delivery, as a source describes it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// One delivery of a message from a [`QueueSource`](crate::QueueSource), with that source's receipt.
///
/// ```
/// # use {retry_host::QueueMessage, std::time::Duration};
/// let receipt = String::from("AQEB");
/// let message = QueueMessage::new("order-7", b"{}".to_vec(), 1, receipt).with_age(Duration::from_secs(3));
/// assert_eq!((message.id(), message.delivery_count()), ("order-7", 1));
/// ```
pub struct QueueMessage<R> {
    pub(super) id: String,
    pub(super) body: Arc<[u8]>,
    pub(super) delivery_count: u32,
    pub(super) age: Duration,
    pub(super) time_to_live: Option<Duration>,
    pub(super) decoding_error: Option<String>,
    receipt: R,
}

impl<R> QueueMessage<R> {
    /// `id` must be the same in each delivery: it is the handler's request id. `delivery_count` is
    /// 1 in the first delivery.
    pub fn new(
        id: impl Into<String>,
        body: impl Into<Vec<u8>>,
        delivery_count: u32,
        receipt: R,
    ) -> Self {
        Self {
            id: id.into(),
            body: body.into().into(),
            delivery_count: delivery_count.max(1),
            age: Duration::ZERO,
            time_to_live: None,
            decoding_error: None,
            receipt,
        }
    }

    /// The time since the message was sent. A policy's `max_elapsed` limits it.
    #[must_use]
    pub fn with_age(self, age: Duration) -> Self {
        Self { age, ..self }
    }

    /// The age at which the broker deletes the message. The trigger poisons a message that would
    /// be deleted during its wait.
    #[must_use]
    pub fn with_time_to_live(self, time_to_live: Duration) -> Self {
        Self { time_to_live: Some(time_to_live), ..self }
    }

    /// Says that the source could not decode the body, and why. The trigger poisons the message
    /// without calling the handler.
    #[must_use]
    pub fn with_decoding_error(self, cause: impl fmt::Display) -> Self {
        Self { decoding_error: Some(cause.to_string()), ..self }
    }

    /// The message's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The message's bytes.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// How often the message has been delivered, this time included.
    pub fn delivery_count(&self) -> u32 {
        self.delivery_count
    }

    /// The source's receipt for this delivery.
    pub fn receipt(&self) -> &R {
        &self.receipt
    }

    /// The receipt, for a broker that issues a new one with each call.
    pub fn receipt_mut(&mut self) -> &mut R {
        &mut self.receipt
    }
}

impl<R> fmt::Debug for QueueMessage<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("QueueMessage")
            .field("id", &self.id)
            .field("delivery_count", &self.delivery_count)
            .finish_non_exhaustive()
    }
}
