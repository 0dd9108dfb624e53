//! `reload`.

use crate::service::Fault::{Busy, Down, Open, Slow};
use crate::service::{POLICY, Service, call};
use futures_util::FutureExt;
use futures_util::future::join_all;
use retry_runtime::{
    CircuitBreaker, CircuitState, Limiter, RetryBudget, RetryPolicy, RetryProfile, retry,
};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use testkit::time::{secs, timed};
use tokio::time::sleep;

fn retrying(retries: i64, timeout: u64) -> RetryProfile {
    RetryProfile::new("newer", RetryPolicy::fixed_delay(retries, secs(1)))
        .with_timeout(secs(timeout))
}

#[tokio::test(start_paused = true)]
async fn a_call_that_has_begun_keeps_its_settings_and_each_key_gets_the_new_ones() {
    let profile = RetryProfile::new("orders", POLICY).with_timeout(secs(2));
    let (old_key, hung) = (profile.for_key("old"), Service::new(99, &[Ok(())]));
    let reload = async {
        sleep(secs(1)).await;
        profile.reload(retrying(1, 10)).unwrap();
    };
    assert_eq!(tokio::join!(timed(call(&profile, &hung)), reload).0, (Err(Slow), secs(4 * 2 + 3)));
    for profile in [&profile, &old_key, &profile.for_key("new")] {
        assert_eq!(timed(call(profile, &hung)).await, (Err(Slow), secs(2 * 10 + 1)));
        assert_eq!(profile.name(), "orders");
    }
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_not_forgotten() {
    let guarded = |retries, tokens| {
        retrying(retries, 2)
            .with_budget(RetryBudget::new(tokens, 0.1))
            .with_breaker(CircuitBreaker::new().with_minimum_attempts(4))
    };
    let (profile, down) = (guarded(3, 20), Service::new(0, &[Err(Down)]));
    let of_key = profile.for_key("key");
    for profile in [&profile, &of_key] {
        assert_eq!(call(profile, &down).await, Err(Down));
    }
    for (tokens, left) in [(50, 17), (5, 5)] {
        profile.reload(guarded(9, tokens)).unwrap();
        for profile in [&profile, &of_key] {
            assert_eq!(call(profile, &down).await, Err(Open));
            assert_eq!(profile.budget().unwrap().available(), left);
        }
    }
    profile.breaker().unwrap().hold_open();
    profile.reload(guarded(9, 20)).unwrap();
    sleep(secs(3600)).await;
    assert_eq!(profile.breaker().unwrap().state(), CircuitState::Open);
}

#[tokio::test(start_paused = true)]
async fn a_breaker_takes_its_new_settings() {
    let guarded = |breaker| retrying(0, 99).with_breaker(breaker);
    let profile = guarded(CircuitBreaker::new());
    let wary = CircuitBreaker::new().with_minimum_attempts(1).with_slow_threshold(secs(1));
    profile.reload(guarded(wary.with_break_duration(secs(60)))).unwrap();
    call(&profile, &Service::new(2, &[Ok(())])).await.unwrap();
    sleep(secs(59)).await;
    assert_eq!(profile.breaker().unwrap().state(), CircuitState::Open);
    sleep(secs(1)).await;
    assert_eq!(profile.breaker().unwrap().state(), CircuitState::HalfOpen);
}

#[tokio::test(start_paused = true)]
async fn the_line_goes_on_under_the_new_limits() {
    let (rate, seats) =
        (|it| Limiter::new().with_max_rate(it), |it| Limiter::new().with_max_concurrency(it));
    for (old, new, begun) in [
        (rate(0.1), rate(1.0), [0, 5, 6, 7]),
        (rate(0.1), Limiter::new(), [0, 5, 5, 5]),
        (seats(1), seats(3), [0, 5, 5, 10]),
        (seats(2), seats(1), [0, 0, 10, 20]),
        (rate(0.125), seats(1), [0, 10, 20, 30]),
    ] {
        let (profile, service) = (retrying(0, 99).with_limiter(old), Service::new(10, &[Ok(())]));
        let reload = async {
            sleep(secs(5)).await;
            profile.reload(retrying(0, 99).with_limiter(new)).unwrap();
        };
        tokio::join!(join_all([(); 4].map(|()| call(&profile, &service))), reload);
        let seconds =
            service.begun().iter().map(|millis| (millis + 500) / 1000).collect::<Vec<_>>();
        assert_eq!(seconds, begun);
    }
}

#[tokio::test(start_paused = true)]
async fn the_learnt_pace_stays() {
    let profile = retrying(0, 2).with_limiter(Limiter::new());
    for _ in 0..6 {
        call(&profile, &Service::new(0, &[Err(Busy(Some(secs(1))))])).await.unwrap_err();
    }
    let pace = profile.limiter().unwrap().rate().unwrap();
    profile.reload(retrying(5, 2).with_limiter(Limiter::new().with_max_concurrency(9))).unwrap();
    assert_eq!(profile.limiter().unwrap().rate(), Some(pace));
}

#[test]
fn other_guards_are_an_error_that_changes_nothing() {
    let profile = retrying(3, 2).with_budget(RetryBudget::new(20, 0.1));
    let before = format!("{profile:?}");
    let more = retrying(9, 9).with_budget(RetryBudget::new(1, 0.1)).with_limiter(Limiter::new());
    for (newer, words) in
        [(retrying(9, 9), "cannot remove the budget"), (more, "cannot add the limiter")]
    {
        assert!(profile.reload(newer).unwrap_err().to_string().contains(words));
        assert_eq!(format!("{profile:?}"), before);
    }
}

#[test]
fn it_is_written_as_it_was_reloaded() {
    let newer = || {
        let breaker = CircuitBreaker::new().with_failure_ratio(0.9).with_slow_threshold(secs(3));
        let guarded = retrying(9, 7).with_budget(RetryBudget::new(3, 0.5)).with_breaker(breaker);
        guarded.with_limiter(Limiter::new().with_max_rate(4.0)).with_max_keys(5)
    };
    let old =
        retrying(1, 1).with_budget(RetryBudget::new(20, 0.1)).with_breaker(CircuitBreaker::new());
    let profile = old.with_limiter(Limiter::new());
    profile.reload(newer()).unwrap();
    for profile in [&profile, &profile.for_key(1)] {
        assert_eq!(serde_json::to_value(profile).unwrap(), serde_json::to_value(newer()).unwrap());
    }
}

#[test]
#[should_panic = "change the newer profile"]
fn a_setter_after_a_reload_is_refused_and_not_ignored() {
    let profile = retrying(1, 1);
    profile.reload(retrying(2, 2)).unwrap();
    drop(profile.with_timeout(secs(3)));
}

#[test]
fn a_call_on_another_thread_gets_the_whole_of_one_reload_and_allocates_nothing() {
    #[retry(profile = profile, context = ctx)]
    async fn settings(profile: &RetryProfile) -> std::io::Result<(u64, u64)> {
        let hours = ctx.remaining().unwrap().as_secs().div_ceil(3600);
        Ok((ctx.max_retry_count().unwrap().into(), hours))
    }
    let (profile, is_done) = (retrying(1, 3600), AtomicBool::new(false));
    std::thread::scope(|threads| {
        threads.spawn(|| {
            for number in 1..=2000 {
                profile.reload(retrying(number, 3600 * number.unsigned_abs())).unwrap();
            }
            is_done.store(true, Relaxed);
        });
        let read = || settings(&profile).now_or_never().unwrap().unwrap();
        // With metrics, the first call makes their labels.
        let mut latest = read().0;
        let allocations = allocation_counter::measure(|| {
            while !is_done.load(Relaxed) {
                let (retries, hours) = read();
                assert!(retries == hours && retries >= latest);
                latest = retries;
            }
        });
        assert_eq!(allocations.count_total, 0);
    });
    assert_eq!(profile.policy().max_retry_count(), Some(2000));
}
