//! A Kafka message.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rdkafka::Message;
use rdkafka::message::{BorrowedHeaders, BorrowedMessage, Headers};
use serde::{Serialize, Serializer};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// One message of a [`KafkaStream`](crate::KafkaStream). In a failure record its key, value and
/// header values are base64, so that no byte is lost.
///
/// ```
/// fn show(event: &retry_host::KafkaEvent) {
///     println!("{}/{}@{} at {:?}", event.topic(), event.partition(), event.offset(), event.timestamp());
///     println!("{:?} = {:?}, {:?}", event.key(), event.value(), event.headers().collect::<Vec<_>>());
/// }
/// ```
#[derive(Clone, Debug, Serialize)]
pub struct KafkaEvent {
    #[serde(serialize_with = "text")]
    topic: Arc<str>,
    partition: i32,
    offset: i64,
    /// Milliseconds since 1970.
    timestamp: Option<u64>,
    key: Option<Bytes>,
    value: Option<Bytes>,
    headers: Vec<(String, Option<Bytes>)>,
}

#[derive(Clone, Debug)]
struct Bytes(Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&STANDARD.encode(&self.0))
    }
}

fn text<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(text)
}

fn owned(bytes: Option<&[u8]>) -> Option<Bytes> {
    bytes.map(|bytes| Bytes(bytes.to_vec()))
}

fn borrowed(bytes: Option<&Bytes>) -> Option<&[u8]> {
    bytes.map(|bytes| &*bytes.0)
}

/// rdkafka panics on a name that is not UTF-8, and has no other safe way to such a header.
fn header(headers: &BorrowedHeaders, index: usize) -> (String, Option<Bytes>) {
    std::panic::catch_unwind(|| headers.get(index)).map_or_else(
        |_| (char::REPLACEMENT_CHARACTER.into(), None),
        |header| (header.key.to_owned(), owned(header.value)),
    )
}

impl KafkaEvent {
    pub(super) fn new(topic: Arc<str>, message: &BorrowedMessage<'_>) -> Self {
        let headers =
            |all: &BorrowedHeaders| (0..all.count()).map(|index| header(all, index)).collect();
        Self {
            topic,
            partition: message.partition(),
            offset: message.offset(),
            timestamp: message.timestamp().to_millis().and_then(|millis| millis.try_into().ok()),
            key: owned(message.key()),
            value: owned(message.payload()),
            headers: message.headers().map_or_else(Vec::new, headers),
        }
    }

    /// The topic, which on Event Hubs is the hub.
    #[must_use]
    pub fn topic(&self) -> &str {
        &self.topic
    }

    /// The partition's number in its topic.
    #[must_use]
    pub fn partition(&self) -> i32 {
        self.partition
    }

    /// The position in its partition. With the topic and partition it makes an idempotency key.
    #[must_use]
    pub fn offset(&self) -> i64 {
        self.offset
    }

    /// When the message was made or appended, as the topic is set up.
    #[must_use]
    pub fn timestamp(&self) -> Option<SystemTime> {
        UNIX_EPOCH.checked_add(Duration::from_millis(self.timestamp?))
    }

    /// The key, if it has one.
    #[must_use]
    pub fn key(&self) -> Option<&[u8]> {
        borrowed(self.key.as_ref())
    }

    /// The value, or `None` for a tombstone.
    #[must_use]
    pub fn value(&self) -> Option<&[u8]> {
        borrowed(self.value.as_ref())
    }

    /// The headers, in order. One whose name is not UTF-8 has the name U+FFFD, and no value.
    pub fn headers(&self) -> impl Iterator<Item = (&str, Option<&[u8]>)> {
        self.headers.iter().map(|(name, value)| (&**name, borrowed(value.as_ref())))
    }
}
