//! Where a partition starts, and what is committed.

use super::{CLASSIC, NEW_PROTOCOL, Rig, fresh, stops_with};
use std::time::Duration;
use testkit::events::Events;
use testkit::time::{secs, until};

#[tokio::test]
async fn a_restart_after_shutdown_in_mid_retry_skips_nothing() {
    let rig = Rig::new(&[&["one", "hard", "three"]]).await;
    let first = rig.join("stuck", CLASSIC).await;
    rig.sees("stuck", "hard", 2).await;
    first.shutdown().await.unwrap();
    assert_eq!((rig.topic.committed(0), rig.failures.all().len()), (Some(1), 0));

    let second = rig.join("well", CLASSIC).await;
    rig.sees("well", "three", 0).await;
    second.shutdown().await.unwrap();
    assert_eq!((rig.seen_by("well"), rig.topic.committed(0)), (fresh(&["hard", "three"]), Some(3)));
}

#[tokio::test]
async fn starting_at_the_end_skips_nothing_once_it_was_seen() {
    let (rig, latest) =
        (Rig::new(&[&["old"]]).await, [NEW_PROTOCOL, ("auto.offset.reset", "latest")]);
    let first = rig.join("stuck", &latest).await;
    for number in (0..).take_while(|_| rig.attempts.all().is_empty()) {
        rig.topic.push(0, &format!("hard {number}")).await;
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    first.shutdown().await.unwrap();
    let second = rig.join("well", &latest).await;
    rig.sees("well", &rig.seen_by("stuck")[0].0, 0).await;
    second.shutdown().await.unwrap();
}

#[tokio::test]
async fn the_end_of_a_quiet_partition_is_pinned_at_assignment() {
    let (rig, latest) =
        (Rig::new(&[&["old"]]).await, [NEW_PROTOCOL, ("auto.offset.reset", "latest")]);
    let first = rig.join("well", &latest).await;
    until(async || rig.topic.committed(0) == Some(1)).await;
    first.shutdown().await.unwrap();
    rig.topic.push(0, "meanwhile").await;
    let second = rig.join("well", &latest).await;
    rig.sees("well", "meanwhile", 0).await;
    second.shutdown().await.unwrap();
    assert_eq!(rig.seen_by("well"), fresh(&["meanwhile"]));
}

#[tokio::test]
async fn spaced_commits_are_made_in_time_and_at_shutdown() {
    let with = async |interval, before_shutdown| {
        let rig = Rig::new(&[&["one", "two", "hard"]]).await;
        let trigger = rig.start("stuck", rig.source(&[]).with_commit_interval(interval)).await;
        rig.sees("stuck", "hard", 3).await;
        until(async || rig.topic.committed(0) == before_shutdown).await;
        trigger.shutdown().await.unwrap();
        assert_eq!(rig.topic.committed(0), Some(2));
    };
    tokio::join!(with(secs(3600), None), with(Duration::from_millis(200), Some(2)));
}

#[tokio::test]
async fn a_group_that_must_not_guess_its_start_stops_without_a_checkpoint() {
    let rig = Rig::new(&[&["one"]]).await;
    stops_with(
        rig.join("well", &[("auto.offset.reset", "error")]).await,
        "change `auto.offset.reset`",
    )
    .await;
}

/// The group has read one event. Retention has then deleted three more, and one has come since.
async fn past_retention() -> Rig {
    let rig = Rig::new(&[&["one"]]).await;
    let first = rig.join("first", &[]).await;
    rig.sees("first", "one", 0).await;
    first.shutdown().await.unwrap();
    for _ in 0..3 {
        rig.topic.push(0, "lost").await;
    }
    rig.topic.expire().await;
    rig.topic.push(0, "kept").await;
    rig
}

pub(super) fn dropped(events: &Events) -> Vec<i64> {
    let reports =
        events.json().into_iter().filter(|event| event["message"] == "events were dropped unread");
    reports.map(|report| report["events"].as_i64().unwrap()).collect()
}

#[tokio::test]
async fn when_retention_passes_the_checkpoint_the_loss_is_reported_and_the_rest_is_read() {
    for reset in ["earliest", "latest"] {
        let (rig, events) = (past_retention().await, Events::collect(true));
        #[cfg(feature = "metrics")]
        let metrics = testkit::metrics::Metrics::collect();
        let _trigger = rig.join("well", &[("auto.offset.reset", reset)]).await;
        rig.sees("well", "kept", 0).await;
        assert_eq!((rig.seen_by("well"), dropped(&events)), (fresh(&["kept"]), vec![3]));
        #[cfg(feature = "metrics")]
        assert!(
            metrics
                .lines()
                .contains(&"retry_host_events_skipped_total function=index: 3".to_owned())
        );
    }
    let rig = past_retention().await;
    stops_with(
        rig.join("well", &[("auto.offset.reset", "error")]).await,
        "change `auto.offset.reset`",
    )
    .await;
}

#[tokio::test]
async fn a_topic_that_is_made_anew_is_read_from_its_start() {
    use rdkafka::admin::{AdminOptions, NewTopic, TopicReplication};
    for settings in [CLASSIC, &[NEW_PROTOCOL]] {
        let rig = Rig::new(&[&["one", "two", "three"]]).await;
        let settings = [settings, &[("topic.metadata.refresh.interval.ms", "500")]].concat();
        let _trigger = rig.join("well", &settings).await;
        until(async || rig.topic.committed(0) == Some(3)).await;
        let (admin, options) = (rig.topic.admin(), AdminOptions::new());
        admin.delete_topics(&[&rig.topic.name], &options).await.unwrap();
        let new = [NewTopic::new(&rig.topic.name, 1, TopicReplication::Fixed(1))];
        until(async || admin.create_topics(&new, &options).await.unwrap()[0].is_ok()).await;
        let producer: rdkafka::producer::FutureProducer = rig.topic.client(&[]);
        producer.send(rig.topic.record().payload(b"anew"), secs(60)).await.unwrap();
        rig.sees("well", "anew", 0).await;
    }
}
