//! One connection's consumer of the queue.

use crate::Error;
use futures_util::{FutureExt, StreamExt};
use lapin::message::Delivery;
use lapin::options::{BasicAckOptions, BasicCancelOptions, BasicConsumeOptions, BasicQosOptions};
use lapin::types::FieldTable;
use lapin::{Channel, Connection, Consumer};
use std::sync::Arc;

pub(crate) struct Subscription {
    pub link: Arc<Link>,
    consumer: Consumer,
}

/// A message can be acknowledged only on the channel that delivered it, so each holds this.
pub(crate) struct Link {
    connection: Connection,
    channel: Channel,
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
        let (options, arguments) = (BasicConsumeOptions::default(), FieldTable::default());
        let consumer = channel.basic_consume(queue.into(), "".into(), options, arguments).await;
        Ok(Self {
            consumer: consumer.map_err(failed)?,
            link: Arc::new(Link { connection, channel }),
        })
    }

    /// Waits for one delivery, and adds those that have arrived behind it. After an error the
    /// subscription is over.
    pub(crate) async fn next(&mut self, limit: usize) -> Result<Vec<Delivery>, Error> {
        let first = match self.consumer.next().await {
            Some(Ok(delivery)) => delivery,
            Some(Err(error)) => {
                let cause = retry_host::loggable(&error);
                return Err(Error::transient(format_args!("the subscription was lost: {cause}")));
            }
            None => return Err(Error::transient("the broker ended the subscription")),
        };
        // These will come again, and to run them now would run them twice.
        self.link.check()?;
        let rest = std::iter::from_fn(|| self.consumer.next().now_or_never()??.ok());
        Ok(std::iter::once(first).chain(rest).take(limit).collect())
    }

    /// Stops the deliveries, and returns those that were not taken.
    pub(crate) async fn cancel(&mut self) -> Vec<Delivery> {
        let cancelled =
            self.link.channel.basic_cancel(self.consumer.tag(), BasicCancelOptions::default());
        let mut unseen = Vec::new();
        if cancelled.await.is_ok() {
            while let Some(Ok(delivery)) = self.consumer.next().await {
                unseen.push(delivery);
            }
        }
        unseen
    }
}

impl Link {
    pub(crate) fn is_open(&self) -> bool {
        self.channel.status().connected()
    }

    fn check(&self) -> Result<(), Error> {
        self.is_open().then_some(()).ok_or_else(|| Error::transient("the subscription was lost"))
    }

    pub(crate) async fn acknowledge(&self, tag: u64) -> Result<(), Error> {
        self.channel.basic_ack(tag, BasicAckOptions::default()).await.map_err(|_| Self::lost())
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
