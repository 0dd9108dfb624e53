//! The runtime on `wasm32-unknown-unknown`. No clock can be paused there, so these wait for a few
//! real milliseconds, and assert only that a wait is not too short.

#![cfg(target_family = "wasm")]

use futures_util::future::{Either, join, select};
use gloo_timers::future::sleep;
use retry_runtime::{
    CircuitBreaker, CircuitOpen, CircuitState, Classify, ErrorClass, Jitter, Limiter, RetryPolicy,
    RetryProfile, classify, exponential_backoff_retry, fixed_delay_retry, retrying,
};
use std::cell::Cell;
use std::future::pending;
use std::io::{self, ErrorKind};
use std::pin::pin;
use std::time::Duration;
use wasm_bindgen_test::{console_log, wasm_bindgen_test};
use web_time::web::SystemTimeExt;
use web_time::{Instant, SystemTime};

const DELAY: Duration = Duration::from_millis(20);

/// Node's timers can fire a millisecond early by its clock.
fn lasted(start: Instant, waits: u32) -> bool {
    start.elapsed() >= Duration::from_millis(18) * waits
}

/// Fails twice, and then gives the number of the run.
fn flaky(runs: &Cell<u32>) -> io::Result<u32> {
    runs.set(runs.get() + 1);
    if runs.get() > 2 { Ok(runs.get()) } else { Err(io::Error::other("not yet")) }
}

#[wasm_bindgen_test]
async fn waits_between_attempts() {
    #[exponential_backoff_retry(2, DELAY, "1s", max_elapsed = "1h")]
    async fn call(runs: &Cell<u32>) -> io::Result<u32> {
        flaky(runs)
    }
    let start = Instant::now();
    assert_eq!(call(&Cell::new(0)).await.unwrap(), 3);
    assert!(lasted(start, 2));
}

#[wasm_bindgen_test]
async fn a_zero_wait_lets_the_event_loop_run() {
    let is_ready = Cell::new(false);
    let poll = retrying!(RetryPolicy::fixed_delay(10_000, Duration::ZERO), async {
        is_ready.get().then_some(()).ok_or("not yet")
    });
    let timer = async {
        sleep(DELAY).await;
        is_ready.set(true);
    };
    assert_eq!(join(poll, timer).await.0, Ok(()));
}

#[wasm_bindgen_test]
async fn a_wait_beyond_the_range_of_set_timeout_does_not_end_at_once() {
    for days in [25, 50, 365] {
        let (policy, runs) =
            (RetryPolicy::fixed_delay(2, Duration::from_secs(days * 86_400)), Cell::new(0));
        let call = pin!(retrying!(policy, async { flaky(&runs) }));
        assert!(matches!(select(call, sleep(DELAY)).await, Either::Right(_)) && runs.get() == 1);
    }
}

#[wasm_bindgen_test]
async fn a_timeout_and_a_deadline_end_an_attempt_that_hangs() {
    #[fixed_delay_retry(1, "0", timeout = DELAY)]
    async fn timed() -> io::Result<()> {
        pending().await
    }
    #[fixed_delay_retry(-1, "0", deadline = Instant::now() + DELAY)]
    async fn limited() -> io::Result<()> {
        pending().await
    }
    let start = Instant::now();
    assert_eq!(timed().await.unwrap_err().kind(), ErrorKind::TimedOut);
    assert_eq!(limited().await.unwrap_err().kind(), ErrorKind::TimedOut);
    assert!(lasted(start, 3));
}

#[wasm_bindgen_test]
async fn a_hedge_overtakes_an_attempt_that_hangs() {
    #[fixed_delay_retry(1, "0", hedge = DELAY, context = retry)]
    async fn call() -> io::Result<u32> {
        if retry.retry_count() == 0 { pending().await } else { Ok(retry.retry_count()) }
    }
    assert_eq!(call().await.unwrap(), 1);
}

#[wasm_bindgen_test]
async fn a_derived_class_is_found_inside_anyhow() {
    #[derive(Debug, thiserror::Error, Classify)]
    #[error("missing")]
    #[classify(permanent)]
    struct Missing;

    #[fixed_delay_retry(2, "0")]
    async fn call(runs: &Cell<u32>) -> anyhow::Result<u32> {
        Ok(flaky(runs).map_err(|_| Missing)?)
    }
    let runs = Cell::new(0);
    assert!(call(&runs).await.is_err() && runs.get() == 1);
}

#[wasm_bindgen_test]
async fn the_breaker_opens_and_closes() {
    static BREAKER: CircuitBreaker = CircuitBreaker::new()
        .with_minimum_attempts(2)
        .with_break_duration(Duration::from_millis(500));
    #[fixed_delay_retry(9, "0", breaker = &BREAKER)]
    async fn call(runs: &Cell<u32>) -> io::Result<u32> {
        flaky(runs)
    }
    let runs = Cell::new(0);
    assert_eq!(call(&runs).await.unwrap_err().to_string(), "not yet");
    assert_eq!(call(&runs).await.unwrap_err().downcast().ok(), Some(CircuitOpen));
    sleep(Duration::from_millis(510)).await;
    assert_eq!((call(&runs).await.unwrap(), BREAKER.state()), (3, CircuitState::Closed));
}

#[wasm_bindgen_test]
fn a_retry_after_date_counts_from_now() {
    let date = httpdate::fmt_http_date(SystemTime::now().to_std() + Duration::from_secs(3600));
    let class = classify::http(503, Some(&date));
    assert!(
        matches!(class, ErrorClass::RetryAfter(wait) if (3500..=3600).contains(&wait.as_secs()))
    );
}

/// `scripts/test-wasm` runs this in two instances, and compares what they print.
#[wasm_bindgen_test]
fn jitter_varies() {
    let policy = RetryPolicy::fixed_delay(1, Duration::from_secs(86_400)).with_jitter(Jitter::Full);
    let draws = [policy.delay(1), policy.delay(1)];
    assert_ne!(draws[0], draws[1]);
    console_log!("draws: {draws:?}");
}

#[wasm_bindgen_test]
fn blocking_code_retries_without_a_wait() {
    #[fixed_delay_retry(2, "0", max_elapsed = "1h")]
    fn call(runs: &Cell<u32>) -> io::Result<u32> {
        flaky(runs)
    }
    assert_eq!(call(&Cell::new(0)).unwrap(), 3);
}

#[wasm_bindgen_test]
#[should_panic(expected = "a thread cannot sleep on wasm; make the retried code async")]
fn a_blocking_wait_says_why_it_cannot_happen() {
    #[fixed_delay_retry(2, "1ms")]
    fn call(runs: &Cell<u32>) -> io::Result<u32> {
        flaky(runs)
    }
    let _ = call(&Cell::new(0));
}

#[wasm_bindgen_test]
async fn nested_calls_share_a_profiles_count_and_its_limiter() {
    static PROFILE: RetryProfile =
        RetryProfile::new("a", RetryPolicy::fixed_delay(1, Duration::ZERO))
            .with_timeout(Duration::from_secs(60))
            .with_limiter(Limiter::new().with_max_rate(50.0).with_max_concurrency(1));
    let (runs, start) = (Cell::new(0), Instant::now());
    let call = retrying!(profile = PROFILE, context = ctx, async {
        assert_eq!(ctx.idempotency_key().len(), 36);
        retrying!(profile = PROFILE, async { flaky(&runs) }).await
    });
    call.await.unwrap_err();
    assert_eq!(runs.get(), 2);
    assert!(start.elapsed() >= Duration::from_millis(19));
}
