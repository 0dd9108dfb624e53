//! Publishes copies of messages, and waits for the broker to confirm them.
//!
//! It has a connection of its own. A broker that is short of memory stops reading from those that
//! publish, and acknowledgements must still get through.

use crate::Error;
use crate::connector::Connector;
use lapin::options::{BasicPublishOptions, ConfirmSelectOptions, QueueDeclareOptions};
use lapin::types::FieldTable;
use lapin::{BasicProperties, Channel, Confirmation, Connection, Queue};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Mutex, Semaphore};

const MOST_CHANNELS: usize = 32;
/// A broker that confirms nothing for this long is taken to have stopped reading.
const SILENCE: Duration = Duration::from_secs(5);

/// A queue to publish to, and the arguments to declare it with if it is missing.
#[derive(Clone)]
pub(crate) struct Target {
    pub queue: String,
    pub arguments: FieldTable,
    /// Whether the user named it, and so may have declared it with other arguments.
    pub is_users: bool,
}

pub(crate) struct Publisher {
    connector: Connector,
    pool: Mutex<Pool>,
    channels: Semaphore,
}

/// A channel has one publish under way at a time. With more, lapin may pair a message that the
/// broker returned with the confirmation of another, and the returned one would count as safe.
#[derive(Default)]
struct Pool {
    connection: Option<Arc<Connection>>,
    idle: Vec<Channel>,
}

impl Publisher {
    pub(crate) fn new(connector: Connector) -> Self {
        Self { connector, pool: Mutex::default(), channels: Semaphore::new(MOST_CHANNELS) }
    }

    pub(crate) async fn channel(&self) -> Result<Channel, Error> {
        let mut pool = self.pool.lock().await;
        pool.idle.retain(|channel| channel.status().connected());
        if let Some(channel) = pool.idle.pop() {
            return Ok(channel);
        }
        let connection = match pool.connection.clone().filter(|open| open.status().connected()) {
            Some(connection) => connection,
            None => self.connector.connect(async |connection| Ok(Arc::new(connection))).await?,
        };
        pool.connection = Some(Arc::clone(&connection));
        drop(pool);
        let failed = |error| Error::of_call("open a channel", &error);
        let channel = connection.create_channel().await.map_err(failed)?;
        channel.confirm_select(ConfirmSelectOptions::default()).await.map_err(failed)?;
        Ok(channel)
    }

    pub(crate) async fn give_back(&self, channel: Channel) {
        self.pool.lock().await.idle.push(channel);
    }

    /// Whether the broker reads what is published. The empty messages reach no queue. It takes two,
    /// because a broker that is short of memory stops reading only after a connection's first.
    pub(crate) async fn is_heard(&self) -> bool {
        let offer = || self.offer("", b"", BasicProperties::default());
        let twice = async { offer().await.and(offer().await) };
        tokio::time::timeout(SILENCE, twice).await.is_ok()
    }

    /// Checks that the queue exists.
    pub(crate) async fn find(&self, queue: &str) -> Result<Queue, Error> {
        self.declare(queue, None).await
    }

    /// Declares the queue unless it exists, whatever its settings then are. lapin logs each refusal
    /// as an error, so this begins with the call that is likely to succeed.
    pub(crate) async fn ensure(&self, target: &Target) -> Result<Queue, Error> {
        let Target { queue, arguments, is_users } = target;
        if *is_users {
            match self.find(queue).await {
                Err(error) if error.is_missing_queue() => {}
                found => return found,
            }
        }
        match self.declare(queue, Some(arguments.clone())).await {
            Err(refusal) if refusal.is_permanent() => self.find(queue).await.or(Err(refusal)),
            declared => declared,
        }
    }

    /// Declares the queue. Without `arguments` it only checks that the queue exists.
    async fn declare(&self, queue: &str, arguments: Option<FieldTable>) -> Result<Queue, Error> {
        let (channel, passive) = (self.channel().await?, arguments.is_none());
        let options = QueueDeclareOptions { passive, ..QueueDeclareOptions::durable() };
        let declared =
            channel.queue_declare(queue.into(), options, arguments.unwrap_or_default()).await;
        let verb = if passive { "find" } else { "declare" };
        let declared =
            declared.map_err(|error| Error::of_call(&format!("{verb} {queue:?}"), &error))?;
        self.give_back(channel).await;
        Ok(declared)
    }

    /// Returns whether the broker has confirmed that a queue took the message.
    pub(crate) async fn publish(
        &self,
        target: &Target,
        body: &[u8],
        properties: BasicProperties,
    ) -> Result<bool, Error> {
        let _turn = self.channels.acquire().await;
        let mut confirmation = self.offer(&target.queue, body, properties.clone()).await?;
        if matches!(confirmation, Confirmation::Ack(Some(_))) {
            self.ensure(target).await?;
            confirmation = self.offer(&target.queue, body, properties).await?;
        }
        Ok(confirmation == Confirmation::Ack(None))
    }

    async fn offer(
        &self,
        queue: &str,
        body: &[u8],
        properties: BasicProperties,
    ) -> Result<Confirmation, Error> {
        let channel = self.channel().await?;
        // Without this the broker confirms a message that no queue took.
        let options = BasicPublishOptions { mandatory: true, immediate: false };
        let sent = async {
            channel.basic_publish("".into(), queue.into(), options, body, properties).await?.await
        };
        let confirmation =
            sent.await.map_err(|error| Error::of_call(&format!("publish to {queue:?}"), &error))?;
        self.give_back(channel).await;
        Ok(confirmation)
    }

    pub(crate) async fn close(&self) {
        let pool = std::mem::take(&mut *self.pool.lock().await);
        if let Some(connection) = &pool.connection {
            let _ = connection.close(200, "OK".into()).await;
        }
    }
}
