//! The receives that a message had before SQS moved it to a dead-letter queue. SQS keeps one count
//! across both queues, and the trigger must count only those of its own.

use crate::Error;
use crate::queue::Queue;
use aws_sdk_sqs::Client;
use aws_sdk_sqs::types::QueueAttributeName::QueueArn;
use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

/// The `maxReceiveCount` of each queue that moves its messages here, by its ARN.
pub(super) struct Inherited(Mutex<HashMap<String, u32>>);

impl Inherited {
    /// The role need not be allowed to read these. What it cannot read is learned from the messages.
    pub(super) async fn read(client: &Client, queue: &Queue) -> Result<Self, Error> {
        let request = client.list_dead_letter_source_queues().queue_url(&queue.url);
        let sources = Box::pin(request.send()).await.map_err(|error| {
            Error::of_call("sqs:ListDeadLetterSourceQueues", queue.name(), &error)
        });
        let mut limits = HashMap::new();
        for url in if_allowed(sources)?.into_iter().flat_map(|sources| sources.queue_urls) {
            if let Some(source) = if_allowed(Queue::find(client, &url).await)?
                && let (Some(arn), Ok(Some((_, limit)))) =
                    (source.setting(&QueueArn), source.redrive_policy())
            {
                limits.insert(arn.to_owned(), limit);
            }
        }
        Ok(Self(Mutex::new(limits)))
    }

    /// How many of a message's `count` receives were made in `source`. No message from there has
    /// had fewer than this one.
    pub(super) fn in_source(&self, source: String, count: u32) -> u32 {
        let mut limits = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let limit = limits.entry(source).or_insert(u32::MAX);
        *limit = count.saturating_sub(1).min(*limit);
        *limit
    }

    /// The same for a message that does not name its source, as on an emulator.
    pub(super) fn in_any_source(&self, count: u32) -> u32 {
        let limits = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        limits.values().copied().filter(|limit| *limit < count).max().unwrap_or(0)
    }
}

fn if_allowed<T>(answer: Result<T, Error>) -> Result<Option<T>, Error> {
    match answer {
        Err(error) if error.is_permanent() => Ok(None),
        answer => answer.map(Some),
    }
}
