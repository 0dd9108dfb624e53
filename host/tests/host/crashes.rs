//! What a worker does with the marks that a crash has left, and a producer with a runtime that has gone.

use crate::log::{Log, logging};
use crate::place::on_every_database;
use crate::queue::until_counts;
use hostkit::database::Database;
use retry_host::LastAttempt::{Failed, NeverRan, Unknown};
use retry_host::{BoxError, ErrorKind, InvocationContext, InvocationRecord, Invoker};
use retry_runtime::RetryPolicy;
use serde_json::Value;
use testkit::events::Events;
use testkit::time::secs;

async fn nothing((): (), _: InvocationContext) -> Result<(), BoxError> {
    Ok(())
}

async fn an_event_that_was_in_four_crashes_is_reported_as_running_alone(database: Database) {
    let (store, events) = (database.store().await, Events::collect(true));
    let id = store.queue("f").invoke(()).await.unwrap();
    database.execute("UPDATE retry_queue SET lapses = 4").await;
    let invoker = Invoker::builder("f", nothing).store(store).start().await.unwrap();
    invoker.drained().await.unwrap();
    let is_it = |event: &Value| event["message"] == "running alone" && event["request_id"] == id;
    assert!(events.json().iter().any(is_it), "{}", events.text());
}

/// No attempt ends until a whole round has begun, and another queue's event has run beside it.
async fn events_that_were_in_two_or_three_crashes_run_in_large_groups(database: Database) {
    let store = database.store().await;
    let other = Invoker::builder("g", nothing).store(store.clone()).start().await.unwrap();
    for (lapses, round) in [(2, 50), (3, 13)] {
        let (started, gate, events) = (Log::new(), Log::new(), Events::collect(true));
        store.queue("f").invoke_all([(); 100]).await.unwrap();
        database.execute(&format!("UPDATE retry_queue SET lapses = {lapses}")).await;
        let logs = (started.clone(), gate.clone());
        let handler = logging!(logs, |(): (), _: InvocationContext| {
            logs.0.push(());
            logs.1.reaches(1).await;
        });
        let builder = Invoker::builder("f", handler).concurrency(100).timeout(secs(600));
        let invoker = builder.store(store.clone()).start().await.unwrap();
        started.reaches(round).await;
        other.invoke(()).await.unwrap();
        other.drained().await.unwrap();
        // The rest go back, so that a further crash would not count against them.
        until_counts(&store.queue::<()>("f"), [100 - round as u64, round as u64, 0, 0]).await;
        gate.push(());
        invoker.drained().await.unwrap();
        invoker.shutdown().await.unwrap();
        assert_eq!((started.all().len(), events.text().contains("running alone")), (100, false));
    }
}

async fn a_letter_says_whether_its_event_may_have_succeeded(database: Database) {
    let (store, runs) = (database.store().await, Log::new());
    store.queue("f").invoke_all(0..5).await.unwrap();
    store.queue("f").invoke("unreadable".to_owned()).await.unwrap();
    let failed =
        r#"'{"retries":1,"invocations":1,"lastError":{"errorType":"E","errorMessage":""}}'"#;
    let marks = format!(
        "UPDATE retry_queue SET token = -2 WHERE id = 2;
         UPDATE retry_queue SET enqueued_at = 1 WHERE id IN (3, 4, 5);
         UPDATE retry_queue SET lapses = 1 WHERE id = 4;
         UPDATE retry_queue SET progress = {failed} WHERE id = 5"
    );
    database.execute(&marks).await;
    let handler = logging!(runs, |number: u8, _: InvocationContext| {
        runs.push(number);
        Err::<(), _>("no")?;
    });
    let builder =
        Invoker::builder("f", handler).policy(RetryPolicy::lambda().with_max_retry_count(0));
    let invoker = builder.store(store).start().await.unwrap();
    invoker.drained().await.unwrap();
    let mut letters = invoker.dead_letters(None, 10).await.unwrap();
    letters.sort_by_key(|letter| letter.payload().to_vec());
    let told: Vec<_> = letters
        .iter()
        .map(|letter| {
            (letter.last_attempt().unwrap(), letter.attempts().unwrap(), letter.error_type())
        })
        .collect();
    let expected = [
        (NeverRan, 1, Some("Runtime.UnmarshalError")),
        (Failed, 1, Some("Error")),
        (Unknown, 1, Some("Runtime.ExitError")),
        (NeverRan, 0, None),
        (Unknown, 0, None),
        (Failed, 1, Some("E")),
    ];
    assert_eq!((told, runs.all()), (expected.to_vec(), vec![0]));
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
    events_that_were_in_two_or_three_crashes_run_in_large_groups,
    a_letter_says_whether_its_event_may_have_succeeded,
    an_event_that_was_in_four_crashes_is_reported_as_running_alone,
    a_crash_during_a_delivery_counts_as_a_failed_one
);

#[test]
fn an_invoker_whose_runtime_has_gone_refuses_events() {
    let runtime = || {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.enable_time().start_paused(true).build().unwrap()
    };
    let invoker = runtime()
        .block_on(Invoker::builder("f", nothing).store(retry_host::Store::memory()).start())
        .unwrap();
    let added =
        runtime().block_on(async { tokio::time::timeout(secs(60), invoker.invoke(())).await });
    assert_eq!(added.expect("it hangs").unwrap_err().kind(), ErrorKind::ShutDown);
}
