//! What a call that a limiter has held back tells the breaker, the host and the metrics.

use futures_util::FutureExt;
use futures_util::future::join_all;
use retry_runtime::__private::listen;
use retry_runtime::{
    CircuitBreaker, CircuitState, ClassifyExt, Limiter, RetryPolicy, RetryProfile, retrying,
};
use std::io;
use std::time::Duration;
use testkit::events::Events;
use testkit::time::{secs, timed};
use tokio::time::{Instant, sleep, timeout};

const ONCE: RetryPolicy = RetryPolicy::fixed_delay(0, secs(1));

async fn work(seconds: u64) -> io::Result<()> {
    sleep(secs(seconds)).await;
    Ok(())
}

async fn call(limiter: &Limiter, seconds: u64) -> io::Result<()> {
    retrying!(ONCE, limiter = limiter, async { work(seconds).await }).await
}

async fn call_within(deadline: u64, limiter: &Limiter, seconds: u64) -> io::Result<()> {
    retrying!(ONCE, limiter = limiter, deadline = secs(deadline), async { work(seconds).await })
        .await
}

#[tokio::test(start_paused = true)]
async fn a_cut_by_the_deadline_counts_only_if_the_attempt_had_all_the_time() {
    for (is_held, state) in [(true, CircuitState::Closed), (false, CircuitState::Open)] {
        let (limiter, breaker) =
            (Limiter::new().with_max_rate(0.2), CircuitBreaker::new().with_minimum_attempts(1));
        if is_held {
            call(&limiter, 0).await.unwrap();
        }
        let cut =
            retrying!(ONCE, limiter = &limiter, breaker = &breaker, deadline = "20s", async {
                work(99).await
            });
        assert_eq!((timed(cut).await.1, breaker.state()), (secs(20), state));
    }
}

#[tokio::test(start_paused = true)]
async fn an_inner_call_without_time_is_no_failure_of_the_outer_attempt() {
    let breaker = CircuitBreaker::new().with_minimum_attempts(1);
    let inner =
        || retrying!(ONCE, breaker = &breaker, deadline = Instant::now(), async { work(1).await });
    retrying!(ONCE, breaker = &breaker, async { inner().await }).await.unwrap_err();
    assert_eq!(breaker.state(), CircuitState::Closed);
}

#[tokio::test(start_paused = true)]
async fn the_host_blames_the_limiter_only_for_a_call_that_it_has_ended_or_holds_without_end() {
    let limiter = Limiter::new().with_max_rate(0.01);
    assert!(listen(call_within(10, &limiter, 99)).await.1.is_none());
    assert!(listen(call_within(10, &limiter, 1)).await.1.is_some());
    assert!(listen(timeout(secs(1), call_within(999, &limiter, 1))).await.1.is_none());
    assert!(listen(timeout(secs(1), call(&limiter, 1))).await.1.is_some());
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_is_polled_keeps_its_seat_for_over_a_minute() {
    let limiter = Limiter::new().with_max_concurrency(1);
    let limiter: &'static Limiter = Box::leak(limiter.into());
    let long = tokio::spawn(call(limiter, 200));
    sleep(secs(1)).await;
    assert_eq!(timed(call(limiter, 1)).await.1, secs(200));
    long.await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_turn_that_a_cache_has_not_used_serves_the_outer_request() {
    let limiter = Limiter::new().with_max_rate(0.1);
    let outer = retrying!(ONCE, limiter = &limiter, async {
        retrying!(ONCE, limiter = &limiter, async { io::Result::Ok(()) }).await?;
        call(&limiter, 1).await?;
        work(1).await
    });
    let ((), elapsed) = timed(async { outer.await.and(call(&limiter, 1).await).unwrap() }).await;
    assert_eq!(elapsed, secs(21));
}

#[tokio::test(start_paused = true)]
async fn a_long_outer_call_does_not_make_the_line_impatient() {
    let limiter = Limiter::new().with_max_concurrency(1);
    let outer = retrying!(ONCE, limiter = &limiter, async {
        join_all((0..20).map(|_| call(&limiter, 3))).await.into_iter().collect::<io::Result<()>>()
    });
    outer.await.unwrap();
    let (ahead, behind) = tokio::join!(call(&limiter, 13), call_within(20, &limiter, 3));
    ahead.and(behind).unwrap();
}

#[tokio::test(start_paused = true)]
async fn pacing_is_announced_once_however_often_the_rate_moves() {
    let (events, limiter) = (Events::collect(true), Limiter::new());
    let mut rates = Vec::new();
    for _ in 0..30 {
        let refused = || Err::<(), _>(io::Error::other("busy")).throttled();
        retrying!(ONCE, limiter = &limiter, async { refused() }).await.unwrap_err();
        rates.extend(limiter.rate());
        sleep(Duration::from_millis(500)).await;
    }
    assert!(rates.first() > rates.last());
    assert_eq!(events.json().iter().filter(|event| event["message"] == "pacing").count(), 1);
}

#[cfg(feature = "metrics")]
#[tokio::test(start_paused = true)]
async fn the_wait_in_line_is_measured() {
    let (metrics, limiter) = (
        testkit::metrics::Metrics::collect(),
        Limiter::new().with_max_rate(0.25).with_name("shop"),
    );
    call(&limiter, 1).await.and(call(&limiter, 1).await).unwrap();
    assert_eq!(metrics.lines(), ["retry_limiter_wait_seconds limiter=shop: [3.0]"]);
}

#[tokio::test(start_paused = true)]
async fn the_host_hears_that_a_call_around_the_refused_one_has_used_the_retries() {
    const TWICE: RetryPolicy = RetryPolicy::fixed_delay(2, secs(1));
    let breaker = CircuitBreaker::new();
    breaker.hold_open();
    let refused = || retrying!(TWICE, breaker = &breaker, async { work(1).await });
    let alone = listen(refused()).await.1;
    let inside = listen(retrying!(TWICE, async { refused().await })).await.1;
    assert_eq!([alone, inside].map(|held| held.unwrap().retries_left), [2, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_hedge_counts_as_running() {
    let profile = RetryProfile::standard("shop");
    let hedged = retrying!(profile = profile, hedge = "1s", async { work(5).await });
    let running = sleep(secs(2)).map(|()| profile.health().running);
    assert_eq!(tokio::join!(hedged, running).1, Some(2));
}
