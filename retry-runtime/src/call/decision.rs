//! What a policy says to a failure: wait how long, or stop why?

use crate::class::ErrorClass;
use crate::interval::LONGEST;
use crate::policy::{Curve, RetryPolicy};
use std::fmt;
use std::time::Duration;

/// Why the retries ended without a success. `Display` gives the name that events and metrics use.
///
/// ```
/// use retry_runtime::{StopReason, fixed_delay_retry};
///
/// #[fixed_delay_retry(2, "0", fallback = |_, reason| Err(reason))]
/// fn fail() -> Result<(), StopReason> { Err(StopReason::Permanent) }
///
/// assert_eq!(fail(), Err(StopReason::RetriesExhausted));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StopReason {
    /// The count is used up.
    RetriesExhausted,
    /// The error's class is permanent, or `retry_if` refused it.
    Permanent,
    /// The next wait would end at or after `max_elapsed`.
    MaxElapsed,
    /// The server asked for a longer wait than `max_retry_after`.
    RetryAfterTooLong,
    /// The shared budget has no token left.
    BudgetEmpty,
    /// The `cancel` future finished.
    Cancelled,
}

impl StopReason {
    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::RetriesExhausted => "retries_exhausted",
            Self::Permanent => "permanent",
            Self::MaxElapsed => "max_elapsed",
            Self::RetryAfterTooLong => "retry_after_too_long",
            Self::BudgetEmpty => "budget_empty",
            Self::Cancelled => "cancelled",
        }
    }
}

impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The retries that one call or event has had so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(align(8))] // Aligned so that both counts are zeroed by one instruction.
pub struct Counts {
    /// Those that count against the policy's maximum.
    pub retries: u32,
    /// Those in Lambda's second lane.
    pub throttles: u32,
}

impl Counts {
    pub(crate) fn total(self) -> u32 {
        self.retries.saturating_add(self.throttles)
    }
}

/// A retry that the policy allows.
#[derive(Clone, Copy)]
pub(crate) struct Retry {
    pub delay: Duration,
    /// The counts, with this retry.
    pub counts: Counts,
}

/// What the policy says to a failure. It is pure: `random(n)` supplies a uniform draw from `0..=n`.
pub(crate) fn decide(
    policy: &RetryPolicy,
    mut counts: Counts,
    class: ErrorClass,
    random: fn(u64) -> u64,
) -> Result<Retry, StopReason> {
    let (throttled, hint) = match class {
        ErrorClass::Permanent => return Err(StopReason::Permanent),
        ErrorClass::Transient => (false, Duration::ZERO),
        ErrorClass::Throttled => (true, Duration::ZERO),
        ErrorClass::RetryAfter(hint) => (true, hint),
    };

    let own_delay = if throttled && policy.has_throttle_lane() {
        counts.throttles = counts.throttles.saturating_add(1);
        policy.throttle_delay(counts.throttles, random)
    } else if policy.is_used_up_by(counts) {
        return Err(StopReason::RetriesExhausted);
    } else {
        counts.retries = counts.retries.saturating_add(1);
        policy.retry_delay(counts.retries, random)
    };

    if policy.longest_hint().is_some_and(|longest| hint > longest) {
        return Err(StopReason::RetryAfterTooLong);
    }
    Ok(Retry { delay: own_delay.max(hint), counts })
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

    fn longest_hint(&self) -> Option<Duration> {
        match (self.max_retry_after, self.has_throttle_lane()) {
            (Some(longest), _) => Some(longest),
            (None, false) => Some(self.curve.longest().max(Duration::from_secs(300))),
            // The age bounds Lambda's waits, unless that limit was lifted.
            (None, true) => self.max_elapsed.is_none().then_some(LONGEST),
        }
    }
}
