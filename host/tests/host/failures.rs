//! Dead letters and undelivered records in bulk.

use crate::log::Log;
use crate::place::{Place, on_every_database, on_every_store};
use crate::queue::{counts, until_counts};
use hostkit::database::Database;
use retry_host::{
    BoxError, DeadLetter, ErrorKind, InvocationContext, InvocationRecord, Invoker, Queue,
    UndeliveredRecord,
};
use retry_runtime::ClassifyExt;
use serde_json::Value;
use std::collections::BTreeSet;
use std::time::Duration;
use testkit::time::secs;
use tokio::time::sleep;

async fn fail(number: u32, _: InvocationContext) -> Result<(), BoxError> {
    Ok(Err(format!("remainder {}", number % 3)).permanent()?)
}

async fn down(_: InvocationRecord) -> Result<(), BoxError> {
    Err("down".into())
}

async fn events_that_fail_again_are_redriven_once(place: Place) {
    let records = Log::<Value>::new();
    let worker = place.start(Invoker::builder("f", fail).on_failure(records.clone())).await;
    let neighbour = place.start(Invoker::builder("g", fail)).await;
    tokio::try_join!(worker.invoke_all(0..300), neighbour.invoke_all(0..5)).unwrap();
    tokio::try_join!(worker.drained(), neighbour.drained()).unwrap();
    let queue: Queue<u32> = place.store().await.queue("f");
    // A timestamp counts milliseconds.
    sleep(Duration::from_millis(2)).await;
    assert_eq!(queue.redrive_all().await.unwrap(), 300);
    worker.drained().await.unwrap();
    assert_eq!(counts(&queue).await, [0, 0, 0, 300]);

    let identity = |record: &Value| {
        let record: InvocationRecord = serde_json::from_str(&record.to_string()).unwrap();
        (record.request_id().to_owned(), record.timestamp().unwrap())
    };
    assert_eq!(records.all().iter().map(identity).collect::<BTreeSet<_>>().len(), 600);

    let has_remainder =
        |remainder| move |letter: &DeadLetter| letter.error_message().ends_with(remainder);
    queue.pause().await.unwrap();
    assert_eq!(queue.redrive_where(has_remainder('0')).await.unwrap(), 100);
    assert_eq!(queue.delete_dead_letters_where(has_remainder('1')).await.unwrap(), 100);
    assert_eq!(counts(&queue).await, [100, 0, 0, 100]);
    assert!(queue.dead_letters(None, 300).await.unwrap().iter().all(has_remainder('2')));
    assert_eq!(neighbour.stats().await.unwrap().dead_letters(), 5);
}

async fn two_operators_redrive_each_letter_once(place: Place) {
    let worker = place.start(Invoker::builder("f", fail)).await;
    worker.invoke_all(0..500).await.unwrap();
    worker.drained().await.unwrap();
    worker.pause().await.unwrap();
    let queue: Queue<u32> = place.store().await.queue("f");
    let (first, second) = tokio::try_join!(queue.redrive_all(), worker.redrive_all()).unwrap();
    assert_eq!((first + second, counts(&queue).await), (500, [500, 0, 0, 0]));
}

/// The first page's 16 letters are as many bytes as a page may have, so the second is cut short.
async fn large_letters_are_all_redriven(place: Place) {
    let never = async |_: String, _: InvocationContext| Ok::<(), BoxError>(());
    let worker = place.start(Invoker::builder("f", never).concurrency(0)).await;
    worker.invoke_all((0..36).map(|_| "x".repeat((1 << 20) - 2))).await.unwrap();
    worker.drained().await.unwrap();
    worker.shutdown().await.unwrap();
    assert_eq!(place.store().await.queue::<()>("f").redrive_all().await.unwrap(), 36);
}

async fn records_without_a_destination_are_counted_and_can_be_purged(place: Place) {
    let handler =
        async |number: u32, context| if number < 3 { Ok(()) } else { fail(number, context).await };
    let builder = || Invoker::builder("f", handler).capacity(5);
    let first = place.start(builder().on_success(down).on_failure(down)).await;
    let ids = first.invoke_all(0..5).await.unwrap();
    let queue: Queue<u32> = place.store().await.queue("f");
    until_counts(&queue, [0, 0, 5, 2]).await;
    first.shutdown().await.unwrap();

    let restarted = place.start(builder()).await;
    assert_eq!(restarted.invoke(0).await.unwrap_err().kind(), ErrorKind::QueueFull);
    let mut records = queue.undelivered_records(None, 4).await.unwrap();
    records.extend(queue.undelivered_records(Some(records[3].position()), 4).await.unwrap());
    let listed: Vec<_> =
        records.iter().map(|record| (record.request_id(), record.is_success())).collect();
    let successes = [true, true, true, false, false];
    assert_eq!(listed, ids.iter().map(String::as_str).zip(successes).collect::<Vec<_>>());
    assert_eq!(
        serde_json::from_slice::<InvocationRecord>(records[4].json()).unwrap().request_payload(),
        "4"
    );

    let purged = queue.delete_records_where(UndeliveredRecord::is_success).await;
    assert_eq!((purged.unwrap(), counts(&queue).await), (3, [0, 0, 2, 2]));
    restarted.invoke_all([0; 3]).await.unwrap();
}

on_every_store!(
    events_that_fail_again_are_redriven_once,
    two_operators_redrive_each_letter_once,
    large_letters_are_all_redriven,
    records_without_a_destination_are_counted_and_can_be_purged
);

async fn a_redriven_record_is_sent_at_once_even_in_a_pause(database: Database) {
    let (place, records) = (database.store().await, Log::<Value>::new());
    let start = Invoker::builder("f", fail).store(place.clone()).on_failure(down).start();
    let (first, queue) = (start.await.unwrap(), place.queue::<u32>("f"));
    first.invoke(0).await.unwrap();
    until_counts(&queue, [0, 0, 1, 1]).await;
    first.shutdown().await.unwrap();
    database
        .execute(r#"UPDATE retry_queue SET due_at = due_at * 2, progress = '{"retries":9}'"#)
        .await;
    assert_eq!(queue.undelivered_records(None, 1).await.unwrap()[0].failed_deliveries(), 9);
    queue.pause().await.unwrap();
    let _second =
        Invoker::builder("f", fail).store(place).on_failure(records.clone()).start().await;
    assert_eq!(queue.redrive_records_where(|_| true).await.unwrap(), 1);
    records.reaches(1).await;
}

async fn retention_deletes_only_letters_that_are_known_to_be_old(database: Database) {
    let builder = async || Invoker::builder("f", fail).store(database.store().await);
    let keeping = builder().await.start().await.unwrap();
    let old =
        r#"{"condition":"RetriesExhausted","errorCode":200,"errorMessage":"","failedAtMs":1}"#;
    let insert = "INSERT INTO retry_dead_letters (function, request_id, details, payload) VALUES";
    database.execute(&format!("{insert} ('f', 'damaged', '', '0'), ('g', 'other', '{old}', '0'), ('f', 'old', '{old}', '0')")).await;
    let young = keeping.invoke(0).await.unwrap();
    let queue = database.store().await.queue::<u32>("f");
    until_counts(&queue, [0, 0, 0, 3]).await;

    let _purging = builder().await.dead_letter_retention(secs(3600)).start().await.unwrap();
    until_counts(&queue, [0, 0, 0, 2]).await;
    let letters = queue.dead_letters(None, 10).await.unwrap();
    assert_eq!(letters.iter().map(DeadLetter::request_id).collect::<Vec<_>>(), ["damaged", &young]);
    assert_eq!(database.number("SELECT count(*) FROM retry_dead_letters").await, 3);
}

on_every_database!(
    a_redriven_record_is_sent_at_once_even_in_a_pause,
    retention_deletes_only_letters_that_are_known_to_be_old
);

#[tokio::test(start_paused = true)]
async fn retention_in_memory_follows_the_paused_clock() {
    let builder = Invoker::builder("f", fail).dead_letter_retention(secs(1000));
    let invoker = builder.store(retry_host::Store::memory()).start().await.unwrap();
    invoker.invoke(0).await.unwrap();
    sleep(secs(550)).await;
    invoker.invoke(1).await.unwrap();
    let events = testkit::events::Events::collect(true);
    for (wait, letters) in [(449, 2), (102, 1), (500, 0)] {
        sleep(secs(wait)).await;
        assert_eq!(invoker.stats().await.unwrap().dead_letters(), letters);
    }
    assert_eq!(events.text().matches("deleted old dead letters").count(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_purge_ends_the_wait_for_a_destination_that_is_down() {
    let invoker = Invoker::builder("f", fail)
        .on_failure(down)
        .store(retry_host::Store::memory())
        .start()
        .await
        .unwrap();
    invoker.invoke(0).await.unwrap();
    let operate = async {
        sleep(secs(1000)).await;
        assert_eq!(
            invoker.redrive_records_where(|record| record.failed_deliveries() > 10).await.unwrap(),
            1
        );
        sleep(Duration::from_millis(1)).await;
        assert_eq!(
            invoker.delete_records_where(|record| record.failed_deliveries() == 1).await.unwrap(),
            1
        );
        tokio::time::Instant::now()
    };
    let (drained, purged_at) = tokio::join!(invoker.drained(), operate);
    assert_eq!((drained.is_ok(), purged_at.elapsed()), (true, Duration::ZERO));
}
