//! The one step: all that happens between the end of an attempt and the wait that follows.
//!
//! Generated code and `retry-host` both drive it. It reads no clock and waits for nothing.

#![allow(
    missing_docs,
    clippy::missing_errors_doc,
    clippy::must_use_candidate,
    clippy::return_self_not_must_use,
    reason = "only `__private` exports this"
)]

use super::budget::RetryBudget;
use super::context::RetryContext;
use super::decision::{Counts, Retry, StopReason, decide};
use super::event::RetryEvent;
use super::report::{Reporter, Site};
use super::text::Text;
use crate::class::ErrorClass;
use crate::policy::{RetryPolicy, delay};
use crate::wait::between::Wait;
use std::time::Duration;

/// All that the step is told about a call. It is made anew for each use, so it may borrow what an
/// attempt changes, and it takes no room in a waiting call.
#[derive(Clone, Copy)]
pub struct Plan<'a, R = Site<'a>> {
    pub reporter: R,
    pub policy: &'a RetryPolicy,
    pub budget: Option<&'a RetryBudget>,
    /// The time since the call began. It may be left at zero if nothing limits it.
    pub elapsed: Duration,
    /// The time from the call's start after which no attempt runs.
    pub deadline: Option<Duration>,
    /// A uniform draw from `0..=n`.
    pub random: fn(u64) -> u64,
}

impl<R> Plan<'_, R> {
    /// A plan without retries, to fill in.
    pub const fn new(reporter: R) -> Self {
        Self {
            reporter,
            policy: &const { RetryPolicy::fixed_delay(0, Duration::ZERO) },
            budget: None,
            elapsed: Duration::ZERO,
            deadline: None,
            random: delay::random,
        }
    }

    /// Makes the policy's time limit a deadline too, as Lambda's maximum age is.
    pub fn with_age_limit(self) -> Self {
        Self { deadline: self.policy.max_elapsed, ..self }
    }

    /// Whether the deadline has passed, so that no attempt may run.
    pub fn is_overdue(&self) -> bool {
        self.deadline.is_some_and(|deadline| self.elapsed >= deadline)
    }

    /// Why a wait of this length may not begin now.
    fn allows(&self, delay: Duration) -> Result<(), StopReason> {
        let end = self.elapsed.saturating_add(delay);
        if [self.policy.max_elapsed, self.deadline].into_iter().flatten().any(|limit| end >= limit)
        {
            return Err(StopReason::MaxElapsed);
        }
        Ok(())
    }
}

/// The state of one call's retries.
#[derive(Clone, Copy, Debug)]
pub struct Step(pub Counts);

impl Step {
    pub const START: Self = Self(Counts { retries: 0, throttles: 0 });

    /// Refills the budget, and reports a recovery if there were retries.
    #[inline]
    pub fn succeeded(&self, plan: &Plan<'_, impl Reporter>) {
        if let Some(budget) = plan.budget {
            budget.refill();
        }
        if self.0.retries | self.0.throttles != 0 {
            plan.reporter.recovered(&self.0);
        }
    }

    /// Decides, checks every limit, counts and reports. Returns the wait or the reason to stop.
    #[cold]
    pub fn failed(
        &mut self,
        plan: &Plan<'_, impl Reporter>,
        class: ErrorClass,
        error: Text<'_>,
    ) -> Result<Wait, StopReason> {
        let retry = decide(plan.policy, self.0, class, plan.random).and_then(|retry| {
            plan.allows(retry.delay)?;
            // Last, so that only a retry that happens spends a token.
            plan.budget
                .is_none_or(RetryBudget::spend)
                .then_some(retry)
                .ok_or(StopReason::BudgetEmpty)
        });
        let Retry { delay, counts } = retry.map_err(|reason| self.stop(plan, reason, error))?;
        self.0 = counts;
        plan.reporter.retrying(plan.policy, counts, delay, error);
        Ok(Wait(delay))
    }

    /// Ends the call. Once a wait has begun, call it on a copy from before [`failed`](Self::failed):
    /// the retry that was counted there never ran.
    #[cold]
    pub fn stop(
        self,
        plan: &Plan<'_, impl Reporter>,
        reason: StopReason,
        error: Text<'_>,
    ) -> StopReason {
        plan.reporter.gave_up(plan.policy, self.0, reason, error);
        reason
    }

    /// Whether a failure of the coming attempt could be retried, so that it needs spare arguments.
    #[inline]
    pub fn may_retry(self, policy: &RetryPolicy) -> bool {
        policy.has_throttle_lane() || !policy.is_used_up_by(self.0)
    }

    /// What the option `context` binds.
    #[inline]
    pub fn context(
        self,
        function_name: &'static str,
        policy: &RetryPolicy,
        previous_error: Option<String>,
    ) -> RetryContext {
        RetryContext {
            function_name,
            retry_count: self.0.retries,
            max_retry_count: policy.max_retry_count,
            previous_error,
        }
    }

    /// What the option `on_retry` is given.
    pub fn event<E>(self, error: Option<&E>, Wait(delay): Wait) -> RetryEvent<'_, E> {
        RetryEvent { error, delay, retry_count: self.0.total() }
    }
}
