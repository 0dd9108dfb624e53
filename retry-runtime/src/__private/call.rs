//! The steps of one call: each asks the decision function or reports its answer.

use super::{Delay, Text};
use crate::call::decision::{Counts, StopReason, decide};
use crate::{
    ErrorClass, RetryBudget, RetryContext, RetryEvent, RetryPolicy, call::report, policy::delay,
};
use std::time::{Duration, Instant};

/// An annotated function.
#[derive(Debug)]
pub struct Site {
    pub module: &'static str,
    pub function: &'static str,
}

/// An attempt that did not succeed.
#[derive(Clone, Copy)]
pub struct Failure<'a>(pub ErrorClass, pub Text<'a>);

/// An `Ok` that failed the `until` test.
pub const UNSATISFIED: Failure<'static> =
    Failure(ErrorClass::Transient, Text::Plain("the value did not pass the `until` test"));

impl Counts {
    pub const ZERO: Self = Self { retries: 0, throttles: 0 };

    /// Whether a failure of the coming attempt could be retried, so that it needs spare arguments.
    #[inline]
    pub fn may_retry(self, policy: &RetryPolicy) -> bool {
        policy.has_throttle_lane() || !policy.is_used_up_by(self)
    }

    #[inline]
    pub fn succeeded(&self, site: &Site) {
        if self.retries | self.throttles != 0 {
            report::recovered(site, self);
        }
    }

    /// Counts the failure, and returns the wait or the reason to stop.
    #[cold]
    pub fn failed(
        &mut self,
        site: &Site,
        policy: &RetryPolicy,
        Failure(class, text): Failure<'_>,
        elapsed: Duration,
        budget: Option<&RetryBudget>,
    ) -> Result<Delay, StopReason> {
        let reason = match decide(policy, *self, elapsed, class, delay::random) {
            Ok((delay, counts)) if budget.is_none_or(RetryBudget::spend) => {
                *self = counts;
                report::retrying(site, policy, counts, delay, text);
                return Ok(Delay(delay));
            }
            Ok(_) => StopReason::BudgetEmpty,
            Err(reason) => reason,
        };
        report::gave_up(site, policy, *self, reason, text);
        Err(reason)
    }

    /// Reports a cancelled wait, with the counts from before the retry that never ran.
    #[cold]
    pub fn cancelled(self, site: &Site, policy: &RetryPolicy, text: Text<'_>) {
        report::gave_up(site, policy, self, StopReason::Cancelled, text);
    }

    #[inline]
    pub fn context(
        self,
        site: &Site,
        policy: &RetryPolicy,
        previous_error: Option<String>,
    ) -> RetryContext {
        RetryContext {
            function_name: site.function,
            retry_count: self.retries,
            max_retry_count: policy.max_retry_count,
            previous_error,
        }
    }

    pub fn event<E>(self, error: Option<&E>, Delay(delay): Delay) -> RetryEvent<'_, E> {
        let retry_count = self.retries.saturating_add(self.throttles);
        RetryEvent { error, delay, retry_count }
    }
}

/// Takes anything that derefs to a policy.
#[inline]
pub fn copied(policy: &RetryPolicy) -> RetryPolicy {
    *policy
}

#[inline]
pub fn refill(budget: &RetryBudget) {
    budget.refill();
}

/// The time since the call began. It reads the clock only for a policy with a time limit. A
/// blocking call sleeps in real time, so it must not read a paused tokio clock.
pub struct Stopwatch<const ASYNC: bool>(Option<Instant>);

impl<const ASYNC: bool> Stopwatch<ASYNC> {
    #[inline]
    pub fn start(policy: &RetryPolicy) -> Self {
        Self(policy.max_elapsed.map(|_| Self::now()))
    }

    pub fn elapsed(&self) -> Duration {
        self.0.map_or(Duration::ZERO, |start| Self::now().duration_since(start))
    }

    fn now() -> Instant {
        if ASYNC { tokio::time::Instant::now().into_std() } else { Instant::now() }
    }
}
