//! SQS as a source.

mod deletes;
mod inherited;
mod opened;

use crate::Error;
use aws_sdk_sqs::Client;
use opened::{Opened, Receipt};
use retry_host::{BoxError, InvocationRecord, QueueMessage, QueueRules, QueueSource};
use std::fmt;
use std::time::Duration;

/// An SQS queue, as the source of a [`QueueTrigger`](retry_host::QueueTrigger).
///
/// The wait between two attempts is the message's visibility timeout, in whole seconds and at most
/// 12 hours. The poison queue is the dead-letter queue of the queue's redrive policy. The default
/// policy makes as many attempts as that allows, or else five, and backs off from 4 seconds to 15
/// minutes. A FIFO queue's messages run in order within each group.
///
/// The client's role needs `sqs:GetQueueUrl` and `sqs:GetQueueAttributes` on both queues,
/// `sqs:ReceiveMessage`, `sqs:DeleteMessage` and `sqs:ChangeMessageVisibility` on this one, and
/// `sqs:SendMessage` on the poison queue.
///
/// ```no_run
/// # fn run(client: aws_sdk_sqs::Client) {
/// let source = retry_aws::SqsQueue::new(client, "orders")
///     .with_poison_queue("orders-dlq")
///     .with_visibility_timeout(std::time::Duration::from_secs(60));
/// # }
/// ```
#[must_use]
pub struct SqsQueue {
    client: Client,
    queue: String,
    poison_queue: Option<String>,
    visibility_timeout: Duration,
    opened: Option<Opened>,
}

impl SqsQueue {
    /// `queue` is its name, its URL or its ARN. Nothing is checked until the trigger starts.
    pub fn new(client: Client, queue: impl Into<String>) -> Self {
        let visibility_timeout = Duration::from_secs(30);
        Self { client, queue: queue.into(), poison_queue: None, visibility_timeout, opened: None }
    }

    /// Where poisoned messages go, in place of the redrive policy's dead-letter queue. A queue
    /// without a redrive policy needs this.
    pub fn with_poison_queue(self, queue: impl Into<String>) -> Self {
        Self { poison_queue: Some(queue.into()), ..self }
    }

    /// How long a message stays hidden after its worker is lost: from 1 second to 12 hours, and 30
    /// seconds by default. It replaces the queue's own setting, and does not limit a handler.
    pub fn with_visibility_timeout(self, timeout: Duration) -> Self {
        Self { visibility_timeout: timeout, ..self }
    }

    fn opened(&self) -> Result<&Opened, Error> {
        self.opened.as_ref().ok_or_else(|| Error::permanent("call `open` first"))
    }
}

impl QueueSource for SqsQueue {
    type Receipt = Receipt;

    async fn open(&mut self, _: Option<usize>) -> Result<QueueRules, BoxError> {
        let (poison_queue, hidden_for) = (self.poison_queue.as_deref(), self.visibility_timeout);
        let (opened, rules) =
            Opened::new(&self.client, &self.queue, poison_queue, hidden_for).await?;
        self.opened = Some(opened);
        Ok(rules)
    }

    async fn receive(&self, limit: usize) -> Result<Vec<QueueMessage<Receipt>>, BoxError> {
        Ok(self.opened()?.receive(limit).await?)
    }

    async fn keep_hidden(&self, message: &mut QueueMessage<Receipt>) -> Result<(), BoxError> {
        Ok(self.opened()?.hide(message.receipt(), self.visibility_timeout).await?)
    }

    async fn complete(&self, message: &mut QueueMessage<Receipt>) -> Result<(), BoxError> {
        Ok(self.opened()?.delete(message.receipt()).await?)
    }

    async fn retry(
        &self,
        message: &mut QueueMessage<Receipt>,
        wait: Duration,
    ) -> Result<(), BoxError> {
        Ok(self.opened()?.hide(message.receipt(), wait).await?)
    }

    async fn poison(
        &self,
        message: &mut QueueMessage<Receipt>,
        record: &InvocationRecord,
    ) -> Result<(), BoxError> {
        Ok(self.opened()?.poison(message, record).await?)
    }
}

impl fmt::Debug for SqsQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqsQueue").field("queue", &self.queue).finish_non_exhaustive()
    }
}
