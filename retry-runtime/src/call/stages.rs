//! Takes a failure through its stages: `hear`, `propose`, `would_retry` and `count`. An option that
//! steps in calls the stage that it needs, and `next` does what is left.

use super::nest::Nesting;
use super::parts::{Part, Parts};
use super::plan::Plan;
use super::state::Call;
use super::tally::Tally;
use super::verdict::{Ending, Failed, Stage, Verdict};
use crate::class::ErrorClass;
use crate::guard::breaker::admission::Health;
use crate::guard::breaker::state::CircuitState;
use crate::guard::budget::RetryBudget;
use crate::guard::limiter::permit::Permit;
use crate::policy::decision::{Counts, decide};
use crate::policy::reason::StopReason;
use crate::policy::{RetryPolicy, delay};
use crate::report::site::Site;
use crate::report::text::Text;
use crate::time::clock::Clock;
use crate::time::timeout::TimeLimit;
use crate::time::wait::Wait;
use std::mem;
use std::time::Duration;

#[expect(
    clippy::inline_always,
    reason = "the stages of a plain failure then fold into one function"
)]
impl<P: Parts> Call<P> {
    /// `next`, compiled for a plan with nothing but a policy. Only a failure puts that in memory.
    #[cold]
    #[inline(never)]
    pub(super) fn next_plainly(
        &mut self,
        policy: &RetryPolicy,
        site: &Site<'_>,
        owner: Option<fn() -> &'static str>,
        class: Option<ErrorClass>,
        error: Text<'_>,
    ) -> Option<Wait> {
        let (plan, mut failure) = (
            Plan { owner, ..Plan::new(policy, site) },
            (Verdict::new(Ending::Failed, class), error),
        );
        self.count(&plan, &mut failure);
        self.wait_or_stop(plan, &mut failure)
    }

    /// The wait ahead of the next attempt. If there is none, the call has ended and is reported.
    #[cold]
    pub fn next(&mut self, plan: Plan<'_>, failure: &mut impl Failed) -> Option<Wait> {
        match failure.verdict().stage {
            // `on_retry` may have taken so long that the wait no longer fits.
            Stage::Counted(delay) => {
                self.stop_late(&plan, failure, self.refusal_to_wait(&plan, delay));
            }
            _ => self.count(&plan, failure),
        }
        self.wait_or_stop(plan, failure)
    }

    #[inline(always)]
    fn wait_or_stop(&mut self, plan: Plan<'_>, failure: &mut impl Failed) -> Option<Wait> {
        let Stage::Counted(delay) = failure.verdict().stage else {
            self.report_stop(&plan, failure);
            return None;
        };
        let wait = Wait(delay);
        self.clock.before(&wait);
        Some(wait)
    }

    /// Whether the next attempt follows, for a call that has kept its failure through the wait.
    #[cold]
    pub fn resume(&mut self, plan: Plan<'_>, failure: &mut impl Failed) -> Option<()> {
        if let Stage::Counted(_) = failure.verdict().stage {
            let cancelled = failure.verdict().is_cancelled.then_some(StopReason::Cancelled);
            let is_late = self.clock.elapsed() >= self.clock.deadline()
                || self.pass.permit.get().is_some_and(|permit| permit.is_denied());
            self.stop_late(&plan, failure, cancelled.or(is_late.then_some(StopReason::MaxElapsed)));
        }
        self.report_stop(&plan, failure);
        matches!(failure.verdict().stage, Stage::Counted(_)).then_some(())
    }

    /// Tells the breaker and the limiter, and takes over the retries of inner calls that gave up.
    #[inline(always)]
    pub(super) fn hear(&mut self, plan: &Plan<'_>, failure: &mut impl Failed) {
        let verdict = failure.verdict();
        let Stage::Fresh = verdict.stage else { return };
        verdict.stage = Stage::Heard;
        if let Ending::Refused(reason) = verdict.ending {
            self.recount(plan, Tally::take_back);
            self.pass.permit.get().map(mem::take).inspect(Permit::give_back);
            if let Some(breaker) = plan.breaker.filter(|_| reason == StopReason::CircuitOpen) {
                breaker.refused(failure.text());
            }
            return;
        }
        self.tally.ran(verdict.ending == Ending::Poll);
        if let charged @ 1.. = self.pass.nest.charged() {
            let before = self.retries();
            self.tally.absorb(charged, plan.policy.max_retry_count);
            self.pass.nest.settle(before, self.retries());
        }
        if self.pass.admission.get().is_some() || self.pass.permit.get().is_some() {
            self.tell_guards(plan, failure);
        }
    }

    fn tell_guards(&mut self, plan: &Plan<'_>, failure: &mut impl Failed) {
        let verdict = failure.verdict();
        let mut permit = self.pass.permit.get().map(mem::take).unwrap_or_default();
        let longest_hint =
            plan.policy.longest_hint().or(plan.policy.max_elapsed).unwrap_or_default();
        let is_hasty = self.pass.limit.is_hasty() || permit.was_held_back();
        let mut health = verdict.health(longest_hint, is_hasty);
        match (plan.limiter, verdict.throttle(), health) {
            (Some(limiter), Some(hint), _) => {
                limiter.throttled(&permit, hint.min(longest_hint));
                health = Health::Unknown;
            }
            (Some(limiter), None, Health::Good) => limiter.succeeded(&mut permit),
            _ => {}
        }
        if let (Some(admission), Some(breaker)) = (self.pass.admission.get(), plan.breaker) {
            breaker.ended(admission, health, Some(failure.text()));
        }
    }

    /// Asks the policy. After `progress` the failure is judged as the first.
    #[inline(always)]
    pub(super) fn propose(&mut self, plan: &Plan<'_>, failure: &mut impl Failed) {
        self.hear(plan, failure);
        let verdict = failure.verdict();
        let Stage::Heard = verdict.stage else { return };
        let counts = if verdict.has_progressed { Counts::default() } else { self.tally.counts() };
        let decision = match verdict.forced_stop() {
            Some(reason) => Err(reason),
            None => decide(plan.policy, counts, verdict.class(), delay::random),
        };
        verdict.stage = decision.map_or_else(Stage::Stopping, Stage::Proposed);
    }

    /// Whether the policy and every limit allow a retry. This spends nothing. `cancel` is looked at
    /// only then, so that a last failure keeps its own reason.
    pub fn would_retry(&mut self, plan: Plan<'_>, failure: &mut impl Failed) -> bool {
        self.allows_retry(&plan, failure)
    }

    #[inline(always)]
    fn allows_retry(&mut self, plan: &Plan<'_>, failure: &mut impl Failed) -> bool {
        self.propose(plan, failure);
        let verdict = failure.verdict();
        let Stage::Proposed(retry) = verdict.stage else { return false };
        let is_empty = verdict.spends_a_token(plan.limiter.is_some())
            && plan.budget.is_some_and(|budget| budget.available() == 0);
        let refusal = (self.refusal_to_wait(plan, retry.delay))
            .or(is_empty.then_some(StopReason::BudgetEmpty))
            .or(verdict.is_cancelled.then_some(StopReason::Cancelled));
        if let Some(reason) = refusal {
            verdict.stage = Stage::Stopping(reason);
        }
        refusal.is_none()
    }

    /// Spends a token on the retry, counts it and reports it.
    #[inline(always)]
    pub(super) fn count(&mut self, plan: &Plan<'_>, failure: &mut impl Failed) {
        self.allows_retry(plan, failure);
        let verdict = failure.verdict();
        let Stage::Proposed(retry) = verdict.stage else { return };
        // Another call may have taken the last token since the check.
        if verdict.spends_a_token(plan.limiter.is_some())
            && !plan.budget.is_none_or(RetryBudget::spend)
        {
            verdict.stage = Stage::Stopping(StopReason::BudgetEmpty);
            return;
        }
        verdict.stage = Stage::Counted(retry.delay);
        self.recount(plan, |tally| tally.count(retry.counts, retry.is_throttle));
        plan.site().retrying(plan.policy, retry.counts, retry.delay, failure.text());
    }

    /// A wait may begin if it would end within the time limits, and the breaker is not open.
    #[inline(always)]
    pub(super) fn refusal_to_wait(&self, plan: &Plan<'_>, delay: Duration) -> Option<StopReason> {
        if delay >= self.clock.time_left(plan.policy.max_elapsed) {
            return Some(StopReason::MaxElapsed);
        }
        let is_open = plan.breaker.is_some_and(|breaker| breaker.state() == CircuitState::Open);
        is_open.then_some(StopReason::CircuitOpen)
    }

    pub(super) fn stop_late(
        &mut self,
        plan: &Plan<'_>,
        failure: &mut impl Failed,
        reason: Option<StopReason>,
    ) {
        if let Some(reason) = reason {
            self.recount(plan, Tally::take_back);
            failure.verdict().stage = Stage::Stopping(reason);
        }
    }

    #[inline(always)]
    fn report_stop(&mut self, plan: &Plan<'_>, failure: &mut impl Failed) {
        let verdict = failure.verdict();
        let Stage::Stopping(reason) = verdict.stage else { return };
        verdict.stage = Stage::Stopped(reason);
        // A fallback may need the same limiter.
        self.release();
        if let Some(profile) = plan.profile {
            profile.report_call(Some(reason), || self.clock.elapsed());
        }
        // The breaker has reported why it sheds calls.
        let is_shed = reason == StopReason::CircuitOpen && !self.tally.has_failed();
        plan.site().quiet_if(is_shed).gave_up(
            plan.policy,
            self.tally.counts(),
            reason,
            failure.text(),
        );
    }
}
