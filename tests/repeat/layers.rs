//! The layers, and the clients that resume.

use crate::trace::{Trace, runs};
use axum::Router;
use futures_util::{TryStreamExt, stream};
use retry_runtime::testing::{self, Fault, every_fault};
use retry_runtime::{
    ClassifyExt, Retries, RetryLayer, RetryMiddleware, RetryPolicy, RetryProfile, resuming,
};
use std::io;
use testkit::findings::finding;
use testkit::loopback::{client, serve};
use testkit::time::secs;
use tower::{Layer, ServiceExt, service_fn};

const POLICY: RetryPolicy = RetryPolicy::fixed_delay(2, secs(10));
static TIMED: RetryProfile =
    RetryProfile::new("timed", POLICY).with_timeout(secs(60)).with_deadline(secs(600));
static WEB: RetryProfile = RetryProfile::new("web", POLICY);

/// A request is its steps, and one that begins with `x` may not be repeated.
async fn through_tower(trace: &Trace, steps: &'static str) -> io::Result<()> {
    let trace = trace.clone();
    let service = service_fn(move |steps| {
        let trace = trace.clone();
        async move { trace.steps(steps).await }
    });
    let layer = RetryLayer::new(&TIMED).with_retry_if(|steps: &&str| !steps.starts_with('x'));
    layer.layer(service).oneshot(steps).await
}

#[tokio::test(start_paused = true)]
async fn tower_gets_faults_in_the_requests_that_it_may_repeat() {
    assert_eq!(
        runs(async |trace| through_tower(trace, "ab").await.unwrap()).await,
        ["ab", "aab", "abab"]
    );
    assert_eq!(runs(async |trace| through_tower(trace, "xy").await.unwrap()).await, ["xy"]);
}

#[tokio::test(start_paused = true)]
async fn tower_is_named_by_its_profile() {
    let found = finding(every_fault(async || {
        let trace = Trace::default();
        through_tower(&trace, "a").await.unwrap();
        assert_eq!(trace.text(), "a");
    }));
    let found = found.await;
    assert!(found.starts_with("`timed` (the layer for tower) is not safe to repeat."));
    assert!(found.contains("with_retry_if") && !found.contains("ctx"), "{found}");

    let faults = testing::inject("timed", |attempt| match attempt {
        0 => Some(Fault::error(io::Error::other("down"))),
        _ => Some(Fault::delay(secs(90))),
    });
    let error = through_tower(&Trace::default(), "a").await.unwrap_err();
    assert_eq!((error.kind(), faults.attempts()), (io::ErrorKind::TimedOut, 3));
}

async fn through_middleware(trace: &Trace, method: &str, header: &str) {
    let trace = trace.clone();
    let url = serve(Router::new().fallback(async move || trace.note('a').unwrap())).await.unwrap();
    let client = reqwest_middleware::ClientBuilder::new(client().unwrap());
    let request = client
        .with(RetryMiddleware::new(&WEB).per_host())
        .build()
        .request(method.parse().unwrap(), url);
    assert_eq!(request.header(header, "1").send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn the_middleware_loses_no_reply_to_a_post_without_a_key() {
    assert_eq!(
        runs(async |trace| through_middleware(trace, "PUT", "other").await).await,
        ["a", "aa"]
    );
    assert_eq!(
        runs(async |trace| through_middleware(trace, "POST", "idempotency-key").await).await,
        ["a", "aa"]
    );
    assert_eq!(runs(async |trace| through_middleware(trace, "POST", "other").await).await, ["a"]);
}

#[tokio::test]
async fn the_middleware_takes_an_injected_error() {
    let error = || {
        reqwest_middleware::Error::middleware(
            Err::<(), _>(io::Error::other("down")).throttled().unwrap_err(),
        )
    };
    let faults =
        testing::inject("web", move |attempt| (attempt == 0).then(|| Fault::error(error())));
    let (_waits, trace) = (testing::skip_waits(), Trace::default());
    through_middleware(&trace, "GET", "other").await;
    assert_eq!((&*trace.text(), faults.attempts()), ("a", 2));
}

#[tokio::test(start_paused = true)]
async fn resuming_opens_again_and_gives_each_item_once() {
    let runs = runs(async |trace| {
        let open = |first| async move {
            trace.steps("ab").await.map(|()| stream::iter((first..3).map(Ok::<u32, io::Error>)))
        };
        let items =
            resuming(Retries::from_profile(&TIMED), 0, open, |next, item: &u32| *next = item + 1);
        assert_eq!(items.try_collect::<Vec<_>>().await.unwrap(), [0, 1, 2]);
    });
    assert_eq!(runs.await, ["ab", "aab", "abab"]);
}
