use crate::random::YEAR;
use retry_runtime::{Jitter, RetryPolicy};
use std::time::Duration;
use testkit::time::secs;

#[test]
fn the_count_is_checked_not_cast() {
    let count = |count| {
        RetryPolicy::try_fixed_delay(count, secs(1)).map(|policy| policy.max_retry_count()).ok()
    };
    assert_eq!(count(-1), Some(None));
    assert_eq!(count(0), Some(Some(0)));
    assert_eq!(count(u32::MAX.into()), Some(Some(u32::MAX)));
    for bad in [-2, i64::from(u32::MAX) + 1, i64::MIN, i64::MAX] {
        assert_eq!(count(bad), None);
    }
}

#[test]
fn bad_values_name_what_is_allowed() {
    let exponential = RetryPolicy::exponential_backoff(1, secs(1), secs(1));
    for (result, advice) in [
        (RetryPolicy::try_fixed_delay(1, Duration::MAX), "at most 365 days"),
        (RetryPolicy::try_fixed_delay(1, YEAR + Duration::from_nanos(1)), "at most 365 days"),
        (RetryPolicy::try_exponential_backoff(1, secs(1), Duration::MAX), "at most 365 days"),
        (RetryPolicy::try_exponential_backoff(1, secs(2), secs(1)), "swap them"),
        (RetryPolicy::try_exponential_backoff(-2, secs(1), secs(1)), "-1 for no limit"),
        (RetryPolicy::try_schedule(&[]), "1 to 16 delays"),
        (RetryPolicy::try_schedule(&[secs(1); 17]), "1 to 16 delays"),
        (RetryPolicy::try_schedule(&[secs(1), Duration::MAX]), "at most 365 days"),
        (exponential.try_with_multiplier(0.99), "at least 1"),
        (exponential.try_with_multiplier(f64::NAN), "finite"),
        (exponential.try_with_multiplier(f64::INFINITY), "finite"),
        (exponential.try_with_max_retry_count(-5), "-1 for no limit"),
        (RetryPolicy::lambda().try_with_multiplier(2.0), "only exponential"),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(advice), "{message}");
    }
}

#[test]
#[should_panic(expected = "swap them")]
fn constructors_panic_with_the_same_message() {
    let _ = RetryPolicy::exponential_backoff(1, secs(2), secs(1));
}

#[test]
fn display_tells_everything() {
    let full = RetryPolicy::exponential_backoff(-1, Duration::from_millis(250), secs(90_000))
        .with_multiplier(1.5)
        .with_jitter(Jitter::Full)
        .with_max_elapsed(secs(86_400))
        .with_max_retry_after(Duration::MAX);
    assert_eq!(
        full.to_string(),
        "exponential backoff from 00:00:00.25 to 1.01:00:00, multiplier 1.5, unlimited retries, \
         jitter Full, within 1.00:00:00, server hints up to 365.00:00:00"
    );
    assert_eq!(
        RetryPolicy::fixed_delay(1, secs(10)).to_string(),
        "fixed delay of 00:00:10, 1 retry"
    );
    assert_eq!(
        RetryPolicy::schedule(&[secs(1), secs(61)]).to_string(),
        "schedule of 00:00:01 00:01:01, 2 retries"
    );
    assert_eq!(
        format!("{:?}", RetryPolicy::lambda()),
        "RetryPolicy(Lambda's delays, 2 retries, within 06:00:00)"
    );
}

#[test]
fn one_interval_moves_the_other_along_and_no_value_panics() {
    let between = |least, most| RetryPolicy::exponential_backoff(2, least, most);
    let policy = between(secs(4), secs(60));
    assert_eq!(policy.with_minimum_interval(secs(9)), between(secs(9), secs(60)));
    assert_eq!(policy.with_maximum_interval(secs(9)), between(secs(4), secs(9)));
    assert_eq!(policy.with_minimum_interval(Duration::MAX), between(YEAR, YEAR));
    assert_eq!(policy.with_maximum_interval(Duration::MAX), between(secs(4), YEAR));
    assert_eq!(policy.with_maximum_interval(secs(1)), between(secs(1), secs(1)));

    let tuned = |policy: RetryPolicy| policy.with_multiplier(3.0).with_jitter(Jitter::Full);
    assert_eq!(tuned(policy).with_maximum_interval(secs(9)), tuned(between(secs(4), secs(9))));
    let schedule = RetryPolicy::schedule(&[secs(30), secs(2)]);
    assert_eq!(schedule.with_minimum_interval(secs(1)), between(secs(1), secs(30)));
    assert_eq!(schedule.with_maximum_interval(secs(9)), between(secs(2), secs(9)));

    let count = |retries| policy.with_max_retries(retries).max_retry_count();
    assert_eq!([0, 7, usize::MAX].map(count), [0, 7, u32::MAX].map(Some));
}
