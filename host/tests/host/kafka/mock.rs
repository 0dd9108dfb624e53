//! Errors that must answer one chosen request, which only librdkafka's mock cluster can arrange.

use super::{Rig, fresh};
use crate::log::{Log, logging};
use hostkit::kafka::{Mock, Topic};
use rdkafka::types::RDKafkaApiKey::{Fetch, Heartbeat, OffsetCommit, OffsetFetch};
use rdkafka::types::RDKafkaRespErr::*;
use retry_host::{Batch, KafkaEvent, StreamTrigger};
use testkit::events::Events;
use testkit::time::secs;

/// The mock takes a whole session over each rebalance, even when every member has answered.
const QUICK_REBALANCES: [(&str, &str); 2] =
    [("session.timeout.ms", "12000"), ("heartbeat.interval.ms", "200")];

async fn mocked(texts: &[&str]) -> (Rig, Mock) {
    let (topic, mock) = Topic::on_mock(1);
    (Rig::on(topic, &[texts]).await, mock)
}

#[tokio::test]
async fn a_failed_offset_fetch_leaves_no_partition_stalled() {
    let recovers = async |errors: &[_]| {
        let (rig, mock) = mocked(&["one"]).await;
        mock.request_errors(OffsetFetch, errors);
        let trigger = rig.join("well", &QUICK_REBALANCES).await;
        rig.sees("well", "one", 0).await;
        trigger.shutdown().await.unwrap();
    };
    tokio::join!(
        recovers(&[RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED]),
        recovers(&[RD_KAFKA_RESP_ERR_UNKNOWN; 4])
    );
}

/// With a backoff after each, these would take many times the test's limit.
#[tokio::test]
async fn errors_that_the_client_recovers_from_delay_nothing() {
    let ((rig, mock), events) = (mocked(&["hard"]).await, Events::collect(true));
    let trigger = rig.join("well", &[("fetch.error.backoff.ms", "50")]).await;
    mock.request_errors(Fetch, &[RD_KAFKA_RESP_ERR_UNKNOWN; 40]);
    rig.sees("well", "hard", 0).await;
    trigger.shutdown().await.unwrap();
    let reports = events.json().iter().filter(|event| event["action"] == "read").count();
    assert!((1..40).contains(&reports), "{}", events.text());
}

#[tokio::test]
async fn nothing_is_committed_once_the_assignment_is_lost() {
    let ((rig, mock), runs, events) = (mocked(&["one"]).await, Log::new(), Events::collect(true));
    let handler = logging!(runs, |batch: Batch<KafkaEvent>| if runs.push(()) == 1 {
        batch.stopping().await;
    });
    let builder = StreamTrigger::builder("index", rig.source(&QUICK_REBALANCES), handler);
    let trigger = builder.skip_failed_batches().start().await.unwrap();
    runs.reaches(1).await;
    mock.request_errors(Heartbeat, &[RD_KAFKA_RESP_ERR_ILLEGAL_GENERATION]);
    runs.reaches(2).await;
    trigger.shutdown().await.unwrap();
    assert!(events.text().contains("nothing is committed"), "{}", events.text());
}

#[tokio::test]
async fn a_failed_commit_is_made_again() {
    let (rig, mock) = mocked(&["one", "two"]).await;
    mock.request_errors(OffsetCommit, &[RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED; 2]);
    let events = Events::collect(true);
    let trigger = rig.join("well", &[]).await;
    rig.sees("well", "two", 0).await;
    trigger.shutdown().await.unwrap();
    assert_eq!(events.json().iter().filter(|event| event["action"] == "checkpoint").count(), 2);
    assert_eq!((rig.seen_by("well"), rig.topic.committed(0)), (fresh(&["one", "two"]), Some(2)));
}

/// On the real broker, this outage would disturb every other test.
#[test]
fn a_commit_that_hangs_at_shutdown_is_reported_and_lets_the_program_end() {
    let (ended, has_ended) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let events = Events::collect(true);
        let _mock = runtime.block_on(async {
            let ((rig, mock), gate) = (mocked(&["one"]).await, Log::new());
            let handler = logging!(gate, |batch: Batch<KafkaEvent>| {
                gate.push(());
                batch.stopping().await;
            });
            let patient = [("session.timeout.ms", "600000"), ("max.poll.interval.ms", "600000")];
            let builder = StreamTrigger::builder("index", rig.source(&patient), handler);
            let trigger =
                builder.grace_period(secs(1)).skip_failed_batches().start().await.unwrap();
            gate.reaches(1).await;
            mock.broker_down(1).unwrap();
            trigger.shutdown().await.unwrap();
            mock
        });
        drop(runtime);
        ended.send(events.text()).unwrap();
    });
    assert!(has_ended.recv_timeout(secs(120)).unwrap().contains("may come again"));
}
