//! Sends records to a queue.

use crate::Error;
use crate::outgoing::{Form, Outgoing};
use crate::queue::Queue;
use aws_sdk_sqs::Client;
use retry_host::{BoxError, Destination, InvocationRecord};
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Sends each record to an SQS queue, as a Lambda destination does.
///
/// If a record is over the queue's maximum message size, its larger payload is replaced by
/// `{"omittedBytes":N}`, and then the other if need be. A warning event tells of that. A stream's
/// failed batch is never left out: the trigger splits it.
///
/// ```no_run
/// # async fn run(client: aws_sdk_sqs::Client) -> Result<(), retry_aws::Error> {
/// let records = retry_aws::SqsDestination::open(client.clone(), "failed-orders").await?;
/// let events = retry_aws::SqsDestination::open(client, "orders-dlq").await?.with_dead_letter_form();
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct SqsDestination {
    client: Client,
    queue: Queue,
    form: Form,
    largest: Arc<AtomicUsize>,
}

impl SqsDestination {
    /// Finds the queue by its name, URL or ARN. The client's role needs `sqs:SendMessage`,
    /// `sqs:GetQueueAttributes` and, unless `queue` is a URL, `sqs:GetQueueUrl`.
    ///
    /// # Errors
    ///
    /// The queue does not exist, the credentials are refused, or SQS cannot be reached.
    pub async fn open(client: Client, queue: &str) -> Result<Self, Error> {
        let queue = Queue::find(&client, queue).await?;
        let largest = Arc::new(queue.largest_message().into());
        Ok(Self { client, queue, form: Form::Record, largest })
    }

    /// Sends what Lambda's dead-letter queue gets in place of the record: the unchanged event, with
    /// the message attributes `RequestID`, `ErrorCode` and `ErrorMessage`.
    #[must_use]
    pub fn with_dead_letter_form(self) -> Self {
        Self { form: Form::DeadLetter, ..self }
    }
}

impl Destination for SqsDestination {
    async fn send(&self, record: InvocationRecord) -> Result<(), BoxError> {
        let sent = match Outgoing::of(&record, self.form, self.largest.load(Relaxed)) {
            Ok(message) => {
                self.queue.send(&self.client, message, HashMap::new()).await.map_err(BoxError::from)
            }
            Err(too_large) => Err(too_large),
        };
        // The limit may have been changed. The host's next try goes by the new one.
        if sent.as_ref().is_err_and(|error| error.downcast_ref().is_none_or(Error::is_permanent))
            && let Ok(queue) = Queue::find(&self.client, &self.queue.url).await
        {
            self.largest.store(queue.largest_message(), Relaxed);
        }
        sent
    }
}

impl fmt::Debug for SqsDestination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqsDestination").field("queue", &self.queue.url).finish_non_exhaustive()
    }
}
