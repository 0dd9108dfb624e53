//! A broker or a destination that fails.

use super::broker::{Broker, Failure};
use crate::log::{Log, logging};
use retry_host::{
    BoxError, ErrorKind, InvocationContext, InvocationRecord, MemoryQueue, QueueSource,
    QueueTrigger,
};
use retry_runtime::{Classify, ClassifyExt, ErrorClass};
use serde_json::Value;
use std::time::Duration;
use testkit::events::Events;
use testkit::time::secs;
use tokio::time::{Instant, sleep};

/// Order 0 is declined for good, and order 1 fails once.
async fn ship(order: u32, context: InvocationContext) -> Result<(), BoxError> {
    match (order, context.retry_count()) {
        (0, _) => Err("declined").permanent()?,
        (1, 0) => Err("busy")?,
        _ => Ok(()),
    }
}

#[tokio::test(start_paused = true)]
async fn a_source_that_does_not_open_is_an_error_at_start() {
    for (failure, cause, class) in [
        (Failure::Permanent, "access denied", ErrorClass::Permanent),
        (Failure::Transient, "no answer from https://broker.example", ErrorClass::Transient),
        (Failure::Silence, "the broker did not answer in 30s", ErrorClass::Transient),
    ] {
        let broker = Broker::with([2]);
        broker.fail("open", failure);
        let error = QueueTrigger::builder("ship", broker, ship).start().await.unwrap_err();
        assert_eq!(error.to_string(), format!("cannot open the source of \"ship\": {cause}"));
        assert_eq!((error.kind(), error.classify()), (ErrorKind::Source, class));
        assert!(std::error::Error::source(&error).is_some());
    }
}

#[tokio::test(start_paused = true)]
async fn bad_settings_are_refused() {
    let unhidden = MemoryQueue::new().with_visibility_timeout(Duration::ZERO);
    for (builder, cause) in [
        (QueueTrigger::builder("", MemoryQueue::new(), ship), "the name"),
        (
            QueueTrigger::builder("ship", MemoryQueue::new(), ship).timeout(Duration::ZERO),
            "`timeout`",
        ),
        (QueueTrigger::builder("ship", unhidden, ship), "visibility timeout"),
    ] {
        assert!(builder.start().await.unwrap_err().to_string().contains(cause), "{cause}");
    }
}

#[tokio::test(start_paused = true)]
async fn each_call_is_made_again_until_the_broker_takes_it() {
    for (call, failure) in ["receive", "complete", "retry", "poison"]
        .into_iter()
        .flat_map(|call| {
            [Failure::Transient, Failure::Silence, Failure::Panic].map(|how| (call, how))
        })
        .filter(|(call, failure)| *call != "receive" || matches!(failure, Failure::Transient))
    {
        let (events, broker, runs) = (Events::collect(false), Broker::with([0, 1, 2]), Log::new());
        broker.fail(call, failure);
        let handler = logging!(runs, |order: u32, context: InvocationContext| {
            runs.push(order);
            ship(order, context).await?;
        });
        let _trigger =
            QueueTrigger::builder("ship", broker.clone(), handler).start().await.unwrap();
        sleep(secs(300)).await;
        assert!(broker.calls.all().len() < 200, "{call} is not backed off");
        broker.recover();
        broker.drained().await;
        assert_eq!(runs.all(), [0, 1, 2, 1], "{call}");
        assert_eq!(broker.queue.poisoned(), [b"0"], "{call}");
        assert!(events.text().contains(&format!("action=\"{call}\"")), "{call}");
        assert!(!events.text().contains("SECRET"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_receive_that_fails_for_good_stops_the_trigger() {
    for (failure, cause) in
        [(Failure::Permanent, "access denied"), (Failure::Panic, "the client broke")]
    {
        let broker = Broker::with([2]);
        broker.fail("receive", failure);
        let trigger = QueueTrigger::builder("ship", broker.clone(), ship).start().await.unwrap();
        let error = trigger.stopped().await.unwrap_err();
        assert_eq!(error.to_string(), format!("the source of \"ship\" failed for good: {cause}"));
        assert_eq!(error.classify(), ErrorClass::Permanent);
        assert_eq!(broker.calls.all().last().unwrap(), "close");
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_whose_copy_is_refused_stays_in_the_queue_and_blocks_nothing() {
    let broker = Broker::with([0, 2]);
    broker.fail("poison", Failure::Permanent);
    let _trigger =
        QueueTrigger::builder("ship", broker.clone(), ship).concurrency(1).start().await.unwrap();
    sleep(secs(1)).await;
    assert_eq!(broker.settlements(), ["poison RetriesExhausted", "retry 60s", "complete"]);
    broker.recover();
    broker.drained().await;
    assert_eq!(broker.queue.poisoned(), [b"0"]);
}

#[tokio::test(start_paused = true)]
async fn a_refused_copy_gives_a_record_only_if_the_broker_will_not_deliver_again() {
    let broker = Broker { rules: |rules| rules.with_delivery_limit(2), ..Broker::with([0]) };
    let records = Log::<Value>::new();
    broker.fail("poison", Failure::Permanent);
    let builder = QueueTrigger::builder("ship", broker.clone(), ship).on_failure(records.clone());
    let _trigger = builder.start().await.unwrap();
    assert_eq!(records.reaches(1).await[0]["requestContext"]["approximateInvokeCount"], 2);
}

#[tokio::test(start_paused = true)]
async fn a_message_that_another_consumer_has_taken_is_not_poisoned() {
    let broker = Broker::with([0]);
    broker.fail("keep_hidden", Failure::Transient);
    let handler = async |order: u32, context: InvocationContext| {
        sleep(secs(50)).await;
        ship(order, context).await
    };
    let builder = QueueTrigger::builder("ship", broker.clone(), handler).concurrency(1);
    let _trigger = builder.timeout(secs(60)).start().await.unwrap();
    sleep(secs(1)).await;
    assert_eq!(broker.queue.receive(1).await.unwrap()[0].delivery_count(), 2);
    broker.recover();
    sleep(secs(25)).await;
    assert_eq!(broker.settlements(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn while_a_destination_is_down_a_bounded_number_of_messages_wait_for_it() {
    let (broker, runs, records) = (Broker::with(2..402), Log::new(), Log::<Value>::new());
    let handler = logging!(runs, |order: u32, _: InvocationContext| runs.push(order));
    let back_at = Instant::now() + secs(170);
    let destination = logging!(records, |record: InvocationRecord| {
        (Instant::now() >= back_at).then_some(()).ok_or("down")?;
        records.push(record.request_payload().parse()?);
    });
    let builder = QueueTrigger::builder("ship", broker.clone(), handler).concurrency(4);
    let _trigger = builder.on_success(destination).start().await.unwrap();
    sleep(secs(160)).await;
    assert_eq!((runs.all().len(), broker.settlements().len()), (256 + 4, 0));
    broker.drained().await;
    assert_eq!((runs.all().len(), records.all().len()), (400, 400));
}

#[tokio::test(start_paused = true)]
async fn a_record_that_is_undelivered_at_shutdown_keeps_its_message_in_the_queue() {
    let broker = Broker::with([0]);
    let destination = async |_: InvocationRecord| Err("down".into());
    let trigger = QueueTrigger::builder("ship", broker.clone(), ship)
        .on_failure(destination)
        .start()
        .await
        .unwrap();
    sleep(secs(1)).await;
    trigger.shutdown().await.unwrap();
    assert_eq!(broker.settlements(), ["poison RetriesExhausted", "retry 0ns"]);
}

#[tokio::test(start_paused = true)]
async fn shutdown_ends_although_the_broker_is_away() {
    let broker = Broker::with([2]);
    broker.fail("complete", Failure::Silence);
    let trigger = QueueTrigger::builder("ship", broker.clone(), ship)
        .grace_period(secs(3))
        .start()
        .await
        .unwrap();
    sleep(secs(1)).await;
    let start = Instant::now();
    trigger.shutdown().await.unwrap();
    assert_eq!(start.elapsed(), secs(13));
}
