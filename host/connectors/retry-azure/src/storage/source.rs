//! What the trigger asks of a storage queue.

use super::StorageQueue;
use super::calls::{LONGEST_HIDDEN, Queue, seconds};
use crate::Error;
use azure_storage_queue::models::ReceivedMessage;
use retry_host::{BoxError, InvocationRecord, QueueMessage, QueueRules, QueueSource};
use retry_runtime::ErrorClass;
use std::fmt;
use std::time::Duration;
use tokio::time::Instant;

/// One delivery's pop receipt, and the message as its sender wrote it.
pub struct Receipt {
    pop_receipt: String,
    text: String,
}

impl fmt::Debug for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receipt").finish_non_exhaustive()
    }
}

impl StorageQueue {
    fn poison_queue(&self) -> Result<&Queue, Error> {
        self.poison_queue.as_ref().ok_or_else(|| {
            Error::permanent(format_args!(
                "\"{}-poison\" is longer than a queue's name may be; call `with_poison_queue`",
                self.queue.name()
            ))
        })
    }

    fn read(&self, message: ReceivedMessage) -> Option<QueueMessage<Receipt>> {
        let text = message.message_text.unwrap_or_default();
        let decoded = self.encoding.decode(&text);
        let (id, count) = (message.message_id?, u32::try_from(message.dequeue_count?).ok()?);
        let body = decoded.clone().unwrap_or_else(|_| text.clone().into());
        let receipt = Receipt { pop_receipt: message.pop_receipt?, text };
        let mut read = QueueMessage::new(id, body, count, receipt);
        if let Err(cause) = decoded {
            read = read.with_decoding_error(cause);
        }
        // The age is the difference of two times from the service's clock, so it is right even if
        // this machine's clock is wrong.
        let since_sent = |time| Duration::try_from(time - message.insertion_time?).ok();
        if let Some(visible) = message.time_next_visible.and_then(since_sent) {
            read = read.with_age(visible.saturating_sub(self.visibility_timeout));
        }
        Some(match message.expiration_time.and_then(since_sent) {
            Some(time_to_live) => read.with_time_to_live(time_to_live),
            None => read,
        })
    }

    async fn hide(&self, message: &mut QueueMessage<Receipt>, time: Duration) -> Result<(), Error> {
        let hidden = self.queue.hide(message.id(), &message.receipt().pop_receipt, time);
        message.receipt_mut().pop_receipt = hidden.await?;
        Ok(())
    }
}

impl QueueSource for StorageQueue {
    type Receipt = Receipt;

    async fn open(&mut self, _: Option<usize>) -> Result<QueueRules, BoxError> {
        let (timeout, poison_queue) = (self.visibility_timeout, self.poison_queue()?);
        if !(Duration::from_secs(1)..=LONGEST_HIDDEN).contains(&timeout) {
            let message =
                format!("the visibility timeout is {timeout:?}; set one from 1 second to 7 days");
            return Err(Error::permanent(message).into());
        }
        let [own, poison] =
            [&self.queue, poison_queue].map(|queue| queue.0.url().as_str().split('?').next());
        if own == poison {
            return Err(
                Error::permanent("a queue cannot be its own poison queue; name another").into()
            );
        }
        self.queue.check_source().await?;
        poison_queue.check_poison().await?;
        let rules = QueueRules::new(self.policy);
        Ok(self
            .timeout
            .into_iter()
            .fold(rules, QueueRules::with_timeout)
            .with_concurrency(self.concurrency)
            .with_batch_size(self.batch_size)
            .with_visibility_timeout(timeout)
            .with_longest_wait(LONGEST_HIDDEN))
    }

    async fn receive(&self, limit: usize) -> Result<Vec<QueueMessage<Receipt>>, BoxError> {
        let asked_at = Instant::now();
        let request = self.queue.receive(limit.min(self.batch_size), self.visibility_timeout);
        let messages = tokio::time::timeout(Duration::from_secs(30), request).await;
        let messages = messages.map_err(|_| "Queue Storage did not answer in 30s")??;
        if messages.is_empty() {
            self.polling.found_none(asked_at, self.max_polling_interval).await;
        } else {
            self.polling.found_messages();
        }
        let read = messages.into_iter().map(|message| self.read(message)).collect::<Option<_>>();
        let cause = "Queue Storage sent a message without its id, pop receipt or dequeue count";
        Ok(read.ok_or_else(|| Error::new(ErrorClass::Transient, cause))?)
    }

    async fn keep_hidden(&self, message: &mut QueueMessage<Receipt>) -> Result<(), BoxError> {
        Ok(self.hide(message, self.visibility_timeout).await?)
    }

    async fn complete(&self, message: &mut QueueMessage<Receipt>) -> Result<(), BoxError> {
        Ok(self.queue.delete(message.id(), &message.receipt().pop_receipt).await?)
    }

    async fn retry(
        &self,
        message: &mut QueueMessage<Receipt>,
        wait: Duration,
    ) -> Result<(), BoxError> {
        self.hide(message, wait).await?;
        self.polling.expect_message(Duration::from_secs(seconds(wait).unsigned_abs().into()));
        Ok(())
    }

    async fn poison(
        &self,
        message: &mut QueueMessage<Receipt>,
        _: &InvocationRecord,
    ) -> Result<(), BoxError> {
        Ok(self.poison_queue()?.keep(&message.receipt().text).await?)
    }
}
