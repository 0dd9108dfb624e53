//! After each of the client's errors the trigger recovers, or `stopped` says why not.

use super::{NEW_PROTOCOL, QUICK_REBALANCES, Rig, fresh};
use crate::log::{Log, logging};
use hostkit::kafka::TOPIC;
use rdkafka::producer::FutureRecord;
use rdkafka::types::RDKafkaApiKey::{Fetch, Heartbeat, JoinGroup, OffsetCommit, OffsetFetch};
use rdkafka::types::RDKafkaRespErr::*;
use retry_host::{Batch, BoxError, KafkaEvent, StreamTrigger};
use std::time::{Duration, SystemTime};
use testkit::events::Events;
use testkit::time::{secs, until};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

async fn stops_with(trigger: StreamTrigger, cause: &str) {
    let error = timeout(secs(120), trigger.stopped()).await.expect("it stalls").unwrap_err();
    assert!(error.to_string().contains(cause), "{error}");
}

#[tokio::test]
async fn a_failed_offset_fetch_leaves_no_partition_stalled() {
    let recovers = async |errors: &[_]| {
        let rig = Rig::new(&[&["one"]]).await;
        rig.cluster.mock.request_errors(OffsetFetch, errors);
        let trigger = rig.join("well", &QUICK_REBALANCES).await;
        rig.sees("well", "one", 0).await;
        trigger.shutdown().await.unwrap();
    };
    let denied = async {
        let rig = Rig::new(&[&["one"]]).await;
        rig.cluster
            .mock
            .request_errors(OffsetFetch, &[RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED; 9]);
        stops_with(rig.join("well", &QUICK_REBALANCES).await, "let this user read").await;
    };
    tokio::join!(
        recovers(&[RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED]),
        recovers(&[RD_KAFKA_RESP_ERR_UNKNOWN; 4]),
        denied
    );
}

#[tokio::test]
async fn errors_after_which_the_client_would_stall_stop_the_trigger() {
    let stops = async |request, error, reset, cause| {
        let rig = Rig::new(&[&["one"]]).await;
        rig.cluster.mock.request_errors(request, &[error]);
        stops_with(rig.join("well", &[("auto.offset.reset", reset)]).await, cause).await;
    };
    tokio::join!(
        stops(Fetch, RD_KAFKA_RESP_ERR_NO_ERROR, "error", "change `auto.offset.reset`"),
        stops(
            Fetch,
            RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED,
            "earliest",
            "let this user read"
        ),
        stops(Fetch, RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE, "earliest", "receive.message.max.bytes"),
        // These words are in the client's explanation, and not in the error's code.
        stops(Fetch, RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE, "earliest", "Fetch from broker"),
        stops(
            JoinGroup,
            RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL,
            "earliest",
            "JoinGroup failed"
        ),
        stops(JoinGroup, RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID, "earliest", "start a new trigger"),
    );
}

/// With a backoff after each, these would take many times the test's limit.
#[tokio::test]
async fn errors_that_the_client_recovers_from_delay_nothing() {
    let (rig, events) = (Rig::new(&[&["hard"]]).await, Events::collect(true));
    let trigger = rig.join("well", &[("fetch.error.backoff.ms", "50")]).await;
    rig.cluster.mock.request_errors(Fetch, &[RD_KAFKA_RESP_ERR_UNKNOWN; 40]);
    rig.sees("well", "hard", 0).await;
    trigger.shutdown().await.unwrap();
    let reports = events.json().iter().filter(|event| event["action"] == "read").count();
    assert!((1..40).contains(&reports), "{}", events.text());
}

#[tokio::test]
async fn nothing_is_committed_once_the_assignment_is_lost() {
    let (rig, runs, events) = (Rig::new(&[&["one"]]).await, Log::new(), Events::collect(true));
    let handler = logging!(runs, |batch: Batch<KafkaEvent>| if runs.push(()) == 1 {
        batch.stopping().await;
    });
    let builder = StreamTrigger::builder("index", rig.source(&QUICK_REBALANCES), handler);
    let trigger = builder.skip_failed_batches().start().await.unwrap();
    runs.reaches(1).await;
    rig.cluster.mock.request_errors(Heartbeat, &[RD_KAFKA_RESP_ERR_ILLEGAL_GENERATION]);
    runs.reaches(2).await;
    trigger.shutdown().await.unwrap();
    assert!(events.text().contains("nothing is committed"), "{}", events.text());
}

#[tokio::test]
async fn the_end_of_a_quiet_partition_is_pinned_at_assignment() {
    let (rig, latest) =
        (Rig::new(&[&["old"]]).await, [NEW_PROTOCOL, ("auto.offset.reset", "latest")]);
    let first = rig.join("well", &latest).await;
    until(async || rig.cluster.committed(0) == Some(1)).await;
    first.shutdown().await.unwrap();
    rig.cluster.push(0, "meanwhile").await;
    let second = rig.join("well", &latest).await;
    rig.sees("well", "meanwhile", 0).await;
    second.shutdown().await.unwrap();
    assert_eq!(rig.seen_by("well"), fresh(&["meanwhile"]));
}

/// The mock cluster keeps 5 MiB of each partition.
#[tokio::test]
async fn events_that_retention_dropped_are_reported() {
    let (rig, events) = (Rig::new(&[&["one"]]).await, Events::collect(true));
    #[cfg(feature = "metrics")]
    let metrics = testkit::metrics::Metrics::collect();
    let first = rig.join("well", &[NEW_PROTOCOL]).await;
    rig.sees("well", "one", 0).await;
    first.shutdown().await.unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..20 {
        let noise: Vec<u8> = std::iter::repeat_with(|| rng.u8(..)).take(500_000).collect();
        rig.cluster.send(FutureRecord::to(TOPIC).partition(0).payload(&noise[..])).await;
    }
    let offsets = Log::new();
    let handler =
        logging!(offsets, |batch: Batch<KafkaEvent>| _ = offsets.push(batch.events()[0].offset()));
    let builder = StreamTrigger::builder("index", rig.source(&[NEW_PROTOCOL]), handler);
    let _second = builder.skip_failed_batches().start().await.unwrap();
    let dropped = offsets.reaches(1).await[0] - 1;
    let report =
        events.json().into_iter().find(|event| event["message"] == "events were dropped unread");
    assert!(dropped > 0 && report.unwrap()["events"] == dropped);
    #[cfg(feature = "metrics")]
    assert!(
        metrics
            .lines()
            .contains(&format!("retry_host_events_skipped_total function=index: {dropped}"))
    );
}

#[tokio::test]
async fn spaced_commits_are_made_in_time_and_at_shutdown() {
    let with = async |interval, before_shutdown| {
        let rig = Rig::new(&[&["one", "two", "hard"]]).await;
        let trigger = rig.start("stuck", rig.source(&[]).with_commit_interval(interval)).await;
        rig.sees("stuck", "hard", 3).await;
        until(async || rig.cluster.committed(0) == before_shutdown).await;
        trigger.shutdown().await.unwrap();
        assert_eq!(rig.cluster.committed(0), Some(2));
    };
    tokio::join!(with(secs(3600), None), with(Duration::from_millis(200), Some(2)));
}

#[tokio::test]
async fn a_spaced_commit_that_fails_at_shutdown_is_reported() {
    let (rig, events) = (Rig::new(&[&["one", "two", "hard"]]).await, Events::collect(true));
    let trigger = rig.start("stuck", rig.source(&[]).with_commit_interval(secs(3600))).await;
    rig.sees("stuck", "hard", 3).await;
    let refusals = [RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED; 9];
    rig.cluster.mock.request_errors(OffsetCommit, &refusals);
    trigger.shutdown().await.unwrap();
    let report = events.json().pop().unwrap();
    assert_eq!(report["message"], "the last commit failed, so events will come again");
    assert!(report["error"].as_str().unwrap().contains("GroupAuthorizationFailed"), "{report}");
    assert_eq!((&report["topics"], rig.cluster.committed(0)), (&TOPIC.into(), None));
}

/// No client in safe Rust can send such a name, so this writes a Produce request of version 3.
#[tokio::test]
async fn a_header_name_that_is_not_utf8_stops_nothing() {
    let sized = |bytes: &[u8]| [&u32::try_from(bytes.len()).unwrap().to_be_bytes(), bytes].concat();
    // Lengths and counts in a record are doubled. It has the value "v" and two headers.
    let record = b"\x1e\0\0\0\x01\x02v\x04\x02\xff\x02a\x02n\x02b";
    // Epoch, magic, checksum, attributes, last offset and times; no producer; one record.
    let batch = [&[0; 4][..], &[2], &[0; 26], &[0xff; 14], &[0, 0, 0, 1], record].concat();
    let batch = [&[0; 8][..], &sized(&batch)].concat();
    // The request's header; no transaction, one ack and a timeout; one topic with partition 0.
    let request = [
        &b"\0\0\0\x03\0\0\0\x01\0\0"[..],
        b"\xff\xff\0\x01\0\0\x10\0",
        b"\0\0\0\x01\0\x06orders\0\0\0\x01\0\0\0\0",
        &sized(&batch),
    ];
    let rig = Rig::new(&[&[]]).await;
    let mut broker =
        tokio::net::TcpStream::connect(rig.cluster.mock.bootstrap_servers()).await.unwrap();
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

/// The mock cluster has no SASL, so this goes only as far as the client's taking the token.
#[tokio::test]
async fn oauthbearer_asks_the_token_provider_or_says_that_there_is_none() {
    let (rig, events, calls) = (Rig::new(&[&[]]).await, Events::collect(true), Log::new());
    let settings = [("security.protocol", "SASL_PLAINTEXT"), ("sasl.mechanism", "OAUTHBEARER")];
    stops_with(rig.join("well", &settings).await, "with_token_provider").await;

    let log = calls.clone();
    let source = rig.source(&settings).with_token_provider(move || {
        let call = log.push(());
        async move {
            if call == 2 {
                return Err::<_, BoxError>("the vault is sealed".into());
            }
            Ok(("s3cret".to_owned(), SystemTime::now() + secs(3)))
        }
    });
    let trigger = rig.start("well", source).await;
    calls.reaches(2).await;
    until(async || events.text().contains("the vault is sealed")).await;
    trigger.shutdown().await.unwrap();
    assert!(!events.text().contains("s3cret"));
}
