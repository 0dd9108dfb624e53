//! An invoker's shutdown when its store or its destination does not answer.

use crate::log::{Log, logging};
use crate::place::on_every_database;
use hostkit::database::Database;
use retry_host::{BoxError, ErrorKind, InvocationContext, InvocationRecord, Invoker, Store};
use std::time::Duration;
use testkit::time::{secs, timed};

async fn a_result_that_cannot_be_written_makes_it_fail(database: Database) {
    let steps = Log::new();
    let handler = logging!(steps, |(): (), _: InvocationContext| {
        steps.push("running");
        steps.reaches(2).await;
    });
    let builder = Invoker::builder("f", handler).grace_period(Duration::from_millis(300));
    let invoker = builder.store(database.store().await).start().await.unwrap();
    invoker.invoke(()).await.unwrap();
    steps.reaches(1).await;
    database.execute("ALTER TABLE retry_queue RENAME TO elsewhere").await;
    steps.push("the store is away");
    assert_eq!(invoker.invoke(()).await.unwrap_err().kind(), ErrorKind::Storage);
    assert_eq!(invoker.shutdown().await.unwrap_err().kind(), ErrorKind::Storage);
}

on_every_database!(a_result_that_cannot_be_written_makes_it_fail);

#[tokio::test(start_paused = true)]
async fn records_are_sent_for_as_long_as_the_grace_period_and_the_rest_stay() {
    let (store, sent) = (Store::memory(), Log::new());
    let slow = logging!(sent, |_: InvocationRecord| {
        tokio::time::sleep(secs(2)).await;
        sent.push(());
    });
    let nothing = async |(): (), _: InvocationContext| Ok::<(), BoxError>(());
    let builder = Invoker::builder("f", nothing).on_success(slow).grace_period(secs(4));
    let invoker = builder.store(store.clone()).start().await.unwrap();
    invoker.invoke_all([(); 100]).await.unwrap();
    tokio::time::sleep(secs(1)).await;
    let (result, took) = timed(invoker.shutdown()).await;
    // Sixteen records are sent at a time.
    assert_eq!((result.is_ok(), took, sent.all().len()), (true, secs(4), 32));
    assert_eq!(store.queue::<()>("f").stats().await.unwrap().undelivered(), 68);
}
