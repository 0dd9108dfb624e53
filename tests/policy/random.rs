//! Intervals, counts and policies for property tests.

use proptest::prelude::*;
use proptest::{collection, option};
use retry_runtime::{Jitter, RetryPolicy};
use std::time::Duration;

pub const YEAR: Duration = Duration::from_secs(365 * 86_400);

/// Of every magnitude, and often at an end of the range.
fn interval() -> impl Strategy<Value = Duration> {
    prop_oneof![
        1 => Just(Duration::ZERO),
        1 => Just(YEAR),
        1 => (0..200_000_000_u64).prop_map(Duration::from_millis),
        5 => (any::<u64>(), 9..64).prop_map(|(bits, shift)| Duration::from_nanos(bits >> shift).min(YEAR)),
    ]
}

/// An interval, or the longest `Duration`.
pub fn time() -> impl Strategy<Value = Duration> {
    prop_oneof![interval(), Just(Duration::MAX)]
}

/// Of every magnitude, and sometimes the highest.
pub fn count() -> impl Strategy<Value = u32> {
    (prop_oneof![any::<u32>(), Just(u32::MAX)], 0..32).prop_map(|(bits, shift)| bits >> shift)
}

fn curve() -> impl Strategy<Value = (RetryPolicy, Duration)> {
    let multiplier = prop_oneof![Just(1.0), 1.0..10.0, Just(f64::MAX)];
    (collection::vec(interval(), 1..=16), 0..6, multiplier).prop_map(
        |(delays, kind, multiplier)| {
            let (least, most) = (*delays.iter().min().unwrap(), *delays.iter().max().unwrap());
            let exponential = RetryPolicy::exponential_backoff(3, least, most);
            match kind {
                0 => (RetryPolicy::fixed_delay(3, most), most),
                1 => (RetryPolicy::schedule(&delays), most),
                2 => (RetryPolicy::lambda(), Duration::from_secs(120)),
                3 => (exponential.with_multiplier(multiplier), most),
                _ => (exponential, most),
            }
        },
    )
}

/// A policy, and the longest delay that it may give.
pub fn policy() -> impl Strategy<Value = (RetryPolicy, Duration)> {
    let jitter = prop_oneof![Just(Jitter::None), Just(Jitter::Full), Just(Jitter::Equal)];
    let retries = prop_oneof![Just(-1), Just(0), Just(i64::from(u32::MAX)), 1..1000_i64];
    let settings =
        (option::of(jitter), option::of(retries), option::of(time()), option::of(time()));
    (curve(), settings).prop_map(|((policy, longest), (jitter, retries, elapsed, hint))| {
        let policy = jitter.into_iter().fold(policy, RetryPolicy::with_jitter);
        let policy = retries.into_iter().fold(policy, RetryPolicy::with_max_retry_count);
        let policy = elapsed.into_iter().fold(policy, RetryPolicy::with_max_elapsed);
        (hint.into_iter().fold(policy, RetryPolicy::with_max_retry_after), longest)
    })
}
