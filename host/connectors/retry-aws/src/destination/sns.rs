//! Publishes records to a topic.

use crate::Error;
use crate::outgoing::{Form, Outgoing};
use aws_sdk_sns::Client;
use aws_sdk_sns::types::MessageAttributeValue;
use retry_host::{BoxError, Destination, InvocationRecord};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Publishes each record to an SNS topic, as a Lambda destination does. Needs the feature `sns`.
///
/// A record over the topic's maximum message size, which is 256 KiB by default, loses its payloads
/// as in an [`SqsDestination`](crate::SqsDestination).
///
/// ```no_run
/// # async fn run(client: aws_sdk_sns::Client) -> Result<(), retry_aws::Error> {
/// let alerts = retry_aws::SnsDestination::open(client, "arn:aws:sns:eu-west-1:123456789012:alerts").await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct SnsDestination {
    client: Client,
    topic: String,
    is_fifo: bool,
    form: Form,
    largest: Arc<AtomicUsize>,
}

impl SnsDestination {
    /// Finds the topic by its ARN. The client's role needs `sns:Publish` and
    /// `sns:GetTopicAttributes`.
    ///
    /// # Errors
    ///
    /// The topic does not exist, the credentials are refused, or SNS cannot be reached.
    pub async fn open(client: Client, topic_arn: &str) -> Result<Self, Error> {
        if !topic_arn.starts_with("arn:") {
            return Err(Error::permanent(format_args!(
                "{topic_arn:?} is no ARN; name the topic as in arn:aws:sns:REGION:ACCOUNT:NAME"
            )));
        }
        let (largest, is_fifo) = settings(&client, topic_arn).await?;
        let (topic, largest) = (topic_arn.to_owned(), Arc::new(largest.into()));
        Ok(Self { client, topic, is_fifo, form: Form::Record, largest })
    }

    /// Publishes what Lambda's dead-letter topic gets in place of the record: the unchanged event,
    /// with the message attributes `RequestID`, `ErrorCode` and `ErrorMessage`.
    #[must_use]
    pub fn with_dead_letter_form(self) -> Self {
        Self { form: Form::DeadLetter, ..self }
    }
}

/// The topic's largest message, and whether it is a FIFO topic.
async fn settings(client: &Client, topic: &str) -> Result<(usize, bool), Error> {
    let answer = Box::pin(client.get_topic_attributes().topic_arn(topic).send()).await;
    let answer = answer.map_err(|error| Error::of_call("sns:GetTopicAttributes", topic, &error))?;
    let settings = answer.attributes.unwrap_or_default();
    let largest = settings.get("MaximumMessageSize").and_then(|size| size.parse().ok());
    Ok((largest.unwrap_or(256 << 10), settings.get("FifoTopic").is_some_and(|is| is == "true")))
}

impl SnsDestination {
    async fn publish(&self, record: &InvocationRecord) -> Result<(), BoxError> {
        let message = Outgoing::of(record, self.form, self.largest.load(Relaxed))?;
        let mut request = self.client.publish().topic_arn(&self.topic).message(message.body);
        for (name, data_type, value) in message.attributes.0 {
            let value = MessageAttributeValue::builder().data_type(data_type).string_value(value);
            request = request.message_attributes(name, value.build()?);
        }
        if self.is_fifo {
            request =
                request.message_group_id(message.group).message_deduplication_id(message.identity);
        }
        let sent = Box::pin(request.send()).await.map(drop);
        Ok(sent.map_err(|error| Error::of_call("sns:Publish", &self.topic, &error))?)
    }
}

impl Destination for SnsDestination {
    async fn send(&self, record: InvocationRecord) -> Result<(), BoxError> {
        let sent = self.publish(&record).await;
        // The limit may have been changed. The host's next try goes by the new one.
        if sent.as_ref().is_err_and(|error| error.downcast_ref().is_none_or(Error::is_permanent))
            && let Ok((largest, _)) = settings(&self.client, &self.topic).await
        {
            self.largest.store(largest, Relaxed);
        }
        sent
    }
}

impl fmt::Debug for SnsDestination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SnsDestination").field("topic", &self.topic).finish_non_exhaustive()
    }
}
