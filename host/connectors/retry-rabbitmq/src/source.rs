//! RabbitMQ as a source.

use crate::connector::Connector;
use crate::headers::Envelope;
use crate::publisher::{Publisher, Target};
use crate::subscription::{Link, Subscription};
use crate::{Error, waits};
use futures_util::future::join_all;
use lapin::message::Delivery;
use lapin::types::{AMQPValue, FieldTable};
use lapin::uri::AMQPUri;
use lapin::{BasicProperties, Connection, ConnectionProperties};
use retry_host::{BoxError, InvocationRecord, QueueMessage, QueueRules, QueueSource};
use retry_runtime::RetryPolicy;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Mutex, watch};
use tokio::task::JoinHandle;

/// AMQP allows 255 bytes, and the name of a wait queue adds up to 20.
const LONGEST_NAME: usize = 235;

/// A RabbitMQ queue, as the source of a [`QueueTrigger`](retry_host::QueueTrigger).
///
/// The queue must exist. Beside it the source declares `<name>-poison`, and queues such as
/// `<name>-wait-4096ms` in which messages wait between attempts. A message is acknowledged only
/// after the broker has confirmed its copy there. The default policy makes five attempts, and backs
/// off from 4 seconds.
///
/// Use a quorum queue. A classic queue does not count a delivery whose worker crashed, so a message
/// that crashes every worker comes back for ever.
///
/// ```
/// let source = retry_rabbitmq::RabbitQueue::from_url("amqps://shop:password@broker.example/%2f", "orders")?
///     .with_poison_queue("orders.dead")
///     .with_prefetch(100);
/// # Ok::<(), retry_rabbitmq::Error>(())
/// ```
#[must_use]
pub struct RabbitQueue {
    connector: Connector,
    queue: String,
    poison_queue: String,
    prefetch: Option<u16>,
    subscription: Mutex<Option<Subscription>>,
    publisher: Arc<Publisher>,
    /// Why messages cannot be put back. `receive` returns it, which stops the trigger.
    refusal: watch::Sender<Option<Error>>,
}

/// One delivery's channel and tag, and what its copy needs.
pub struct Receipt {
    link: Arc<Link>,
    tag: u64,
    envelope: Envelope,
    /// A publish that outlasted the trigger's time limit. The next call waits for it, because a
    /// second publish would make two copies.
    copying: Option<JoinHandle<Result<bool, Error>>>,
}

impl fmt::Debug for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receipt").finish_non_exhaustive()
    }
}

impl RabbitQueue {
    /// Connects to an `amqp://` or `amqps://` URL, once the trigger starts.
    ///
    /// # Errors
    ///
    /// The URL cannot be read.
    pub fn from_url(url: &str, queue: impl Into<String>) -> Result<Self, Error> {
        // The parser's own message may quote a part of the password.
        let uri: AMQPUri = url.parse().map_err(|_| {
            Error::permanent("the broker's URL cannot be read; write it as amqp://USER:PASSWORD@HOST:PORT/%2f, and percent-encode the password")
        })?;
        let connect = move || Connection::connect_uri(uri.clone(), ConnectionProperties::default());
        Ok(Self::from_connector(connect, queue))
    }

    /// Opens its connections with a function of your own, as for a client certificate or a list of
    /// nodes. The function is called twice at the start, and again after each loss, so leave
    /// lapin's own recovery off.
    ///
    /// ```
    /// use lapin::{Connection, ConnectionProperties};
    ///
    /// let connect = || {
    ///     let properties = ConnectionProperties::default().with_connection_name("shipping".into());
    ///     Connection::connect("amqp://broker.example/%2f", properties)
    /// };
    /// let source = retry_rabbitmq::RabbitQueue::from_connector(connect, "orders");
    /// ```
    pub fn from_connector<F>(
        connect: impl Fn() -> F + Send + Sync + 'static,
        queue: impl Into<String>,
    ) -> Self
    where
        F: Future<Output = lapin::Result<Connection>> + Send + 'static,
    {
        let (connector, queue) = (Connector::new(connect), queue.into());
        Self {
            publisher: Arc::new(Publisher::new(connector.clone())),
            connector,
            poison_queue: format!("{queue}-poison"),
            queue,
            prefetch: None,
            refusal: watch::Sender::default(),
            subscription: Mutex::default(),
        }
    }

    /// Where poisoned messages go, in place of `<name>-poison`. If that queue is missing, it is
    /// declared as a quorum queue.
    pub fn with_poison_queue(self, queue: impl Into<String>) -> Self {
        Self { poison_queue: queue.into(), ..self }
    }

    /// How many messages the broker sends ahead of their acknowledgement: by default, the trigger's
    /// concurrency. More is faster for quick handlers. But when a connection is lost, a quorum queue
    /// counts a delivery for each of them, even if it had not begun.
    pub fn with_prefetch(self, messages: u16) -> Self {
        Self { prefetch: Some(messages), ..self }
    }

    fn check(&self) -> Result<(), Error> {
        for (name, longest) in [(&self.queue, LONGEST_NAME), (&self.poison_queue, 255)] {
            if name.is_empty() || name.len() > longest {
                return Err(Error::permanent(format_args!(
                    "a queue's name has {} bytes; use 1 to {longest}",
                    name.len()
                )));
            }
        }
        if self.queue == self.poison_queue {
            return Err(Error::permanent("a queue cannot be its own poison queue; name another"));
        }
        if self.prefetch == Some(0) {
            return Err(Error::permanent(
                "with a prefetch of zero the broker would send the whole queue; raise it",
            ));
        }
        Ok(())
    }

    fn poison_target(&self) -> Target {
        let mut arguments = FieldTable::default();
        arguments.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
        // By default the queue would drop a message that has been looked at and put back 20 times.
        arguments.insert("x-delivery-limit".into(), AMQPValue::LongInt(i32::MAX));
        let is_users = self.poison_queue != format!("{}-poison", self.queue);
        Target { queue: self.poison_queue.clone(), arguments, is_users }
    }

    fn wait_target(&self, millis: u64) -> Target {
        let queue = waits::queue_name(&self.queue, millis);
        Target { queue, arguments: waits::queue_arguments(&self.queue), is_users: false }
    }

    async fn subscribe(&self) -> Result<Subscription, Error> {
        let prefetch = self.prefetch.unwrap_or(1);
        self.connector
            .connect(|connection| Subscription::open(connection, &self.queue, prefetch))
            .await
    }

    /// Returns whether the target took the copy.
    async fn copy(
        &self,
        message: &mut QueueMessage<Receipt>,
        target: Target,
        properties: BasicProperties,
    ) -> Result<bool, Error> {
        if !message.receipt().link.is_open() {
            return Err(Link::lost());
        }
        let (publisher, body) = (Arc::clone(&self.publisher), message.body().to_vec());
        let copying = &mut message.receipt_mut().copying;
        let publish = async move { publisher.publish(&target, &body, properties).await };
        let copied = copying.get_or_insert_with(|| tokio::spawn(publish)).await;
        *copying = None;
        copied.map_err(Error::transient)?
    }

    /// Has the message come back after `wait`, as a copy that records `deliveries` earlier
    /// deliveries.
    async fn put_back(
        &self,
        message: &mut QueueMessage<Receipt>,
        deliveries: u32,
        wait: Duration,
    ) -> Result<(), Error> {
        let millis = waits::millis(wait);
        let properties = message.receipt().envelope.for_wait(deliveries, millis);
        let copied = self.copy(message, self.wait_target(millis), properties).await;
        let Receipt { link, tag, .. } = message.receipt();
        match copied {
            Ok(true) => link.acknowledge(*tag).await,
            Ok(false) => Err(Error::transient("the broker did not take the copy for a wait queue")),
            Err(error) => {
                // This stops the trigger. The message would otherwise stay unacknowledged, and a
                // few such messages would stall the queue.
                if error.is_permanent() && link.is_open() {
                    self.refusal.send_replace(Some(error.clone()));
                }
                Err(error)
            }
        }
    }
}

fn read(delivery: Delivery, link: &Arc<Link>) -> QueueMessage<Receipt> {
    let tag = delivery.delivery_tag;
    let (envelope, body) = Envelope::split(delivery, link.frame_max());
    let (id, count, age) = (envelope.id.clone(), envelope.deliveries, envelope.age());
    let is_crowded = envelope.is_crowded;
    let receipt = Receipt { link: Arc::clone(link), tag, envelope, copying: None };
    let message = QueueMessage::new(id, body, count, receipt).with_age(age);
    if is_crowded {
        let cause = "the message's headers leave no room for a retry count; keep them 6 KiB under the broker's `frame_max`";
        return message.with_decoding_error(cause);
    }
    message
}

impl QueueSource for RabbitQueue {
    type Receipt = Receipt;

    async fn open(&mut self, concurrency: Option<usize>) -> Result<QueueRules, BoxError> {
        self.check()?;
        let concurrency = concurrency.unwrap_or(16);
        self.prefetch.get_or_insert(u16::try_from(concurrency.max(1)).unwrap_or(u16::MAX));
        // The order matters. The queue is checked first, so that a mistyped name creates no queues.
        // The subscription comes last, so that a failure here uses up no message's delivery.
        self.publisher.find(&self.queue).await?;
        self.publisher.ensure(&self.poison_target()).await?;
        self.publisher.ensure(&self.wait_target(0)).await?;
        self.subscription = Mutex::new(Some(self.subscribe().await?));
        let policy =
            RetryPolicy::exponential_backoff(4, Duration::from_secs(4), Duration::from_mins(15));
        Ok(QueueRules::new(policy).with_concurrency(concurrency))
    }

    async fn receive(&self, limit: usize) -> Result<Vec<QueueMessage<Receipt>>, BoxError> {
        let mut current = self.subscription.lock().await;
        let subscription = match &mut *current {
            Some(subscription) => subscription,
            None => current.insert(self.subscribe().await?),
        };
        let mut refusals = self.refusal.subscribe();
        let next = tokio::select! {
            biased;
            Ok(refusal) = refusals.wait_for(Option::is_some) => {
                return refusal.clone().map_or(Ok(Vec::new()), |error| Err(error.into()));
            }
            next = subscription.next(limit) => next,
        };
        match next {
            Ok(deliveries) => {
                Ok(deliveries.into_iter().map(|one| read(one, &subscription.link)).collect())
            }
            Err(error) => {
                *current = None;
                Err(error.into())
            }
        }
    }

    /// The broker hides a message for as long as its connection lasts.
    async fn keep_hidden(&self, _: &mut QueueMessage<Receipt>) -> Result<(), BoxError> {
        Ok(())
    }

    async fn complete(&self, message: &mut QueueMessage<Receipt>) -> Result<(), BoxError> {
        Ok(message.receipt().link.acknowledge(message.receipt().tag).await?)
    }

    async fn retry(
        &self,
        message: &mut QueueMessage<Receipt>,
        wait: Duration,
    ) -> Result<(), BoxError> {
        let deliveries = message.delivery_count();
        Ok(self.put_back(message, deliveries, wait).await?)
    }

    async fn poison(
        &self,
        message: &mut QueueMessage<Receipt>,
        record: &InvocationRecord,
    ) -> Result<(), BoxError> {
        let properties = message.receipt().envelope.for_poison(record);
        if self.copy(message, self.poison_target(), properties).await? {
            return Ok(());
        }
        // The error is permanent, so that the trigger sends the message to a wait queue. If it were
        // held here it would block others, and each restart would count against the queue's
        // delivery limit.
        let cause =
            format!("{:?} did not take the copy; that queue may be full", self.poison_queue);
        Err(Error::permanent(cause).into())
    }

    /// A quorum queue would count a delivery for what is left unacknowledged, so that goes back as
    /// a copy with its count unchanged.
    async fn stop_receiving(&self) {
        let Some(subscription) = &mut *self.subscription.lock().await else { return };
        let unseen = subscription.cancel().await.into_iter().map(|delivery| async {
            let mut message = read(delivery, &subscription.link);
            let deliveries = message.delivery_count() - 1;
            self.put_back(&mut message, deliveries, Duration::ZERO).await
        });
        join_all(unseen).await;
    }

    async fn close(&self) {
        if let Some(subscription) = self.subscription.lock().await.take() {
            subscription.link.close().await;
        }
        self.publisher.close().await;
    }
}

impl fmt::Debug for RabbitQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RabbitQueue").field("queue", &self.queue).finish_non_exhaustive()
    }
}
