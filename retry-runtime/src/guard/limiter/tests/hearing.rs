use crate::guard::limiter::pacer::tests::paced;
use crate::guard::limiter::{Limiter, Patience, Rebuff, Refusal};
use crate::scope::frame::Heard;
use std::time::Duration;
use tokio::time::advance;

const THROTTLED: Refusal = Refusal::Throttled(Duration::ZERO);

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn pacing() -> Limiter {
    let limiter = Limiter::new();
    limiter.shared().update(|queue, _| queue.pacer = paced(10.0));
    limiter
}

/// Whether the refusal is the limiter's business.
fn refuse(limiter: &Limiter, refusal: Refusal, call_age: u64, has_breaker: bool) -> bool {
    let news = Rebuff { refusal, is_first: true, call_age: secs(call_age), has_breaker };
    limiter.refused(None, &Heard::NOTHING, news)
}

fn has_a_spare_turn(limiter: &Limiter) -> bool {
    limiter.shared().update(|queue, now| queue.pacer.next_turn(0, f64::MAX) <= now)
}

#[tokio::test(start_paused = true)]
async fn in_an_outage_it_lets_attempts_go() {
    let limiter = pacing();
    assert!(!has_a_spare_turn(&limiter) && !refuse(&limiter, Refusal::Overloaded, 0, false));
    assert!(has_a_spare_turn(&limiter));
}

#[tokio::test(start_paused = true)]
async fn endless_throttles_get_more_attempts_only_for_a_breakers_sake() {
    for has_breaker in [false, true] {
        let limiter = pacing();
        assert!(refuse(&limiter, THROTTLED, 0, has_breaker));
        advance(secs(61)).await;
        assert!(!refuse(&limiter, THROTTLED, 0, has_breaker));
        assert_eq!(has_a_spare_turn(&limiter), has_breaker);
    }
}

#[tokio::test(start_paused = true)]
async fn an_idle_limiter_remembers_one_success_and_needs_no_more() {
    let limiter = Limiter::new();
    assert!(!limiter.is_at_rest());
    limiter.succeeded(None, &Heard::NOTHING, Duration::ZERO);
    assert!(limiter.is_at_rest());
    assert!(refuse(&limiter, Refusal::Overloaded, 0, false) && !limiter.is_at_rest());
}

#[tokio::test(start_paused = true)]
async fn an_overload_is_excused_by_the_success_of_a_call_that_began_no_earlier() {
    let limiter = pacing();
    advance(secs(10)).await;
    limiter.succeeded(None, &Heard::NOTHING, secs(4));
    advance(secs(5)).await;
    assert_eq!([8, 9].map(|age| refuse(&limiter, Refusal::Overloaded, age, false)), [false, true]);
}

#[tokio::test(start_paused = true)]
async fn a_permit_knows_whether_it_has_waited() {
    let limiter = Limiter::new().with_max_rate(1.0);
    for has_waited in [false, true] {
        let patience = Patience::new(Duration::MAX, Duration::MAX, Duration::MAX, true);
        let Ok(Some(permit)) = limiter.door().wait(patience).await else { panic!("no permit") };
        assert_eq!(permit.was_held_back(), has_waited);
    }
}
