//! What every source must do. Real brokers keep real time, so a wait is checked only for not ending early.

use crate::starting::refusal;
use brokerkit::{Broker, VISIBILITY, eventually, fresh_name};
use retry_host::{BoxError, InvocationContext, QueueTrigger};
use retry_runtime::{ClassifyExt, ErrorClass, RetryPolicy};
use serde_json::Value;
use std::collections::BTreeSet;
use std::process::Stdio;
use std::time::{Duration, Instant};
use testkit::proxy::Proxy;
use testlog::{Log, logging};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::watch;
use tokio::time::sleep;

macro_rules! suite {
    ($($module:ident: $broker:ty, $death:expr;)*) => {$(
        mod $module {
            use super::Death;

            suite!($broker:
                a_message_is_removed_after_its_success,
                a_failing_message_waits_and_is_then_poisoned,
                an_unreadable_message_and_a_permanent_error_are_poisoned_at_once,
                a_handler_may_outlast_the_visibility_timeout,
                shutdown_hands_running_messages_back,
                an_outage_loses_no_message,
                a_broker_that_is_away_is_an_error_at_start
            );

            #[tokio::test(flavor = "multi_thread")]
            async fn a_killed_worker_loses_no_message() {
                let test = concat!("conformance::", stringify!($module), "::a_killed_worker_loses_no_message");
                super::a_killed_worker_loses_no_message::<$broker>(test, $death).await;
            }
        }
    )*};
    ($broker:ty: $($test:ident),*) => {$(
        #[tokio::test(flavor = "multi_thread")]
        async fn $test() {
            super::$test(<$broker as brokerkit::Broker>::create().await).await;
        }
    )*};
}

suite! {
    memory: crate::memory::Memory, Death::OfRuntime;
    azurite: brokerkit::azurite::Azurite, Death::Counted;
    moto: brokerkit::moto::Moto, Death::Counted;
    quorum: brokerkit::rabbit::Quorum, Death::Uncounted;
    classic: brokerkit::rabbit::Classic, Death::Uncounted;
}

const SECOND: Duration = Duration::from_secs(1);

fn numbers(range: std::ops::Range<u32>) -> Vec<String> {
    range.map(|number| number.to_string()).collect()
}

fn sorted<T: Ord>(mut list: Vec<T>) -> Vec<T> {
    list.sort();
    list
}

/// Stops the trigger, and checks what it has left behind.
async fn finish(trigger: QueueTrigger, broker: &impl Broker, poisoned: &[&str]) {
    eventually(async || broker.is_empty().await.then_some(())).await;
    trigger.shutdown().await.unwrap();
    assert!(broker.is_empty().await);
    assert_eq!(sorted(broker.take_poisoned().await), poisoned);
}

async fn a_message_is_removed_after_its_success(broker: impl Broker) {
    let (seen, records) = (Log::new(), Log::<Value>::new());
    let handler = logging!(seen, |order: u32, context: InvocationContext| {
        seen.push((order, context.request_id().to_owned()));
    });
    let builder =
        QueueTrigger::builder("ship", broker.source(), handler).on_success(records.clone());
    let trigger = builder.start().await.unwrap();
    broker.send(&numbers(0..50)).await;
    records.reaches(50).await;
    finish(trigger, &broker, &[]).await;
    let (orders, ids): (BTreeSet<_>, BTreeSet<_>) = seen.all().into_iter().unzip();
    assert_eq!((orders, ids.len()), ((0..50).collect(), 50));
}

async fn a_failing_message_waits_and_is_then_poisoned(broker: impl Broker) {
    let (seen, records) = (Log::new(), Log::<Value>::new());
    let handler = logging!(seen, |_: Value, context: InvocationContext| {
        seen.push((context, Instant::now()));
        Err::<(), _>("declined")?;
    });
    // The second wait is longer than a lost message's, and no whole number of seconds.
    let waits = [Duration::ZERO, VISIBILITY + SECOND / 2];
    let builder = QueueTrigger::builder("ship", broker.source(), handler)
        .policy(RetryPolicy::schedule(&waits));
    let trigger = builder.on_failure(records.clone()).start().await.unwrap();
    let body = "{ \"note\": \"<é> & 😀\",\n  \"id\": 7 }";
    broker.send(&[body.to_owned()]).await;
    let record = records.reaches(1).await.remove(0);
    finish(trigger, &broker, &[body]).await;

    let (contexts, times): (Vec<_>, Vec<_>) = seen.all().into_iter().unzip();
    assert_eq!(contexts.iter().map(InvocationContext::retry_count).collect::<Vec<_>>(), [0, 1, 2]);
    assert!(
        contexts
            .iter()
            .all(|context| record["requestContext"]["requestId"] == context.request_id())
    );
    assert!(times[2] - times[1] >= waits[1] && contexts[2].event_age() >= VISIBILITY);
    assert_eq!(record["requestContext"]["approximateInvokeCount"], 3);
    assert_eq!(record["requestPayload"]["note"], "<é> & 😀");
}

async fn an_unreadable_message_and_a_permanent_error_are_poisoned_at_once(broker: impl Broker) {
    let (seen, records) = (Log::new(), Log::<Value>::new());
    let handler = logging!(seen, |order: u32, _: InvocationContext| {
        seen.push(order);
        (order != 0).then_some(()).ok_or("declined").permanent()?;
    });
    broker.send(&[" not JSON ", "0", "1"].map(String::from)).await;
    let builder = QueueTrigger::builder("ship", broker.source(), handler).concurrency(1);
    let trigger =
        builder.on_failure(records.clone()).on_success(records.clone()).start().await.unwrap();
    records.reaches(3).await;
    finish(trigger, &broker, &[" not JSON ", "0"]).await;
    assert_eq!(sorted(seen.all()), [0, 1]);
}

async fn a_handler_may_outlast_the_visibility_timeout(broker: impl Broker) {
    let steps = Log::new();
    let handler = logging!(steps, |_: u32, _: InvocationContext| {
        steps.push("began");
        sleep(VISIBILITY * 2 + SECOND).await;
        steps.push("ended");
    });
    let trigger = QueueTrigger::builder("ship", broker.source(), handler).start().await.unwrap();
    broker.send(&numbers(0..1)).await;
    steps.reaches(2).await;
    finish(trigger, &broker, &[]).await;
    assert_eq!(steps.all(), ["began", "ended"]);
}

/// Holds every message that it gets, and tells of each.
async fn holding<B: Broker>(
    broker: &B,
    tell: impl Fn(u32) + Send + Sync + 'static,
) -> QueueTrigger {
    let handler = move |order: u32, _: InvocationContext| {
        tell(order);
        std::future::pending::<Result<(), BoxError>>()
    };
    let builder = QueueTrigger::builder("ship", broker.source(), handler).concurrency(3);
    builder.timeout(SECOND * 600).grace_period(Duration::ZERO).start().await.unwrap()
}

/// Works off the messages `0..10`. Only those that were held before may come with a count.
async fn take_over(broker: &impl Broker, held: &[u32], count: u32) {
    let seen = Log::new();
    let handler = logging!(seen, |order: u32, context: InvocationContext| seen
        .push((order, context.retry_count())));
    let trigger = QueueTrigger::builder("ship", broker.source(), handler).start().await.unwrap();
    seen.reaches(10).await;
    finish(trigger, broker, &[]).await;
    let expected: Vec<_> =
        (0..10).map(|order| (order, count * u32::from(held.contains(&order)))).collect();
    assert_eq!(sorted(seen.all()), expected);
}

async fn shutdown_hands_running_messages_back(broker: impl Broker) {
    broker.send(&numbers(0..10)).await;
    let held = Log::new();
    let log = held.clone();
    let trigger = holding(&broker, move |order| _ = log.push(order)).await;
    held.reaches(3).await;
    trigger.shutdown().await.unwrap();
    take_over(&broker, &held.all(), 1).await;
}

#[derive(Clone, Copy, PartialEq)]
enum Death {
    /// Of a process, whose deliveries the broker counts.
    Counted,
    /// Of a process, whose deliveries the source knows to have been interrupted.
    Uncounted,
    /// The memory queue cannot be shared with another process.
    OfRuntime,
}

/// The worker is this same test in a second process, with `WORKER_QUEUE` set.
async fn a_killed_worker_loses_no_message<B: Broker>(test: &str, death: Death) {
    if let Ok(name) = std::env::var("WORKER_QUEUE") {
        let _trigger = holding(&B::named(&name).await, |order| eprintln!("holding {order}")).await;
        return sleep(SECOND * 120).await;
    }
    let (name, held) = (fresh_name(), Log::new());
    let broker = B::named(&name).await;
    broker.send(&numbers(0..10)).await;
    if death == Death::OfRuntime {
        let worker = std::thread::scope(|scope| {
            let worker = scope.spawn(|| {
                let (runtime, log) = (tokio::runtime::Runtime::new().unwrap(), held.clone());
                runtime.block_on(async {
                    std::mem::forget(
                        holding(&B::named(&name).await, move |order| _ = log.push(order)).await,
                    );
                    held.reaches(3).await;
                });
            });
            worker.join()
        });
        worker.unwrap();
    } else {
        let mut command = tokio::process::Command::new(std::env::current_exe().unwrap());
        command
            .args([test, "--exact", "--nocapture"])
            .env("WORKER_QUEUE", &name)
            .kill_on_drop(true);
        let mut worker = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(worker.stderr.take().unwrap()).lines();
        for _ in 0..3 {
            let line = lines.next_line().await.unwrap().expect("the worker ended");
            held.push(line.strip_prefix("holding ").expect(&line).parse().unwrap());
        }
        worker.kill().await.unwrap();
    }
    take_over(&broker, &held.all(), u32::from(death != Death::Uncounted)).await;
}

/// The outage begins while messages are about to succeed, to fail and to be poisoned, and it
/// outlasts their visibility timeout.
async fn an_outage_loses_no_message(broker: impl Broker) {
    let (proxy, gate) = (Proxy::to(&broker.address()).await.unwrap(), watch::Sender::new(false));
    let (began, records) = (Log::new(), Log::<Value>::new());
    let shared = (began.clone(), gate.subscribe());
    let handler = logging!(shared, |order: u32, context: InvocationContext| {
        shared.0.push(order);
        shared.1.clone().wait_for(|is_open| *is_open).await?;
        match (order % 3, context.retry_count()) {
            (0, _) => Err("declined").permanent()?,
            (1, 0) => Err("busy")?,
            _ => (),
        }
    });
    broker.send(&numbers(0..24)).await;
    let builder = QueueTrigger::builder("ship", broker.source_via(&proxy.address), handler);
    let builder =
        builder.policy(RetryPolicy::fixed_delay(9, Duration::ZERO)).on_success(records.clone());
    let trigger = builder.start().await.unwrap();
    began.reaches(16).await;
    proxy.go_down();
    gate.send_replace(true);
    sleep(VISIBILITY + SECOND).await;
    proxy.start_afresh();

    let (good, bad): (BTreeSet<_>, BTreeSet<_>) = (0..24).partition(|order| order % 3 != 0);
    let orders = |records: &[Value]| {
        records.iter().map(|record| record["requestPayload"].as_u64().unwrap()).collect()
    };
    records.until(|records| good == orders(records)).await;
    let mut poisoned = BTreeSet::new();
    eventually(async || {
        poisoned
            .extend(broker.take_poisoned().await.iter().map(|body| body.parse::<u64>().unwrap()));
        (poisoned.len() >= bad.len() && broker.is_empty().await).then_some(())
    })
    .await;
    assert_eq!(poisoned, bad);
    trigger.shutdown().await.unwrap();
}

async fn a_broker_that_is_away_is_an_error_at_start(broker: impl Broker) {
    let proxy = Proxy::to(&broker.address()).await.unwrap();
    proxy.go_down();
    refusal(broker.source_via(&proxy.address), ErrorClass::Transient, "cannot open the source")
        .await;
}
