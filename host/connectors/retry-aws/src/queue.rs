//! Finds an SQS queue, reads its settings, and sends to it.

use crate::Error;
use crate::outgoing::{Attributes, Outgoing};
use aws_sdk_sqs::Client;
use aws_sdk_sqs::types::{MessageAttributeValue, QueueAttributeName};
use std::collections::HashMap;

#[derive(Clone, Debug)]
pub(crate) struct Queue {
    pub url: String,
    settings: HashMap<QueueAttributeName, String>,
}

impl Queue {
    /// `queue` is a name, a URL or an ARN.
    pub(crate) async fn find(client: &Client, queue: &str) -> Result<Self, Error> {
        let url = if queue.contains("://") {
            queue.to_owned()
        } else {
            let request = match queue.split(':').collect::<Vec<_>>()[..] {
                ["arn", _, "sqs", region, account, name] => {
                    // Otherwise a queue of the same name in the client's region would be taken.
                    if client.config().region().is_some_and(|own| own.as_ref() != region) {
                        return Err(Error::permanent(format_args!(
                            "{queue:?} is not in the client's region; pass a client for {region:?}"
                        )));
                    }
                    client.get_queue_url().queue_owner_aws_account_id(account).queue_name(name)
                }
                _ => client.get_queue_url().queue_name(queue),
            };
            let found = Box::pin(request.send()).await;
            let found = found.map_err(|error| Error::of_call("sqs:GetQueueUrl", queue, &error))?;
            found.queue_url.ok_or_else(|| Error::transient("SQS answered without a queue's URL"))?
        };
        let request = client.get_queue_attributes().queue_url(&url);
        let answer = Box::pin(request.attribute_names(QueueAttributeName::All).send()).await;
        let answer =
            answer.map_err(|error| Error::of_call("sqs:GetQueueAttributes", name(&url), &error))?;
        Ok(Self { url, settings: answer.attributes.unwrap_or_default() })
    }

    /// The queue's name, for error messages. Its URL would not do, because `retry-host` cuts a URL
    /// in its log to the host name.
    pub(crate) fn name(&self) -> &str {
        name(&self.url)
    }

    pub(crate) fn setting(&self, name: &QueueAttributeName) -> Option<&str> {
        self.settings.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(crate) fn is_fifo(&self) -> bool {
        self.setting(&QueueAttributeName::FifoQueue) == Some("true")
    }

    /// In bytes, attributes included.
    pub(crate) fn largest_message(&self) -> usize {
        let size = self.setting(&QueueAttributeName::MaximumMessageSize);
        size.and_then(|size| size.parse().ok()).unwrap_or(1 << 20)
    }

    /// The ARN of the dead-letter queue, and `maxReceiveCount`.
    pub(crate) fn redrive_policy(&self) -> Result<Option<(String, u32)>, Error> {
        let Some(text) = self.setting(&QueueAttributeName::RedrivePolicy) else { return Ok(None) };
        let read = || {
            let policy: serde_json::Value = serde_json::from_str(text).ok()?;
            // The count comes back as it was set: as a number or as a string.
            let count = policy.get("maxReceiveCount").map_or("10".to_owned(), ToString::to_string);
            let count = count.trim_matches('"').parse().ok().filter(|count| *count > 0)?;
            Some((policy["deadLetterTargetArn"].as_str()?.to_owned(), count))
        };
        read().map(Some).ok_or_else(|| {
            Error::permanent(format_args!(
                "the redrive policy {text:?} cannot be read; set it anew"
            ))
        })
    }

    /// Sends `message`, with further attributes beside its own.
    pub(crate) async fn send(
        &self,
        client: &Client,
        message: Outgoing,
        mut attributes: HashMap<String, MessageAttributeValue>,
    ) -> Result<(), Error> {
        let Attributes(own) = message.attributes;
        for (name, data_type, value) in own {
            let value = MessageAttributeValue::builder().data_type(data_type).string_value(value);
            attributes.insert(name.to_owned(), value.build().map_err(Error::permanent)?);
        }
        let mut request = client.send_message().queue_url(&self.url).message_body(message.body);
        request = request.set_message_attributes(Some(attributes).filter(|all| !all.is_empty()));
        if self.is_fifo() {
            request =
                request.message_group_id(message.group).message_deduplication_id(message.identity);
        }
        let sent = Box::pin(request.send()).await;
        sent.map(drop).map_err(|error| Error::of_call("sqs:SendMessage", self.name(), &error))
    }
}

fn name(url: &str) -> &str {
    url.trim_end_matches('/').rsplit('/').next().unwrap_or(url)
}
