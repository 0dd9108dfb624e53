//! Members come and go, under each of the group's protocols.

use super::{CLASSIC, NEW_PROTOCOL, Rig, fresh, stops_with};
use crate::log::{Log, logging};
use futures_util::future::join_all;
use hostkit::kafka::{PATIENCE, PROTOCOLS, Topic};
use rdkafka::admin::{AdminOptions, NewPartitions};
use rdkafka::producer::FutureProducer;
use retry_host::{Batch, KafkaEvent, KafkaStream, StreamTrigger};
use std::time::Duration;
use testkit::events::Events;
use testkit::time::secs;
use tokio::time::sleep;

#[tokio::test]
async fn long_retries_keep_the_membership_and_stall_one_partition() {
    let rig = Rig::new(&[&["hard", "behind"], &[]]).await;
    let trigger = rig.join("stuck", &[NEW_PROTOCOL, ("max.poll.interval.ms", "4000")]).await;
    // Six seconds of retries outlast `max.poll.interval.ms`. A lost partition would restart the count.
    rig.sees("stuck", "hard", 60).await;
    rig.topic.push(1, "other").await;
    rig.sees("stuck", "other", 0).await;
    trigger.shutdown().await.unwrap();
    let firsts: Vec<_> =
        rig.seen_by("stuck").into_iter().filter(|(_, count)| *count == 0).collect();
    assert_eq!(
        (firsts, rig.topic.committed(0), rig.topic.committed(1)),
        (fresh(&["hard", "other"]), None, Some(1))
    );
}

#[tokio::test]
async fn a_rebalance_ends_the_retries_before_the_partition_moves() {
    let under = async |settings: &[(&str, &str)]| {
        let rig = Rig::new(&[&["hard 0", "after 0"], &["hard 1", "after 1"]]).await;
        let stuck = rig.join("stuck", settings).await;
        rig.sees("stuck", "hard 0", 1).await;
        let well = rig.join("well", settings).await;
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
    join_all(PROTOCOLS.map(under)).await;
}

/// Members join and leave eight times while six partitions are busy.
async fn churn(settings: &[(&str, &str)], commit_interval: Duration) {
    let (rig, seen) = (Rig::new(&[&[][..]; 6]).await, Log::new());
    let join = async |member: u32| {
        let handler = logging!(seen, |batch: Batch<KafkaEvent>| {
            sleep(Duration::from_millis(5)).await;
            for event in batch.events() {
                seen.push((member, event.partition(), event.offset()));
            }
        });
        let source = rig.source(settings).with_commit_interval(commit_interval);
        let builder = StreamTrigger::builder("index", source, handler).batch_size(3);
        let trigger = builder.skip_failed_batches().start().await.unwrap();
        seen.until(|seen| seen.iter().rev().take(100).any(|(by, ..)| *by == member)).await;
        trigger
    };
    let mut pushed = 0;
    let produce = async {
        loop {
            join_all((0..6).map(|partition| rig.topic.push(partition, "text"))).await;
            pushed += 1;
            sleep(Duration::from_millis(5)).await;
        }
    };
    let come_and_go = async {
        let mut members = vec![join(0).await, join(1).await];
        for member in 2..6 {
            members.push(join(member).await);
            members.remove(0).shutdown().await.unwrap();
        }
        members
    };
    let members =
        tokio::select! { () = produce => unreachable!(), members = come_and_go => members };
    let has_ended = |seen: &[(u32, i32, i64)], partition| {
        seen.iter().rev().any(|(_, of, offset)| *of == partition && offset + 1 >= pushed)
    };
    seen.until(|seen| (0..6).all(|partition| has_ended(seen, partition))).await;
    for member in members {
        member.shutdown().await.unwrap();
    }
    for partition in 0..6 {
        let offsets = seen.all().into_iter().filter(|(_, of, _)| *of == partition);
        for (expected, (member, _, offset)) in (0..).zip(offsets) {
            assert_eq!(offset, expected, "member {member} under {settings:?}, {commit_interval:?}");
        }
    }
}

#[tokio::test]
async fn rebalances_under_load_neither_lose_nor_repeat_an_event() {
    let events = Events::collect(true);
    for commit_interval in [Duration::ZERO, Duration::from_millis(300), secs(3600)] {
        join_all(PROTOCOLS.map(|settings| churn(settings, commit_interval))).await;
    }
    assert!(!events.text().contains("WARN"), "{}", events.text());
}

#[tokio::test]
async fn a_partition_that_is_added_is_read_from_its_start() {
    let under = async |settings: &[(&str, &str)]| {
        let rig = Rig::new(&[&["one"]]).await;
        let settings = [settings, &[("topic.metadata.refresh.interval.ms", "500")]].concat();
        let _trigger = rig.join("well", &settings).await;
        rig.sees("well", "one", 0).await;
        let more = [NewPartitions::new(&rig.topic.name, 2)];
        rig.topic.admin().create_partitions(&more, &AdminOptions::new()).await.unwrap();
        testkit::time::until(async || rig.topic.ends(1).is_some()).await;
        let producer: FutureProducer = rig.topic.client(&[]);
        producer.send(rig.topic.record().partition(1).payload(b"two"), PATIENCE).await.unwrap();
        rig.sees("well", "two", 0).await;
        assert_eq!(rig.seen_by("well"), fresh(&["one", "two"]));
    };
    join_all(PROTOCOLS.map(under)).await;
}

#[tokio::test]
async fn a_member_that_the_group_refuses_stops() {
    let beside = async |first: &[(&str, &str)], second: &[(&str, &str)]| {
        let rig = Rig::new(&[&["one"]]).await;
        let first = rig.join("first", first).await;
        rig.sees("first", "one", 0).await;
        (first, rig.join("second", second).await)
    };
    // These words are in the client's explanation, and not in the error's code.
    let (_first, second) = beside(CLASSIC, PROTOCOLS[1]).await;
    stops_with(second, "JoinGroup failed").await;

    let twins = [CLASSIC, &[("group.instance.id", "twin")]].concat();
    let (first, _second) = beside(&twins, &twins).await;
    stops_with(first, "start a new trigger").await;
    let twins = [NEW_PROTOCOL, ("group.instance.id", "twin")];
    let (_first, second) = beside(&twins, &twins).await;
    stops_with(second, "start a new trigger").await;

    let rig = Rig::new(&[&["one"]]).await;
    let hasty = [CLASSIC, &[("session.timeout.ms", "1000")]].concat();
    stops_with(rig.join("well", &hasty).await, "the group's settings").await;
    let unknown = [NEW_PROTOCOL, ("group.remote.assignor", "lottery")];
    stops_with(rig.join("well", &unknown).await, "assignor").await;
}

#[tokio::test]
async fn a_topic_with_a_name_that_no_topic_can_have_stops_the_trigger() {
    let under = async |settings: &[(&str, &str)]| {
        let rig = Rig::new(&[&[]]).await;
        let Topic { name, servers, .. } = &rig.topic;
        let own = [("bootstrap.servers", &**servers), ("group.id", name)];
        let source = KafkaStream::new(["new orders"], own.iter().chain(settings).copied()).unwrap();
        stops_with(rig.start("well", source).await, "check the topics' names").await;
    };
    join_all(PROTOCOLS.map(under)).await;
}

#[tokio::test]
async fn a_topic_that_is_missing_is_reported() {
    for settings in PROTOCOLS {
        let (rig, events) = (Rig::new(&[&[]]).await, Events::collect(true));
        let Topic { name, servers, .. } = &rig.topic;
        let own = [("bootstrap.servers", &**servers), ("group.id", name)];
        let source = KafkaStream::new(["odrers"], own.iter().chain(settings).copied()).unwrap();
        let trigger = rig.start("well", source).await;
        testkit::time::until(async || events.text().contains("odrers")).await;
        trigger.shutdown().await.unwrap();
    }
}
