//! What a breaker and a budget count, and how long a break and a wait last.

use futures_util::FutureExt;
use retry_runtime::CircuitState::{Closed, HalfOpen, Open};
use retry_runtime::ErrorClass::{self, Permanent, RetryAfter, Transient};
use retry_runtime::{
    CircuitBreaker, Classify, Jitter, Retries, RetryBudget, RetryPolicy, fixed_delay_retry, retry,
};
use std::collections::BTreeSet;
use std::io;
use std::time::Duration;
use testkit::events::Events;
use testkit::time::secs;
use tokio::time::{Instant, advance, sleep, timeout};

#[derive(Debug)]
struct Fault(ErrorClass);

impl Classify for Fault {
    fn classify(&self) -> ErrorClass {
        self.0
    }
}

#[fixed_delay_retry(0, "0", breaker = breaker, on_open = || Fault(Permanent), max_retry_after = "10m")]
fn fail(breaker: &CircuitBreaker, class: ErrorClass) -> Result<(), Fault> {
    Err(Fault(class))
}

fn fail_often(breaker: &CircuitBreaker, class: ErrorClass, times: u32) {
    for _ in 0..times {
        fail(breaker, class).unwrap_err();
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_error_counts_by_its_class_or_else_not_at_all() {
    #[fixed_delay_retry(3, "0", breaker = breaker, on_open = || Fault(Permanent), retry_if = |_| false)]
    fn classified(breaker: &CircuitBreaker) -> Result<(), Fault> {
        Err(Fault(Transient))
    }
    #[fixed_delay_retry(3, "0", breaker = breaker, retry_if = |_| false)]
    fn unclassified(breaker: &CircuitBreaker) -> io::Result<()> {
        Err(io::Error::other("down"))
    }
    let breaker = CircuitBreaker::new();
    for _ in 0..200 {
        unclassified(&breaker).unwrap_err();
    }
    for _ in 0..20 {
        assert_eq!(breaker.state(), Closed);
        classified(&breaker).unwrap_err();
    }
    assert_eq!(breaker.state(), Open);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_is_a_failure_whatever_its_class() {
    #[fixed_delay_retry(0, "0", breaker = breaker, timeout = "1s", classify = |_| Permanent)]
    async fn hang(breaker: &CircuitBreaker) -> io::Result<()> {
        std::future::pending().await
    }
    let breaker = CircuitBreaker::new().with_minimum_attempts(1);
    hang(&breaker).await.unwrap_err();
    assert_eq!(breaker.state(), Open);
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_a_callers_instant_cuts_fails_only_after_a_second() {
    macro_rules! state_after {
        ($deadline:expr) => {{
            #[fixed_delay_retry(0, "0", breaker = breaker, deadline = $deadline)]
            async fn slow(breaker: &CircuitBreaker) -> io::Result<()> {
                std::future::pending().await
            }
            let breaker = CircuitBreaker::new().with_minimum_attempts(1);
            slow(&breaker).await.unwrap_err();
            breaker.state()
        }};
    }
    assert_eq!(state_after!(Instant::now() + Duration::from_millis(999)), Closed);
    assert_eq!(state_after!((Instant::now() + Duration::from_millis(5)).into_std()), Closed);
    assert_eq!(state_after!(Instant::now() + secs(1)), Open);
    assert_eq!(state_after!("5ms"), Open);
}

#[fixed_delay_retry(0, "0", breaker = breaker)]
async fn lasting(breaker: &CircuitBreaker, seconds: u64) -> io::Result<()> {
    sleep(secs(seconds)).await;
    Ok(())
}

fn wary() -> CircuitBreaker {
    CircuitBreaker::new()
        .with_minimum_attempts(2)
        .with_failure_ratio(1.0)
        .with_slow_threshold(secs(10))
}

#[tokio::test(start_paused = true)]
async fn an_attempt_over_the_threshold_fails_once_however_it_ends() {
    // How long it would last, when its caller drops it, and the state after two of them.
    for (length, dropped, state) in
        [(11, 99, Open), (99, 11, Open), (10, 99, Closed), (99, 9, Closed)]
    {
        let breaker = wary();
        for _ in 0..2 {
            assert_eq!(breaker.state(), Closed);
            let _ = timeout(secs(dropped), lasting(&breaker, length)).await;
        }
        assert_eq!(breaker.state(), state, "{length} {dropped}");
    }

    let breaker = wary();
    let meanwhile = async {
        sleep(secs(11)).await;
        breaker.state()
    };
    let (first, _, state) = tokio::join!(lasting(&breaker, 99), lasting(&breaker, 99), meanwhile);
    assert_eq!((first.is_ok(), state), (true, Open));
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_ends_or_is_dropped_by_the_threshold_is_never_slow() {
    let breaker = wary().with_minimum_attempts(1).with_failure_ratio(0.01);
    let meanwhile = async {
        sleep(secs(10)).await;
        breaker.state()
    };
    tokio::join!(biased; meanwhile, lasting(&breaker, 10)).1.unwrap();
    timeout(secs(9), lasting(&breaker, 99)).await.unwrap_err();
    advance(secs(99)).await;
    assert_eq!(breaker.state(), Closed);
}

#[tokio::test(start_paused = true)]
async fn a_slow_success_opens_it_at_once_after_a_window_of_quick_ones() {
    let breaker = wary().with_failure_ratio(0.01);
    for _ in 0..100 {
        lasting(&breaker, 0).await.unwrap();
    }
    let events = Events::collect(true);
    lasting(&breaker, 11).await.unwrap();
    assert_eq!(events.json()[0]["state"], "open");
}

#[tokio::test(start_paused = true)]
async fn a_throttles_retry_that_the_breaker_refuses_is_not_counted() {
    #[retry(RetryPolicy::lambda(), breaker = breaker, on_open = || Fault(Permanent), map_err = |_, stop| Fault(RetryAfter(secs(stop.retry_count().into()))))]
    async fn throttled(breaker: &CircuitBreaker) -> Result<(), Fault> {
        Err(Fault(ErrorClass::Throttled))
    }
    let breaker = CircuitBreaker::new();
    let (outcome, ()) = tokio::join!(biased; throttled(&breaker), async { breaker.hold_open() });
    assert_eq!(outcome.unwrap_err().0, RetryAfter(secs(0)));
}

#[tokio::test(start_paused = true)]
async fn a_long_call_of_quick_inner_calls_is_not_slow() {
    #[fixed_delay_retry(0, "0", breaker = breaker)]
    async fn listing(breaker: &CircuitBreaker) -> io::Result<()> {
        for _ in 0..5 {
            lasting(breaker, 5).await?;
        }
        Ok(())
    }
    let breaker = wary().with_minimum_attempts(1).with_failure_ratio(0.01);
    listing(&breaker).await.unwrap();
    assert_eq!(breaker.state(), Closed);
}

#[tokio::test(start_paused = true)]
async fn nor_is_a_blocking_one() {
    #[fixed_delay_retry(0, "0", breaker = breaker)]
    fn blocking(breaker: &CircuitBreaker, seconds: u64, pages: u32) -> io::Result<()> {
        // Its first poll moves the clock.
        advance(secs(seconds)).now_or_never();
        (0..pages).try_for_each(|_| blocking(breaker, 4, 0))
    }
    for (seconds, state) in [(0, Closed), (7, Open)] {
        let breaker = wary().with_minimum_attempts(1).with_failure_ratio(0.01);
        let _ = blocking(&breaker, seconds, 5);
        assert_eq!(breaker.state(), state);
    }
}

#[tokio::test(start_paused = true)]
async fn failures_are_forgotten_after_ten_minutes_without_one() {
    for (quiet, state) in [(599, Open), (600, Closed)] {
        let breaker = CircuitBreaker::new();
        fail_often(&breaker, Transient, 19);
        advance(secs(quiet)).await;
        fail_often(&breaker, Transient, 1);
        assert_eq!(breaker.state(), state);
    }
}

#[tokio::test(start_paused = true)]
async fn a_break_lasts_as_long_as_the_hint_up_to_max_retry_after() {
    for (hint, last, length) in [
        (120, RetryAfter(secs(120)), 120),
        (120, Transient, 120),
        (9999, Transient, 600),
        (1, Transient, 5),
    ] {
        let breaker = CircuitBreaker::new();
        fail_often(&breaker, RetryAfter(secs(hint)), 19);
        fail_often(&breaker, last, 1);
        for _ in 0..2 {
            advance(secs(length - 1)).await;
            assert_eq!(breaker.state(), Open);
            advance(secs(1)).await;
            assert_eq!(breaker.state(), HalfOpen);
            fail_often(&breaker, RetryAfter(secs(hint)), 1);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_poll_spends_no_token_and_needs_none() {
    #[fixed_delay_retry(-1, "1s", budget = budget, context = ctx, until = |polls| *polls == 100, on_timeout = || ())]
    async fn poll(budget: &RetryBudget) -> Result<u32, ()> {
        Ok(ctx.retry_count())
    }
    for tokens in [0, 20] {
        let budget = RetryBudget::new(tokens, 0.0);
        assert_eq!((poll(&budget).await, budget.available()), (Ok(100), tokens));
    }
}

#[test]
fn jitter_that_was_asked_for_spreads_the_waits_above_a_hint() {
    let waits = |policy: RetryPolicy| -> BTreeSet<u128> {
        let wait = |_| Retries::new(policy).failed(RetryAfter(secs(2)), "busy").unwrap().duration();
        (0..1000).map(wait).map(|wait| wait.as_millis() / 100).collect()
    };
    fastrand::seed(1);
    let policy = RetryPolicy::exponential_backoff(5, Duration::from_millis(100), secs(10));
    assert_eq!(waits(policy), [20].into());
    assert_eq!(waits(policy.with_jitter(Jitter::Full)), (20..30).collect());
    assert_eq!(waits(policy.with_jitter(Jitter::Equal)), (20..25).collect());
}
