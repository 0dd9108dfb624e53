//! The one step: all that happens between the end of an attempt and the wait that follows.
//!
//! Generated code, [`Retries`](crate::Retries) and `retry-host` all drive it. It waits for
//! nothing, and its driver tells it the time. A circuit breaker keeps a clock of its own.

#![allow(
    missing_docs,
    clippy::missing_errors_doc,
    clippy::must_use_candidate,
    clippy::return_self_not_must_use,
    reason = "only `__private` exports this"
)]

use super::attempt::Attempt;
use super::context::RetryContext;
use super::decision::{Counts, Retry, decide};
use super::event::{RetryEvent, StopEvent};
use super::reason::StopReason;
use crate::breaker::CircuitBreaker;
use crate::breaker::machine::Ticket;
use crate::breaker::state::CircuitState;
use crate::budget::RetryBudget;
use crate::class::ErrorClass;
use crate::policy::{RetryPolicy, delay};
use crate::report::Reporter;
use crate::report::level::LogLevel;
use crate::report::site::Site;
use crate::report::text::Text;
use crate::wait::between::Wait;
use std::time::Duration;

/// All that the step is told about a call. It is made anew for each use, so it may borrow what an
/// attempt changes, and it takes no room in a waiting call.
#[derive(Clone, Copy)]
pub struct Plan<'a, R = Site<'a>> {
    pub reporter: R,
    pub policy: &'a RetryPolicy,
    pub budget: Option<&'a RetryBudget>,
    pub breaker: Option<&'a CircuitBreaker>,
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
            breaker: None,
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
    #[inline]
    pub fn is_overdue(&self) -> bool {
        self.deadline.is_some_and(|deadline| self.elapsed >= deadline)
    }

    /// Whether a wait may begin: it would end within the time limits, and the breaker is not open.
    pub fn allows(&self, wait: &Wait) -> Result<(), StopReason> {
        let end = self.elapsed.saturating_add(wait.0);
        let mut limits = [self.policy.max_elapsed, self.deadline].into_iter().flatten();
        if limits.any(|limit| end >= limit) {
            Err(StopReason::MaxElapsed)
        } else if self.breaker.is_some_and(|breaker| breaker.state() == CircuitState::Open) {
            Err(StopReason::CircuitOpen)
        } else {
            Ok(())
        }
    }

    /// The proposal, unless a limit refuses it. This spends nothing.
    pub fn check(&self, proposal: Proposal) -> Proposal {
        let retry = proposal?;
        self.allows(&Wait(retry.delay))?;
        if self.budget.is_some_and(|budget| budget.available() == 0) {
            return Err(StopReason::BudgetEmpty);
        }
        Ok(retry)
    }
}

impl Plan<'_> {
    /// Keeps the end of a call that has had no real failure out of the `INFO` log.
    #[inline]
    pub fn quiet_if(mut self, is_routine: bool) -> Self {
        if is_routine {
            self.reporter.level = self.reporter.level.at_most(LogLevel::Debug);
        }
        self
    }
}

/// What is to follow a failure, before the limits are checked.
pub type Proposal = Result<Retry, StopReason>;

/// The state of one call's retries.
#[derive(Clone, Copy, Debug)]
pub struct Step(pub Counts);

impl Step {
    pub const START: Self = Self(Counts { retries: 0, throttles: 0 });

    /// Asks whether an attempt may run. `ran` is the step as it was in the last attempt that ran:
    /// a retry is counted before its wait, so one that is refused here must be taken back.
    #[inline]
    pub fn begin(&mut self, ran: &mut Self, plan: &Plan<'_, impl Reporter>) -> Attempt {
        if plan.is_overdue() {
            return self.refuse(*ran, StopReason::MaxElapsed);
        }
        let ticket = plan.breaker.map_or(Ticket::VOID, CircuitBreaker::admit);
        if plan.breaker.is_some() && ticket.is_void() {
            return Attempt { ticket, ..self.refuse(*ran, StopReason::CircuitOpen) };
        }
        *ran = *self;
        Attempt { stop: None, is_shed: false, ticket }
    }

    #[inline]
    fn refuse(&mut self, ran: Self, reason: StopReason) -> Attempt {
        let is_shed = reason == StopReason::CircuitOpen && !self.has_retried();
        *self = ran;
        Attempt { stop: Some(reason), is_shed, ..Attempt::default() }
    }

    /// Asks whether a hedge may run, and if so puts it in `attempt`. A hedge is a retry without a
    /// wait, but one that is refused does not end the call.
    #[cold]
    pub fn hedge(&mut self, ran: &mut Self, attempt: &mut Attempt, plan: &Plan<'_>) -> bool {
        if plan.policy.is_used_up_by(self.0) || plan.allows(&Wait(Duration::ZERO)).is_err() {
            return false;
        }
        let mut hedged = Self(Counts { retries: self.0.retries.saturating_add(1), ..self.0 });
        let hedge = hedged.begin(&mut { *ran }, plan);
        if hedge.stop.is_some() || !plan.budget.is_none_or(RetryBudget::spend) {
            return false;
        }
        (*self, *ran, *attempt) = (hedged, hedged, hedge);
        plan.reporter.hedging(self.0);
        true
    }

    /// Reports the failure of one attempt while the other goes on.
    #[cold]
    pub fn outlived(self, plan: &Plan<'_>, error: Text<'_>) {
        plan.reporter.outlived(self.0, error);
    }

    /// Refills the budget, and reports a recovery if there were retries.
    #[inline]
    pub fn succeeded(&self, plan: &Plan<'_, impl Reporter>) {
        if let Some(budget) = plan.budget {
            budget.refill();
        }
        if self.has_retried() {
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
        self.take(plan, self.propose(plan, class, false), error)
    }

    /// The first half of [`failed`](Self::failed), so that options can change the proposal before
    /// the second half takes it. After `progress` the failure is judged as the first.
    #[cold]
    pub fn propose(
        self,
        plan: &Plan<'_, impl Reporter>,
        class: ErrorClass,
        progress: bool,
    ) -> Proposal {
        let Self(counts) = if progress { Self::START } else { self };
        decide(plan.policy, counts, class, plan.random)
    }

    /// The second half of [`failed`](Self::failed).
    #[cold]
    pub fn take(
        &mut self,
        plan: &Plan<'_, impl Reporter>,
        proposal: Proposal,
        error: Text<'_>,
    ) -> Result<Wait, StopReason> {
        let Retry { delay, counts } = match plan.check(proposal) {
            // Another call may have taken the last token since the check.
            Ok(retry) if plan.budget.is_none_or(RetryBudget::spend) => retry,
            Ok(_) => return Err(self.stop(plan, StopReason::BudgetEmpty, error)),
            Err(reason) => return Err(self.stop(plan, reason, error)),
        };
        self.0 = counts;
        plan.reporter.retrying(plan.policy, counts, delay, error);
        Ok(Wait(delay))
    }

    /// Reports that the call ends.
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

    #[inline]
    pub fn has_retried(&self) -> bool {
        self.0.retries | self.0.throttles != 0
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
        site: &'static Site<'static>,
        policy: &RetryPolicy,
        previous_error: Option<String>,
    ) -> RetryContext {
        let (retry_count, max_retry_count) = (self.0.retries, policy.max_retry_count);
        RetryContext { site, retry_count, max_retry_count, previous_error }
    }

    /// What the option `on_retry` is given.
    pub fn event<'a, E>(self, error: Option<&'a E>, wait: &Wait) -> RetryEvent<'a, E> {
        Retry { delay: wait.0, counts: self.0 }.event(error)
    }

    /// What the option `map_err` is given.
    pub fn stop_event(self, reason: StopReason, elapsed: Duration) -> StopEvent {
        StopEvent { reason, retry_count: self.0.total(), elapsed }
    }
}
