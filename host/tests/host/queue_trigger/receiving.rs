//! How many messages the trigger takes, how it keeps them hidden, and how it stops.

use super::broker::Broker;
use crate::log::{Log, logging};
use retry_host::{BoxError, InvocationContext, QueueRules, QueueTrigger};
use retry_runtime::RetryPolicy;
use std::time::Duration;
use testkit::time::secs;
use tokio::time::{Instant, sleep};

/// Works for as many seconds as the message says.
async fn work(seconds: u64, _: InvocationContext) -> Result<(), BoxError> {
    sleep(secs(seconds)).await;
    Ok(())
}

/// Rules as a real source makes them, without the memory queue's own.
fn remote(_: QueueRules) -> QueueRules {
    QueueRules::new(RetryPolicy::fixed_delay(0, Duration::ZERO))
}

#[tokio::test(start_paused = true)]
async fn no_more_run_at_a_time_than_the_concurrency() {
    let own = Broker { rules: |rules| rules.with_concurrency(3), ..Broker::with([1; 48]) };
    let greedy = Broker { takes: |limit| limit + 2, ..Broker::with([1; 48]) };
    for (broker, concurrency, seconds) in
        [(Broker::with([1; 48]), None, 3), (own, None, 16), (greedy, Some(1), 48)]
    {
        let broker = Broker { queue: broker.queue.with_visibility_timeout(secs(600)), ..broker };
        let (mut builder, start) =
            (QueueTrigger::builder("work", broker.clone(), work), Instant::now());
        if let Some(concurrency) = concurrency {
            builder = builder.concurrency(concurrency);
        }
        let _trigger = builder.start().await.unwrap();
        broker.drained().await;
        assert_eq!(start.elapsed(), secs(seconds));
        assert_eq!(broker.calls.all()[0], format!("open {concurrency:?}"));
    }
}

#[tokio::test(start_paused = true)]
async fn it_asks_only_for_messages_that_can_start() {
    let broker = Broker::with([9, 1, 9, 9, 9]);
    let _trigger =
        QueueTrigger::builder("work", broker.clone(), work).concurrency(3).start().await.unwrap();
    sleep(secs(5)).await;
    assert_eq!(broker.calls.all()[1..], ["receive 3", "complete", "receive 1"]);
}

#[tokio::test(start_paused = true)]
async fn batches_are_full_and_several_are_fetched_at_a_time_while_there_is_work() {
    let mut broker = Broker { latency: secs(1), ..Broker::with([0; 130]) };
    broker.rules = |rules| rules.with_batch_size(10);
    let start = Instant::now();
    let _trigger =
        QueueTrigger::builder("work", broker.clone(), work).concurrency(45).start().await.unwrap();
    broker.drained().await;
    // One batch shows that there is work. Then come three rounds of four.
    assert_eq!(start.elapsed().as_secs(), 4);
    assert!(
        broker.calls.all().iter().all(|call| !call.starts_with("receive") || call == "receive 10")
    );
}

#[tokio::test(start_paused = true)]
async fn an_idle_trigger_has_one_receive_open() {
    let broker = Broker { rules: |rules| rules.with_batch_size(10), ..Broker::with([0]) };
    let _trigger =
        QueueTrigger::builder("work", broker.clone(), work).concurrency(45).start().await.unwrap();
    sleep(secs(60)).await;
    assert_eq!(broker.calls.all().iter().filter(|call| call.starts_with("receive")).count(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_message_stays_hidden_while_its_handler_outlasts_the_visibility_timeout() {
    // The handler ends while the answer to the tenth renewal is on its way.
    let (broker, runs) = (Broker { latency: secs(2), ..Broker::with([101]) }, Log::new());
    let handler = logging!(runs, |seconds: u64, _: InvocationContext| {
        runs.push(());
        sleep(secs(seconds)).await;
    });
    let _trigger = QueueTrigger::builder("work", broker.clone(), handler)
        .timeout(secs(200))
        .start()
        .await
        .unwrap();
    broker.drained().await;
    assert_eq!((runs.all().len(), broker.settlements()), (1, vec!["complete".to_owned()]));
    assert_eq!(broker.calls.all().iter().filter(|call| *call == "keep_hidden").count(), 10);
}

#[tokio::test(start_paused = true)]
async fn shutdown_lets_handlers_finish_and_hands_the_rest_back() {
    let broker = Broker::with([2, 20, 1]);
    let builder = QueueTrigger::builder("work", broker.clone(), work).concurrency(2);
    let trigger = builder.grace_period(secs(5)).start().await.unwrap();
    sleep(secs(1)).await;
    let start = Instant::now();
    trigger.shutdown().await.unwrap();
    assert_eq!(start.elapsed(), secs(5));
    assert_eq!(
        broker.calls.all()[1..],
        ["receive 2", "stop_receiving", "complete", "retry 0ns", "close"]
    );
    trigger.stopped().await.unwrap();

    let seen = Log::new();
    let handler = logging!(seen, |seconds: u64, context: InvocationContext| seen
        .push((seconds, context.retry_count())));
    let _next = QueueTrigger::builder("work", broker.clone(), handler).start().await.unwrap();
    broker.drained().await;
    assert_eq!((seen.all(), start.elapsed()), (vec![(1, 0), (20, 1)], secs(5)));
}

#[tokio::test(start_paused = true)]
async fn a_message_that_is_on_its_way_at_shutdown_still_runs() {
    for (latency, settlements) in [(400, &["complete"][..]), (600, &[])] {
        let broker =
            Broker { rules: remote, latency: Duration::from_millis(latency), ..Broker::with([1]) };
        let trigger = QueueTrigger::builder("work", broker.clone(), work).start().await.unwrap();
        sleep(Duration::from_millis(200)).await;
        trigger.shutdown().await.unwrap();
        assert_eq!(broker.settlements(), settlements);
    }
}

#[tokio::test(start_paused = true)]
async fn dropping_the_trigger_stops_it() {
    let broker = Broker::with([0]);
    drop(QueueTrigger::builder("work", broker.clone(), work).start().await.unwrap());
    sleep(secs(1)).await;
    assert_eq!(broker.calls.all()[1..], ["stop_receiving", "close"]);
}
