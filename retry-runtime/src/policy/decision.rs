//! What a policy says to a failure: wait how long, or stop why?

#![allow(
    missing_docs,
    clippy::missing_errors_doc,
    clippy::must_use_candidate,
    reason = "only `__private` exports these"
)]

use super::reason::StopReason;
use crate::class::ErrorClass;
use crate::policy::interval::LONGEST;
use crate::policy::{Curve, RetryPolicy};
use std::time::Duration;

/// The retries that one call or event has had so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Those that count against the policy's maximum.
    pub retries: u32,
    /// Those after a throttle under Lambda's policy, which do not count against the maximum.
    pub throttles: u32,
}

impl Counts {
    pub(crate) fn total(self) -> u32 {
        self.retries.saturating_add(self.throttles)
    }
}

/// A retry that the policy allows.
#[derive(Clone, Copy, Default)]
pub struct Retry {
    pub delay: Duration,
    /// The counts, with this retry.
    pub counts: Counts,
    pub(crate) is_throttle: bool,
}

/// What the policy says to a failure. It is pure: `random(n)` supplies a uniform draw from `0..=n`.
#[inline]
pub fn decide(
    policy: &RetryPolicy,
    mut counts: Counts,
    class: ErrorClass,
    random: fn(u64) -> u64,
) -> Result<Retry, StopReason> {
    let (throttled, hint) = match class {
        ErrorClass::Permanent => return Err(StopReason::Permanent),
        ErrorClass::Transient | ErrorClass::Overloaded => (false, Duration::ZERO),
        ErrorClass::Throttled => (true, Duration::ZERO),
        ErrorClass::RetryAfter(hint) => (true, hint),
    };

    let is_throttle = throttled && policy.has_throttle_lane();
    let own_delay = if is_throttle {
        counts.throttles = counts.throttles.saturating_add(1);
        policy.throttle_delay(counts.throttles, random)
    } else if policy.is_used_up_by(counts) {
        return Err(StopReason::RetriesExhausted);
    } else {
        counts.retries = counts.retries.saturating_add(1);
        policy.retry_delay(counts.retries, random)
    };

    if !hint.is_zero() && policy.longest_hint().is_some_and(|longest| hint > longest) {
        return Err(StopReason::RetryAfterTooLong);
    }
    Ok(Retry { delay: own_delay.max(policy.spread(hint, random)), counts, is_throttle })
}

/// Whether a policy's `max_elapsed` has passed.
pub fn is_too_old(policy: &RetryPolicy, age: Duration) -> bool {
    policy.max_elapsed.is_some_and(|limit| age >= limit)
}

impl RetryPolicy {
    #[inline]
    pub(crate) fn has_throttle_lane(&self) -> bool {
        matches!(self.curve, Curve::Lambda)
    }

    #[inline]
    pub(crate) fn is_used_up_by(&self, counts: Counts) -> bool {
        self.max_retry_count.is_some_and(|most| counts.retries >= most)
    }

    pub(crate) fn longest_hint(&self) -> Option<Duration> {
        match (self.max_retry_after, self.has_throttle_lane()) {
            (Some(longest), _) => Some(longest),
            (None, false) => Some(self.curve.longest().max(Duration::from_secs(300))),
            // Under Lambda's policy `max_elapsed` already limits a hint, unless that limit was
            // lifted.
            (None, true) => self.max_elapsed.is_none().then_some(LONGEST),
        }
    }
}
