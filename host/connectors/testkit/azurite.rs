//! A queue in Azurite.

use crate::{Broker, VISIBILITY, address_in, setting};
use azure_core::credentials::Secret;
use azure_core::http::Url;
use azure_storage_queue::QueueClient;
use azure_storage_queue::models::{
    QueueClientGetPropertiesResultHeaders, QueueClientReceiveMessagesOptions, QueueMessage,
    ReceivedMessage,
};
use futures_util::{StreamExt, stream};
use retry_azure::StorageQueue;
use std::time::Duration;

const VARIABLE: &str = "AZURE_STORAGE_CONNECTION_STRING";
const VERSION: &str = "2019-12-12";
const EXPIRY: &str = "2100-01-01T00:00:00Z";

pub struct Azurite {
    pub name: String,
}

pub fn connection_string() -> String {
    address_in(VARIABLE);
    setting(VARIABLE)
}

pub fn key() -> String {
    let text = connection_string();
    text.split(';').find_map(|part| part.strip_prefix("AccountKey=")).unwrap().to_owned()
}

fn signed_url(queue: &str, fields: &[(&str, &str)], signed: &str) -> Url {
    let signature = azure_core::hmac::hmac_sha256(signed, &Secret::new(key())).unwrap();
    let url = format!("http://{}/tests/{queue}", address_in(VARIABLE));
    let common = [("sv", VERSION), ("se", EXPIRY), ("sig", &signature)];
    Url::parse_with_params(&url, fields.iter().chain(&common)).unwrap()
}

/// The queue's URL with a SAS for every queue of the account.
pub fn account_sas(queue: &str, permissions: &str) -> Url {
    let signed = format!("tests\n{permissions}\nq\nsco\n\n{EXPIRY}\n\n\n{VERSION}\n");
    signed_url(queue, &[("sp", permissions), ("ss", "q"), ("srt", "sco")], &signed)
}

/// The queue's URL with a SAS for that queue alone.
pub fn queue_sas(queue: &str, permissions: &str) -> Url {
    let signed = format!("{permissions}\n\n{EXPIRY}\n/queue/tests/{queue}\n\n\n\n{VERSION}");
    signed_url(queue, &[("sp", permissions)], &signed)
}

pub fn client(queue: &str) -> QueueClient {
    QueueClient::new(account_sas(queue, "rwdlacup"), None, None).unwrap()
}

pub async fn receive(client: &QueueClient) -> Vec<ReceivedMessage> {
    let options = QueueClientReceiveMessagesOptions {
        number_of_messages: Some(32),
        visibility_timeout: Some(600),
        ..Default::default()
    };
    let answer = client.receive_messages(Some(options)).await.unwrap();
    answer.into_model().unwrap().items.unwrap_or_default()
}

pub fn message(text: &str) -> QueueMessage {
    QueueMessage { message_text: Some(text.to_owned()) }
}

impl Broker for Azurite {
    type Source = StorageQueue;

    async fn named(name: &str) -> Self {
        client(name).create(None).await.unwrap();
        Self { name: name.to_owned() }
    }

    fn address(&self) -> String {
        address_in(VARIABLE)
    }

    fn source_via(&self, address: &str) -> StorageQueue {
        let text = connection_string().replace(&self.address(), address);
        let source = StorageQueue::from_connection_string(&text, &self.name).unwrap();
        source
            .with_visibility_timeout(VISIBILITY)
            .with_max_polling_interval(Duration::from_millis(500))
    }

    async fn send(&self, bodies: &[String]) {
        let client = &client(&self.name);
        let send = async |body: &String| {
            client.send_message(message(body).try_into().unwrap(), None).await.unwrap();
        };
        stream::iter(bodies).for_each_concurrent(8, send).await;
    }

    async fn is_empty(&self) -> bool {
        let properties = client(&self.name).get_properties(None).await.unwrap();
        properties.approximate_messages_count().unwrap() == Some(0)
    }

    async fn take_poisoned(&self) -> Vec<String> {
        let messages = receive(&client(&format!("{}-poison", self.name))).await;
        messages.into_iter().map(|message| message.message_text.unwrap_or_default()).collect()
    }
}
