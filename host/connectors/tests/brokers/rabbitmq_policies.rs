//! RabbitMQ's own limits, and the policies that an operator may set.

use crate::starting::taking;
use brokerkit::rabbit::{self, Classic, Quorum};
use brokerkit::{Broker, eventually};
use lapin::BasicProperties;
use lapin::types::{AMQPValue, FieldTable};
use retry_host::{InvocationContext, InvocationRecord, QueueTrigger};
use retry_runtime::{ClassifyExt, RetryPolicy};
use std::time::{Duration, Instant};
use testkit::events::Events;
use testkit::proxy::Proxy;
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

/// The messages have no ids, and two of them are alike.
#[tokio::test]
async fn a_destination_that_is_down_across_consumer_timeouts_repeats_nothing() {
    let (events, queue, runs) = (Events::collect(true), Quorum::create().await, Log::new());
    set_policy(&queue.name, r#"{"consumer-timeout": 1000, "delivery-limit": 4}"#).await;
    queue.send(&["1", "1", "2", "0"].map(String::from)).await;
    let handler = logging!(runs, |order: u32, _: InvocationContext| {
        runs.push(order);
        (order == 0).then_some(()).ok_or("declined").permanent()?;
    });
    let (is_up, records) = (Log::new(), Log::new());
    let logs = (is_up.clone(), records.clone());
    let destination = logging!(logs, |_: InvocationRecord| {
        logs.0.all().first().ok_or("down")?;
        logs.1.push(());
    });
    let builder = QueueTrigger::builder("ship", queue.source(), handler);
    let trigger =
        builder.on_failure(destination.clone()).on_success(destination).start().await.unwrap();
    let timeouts = || events.json().iter().filter(|event| event["action"] == "receive").count();
    eventually(async || (timeouts() >= 7).then_some(())).await;
    // Had the queue dropped them at its limit, the timeouts would have ended.
    is_up.push(());
    records.reaches(4).await;
    eventually(async || (queue.total().await == 0).then_some(())).await;
    trigger.shutdown().await.unwrap();

    let mut poisoned = queue.take_poisoned().await;
    poisoned.sort_unstable();
    assert_eq!(poisoned, ["1", "1", "2"]);
    assert_eq!((runs.all().len(), records.all().len()), (4, 4));
}

#[tokio::test]
async fn a_record_that_is_taken_while_the_connection_is_lost_ends_its_message() {
    let (queue, runs, gate) = (Quorum::create().await, Log::new(), Log::new());
    let (events, proxy) = (Events::collect(true), Proxy::to(&queue.address()).await.unwrap());
    queue.send(&["7".to_owned()]).await;
    let handler = logging!(runs, |order: u32, _: InvocationContext| runs.push(order));
    let destination = logging!(gate, |_: InvocationRecord| {
        gate.push("offered");
        gate.reaches(2).await;
        gate.push("taken");
    });
    let builder = QueueTrigger::builder("ship", queue.source_via(&proxy.address), handler);
    let _trigger = builder.on_success(destination).start().await.unwrap();
    gate.reaches(1).await;
    proxy.go_down();
    // Until the worker has seen the loss too, it would acknowledge into the dead connection.
    let worker_knows = || events.json().iter().any(|event| event["action"] == "receive");
    eventually(async || (worker_knows() && !queue.is_empty().await).then_some(())).await;
    gate.push("open");
    gate.reaches(3).await;
    proxy.start_afresh();
    eventually(async || (queue.is_empty().await && queue.total().await == 0).then_some(())).await;
    queue.send(&["8".to_owned()]).await;
    assert_eq!(runs.reaches(2).await, [7, 8]);
}

#[tokio::test]
async fn a_shutdown_before_the_record_is_taken_does_not_poison_a_success() {
    let (queue, counts) = (Quorum::create().await, Log::new());
    queue.send(&["7".to_owned()]).await;
    let handler =
        logging!(counts, |_: u32, context: InvocationContext| counts.push(context.retry_count()));
    for runs in 1..=3 {
        let down = async |_| Err::<(), retry_host::BoxError>("down".into());
        let builder =
            QueueTrigger::builder("ship", queue.source(), handler.clone()).on_success(down);
        let builder = builder.policy(RetryPolicy::fixed_delay(0, Duration::ZERO));
        let trigger = builder.grace_period(Duration::from_secs(1)).start().await.unwrap();
        counts.reaches(runs).await;
        trigger.shutdown().await.unwrap();
    }
    assert_eq!((counts.all(), queue.take_poisoned().await.len()), (vec![0; 3], 0));
}

/// A channel keeps its acknowledgements to itself while 32 are on their way into a quorum queue's
/// log, and drops them if it is closed.
#[tokio::test]
#[ignore = "it stalls every quorum queue, so it runs alone"]
async fn a_shutdown_on_a_slow_disk_repeats_nothing() {
    let _alone = rabbit::WHOLE_SERVER.lock().await;
    for unread in [0, 5] {
        let (queue, runs, gate) = (Quorum::create().await, Log::new(), Log::new());
        queue.send(&vec!["7".to_owned(); 100 + unread]).await;
        let logs = (runs.clone(), gate.clone());
        let handler = logging!(logs, |_: u32, context: InvocationContext| {
            logs.0.push(context.retry_count());
            logs.1.reaches(1).await;
        });
        let builder = QueueTrigger::builder("ship", queue.source(), handler).concurrency(100);
        let trigger = builder.grace_period(Duration::from_secs(120)).start().await.unwrap();
        runs.reaches(100).await;
        let stall = async {
            let for_two_seconds = "timer:sleep(1000), sys:suspend(ra_log_wal), timer:apply_after(2000, sys, resume, [ra_log_wal]).";
            rabbit::control(&["eval", for_two_seconds]).await;
            gate.push(());
        };
        tokio::join!(trigger.shutdown(), stall).0.unwrap();
        // This is written to the log behind all that the trigger has sent.
        queue.send(&["8".to_owned()]).await;
        eventually(async || (queue.ready(&queue.name).await as usize > unread).then_some(())).await;
        assert_eq!(queue.take(&queue.name).await.len(), unread + 1);
    }
}
