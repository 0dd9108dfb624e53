//! What is particular to RabbitMQ.

use crate::log::{Log, logging};
use crate::starting::{declining, refusal, taking};
use lapin::options::{QueueDeclareOptions, QueueDeleteOptions};
use lapin::types::{AMQPValue, FieldArray, FieldTable};
use lapin::{BasicProperties, Connection, ConnectionProperties};
use retry_host::{InvocationContext, QueueTrigger};
use retry_rabbitmq::RabbitQueue;
use retry_runtime::ErrorClass::Permanent;
use retry_runtime::{ClassifyExt, RetryPolicy};
use serde_json::Value;
use std::collections::BTreeSet;
use std::time::Duration;
use testkit::events::Events;
use testkit::rabbit::{self, Classic, Quorum};
use testkit::{Broker, address_in, eventually, fresh_name, setting};

fn text(text: &str) -> AMQPValue {
    AMQPValue::LongString(text.into())
}

fn table<const N: usize>(entries: [(&str, AMQPValue); N]) -> FieldTable {
    let mut table = FieldTable::default();
    for (name, value) in entries {
        table.insert(name.into(), value);
    }
    table
}

#[tokio::test]
async fn the_poison_copy_keeps_the_bytes_and_the_properties_and_tells_the_error() {
    let (queue, other, records) =
        (Quorum::create().await, Classic::create().await, Log::<Value>::new());
    let copies = AMQPValue::FieldArray(FieldArray::from(vec![text(&other.name)]));
    let kept = BasicProperties::default()
        .with_message_id("order-7".into())
        .with_correlation_id("cart-1".into())
        .with_content_type("image/png".into())
        .with_priority(3);
    let sent = kept.clone().with_expiration("600000".into()).with_user_id("tests".into());
    queue
        .publish(b"\xff\x00", sent.with_headers(table([("tenant", text("north")), ("CC", copies)])))
        .await;

    let handler = async |_: Vec<u8>, _: InvocationContext| Err::<(), _>("é".repeat(600));
    let builder =
        QueueTrigger::bytes_builder("ship", queue.source(), handler).on_failure(records.clone());
    let _trigger =
        builder.policy(RetryPolicy::fixed_delay(2, Duration::ZERO)).start().await.unwrap();
    assert_eq!(records.reaches(1).await[0]["requestContext"]["requestId"], "order-7");

    let copy = queue.take(&format!("{}-poison", queue.name)).await.remove(0);
    let mut headers = copy.properties.headers().clone().unwrap().inner().clone();
    headers.remove("x-delivery-count");
    let expected = table([
        ("tenant", text("north")),
        ("x-retry-condition", text("RetriesExhausted")),
        ("x-retry-error", text(&"é".repeat(512))),
        ("x-retry-exchange", text("")),
        ("x-retry-id", text("order-7")),
        ("x-retry-routing-key", text(&queue.name)),
        ("x-retry-user-id", text("tests")),
    ]);
    assert_eq!((&copy.data[..], &headers), (&b"\xff\x00"[..], expected.inner()));
    let without_headers =
        |properties: BasicProperties| properties.with_headers(FieldTable::default());
    assert_eq!(without_headers(copy.properties), without_headers(kept.with_delivery_mode(2)));
    assert_eq!(other.take(&other.name).await.len(), 1, "only the sender's own copy");
}

#[tokio::test]
async fn a_long_wait_does_not_hold_a_short_one_up() {
    let (queue, seen) = (Quorum::create().await, Log::new());
    let handler = logging!(seen, |millis: u64, context: InvocationContext| {
        seen.push(millis);
        (context.retry_count() > 0)
            .then_some(())
            .ok_or("busy")
            .retry_after(Duration::from_millis(millis))?;
    });
    let year = Duration::from_hours(365 * 24);
    queue.send(&[year.as_millis().to_string(), "300".to_owned()]).await;
    let policy = RetryPolicy::fixed_delay(1, Duration::ZERO).with_max_retry_after(year);
    let _trigger = QueueTrigger::builder("ship", queue.source(), handler)
        .concurrency(1)
        .policy(policy)
        .start()
        .await
        .unwrap();
    assert_eq!(seen.reaches(3).await, [31_536_000_000, 300, 300]);
    assert_eq!(queue.ready(&format!("{}-wait-34359738368ms", queue.name)).await, 1);
}

#[tokio::test]
async fn a_message_stays_until_a_full_poison_queue_has_room() {
    let (events, queue, poison) = (Events::collect(false), Classic::create().await, fresh_name());
    let arguments =
        table([("x-max-length", AMQPValue::LongInt(1)), ("x-overflow", text("reject-publish"))]);
    queue
        .channel
        .queue_declare(poison.as_str().into(), QueueDeclareOptions::durable(), arguments)
        .await
        .unwrap();
    queue.send(&["1".to_owned(), "2".to_owned()]).await;
    let (_trigger, records) = declining(queue.source().with_poison_queue(&poison)).await;
    eventually(async || events.text().contains("may be full").then_some(())).await;
    let mut copies = queue.take(&poison).await;
    records.reaches(2).await;
    copies.extend(queue.take(&poison).await);
    assert_eq!(
        copies.iter().map(|copy| &copy.data[..]).collect::<BTreeSet<_>>(),
        [&b"1"[..], b"2"].into()
    );
}

#[tokio::test]
async fn a_deleted_poison_queue_is_made_again_and_a_deleted_queue_stops_the_trigger() {
    let queue = Quorum::create().await;
    let (trigger, records) = declining(queue.source()).await;
    let delete = async |name: String| {
        queue.channel.queue_delete(name.into(), QueueDeleteOptions::default()).await.unwrap()
    };
    delete(format!("{}-poison", queue.name)).await;
    queue.send(&(0..40).map(|order| order.to_string()).collect::<Vec<_>>()).await;
    records.reaches(40).await;
    assert_eq!(queue.take_poisoned().await.into_iter().collect::<BTreeSet<_>>().len(), 40);

    delete(queue.name.clone()).await;
    let error = tokio::time::timeout(Duration::from_secs(120), trigger.stopped())
        .await
        .unwrap()
        .unwrap_err();
    assert!(error.to_string().contains("no queue"), "{error}");
}

#[tokio::test]
async fn shutdown_does_not_count_what_was_only_prefetched() {
    let (queue, seen) = (Quorum::create().await, Log::new());
    queue.send(&(0..10).map(|order| order.to_string()).collect::<Vec<_>>()).await;
    let handler = logging!(seen, |_: u32, context: InvocationContext| {
        if seen.push(context.retry_count()) == 1 {
            std::future::pending::<()>().await;
        }
    });
    let builder = QueueTrigger::builder("ship", queue.source().with_prefetch(10), handler.clone());
    let trigger = builder.concurrency(1).grace_period(Duration::ZERO).start().await.unwrap();
    seen.reaches(1).await;
    eventually(async || queue.is_empty().await.then_some(())).await;
    trigger.shutdown().await.unwrap();
    let _trigger = QueueTrigger::builder("ship", queue.source(), handler).start().await.unwrap();
    assert_eq!(seen.reaches(11).await.iter().sum::<u32>(), 1);
}

#[tokio::test]
async fn it_connects_over_tls_and_through_a_function() {
    address_in("AMQPS_URL");
    let queue = Quorum::create().await;
    let own =
        || async { Connection::connect(&rabbit::url(), ConnectionProperties::default()).await };
    for source in [
        RabbitQueue::from_url(&setting("AMQPS_URL"), &queue.name).unwrap(),
        RabbitQueue::from_connector(own, &queue.name),
    ] {
        queue.send(&["7".to_owned()]).await;
        let (trigger, bodies) = taking(source).await;
        assert_eq!(bodies.reaches(1).await, [b"7"]);
        trigger.shutdown().await.unwrap();
    }
}

#[tokio::test]
async fn a_wrong_credential_or_a_missing_queue_is_an_error_at_start_that_shows_no_password() {
    let (events, queue) = (Events::collect(false), Quorum::create().await);
    let at = |from: &str, to: &str| {
        RabbitQueue::from_url(&rabbit::url().replace(from, to), &queue.name).unwrap()
    };
    let named = |name: &str| RabbitQueue::from_url(&rabbit::url(), name).unwrap();
    let mut shown = format!("{:?}", queue.source());
    for url in [
        "amqp://tests:dummy-password/x@127.0.0.1",
        "tests:dummy-password@127.0.0.1",
        "amqp://127.0.0.1?heartbeat=dummy-password",
    ] {
        shown += &RabbitQueue::from_url(url, "orders").unwrap_err().to_string();
    }
    for (source, cause) in [
        (at("dummy-password", "wrong-dummy-password"), "check the user, the password"),
        (at("%2f", "elsewhere"), "check the virtual host"),
        (named("missing"), "no queue 'missing' in vhost '/'; declare the queue"),
        (named(""), "use 1 to 235"),
        (named(&"q".repeat(236)), "use 1 to 235"),
        (queue.source().with_poison_queue(&queue.name), "its own poison queue"),
        (queue.source().with_poison_queue("amq.poison"), "cannot declare \"amq.poison\""),
        (queue.source().with_prefetch(0), "prefetch of zero"),
    ] {
        shown += &refusal(source, Permanent, cause).await;
    }
    shown += &events.text();
    assert!(!shown.contains("dummy-password"), "{shown}");
}

#[tokio::test]
#[ignore = "it restarts the server, so it runs alone"]
async fn counts_and_waits_outlive_a_restart_of_the_broker() {
    let (name, seen, records) = (fresh_name(), Log::new(), Log::<Value>::new());
    let queue = Classic::named(&name).await;
    let handler = logging!(seen, |order: u32, context: InvocationContext| {
        seen.push((order, context.retry_count()));
        Err::<(), _>("declined")?;
    });
    let builder =
        QueueTrigger::builder("ship", queue.source(), handler).on_failure(records.clone());
    let trigger = builder
        .policy(RetryPolicy::schedule(&[Duration::from_secs(10), Duration::ZERO]))
        .start()
        .await
        .unwrap();
    queue.send(&["7".to_owned()]).await;
    seen.reaches(1).await;
    rabbit::control(&["stop_app"]).await;
    rabbit::control(&["start_app"]).await;
    records.reaches(1).await;
    trigger.shutdown().await.unwrap();
    assert_eq!(seen.all(), [(7, 0), (7, 1), (7, 2)]);
    assert_eq!(Classic::named(&name).await.take_poisoned().await, ["7"]);
}
