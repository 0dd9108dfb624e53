//! RabbitMQ's own limits, and the policies that an operator may set.

use crate::starting::taking;
use brokerkit::rabbit::{self, Classic, Quorum};
use brokerkit::{Broker, eventually};
use lapin::BasicProperties;
use lapin::types::{AMQPValue, FieldTable};
use retry_host::{InvocationContext, QueueTrigger};
use retry_runtime::{ClassifyExt, RetryPolicy};
use std::time::{Duration, Instant};
use testkit::events::Events;
use testlog::{Log, logging};

async fn set_policy(name: &str, definition: &str) {
    let pattern = format!("^{name}");
    rabbit::control(&["set_policy", name, &pattern, definition, "--apply-to", "queues"]).await;
}

#[tokio::test]
async fn a_stale_delivery_count_is_not_counted() {
    let (queue, counts, mut headers) = (Quorum::create().await, Log::new(), FieldTable::default());
    headers.insert("x-delivery-count".into(), AMQPValue::LongLongInt(5));
    queue.publish(b"7", BasicProperties::default().with_headers(headers)).await;
    let handler =
        logging!(counts, |_: u32, context: InvocationContext| counts.push(context.retry_count()));
    let _trigger = QueueTrigger::builder("ship", queue.source(), handler).start().await.unwrap();
    assert_eq!(counts.reaches(1).await, [0]);
}

/// Keeping a queue in use must not run into its delivery limit either.
#[tokio::test]
async fn the_wait_and_poison_queues_outlive_an_expiry_and_no_wait_ends_early() {
    let (queue, runs, wait) = (Quorum::create().await, Log::new(), Duration::from_secs(40));
    set_policy(&queue.name, r#"{"expires": 12000, "delivery-limit": 2}"#).await;
    queue.send(&["0", "1"].map(String::from)).await;
    let handler = logging!(runs, |order: u32, context: InvocationContext| {
        (order != 0).then_some(()).ok_or("declined").permanent()?;
        runs.push((context.retry_count(), Instant::now()));
        (context.retry_count() > 0).then_some(()).ok_or("busy")?;
    });
    let builder = QueueTrigger::builder("ship", queue.source(), handler);
    let trigger = builder.policy(RetryPolicy::fixed_delay(1, wait)).start().await.unwrap();
    let [(0, first), (1, second)] = runs.reaches(2).await[..] else { panic!("{:?}", runs.all()) };
    assert!(second - first >= wait);
    trigger.shutdown().await.unwrap();
    assert_eq!(queue.take_poisoned().await, ["0"]);
}

#[tokio::test]
async fn after_the_consumer_timeout_the_trigger_subscribes_again() {
    let (events, queue, runs) = (Events::collect(false), Quorum::create().await, Log::new());
    set_policy(&queue.name, r#"{"consumer-timeout": 1000}"#).await;
    queue.send(&["7".to_owned()]).await;
    let handler = logging!(runs, |_: u32, _: InvocationContext| {
        if runs.push(()) == 1 {
            runs.reaches(2).await;
        }
    });
    let builder = QueueTrigger::builder("ship", queue.source(), handler);
    let trigger = builder.timeout(Duration::from_secs(600)).start().await.unwrap();
    tokio::select! {
        stopped = trigger.stopped() => panic!("{stopped:?}"),
        _ = runs.reaches(2) => trigger.shutdown().await.unwrap(),
    }
    assert!(events.text().contains("timed out"), "{}", events.text());
}

#[tokio::test]
#[ignore = "it blocks every publisher, so it runs alone"]
async fn a_broker_that_is_short_of_memory_is_worked_off() {
    let _alone = rabbit::WHOLE_SERVER.lock().await;
    let (queue, other) = (Classic::create().await, Classic::create().await);
    queue.send(&["7".to_owned()]).await;
    other.channel.basic_get(queue.name.as_str().into(), <_>::default()).await.unwrap().unwrap();
    other.channel.close(200, "OK".into()).await.unwrap();
    eventually(async || (!queue.is_empty().await).then_some(())).await;

    rabbit::control(&["set_vm_memory_high_watermark", "0"]).await;
    let (trigger, bodies) = taking(queue.source()).await;
    bodies.reaches(1).await;
    rabbit::control(&["set_vm_memory_high_watermark", "0.6"]).await;
    queue.send(&["8".to_owned()]).await;
    bodies.reaches(2).await;
    trigger.shutdown().await.unwrap();
    assert_eq!(bodies.all(), [b"7", b"8"]);
}
