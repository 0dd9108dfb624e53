//! Workers of one queue whose settings differ.

use crate::log::{Log, logging};
use crate::place::{Place, on_every_database, on_every_store};
use crate::queue::{counts, until_counts};
use hostkit::database::Database;
use retry_host::{
    BoxError, Condition, InvocationContext, InvokeOptions, Invoker, LastAttempt, Store,
};
use retry_runtime::ClassifyExt;
use serde_json::{Value, json};
use testkit::time::{secs, until};
use tokio::time::sleep;

async fn odd_fails(number: u32, _: InvocationContext) -> Result<u32, BoxError> {
    if number.is_multiple_of(2) { Ok(number) } else { Ok(Err("odd").permanent()?) }
}

async fn records_are_made_for_the_destinations_of_a_worker_that_restarts(place: Place) {
    let (successes, failures) = (Log::<Value>::new(), Log::<Value>::new());
    let full = || {
        Invoker::builder("f", odd_fails).on_success(successes.clone()).on_failure(failures.clone())
    };
    let bare = place.start(Invoker::builder("f", odd_fails)).await;
    let other = place.start(Invoker::builder("g", odd_fails)).await;
    place.start(full()).await.shutdown().await.unwrap();
    tokio::try_join!(bare.invoke_all(2..4), other.invoke_all(2..4)).unwrap();
    tokio::try_join!(bare.drained(), other.drained()).unwrap();
    assert_eq!(other.stats().await.unwrap().undelivered(), 0);

    let restarted = place.start(full()).await;
    bare.invoke_all(4..202).await.unwrap();
    restarted.drained().await.unwrap();
    assert_eq!((successes.all().len(), failures.all().len()), (100, 100));
    assert!(
        successes.all().iter().all(|record| record["responsePayload"] == record["requestPayload"])
    );
}

async fn no_concurrency_refuses_only_what_is_added_through_it(place: Place) {
    let (store, failures) = (place.store().await, Log::<Value>::new());
    let queue = store.queue::<u32>("f");
    queue.invoke_all([0; 100]).await.unwrap();
    let builder = Invoker::builder("f", odd_fails).concurrency(0).on_failure(failures.clone());
    let closed = place.start(builder).await;
    let keyed = || closed.invoke_with(2, InvokeOptions::new().key("k"));
    let (first, second) = tokio::try_join!(keyed(), keyed()).unwrap();
    until_counts(&queue, [100, 0, 0, 2]).await;
    let letter = queue.dead_letters(None, 1).await.unwrap().remove(0);
    assert_eq!(
        (letter.request_id(), letter.condition(), letter.last_attempt(), letter.key()),
        (&*first, Condition::ZeroReservedConcurrency, Some(LastAttempt::NeverRan), Some("k"))
    );
    assert!(
        failures.all().iter().any(|record| record["requestContext"]["requestId"] == json!(second))
    );

    // It is no reader, so the event that the other cannot read does not wait for it.
    store.queue("f").invoke("unreadable".to_owned()).await.unwrap();
    let _open = place.start(Invoker::builder("f", odd_fails)).await;
    closed.drained().await.unwrap();
    assert_eq!((counts(&queue).await, failures.all().len()), ([0, 0, 0, 3], 3));
}

async fn a_queue_that_has_only_refused_events_is_known(place: Place) {
    let closed = place.start(Invoker::builder("f", odd_fails).concurrency(0)).await;
    closed.invoke(0).await.unwrap();
    closed.shutdown().await.unwrap();
    let store = place.store().await;
    assert_eq!(store.queue_names().await.unwrap(), ["f"]);
    assert_eq!(counts(&store.queue::<u32>("f")).await, [0, 0, 0, 1]);
}

on_every_store!(
    records_are_made_for_the_destinations_of_a_worker_that_restarts,
    no_concurrency_refuses_only_what_is_added_through_it,
    a_queue_that_has_only_refused_events_is_known
);

async fn a_destination_is_forgotten_only_once_its_worker_has_long_gone(database: Database) {
    let builder = async |name| Invoker::builder(name, odd_fails).store(database.store().await);
    let start = async |name| builder(name).await.on_success(Log::new()).start().await.unwrap();
    let _living = start("g").await;
    start("f").await.shutdown().await.unwrap();
    database.execute("UPDATE retry_worker_settings SET seen_at = seen_at - 601000000").await;
    let bare = builder("f").await.start().await.unwrap();
    bare.invoke(0).await.unwrap();
    bare.drained().await.unwrap();
    assert_eq!(bare.stats().await.unwrap().undelivered(), 0);
    let kept = "SELECT count(*) FROM retry_worker_settings WHERE on_success";
    until(async || database.number(kept).await == 1).await;
}

on_every_database!(a_destination_is_forgotten_only_once_its_worker_has_long_gone);

#[tokio::test(start_paused = true)]
async fn in_memory_a_destination_is_remembered_for_ten_minutes() {
    let store = Store::memory();
    let builder = || Invoker::builder("f", odd_fails).store(store.clone());
    let bare = builder().start().await.unwrap();
    builder().on_success(Log::new()).start().await.unwrap().shutdown().await.unwrap();
    for wait in [599, 2] {
        sleep(secs(wait)).await;
        bare.invoke(0).await.unwrap();
        bare.drained().await.unwrap();
        assert_eq!(bare.stats().await.unwrap().undelivered(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_last_invoker_to_leave_a_memory_store_takes_its_events() {
    let (store, runs) = (Store::memory(), Log::new());
    let start = || {
        let handler = logging!(runs, |number: u32, _: InvocationContext| {
            sleep(secs(2)).await;
            runs.push(number)
        });
        Invoker::builder("f", handler).store(store.clone()).concurrency(3).start()
    };
    let (first, second) = tokio::try_join!(start(), start()).unwrap();
    second.invoke_all(0..100).await.unwrap();
    sleep(secs(1)).await;
    assert_eq!(first.shutdown().await.unwrap(), [0; 0]);
    runs.reaches(30).await;
    let mut all = [second.shutdown().await.unwrap(), runs.all()].concat();
    all.sort_unstable();
    assert!(runs.all().len() < 100 && all.into_iter().eq(0..100));
}
