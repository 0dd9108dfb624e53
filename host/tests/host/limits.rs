//! The last value that each stated limit allows, and the first that it refuses.

use crate::log::{Log, logging};
use crate::place::{Place, on_every_store};
use retry_host::{
    BoxError, ErrorKind, InvocationContext, InvocationRecord, InvokeOptions, Invoker, Store,
    TimerSchedule,
};
use retry_runtime::{Classify, ErrorClass};
use serde_json::Value;
use testkit::time::secs;

#[tokio::test(start_paused = true)]
async fn names_keys_and_schedules() {
    let store = Store::memory();
    for (length, is_allowed) in [(256, true), (257, false), (999, false)] {
        let added = store.queue::<u8>("n".repeat(length)).invoke(0).await;
        assert_eq!(added.is_ok(), is_allowed, "{length}");
    }
    assert!(store.queue::<u8>("a\tb").invoke(0).await.is_err());
    for (length, is_allowed) in [(1024, true), (1025, false)] {
        let options = InvokeOptions::new().key("k".repeat(length));
        assert_eq!(store.queue::<u8>("f").invoke_with(0, options).await.is_ok(), is_allowed);
        let schedule = format!("{:length$}", "0 0 * * *");
        assert_eq!(schedule.parse::<TimerSchedule>().is_ok(), is_allowed);
    }
}

#[tokio::test(start_paused = true)]
async fn a_result_of_exactly_6_mib_is_a_success() {
    let successes = Log::<Value>::new();
    let handler = async |(): (), _: InvocationContext| Ok::<_, BoxError>("x".repeat((6 << 20) - 2));
    let invoker = Invoker::builder("f", handler).on_success(successes.clone());
    let invoker = invoker.store(Store::memory()).start().await.unwrap();
    invoker.invoke(()).await.unwrap();
    invoker.drained().await.unwrap();
    assert_eq!(successes.all().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_of_months_is_kept_whole() {
    const DAY: u64 = 86_400;
    let handler = async |(): (), _: InvocationContext| {
        tokio::time::sleep(secs(20 * DAY)).await;
        Ok::<(), BoxError>(())
    };
    let invoker = Invoker::builder("f", handler)
        .timeout(secs(90 * DAY))
        .store(Store::memory())
        .start()
        .await
        .unwrap();
    invoker.invoke(()).await.unwrap();
    invoker.drained().await.unwrap();
    assert!(invoker.dead_letters(None, 1).await.unwrap().is_empty());
}

async fn a_producer_can_leave_records_out_of_its_capacity(place: Place) {
    let tries = Log::new();
    let down = logging!(tries, |record: InvocationRecord| {
        tries.push(record.request_id().to_owned());
        Err::<(), _>("down")?;
    });
    let nothing = async |_: u8, _: InvocationContext| Ok::<(), BoxError>(());
    let invoker = place.start(Invoker::builder("f", nothing).on_success(down)).await;
    let ids = invoker.invoke_all([0; 3]).await.unwrap();
    tries.until(|tries| ids.iter().all(|id| tries.contains(id))).await;
    invoker.shutdown().await.unwrap();

    let store = place.store().await;
    let queue = |records| store.queue::<u8>("f").with_capacity(2).with_record_capacity(records);
    let error = queue(3).invoke(0).await.unwrap_err();
    assert_eq!((error.kind(), error.classify()), (ErrorKind::QueueFull, ErrorClass::Throttled));
    assert!(error.to_string().contains("takes no event at 3"), "{error}");
    queue(4).invoke_all([0; 2]).await.unwrap();
    let message = queue(4).invoke(0).await.unwrap_err().to_string();
    assert!(message.contains("is full at 2 events"), "{message}");
}

on_every_store!(a_producer_can_leave_records_out_of_its_capacity);
