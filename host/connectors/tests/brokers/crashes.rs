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
use testkit::proxy::Proxy;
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

/// After four crashes it runs alone, and each of the rest is an attempt.
#[tokio::test(flavor = "multi_thread")]
async fn past_a_quorum_queues_delivery_limit() {
    assert_eq!(only_the_guilty_are_poisoned(MANY_RETRIES, Quorum::source).await, 4 + 26);
}

#[tokio::test(flavor = "multi_thread")]
async fn on_a_classic_queue() {
    assert_eq!(only_the_guilty_are_poisoned(MANY_RETRIES, Classic::source).await, 4 + 26);
}

/// A queue whose 96 messages have lost their worker so many times.
async fn killed(kills: usize) -> Quorum {
    let queue = Quorum::create().await;
    queue.send(&vec!["7".to_owned(); 96]).await;
    for _ in 0..kills {
        let (proxy, held) = (Proxy::to(&queue.address()).await.unwrap(), testlog::Log::new());
        let handler = testlog::logging!(held, |_: u32, _: InvocationContext| {
            held.push(());
            std::future::pending::<()>().await;
        });
        let builder = QueueTrigger::builder("ship", queue.source_via(&proxy.address), handler);
        let trigger = builder.concurrency(800).grace_period(Duration::ZERO).start().await.unwrap();
        held.reaches(96).await;
        proxy.go_down();
        let ready = async |ending| queue.ready(&format!("{}{ending}", queue.name)).await;
        eventually(async || (ready("").await + ready("-wait-few").await == 96).then_some(())).await;
        drop(trigger);
    }
    queue
}

/// The most handlers that then run at once. Each waits until `width` have begun.
async fn width_after(kills: usize, width: usize) -> usize {
    let (queue, running) = (killed(kills).await, testlog::Log::new());
    let handler = testlog::logging!(running, |_: u32, context: InvocationContext| {
        assert_eq!(context.retry_count(), 0);
        running.push(1);
        running.reaches(width).await;
        tokio::time::sleep(Duration::from_millis(if kills < 4 { 300 } else { 5 })).await;
        running.push(-1);
    });
    let builder = QueueTrigger::builder("ship", queue.source(), handler).concurrency(96);
    let _trigger = builder.start().await.unwrap();
    let levels = running.reaches(2 * 96).await.into_iter().scan(0_isize, |level, step| {
        *level += step;
        Some(level.unsigned_abs())
    });
    levels.max().unwrap()
}

#[tokio::test]
async fn kills_from_outside_narrow_the_work_step_by_step() {
    assert_eq!(
        tokio::join!(width_after(2, 48), width_after(3, 12), width_after(4, 1)),
        (48, 12, 1)
    );
}

#[tokio::test]
async fn a_slow_suspect_and_a_destination_that_is_down_hold_no_other_up() {
    let (queue, runs) = (killed(2).await, testlog::Log::new());
    let handler = testlog::logging!(runs, |order: u32, _: InvocationContext| {
        if runs.push(order) == 1 {
            runs.reaches(96).await;
        }
    });
    let down = async |_| Err::<(), retry_host::BoxError>("down".into());
    let builder =
        QueueTrigger::builder("ship", queue.source().with_prefetch(200), handler).on_success(down);
    let _trigger = builder.timeout(Duration::from_secs(600)).start().await.unwrap();
    runs.reaches(96).await;
    queue.send(&["8".to_owned()]).await;
    assert_eq!(runs.reaches(97).await[96], 8);
}
