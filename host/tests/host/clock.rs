//! The clock is set back an hour, which is the same as moving every stored time forward.

use crate::log::{Log, logging};
use crate::place::on_every_database;
use crate::queue::until_counts;
use hostkit::database::Database;
use retry_host::{InvocationContext, InvokeOptions, Invoker};
use testkit::time::secs;

const SET_BACK: &str =
    "UPDATE retry_queue SET due_at = due_at + 3600000000, enqueued_at = enqueued_at + 3600000000";

async fn events_that_wait_for_nothing_stay_due_and_waits_follow_the_clock(database: Database) {
    let (store, runs) = (database.store().await, Log::new());
    let queue = store.queue::<u32>("f");
    queue.invoke_all(0..5000).await.unwrap();
    queue.invoke_with(9999, InvokeOptions::new().delay(secs(1))).await.unwrap();
    database.execute(SET_BACK).await;
    assert_eq!(queue.stats().await.unwrap().oldest_age(), Some(secs(0)));
    let handler = logging!(runs, |number: u32, _: InvocationContext| {
        runs.push(number);
        if number == 0 {
            Err("it waits a minute for its retry")?;
        }
    });
    let _worker = Invoker::builder("f", handler).store(store).start().await.unwrap();
    runs.reaches(5000).await;
    until_counts(&queue, [2, 0, 0, 0]).await;

    // Now under a worker that is running, and for an event that came through the inbox.
    queue.pause().await.unwrap();
    let insert =
        "INSERT INTO retry_inbox (function, request_id, payload) VALUES ('f', 'id', '5000')";
    database.execute(insert).await;
    testkit::time::until(async || database.number("SELECT count(*) FROM retry_inbox").await == 0)
        .await;
    database.execute(SET_BACK).await;
    queue.resume().await.unwrap();
    runs.reaches(5001).await;
    until_counts(&queue, [2, 0, 0, 0]).await;
    let mut runs = runs.all();
    runs.sort_unstable();
    assert!(runs.into_iter().eq(0..=5000));
    assert_eq!(queue.stats().await.unwrap().oldest_age(), Some(secs(0)));
}

on_every_database!(events_that_wait_for_nothing_stay_due_and_waits_follow_the_clock);
