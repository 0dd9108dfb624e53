use crate::random::{self, YEAR};
use proptest::prelude::*;
use retry_runtime::{Jitter, RetryPolicy};
use std::time::Duration;
use testkit::properties::seeded;
use testkit::table::rows;
use testkit::time::secs;

/// The least, mean and greatest of 20,000 delays, and the share at `cap`; all in milliseconds.
fn sample(policy: RetryPolicy, retry: u32, cap: f64) -> [f64; 4] {
    fastrand::seed(retry.into());
    let delays: Vec<f64> =
        (0..20_000).map(|_| policy.delay(retry).unwrap().as_secs_f64() * 1e3).collect();
    let capped: f64 = delays.iter().map(|delay| f64::from(*delay >= cap)).sum();
    let least = delays.iter().copied().fold(f64::MAX, f64::min);
    [
        least,
        delays.iter().sum::<f64>() / 2e4,
        delays.iter().copied().fold(0.0, f64::max),
        capped / 2e4,
    ]
}

fn seconds(policy: RetryPolicy) -> Vec<u64> {
    (1..10).map_while(|retry| policy.delay(retry)).map(|delay| delay.as_secs()).collect()
}

#[test]
fn exponential_matches_azures_samples() {
    for row in rows::<7>(include_str!("../data/backoff.tsv")) {
        let [minimum, maximum] =
            [row[0], row[1]].map(|cell| Duration::from_millis(cell.parse().unwrap()));
        let policy = RetryPolicy::exponential_backoff(-1, minimum, maximum);
        let ours = sample(policy, row[2].parse().unwrap(), row[1].parse().unwrap());
        let azure = [3, 4, 5, 6].map(|column| row[column].parse::<f64>().unwrap());
        // Each tolerance is several standard errors of such a sample.
        let tolerances = [azure[0] * 0.001, azure[1] * 0.005, azure[2] * 0.001, 0.015];
        for column in 0..4 {
            assert!(
                (ours[column] - azure[column]).abs() <= tolerances[column],
                "{row:?}: {ours:?}"
            );
        }
    }
}

#[test]
fn nominal_curves() {
    let exponential = RetryPolicy::exponential_backoff(7, secs(1), secs(20));
    assert_eq!(seconds(exponential.with_jitter(Jitter::None)), [1, 2, 3, 5, 9, 17, 20]);
    assert_eq!(seconds(exponential.with_multiplier(2.0)), [1, 2, 4, 8, 16, 20, 20]);
    assert_eq!(exponential.with_multiplier(1.5).delay(3), Some(Duration::from_millis(2250)));
    assert_eq!(seconds(RetryPolicy::fixed_delay(3, secs(10))), [10, 10, 10]);
    assert_eq!(seconds(RetryPolicy::lambda()), [60, 120]);
    let schedule = RetryPolicy::schedule(&[secs(5), secs(1), secs(3)]);
    assert_eq!(seconds(schedule), [5, 1, 3]);
    assert_eq!(seconds(schedule.with_max_retry_count(5)), [5, 1, 3, 3, 3]);
    assert_eq!(schedule.delay(0), None);
}

#[test]
fn jitter_spreads_below_the_capped_delay() {
    let capped = RetryPolicy::exponential_backoff(-1, secs(1), secs(10));
    for policy in [capped, RetryPolicy::fixed_delay(-1, secs(10))] {
        for (jitter, floor) in [(Jitter::Full, 0.0), (Jitter::Equal, 5000.0)] {
            let [least, mean, most, _] = sample(policy.with_jitter(jitter), 30, 0.0);
            assert!((floor..floor + 10.0).contains(&least), "{least}");
            assert!((mean - f64::midpoint(floor, 10_000.0)).abs() < 100.0, "{mean}");
            assert!((9990.0..=10_000.0).contains(&most), "{most}");
        }
    }
}

#[test]
fn high_retry_numbers_stay_at_the_maximum() {
    for minimum in [Duration::from_nanos(1), secs(1), YEAR] {
        let policy = RetryPolicy::exponential_backoff(-1, minimum, YEAR);
        for policy in [policy, policy.with_multiplier(2.0), policy.with_jitter(Jitter::None)] {
            for retry in [64, 65, 66, 129, 1025, 1026, u32::MAX] {
                assert_eq!(policy.delay(retry), Some(YEAR), "{policy} at {retry}");
            }
        }
    }
    assert_eq!(RetryPolicy::exponential_backoff(-1, secs(1), secs(900)).delay(32), Some(secs(900)));
    let zero = RetryPolicy::exponential_backoff(-1, Duration::ZERO, YEAR).with_multiplier(f64::MAX);
    assert_eq!(zero.delay(u32::MAX), Some(Duration::ZERO));
}

proptest! {
    #![proptest_config(seeded(5000))]

    #[test]
    fn no_policy_overflows_or_exceeds_its_maximum(
        (policy, longest) in random::policy(),
        retry in random::count(),
        jitter_seed: u64,
    ) {
        fastrand::seed(jitter_seed);
        let retry = retry.max(1);
        let delay = policy.delay(retry);
        assert_eq!(delay.is_some(), policy.max_retry_count().is_none_or(|most| retry <= most));
        assert!(delay <= Some(longest), "{delay:?}");
    }
}
