//! One connection's consumer of the queue.

use crate::Error;
use futures_util::{FutureExt, StreamExt};
use lapin::message::Delivery;
use lapin::options::{
    BasicAckOptions, BasicCancelOptions, BasicConsumeOptions, BasicGetOptions, BasicQosOptions,
};
use lapin::types::FieldTable;
use lapin::{Channel, Connection, Consumer};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use tokio::sync::RwLock;
use tokio::time::timeout;

/// After this long without a delivery, `cancel` assumes that no more are in transit.
const QUIET: Duration = Duration::from_millis(250);
const LONGEST_SETTLING: Duration = Duration::from_secs(3);
/// A channel sends a quorum queue this many commands before it waits for the first to be written. It
/// is the default of the broker's `quorum_commands_soft_limit`.
const COMMANDS_UNDER_WAY: usize = 32;

pub(crate) struct Subscription {
    pub link: Arc<Link>,
    /// `None` after `cancel`.
    consumer: Option<Consumer>,
    prefetch: u16,
    /// An error that came behind some deliveries, and is still to be returned.
    failure: Option<lapin::Error>,
}

/// A message can be acknowledged only on the channel that delivered it, so each holds this.
pub(crate) struct Link {
    connection: Connection,
    channel: Channel,
    /// The deliveries that have been read and not acknowledged.
    held: AtomicUsize,
    /// The acknowledgements since the last `cancel`, which the queue has answered.
    unconfirmed: AtomicUsize,
    /// Each acknowledgement takes this lock for reading, so `cancel` can hold them all back by
    /// taking it for writing.
    acknowledging: RwLock<()>,
}

impl Subscription {
    pub(crate) async fn open(
        connection: Connection,
        queue: &str,
        prefetch: u16,
    ) -> Result<Self, Error> {
        let failed = |error| Error::of_call(&format!("consume {queue:?}"), &error);
        let channel = connection.create_channel().await.map_err(failed)?;
        channel.basic_qos(prefetch, BasicQosOptions::default()).await.map_err(failed)?;
        let link = Link {
            connection,
            channel,
            held: 0.into(),
            unconfirmed: 0.into(),
            acknowledging: RwLock::default(),
        };
        let mut opened = Self { link: Arc::new(link), consumer: None, prefetch, failure: None };
        opened.consume(queue).await?;
        Ok(opened)
    }

    pub(crate) async fn consume(&mut self, queue: &str) -> Result<(), Error> {
        let (options, arguments) = (BasicConsumeOptions::default(), FieldTable::default());
        let consumer = self.link.channel.basic_consume(queue.into(), "".into(), options, arguments);
        let failed = |error| Error::of_call(&format!("consume {queue:?}"), &error);
        self.consumer = Some(consumer.await.map_err(failed)?);
        Ok(())
    }

    /// Subscribes with a prefetch of one.
    pub(crate) async fn consume_one(&mut self, queue: &str) -> Result<(), Error> {
        self.prefetch = 1;
        let limited = self.link.channel.basic_qos(1, BasicQosOptions::default()).await;
        limited.map_err(|error| Error::of_call(&format!("consume {queue:?}"), &error))?;
        self.consume(queue).await
    }

    pub(crate) fn is_consuming(&self) -> bool {
        self.consumer.is_some()
    }

    /// Takes one message from a queue of the source's own, which is declared again if it is missing.
    pub(crate) async fn get(&self, queue: &str) -> Result<Option<Delivery>, Error> {
        let taken = self.link.channel.basic_get(queue.into(), BasicGetOptions::default()).await;
        let taken =
            taken.map_err(|error| match Error::of_call(&format!("read {queue:?}"), &error) {
                error if error.is_missing_queue() => Error::transient(error),
                error => error,
            })?;
        self.link.held.fetch_add(taken.is_some().into(), Relaxed);
        Ok(taken.map(|message| message.delivery))
    }

    async fn read(&mut self) -> Option<lapin::Result<Delivery>> {
        let next = self.consumer.as_mut()?.next().await?;
        Some(next.inspect(|_| _ = self.link.held.fetch_add(1, Relaxed)))
    }

    /// Waits for one delivery, and adds those that have arrived behind it. After an error the
    /// subscription is over.
    pub(crate) async fn next(&mut self, limit: usize) -> Result<Vec<Delivery>, Error> {
        let mut deliveries = Vec::new();
        while self.failure.is_none() && deliveries.len() < limit {
            let next = match deliveries.len() {
                0 => self.read().await,
                _ => self.read().now_or_never().flatten(),
            };
            match next {
                // The channel has closed, so the broker will deliver this message again. Running it
                // now would run it twice.
                Some(Ok(_)) if !self.link.is_open() => {}
                Some(Ok(delivery)) => deliveries.push(delivery),
                Some(Err(error)) => self.failure = Some(error),
                None => break,
            }
        }
        match &self.failure {
            _ if !deliveries.is_empty() => Ok(deliveries),
            Some(error) => Err(Error::of_call("receive", error)),
            None => Err(Error::transient("the broker ended the subscription")),
        }
    }

    /// Stops the deliveries, and returns those that were not taken.
    ///
    /// A quorum queue takes back, and counts, what it has assigned but not yet sent. So this first
    /// holds acknowledgements back, until the prefetch is used up or the queue has no more to send.
    pub(crate) async fn cancel(&mut self) -> Vec<Delivery> {
        let Some(tag) = self.consumer.as_ref().map(Consumer::tag) else { return Vec::new() };
        let (link, mut unseen) = (Arc::clone(&self.link), Vec::new());
        let _held_back = link.acknowledging.write().await;
        let settling = async {
            while link.held.load(Relaxed) < self.prefetch.into()
                && let Ok(Some(Ok(delivery))) = timeout(QUIET, self.read()).await
            {
                unseen.push(delivery);
            }
        };
        let _ = timeout(LONGEST_SETTLING, settling).await;
        if link.channel.basic_cancel(tag, BasicCancelOptions::default()).await.is_ok() {
            link.unconfirmed.store(0, Relaxed);
            while let Some(Ok(delivery)) = self.read().await {
                unseen.push(delivery);
            }
        }
        self.consumer = None;
        unseen
    }
}

impl Link {
    pub(crate) fn is_open(&self) -> bool {
        self.channel.status().connected()
    }

    /// The most bytes that a message's properties may take.
    pub(crate) fn frame_max(&self) -> usize {
        self.connection.configuration().frame_max() as usize
    }

    pub(crate) async fn acknowledge(&self, tag: u64) -> Result<(), Error> {
        let _turn = self.acknowledging.read().await;
        self.held.fetch_sub(1, Relaxed);
        self.unconfirmed.fetch_add(1, Relaxed);
        self.channel.basic_ack(tag, BasicAckOptions::default()).await.map_err(|_| Self::lost())
    }

    /// Whether the broker may not have passed all acknowledgements on to the queue yet.
    pub(crate) fn may_keep_acknowledgements(&self) -> bool {
        self.is_open() && self.unconfirmed.load(Relaxed) >= COMMANDS_UNDER_WAY
    }

    pub(crate) fn lost() -> Error {
        Error::permanent("the connection that delivered the message is gone, so it will come again")
    }

    /// The broker answers the channel's close after it has read every acknowledgement.
    pub(crate) async fn close(&self) {
        let _ = self.channel.close(200, "OK".into()).await;
        let _ = self.connection.close(200, "OK".into()).await;
    }
}
