//! The limiter's rules. `examples/worlds` has its figures.

use crate::service::Fault::{Busy, Down, Open, Slow};
use crate::service::{Fault, Outcome, POLICY, Service};
use futures_util::future::{join_all, try_join_all};
use futures_util::poll;
use proptest::prelude::*;
use retry_runtime::{
    CircuitBreaker, CircuitState, Limiter, RetryBudget, RetryProfile, fixed_delay_retry, retry,
    retrying,
};
use std::cell::Cell;
use std::pin::pin;
use testkit::properties::seeded;
use testkit::time::{paused, secs, timed};
use tokio::time::{sleep, timeout};

#[fixed_delay_retry(3, "1s", limiter = limiter)]
async fn call(limiter: &Limiter, service: &Service) -> Outcome {
    service.request().await
}

async fn calls(count: usize, limiter: &Limiter, service: &Service) {
    try_join_all((0..count).map(|_| call(limiter, service))).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn known_limits_hold_from_the_start() {
    let service = Service::new(1, &[Ok(())]);
    calls(4, &Limiter::new().with_max_rate(4.0), &service).await;
    assert_eq!(service.begun(), [0, 250, 500, 750]);

    let service = Service::new(1, &[Err(Down), Ok(())]);
    calls(4, &Limiter::new().with_max_concurrency(2), &service).await;
    assert_eq!(service.begun(), [0, 0, 1000, 1000, 2000]);

    let service = Service::new(0, &[Ok(())]);
    let limiter = Limiter::new().with_max_rate(5000.0);
    let (_, elapsed) = timed(join_all((0..1000).map(|_| call(&limiter, &service)))).await;
    assert_eq!(elapsed.as_millis(), 200);
}

#[test]
fn it_paces_under_another_executor() {
    let (service, start) = (Service::new(0, &[Ok(())]), std::time::Instant::now());
    futures_executor::block_on(calls(3, &Limiter::new().with_max_rate(100.0), &service));
    assert!(start.elapsed().as_millis() >= 20);
}

#[retry(profile = profile)]
async fn through(profile: &RetryProfile, service: &Service) -> Outcome {
    service.request().await
}

#[tokio::test(start_paused = true)]
async fn the_wait_counts_toward_the_deadline_and_not_the_timeout() {
    let profile = RetryProfile::new("a", POLICY)
        .with_timeout(secs(2))
        .with_deadline(secs(10))
        .with_limiter(Limiter::new().with_max_rate(1.0 / 6.0));
    let service = Service::new(1, &[Ok(())]);
    // The third's turn would come after the deadline.
    let ends = join_all([(); 3].map(|()| timed(through(&profile, &service)))).await;
    assert_eq!(ends, [(Ok(()), secs(1)), (Ok(()), secs(7)), (Err(Slow), secs(0))]);
    assert_eq!(service.begun(), [0, 6000]);

    // A retry that never gets its turn leaves the caller the real error.
    assert_eq!(
        timed(through(&profile, &Service::new(1, &[Err(Down)]))).await,
        (Err(Down), secs(7))
    );
}

#[tokio::test(start_paused = true)]
async fn a_call_that_cannot_stop_in_its_wait_does_not_keep_the_error() {
    let (limiter, error) = (Limiter::new(), std::sync::Arc::new(()));
    let mut call =
        pin!(retrying!(POLICY, limiter = limiter, async { Err::<(), _>(error.clone()) }));
    assert!(poll!(&mut call).is_pending());
    assert_eq!(std::sync::Arc::strong_count(&error), 1);
}

#[tokio::test(start_paused = true)]
async fn cancel_ends_a_retrys_wait_for_its_turn() {
    let (limiter, down) = (Limiter::new().with_max_rate(0.01), Service::new(0, &[Err(Down)]));
    let call = retrying!(POLICY, limiter = limiter, cancel = sleep(secs(5)), async {
        down.request().await
    });
    assert_eq!(timed(call).await, (Err(Down), secs(5)));
}

#[tokio::test(start_paused = true)]
async fn a_throttle_spends_no_budget_and_an_open_breaker_does_not_queue() {
    let profile = RetryProfile::new("a", POLICY)
        .with_budget(RetryBudget::new(1, 0.0))
        .with_breaker(CircuitBreaker::new().with_minimum_attempts(1))
        .with_limiter(Limiter::new().with_max_rate(0.1));
    let (busy, breaker) = (Service::new(0, &[Err(Busy(None))]), profile.breaker().unwrap());
    assert_eq!((through(&profile, &busy).await, busy.begun().len()), (Err(Busy(None)), 4));
    assert_eq!((profile.budget().unwrap().available(), breaker.state()), (1, CircuitState::Closed));
    breaker.hold_open();
    assert_eq!(timed(through(&profile, &busy)).await, (Err(Open), secs(0)));
}

#[tokio::test(start_paused = true)]
async fn a_hedge_never_waits_for_it() {
    for (limiter, begun) in [
        (Limiter::new(), &[0, 1000][..]),
        (Limiter::new().with_max_concurrency(2), &[0, 1000]),
        (Limiter::new().with_max_concurrency(1), &[0]),
        (Limiter::new().with_max_rate(0.5), &[0]),
    ] {
        let service = Service::new(9, &[Ok(())]);
        retrying!(POLICY, limiter = limiter, hedge = "1s", async { service.request().await })
            .await
            .unwrap();
        assert_eq!(service.begun(), begun);
    }
}

#[tokio::test(start_paused = true)]
async fn an_outer_attempt_lends_its_seat_to_one_at_a_time_and_its_turn_to_the_first() {
    for (limiter, begun) in [
        (Limiter::new().with_max_concurrency(1), [0, 1000, 2000]),
        (Limiter::new().with_max_concurrency(2), [0, 0, 1000]),
        (Limiter::new().with_max_rate(0.1), [0, 10_000, 20_000]),
    ] {
        let service = Service::new(1, &[Ok(())]);
        let outer = retrying!(POLICY, limiter = limiter, async -> Outcome {
            calls(3, &limiter, &service).await;
            Ok(())
        });
        assert_eq!((outer.await, service.begun()), (Ok(()), begun.to_vec()));
    }
}

#[tokio::test(start_paused = true)]
async fn under_overload_the_turns_go_to_calls_that_have_time_and_the_breaker_stays_closed() {
    let profile = RetryProfile::new("a", POLICY)
        .with_deadline(secs(5))
        .with_breaker(CircuitBreaker::new())
        .with_limiter(Limiter::new().with_max_rate(10.0));
    let service = Service::new(1, &[Ok(())]);
    let arrival = async |number| {
        sleep(secs(1) * number / 20).await;
        through(&profile, &service).await
    };
    let ends = join_all((0..1200).map(arrival)).await;
    let count = |end| ends.iter().filter(|other| **other == end).count();
    assert_eq!((count(Ok(())), count(Ok(())) + count(Err(Slow))), (service.begun().len(), 1200));
    assert!(service.begun().len() >= 600);
}

#[tokio::test(start_paused = true)]
async fn a_retry_does_not_queue_past_max_elapsed_or_a_limit_around_it() {
    let down = Service::new(0, &[Err(Down)]);
    let limiter = Limiter::new().with_max_rate(0.01);
    let bounded =
        retrying!(POLICY, limiter = limiter, max_elapsed = "5s", async { down.request().await });
    assert_eq!(timed(bounded).await, (Err(Down), secs(1)));

    let limiter = Limiter::new().with_max_rate(0.01);
    let outer = retrying!(backoff = [], timeout = "2s", async { call(&limiter, &down).await });
    assert_eq!((outer.await, down.begun().len()), (Err(Down), 2));
}

#[tokio::test(start_paused = true)]
async fn those_that_an_opened_breaker_refuses_use_up_no_turn() {
    let profile = RetryProfile::new("a", POLICY)
        .with_breaker(CircuitBreaker::new().with_minimum_attempts(2))
        .with_limiter(Limiter::new().with_max_rate(1.0));
    let down = Service::new(0, &[Err(Down)]);
    assert_eq!(timed(join_all((0..100).map(|_| through(&profile, &down)))).await.1, secs(2));
}

#[tokio::test(start_paused = true)]
async fn a_fallback_can_use_the_same_limiter() {
    let (limiter, service) =
        (Limiter::new().with_max_concurrency(1), Service::new(4, &[Err(Down), Ok(())]));
    let both = [(); 2].map(|()| {
        retrying!(
            POLICY,
            limiter = limiter,
            deadline = "8s",
            fallback = async |_, _| call(&limiter, &service).await,
            async { service.request().await }
        )
    });
    assert_eq!(timeout(secs(99), join_all(both)).await.unwrap(), [Ok(()); 2]);
}

#[test]
fn a_static_one_serves_one_paused_test_after_another() {
    static LIMITER: Limiter = Limiter::new().with_max_rate(1.0);
    for _ in 0..2 {
        paused(async {
            let service = Service::new(0, &[Ok(())]);
            assert!(timed(calls(2, &LIMITER, &service)).await.1 <= secs(2));
            sleep(secs(3600)).await;
            calls(1, &LIMITER, &service).await;
        });
    }
}

/// Calls that fan out to this depth, of which only the innermost send a request.
#[fixed_delay_retry(0, "0", limiter = limiter)]
async fn fan(limiter: &Limiter, depth: u32, running: &Cell<usize>, most: usize) -> Outcome {
    struct Running<'a>(&'a Cell<usize>);
    impl Drop for Running<'_> {
        fn drop(&mut self) {
            self.0.set(self.0.get() - 1);
        }
    }
    if depth > 0 {
        let inner = || Box::pin(fan(limiter, depth - 1, running, most));
        return tokio::try_join!(inner(), inner()).map(drop);
    }
    assert!(running.replace(running.get() + 1) < most);
    let _running = Running(running);
    sleep(secs(1)).await;
    Ok::<(), Fault>(())
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn nested_and_cancelled_calls_keep_to_the_limit_and_leave_every_seat_free(
        most in 1..4_usize,
        trees in prop::collection::vec((0..4_u32, prop::option::of(0..9_u64)), 1..6),
    ) {
        paused(async {
            let (limiter, running) = (Limiter::new().with_max_concurrency(most), Cell::new(0));
            let ends = trees.iter().map(|(depth, cancelled)| timeout(secs(cancelled.unwrap_or(999)), fan(&limiter, *depth, &running, most)));
            for (end, (_, cancelled)) in join_all(ends).await.into_iter().zip(&trees) {
                assert!(end.is_ok() || cancelled.is_some());
            }
            let service = Service::new(1, &[Ok(())]);
            calls(most + 1, &limiter, &service).await;
            assert_eq!(service.begun(), [vec![0; most], vec![1000]].concat());
        });
    }
}
