use crate::random::{self, YEAR};
use proptest::prelude::*;
use retry_runtime::__private::{self as private, Counts};
use retry_runtime::ErrorClass::{Overloaded, Permanent, RetryAfter, Throttled, Transient};
use retry_runtime::StopReason::{self, MaxElapsed, RetriesExhausted, RetryAfterTooLong};
use retry_runtime::{ErrorClass, RetryPolicy};
use std::time::Duration;
use testkit::properties::seeded;
use testkit::time::secs;

/// One step, with the time and the randomness given.
fn decide(
    policy: &RetryPolicy,
    counts: Counts,
    elapsed: Duration,
    class: ErrorClass,
    random: fn(u64) -> u64,
) -> Result<(Duration, Counts), StopReason> {
    let retry = private::decide(policy, counts, class, random)?;
    let is_in_time = !private::is_too_old(policy, elapsed.saturating_add(retry.delay));
    is_in_time.then_some((retry.delay, retry.counts)).ok_or(MaxElapsed)
}

/// The waits in seconds when the classes come in order, the last one for ever.
fn timeline(policy: RetryPolicy, classes: &[ErrorClass]) -> (Vec<u64>, StopReason) {
    let (mut counts, mut waits) = (Counts::default(), Vec::new());
    loop {
        let class = classes[waits.len().min(classes.len() - 1)];
        match decide(&policy, counts, secs(waits.iter().sum()), class, |_| 0) {
            Ok((delay, next)) if waits.len() < 1000 => {
                counts = next;
                waits.push(delay.as_secs());
            }
            Ok(_) => panic!("{policy} does not stop"),
            Err(reason) => return (waits, reason),
        }
    }
}

const FIXED: RetryPolicy = RetryPolicy::fixed_delay(2, secs(10));
const LAMBDA: RetryPolicy = RetryPolicy::lambda();

#[test]
fn throttles_and_hints_use_up_retries() {
    assert_eq!(timeline(FIXED, &[Throttled]), (vec![10, 10], RetriesExhausted));
    assert_eq!(
        timeline(FIXED, &[RetryAfter(secs(30)), RetryAfter(secs(1))]),
        (vec![30, 10], RetriesExhausted)
    );
}

#[test]
fn permanent_is_the_reason_even_in_the_last_attempt() {
    assert_eq!(
        timeline(FIXED, &[Transient, Transient, Permanent]),
        (vec![10, 10], StopReason::Permanent)
    );
}

#[test]
fn the_longest_hint_is_five_minutes_or_the_longest_delay() {
    for (policy, longest) in [
        (FIXED, 300),
        (RetryPolicy::fixed_delay(2, secs(400)), 400),
        (RetryPolicy::exponential_backoff(2, secs(1), secs(900)), 900),
        (RetryPolicy::schedule(&[secs(1), secs(700), secs(2)]), 700),
        (FIXED.with_max_retry_after(secs(20)), 20),
        (LAMBDA.with_max_retry_after(secs(20)), 20),
        (FIXED.with_max_retry_after(Duration::MAX), YEAR.as_secs()),
        (LAMBDA.with_max_elapsed(Duration::MAX), YEAR.as_secs()),
    ] {
        let hints = [RetryAfter(secs(longest)), RetryAfter(secs(longest + 1))];
        assert_eq!(timeline(policy, &hints), (vec![longest], RetryAfterTooLong), "{policy}");
    }
}

#[test]
fn lambda_looks_ahead() {
    assert_eq!(timeline(LAMBDA, &[Transient]), (vec![60, 120], RetriesExhausted));
    assert_eq!(timeline(LAMBDA.with_max_elapsed(secs(60)), &[Transient]), (vec![], MaxElapsed));
    assert_eq!(timeline(LAMBDA.with_max_elapsed(secs(90)), &[Transient]), (vec![60], MaxElapsed));
}

#[test]
fn lambdas_throttles_have_a_lane_of_their_own() {
    let mixed =
        [Throttled, Transient, Throttled, Transient, RetryAfter(secs(3600)), Throttled, Transient];
    assert_eq!(timeline(LAMBDA, &mixed), (vec![1, 60, 2, 120, 3600, 8], RetriesExhausted));

    assert_eq!(timeline(LAMBDA, &[Overloaded]), timeline(LAMBDA, &[Transient]));
    let (waits, reason) = timeline(LAMBDA.with_max_retry_count(0), &[Throttled]);
    assert_eq!(waits[..11], [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
    assert_eq!((waits.iter().sum::<u64>(), reason), (21_511, MaxElapsed));
    assert_eq!(timeline(LAMBDA, &[RetryAfter(Duration::MAX)]), (vec![], MaxElapsed));
}

#[test]
fn counts_end_or_saturate_at_the_top() {
    let after = |count, retries| {
        let counts = Counts { retries, throttles: 0 };
        decide(&FIXED.with_max_retry_count(count), counts, secs(0), Transient, |_| 0)
            .map(|(_, next)| next.retries)
    };
    assert_eq!(after(u32::MAX.into(), u32::MAX - 1), Ok(u32::MAX));
    assert_eq!(after(u32::MAX.into(), u32::MAX), Err(RetriesExhausted));
    assert_eq!(after(-1, u32::MAX), Ok(u32::MAX));
}

proptest! {
    #![proptest_config(seeded(5000))]

    #[test]
    fn no_input_panics_or_waits_over_a_year(
        (policy, _) in random::policy(),
        elapsed in random::time(),
        class in prop_oneof![Just(Transient), Just(Throttled), random::time().prop_map(RetryAfter)],
        (retries, throttles) in (random::count(), random::count()),
        draws_high: bool,
    ) {
        let draw: fn(u64) -> u64 = if draws_high { |most| most } else { |_| 0 };
        if let Ok((delay, _)) = decide(&policy, Counts { retries, throttles }, elapsed, class, draw) {
            assert!(delay <= YEAR);
        }
    }
}

#[test]
fn reasons_have_stable_names() {
    let reasons = [
        RetriesExhausted,
        StopReason::Permanent,
        MaxElapsed,
        RetryAfterTooLong,
        StopReason::BudgetEmpty,
        StopReason::Cancelled,
    ];
    let names = [
        "retries_exhausted",
        "permanent",
        "max_elapsed",
        "retry_after_too_long",
        "budget_empty",
        "cancelled",
    ];
    assert_eq!(reasons.map(|reason| reason.to_string()), names);
}
