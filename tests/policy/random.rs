//! Seeded policies for property tests.

use fastrand::Rng;
use retry_runtime::{Jitter, RetryPolicy};
use std::time::Duration;

pub const YEAR: Duration = Duration::from_secs(365 * 86_400);

/// Of every magnitude, and often at an end of the range.
pub fn interval(rng: &mut Rng) -> Duration {
    match rng.u8(..8) {
        0 => Duration::ZERO,
        1 => YEAR,
        2 => Duration::from_millis(rng.u64(..200_000_000)),
        _ => Duration::from_nanos(rng.u64(..) >> rng.u32(9..64)).min(YEAR),
    }
}

/// A policy, and the longest delay that it may give.
pub fn policy(rng: &mut Rng) -> (RetryPolicy, Duration) {
    let mut delays: Vec<Duration> = (0..rng.usize(1..=16)).map(|_| interval(rng)).collect();
    rng.shuffle(&mut delays);
    let (least, most) = (*delays.iter().min().unwrap(), *delays.iter().max().unwrap());
    let (mut policy, longest) = match rng.u8(..6) {
        0 => (RetryPolicy::fixed_delay(3, most), most),
        1 => (RetryPolicy::schedule(&delays), most),
        2 => (RetryPolicy::lambda(), Duration::from_secs(120)),
        3 => {
            let multiplier = [1.0, 1.0 + rng.f64() * 9.0, f64::MAX][rng.usize(..3)];
            (RetryPolicy::exponential_backoff(3, least, most).with_multiplier(multiplier), most)
        }
        _ => (RetryPolicy::exponential_backoff(3, least, most), most),
    };
    if let Some(jitter) = [Jitter::None, Jitter::Full, Jitter::Equal].get(rng.usize(..5)) {
        policy = policy.with_jitter(*jitter);
    }
    if rng.bool() {
        policy = policy
            .with_max_retry_count([-1, 0, u32::MAX.into(), rng.i64(..1000).max(1)][rng.usize(..4)]);
    }
    let limit = |rng: &mut Rng| if rng.bool() { interval(rng) } else { Duration::MAX };
    if rng.bool() {
        policy = policy.with_max_elapsed(limit(rng));
    }
    if rng.bool() {
        policy = policy.with_max_retry_after(limit(rng));
    }
    (policy, longest)
}
