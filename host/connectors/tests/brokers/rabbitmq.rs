//! What is particular to RabbitMQ.

use crate::starting::{declining, refusal, taking};
use brokerkit::rabbit::{self, Classic, Quorum};
use brokerkit::{Broker, address_in, eventually, fresh_name, setting};
use lapin::options::{BasicPublishOptions, QueueDeclareOptions, QueueDeleteOptions};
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
use testlog::{Log, logging};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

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
async fn a_full_poison_queue_sends_messages_back_to_wait_and_blocks_nothing() {
    let (events, queue, poison) = (Events::collect(false), Quorum::create().await, fresh_name());
    let arguments =
        table([("x-max-length", AMQPValue::LongInt(1)), ("x-overflow", text("reject-publish"))]);
    queue
        .channel
        .queue_declare(poison.as_str().into(), QueueDeclareOptions::durable(), arguments)
        .await
        .unwrap();
    queue.send(&["one", "two", "three", "7"].map(String::from)).await;
    let (orders, records) = (Log::new(), Log::<Value>::new());
    let handler = logging!(orders, |order: u32, _: InvocationContext| orders.push(order));
    let builder = QueueTrigger::builder("ship", queue.source().with_poison_queue(&poison), handler);
    let _trigger = builder.concurrency(1).on_failure(records.clone()).start().await.unwrap();
    assert_eq!(orders.reaches(1).await, [7]);
    assert_eq!((queue.ready(&poison).await, records.all().len()), (1, 1));
    assert_eq!(queue.ready(&format!("{}-wait-65536ms", queue.name)).await, 2);
    assert!(events.text().contains("may be full"));
}

#[tokio::test]
async fn headers_that_leave_no_room_for_the_count_are_poisoned_as_they_are() {
    let queue = Classic::create().await;
    for bytes in [131_072 - 100, 131_072 - 7000] {
        let headers = table([("large", text(&"x".repeat(bytes)))]);
        queue.publish(b"7", BasicProperties::default().with_headers(headers)).await;
    }
    let (_trigger, records) = declining(queue.source()).await;
    let errors: BTreeSet<_> = (records.reaches(2).await.iter())
        .map(|record| record["responsePayload"]["errorMessage"].as_str().unwrap()[..8].to_owned())
        .collect();
    assert_eq!(errors, ["declined", "the mess"].map(String::from).into());
    assert_eq!(queue.take_poisoned().await, ["7", "7"]);
}

/// lapin cannot send such a property, so a relay puts it in.
#[tokio::test]
async fn a_property_that_is_not_utf8_stops_the_trigger_before_the_broker_drops_messages() {
    let queue = Quorum::create().await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = rabbit::url().replace(&queue.address(), &listener.local_addr().unwrap().to_string());
    let server = tokio::net::TcpStream::connect(queue.address()).await.unwrap();
    tokio::spawn(async move {
        let (mut from_client, mut to_client) = listener.accept().await.unwrap().0.into_split();
        let (mut from_server, mut to_server) = server.into_split();
        tokio::spawn(async move { tokio::io::copy(&mut from_server, &mut to_client).await });
        while let Ok(byte) = from_client.read_u8().await {
            to_server.write_u8(if byte == b'~' { 0xff } else { byte }).await.unwrap();
        }
    });
    let connection = Connection::connect(&url, ConnectionProperties::default()).await.unwrap();
    let (channel, properties) =
        (connection.create_channel().await.unwrap(), BasicProperties::default());
    let (name, properties) =
        (queue.name.as_str().into(), properties.with_correlation_id("~".into()));
    channel
        .basic_publish("".into(), name, BasicPublishOptions::default(), b"7", properties)
        .await
        .unwrap();
    eventually(async || (!queue.is_empty().await).then_some(())).await;

    let handler = async |_: u32, _: InvocationContext| Ok::<(), String>(());
    let stopped = async {
        QueueTrigger::builder("ship", queue.source(), handler).start().await?.stopped().await
    };
    let error = tokio::time::timeout(Duration::from_secs(30), stopped).await.unwrap().unwrap_err();
    assert!(error.to_string().contains("not UTF-8"), "{error}");
    eventually(async || (!queue.is_empty().await).then_some(())).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn shutdowns_under_load_use_up_no_delivery() {
    let (queue, counts) = (Quorum::create().await, Log::new());
    queue.send(&vec!["7".to_owned(); 3000]).await;
    let handler =
        logging!(counts, |_: u32, context: InvocationContext| counts.push(context.retry_count()));
    for prefetch in [16, 200].into_iter().cycle() {
        let source = queue.source().with_prefetch(prefetch);
        let trigger = QueueTrigger::builder("ship", source, handler.clone()).start().await.unwrap();
        counts.reaches((counts.all().len() + 300).min(3000)).await;
        trigger.shutdown().await.unwrap();
        if counts.all().len() >= 3000 {
            break;
        }
    }
    assert_eq!((counts.all().len(), counts.all().iter().sum::<u32>()), (3000, 0));
}

#[tokio::test]
async fn a_wait_queue_that_may_not_be_declared_stops_the_trigger() {
    let (queue, user) = (Quorum::create().await, fresh_name());
    rabbit::control(&["add_user", &user, "dummy-password"]).await;
    rabbit::control(&["set_permissions", &user, "poison$|-128ms$", ".*", ".*"]).await;
    queue.send(&["7".to_owned()]).await;
    let source =
        RabbitQueue::from_url(&rabbit::url().replace("tests:", &format!("{user}:")), &queue.name);
    let handler = async |_: u32, _: InvocationContext| Err::<(), _>("busy");
    let trigger = QueueTrigger::builder("ship", source.unwrap(), handler).start().await.unwrap();
    let error = tokio::time::timeout(Duration::from_secs(30), trigger.stopped())
        .await
        .unwrap()
        .unwrap_err();
    assert!(error.to_string().contains("-wait-4096ms\": ACCESS_REFUSED"), "{error}");
    eventually(async || (!queue.is_empty().await).then_some(())).await;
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
    let _alone = rabbit::WHOLE_SERVER.lock().await;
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
