//! A living worker keeps what it can finish, and no more.

use crate::log::{Log, logging};
use crate::place::{Place, on_every_database, on_every_store};
use futures_util::future::join_all;
use hostkit::database::Database;
use retry_host::{BoxError, InvocationContext, Invoker, Store};
use retry_runtime::RetryPolicy;
use std::time::Duration;
use testkit::time::secs;
use tokio::time::sleep;

const NO_RETRY: RetryPolicy = RetryPolicy::fixed_delay(0, Duration::ZERO);

/// Runs on a thread of its own, as another process would.
async fn elsewhere<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    tokio::task::spawn_blocking(move || runtime().block_on(work)).await.unwrap()
}

fn sorted<T: Ord>(mut list: Vec<T>) -> Vec<T> {
    list.sort();
    list
}

async fn handlers_that_block_their_thread_all_succeed(place: Place) {
    let (runs, ready) = (Log::new(), Log::new());
    let worker = async |store: Store, events: u8| {
        let handler = logging!(runs, |number: u8, _: InvocationContext| {
            std::thread::sleep(Duration::from_millis(450));
            runs.push(number)
        });
        let builder = Invoker::builder("f", handler).store(store).policy(NO_RETRY);
        let ready = ready.clone();
        let work = async move {
            let invoker = builder.timeout(Duration::from_millis(500)).start().await.unwrap();
            join_all((0..events).map(|number| invoker.invoke(number))).await;
            ready.push(());
            ready.reaches(2).await;
            invoker.drained().await.unwrap();
            invoker.dead_letters(None, 100).await.unwrap().len()
        };
        elsewhere(work).await
    };
    let letters = tokio::join!(worker(place.store().await, 16), worker(place.store().await, 0));
    assert_eq!((letters, sorted(runs.all())), ((0, 0), (0..16).collect()));
}

/// The first event succeeds, the second is under way, and the third keeps the thread for good.
async fn a_handler_that_never_returns_is_the_only_one_charged(place: Place) {
    let (runs, started, over) = (Log::new(), Log::new(), Log::<()>::new());
    let (first, store) = ((runs.clone(), started.clone(), over.clone()), place.store().await);
    let stuck = elsewhere(async move {
        let (runs, started, over) = first;
        let handler = move |number: u8, context: InvocationContext| {
            let (runs, started, over) = (runs.clone(), started.clone(), over.clone());
            async move {
                started.push(());
                started.reaches(3).await;
                match number {
                    0 => _ = runs.push((number, context.retry_count())),
                    1 => std::future::pending().await,
                    _ => {
                        runs.reaches(1).await;
                        while over.all().is_empty() {
                            std::thread::sleep(Duration::from_millis(10));
                        }
                    }
                }
                Ok::<(), BoxError>(())
            }
        };
        let builder = Invoker::builder("f", handler).store(store).concurrency(3).timeout(secs(1));
        let invoker = builder.start().await.unwrap();
        join_all((0..3).map(|number| invoker.invoke(number))).await;
        invoker.drained().await.unwrap();
    });
    let healthy = async {
        runs.reaches(1).await;
        let handler = logging!(runs, |number: u8, context: InvocationContext| runs
            .push((number, context.retry_count())));
        place.start(Invoker::builder("f", handler)).await.drained().await.unwrap();
        over.push(());
    };
    tokio::join!(stuck, healthy);
    assert_eq!(sorted(runs.all()), [(0, 0), (1, 0), (2, 1)]);
}

async fn claims_are_bounded_in_bytes(place: Place) {
    let (started, gate) = (Log::new(), Log::<()>::new());
    let waits = gate.clone();
    let handler = logging!(started, |_: String, _: InvocationContext| started.push(()));
    let handler = move |event, context| {
        let (call, gate) = (handler(event, context), waits.clone());
        async move { tokio::join!(call, gate.reaches(1)).0 }
    };
    let builder = Invoker::builder("f", handler).concurrency(1000).timeout(secs(600));
    let invoker = place.start(builder).await;
    for _ in 0..70 {
        invoker.invoke("x".repeat((1 << 20) - 2)).await.unwrap();
    }
    started.reaches(64).await;
    sleep(Duration::from_millis(300)).await;
    assert_eq!(started.all().len(), 64);
    gate.push(());
    invoker.drained().await.unwrap();
    assert_eq!(started.all().len(), 70);
}

on_every_store!(
    handlers_that_block_their_thread_all_succeed,
    a_handler_that_never_returns_is_the_only_one_charged,
    claims_are_bounded_in_bytes
);

/// Every event is held when the outage begins, so the first worker to be back has nothing to claim
/// but the others' events.
async fn an_outage_longer_than_any_lease_charges_nothing(database: Database) {
    let proxy = if database.is_postgres() {
        Some(testkit::proxy::Proxy::to(database.address()).await.unwrap())
    } else {
        None
    };
    let location = proxy.as_ref().map(|proxy| database.location_at(&proxy.address));
    let (runs, outage, mut workers) = (Log::new(), Log::new(), Vec::new());
    let logs = (runs.clone(), outage.clone());
    for _ in 0..3 {
        let handler = logging!(logs, |number: u32, _: InvocationContext| {
            logs.0.push(number);
            logs.1.reaches(1).await;
        });
        let store = hostkit::database::open(location.as_ref().unwrap_or(&database.location)).await;
        let builder = Invoker::builder("f", handler).store(store.unwrap()).policy(NO_RETRY);
        workers.push(builder.timeout(secs(8)).start().await.unwrap());
    }
    let accepted = join_all((0..48).map(|number| workers[0].invoke(number))).await;
    assert!(accepted.iter().all(Result::is_ok));
    runs.reaches(48).await;
    if let Some(proxy) = proxy {
        proxy.go_down();
        outage.push(());
        sleep(secs(14)).await;
        proxy.start_afresh();
    } else {
        let writer = rusqlite::Connection::open(&database.location).unwrap();
        writer.execute_batch("BEGIN IMMEDIATE").unwrap();
        outage.push(());
        sleep(secs(14)).await;
    }
    workers[0].drained().await.unwrap();
    assert_eq!(workers[0].dead_letters(None, 1000).await.unwrap().len(), 0);
    assert_eq!(sorted(runs.all()), (0..48).collect::<Vec<_>>());
}

/// Each slow event waits until all have started, so they need both workers' slots.
async fn claiming_ahead_keeps_no_slow_event_from_an_idle_worker(database: Database) {
    let slow = Log::new();
    let start = async || {
        let handler = logging!(slow, |is_slow: bool, _: InvocationContext| if is_slow {
            slow.push(());
            slow.reaches(32).await;
        });
        let builder = Invoker::builder("f", handler).store(database.store().await);
        builder.timeout(secs(600)).start().await.unwrap()
    };
    let first = start().await;
    join_all((0..3032).map(|number| first.invoke(number >= 3000))).await;
    slow.reaches(16).await;
    start().await.drained().await.unwrap();
    assert_eq!(slow.all().len(), 32);
}

async fn a_worker_that_shuts_down_leaves_no_trace(database: Database) {
    let handler = async |(): (), _: InvocationContext| Ok::<(), BoxError>(());
    let invoker =
        Invoker::builder("f", handler).store(database.store().await).start().await.unwrap();
    assert_eq!(database.number("SELECT count(*) FROM retry_workers").await, 1);
    invoker.shutdown().await.unwrap();
    assert_eq!(database.number("SELECT count(*) FROM retry_workers").await, 0);
}

on_every_database!(
    an_outage_longer_than_any_lease_charges_nothing,
    claiming_ahead_keeps_no_slow_event_from_an_idle_worker,
    a_worker_that_shuts_down_leaves_no_trace
);
