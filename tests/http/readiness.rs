//! `RetryLayer` over services that are not always ready.

use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt, stream};
use retry_runtime::{
    CircuitBreaker, CircuitOpen, CircuitState, ClassifyExt, Limiter, RetryLayer, RetryPolicy,
    RetryProfile, TimedOut,
};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use testkit::time::{secs, timed};
use tokio::time::{sleep, timeout};
use tower::util::BoxCloneService;
use tower::{BoxError, Layer, Service, ServiceBuilder, ServiceExt};

const POLICY: RetryPolicy = RetryPolicy::fixed_delay(2, secs(1));

/// A request is the seconds that it takes, and 0 fails at once.
type Sleeper = BoxCloneService<u64, (), BoxError>;

/// It takes `seats` requests at a time.
fn sleeper(seats: usize) -> Sleeper {
    let work = async |seconds| {
        sleep(secs(seconds)).await;
        if seconds == 0 { Err("down".into()) } else { Ok(()) }
    };
    ServiceBuilder::new().concurrency_limit(seats).service_fn(work).boxed_clone()
}

/// One that is not ready for this long.
fn busy_for(seconds: u64) -> Sleeper {
    let mut service = sleeper(1);
    let blocker = service.ready().now_or_never().unwrap().unwrap().call(seconds);
    tokio::spawn(blocker);
    service
}

fn profile() -> RetryProfile {
    let breaker = CircuitBreaker::new().with_minimum_attempts(1).with_break_duration(secs(600));
    RetryProfile::new("a", POLICY)
        .with_timeout(secs(5))
        .with_deadline(secs(20))
        .with_breaker(breaker)
}

fn under(profile: &Arc<RetryProfile>, service: Sleeper) -> Sleeper {
    RetryLayer::new(Arc::clone(profile)).layer(service).boxed_clone()
}

fn is_unsent(error: &BoxError) -> bool {
    error.downcast_ref().is_some_and(|error: &TimedOut| error.is_unsent())
}

#[tokio::test(start_paused = true)]
async fn the_deadline_ends_the_wait_and_the_service_stays_usable() {
    let profile = Arc::new(profile());
    let mut service = under(&profile, busy_for(30));
    let (end, elapsed) = timed(async { service.ready().await.unwrap().call(1).await }).await;
    assert!(is_unsent(&end.unwrap_err()) && elapsed == secs(20), "{elapsed:?}");
    let (end, elapsed) = timed(service.oneshot(1)).await;
    assert_eq!((end.is_ok(), elapsed), (true, secs(11)));
    assert_eq!(profile.breaker().unwrap().state(), CircuitState::Closed);
}

#[tokio::test(start_paused = true)]
async fn the_wait_counts_toward_the_deadline_and_not_toward_the_timeout() {
    // With a known limit a request waits in its future, and without one in `poll_ready`.
    for limiter in [Limiter::new(), Limiter::new().with_max_rate(100.0)] {
        let profile = Arc::new(profile().with_limiter(limiter));
        let (end, elapsed) = timed(under(&profile, busy_for(12)).oneshot(4)).await;
        assert_eq!((end.is_ok(), elapsed), (true, secs(16)));
        let (end, elapsed) = timed(under(&profile, busy_for(18)).oneshot(4)).await;
        assert_eq!(
            (&*end.unwrap_err().to_string(), elapsed),
            ("the call reached its deadline after 20s", secs(20))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_the_wait_has_left_no_time_is_no_failure_for_the_breaker() {
    let profile = Arc::new(profile().with_deadline(Duration::from_millis(18_100)));
    assert!(!is_unsent(&under(&profile, busy_for(18)).oneshot(4).await.unwrap_err()));
    assert_eq!(profile.breaker().unwrap().state(), CircuitState::Closed);
}

#[tokio::test(start_paused = true)]
async fn a_breaker_that_is_open_or_opens_ends_the_wait() {
    let profile = Arc::new(profile());
    let opens = async {
        sleep(secs(3)).await;
        profile.breaker().unwrap().hold_open();
    };
    let ((end, elapsed), ()) = tokio::join!(timed(under(&profile, busy_for(99)).oneshot(1)), opens);
    assert!(end.unwrap_err().is::<CircuitOpen>() && elapsed < secs(4), "{elapsed:?}");
    let (end, elapsed) = timed(under(&profile, busy_for(99)).oneshot(1)).await;
    assert!(end.unwrap_err().is::<CircuitOpen>() && elapsed.is_zero());
}

#[tokio::test(start_paused = true)]
async fn a_retry_waits_for_the_service_past_the_timeout_but_not_past_the_deadline() {
    let profile =
        Arc::new(RetryProfile::new("a", POLICY).with_timeout(secs(5)).with_deadline(secs(20)));
    for (busy, expected) in [(12, ("down", secs(13))), (99, ("down", secs(20)))] {
        let inner = sleeper(1);
        let blocks = async {
            sleep(secs(1) / 2).await;
            tokio::spawn(inner.clone().oneshot(busy));
        };
        let ((end, elapsed), ()) =
            tokio::join!(timed(under(&profile, inner.clone()).oneshot(0)), blocks);
        assert_eq!((&*end.unwrap_err().to_string(), secs(elapsed.as_secs())), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_was_given_up_does_not_count_for_a_later_request() {
    let mut service = under(&Arc::new(profile()), busy_for(30));
    assert!(timeout(secs(19), service.ready()).await.is_err());
    sleep(secs(60)).await;
    service.oneshot(4).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn nor_do_the_requests_that_a_layer_above_has_shed() {
    for (busy, pause) in [(19, 200), (19, 500), (25, 500)] {
        let mut service =
            ServiceBuilder::new().load_shed().service(under(&Arc::new(profile()), busy_for(busy)));
        while let Err(error) = service.ready().await.unwrap().call(4).await {
            assert!(error.is::<tower::load_shed::error::Overloaded>(), "{error}");
            sleep(Duration::from_millis(pause)).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn backpressure_reaches_the_layers_above() {
    let mut service =
        ServiceBuilder::new().load_shed().service(under(&Arc::new(profile()), sleeper(2)));
    let mut calls = Vec::new();
    for _ in 0..3 {
        calls.push(service.ready().await.unwrap().call(1));
    }
    let ends: Vec<_> = join_all(calls).await.iter().map(Result::is_ok).collect();
    assert_eq!(ends, [true, true, false]);
}

#[tokio::test(start_paused = true)]
async fn a_backlog_behind_one_throttle_does_not_time_out_in_line() {
    let (runs, limiter) = (Arc::new(AtomicUsize::new(0)), Limiter::new());
    let counted = Arc::clone(&runs);
    let work = move |_: u64| {
        let is_first = counted.fetch_add(1, Relaxed) == 0;
        async move {
            sleep(Duration::from_millis(100)).await;
            if is_first { Err("429").throttled().map_err(BoxError::from) } else { Ok(()) }
        }
    };
    let inner = ServiceBuilder::new().concurrency_limit(4).service_fn(work).boxed_clone();
    let profile = RetryProfile::new("a", POLICY).with_timeout(secs(1)).with_limiter(limiter);
    let service = under(&Arc::new(profile), inner);
    let ends = stream::iter(0..2000)
        .map(|_| tokio::spawn(service.clone().oneshot(1)))
        .buffer_unordered(2000);
    assert_eq!(
        ends.filter(|end| std::future::ready(matches!(end, Ok(Ok(()))))).count().await,
        2000
    );
    assert_eq!(runs.load(Relaxed), 2001);
}

#[tokio::test(start_paused = true)]
async fn calls_that_are_awaited_later_do_not_fill_a_buffer() {
    for limiter in [Limiter::new(), Limiter::new().with_max_rate(100.0)] {
        let buffered = ServiceBuilder::new().buffer(4).service(sleeper(99)).boxed_clone();
        let mut service = under(&Arc::new(profile().with_limiter(limiter)), buffered);
        let mut calls = Vec::new();
        for _ in 0..10 {
            calls.push(timeout(secs(1), service.ready()).await.unwrap().unwrap().call(4));
        }
        // The last one is first polled long after its deadline would have passed.
        for call in calls {
            call.await.unwrap();
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_that_has_left_is_not_refused_afterwards() {
    let profile = Arc::new(profile());
    let mut service = under(&profile, sleeper(1));
    let call = service.ready().await.unwrap().call(1);
    profile.breaker().unwrap().hold_open();
    call.await.unwrap();
    assert!(service.oneshot(1).await.unwrap_err().is::<CircuitOpen>());
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_the_limiter_refuses_does_not_wait_for_the_service() {
    let profile = RetryProfile::new("a", POLICY).with_deadline(secs(20));
    let profile = Arc::new(profile.with_limiter(Limiter::new().with_max_rate(0.01)));
    let service = sleeper(1);
    let blocker = service.clone().oneshot(10);
    tokio::spawn(sleep(Duration::from_millis(500)).then(|()| blocker));
    let (end, elapsed) = timed(under(&profile, service).oneshot(0)).await;
    assert_eq!((&*end.unwrap_err().to_string(), elapsed), ("down", secs(1)));
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_leaves_next_to_no_time_does_not_open_the_breaker() {
    let breaker = CircuitBreaker::new().with_minimum_attempts(2);
    let profile = Arc::new(profile().with_breaker(breaker));
    let service = sleeper(1);
    let blocker = service.clone().oneshot(19);
    tokio::spawn(sleep(Duration::from_millis(500)).then(|()| blocker));
    let layer =
        RetryLayer::new(Arc::clone(&profile)).with_on_retry(|request: &mut u64, _| *request = 4);
    let (end, elapsed) = timed(layer.layer(service).oneshot(0)).await;
    assert!(!is_unsent(&end.unwrap_err()) && elapsed == secs(20), "{elapsed:?}");
    assert_eq!(profile.breaker().unwrap().state(), CircuitState::Closed);
}

#[tokio::test(start_paused = true)]
async fn without_a_time_limit_a_response_is_dropped_ahead_of_the_wait() {
    let (response, profile) = (Arc::new(()), Arc::new(RetryProfile::new("a", POLICY)));
    let watched = Arc::downgrade(&response);
    let service =
        tower::service_fn(move |()| std::future::ready(Ok::<_, BoxError>(Arc::clone(&response))));
    let layer = RetryLayer::new(profile)
        .with_response_classifier(|_: &Arc<()>| Some(retry_runtime::ErrorClass::Transient));
    let mut service = layer.layer(service);
    let mut call = Box::pin(service.ready().await.unwrap().call(()));
    assert!(timeout(Duration::from_millis(500), &mut call).await.is_err());
    // The service and the clone that will make the retry have one each.
    assert_eq!(watched.strong_count(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_short_deadline_without_a_wait_does_open_the_breaker() {
    let profile = profile().with_limiter(Limiter::new().with_max_rate(100.0));
    let profile = Arc::new(profile.with_deadline(Duration::from_millis(500)));
    under(&profile, sleeper(1)).oneshot(4).await.unwrap_err();
    assert_eq!(profile.breaker().unwrap().state(), CircuitState::Open);
}
