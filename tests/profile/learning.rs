//! Which results a limiter hears of. Until its first cut, each success adds 1 to a rate of 16.

use crate::service::Fault::{Busy, Down};
use crate::service::{Outcome, Service};
use futures_util::FutureExt;
use futures_util::future::join_all;
use retry_runtime::ErrorClass::Permanent;
use retry_runtime::{Limiter, fixed_delay_retry, retrying};
use testkit::events::Events;
use testkit::time::secs;
use tokio::time::sleep;

const HINT: Outcome = Err(Busy(Some(secs(1))));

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

async fn after_hints(hints: usize) -> Limiter {
    let limiter = Limiter::new().with_name("orders");
    for _ in 0..hints {
        ends_with(&limiter, HINT).await.unwrap_err();
    }
    limiter
}

fn rate(limiter: &Limiter) -> String {
    format!("{:.2}", limiter.rate().unwrap())
}

#[tokio::test(start_paused = true)]
async fn a_permanent_error_and_a_success_from_before_the_pacing_raise_the_rate() {
    let (limiter, service) = (Limiter::new(), Service::new(1, &[Ok(())]));
    let early = retrying!(backoff = [], limiter = limiter, async { service.request().await });
    let _ = tokio::join!(biased; early, ends_with(&limiter, HINT));
    assert_eq!(rate(&limiter), "17.00");
    retrying!(backoff = [], limiter = limiter, classify = |_| Permanent, async {
        Err::<(), _>(Down)
    })
    .await
    .unwrap_err();
    assert_eq!(rate(&limiter), "18.00");
}

#[tokio::test(start_paused = true)]
async fn after_a_cut_only_attempts_that_waited_raise_the_rate() {
    let limiter = after_hints(3).await;
    sleep(secs(9)).await;
    assert_eq!(rate(&limiter), "8.16");
    let events = Events::collect(true);
    join_all([(); 3].map(|()| ends_with(&limiter, Ok(())))).await;
    assert_eq!(rate(&limiter), "8.26");
    assert_eq!(events.text(), "", "a wait for a turn is no retry");
}

#[tokio::test(start_paused = true)]
async fn a_result_that_an_outer_attempt_passes_on_counts_once() {
    for (inner, outer, expected) in [
        (&[][..], Ok(()), "17.00"),
        (&[Ok(())], Ok(()), "17.00"),
        (&[Ok(()), Ok(())], Ok(()), "18.00"),
        (&[HINT], Ok(()), "9.60"),
        (&[Ok(())], HINT, "10.20"),
    ] {
        let limiter = after_hints(1).await;
        let _ = around(&limiter, inner, outer).await;
        assert_eq!(rate(&limiter), expected, "{inner:?} {outer:?}");
    }

    // The tenth throttle begins the pacing.
    let busy = Err(Busy(None));
    for (inner, calls) in [(&[busy][..], 10), (&[busy, busy], 5), (&[busy, Ok(())], 5)] {
        let limiter = Limiter::new().with_max_concurrency(1);
        for _ in 0..calls {
            assert_eq!(limiter.rate(), None, "{inner:?}");
            around(&limiter, inner, busy).await.unwrap_err();
        }
        assert!(limiter.rate().is_some(), "{inner:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_calm_minute_a_call_allocates_nothing_again() {
    let limiter = after_hints(1).await;
    assert!(format!("{limiter:?}").starts_with(r#"Limiter { name: "orders", rate: Some(16.0), "#));
    sleep(secs(61)).await;
    ends_with(&limiter, Ok(())).await.unwrap();
    let call = || assert_eq!(ends_with(&limiter, Ok(())).now_or_never(), Some(Ok(())));
    assert_eq!(allocation_counter::measure(call).count_total, 0);
}
