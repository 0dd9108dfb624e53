//! A lost reply or a cut has no error. What do the options and the guards make of it?

use crate::trace::{Trace, runs};
use retry_runtime::testing::{self, Fault};
use retry_runtime::{
    CircuitBreaker, CircuitState, ErrorClass, Limiter, RetryBudget, RetryEvent, RetryPolicy,
    RetryProfile, retry, retrying,
};
use std::io;
use testkit::time::{secs, timed};
use tokio::sync::oneshot;
use tokio::time::sleep;

const POLICY: RetryPolicy = RetryPolicy::fixed_delay(3, secs(10));

fn lose_first(name: &str) -> testing::Injected {
    testing::inject(name, |attempt| (attempt == 0).then(Fault::lost_reply))
}

#[tokio::test(start_paused = true)]
async fn options_that_need_an_error_are_passed_over() {
    #[retry(POLICY, timeout = "1m", on_timeout = || panic!(), classify = |_| panic!(), retry_if = |_| panic!(),
        map_err = |_, _| panic!(), fallback = |_, _| panic!())]
    async fn call(trace: &Trace) -> io::Result<()> {
        trace.steps("ab").await
    }
    assert_eq!(runs(async |trace| call(trace).await.unwrap()).await, ["ab", "aab", "abab"]);
}

#[tokio::test(start_paused = true)]
async fn the_other_options_see_a_retry_without_an_error() {
    #[retry(POLICY, context = ctx, next_delay = |event| event.delay() * 2, on_retry = |event| seen.push(told(event)))]
    async fn call(seen: &mut Vec<String>) -> io::Result<(u32, Option<String>)> {
        Ok((ctx.retry_count(), ctx.previous_error().map(str::to_owned)))
    }
    fn told(event: &RetryEvent<'_, io::Error>) -> String {
        format!("{} {:?} {:?}", event.retry_count(), event.delay(), event.error())
    }
    let (_faults, mut seen) = (lose_first("call"), Vec::new());
    let ((retry_count, previous_error), time) =
        timed(async { call(&mut seen).await.unwrap() }).await;
    assert_eq!((retry_count, time, seen), (1, secs(20), vec!["1 20s None".to_owned()]));
    assert_eq!(previous_error.unwrap(), "a test has cut the attempt, or lost its reply");
}

#[tokio::test(start_paused = true)]
async fn an_error_of_on_retry_ends_the_call() {
    #[retry(POLICY, on_retry = |_| Err("cannot roll back"))]
    async fn call() -> Result<(), &'static str> {
        Ok(())
    }
    let _faults = lose_first("call");
    assert_eq!(call().await, Err("cannot roll back"));
}

#[tokio::test(start_paused = true)]
async fn a_delay_that_no_longer_fits_is_left_out() {
    #[retry(POLICY, deadline = "1m", next_delay = |_| secs(3600))]
    async fn call(trace: &Trace) -> io::Result<()> {
        trace.note('a')
    }
    assert_eq!(runs(async |trace| call(trace).await.unwrap()).await, ["a", "aa"]);
}

#[tokio::test(start_paused = true)]
async fn a_deadline_that_passes_after_a_fault_gives_its_own_error() {
    #[retry(POLICY, deadline = "1m", on_retry = async |_| sleep(secs(90)).await)]
    async fn call() -> io::Result<()> {
        Ok(())
    }
    let _faults = lose_first("call");
    assert_eq!(call().await.unwrap_err().kind(), io::ErrorKind::TimedOut);
}

#[tokio::test(start_paused = true)]
async fn the_signal_of_cancel_is_kept_for_a_real_failure() {
    #[retry(POLICY, cancel = &mut *signal, context = ctx)]
    async fn call(signal: &mut oneshot::Receiver<()>) -> Result<(), u32> {
        if ctx.retry_count() == 0 { Ok(()) } else { Err(ctx.retry_count()) }
    }
    let (_faults, (stop, mut signal)) = (lose_first("call"), oneshot::channel());
    stop.send(()).unwrap();
    assert_eq!(call(&mut signal).await, Err(1));
}

#[tokio::test(start_paused = true)]
async fn a_value_that_an_option_refuses_is_no_success() {
    #[retry(POLICY, until = |polls| *polls > 1, classify_ok = |polls| (*polls == 2).then_some(ErrorClass::Transient))]
    async fn poll(trace: &Trace) -> io::Result<usize> {
        trace.note('a').map(|()| trace.text().len())
    }
    assert_eq!(runs(async |trace| _ = poll(trace).await.unwrap()).await, ["aaa", "aaaa"]);
}

#[tokio::test(start_paused = true)]
async fn the_value_that_is_thrown_away_is_dropped_ahead_of_the_retry() {
    #[retry(POLICY)]
    async fn plain(lock: &tokio::sync::Mutex<()>) -> io::Result<tokio::sync::MutexGuard<'_, ()>> {
        lock.try_lock().map_err(io::Error::other)
    }
    #[retry(POLICY, deadline = "1m")]
    async fn guarded(lock: &tokio::sync::Mutex<()>) -> io::Result<tokio::sync::MutexGuard<'_, ()>> {
        lock.try_lock().map_err(io::Error::other)
    }
    let (faults, lock) =
        ([lose_first("plain"), lose_first("guarded")], tokio::sync::Mutex::new(()));
    drop(plain(&lock).await.unwrap());
    drop(guarded(&lock).await.unwrap());
    assert_eq!(faults.map(|it| it.attempts()), [2, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_hedge_that_loses_its_reply_does_not_wait_for_the_silent_attempt() {
    #[retry(POLICY, hedge = "1s")]
    async fn call(trace: &Trace) -> io::Result<()> {
        trace.note('a')?;
        if trace.text() == "a" {
            std::future::pending::<()>().await;
        }
        Ok(())
    }
    let runs = runs(async |trace| call(trace).await.unwrap()).await;
    assert_eq!((&*runs[0], &**runs.last().unwrap()), ("aa", "aaa"));
}

#[tokio::test(start_paused = true)]
async fn the_guards_hear_nothing() {
    let profile = RetryProfile::new("strict", POLICY)
        .with_timeout(secs(60))
        .with_budget(RetryBudget::new(1, 0.0))
        .with_breaker(CircuitBreaker::new().with_minimum_attempts(1));
    let runs = runs(async |trace| {
        retrying!(profile = profile, async { trace.steps("ab").await }).await.unwrap();
        assert_eq!(profile.budget().unwrap().available(), 1);
        assert_eq!(profile.breaker().unwrap().state(), CircuitState::Closed);
    });
    assert_eq!(runs.await, ["ab", "aab", "abab"]);
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_meets_a_fault_is_the_probe_again() {
    let runs = runs(async |trace| {
        let breaker = CircuitBreaker::new().with_minimum_attempts(1).with_break_duration(secs(5));
        let down =
            retrying!(POLICY, breaker = &breaker, async { Err::<(), _>(io::Error::other("down")) });
        down.await.unwrap_err();
        sleep(secs(60)).await;
        retrying!(POLICY, breaker = &breaker, timeout = "1m", async { trace.steps("ab").await })
            .await
            .unwrap();
        assert_eq!(breaker.state(), CircuitState::Closed);
    });
    assert_eq!(runs.await, ["ab", "aab", "abab"]);
}

#[tokio::test(start_paused = true)]
async fn a_limiter_gets_back_the_seat_and_the_turn() {
    let runs = runs(async |trace| {
        let limiter = Limiter::new().with_max_rate(0.001).with_max_concurrency(1);
        let call = retrying!(POLICY, limiter = &limiter, timeout = "1m", async {
            trace.steps("ab").await
        });
        assert_eq!(timed(async { call.await.unwrap() }).await.1, secs(0));
    });
    assert_eq!(runs.await, ["ab", "aab", "abab"]);
}
