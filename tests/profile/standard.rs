//! The standard profile, and a profile's health.

use crate::service::Fault::{Busy, Down, Open};
use crate::service::{Outcome, POLICY, Service, call};
use futures_util::future::join_all;
use retry_runtime::{CircuitBreaker, CircuitState, Limiter, RetryBudget, RetryProfile};
use serde_json::json;
use std::cell::Cell;
use std::time::Duration;
use testkit::time::secs;
use tokio::time::{Instant, sleep, sleep_until};

#[tokio::test(start_paused = true)]
async fn its_six_waits_double_and_vary_by_half() {
    static SHOP: RetryProfile = RetryProfile::standard("shop");
    let down = Service::new(0, &[Err(Down)]);
    assert_eq!(call(&SHOP, &down).await, Err(Down));
    let waits: Vec<_> = down.begun().windows(2).map(|pair| pair[1] - pair[0]).collect();
    let longest = [500, 1000, 2000, 4000, 8000, 10_000];
    assert_eq!(waits.len(), longest.len());
    assert!(waits.iter().zip(longest).all(|(wait, most)| (most / 2..=most + 1).contains(wait)));
}

#[tokio::test(start_paused = true)]
async fn its_breaker_opens_only_for_an_outage_of_ten_seconds() {
    for (outage, opens) in [(9, false), (20, true)] {
        let (profile, start) = (RetryProfile::standard("shop"), Instant::now());
        let arrival = async |number| {
            sleep(secs(1) * number / 50).await;
            let answer = || if start.elapsed() < secs(outage) { Err(Down) } else { Ok(()) };
            retry_runtime::retrying!(profile = profile, async { answer() }).await
        };
        let ends = join_all((0..1500).map(arrival)).await;
        assert_eq!((ends.contains(&Err(Open)), ends.iter().any(Result::is_err)), (opens, opens));
        assert!(profile.health().is_available());
    }
}

/// The server works off 500 requests a second, in order, also those whose client has given up. It
/// stands still for a while, and 100 calls come in each second.
#[tokio::test(start_paused = true)]
async fn it_brings_back_a_stalled_server() {
    for (timeout, stall) in [(30, 10), (30, 120), (1, 10), (1, 60)] {
        let profile = RetryProfile::standard("shop").with_timeout(secs(timeout));
        let (start, stall) = (Instant::now(), secs(1)..secs(1 + stall));
        let busy_until = Cell::new(Duration::ZERO);
        let request = async || {
            let turn = start.elapsed().max(busy_until.get());
            let turn = if stall.contains(&turn) { stall.end } else { turn };
            busy_until.set(turn + Duration::from_millis(2));
            sleep_until(start + busy_until.get()).await;
            Outcome::Ok(())
        };
        let arrival = async |number| {
            sleep(secs(1) * number / 100).await;
            let end = retry_runtime::retrying!(profile = profile, async { request().await }).await;
            end.is_err().then(|| start.elapsed())
        };
        let calls = u32::try_from(100 * (stall.end.as_secs() + 40)).unwrap();
        let last_failure = join_all((0..calls).map(arrival)).await.into_iter().flatten().max();
        assert!(last_failure < Some(stall.end + secs(20)), "{timeout} {stall:?}: {last_failure:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_health_follows_the_breaker_through_its_states() {
    let profile = RetryProfile::new("a", POLICY)
        .with_budget(RetryBudget::new(9, 0.0))
        .with_breaker(CircuitBreaker::new().with_minimum_attempts(2));
    let service = Service::new(0, &[Err(Down), Err(Down), Ok(())]);
    call(&profile, &service).await.unwrap_err();
    sleep(secs(2)).await;
    assert_eq!(
        serde_json::to_value(profile.health()).unwrap(),
        json!({
            "available": false, "breaker": "open", "seconds_to_probe": 3.0, "tokens": 8,
            "rate": null, "waiting": null, "running": null,
        })
    );
    sleep(secs(3)).await;
    let health = profile.health();
    assert_eq!(
        (health.is_available(), health.breaker, health.time_to_probe),
        (false, Some(CircuitState::HalfOpen), None)
    );
    call(&profile, &service).await.unwrap();
    assert!(
        profile.health().is_available() && RetryProfile::new("b", POLICY).health().is_available()
    );
}

#[tokio::test(start_paused = true)]
async fn the_health_counts_the_attempts_also_while_the_limiter_is_idle() {
    for (limiter, rate, waiting, running) in [
        (Limiter::new(), None, 0, 5),
        (Limiter::new().with_max_concurrency(2), None, 3, 2),
        (Limiter::new().with_max_rate(0.5), Some(0.5), 4, 1),
    ] {
        let profile = RetryProfile::standard("a").with_limiter(limiter);
        let service = Service::new(9, &[Ok(())]);
        let look = async {
            sleep(secs(1)).await;
            profile.health()
        };
        let (_, during) = tokio::join!(join_all([(); 5].map(|()| call(&profile, &service))), look);
        assert_eq!(
            (during.rate, during.waiting, during.running),
            (rate, Some(waiting), Some(running))
        );
        assert_eq!((profile.health().waiting, profile.health().running), (Some(0), Some(0)));
    }
}

#[tokio::test(start_paused = true)]
async fn an_old_failure_does_not_make_a_blip_count_as_a_long_outage() {
    let (profile, down) = (RetryProfile::standard("shop"), Service::new(0, &[Err(Down)]));
    assert!(futures_util::poll!(Box::pin(call(&profile, &down))).is_pending());
    sleep(secs(300)).await;
    let blip = Service::new(0, &[vec![Err(Down); 30], vec![Ok(())]].concat());
    assert_eq!(join_all([(); 30].map(|()| call(&profile, &blip))).await, [Ok(()); 30]);
}

#[tokio::test(start_paused = true)]
async fn its_breaker_hears_of_endless_throttles_without_a_flood() {
    let (profile, busy) = (RetryProfile::standard("shop"), Service::new(0, &[Err(Busy(None))]));
    let arrival = async |number| {
        sleep(secs(1) * number / 10).await;
        call(&profile, &busy).await
    };
    let ends = join_all((0..900).map(arrival)).await;
    assert!(ends.last() == Some(&Err(Open)) && busy.begun().len() < 400, "{}", busy.begun().len());
}
