//! The stream trigger on a real broker, which `scripts/with-kafka` starts.

mod groups;
mod logins;
mod mock;
mod offsets;
mod transactions;

use crate::log::{Log, logging};
use hostkit::kafka::{PATIENCE, PROTOCOLS, Topic};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::FutureProducer;
use retry_host::{Batch, BoxError, KafkaEvent, KafkaStream, StreamTrigger};
use retry_runtime::fixed_delay_retry;
use serde_json::{Value, json};
use std::time::Duration;
use testkit::time::secs;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

const CLASSIC: &[(&str, &str)] = PROTOCOLS[0];
const NEW_PROTOCOL: (&str, &str) = PROTOCOLS[2][0];

/// The member, the event's text and the retry count of each attempt.
type Attempts = Log<(&'static str, String, u32)>;

/// The member named "stuck" retries an event that starts with "hard" for ever.
#[fixed_delay_retry(-1, "100ms", context = ctx, retry_if = |error| error.to_string() == "down")]
async fn index(
    batch: Batch<KafkaEvent>,
    member: &'static str,
    attempts: Attempts,
) -> Result<(), BoxError> {
    let text = str::from_utf8(batch.events()[0].value().unwrap_or_default())?;
    attempts.push((member, text.to_owned(), ctx.retry_count()));
    if member == "stuck" && text.starts_with("hard") { Err("down".into()) } else { Ok(()) }
}

struct Rig {
    topic: Topic,
    attempts: Attempts,
    failures: Log<Value>,
}

impl Rig {
    async fn new(partitions: &[&[&str]]) -> Self {
        Self::on(Topic::create(partitions.len().try_into().unwrap()).await, partitions).await
    }

    async fn on(topic: Topic, partitions: &[&[&str]]) -> Self {
        for (partition, texts) in (0..).zip(partitions) {
            for text in *texts {
                topic.push(partition, text).await;
            }
        }
        Self { topic, attempts: Log::new(), failures: Log::new() }
    }

    fn source(&self, extra: &[(&str, &str)]) -> KafkaStream {
        let Topic { name, servers, .. } = &self.topic;
        let settings = [("bootstrap.servers", &**servers), ("group.id", name)];
        KafkaStream::new([name], settings.iter().chain(extra).copied()).unwrap()
    }

    async fn join(&self, member: &'static str, extra: &[(&str, &str)]) -> StreamTrigger {
        self.start(member, self.source(extra)).await
    }

    async fn start(&self, member: &'static str, source: KafkaStream) -> StreamTrigger {
        let attempts = self.attempts.clone();
        let builder = StreamTrigger::builder("index", source, move |batch| {
            index(batch, member, attempts.clone())
        });
        builder
            .batch_size(1)
            .grace_period(Duration::from_millis(250))
            .on_failure(self.failures.clone())
            .start()
            .await
            .unwrap()
    }

    async fn sees(&self, member: &str, text: &str, retry_count: u32) {
        self.attempts
            .until(|attempts| {
                attempts
                    .iter()
                    .any(|seen| (seen.0, &*seen.1, seen.2) == (member, text, retry_count))
            })
            .await;
    }

    fn seen_by(&self, member: &str) -> Vec<(String, u32)> {
        self.attempts
            .all()
            .into_iter()
            .filter(|seen| seen.0 == member)
            .map(|(_, text, count)| (text, count))
            .collect()
    }
}

async fn stops_with(trigger: StreamTrigger, cause: &str) {
    let ended = tokio::time::timeout(secs(120), trigger.stopped()).await;
    let error =
        ended.unwrap_or_else(|_| panic!("it stalls, and does not say {cause:?}")).unwrap_err();
    assert!(error.to_string().contains(cause), "{error}");
}

fn fresh(texts: &[&str]) -> Vec<(String, u32)> {
    texts.iter().map(|text| ((*text).to_owned(), 0)).collect()
}

#[tokio::test]
async fn a_dead_letter_keeps_every_byte() {
    let rig = Rig::new(&[&[]]).await;
    let headers = OwnedHeaders::new().insert(Header { key: "trace", value: Some("t") });
    rig.topic
        .send(rig.topic.record().key("k").payload(&b"\xff\0"[..]).headers(headers).timestamp(5))
        .await;
    let trigger = rig.join("well", &[]).await;
    let event = json!({"topic": rig.topic.name, "partition": 0, "offset": 0, "timestamp": 5, "key": "aw==", "value": "/wA=", "headers": [["trace", "dA=="]]});
    assert_eq!(
        rig.failures.reaches(1).await[0]["requestPayload"],
        json!({"partition": format!("{}/0", rig.topic.name), "events": [event]})
    );
    trigger.shutdown().await.unwrap();
    assert_eq!(rig.topic.committed(0), Some(1));
}

#[tokio::test]
async fn a_tombstone_gives_each_of_its_parts() {
    let (rig, events) = (Rig::new(&[&[], &[], &["zero", "one"]]).await, Log::new());
    rig.topic.send(rig.topic.record().partition(2).key("k").timestamp(5)).await;
    let handler = logging!(events, |batch: Batch<KafkaEvent>| {
        batch.events().iter().for_each(|event| _ = events.push(event.clone()));
    });
    let builder = StreamTrigger::builder("f", rig.source(&[]), handler).skip_failed_batches();
    let (log, trigger) = (testkit::events::Events::collect(true), builder.start().await.unwrap());
    let event = events.reaches(3).await.remove(2);
    trigger.shutdown().await.unwrap();
    assert!(!log.text().contains("offset went back"), "{}", log.text());
    assert_eq!((event.topic(), event.partition(), event.offset()), (&*rig.topic.name, 2, 2));
    assert_eq!((event.key(), event.value()), (Some(&b"k"[..]), None));
    assert_eq!(event.timestamp(), Some(std::time::UNIX_EPOCH + Duration::from_millis(5)));
}

#[tokio::test]
async fn a_stream_shows_its_topics_and_no_password() {
    let rig = Rig::new(&[&[]]).await;
    let source = rig.source(&[("sasl.password", "SECRET")]);
    assert_eq!(
        format!("{source:?}"),
        format!("KafkaStream {{ topics: [{:?}], .. }}", rig.topic.name)
    );
}

#[test]
fn bad_settings_are_refused_by_name() {
    let servers = hostkit::kafka::setting("KAFKA_SERVERS");
    for (setting, expected) in [
        (("group.id", ""), r#""group.id" is missing"#),
        (("enable.auto.commit", "true"), r#""enable.auto.commit" must be false"#),
        (("bootstrap.servers", "a\0b"), r#""bootstrap.servers" holds a NUL"#),
        (("sasl.pasword", "secret"), r#""sasl.pasword" is refused"#),
    ] {
        let message = KafkaStream::new(
            ["orders"],
            [("bootstrap.servers", &*servers), ("group.id", "index"), setting],
        )
        .unwrap_err()
        .to_string();
        assert!(message.contains(expected) && !message.contains("secret"), "{message}");
    }
}

/// No client in safe Rust can send such a name, so this writes a Produce request of version 3.
#[tokio::test]
async fn a_header_name_that_is_not_utf8_stops_nothing() {
    let rig = Rig::new(&[&[]]).await;
    let sized = |bytes: &[u8]| [&u32::try_from(bytes.len()).unwrap().to_be_bytes(), bytes].concat();
    // Lengths and counts in a record are doubled. It has the value "v" and two headers.
    let record = b"\x1e\0\0\0\x01\x02v\x04\x02\xff\x02a\x02n\x02b";
    let checksum = 0xe7b0_52e2_u32.to_be_bytes();
    // Epoch and magic; the CRC-32C of the rest; attributes, last offset and times; no producer; one record.
    let batch =
        [&[0; 4][..], &[2], &checksum, &[0; 22], &[0xff; 14], &[0, 0, 0, 1], record].concat();
    let batch = [&[0; 8][..], &sized(&batch)].concat();
    // The request's header; no transaction, one ack and a timeout; one topic with partition 0.
    let request = [
        &b"\0\0\0\x03\0\0\0\x01\0\0"[..],
        b"\xff\xff\0\x01\0\0\x10\0",
        b"\0\0\0\x01",
        &sized(rig.topic.name.as_bytes())[2..],
        b"\0\0\0\x01\0\0\0\0",
        &sized(&batch),
    ];
    let mut broker = tokio::net::TcpStream::connect(&rig.topic.servers).await.unwrap();
    broker.write_all(&sized(&request.concat())).await.unwrap();
    broker.read_u32().await.unwrap();

    let seen = Log::new();
    let handler =
        logging!(seen, |batch: Batch<KafkaEvent>| _ = seen.push(batch.events()[0].clone()));
    let builder = StreamTrigger::builder("index", rig.source(&[]), handler);
    let _trigger = builder.skip_failed_batches().start().await.unwrap();
    let event = &seen.reaches(1).await[0];
    assert_eq!(event.headers().collect::<Vec<_>>(), [("\u{fffd}", None), ("n", Some(&b"b"[..]))]);
    assert_eq!(event.value(), Some(&b"v"[..]));
}

#[tokio::test]
async fn each_compression_is_read() {
    let (rig, kinds) = (Rig::new(&[&[]]).await, ["none", "gzip", "snappy", "lz4", "zstd"]);
    let texts = kinds.map(|kind| kind.repeat(1000));
    for (kind, text) in kinds.into_iter().zip(&texts) {
        let producer: FutureProducer = rig.topic.client(&[("compression.type", kind)]);
        producer.send(rig.topic.record().payload(text.as_bytes()), PATIENCE).await.unwrap();
    }
    let _trigger = rig.join("well", &[]).await;
    rig.sees("well", &texts[4], 0).await;
    assert_eq!(rig.seen_by("well"), texts.map(|text| (text, 0)));
}

#[tokio::test]
async fn a_message_that_is_too_large_to_fetch_stops_the_trigger() {
    let rig = Rig::new(&[&[]]).await;
    let noise: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(500_000).collect();
    rig.topic.send(rig.topic.record().payload(&noise[..])).await;
    let limits = [
        ("message.max.bytes", "100000"),
        ("fetch.max.bytes", "100000"),
        ("receive.message.max.bytes", "200000"),
    ];
    stops_with(rig.join("well", &limits).await, "raise `receive.message.max.bytes`").await;
}
