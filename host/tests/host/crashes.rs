//! What a worker does with the marks that a crash has left, and a producer with a runtime that has gone.

use crate::log::{Log, logging};
use crate::place::on_every_database;
use hostkit::database::Database;
use retry_host::{BoxError, ErrorKind, InvocationContext, InvocationRecord, Invoker};
use serde_json::Value;
use testkit::events::Events;
use testkit::time::secs;

async fn nothing((): (), _: InvocationContext) -> Result<(), BoxError> {
    Ok(())
}

async fn an_event_that_was_in_two_crashes_is_reported_as_running_alone(database: Database) {
    let (store, events) = (database.store().await, Events::collect(true));
    let id = store.queue("f").invoke(()).await.unwrap();
    database.execute("UPDATE retry_queue SET lapses = 2").await;
    let invoker = Invoker::builder("f", nothing).store(store).start().await.unwrap();
    invoker.drained().await.unwrap();
    let is_it = |event: &Value| event["message"] == "running alone" && event["request_id"] == id;
    assert!(events.json().iter().any(is_it), "{}", events.text());
}

async fn a_crash_during_a_delivery_counts_as_a_failed_one(database: Database) {
    let (store, tries) = (database.store().await, Log::new());
    let down = logging!(tries, |_: InvocationRecord| {
        tries.push(());
        Err::<(), _>("down")?;
    });
    let builder = || Invoker::builder("f", nothing).store(store.clone());
    let invoker = builder().on_success(down).start().await.unwrap();
    invoker.invoke(()).await.unwrap();
    tries.reaches(1).await;
    invoker.shutdown().await.unwrap();
    // A token below zero is how a lost attempt is charged.
    database.execute("UPDATE retry_queue SET token = -2, due_at = 0").await;

    let (events, records) = (Events::collect(true), Log::<Value>::new());
    let invoker = builder().on_success(records.clone()).start().await.unwrap();
    invoker.drained().await.unwrap();
    assert_eq!(records.all().len(), 1);
    assert!(events.text().contains("the worker was lost during the delivery"), "{}", events.text());
}

on_every_database!(
    an_event_that_was_in_two_crashes_is_reported_as_running_alone,
    a_crash_during_a_delivery_counts_as_a_failed_one
);

#[test]
fn an_invoker_whose_runtime_has_gone_refuses_events() {
    let runtime = || {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.enable_time().start_paused(true).build().unwrap()
    };
    let invoker = runtime().block_on(Invoker::builder("f", nothing).start()).unwrap();
    let added =
        runtime().block_on(async { tokio::time::timeout(secs(60), invoker.invoke(())).await });
    assert_eq!(added.expect("it hangs").unwrap_err().kind(), ErrorKind::ShutDown);
}
