//! What the host's types print, and what their small accessors return.

use crate::log::{Log, logging};
use crate::place::{Place, on_every_store};
use retry_host::{
    Batch, BoxError, InvocationContext, InvocationRecord, Invoker, MemoryQueue, MemoryStream,
    QueueMessage, QueueTrigger, StreamTrigger, Timer, TimerContext, TimerSchedule,
};
use std::fmt::Debug;

#[track_caller]
fn shows(value: impl Debug, part: &str) {
    let text = format!("{value:?}");
    assert!(text.contains(part), "{text}");
}

async fn fail(_: u32, _: InvocationContext) -> Result<(), BoxError> {
    Err("out of stock".into())
}

#[test]
fn a_builder_shows_its_functions_name() {
    let schedule: TimerSchedule = "0 0 * * *".parse().unwrap();
    shows(&schedule, "0 0 * * *");
    let tick = async |_: TimerContext| Ok::<(), BoxError>(());
    let index = async |_: Batch<u8>| Ok::<(), BoxError>(());
    shows(Timer::builder("ship", schedule, tick), r#"name: "ship""#);
    shows(Invoker::builder("ship", fail), r#"name: "ship""#);
    shows(QueueTrigger::builder("ship", MemoryQueue::new(), fail), r#"name: "ship""#);
    shows(StreamTrigger::builder("ship", MemoryStream::new(1), index), r#"name: "ship""#);
}

#[test]
fn a_message_shows_its_id_and_keeps_its_receipt_back() {
    let message = QueueMessage::new("m-1", "{}", 2, "SECRET");
    assert_eq!(message.id(), "m-1");
    shows(&message, r#"id: "m-1", delivery_count: 2"#);
    assert!(!format!("{message:?}").contains("SECRET"));
}

#[tokio::test(start_paused = true)]
async fn a_batch_shows_its_partition_and_its_events() {
    let (stream, seen) = (MemoryStream::new(2), Log::new());
    stream.push(1, 7);
    let handler = logging!(seen, |batch: Batch<u8>| {
        seen.push((batch.partition().to_owned(), format!("{batch:?}")));
    });
    let builder = StreamTrigger::builder("f", stream, handler).skip_failed_batches();
    let _trigger = builder.start().await.unwrap();
    let (partition, text) = seen.reaches(1).await.remove(0);
    assert!(partition == "1" && text.contains("events: [7]"), "{partition}: {text}");
}

async fn a_store_and_what_it_holds_show_their_names(place: Place) {
    let name = match &place {
        Place::Memory(_) => "memory",
        Place::Database(database) => database.location.rsplit('/').next().unwrap(),
    };
    let (store, counts) = (place.store().await, Log::new());
    shows(&store, name);
    shows(store.queue::<u32>("ship"), r#"name: "ship""#);

    let down = logging!(counts, |record: InvocationRecord| {
        counts.push(record.invoke_count());
        Err::<(), _>("down")?;
    });
    let invoker = place.start(Invoker::builder("ship", fail).on_failure(down)).await;
    shows(&invoker, r#"name: "ship""#);
    let id = invoker.invoke(7).await.unwrap();
    assert_eq!(counts.reaches(1).await[0], 3);
    shows(invoker.dead_letters(None, 1).await.unwrap(), r#"payload: "7""#);
    shows(invoker.undelivered_records(None, 1).await.unwrap(), &id);
}

on_every_store!(a_store_and_what_it_holds_show_their_names);
