//! The limiter's line under a known limit, with waiters that nobody polls and timers that are late.

use crate::service::Fault::{Down, Slow};
use crate::service::{POLICY, Service, call};
use futures_util::future::join_all;
use futures_util::{StreamExt, poll, stream};
use retry_runtime::{CircuitBreaker, CircuitState, Limiter, RetryProfile, TimedOut, retrying};
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use testkit::time::{secs, timed};
use tokio::time::{advance, sleep};

fn profile(limiter: Limiter) -> RetryProfile {
    RetryProfile::new("a", POLICY)
        .with_timeout(secs(15))
        .with_deadline(secs(60))
        .with_limiter(limiter)
}

#[tokio::test(start_paused = true)]
async fn the_consumer_of_a_buffered_stream_is_not_held_up_by_it() {
    // With the shorter deadline, the waiters in the stream would seem to leave no turn in time.
    for deadline in [secs(60), secs(4)] {
        let (profile, service) =
            (profile(Limiter::new().with_max_rate(10.0)), Service::new(0, &[Ok(())]));
        let consume = async {
            let mut calls = stream::repeat_with(|| call(&profile, &service)).take(100).buffered(50);
            while let Some(end) = calls.next().await {
                end?;
                retrying!(profile = profile, deadline = deadline, async {
                    service.request().await
                })
                .await?;
            }
            Ok::<_, crate::service::Fault>(())
        };
        let (end, time) = timed(consume).await;
        assert!(end.is_ok() && time < secs(21), "{end:?} after {time:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn waiters_that_nobody_polls_collect_no_turns() {
    let (profile, service) =
        (profile(Limiter::new().with_max_rate(10.0)), Service::new(0, &[Ok(())]));
    let mut calls =
        stream::repeat_with(|| call(&profile, &service)).take(100).buffered(50).enumerate();
    while let Some((number, end)) = calls.next().await {
        end.unwrap();
        sleep(secs(if number % 20 == 0 { 6 } else { 0 })).await;
    }
    let begun = service.begun();
    assert!(begun.windows(2).all(|pair| pair[1] - pair[0] >= 100), "{begun:?}");
}

#[tokio::test(start_paused = true)]
async fn a_waiter_that_is_dropped_or_not_polled_holds_nobody_up() {
    for limiter in [Limiter::new().with_max_rate(1.0), Limiter::new().with_max_concurrency(1)] {
        let (profile, service) = (profile(limiter), Service::new(1, &[Ok(())]));
        let mut first = pin!(call(&profile, &service));
        assert!(poll!(&mut first).is_pending());
        assert!(poll!(Box::pin(call(&profile, &service))).is_pending());
        let mut parked = pin!(call(&profile, &service));
        assert!(poll!(&mut parked).is_pending());
        first.await.unwrap();
        call(&profile, &service).await.unwrap();
        parked.await.unwrap();
        assert_eq!(service.begun(), [0, 1005, 2005]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_nobody_polls_loses_its_seat_at_its_timeout_and_is_no_failure() {
    let breaker = CircuitBreaker::new().with_minimum_attempts(1);
    let profile = profile(Limiter::new().with_max_concurrency(1)).with_breaker(breaker);
    let service = Service::new(1, &[Ok(())]);
    let mut parked = pin!(retrying!(profile = profile, async {
        service.request().await?;
        service.request().await
    }));
    assert!(poll!(&mut parked).is_pending());
    let (end, time) = timed(call(&profile, &service)).await;
    assert_eq!((end, time.as_secs()), (Ok(()), 15 + 1));
    // One failure in two would open the breaker.
    assert_eq!(parked.await, Ok(()));
    assert_eq!(profile.breaker().unwrap().state(), CircuitState::Closed);
}

#[tokio::test(start_paused = true)]
async fn without_a_timeout_a_seat_is_kept_while_it_is_polled_and_for_a_minute_more() {
    let profile =
        RetryProfile::new("a", POLICY).with_limiter(Limiter::new().with_max_concurrency(1));
    let service = Service::new(500, &[Ok(())]);
    join_all([(); 2].map(|()| call(&profile, &service))).await;
    let mut parked = pin!(call(&profile, &service));
    assert!(poll!(&mut parked).is_pending());
    call(&profile, &service).await.unwrap();
    assert_eq!(service.begun(), [0, 500_000, 1_000_000, 1_060_005]);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_of_a_polled_attempt_is_a_failure_though_others_wait_for_its_seat() {
    let breaker = CircuitBreaker::new().with_minimum_attempts(2).with_break_duration(secs(99));
    let profile = profile(Limiter::new().with_max_concurrency(1)).with_breaker(breaker);
    let service = Service::new(99, &[Ok(())]);
    join_all([(); 3].map(|()| call(&profile, &service))).await;
    assert_eq!(
        (profile.breaker().unwrap().state(), service.begun().len()),
        (CircuitState::Open, 2)
    );
}

#[tokio::test(start_paused = true)]
async fn a_call_that_can_get_no_turn_in_time_fails_at_once_as_unsent() {
    let profile = profile(Limiter::new().with_max_rate(1.0)).with_deadline(secs(10));
    let call = || timed(retrying!(profile = profile, async { io::Result::Ok(()) }));
    let ends = join_all((0..100).map(|_| call())).await;
    // A quarter of the deadline is kept for the attempt.
    let (sent, unsent) = ends.split_at(8);
    assert!((0..).zip(sent).all(|(turn, (end, time))| end.is_ok() && *time == secs(turn)));
    for (end, time) in unsent {
        let error = end.as_ref().unwrap_err();
        assert!(error.get_ref().unwrap().downcast_ref::<TimedOut>().unwrap().is_unsent());
        let text =
            "nothing was sent, because the attempt could not begin in time for the deadline of 10s";
        assert_eq!((&*error.to_string(), *time), (text, Duration::ZERO));
    }
    let cut =
        retrying!(profile = profile, async { std::future::pending::<io::Result<()>>().await });
    assert!(!cut.await.unwrap_err().downcast::<TimedOut>().unwrap().is_unsent());
}

#[tokio::test(start_paused = true)]
async fn a_waiter_leaves_its_attempt_the_timeout_or_a_quarter_of_the_deadline() {
    for (timeout, gives_up) in [(2, 38), (30, 30)] {
        let limiter = Limiter::new().with_max_concurrency(1);
        let profile = profile(limiter).with_timeout(secs(timeout)).with_deadline(secs(40));
        let service = Service::new(99, &[Ok(())]);
        let holder = retrying!(POLICY, limiter = profile.limiter().unwrap(), async {
            service.request().await
        });
        let (_, waiter) = tokio::join!(biased; holder, timed(call(&profile, &service)));
        assert_eq!(waiter, (Err(Slow), secs(gives_up)));
    }
}

#[tokio::test(start_paused = true)]
async fn retries_and_first_attempts_take_turns() {
    let profile = profile(Limiter::new().with_max_rate(1.0));
    let (flaky, other) = (Service::new(0, &[Err(Down), Ok(())]), Service::new(0, &[Ok(())]));
    let others = join_all([(); 4].map(|()| call(&profile, &other)));
    let _ = tokio::join!(biased; call(&profile, &flaky), others);
    assert!(flaky.begun()[1] <= 2000 && other.begun()[3] == 5000, "{:?}", flaky.begun());
}

#[tokio::test(start_paused = true)]
async fn a_burst_goes_at_once_and_is_saved_up_again() {
    let limiter = Limiter::new().with_max_rate(0.5).with_burst(3);
    let (profile, service) = (profile(limiter), Service::new(0, &[Ok(())]));
    for (calls, pause) in [(4, 4), (3, 100), (4, 0)] {
        join_all((0..calls).map(|_| call(&profile, &service))).await;
        sleep(secs(pause)).await;
    }
    let seconds: Vec<_> = service.begun().iter().map(|millis| millis / 1000).collect();
    assert_eq!(seconds, [0, 0, 0, 2, 6, 6, 8, 108, 108, 108, 110]);
}

#[tokio::test(start_paused = true)]
async fn timers_that_tick_as_on_windows_do_not_lower_the_rate() {
    for rate in [50_u16, 500] {
        let profile = Arc::new(profile(Limiter::new().with_max_rate(rate.into())));
        let service = Arc::new(Service::new(0, &[Ok(())]));
        let workers = (0..20).map(|_| {
            let (profile, service) = (Arc::clone(&profile), Arc::clone(&service));
            tokio::spawn(async move { while call(&profile, &service).await.is_ok() {} })
        });
        let workers: Vec<_> = workers.collect();
        // This task never waits, so the clock moves only in its steps.
        for _ in 0..128 {
            advance(Duration::from_micros(15_625)).await;
            for _ in 0..30 {
                tokio::task::yield_now().await;
            }
        }
        workers.iter().for_each(tokio::task::JoinHandle::abort);
        let (sent, due) = (service.begun().len(), 2 * usize::from(rate));
        assert!((due * 98 / 100..=due + 1).contains(&sent), "{sent} at {rate}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_line_of_first_attempts_does_not_make_a_retry_give_up() {
    let profile = profile(Limiter::new().with_max_rate(10.0).with_burst(5));
    let flaky = Service::new(0, &[vec![Err(Down); 5], vec![Ok(())]].concat());
    let other = Service::new(0, &[Ok(())]);
    let hurried =
        || retrying!(profile = profile, deadline = "10s", async { flaky.request().await });
    let others = join_all((0..300).map(|_| call(&profile, &other)));
    let (ends, _) = tokio::join!(biased; join_all([(); 5].map(|()| hurried())), others);
    assert_eq!(ends, [Ok(()); 5]);
}
