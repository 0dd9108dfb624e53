//! A handler blocks its thread past its timeout, and then succeeds.

use crate::log::{Log, logging};
use crate::place::{Place, on_every_store};
use crate::queue::{counts, until_counts};
use retry_host::{BoxError, InvocationContext, InvocationRecord, Invoker};
use retry_runtime::RetryPolicy;
use serde_json::Value;
use std::sync::{Mutex, mpsc};
use std::time::Duration;
use testkit::events::Events;
use testkit::time::secs;
use tokio::task::JoinHandle;

/// Starts an event on a thread of its own, where it blocks until it is released. The task gives that
/// worker's log.
async fn blocked(place: &Place) -> (mpsc::Sender<()>, JoinHandle<String>) {
    let (started, (release, released)) = (Log::new(), mpsc::channel());
    let (store, starts, released) = (place.store().await, started.clone(), Mutex::new(released));
    let handler = move |(): (), _: InvocationContext| {
        starts.push(());
        released.lock().unwrap().recv().unwrap();
        std::future::ready(Ok::<_, BoxError>("late"))
    };
    let work = async {
        let events = Events::collect(true);
        let builder =
            Invoker::builder("f", handler).store(store).on_success(async |_| Err("down".into()));
        let invoker = builder.timeout(Duration::from_millis(1)).start().await.unwrap();
        invoker.invoke(()).await.unwrap();
        invoker.drained().await.unwrap();
        invoker.shutdown().await.unwrap();
        events.text()
    };
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let log = tokio::task::spawn_blocking(move || runtime().block_on(work));
    started.reaches(1).await;
    (release, log)
}

async fn it_takes_back_its_dead_letter_and_its_record(place: Place) {
    let ((release, log), successes) = (blocked(&place).await, Log::<Value>::new());
    let never = async |(): (), _: InvocationContext| Err::<(), BoxError>("it ran".into());
    let down = async |_: InvocationRecord| Err("down".into());
    let builder = Invoker::builder("f", never).on_success(successes.clone()).on_failure(down);
    let builder = builder.policy(RetryPolicy::fixed_delay(0, secs(0))).store(place.store().await);
    let (healthy, queue) = (builder.start().await.unwrap(), place.store().await.queue::<()>("f"));
    until_counts(&queue, [0, 0, 1, 1]).await;
    release.send(()).unwrap();
    healthy.drained().await.unwrap();
    let [record] = &successes.all()[..] else { panic!("{:?}", successes.all()) };
    assert_eq!((&record["responsePayload"], counts(&queue).await), (&"late".into(), [0; 4]));
    assert!(!log.await.unwrap().contains("too late"));
}

async fn it_is_a_warning_once_another_attempt_has_begun(place: Place) {
    let ((release, log), successes) = (blocked(&place).await, Log::<Value>::new());
    let handler = logging!(release, |(): (), _: InvocationContext| {
        release.send(())?;
        "second"
    });
    let healthy = place.start(Invoker::builder("f", handler).on_success(successes.clone())).await;
    assert!(log.await.unwrap().contains("a success came too late to count"));
    healthy.drained().await.unwrap();
    let [record] = &successes.all()[..] else { panic!("{:?}", successes.all()) };
    assert_eq!(record["responsePayload"], "second");
}

on_every_store!(
    it_takes_back_its_dead_letter_and_its_record,
    it_is_a_warning_once_another_attempt_has_begun
);
