//! A `Queue`: adding events without a worker, stats and pauses.

use crate::log::{Log, logging};
use crate::place::{Place, on_every_store};
use futures_util::future::join_all;
use retry_host::{
    BoxError, DeadLetter, ErrorKind, InvocationContext, InvokeOptions, Invoker, Queue, Store,
};
use retry_runtime::RetryPolicy;
use std::time::{Duration, SystemTime};
use testkit::time::{secs, timed};
use tokio::time::{Instant, sleep};

/// Waiting, running, undelivered, and dead letters.
pub async fn counts<T>(queue: &Queue<T>) -> [u64; 4] {
    let stats = queue.stats().await.unwrap();
    [stats.waiting(), stats.running(), stats.undelivered(), stats.dead_letters()]
}

pub async fn until_counts<T>(queue: &Queue<T>, expected: [u64; 4]) {
    while counts(queue).await != expected {
        sleep(Duration::from_millis(10)).await;
    }
}

fn key(key: &str) -> InvokeOptions {
    InvokeOptions::new().key(key)
}

async fn events_wait_for_a_worker_and_keep_their_order(place: Place) {
    let queue: Queue<u32> = place.store().await.queue("f");
    let mut ids = vec![queue.invoke(0).await.unwrap()];
    ids.extend(queue.invoke_all(1..300).await.unwrap());
    assert!(queue.invoke_all([]).await.unwrap().is_empty());
    assert_eq!(counts(&queue).await, [300, 0, 0, 0]);

    let runs = Log::new();
    let handler = logging!(runs, |number: u32, context: InvocationContext| runs
        .push((number, context.request_id().to_owned())));
    let worker = place.start(Invoker::builder("f", handler).concurrency(1)).await;
    worker.drained().await.unwrap();
    ids.push(queue.invoke(300).await.unwrap());
    assert_eq!(runs.reaches(301).await, (0..).zip(ids).collect::<Vec<_>>());
    assert_eq!(place.store().await.queue_names().await.unwrap(), ["f"]);
}

async fn a_list_is_added_whole_or_not_at_all(place: Place) {
    let queue: Queue<f64> = place.store().await.queue("f").with_capacity(3);
    let error = queue.invoke_all([1.0, f64::NAN]).await.unwrap_err();
    assert!(
        error.kind() == ErrorKind::InvalidPayload && error.to_string().contains("at index 1"),
        "{error}"
    );
    queue.invoke(0.0).await.unwrap();
    let error = queue.invoke_all([1.0; 3]).await.unwrap_err();
    assert!(
        error.kind() == ErrorKind::QueueFull && error.to_string().contains("none was added"),
        "{error}"
    );
    assert_eq!(counts(&queue).await, [1, 0, 0, 0]);
    queue.invoke_all([1.0; 2]).await.unwrap();
    assert_eq!(queue.invoke(0.0).await.unwrap_err().kind(), ErrorKind::QueueFull);
}

async fn producers_that_race_on_a_key_add_one_event(place: Place) {
    let stores = join_all((0..4).map(|_| place.store())).await;
    let queues: Vec<Queue<u8>> =
        stores.iter().map(|store| store.queue("f").with_capacity(20)).collect();
    for round in 0..20 {
        let options = key(&format!("\0'é {round}"));
        let calls =
            queues.iter().cycle().take(12).map(|queue| queue.invoke_with(0, options.clone()));
        let mut ids: Vec<String> = join_all(calls).await.into_iter().map(Result::unwrap).collect();
        ids.dedup();
        assert_eq!(ids.len(), 1);
    }
    let other = stores[0].queue("g");
    other.invoke_with(0, key("\0'é 0")).await.unwrap();
    assert_eq!((counts(&queues[0]).await[0], counts(&other).await[0]), (20, 1));
}

async fn a_key_is_live_while_its_event_waits_or_runs(place: Place) {
    let (started, gate) = (Log::new(), Log::new());
    let logs = (started.clone(), gate.clone());
    let handler = logging!(logs, |(): (), _: InvocationContext| {
        let attempt = logs.0.push(());
        logs.1.reaches(attempt).await;
        Err::<(), _>("no")?;
    });
    let down = async |_| Err("down".into());
    let worker = place.start(Invoker::builder("f", handler).on_failure(down)).await;
    let first = worker.invoke_with((), key("k")).await.unwrap();
    for attempt in 1..=3 {
        assert_eq!(worker.invoke_with((), key("k")).await.unwrap(), first);
        started.reaches(attempt).await;
        assert_eq!(worker.invoke_with((), key("k")).await.unwrap(), first);
        gate.push(());
    }
    let queue: Queue<()> = place.store().await.queue("f");
    until_counts(&queue, [0, 0, 1, 1]).await;
    let second = queue.invoke_with((), key("k")).await.unwrap();
    let error = queue.redrive(&first).await.unwrap_err();
    assert!(error.kind() == ErrorKind::KeyInUse && error.to_string().contains(&second), "{error}");
    assert!(second != first && queue.invoke_with((), key("k")).await.unwrap() == second);
    until_counts(&queue, [0, 1, 1, 1]).await;
}

async fn a_redriven_event_has_its_key_and_a_letter_whose_key_is_live_stays(place: Place) {
    let fail = async |(): (), _: InvocationContext| Err::<(), BoxError>("no".into());
    let (worker, before) = (place.start(Invoker::builder("f", fail)).await, SystemTime::now());
    let mut ids = Vec::new();
    for options in [key("é"), key("é"), InvokeOptions::new(), key("other")] {
        ids.push(worker.invoke_with((), options).await.unwrap());
        worker.drained().await.unwrap();
    }
    let letters = worker.dead_letters(None, 10).await.unwrap();
    assert_eq!(
        letters.iter().map(DeadLetter::key).collect::<Vec<_>>(),
        [Some("é"), Some("é"), None, Some("other")]
    );
    // It arrived two waits of 30 ms before it failed.
    let arrived = letters[0].arrived_at().unwrap();
    assert!(
        before - secs(1) < arrived && arrived + Duration::from_millis(50) < letters[0].failed_at()
    );

    worker.pause().await.unwrap();
    worker.invoke_with((), key("other")).await.unwrap();
    assert_eq!(worker.redrive_all().await.unwrap(), 2);
    let letters = worker.dead_letters(None, 10).await.unwrap();
    assert_eq!(letters.iter().map(DeadLetter::request_id).collect::<Vec<_>>(), [&ids[1], &ids[3]]);
    assert_eq!(worker.invoke_with((), key("é")).await.unwrap(), ids[0]);
    assert_eq!(worker.stats().await.unwrap().waiting(), 3);
}

async fn pauses_do_not_count_toward_the_age(place: Place) {
    let (ages, queue) = (Log::new(), place.store().await.queue::<()>("f"));
    let (start, mut paused) = (Instant::now(), Duration::ZERO);
    for _ in 0..3 {
        queue.invoke(()).await.unwrap();
        queue.pause().await.unwrap();
        paused += timed(sleep(Duration::from_millis(300))).await.1;
        queue.resume().await.unwrap();
        sleep(Duration::from_millis(50)).await;
    }
    let handler =
        logging!(ages, |(): (), context: InvocationContext| ages.push(context.event_age()));
    let _worker = place.start(Invoker::builder("f", handler)).await;
    let oldest = ages.reaches(3).await.into_iter().max().unwrap();
    assert!(
        oldest >= Duration::from_millis(150) && oldest + paused <= start.elapsed(),
        "{oldest:?}"
    );
}

async fn a_delayed_event_waits_and_has_no_age_yet(place: Place) {
    let runs = Log::new();
    let handler = logging!(runs, |number: u8, _: InvocationContext| runs.push(number));
    let worker = place.start(Invoker::builder("f", handler)).await;
    let queue: Queue<u8> = place.store().await.queue("f");
    queue.invoke_with(1, InvokeOptions::new().delay(secs(3650 * 86_400))).await.unwrap();
    assert_eq!(worker.stats().await.unwrap().oldest_age(), None);
    let start = Instant::now();
    queue.invoke_with(2, InvokeOptions::new().delay(Duration::from_millis(400))).await.unwrap();
    assert_eq!(runs.reaches(1).await, [2]);
    assert!(start.elapsed() >= Duration::from_millis(400));
    until_counts(&queue, [1, 0, 0, 0]).await;
}

/// The oldest event is in turn waiting, running, and put back behind a younger one.
async fn the_oldest_age_follows_an_event(place: Place) {
    let queue: Queue<bool> = place.store().await.queue("f");
    queue.invoke(true).await.unwrap();
    let added = Instant::now();
    sleep(Duration::from_millis(200)).await;
    let check = async |expected| {
        until_counts(&queue, expected).await;
        let least = added.elapsed();
        assert!(queue.stats().await.unwrap().oldest_age().unwrap() >= least, "{expected:?}");
    };
    queue.invoke(false).await.unwrap();
    check([2, 0, 0, 0]).await;
    let gate = Log::new();
    let handler = logging!(gate, |_: bool, _: InvocationContext| {
        gate.reaches(1).await;
        Err::<(), _>("no")?;
    });
    let builder = Invoker::builder("f", handler).store(place.store().await).concurrency(1);
    let _worker = builder.policy(RetryPolicy::fixed_delay(1, secs(600))).start().await.unwrap();
    check([1, 1, 0, 0]).await;
    queue.pause().await.unwrap();
    gate.push(());
    check([2, 0, 0, 0]).await;
}

async fn a_pause_holds_every_worker_of_one_function(place: Place) {
    let (runs, records) = (Log::new(), Log::<serde_json::Value>::new());
    let builder = |name: &str| {
        let handler = logging!(runs, |number: u8, _: InvocationContext| runs.push(number));
        Invoker::builder(name, handler).on_success(records.clone())
    };
    let (first, other) = (place.start(builder("f")).await, place.start(builder("g")).await);
    let queue: Queue<u8> = place.store().await.queue("f");
    queue.pause().await.unwrap();
    queue.pause().await.unwrap();
    let second = place.start(builder("f")).await;
    tokio::try_join!(queue.invoke(1), first.invoke(1), second.invoke(1), other.invoke(2)).unwrap();
    other.drained().await.unwrap();
    sleep(Duration::from_millis(400)).await;
    assert_eq!((runs.all(), counts(&queue).await), (vec![2], [3, 0, 0, 0]));
    assert!(first.stats().await.unwrap().is_paused() && !other.stats().await.unwrap().is_paused());
    queue.resume().await.unwrap();
    records.reaches(4).await;
    assert_eq!(runs.all(), [2, 1, 1, 1]);
}

on_every_store!(
    events_wait_for_a_worker_and_keep_their_order,
    a_list_is_added_whole_or_not_at_all,
    producers_that_race_on_a_key_add_one_event,
    a_key_is_live_while_its_event_waits_or_runs,
    a_redriven_event_has_its_key_and_a_letter_whose_key_is_live_stays,
    pauses_do_not_count_toward_the_age,
    a_delayed_event_waits_and_has_no_age_yet,
    the_oldest_age_follows_an_event,
    a_pause_holds_every_worker_of_one_function
);

#[tokio::test(start_paused = true)]
async fn age_starts_when_a_delay_ends_and_stands_still_during_a_pause() {
    let (ages, store) = (Log::new(), Store::memory());
    let queue = store.queue("f");
    queue.invoke_with((), InvokeOptions::new().delay(secs(86_400))).await.unwrap();
    sleep(secs(86_460)).await;
    queue.pause().await.unwrap();
    queue.invoke_all([(); 999]).await.unwrap();
    let handler =
        logging!(ages, |(): (), context: InvocationContext| ages.push(context.event_age()));
    let invoker = Invoker::builder("f", handler).store(store).start().await.unwrap();
    sleep(secs(7 * 3600)).await;
    assert_eq!(invoker.stats().await.unwrap().oldest_age(), Some(secs(7 * 3600 + 60)));
    invoker.resume().await.unwrap();
    invoker.drained().await.unwrap();
    assert_eq!(ages.all(), [vec![secs(60)], vec![secs(0); 999]].concat());
}

#[tokio::test]
async fn bad_names_and_options_are_refused() {
    let store = Store::memory();
    let (queue, unnamed) = (store.queue::<u8>("f"), store.queue::<u8>(""));
    let refusals = [
        (unnamed.invoke(0).await.unwrap_err(), "the name"),
        (unnamed.pause().await.unwrap_err(), "the name"),
        (queue.invoke_with(0, key("")).await.unwrap_err(), "the key is empty"),
        (queue.invoke_with(0, key(&"k".repeat(1025))).await.unwrap_err(), "1025 bytes"),
        (
            queue.invoke_with(0, InvokeOptions::new().delay(Duration::MAX)).await.unwrap_err(),
            "3,650 days",
        ),
        (queue.statement(0).unwrap_err(), "the memory store"),
    ];
    for (error, cause) in refusals {
        assert!(
            error.kind() == ErrorKind::InvalidSetting && error.to_string().contains(cause),
            "{error}"
        );
    }
    assert_eq!(counts(&queue).await, [0; 4]);
    assert!(store.queue_names().await.unwrap().is_empty());
}

#[test]
fn a_queue_outlives_the_runtime_that_last_used_it() -> Result<(), BoxError> {
    let queue = Store::memory().queue::<u8>("f");
    for events in 1..=3 {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async { tokio::time::timeout(secs(60), queue.invoke(0)).await })??;
        assert_eq!(runtime.block_on(counts(&queue))[0], events);
    }
    Ok(())
}
