//! A queue in moto.

use crate::{Broker, VISIBILITY, address_in};
use aws_sdk_sqs::Client;
use aws_sdk_sqs::config::{BehaviorVersion, Credentials, Region};
use aws_sdk_sqs::types::{Message, QueueAttributeName, SendMessageBatchRequestEntry};
use retry_aws::SqsQueue;

const VARIABLE: &str = "AWS_ENDPOINT_URL";
pub const SESSION_TOKEN: &str = "dummy-session-token";

pub struct Moto {
    pub client: Client,
    pub url: String,
    pub poison_url: String,
}

macro_rules! client {
    ($sdk:ident, $address:expr) => {
        $sdk::Client::from_conf(
            $sdk::Config::builder()
                .behavior_version(BehaviorVersion::latest())
                .region(Region::new("us-east-1"))
                .credentials_provider(Credentials::new(
                    "dummy",
                    "dummy",
                    Some(SESSION_TOKEN.into()),
                    None,
                    "tests",
                ))
                .endpoint_url(format!("http://{}", $address))
                .build(),
        )
    };
}

pub fn sqs_at(address: &str) -> Client {
    client!(aws_sdk_sqs, address)
}

pub fn sqs() -> Client {
    sqs_at(&address_in(VARIABLE))
}

pub fn sns() -> aws_sdk_sns::Client {
    client!(aws_sdk_sns, address_in(VARIABLE))
}

pub fn arn(name: &str) -> String {
    format!("arn:aws:sqs:us-east-1:123456789012:{name}")
}

/// Returns the queue's URL.
pub async fn create(client: &Client, name: &str, settings: &[(&str, &str)]) -> String {
    let settings = settings.iter().map(|&(name, value)| (name.into(), value.to_owned()));
    let request = client.create_queue().queue_name(name).set_attributes(Some(settings.collect()));
    request.send().await.unwrap().queue_url.unwrap()
}

/// Takes every message that is visible.
pub async fn take(client: &Client, url: &str) -> Vec<Message> {
    let mut all = Vec::new();
    loop {
        let request = client.receive_message().queue_url(url).max_number_of_messages(10);
        let request = request.visibility_timeout(600).message_attribute_names("All");
        match request.send().await.unwrap().messages.unwrap_or_default() {
            messages if messages.is_empty() => return all,
            messages => all.extend(messages),
        }
    }
}

impl Moto {
    /// A queue whose redrive policy allows this many receives. A name may end in `.fifo`.
    pub async fn with_redrive(name: &str, receives: u32) -> Self {
        let (client, poison) = (sqs(), format!("poison-{name}"));
        let fifo = name.rsplit('.').next() == Some("fifo");
        let mut settings = if fifo { vec![("FifoQueue", "true")] } else { Vec::new() };
        let poison_url = create(&client, &poison, &settings).await;
        let redrive =
            format!(r#"{{"deadLetterTargetArn":"{}","maxReceiveCount":{receives}}}"#, arn(&poison));
        settings.push(("RedrivePolicy", &redrive));
        Self { url: create(&client, name, &settings).await, client, poison_url }
    }
}

impl Broker for Moto {
    type Source = SqsQueue;

    async fn named(name: &str) -> Self {
        Self::with_redrive(name, 100).await
    }

    fn address(&self) -> String {
        address_in(VARIABLE)
    }

    fn source_via(&self, address: &str) -> SqsQueue {
        SqsQueue::new(sqs_at(address), &self.url).with_visibility_timeout(VISIBILITY)
    }

    async fn send(&self, bodies: &[String]) {
        for batch in bodies.chunks(10) {
            let entries = batch.iter().enumerate().map(|(index, body)| {
                SendMessageBatchRequestEntry::builder()
                    .id(index.to_string())
                    .message_body(body)
                    .build()
                    .unwrap()
            });
            let request = self.client.send_message_batch().queue_url(&self.url);
            assert_eq!(
                request.set_entries(Some(entries.collect())).send().await.unwrap().failed(),
                []
            );
        }
    }

    async fn is_empty(&self) -> bool {
        let request = (self.client.get_queue_attributes().queue_url(&self.url))
            .attribute_names(QueueAttributeName::ApproximateNumberOfMessages)
            .attribute_names(QueueAttributeName::ApproximateNumberOfMessagesNotVisible);
        request.send().await.unwrap().attributes.unwrap().values().all(|count| count == "0")
    }

    async fn take_poisoned(&self) -> Vec<String> {
        take(&self.client, &self.poison_url)
            .await
            .into_iter()
            .filter_map(|message| message.body)
            .collect()
    }
}
