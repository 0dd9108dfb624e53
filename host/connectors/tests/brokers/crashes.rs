//! Messages that end their worker's process. The worker is the same test in a second process.

use brokerkit::azurite::Azurite;
use brokerkit::moto::Moto;
use brokerkit::rabbit::{Classic, Quorum};
use brokerkit::{Broker, eventually, fresh_name};
use retry_host::{InvocationContext, QueueSource, QueueTrigger};
use retry_runtime::RetryPolicy;
use std::collections::BTreeSet;
use std::process::Stdio;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

/// Order 0 ends the process, and so does every `guilty`th after it.
#[derive(Clone, Copy)]
struct Case {
    orders: u32,
    guilty: u32,
    retries: i64,
}

async fn work(source: impl QueueSource, case: Case) {
    let handler = move |order: u32, _: InvocationContext| async move {
        if order.is_multiple_of(case.guilty) {
            eprintln!("crashed {order}");
            std::process::exit(1);
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
        eprintln!("shipped {order}");
        Ok::<(), String>(())
    };
    let builder = QueueTrigger::builder("ship", source, handler);
    let trigger = builder.policy(RetryPolicy::fixed_delay(case.retries, Duration::ZERO)).start();
    trigger.await.unwrap().stopped().await.unwrap();
}

/// Restarts the worker until each order has been shipped or poisoned. Returns the number of crashes.
async fn only_the_guilty_are_poisoned<B: Broker>(case: Case, source: fn(&B) -> B::Source) -> u32 {
    if let Ok(name) = std::env::var("WORKER_QUEUE") {
        work(source(&B::named(&name).await), case).await;
    }
    let (test, name) = (std::thread::current().name().unwrap().to_owned(), fresh_name());
    let broker = B::named(&name).await;
    // A first start makes the poison queue.
    let idle = async |_: u32, _: InvocationContext| Ok::<(), String>(());
    let trigger = QueueTrigger::builder("ship", source(&B::named(&name).await), idle).start();
    trigger.await.unwrap().shutdown().await.unwrap();
    broker.send(&(0..case.orders).map(|order| order.to_string()).collect::<Vec<_>>()).await;

    let (shipped, crashes) = (testlog::Log::new(), testlog::Log::new());
    let restart = async {
        while crashes.all().len() < 60 {
            let mut command = Command::new(std::env::current_exe().unwrap());
            command.args([&test, "--exact", "--nocapture"]).env("WORKER_QUEUE", &name);
            let command = command.kill_on_drop(true).stdout(Stdio::null()).stderr(Stdio::piped());
            let mut worker = command.spawn().unwrap();
            let mut lines = BufReader::new(worker.stderr.take().unwrap()).lines();
            while let Some(line) = lines.next_line().await.unwrap() {
                match line.split_once(' ') {
                    Some(("shipped", order)) => _ = shipped.push(order.parse::<u32>().unwrap()),
                    Some(("crashed", _)) => {}
                    _ => panic!("{line}"),
                }
            }
            crashes.push(());
        }
    };
    let mut poisoned = BTreeSet::new();
    let settled = eventually(async || {
        poisoned
            .extend(broker.take_poisoned().await.iter().map(|body| body.parse::<u32>().unwrap()));
        let ended: BTreeSet<_> = poisoned.iter().copied().chain(shipped.all()).collect();
        (0..case.orders).eq(ended).then_some(())
    });
    tokio::select! {
        () = restart => panic!("the worker goes on crashing"),
        () = settled => {}
    }
    assert_eq!(poisoned, (0..case.orders).filter(|order| order % case.guilty == 0).collect());
    crashes.all().len().try_into().unwrap()
}

const TWO_OF_16: Case = Case { orders: 16, guilty: 8, retries: 1 };
const MANY_RETRIES: Case = Case { orders: 16, guilty: 16, retries: 25 };

#[tokio::test(flavor = "multi_thread")]
async fn on_queue_storage() {
    only_the_guilty_are_poisoned(TWO_OF_16, Azurite::source).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn on_sqs() {
    only_the_guilty_are_poisoned(TWO_OF_16, Moto::source).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn behind_a_prefetch_and_without_retries() {
    let case = Case { orders: 200, guilty: 70, retries: 0 };
    only_the_guilty_are_poisoned(case, |queue: &Quorum| queue.source().with_prefetch(200)).await;
}

/// Two crashes make it a suspect, and each of the rest is an attempt.
#[tokio::test(flavor = "multi_thread")]
async fn past_a_quorum_queues_delivery_limit() {
    assert_eq!(only_the_guilty_are_poisoned(MANY_RETRIES, Quorum::source).await, 2 + 26);
}

#[tokio::test(flavor = "multi_thread")]
async fn on_a_classic_queue() {
    assert_eq!(only_the_guilty_are_poisoned(MANY_RETRIES, Classic::source).await, 2 + 26);
}
