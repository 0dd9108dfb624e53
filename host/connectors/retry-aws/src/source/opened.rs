//! The calls to a queue that has been found.

use super::deletes::{BATCH, Deletes};
use super::inherited::Inherited;
use crate::Error;
use crate::outgoing::{Attributes, Outgoing};
use crate::queue::Queue;
use aws_sdk_sqs::Client;
use aws_sdk_sqs::config::retry::RetryConfig;
use aws_sdk_sqs::config::timeout::TimeoutConfig;
use aws_sdk_sqs::types::MessageSystemAttributeName::{
    ApproximateReceiveCount, DeadLetterQueueSourceArn, MessageGroupId, SentTimestamp,
};
use aws_sdk_sqs::types::{Message, MessageAttributeValue, QueueAttributeName};
use retry_host::{InvocationRecord, QueueMessage, QueueRules};
use retry_runtime::RetryPolicy;
use std::collections::HashMap;
use std::fmt;
use std::time::{Duration, Instant, UNIX_EPOCH};

/// SQS hides a message for at most this long after the receive.
const LONGEST_HIDDEN: Duration = Duration::from_hours(12);
const LONG_POLL_SECONDS: i32 = 20;
const MOST_ATTRIBUTES: usize = 10;

pub(super) struct Opened {
    client: Client,
    queue: Queue,
    poison_queue: Queue,
    visibility_timeout: Duration,
    inherited: Inherited,
    deletes: Deletes,
}

/// One delivery's receipt handle, and what its poison copy needs.
pub struct Receipt {
    handle: String,
    /// When the receive was sent, which is before SQS began to count.
    asked_at: Instant,
    group: Option<String>,
    attributes: HashMap<String, MessageAttributeValue>,
}

impl fmt::Debug for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receipt").finish_non_exhaustive()
    }
}

impl Opened {
    pub(super) async fn new(
        client: &Client,
        queue: &str,
        poison_queue: Option<&str>,
        visibility_timeout: Duration,
    ) -> Result<(Self, QueueRules), Error> {
        if !(Duration::from_secs(1)..=LONGEST_HIDDEN).contains(&visibility_timeout) {
            return Err(Error::permanent(format_args!(
                "the visibility timeout is {visibility_timeout:?}; set one from 1 second to 12 hours"
            )));
        }
        // The user's client keeps its retries, with which the SDK gets past a wrong clock.
        let queue = Queue::find(client, queue).await?;
        let redrive = queue.redrive_policy()?;
        let Some(target) = poison_queue.or(redrive.as_ref().map(|(target, _)| target.as_str()))
        else {
            return Err(Error::permanent(format_args!(
                "{:?} has no dead-letter queue for messages that fail for good; give it a redrive policy, or call `with_poison_queue`",
                queue.name()
            )));
        };
        let poison_queue = Queue::find(client, target).await?;
        let arn = &QueueAttributeName::QueueArn;
        if poison_queue.setting(arn) == queue.setting(arn) {
            return Err(Error::permanent("a queue cannot be its own poison queue; name another"));
        }

        let limit = redrive.map(|(_, limit)| limit);
        let (shortest, longest) = (Duration::from_secs(4), Duration::from_mins(15));
        let policy =
            RetryPolicy::exponential_backoff(i64::from(limit.unwrap_or(5)) - 1, shortest, longest);
        // One receive may hold several messages of a FIFO group, and those must not run side by side.
        let mut rules = QueueRules::new(policy)
            .with_batch_size(if queue.is_fifo() { 1 } else { BATCH })
            .with_visibility_timeout(visibility_timeout)
            .with_longest_wait(LONGEST_HIDDEN);
        if let Some(limit) = limit {
            rules = rules.with_delivery_limit(limit);
        }
        let inherited = Inherited::read(client, &queue).await?;
        let client = for_long_polls(client);
        let deletes = Deletes::start(client.clone(), queue.clone());
        Ok((Self { client, queue, poison_queue, visibility_timeout, inherited, deletes }, rules))
    }

    pub(super) async fn receive(&self, limit: usize) -> Result<Vec<QueueMessage<Receipt>>, Error> {
        let asked_at = Instant::now();
        let request = (self.client.receive_message().queue_url(&self.queue.url))
            .max_number_of_messages(i32::try_from(limit.min(BATCH)).unwrap_or(1))
            .wait_time_seconds(LONG_POLL_SECONDS)
            .visibility_timeout(seconds(self.visibility_timeout))
            .set_message_system_attribute_names(Some(vec![
                ApproximateReceiveCount,
                DeadLetterQueueSourceArn,
                MessageGroupId,
                SentTimestamp,
            ]))
            .message_attribute_names("All");
        let answer = Box::pin(request.send()).await;
        let answer = answer
            .map_err(|error| Error::of_call("sqs:ReceiveMessage", self.queue.name(), &error))?;
        let messages =
            answer.messages.into_iter().flatten().map(|message| self.read(message, asked_at));
        messages.collect::<Option<_>>().ok_or_else(|| {
            Error::transient("SQS sent a message without its id, receipt handle or receive count")
        })
    }

    fn read(&self, message: Message, asked_at: Instant) -> Option<QueueMessage<Receipt>> {
        let mut system = message.attributes?;
        let attributes = message.message_attributes.unwrap_or_default();
        let count: u32 = system.get(&ApproximateReceiveCount)?.parse().ok()?;
        let inherited = match system.remove(&DeadLetterQueueSourceArn) {
            Some(source) => self.inherited.in_source(source, count),
            // A trigger's copy is a new message.
            None if attributes.contains_key("ErrorMessage") => 0,
            None => self.inherited.in_any_source(count),
        };
        let sent = system.get(&SentTimestamp).and_then(|millis| millis.parse().ok());
        let age =
            sent.and_then(|millis| (UNIX_EPOCH + Duration::from_millis(millis)).elapsed().ok());
        let receipt = Receipt {
            handle: message.receipt_handle?,
            asked_at,
            group: system.remove(&MessageGroupId),
            attributes,
        };
        let read = QueueMessage::new(
            message.message_id?,
            message.body.unwrap_or_default(),
            count - inherited,
            receipt,
        )
        .with_age(age.unwrap_or_default());
        let retention = self.queue.setting(&QueueAttributeName::MessageRetentionPeriod);
        Some(match retention.and_then(|seconds| seconds.parse().ok()) {
            Some(seconds) => read.with_time_to_live(Duration::from_secs(seconds)),
            None => read,
        })
    }

    pub(super) async fn hide(&self, receipt: &Receipt, time: Duration) -> Result<(), Error> {
        // SQS refuses a time past its limit instead of shortening it. The margin of 15 seconds
        // allows for the time that the request takes to arrive.
        let left =
            LONGEST_HIDDEN.saturating_sub(receipt.asked_at.elapsed() + Duration::from_secs(15));
        let request = (self.client.change_message_visibility().queue_url(&self.queue.url))
            .receipt_handle(&receipt.handle)
            .visibility_timeout(seconds(time.min(left)));
        let answer = Box::pin(request.send()).await.map(drop);
        answer.map_err(|error| {
            Error::of_call("sqs:ChangeMessageVisibility", self.queue.name(), &error)
        })
    }

    pub(super) async fn delete(&self, receipt: &Receipt) -> Result<(), Error> {
        self.deletes.delete(receipt.handle.clone()).await
    }

    /// The copy has the message's own attributes and, if there is room, those of a dead letter.
    pub(super) async fn poison(
        &self,
        message: &QueueMessage<Receipt>,
        record: &InvocationRecord,
    ) -> Result<(), Error> {
        let Receipt { group, attributes, .. } = message.receipt();
        let mut added = Attributes::of_dead_letter(record, usize::MAX);
        // A message that was redriven has all the dead-letter attributes, which are now stale. If
        // it has only some, they are the sender's and stay.
        let mut own = attributes.clone();
        if added.0.iter().all(|(name, ..)| own.contains_key(*name)) {
            own.retain(|name, _| added.0.iter().all(|(added, ..)| added != name));
        } else {
            added.0.retain(|(name, ..)| !own.contains_key(*name));
        }
        let own_bytes = own.iter().map(|(name, value)| {
            let binary = value.binary_value().map_or(0, |bytes| bytes.as_ref().len());
            name.len() + value.data_type().len() + value.string_value().map_or(binary, str::len)
        });
        let bytes = message.body().len() + own_bytes.sum::<usize>() + added.bytes();
        if own.len() + added.0.len() > MOST_ATTRIBUTES
            || bytes > self.poison_queue.largest_message()
        {
            added.0.clear();
        }
        let copy = Outgoing {
            body: String::from_utf8_lossy(message.body()).into_owned(),
            attributes: added,
            group: group.clone().unwrap_or_else(|| message.id().to_owned()),
            identity: message.id().to_owned(),
        };
        self.poison_queue.send(&self.client, copy, own).await
    }
}

/// The user's client, with time limits that outlast a long poll. The trigger makes the retries.
fn for_long_polls(client: &Client) -> Client {
    let limit = Duration::from_secs(30);
    let timeouts = client
        .config()
        .timeout_config()
        .map_or_else(TimeoutConfig::builder, TimeoutConfig::to_builder);
    let timeouts =
        timeouts.read_timeout(limit).operation_attempt_timeout(limit).operation_timeout(limit);
    let config = client.config().to_builder().timeout_config(timeouts.build());
    Client::from_conf(config.retry_config(RetryConfig::disabled()).build())
}

/// Rounded up, so that no message comes back early.
fn seconds(time: Duration) -> i32 {
    i32::try_from(time.as_nanos().div_ceil(1_000_000_000)).unwrap_or(i32::MAX)
}
