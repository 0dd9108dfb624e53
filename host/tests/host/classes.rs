//! The invoker finds an error's class as the attributes do.

use anyhow::Context;
use retry_host::{BoxError, InvocationContext, Invoker};
use retry_runtime::{Classify, ClassifyExt, Marked};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

#[derive(Debug, Classify, thiserror::Error)]
#[classify(permanent)]
#[error("declined")]
struct Declined;

#[derive(Debug, Classify, thiserror::Error)]
#[classify(transient)]
#[error("over a mark")]
struct OverMark(#[source] Marked);

/// How often a handler runs that always fails with this error.
async fn runs<E>(error: impl Fn() -> E + Send + Sync + 'static) -> u32
where
    E: Into<BoxError> + Send + 'static,
{
    let runs = Arc::new(AtomicU32::new(0));
    let counted = Arc::clone(&runs);
    let handler = move |(): (), _: InvocationContext| {
        counted.fetch_add(1, Relaxed);
        std::future::ready(Err::<(), _>(error()))
    };
    let invoker = Invoker::builder("charge", handler)
        .store(retry_host::Store::memory())
        .start()
        .await
        .unwrap();
    invoker.invoke(()).await.unwrap();
    invoker.drained().await.unwrap();
    runs.load(Relaxed)
}

#[tokio::test(start_paused = true)]
async fn a_derived_class_is_found_through_every_wrapper() {
    assert_eq!(runs(|| Declined).await, 1);
    assert_eq!(runs(|| Box::new(Declined)).await, 1);
    assert_eq!(runs(|| BoxError::from(Declined)).await, 1);
    assert_eq!(runs(|| anyhow::Error::from(Declined)).await, 1);
    assert_eq!(runs(|| Err::<(), _>(Declined).context("paying").unwrap_err()).await, 1);
    assert_eq!(runs(|| eyre::Report::from(Declined)).await, 1);
    assert_eq!(runs(|| std::io::Error::other(Declined)).await, 1);
    assert_eq!(runs(|| anyhow::anyhow!("down")).await, 3);
}

#[tokio::test(start_paused = true)]
async fn the_handlers_own_type_comes_before_a_mark_and_a_mark_before_other_types() {
    let error = || OverMark(Err::<(), _>("bad").permanent().unwrap_err());
    assert_eq!(runs(error).await, 3);
    assert_eq!(runs(move || BoxError::from(error())).await, 1);
}

#[tokio::test(start_paused = true)]
async fn an_event_is_not_given_up_because_the_next_invoker_has_shut_down() {
    let handler = async |(): (), _: InvocationContext| Ok::<_, BoxError>(());
    let next =
        Invoker::builder("next", handler).store(retry_host::Store::memory()).start().await.unwrap();
    next.shutdown().await.unwrap();
    let refusal = next.invoke(()).await.unwrap_err();
    let own = refusal.clone();
    assert_eq!(runs(move || own.clone()).await, 3);
    assert_eq!(runs(move || anyhow::Error::from(refusal.clone())).await, 3);
}
