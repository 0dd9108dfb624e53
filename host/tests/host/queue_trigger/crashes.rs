//! Messages that crash their worker. A worker is a runtime here, and a crash drops it.

use super::broker::Broker;
use crate::log::{Log, logging};
use retry_host::{InvocationContext, QueueRules, QueueSource, QueueTrigger};
use retry_runtime::RetryPolicy;
use std::collections::BTreeSet;
use std::time::Duration;
use testkit::time::secs;
use tokio::time::{Instant, sleep};

/// Restarts a worker until the queue is empty. Returns the orders that were shipped.
fn work_off(broker: &Broker, is_guilty: fn(u32) -> bool) -> BTreeSet<u32> {
    let (shipped, mut crashed_at) = (Log::new(), Instant::now());
    for _ in 0..100 {
        let logs = (shipped.clone(), Log::new());
        let handler = logging!(logs, |order: u32, _: InvocationContext| {
            if is_guilty(order) {
                logs.1.push(());
            }
            sleep(secs(1)).await;
            logs.0.push(order);
        });
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let is_done = runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
            tokio::time::sleep_until(crashed_at + secs(1)).await;
            let trigger = QueueTrigger::builder("ship", broker.clone(), handler).start().await;
            std::mem::forget(trigger.unwrap());
            let is_done = tokio::select! {
                () = broker.drained() => true,
                _ = logs.1.reaches(1) => false,
            };
            crashed_at = Instant::now();
            is_done
        });
        if is_done {
            return shipped.all().into_iter().collect();
        }
    }
    panic!("the worker goes on crashing");
}

fn poisoned(broker: &Broker) -> BTreeSet<u32> {
    broker.queue.poisoned().iter().map(|body| serde_json::from_slice(body).unwrap()).collect()
}

#[test]
fn only_the_message_that_crashes_the_worker_is_poisoned() {
    // The ids are random, so each round has the guilty one in another place.
    for _ in 0..20 {
        let broker = Broker::with(0..16);
        assert_eq!(work_off(&broker, |order| order == 0), (1..16).collect());
        assert_eq!(poisoned(&broker), [0].into());
    }
}

#[test]
fn several_such_messages_are_told_from_their_neighbours() {
    let durable = |_| {
        QueueRules::new(RetryPolicy::fixed_delay(4, Duration::ZERO))
            .with_visibility_timeout(secs(30))
    };
    let broker = Broker { rules: durable, ..Broker::with(0..16) };
    assert_eq!(work_off(&broker, |order| order < 4), (4..16).collect());
    assert_eq!(poisoned(&broker), (0..4).collect());
}

#[tokio::test(start_paused = true)]
async fn only_a_message_past_its_count_runs_alone() {
    for (lost, seconds) in [(4, 1), (5, 8), (6, 8)] {
        let broker = Broker::with(0..8);
        for _ in 0..lost {
            broker.queue.receive(8).await.unwrap();
        }
        sleep(secs(30)).await;
        let (handler, start) = (
            async |_: u32, _| {
                sleep(secs(1)).await;
                Ok::<_, String>(())
            },
            Instant::now(),
        );
        let _trigger =
            QueueTrigger::builder("ship", broker.clone(), handler).start().await.unwrap();
        broker.drained().await;
        assert_eq!((start.elapsed(), broker.queue.poisoned().len()), (secs(seconds), 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_suspect_stays_hidden_until_the_others_have_ended_and_nothing_is_received_meanwhile() {
    let (broker, steps, start) = (Broker::with([1]), Log::new(), Instant::now());
    broker.queue.receive(1).await.unwrap();
    broker.queue.push("100");
    let handler = logging!(steps, |seconds: u64, _: InvocationContext| {
        steps.push((seconds, start.elapsed().as_secs()));
        sleep(secs(seconds)).await;
    });
    let builder = QueueTrigger::builder("work", broker.clone(), handler).timeout(secs(200));
    let _trigger = builder.policy(RetryPolicy::fixed_delay(0, secs(0))).start().await.unwrap();
    sleep(secs(40)).await;
    broker.queue.push("2");
    broker.drained().await;
    assert_eq!(steps.all(), [(100, 0), (1, 100), (2, 101)]);
    assert!(broker.queue.poisoned().is_empty());
}
