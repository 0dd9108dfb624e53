//! Topics that are written in transactions. The end of each takes an offset, and is no event.

use super::offsets::dropped;
use super::{Rig, fresh};
use hostkit::kafka::PATIENCE;
use rdkafka::producer::{FutureProducer, Producer};
use std::time::Duration;
use testkit::events::Events;
use testkit::time::until;

/// Writes the texts in a transaction, and leaves it open.
async fn begin(rig: &Rig, texts: &[&str]) -> FutureProducer {
    let producer: FutureProducer =
        rig.topic.client(&[("transactional.id", &format!("{}-{}", rig.topic.name, texts[0]))]);
    producer.init_transactions(PATIENCE).unwrap();
    producer.begin_transaction().unwrap();
    for text in texts {
        producer.send(rig.topic.record().payload(text.as_bytes()), PATIENCE).await.unwrap();
    }
    producer
}

#[tokio::test]
async fn only_committed_events_are_handled_and_the_checkpoint_reaches_the_end() {
    for interval in [Duration::ZERO, Duration::from_millis(200)] {
        let (rig, events) = (Rig::new(&[&[]]).await, Events::collect(true));
        begin(&rig, &["aborted at first"]).await.abort_transaction(PATIENCE).unwrap();
        let trigger = rig.start("well", rig.source(&[]).with_commit_interval(interval)).await;
        until(async || rig.topic.committed(0) == Some(2)).await;
        begin(&rig, &["one", "two"]).await.commit_transaction(PATIENCE).unwrap();
        until(async || rig.topic.committed(0) == Some(5)).await;

        let open = begin(&rig, &["three"]).await;
        begin(&rig, &["aborted"]).await.abort_transaction(PATIENCE).unwrap();
        rig.topic.push(0, "four").await;
        open.commit_transaction(PATIENCE).unwrap();
        until(async || rig.topic.committed(0) == Some(10)).await;
        trigger.shutdown().await.unwrap();
        assert_eq!(rig.seen_by("well"), fresh(&["one", "two", "three", "four"]));
        assert_eq!(events.text(), "");
    }
}

#[tokio::test]
async fn the_checkpoint_never_passes_an_event_that_is_still_retried() {
    let rig = Rig::new(&[&[]]).await;
    begin(&rig, &["one", "hard"]).await.commit_transaction(PATIENCE).unwrap();
    let trigger = rig.join("stuck", &[]).await;
    rig.sees("stuck", "hard", 15).await;
    trigger.shutdown().await.unwrap();
    assert_eq!(rig.topic.committed(0), Some(1));
}

#[tokio::test]
async fn retention_of_what_was_read_is_no_loss() {
    let (rig, events) = (Rig::new(&[&[]]).await, Events::collect(true));
    let first = rig.join("well", &[]).await;
    begin(&rig, &["one"]).await.commit_transaction(PATIENCE).unwrap();
    until(async || rig.topic.committed(0) == Some(2)).await;
    rig.topic.expire().await;
    begin(&rig, &["two"]).await.commit_transaction(PATIENCE).unwrap();
    until(async || rig.topic.committed(0) == Some(4)).await;
    first.shutdown().await.unwrap();

    rig.topic.expire().await;
    rig.topic.push(0, "three").await;
    let _second = rig.join("well", &[("auto.offset.reset", "error")]).await;
    rig.sees("well", "three", 0).await;
    assert!(dropped(&events).is_empty(), "{}", events.text());
}

#[tokio::test]
async fn a_group_that_starts_at_the_end_gets_a_transaction_that_is_open() {
    let rig = Rig::new(&[&["old"]]).await;
    let open = begin(&rig, &["new"]).await;
    let _trigger = rig.join("well", &[("auto.offset.reset", "latest")]).await;
    until(async || rig.topic.committed(0) == Some(1)).await;
    open.commit_transaction(PATIENCE).unwrap();
    rig.sees("well", "new", 0).await;
    assert_eq!(rig.seen_by("well"), fresh(&["new"]));
}
