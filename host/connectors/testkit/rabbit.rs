//! A queue in RabbitMQ.

use crate::{Broker, address_in, setting};
use lapin::message::Delivery;
use lapin::options::{
    BasicGetOptions, BasicPublishOptions, ConfirmSelectOptions, QueueDeclareOptions,
};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel, Connection, ConnectionProperties};
use retry_rabbitmq::RabbitQueue;

const VARIABLE: &str = "AMQP_URL";

/// Held by a test that disturbs every other.
pub static WHOLE_SERVER: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

pub type Quorum = Rabbit<true>;
pub type Classic = Rabbit<false>;

pub struct Rabbit<const IS_QUORUM: bool> {
    pub name: String,
    pub channel: Channel,
    _connection: Connection,
}

pub fn url() -> String {
    address_in(VARIABLE);
    setting(VARIABLE)
}

/// Runs `rabbitmqctl`, and returns what it printed.
pub async fn control(arguments: &[&str]) -> String {
    let command = setting("RABBITMQCTL");
    let (program, first) = command.split_once(' ').unwrap();
    let output =
        tokio::process::Command::new(program).args([first, "--silent"]).args(arguments).output();
    let output = output.await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

impl<const IS_QUORUM: bool> Rabbit<IS_QUORUM> {
    /// The broker has it once `wait_for_confirms` returns.
    pub async fn publish(&self, body: &[u8], properties: BasicProperties) {
        let (queue, options) = (self.name.as_str().into(), BasicPublishOptions::default());
        self.channel.basic_publish("".into(), queue, options, body, properties).await.unwrap();
    }

    pub async fn take(&self, queue: &str) -> Vec<Delivery> {
        let mut all = Vec::new();
        let options = BasicGetOptions { no_ack: true };
        while let Some(message) = self.channel.basic_get(queue.into(), options).await.unwrap() {
            all.push(message.delivery);
        }
        all
    }

    /// How many messages it has, with those that consumers hold. The broker counts every few seconds.
    pub async fn total(&self) -> u32 {
        let list = control(&["list_queues", "name", "messages"]).await;
        let line = list.lines().find_map(|line| line.strip_prefix(&self.name)?.strip_prefix('\t'));
        line.unwrap().parse().unwrap()
    }

    /// How many messages no consumer holds.
    pub async fn ready(&self, queue: &str) -> u32 {
        let options = QueueDeclareOptions::default().passive();
        self.channel
            .queue_declare(queue.into(), options, FieldTable::default())
            .await
            .unwrap()
            .message_count()
    }
}

impl<const IS_QUORUM: bool> Broker for Rabbit<IS_QUORUM> {
    type Source = RabbitQueue;

    async fn named(name: &str) -> Self {
        let connection =
            Connection::connect(&url(), ConnectionProperties::default()).await.unwrap();
        let channel = connection.create_channel().await.unwrap();
        channel.confirm_select(ConfirmSelectOptions::default()).await.unwrap();
        let (mut arguments, kind) =
            (FieldTable::default(), if IS_QUORUM { "quorum" } else { "classic" });
        arguments.insert("x-queue-type".into(), AMQPValue::LongString(kind.into()));
        channel
            .queue_declare(name.into(), QueueDeclareOptions::durable(), arguments)
            .await
            .unwrap();
        Self { name: name.to_owned(), channel, _connection: connection }
    }

    fn address(&self) -> String {
        address_in(VARIABLE)
    }

    fn source_via(&self, address: &str) -> RabbitQueue {
        RabbitQueue::from_url(&url().replace(&self.address(), address), &self.name).unwrap()
    }

    async fn send(&self, bodies: &[String]) {
        for batch in bodies.chunks(1000) {
            for body in batch {
                self.publish(body.as_bytes(), BasicProperties::default().with_delivery_mode(2))
                    .await;
            }
            self.channel.wait_for_confirms().await.unwrap();
        }
    }

    /// What a consumer holds counts only once that consumer is gone.
    async fn is_empty(&self) -> bool {
        self.ready(&self.name).await == 0
    }

    async fn take_poisoned(&self) -> Vec<String> {
        let taken = self.take(&format!("{}-poison", self.name)).await;
        taken.into_iter().map(|message| String::from_utf8(message.data).unwrap()).collect()
    }
}
