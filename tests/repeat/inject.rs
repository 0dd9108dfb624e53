//! `inject`.

use crate::trace::{Trace, runs};
use retry_runtime::testing::{self, Fault};
use retry_runtime::{
    CircuitBreaker, CircuitState, RetryPolicy, RetryProfile, classify, fixed_delay_retry, retry,
};
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};
use testkit::findings::finding;
use testkit::time::{secs, timed};

#[fixed_delay_retry(3, "10s", timeout = "5s", classify = classify::io)]
async fn price(trace: &Trace) -> io::Result<()> {
    trace.note('a')
}

fn error(kind: ErrorKind) -> Fault {
    Fault::error(io::Error::from(kind))
}

#[tokio::test(start_paused = true)]
async fn the_three_faults_take_their_real_time() {
    let faults = testing::inject("price", |attempt| match attempt {
        0 => Some(error(ErrorKind::ConnectionReset)),
        1 => Some(Fault::delay(secs(9))),
        2 => Some(Fault::lost_reply()),
        _ => Some(Fault::delay(secs(2))),
    });
    let trace = Trace::default();
    assert_eq!(timed(async { price(&trace).await.unwrap() }).await.1, secs(10 + 5 + 10 + 10 + 2));
    assert_eq!((&*trace.text(), faults.attempts()), ("aa", 4));
}

#[tokio::test(start_paused = true)]
async fn a_delay_is_not_skipped() {
    let _waits = testing::skip_waits();
    let _faults = testing::inject("price", |_| Some(Fault::delay(secs(9))));
    let (result, time) = timed(price(&Trace::default())).await;
    assert_eq!((result.unwrap_err().kind(), time), (ErrorKind::TimedOut, secs(20)));
}

#[test]
fn a_delay_sleeps_the_thread_of_blocking_code() {
    #[fixed_delay_retry(1, "0")]
    fn now() -> io::Result<Instant> {
        Ok(Instant::now())
    }
    let length = Duration::from_millis(5);
    let (_faults, start) =
        (testing::inject("now", move |_| Some(Fault::delay(length))), Instant::now());
    assert!(now().unwrap() >= start + length);
}

#[tokio::test(start_paused = true)]
async fn attempts_count_across_calls_until_the_guard_is_dropped() {
    let (trace, other) =
        (Trace::default(), testing::inject("prize", |_| Some(Fault::lost_reply())));
    let faults =
        testing::inject("price", |attempt| (attempt > 0).then(|| error(ErrorKind::NotFound)));
    price(&trace).await.unwrap();
    assert_eq!(price(&trace).await.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!((faults.attempts(), other.attempts()), (2, 0));
    drop(faults);
    price(&trace).await.unwrap();
    assert_eq!(trace.text(), "aa");
}

#[tokio::test(start_paused = true)]
async fn an_error_opens_a_profiles_breaker_and_a_refused_attempt_is_not_counted() {
    #[retry(profile = profile)]
    async fn call(profile: &RetryProfile) -> io::Result<()> {
        Ok(())
    }
    let profile = RetryProfile::new("shop", RetryPolicy::fixed_delay(9, secs(1)))
        .with_breaker(CircuitBreaker::new().with_minimum_attempts(3));
    let (faults, of_a_key) =
        (testing::inject("shop", |_| Some(error(ErrorKind::Other))), profile.for_key(1));
    for _ in 0..2 {
        call(&of_a_key).await.unwrap_err();
    }
    assert_eq!((faults.attempts(), of_a_key.breaker().unwrap().state()), (3, CircuitState::Open));
}

#[tokio::test(start_paused = true)]
async fn the_latest_injection_has_its_way() {
    let _first = testing::inject("price", |_| Some(error(ErrorKind::NotFound)));
    let _second =
        testing::inject("price", |attempt| (attempt == 0).then(|| error(ErrorKind::InvalidInput)));
    for kind in [ErrorKind::InvalidInput, ErrorKind::NotFound] {
        assert_eq!(price(&Trace::default()).await.unwrap_err().kind(), kind);
    }
}

#[tokio::test(start_paused = true)]
async fn each_run_of_every_fault_counts_afresh() {
    let _faults =
        testing::inject("price", |attempt| (attempt == 1).then(|| error(ErrorKind::TimedOut)));
    let waits = testing::skip_waits();
    assert_eq!(runs(async |trace| price(trace).await.unwrap()).await, ["a", "aa"]);
    assert_eq!(waits.taken().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn an_error_of_another_type_is_a_panic_that_the_call_does_not_catch() {
    #[fixed_delay_retry(3, "1s", catch_panics)]
    async fn catching() -> Result<(), u8> {
        Ok(())
    }
    let _faults =
        testing::inject("catching", |attempt| (attempt == 0).then(|| Fault::error("down")));
    assert_eq!(
        finding(catching()).await,
        "`Fault::error` was given a `&str`, but the error of `catching` is a `u8`; give it one of that type"
    );
}

#[test]
fn what_a_test_holds_can_be_printed() {
    let held = (testing::inject("it", |_| None), testing::leave_alone("it"), testing::skip_waits());
    assert_eq!(
        format!("{held:?}"),
        r#"(Injected { name: "it", attempts: 0, .. }, LeftAlone { .. }, SkippedWaits([]))"#
    );
}
