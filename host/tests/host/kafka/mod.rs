//! The real client against librdkafka's mock cluster, which keeps real time.
//!
//! Sessions have their default length, so a busy machine cannot make one run out.

mod trouble;

use crate::log::{Log, logging};
use hostkit::kafka::{Cluster, GROUP, TOPIC};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::FutureRecord;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use retry_host::{Batch, BoxError, KafkaEvent, KafkaStream, StreamTrigger};
use retry_runtime::fixed_delay_retry;
use serde_json::{Value, json};
use std::time::Duration;

/// Kafka 4's group protocol, under which the mock hands a partition over at once.
const NEW_PROTOCOL: (&str, &str) = ("group.protocol", "consumer");
/// For a test that must rebalance under the classic protocol. There the mock takes a whole session
/// over each rebalance, even when every member has answered.
const QUICK_REBALANCES: [(&str, &str); 2] =
    [("session.timeout.ms", "12000"), ("heartbeat.interval.ms", "200")];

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
    cluster: Cluster,
    attempts: Attempts,
    failures: Log<Value>,
}

impl Rig {
    async fn new(partitions: &[&[&str]]) -> Self {
        let cluster = Cluster::start(partitions.len().try_into().unwrap());
        for (partition, texts) in (0..).zip(partitions) {
            for text in *texts {
                cluster.push(partition, text).await;
            }
        }
        Self { cluster, attempts: Log::new(), failures: Log::new() }
    }

    fn source(&self, extra: &[(&str, &str)]) -> KafkaStream {
        let servers = self.cluster.mock.bootstrap_servers();
        let settings = [("bootstrap.servers", &*servers), ("group.id", GROUP)];
        KafkaStream::new([TOPIC], settings.iter().chain(extra).copied()).unwrap()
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

fn fresh(texts: &[&str]) -> Vec<(String, u32)> {
    texts.iter().map(|text| ((*text).to_owned(), 0)).collect()
}

#[tokio::test]
async fn a_restart_after_shutdown_in_mid_retry_skips_nothing() {
    let rig = Rig::new(&[&["one", "hard", "three"]]).await;
    let first = rig.join("stuck", &QUICK_REBALANCES).await;
    rig.sees("stuck", "hard", 2).await;
    first.shutdown().await.unwrap();
    assert_eq!((rig.cluster.committed(0), rig.failures.all().len()), (Some(1), 0));

    let second = rig.join("well", &QUICK_REBALANCES).await;
    rig.sees("well", "three", 0).await;
    second.shutdown().await.unwrap();
    assert_eq!(
        (rig.seen_by("well"), rig.cluster.committed(0)),
        (fresh(&["hard", "three"]), Some(3))
    );
}

#[tokio::test]
async fn long_retries_keep_the_membership_and_stall_one_partition() {
    let rig = Rig::new(&[&["hard", "behind"], &[]]).await;
    let trigger = rig.join("stuck", &[NEW_PROTOCOL, ("max.poll.interval.ms", "4000")]).await;
    // Six seconds of retries outlast `max.poll.interval.ms`. A lost partition would restart the count.
    rig.sees("stuck", "hard", 60).await;
    rig.cluster.push(1, "other").await;
    rig.sees("stuck", "other", 0).await;
    trigger.shutdown().await.unwrap();
    let firsts: Vec<_> =
        rig.seen_by("stuck").into_iter().filter(|(_, count)| *count == 0).collect();
    assert_eq!(
        (firsts, rig.cluster.committed(0), rig.cluster.committed(1)),
        (fresh(&["hard", "other"]), None, Some(1))
    );
}

#[tokio::test]
async fn a_rebalance_ends_the_retries_before_the_partition_moves() {
    let under = async |settings: Vec<(&str, &str)>| {
        let rig = Rig::new(&[&["hard 0", "after 0"], &["hard 1", "after 1"]]).await;
        let stuck = rig.join("stuck", &settings).await;
        rig.sees("stuck", "hard 0", 1).await;
        let well = rig.join("well", &settings).await;
        rig.attempts
            .until(|attempts| attempts.iter().any(|seen| seen.1.starts_with("after")))
            .await;
        stuck.shutdown().await.unwrap();
        tokio::join!(rig.sees("well", "after 0", 0), rig.sees("well", "after 1", 0));
        well.shutdown().await.unwrap();

        let attempts = rig.attempts.all();
        for text in ["hard 0", "hard 1"] {
            let moved =
                attempts.iter().position(|seen| seen.0 == "well" && seen.1 == text).unwrap();
            assert!(
                !attempts[moved..].iter().any(|seen| seen.0 == "stuck" && seen.1 == text),
                "{settings:?}: {attempts:?}"
            );
        }
        assert!(rig.failures.all().is_empty());
    };
    let classic =
        |strategy| [&QUICK_REBALANCES[..], &[("partition.assignment.strategy", strategy)]].concat();
    tokio::join!(
        under(classic("range")),
        under(classic("cooperative-sticky")),
        under(vec![NEW_PROTOCOL])
    );
}

#[tokio::test]
async fn a_failed_commit_is_made_again() {
    let rig = Rig::new(&[&["one", "two"]]).await;
    rig.cluster.mock.request_errors(
        RDKafkaApiKey::OffsetCommit,
        &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED; 2],
    );
    let events = testkit::events::Events::collect(true);
    let trigger = rig.join("well", &[]).await;
    rig.sees("well", "two", 0).await;
    trigger.shutdown().await.unwrap();
    assert_eq!(events.json().iter().filter(|event| event["action"] == "checkpoint").count(), 2);
    assert_eq!((rig.seen_by("well"), rig.cluster.committed(0)), (fresh(&["one", "two"]), Some(2)));
}

#[tokio::test]
async fn starting_at_the_end_skips_nothing_once_it_was_seen() {
    let (rig, latest) =
        (Rig::new(&[&["old"]]).await, [NEW_PROTOCOL, ("auto.offset.reset", "latest")]);
    let first = rig.join("stuck", &latest).await;
    for number in (0..).take_while(|_| rig.attempts.all().is_empty()) {
        rig.cluster.push(0, &format!("hard {number}")).await;
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    first.shutdown().await.unwrap();
    let second = rig.join("well", &latest).await;
    rig.sees("well", &rig.seen_by("stuck")[0].0, 0).await;
    second.shutdown().await.unwrap();
}

#[tokio::test]
async fn a_dead_letter_keeps_every_byte() {
    let rig = Rig::new(&[&[]]).await;
    let headers = OwnedHeaders::new().insert(Header { key: "trace", value: Some("t") });
    rig.cluster
        .send(
            FutureRecord::to(TOPIC).key("k").payload(&b"\xff\0"[..]).headers(headers).timestamp(5),
        )
        .await;
    let trigger = rig.join("well", &[]).await;
    let event = json!({"topic": "orders", "partition": 0, "offset": 0, "timestamp": 5, "key": "aw==", "value": "/wA=", "headers": [["trace", "dA=="]]});
    assert_eq!(
        rig.failures.reaches(1).await[0]["requestPayload"],
        json!({"partition": "orders/0", "events": [event]})
    );
    trigger.shutdown().await.unwrap();
    assert_eq!(rig.cluster.committed(0), Some(1));
}

#[tokio::test]
async fn a_tombstone_gives_each_of_its_parts() {
    let (rig, events) = (Rig::new(&[&[], &[], &["zero", "one"]]).await, Log::new());
    rig.cluster.send(FutureRecord::to(TOPIC).partition(2).key("k").timestamp(5)).await;
    let handler = logging!(events, |batch: Batch<KafkaEvent>| {
        batch.events().iter().for_each(|event| _ = events.push(event.clone()));
    });
    let builder = StreamTrigger::builder("f", rig.source(&[]), handler).skip_failed_batches();
    let (log, trigger) = (testkit::events::Events::collect(true), builder.start().await.unwrap());
    let event = events.reaches(3).await.remove(2);
    trigger.shutdown().await.unwrap();
    assert!(!log.text().contains("offset went back"), "{}", log.text());
    assert_eq!((event.topic(), event.partition(), event.offset()), ("orders", 2, 2));
    assert_eq!((event.key(), event.value()), (Some(&b"k"[..]), None));
    assert_eq!(event.timestamp(), Some(std::time::UNIX_EPOCH + Duration::from_millis(5)));
}

#[tokio::test]
async fn a_stream_shows_its_topics_and_no_password() {
    let source = Rig::new(&[&[]]).await.source(&[("sasl.password", "SECRET")]);
    assert_eq!(format!("{source:?}"), r#"KafkaStream { topics: ["orders"], .. }"#);
}

#[test]
fn bad_settings_are_refused_by_name() {
    let cluster = Cluster::start(1);
    let servers = cluster.mock.bootstrap_servers();
    for (setting, expected) in [
        (("group.id", ""), r#""group.id" is missing"#),
        (("enable.auto.commit", "true"), r#""enable.auto.commit" must be false"#),
        (("sasl.pasword", "secret"), r#""sasl.pasword" is refused"#),
    ] {
        let message = KafkaStream::new(
            [TOPIC],
            [("bootstrap.servers", &*servers), ("group.id", GROUP), setting],
        )
        .unwrap_err()
        .to_string();
        assert!(message.contains(expected) && !message.contains("secret"), "{message}");
    }
}
