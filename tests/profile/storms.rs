//! A profile with every guard, against servers that turn some calls away.

use crate::service::Fault::{self, Busy, Open};
use crate::service::Outcome;
use futures_util::future::join_all;
use retry_runtime::{
    CircuitBreaker, CircuitState, Limiter, RetryBudget, RetryPolicy, RetryProfile, classify, retry,
    retrying,
};
use std::cell::Cell;
use std::time::Duration;
use testkit::time::{secs, timed};
use tokio::time::{Instant, sleep};

const fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn profile() -> RetryProfile {
    RetryProfile::new("shop", RetryPolicy::exponential_backoff(3, millis(200), secs(10)))
        .with_timeout(secs(15))
        .with_deadline(secs(60))
        .with_budget(RetryBudget::new(20, 0.1))
        .with_breaker(CircuitBreaker::new())
        .with_limiter(Limiter::new())
}

/// It refuses in 10 ms, and takes `answer_time` over what it accepts.
struct Server<F> {
    /// Decides by the time and the number of the call.
    admit: F,
    answer_time: Duration,
    start: Instant,
    requests: Cell<u32>,
}

impl<F: Fn(Duration, u32) -> Outcome> Server<F> {
    fn new(admit: F) -> Self {
        fastrand::seed(1);
        Self { admit, answer_time: millis(20), start: Instant::now(), requests: Cell::new(0) }
    }

    #[retry(profile = profile)]
    async fn call(&self, profile: &RetryProfile, number: u32) -> Outcome {
        self.requests.set(self.requests.get() + 1);
        let answer = (self.admit)(self.start.elapsed(), number);
        sleep(if answer.is_ok() { self.answer_time } else { millis(10) }).await;
        answer
    }

    /// The end of each of `calls` calls that come evenly, and the time that it took.
    async fn arrivals(
        &self,
        profile: &RetryProfile,
        calls: u32,
        gap: Duration,
    ) -> Vec<(Outcome, Duration)> {
        let arrival = async |number| {
            sleep(gap * number).await;
            timed(self.call(profile, number)).await
        };
        join_all((0..calls).map(arrival)).await
    }

    /// How many fail, of `each` calls by each of the `workers`.
    async fn failures(&self, profile: &RetryProfile, workers: u32, each: u32) -> u32 {
        let work = async |_| {
            let mut failed = 0;
            for number in 0..each {
                failed += u32::from(self.call(profile, number).await.is_err());
            }
            failed
        };
        join_all((0..workers).map(work)).await.into_iter().sum()
    }
}

fn failed(ends: &[(Outcome, Duration)]) -> usize {
    ends.iter().filter(|(end, _)| end.is_err()).count()
}

fn bucket(rate: f64, depth: f64, refusal: Fault) -> impl Fn(Duration, u32) -> Outcome {
    let state = Cell::new((depth, Duration::ZERO));
    move |now, _| {
        let (held, then) = state.get();
        let held = depth.min(held + now.saturating_sub(then).as_secs_f64() * rate);
        state.set((if held < 1.0 { held } else { held - 1.0 }, now));
        if held < 1.0 { Err(refusal) } else { Ok(()) }
    }
}

fn status(status: u16) -> Fault {
    Fault::Of(classify::http(status, None))
}

#[tokio::test(start_paused = true)]
async fn half_a_second_of_throttles_fails_no_call() {
    let blip = secs(5)..millis(5500);
    let server = Server::new(|now, _| if blip.contains(&now) { Err(Busy(None)) } else { Ok(()) });
    let ends = server.arrivals(&profile().with_deadline(secs(5)), 3000, millis(10)).await;
    assert_eq!(failed(&ends), 0);
}

#[tokio::test(start_paused = true)]
async fn calls_that_are_always_throttled_do_not_starve_the_others() {
    for (blocked, of) in [(1, 20), (1, 3), (3, 4)] {
        for hint in [None, Some(secs(1))] {
            let is_blocked = |number: u32| number % of < blocked;
            let server =
                Server::new(|_, number| if is_blocked(number) { Err(Busy(hint)) } else { Ok(()) });
            let ends = server.arrivals(&profile(), 3000, millis(20)).await;
            let mut others = (0..).zip(ends).filter(|(number, _)| !is_blocked(*number));
            assert!(
                others.all(|(_, (end, time))| end.is_ok() && time < secs(5)),
                "{blocked} of {of}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn one_hint_holds_only_its_own_call() {
    for hint in [secs(3600), secs(30), secs(1)] {
        let server =
            Server::new(|now, _| if now.is_zero() { Err(Busy(Some(hint))) } else { Ok(()) });
        let profile = profile().with_deadline(secs(40));
        let others = async {
            sleep(millis(500)).await;
            let first = server.arrivals(&profile, 10, secs(1)).await;
            [first, server.arrivals(&profile, 2000, Duration::ZERO).await].concat()
        };
        let (_, others) = tokio::join!(server.call(&profile, 0), others);
        assert!(others.iter().all(|end| *end == (Ok(()), millis(20))), "{hint:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn six_hints_in_a_row_hold_the_others_but_for_a_rare_probe() {
    let hint = |now| Err(Busy(Some(secs(40).saturating_sub(now))));
    let server = Server::new(|now, _| if now < secs(40) { hint(now) } else { Ok(()) });
    let profile = profile();
    let during = async {
        sleep(millis(39_999)).await;
        server.requests.get()
    };
    let (ends, during) = tokio::join!(server.arrivals(&profile, 600, millis(100)), during);
    assert!((7..25).contains(&during), "{during} requests");
    assert_eq!(failed(&ends), 0);
}

#[tokio::test(start_paused = true)]
async fn after_two_minutes_of_hints_the_attempts_have_their_time() {
    let refusal = Err(Busy(Some(secs(1))));
    let mut server = Server::new(|now, _| if now < secs(120) { refusal } else { Ok(()) });
    server.answer_time = secs(2);
    let ends = server.arrivals(&profile().with_deadline(secs(30)), 3600, millis(50)).await;
    assert_eq!(failed(&ends[2600..]), 0);
}

#[tokio::test(start_paused = true)]
async fn a_backlog_leaves_the_attempts_their_time_when_the_server_gets_slower() {
    let profile =
        profile().with_deadline(secs(20)).with_limiter(Limiter::new().with_max_rate(10.0));
    let (start, late_successes) = (Instant::now(), Cell::new(0));
    let arrival = async |number| {
        sleep(millis(50) * number).await;
        let call = retrying!(profile = profile, async -> Outcome {
            let is_slow = start.elapsed() > secs(60);
            sleep(if is_slow { secs(4) } else { millis(2) }).await;
            late_successes.set(late_successes.get() + u32::from(is_slow));
            Ok(())
        });
        call.await
    };
    join_all((0..2400).map(arrival)).await;
    assert!(late_successes.get() >= 600, "{late_successes:?}");
}

#[tokio::test(start_paused = true)]
async fn a_bucket_is_learnt_whichever_status_it_refuses_with() {
    for code in [429, 503, 529] {
        for answer_time in [millis(20), secs(2)] {
            let server = Server { answer_time, ..Server::new(bucket(50.0, 50.0, status(code))) };
            // At most one call in a thousand may fail.
            assert!(server.failures(&profile(), 150, 20).await <= 3, "{code} {answer_time:?}");
            assert!(server.requests.get() < 3600, "{code} {answer_time:?}: {:?}", server.requests);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_sheds_half_of_its_load_gets_all_that_it_can_take() {
    let server = Server::new(bucket(100.0, 10.0, status(503)));
    let ends = server.arrivals(&profile().with_deadline(secs(4)), 6000, millis(5)).await;
    assert!(failed(&ends) <= 3000, "{}", failed(&ends));
}

#[tokio::test(start_paused = true)]
async fn a_server_that_refuses_everything_opens_the_breaker() {
    // A 503 without a hint is an outage at once. A throttle is believed for a minute past its hint.
    for (refusal, after) in
        [(status(503), 1..5), (Busy(None), 60..75), (Busy(Some(secs(10))), 70..90)]
    {
        let (server, profile) = (Server::new(|_, _| Err(refusal)), profile());
        let opened = async {
            while profile.breaker().unwrap().state() == CircuitState::Closed {
                sleep(secs(1)).await;
                assert!(server.start.elapsed() < secs(600), "{refusal:?} never opens it");
            }
            server.start.elapsed().as_secs()
        };
        let (ends, opened) = tokio::join!(server.arrivals(&profile, 3000, millis(100)), opened);
        assert!(after.contains(&opened), "{refusal:?} opens it after {opened} s");
        let at_once = ends[1000..].iter().filter(|end| **end == (Err(Open), Duration::ZERO));
        assert!(at_once.count() > 1900, "{refusal:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_cache_inside_the_attempts_hides_neither_a_limit_nor_an_outage() {
    for (rate, state) in [(13.0, CircuitState::Closed), (0.0, CircuitState::Open)] {
        fastrand::seed(1);
        let (profile, admit) = (profile(), bucket(rate, 5.0, status(503)));
        let (start, requests) = (Instant::now(), Cell::new(0));
        let arrival = async |number| {
            sleep(millis(25) * number).await;
            let call = retrying!(profile = profile, async {
                retrying!(profile = profile, async { Outcome::Ok(()) }).await?;
                requests.set(requests.get() + 1);
                let answer = admit(start.elapsed(), number);
                sleep(millis(20)).await;
                answer
            });
            call.await
        };
        let ends = join_all((0..1000).map(arrival)).await;
        assert_eq!(ends.contains(&Err(Open)), state == CircuitState::Open);
        assert!(requests.get() < 1300, "{rate}: {requests:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_503s_of_doomed_calls_do_not_open_the_breaker_between_bursts() {
    let profile = profile().with_budget(RetryBudget::new(999, 0.1));
    let server = Server::new(|_, number| if number % 3 == 0 { Err(status(503)) } else { Ok(()) });
    let profile = profile.with_breaker(CircuitBreaker::new().with_break_duration(secs(60)));
    for _ in 0..3 {
        assert_eq!(failed(&server.arrivals(&profile, 300, Duration::ZERO).await), 100);
    }
}

#[tokio::test(start_paused = true)]
async fn the_last_calls_of_a_burst_use_their_reserve_though_earlier_ones_had_no_deadline() {
    let policy = RetryPolicy::exponential_backoff(5, millis(100), secs(10));
    let patient = || RetryProfile::new("shop", policy).with_limiter(Limiter::new());
    let (profile, server) = (patient(), Server::new(bucket(10.0, 2.0, Busy(None))));
    server.arrivals(&profile, 200, Duration::ZERO).await;
    profile.reload(patient().with_deadline(secs(8))).unwrap();
    // Three quarters of the deadline have 60 turns.
    assert_eq!(failed(&server.arrivals(&profile, 70, Duration::ZERO).await), 0);
}

#[tokio::test(start_paused = true)]
async fn a_quota_of_one_call_in_ten_seconds_is_learnt() {
    for hint in [None, Some(secs(10))] {
        let policy = RetryPolicy::exponential_backoff(5, secs(1), secs(10));
        let profile = RetryProfile::new("slow", policy).with_limiter(Limiter::new());
        let server = Server::new(bucket(0.1, 1.0, Busy(hint)));
        let (failed, time) = timed(server.failures(&profile, 10, 10)).await;
        assert!(failed < 10 && time < secs(1250), "{hint:?}: {failed} fail, in {time:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_limit_on_concurrency_is_kept_full_with_few_refusals() {
    let policy = RetryPolicy::exponential_backoff(6, millis(500), secs(10));
    let profile = RetryProfile::new("shop", policy).with_limiter(Limiter::new());
    let (running, requests, failed) = (Cell::new(0), Cell::new(0), Cell::new(0));
    fastrand::seed(1);
    let work = async |_| {
        for _ in 0..100 {
            let call = retrying!(profile = profile, async -> Outcome {
                requests.set(requests.get() + 1);
                if running.get() == 4 {
                    return Err(Busy(None));
                }
                running.set(running.get() + 1);
                sleep(millis(fastrand::u64(50..150))).await;
                running.set(running.get() - 1);
                Ok(())
            });
            failed.set(failed.get() + u32::from(call.await.is_err()));
        }
    };
    let (_, time) = timed(join_all((0..20).map(work))).await;
    assert!(failed.get() <= 2, "over one in a thousand fail: {failed:?}");
    assert!(time < secs(55) && requests.get() < 2400, "{time:?}, {requests:?}");
}

#[cfg(feature = "test-util")]
#[tokio::test(start_paused = true)]
async fn a_skipped_hint_takes_no_time_and_counts_once() {
    let waits = retry_runtime::testing::skip_waits();
    let mut server = Server::new(|_, _| Err(Busy(Some(secs(25)))));
    server.answer_time = Duration::ZERO;
    let profile = profile();
    // The deadline of a minute has room for two of these waits. Ten calls make the limiter pace.
    for _ in 0..10 {
        assert_eq!(timed(server.call(&profile, 0)).await, (Err(Busy(Some(secs(25)))), millis(30)));
    }
    assert_eq!(waits.taken(), [secs(25); 20]);
}
