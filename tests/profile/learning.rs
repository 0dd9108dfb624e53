//! Which results a limiter hears of, and when it begins and stops to pace.

use crate::service::Fault::{Busy, Down};
use crate::service::Outcome;
use futures_util::FutureExt;
use retry_runtime::{Limiter, fixed_delay_retry};
use testkit::events::Events;
use testkit::time::secs;
use tokio::time::sleep;

const BUSY: Outcome = Err(Busy(None));

#[fixed_delay_retry(0, "0", limiter = limiter)]
async fn ends_with(limiter: &Limiter, outcome: Outcome) -> Outcome {
    outcome
}

#[fixed_delay_retry(0, "0", limiter = limiter)]
async fn around(limiter: &Limiter, inner: &[Outcome], outcome: Outcome) -> Outcome {
    for outcome in inner {
        let _ = ends_with(limiter, *outcome).await;
    }
    outcome
}

/// How many times the `outcomes` have to come before it paces.
async fn rounds_to_pace(outcomes: &[Outcome]) -> Option<usize> {
    let limiter = Limiter::new();
    for round in 1..100 {
        for outcome in outcomes {
            let _ = ends_with(&limiter, *outcome).await;
        }
        if limiter.rate().is_some() {
            return Some(round);
        }
    }
    None
}

#[tokio::test(start_paused = true)]
async fn it_paces_once_six_more_calls_are_refused_than_accepted() {
    assert_eq!(rounds_to_pace(&[BUSY]).await, Some(6));
    assert_eq!(rounds_to_pace(&[Ok(()), BUSY, BUSY]).await, Some(5));
    assert_eq!(rounds_to_pace(&[Ok(()), BUSY]).await, None);
    assert_eq!(rounds_to_pace(&[Err(Down)]).await, None);
}

#[tokio::test(start_paused = true)]
async fn the_retries_of_one_call_do_not_make_it_pace() {
    let limiter = Limiter::new();
    let doomed =
        retry_runtime::retrying!(backoff = [secs(1); 50], limiter = limiter, async { BUSY });
    assert_eq!((doomed.await, limiter.rate()), (BUSY, None));
}

#[tokio::test(start_paused = true)]
async fn a_refusal_that_an_outer_attempt_passes_on_counts_once() {
    for (inner, calls) in [(&[BUSY][..], 6), (&[BUSY, BUSY], 3)] {
        let limiter = Limiter::new().with_max_concurrency(1);
        for _ in 0..calls {
            assert_eq!(limiter.rate(), None, "{inner:?}");
            around(&limiter, inner, BUSY).await.unwrap_err();
        }
        assert!(limiter.rate().is_some(), "{inner:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_outer_attempts_own_refusal_is_heard_after_an_inner_success() {
    let limiter = Limiter::new().with_max_concurrency(1);
    for _ in 0..6 {
        around(&limiter, &[Ok(())], BUSY).await.unwrap_err();
    }
    assert!(limiter.rate().is_some());
}

#[tokio::test(start_paused = true)]
async fn a_calm_minute_ends_the_pacing_and_a_call_allocates_nothing_again() {
    let (limiter, events) = (Limiter::new().with_name("orders"), Events::collect(true));
    for _ in 0..6 {
        ends_with(&limiter, Err(Busy(Some(secs(30))))).await.unwrap_err();
    }
    sleep(secs(89)).await;
    assert!(format!("{limiter:?}").starts_with(r#"Limiter { name: "orders", rate: Some("#));
    sleep(secs(1)).await;
    assert_eq!(limiter.rate(), None);
    let events = events.json();
    let own = events.iter().filter(|event| event["limiter"] == "orders");
    assert!(own.map(|event| &event["message"]).eq(["pacing", "stopped pacing"]));

    let call = || assert_eq!(ends_with(&limiter, Ok(())).now_or_never(), Some(Ok(())));
    assert_eq!(allocation_counter::measure(call).count_total, 0);
}
