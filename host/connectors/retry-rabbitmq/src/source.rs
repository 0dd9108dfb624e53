//! RabbitMQ as a source.

use crate::connector::Connector;
use crate::in_hand::InHand;
use crate::intake::Intake;
use crate::publisher::Publisher;
use crate::queues::Queues;
use crate::receipt::Receipt;
use crate::subscription::Subscription;
use crate::{Error, upkeep};
use lapin::uri::AMQPUri;
use lapin::{Connection, ConnectionProperties};
use retry_host::{BoxError, InvocationRecord, QueueMessage, QueueRules, QueueSource};
use retry_runtime::RetryPolicy;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

/// AMQP allows 255 bytes, and the name of a wait queue adds up to 20.
const LONGEST_NAME: usize = 235;

/// A RabbitMQ queue, as the source of a [`QueueTrigger`](retry_host::QueueTrigger).
///
/// The queue must exist. Beside it the source declares `<name>-poison`, and queues such as
/// `<name>-wait-4096ms` in which messages wait between attempts. A message is acknowledged only
/// after the broker has confirmed its copy there. The default policy makes five attempts, and backs
/// off from 4 seconds.
///
/// A crash uses up no retry of the messages that the worker held. One that has been through four
/// crashes runs alone, and only then does a crash count against it.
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
    /// These two are set by `open`.
    concurrency: usize,
    queues: Option<Arc<Queues>>,
    intake: Mutex<Option<Intake>>,
    in_hand: InHand,
    upkeep: TaskTracker,
    closing: DropGuard,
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
            connector,
            poison_queue: format!("{queue}-poison"),
            queue,
            prefetch: None,
            concurrency: 0,
            queues: None,
            intake: Mutex::default(),
            in_hand: InHand::default(),
            upkeep: TaskTracker::new(),
            closing: CancellationToken::new().drop_guard(),
        }
    }

    /// Where poisoned messages go, in place of `<name>-poison`. If that queue is missing, it is
    /// declared as a quorum queue.
    pub fn with_poison_queue(self, queue: impl Into<String>) -> Self {
        Self { poison_queue: queue.into(), ..self }
    }

    /// How many messages the broker sends ahead of their acknowledgement: by default, the trigger's
    /// concurrency. More is faster for quick handlers.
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

    fn queues(&self) -> Result<&Queues, Error> {
        self.queues.as_deref().ok_or_else(|| Error::permanent("call `open` first"))
    }

    async fn subscribe(&self) -> Result<Intake, Error> {
        let prefetch = self.prefetch.unwrap_or(1);
        let open = |connection| Subscription::open(connection, &self.queue, prefetch);
        Ok(Intake::new(self.connector.connect(open).await?, self.in_hand.clone(), self.concurrency))
    }
}

impl QueueSource for RabbitQueue {
    type Receipt = Receipt;

    async fn open(&mut self, concurrency: Option<usize>) -> Result<QueueRules, BoxError> {
        self.check()?;
        let concurrency = concurrency.unwrap_or(16);
        self.concurrency = concurrency;
        self.prefetch.get_or_insert(u16::try_from(concurrency.max(1)).unwrap_or(u16::MAX));
        let publisher = Publisher::new(self.connector.clone());
        let queues = Arc::new(Queues::new(&self.queue, &self.poison_queue, publisher));
        // The order matters. The queue is checked first, so that a mistyped name creates no queues.
        // The subscription comes last, so that a failure here interrupts no message.
        queues.publisher.find(&self.queue).await?;
        queues.publisher.ensure(&queues.poison).await?;
        queues.publisher.ensure(&queues.wait(0).await).await?;
        // As with the other wait queues, a refusal matters only once a message must go there.
        let _ = queues.look_for_suspects().await;
        self.intake = Mutex::new(Some(self.subscribe().await?));
        self.upkeep.spawn(upkeep::run(Arc::clone(&queues), self.closing.token().clone()));
        self.queues = Some(queues);
        let policy =
            RetryPolicy::exponential_backoff(4, Duration::from_secs(4), Duration::from_mins(15));
        Ok(QueueRules::new(policy).with_concurrency(concurrency).with_own_isolation())
    }

    async fn receive(&self, limit: usize) -> Result<Vec<QueueMessage<Receipt>>, BoxError> {
        let (queues, mut current) = (self.queues()?, self.intake.lock().await);
        let intake = match &mut *current {
            Some(intake) => intake,
            None => current.insert(self.subscribe().await?),
        };
        let mut refusals = queues.refusal.subscribe();
        let next = tokio::select! {
            biased;
            Ok(refusal) = refusals.wait_for(Option::is_some) => {
                return refusal.clone().map_or(Ok(Vec::new()), |error| Err(error.into()));
            }
            next = intake.next(queues, limit) => next,
        };
        Ok(next.inspect_err(|_| *current = None)?)
    }

    /// The broker hides a message for as long as its connection lasts.
    async fn keep_hidden(&self, _: &mut QueueMessage<Receipt>) -> Result<(), BoxError> {
        Ok(())
    }

    fn awaits_destination(&self, message: &mut QueueMessage<Receipt>) {
        if let Some(queues) = &self.queues {
            queues.finished.add(message);
        }
    }

    async fn complete(&self, message: &mut QueueMessage<Receipt>) -> Result<(), BoxError> {
        if self.queues()?.finished.acknowledge_later(message) {
            return Ok(());
        }
        Ok(message.receipt_mut().acknowledge().await?)
    }

    async fn retry(
        &self,
        message: &mut QueueMessage<Receipt>,
        wait: Duration,
    ) -> Result<(), BoxError> {
        Ok(self.queues()?.retry(message, wait).await?)
    }

    async fn poison(
        &self,
        message: &mut QueueMessage<Receipt>,
        record: &InvocationRecord,
    ) -> Result<(), BoxError> {
        Ok(self.queues()?.poison(message, record).await?)
    }

    async fn stop_receiving(&self) {
        if let (Some(intake), Some(queues)) = (&mut *self.intake.lock().await, &self.queues) {
            intake.hand_back(queues).await;
        }
    }

    async fn close(&self) {
        self.closing.token().cancel();
        if let (Some(intake), Some(queues)) = (self.intake.lock().await.take(), &self.queues) {
            intake.close(queues).await;
        }
        self.upkeep.close();
        self.upkeep.wait().await;
        if let Some(queues) = &self.queues {
            queues.publisher.close().await;
        }
    }
}

impl fmt::Debug for RabbitQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RabbitQueue").field("queue", &self.queue).finish_non_exhaustive()
    }
}
