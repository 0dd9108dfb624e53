//! The call type. Generated code, [`Retries`](crate::Retries), and the layers drive it, in this order:
//!
//! | method | does |
//! |---|---|
//! | `queue` | waits for the limiter |
//! | `begin` | asks the deadline and the breaker whether an attempt may run |
//! | `attempt`, `run` | runs it |
//! | `succeeded` | ends the call |
//! | `next` | after a failure, gives the wait or ends the call |
//!
//! `next` takes a failure through its stages: `hear`, `propose`, `would_retry` and `count`. An
//! option that steps in calls the stage that it needs, and `next` does what is left.

use super::attempt::{Attempt, Cut, Pass, Work};
use super::decision::{Counts, decide};
use super::failure::{Classifier, Describer, Outcome};
use super::nest::{Nest, Nesting};
use super::parts::{Part, Parts, Using};
use super::plan::Plan;
use super::reason::StopReason;
use super::tally::Tally;
use super::verdict::{Ending, Failed, Stage, Verdict};
use crate::breaker::admission::Health;
use crate::breaker::state::CircuitState;
use crate::budget::RetryBudget;
use crate::class::ErrorClass;
use crate::limiter::permit::Permit;
use crate::policy::{RetryPolicy, delay};
use crate::profile::RetryProfile;
use crate::report::site::Site;
use crate::report::text::Text;
use crate::wait::between::Wait;
use crate::wait::clock::Clock;
use crate::wait::timeout::TimeLimit;
use std::mem;
use std::time::Duration;

/// The state of one call. It borrows nothing: each method is given the plan.
pub struct Call<P: Parts = Using> {
    pub(crate) tally: Tally,
    pub(crate) clock: P::Clock,
    pub(super) pass: Pass<P>,
}

#[cold]
#[inline(never)]
#[allow(clippy::trivially_copy_pass_by_ref, reason = "a success then need not load it")]
fn recovered(
    site: &Site<'_>,
    name: Option<&str>,
    owner: Option<fn() -> &'static str>,
    profile: Option<&RetryProfile>,
    tally: &Tally,
) {
    if tally.counts().total() > 0 {
        site.with(name, owner, profile.map(RetryProfile::name))
            .quiet_if(!tally.has_failed())
            .recovered(tally.counts());
    }
}

impl Call {
    pub const PLAIN: Self = Self {
        tally: Tally::ZERO,
        clock: (),
        pass: Pass { limit: (), admission: (), permit: (), nest: Nest::NONE },
    };
}

#[expect(clippy::inline_always, reason = "as calls these would be most of a success's cost")]
impl<P: Parts> Call<P> {
    #[inline]
    pub fn start(clock: P::Clock) -> Self {
        Self { tally: Tally::ZERO, clock, pass: Pass::default() }
    }

    #[inline]
    pub fn has_retried(&self) -> bool {
        self.tally.has_retried()
    }

    #[inline]
    fn retries(&self) -> u32 {
        self.tally.counts().retries
    }

    /// Changes the count, here and in the outer calls of the same declaration.
    #[inline]
    fn recount(&mut self, plan: &Plan<'_>, change: impl FnOnce(&mut Tally)) {
        let before = self.retries();
        change(&mut self.tally);
        P::Nest::charge(plan.keys, before, self.retries());
    }

    /// Whether a failure of the coming attempt could be retried, so that it needs spare arguments.
    #[inline]
    pub fn may_retry(&self, policy: &RetryPolicy) -> bool {
        policy.has_throttle_lane() || !policy.is_used_up_by(self.tally.counts())
    }

    /// Sets the limits of the coming attempt. If they refuse it, it fails without running.
    #[inline(always)]
    pub fn begin(&mut self, plan: Plan<'_>) {
        let is_first = !self.has_retried();
        self.pass.nest.begin(plan.keys);
        let is_denied = self.pass.permit.get().is_some_and(|permit| permit.is_denied());
        self.pass.limit.set(|| {
            if is_denied { self.clock.passed() } else { self.clock.limit(plan.timeout, is_first) }
        });
        if let (Some(admission), Some(breaker)) = (self.pass.admission.get(), plan.breaker)
            && self.pass.limit.lateness().is_none()
            && !(plan.limiter.is_some() && admission.is_refused())
        {
            breaker.admit(admission);
        }
    }

    #[inline]
    pub fn attempt<F: Future>(&mut self, body: F) -> Attempt<'_, P, F> {
        Attempt { work: Work::new(body), pass: &mut self.pass }
    }

    /// An attempt of blocking code.
    #[inline]
    pub fn run<R>(&mut self, body: impl FnOnce() -> R) -> Result<R, Cut> {
        self.pass.run(body)
    }

    /// Tells the breaker, the limiter and the budget, and reports a recovery if there were retries.
    #[inline(always)]
    pub fn succeeded(&mut self, plan: Plan<'_>) {
        if let (Some(admission), Some(breaker)) = (self.pass.admission.get(), plan.breaker) {
            breaker.succeeded(admission);
        }
        if let (Some(permit), Some(limiter)) = (self.pass.permit.get(), plan.limiter) {
            limiter.succeeded(permit);
        }
        if self.retries() | self.pass.nest.charged() != 0 {
            self.pass.nest.settle(self.retries(), 0);
        }
        if let Some(budget) = plan.budget {
            budget.refill();
        }
        if self.has_retried() {
            recovered(plan.site, plan.name, plan.owner, plan.profile, &self.tally);
        }
        if let Some(profile) = plan.profile {
            profile.report_call(None, || self.clock.elapsed());
        }
    }

    /// `succeeded` or `next` in one step, for code without an option that looks at a failure. That
    /// takes a fifth less time to compile. It gives the caller's result, or else the wait.
    ///
    /// In an enum the two would share their bytes, and a success would pay to repack its result.
    #[inline(always)]
    pub fn settle<'a, R: Outcome>(
        &mut self,
        plan: impl Into<Plan<'a>>,
        classifier: Classifier<R::Error>,
        describer: Describer<R::Error>,
        outcome: R,
    ) -> (Option<R>, Wait) {
        let result = match outcome.into_result() {
            Ok(value) => {
                self.succeeded(plan.into());
                Ok(value)
            }
            Err(error) => {
                let Plan { policy, site, owner, .. } = plan.into();
                if let Some(wait) =
                    self.next_plainly(policy, site, owner, classifier(&error), describer(&error))
                {
                    return (None, wait);
                }
                Err(error)
            }
        };
        (Some(R::from_result(result)), Wait(Duration::ZERO))
    }

    /// `next`, compiled for a plan with nothing but a policy. Only a failure puts that in memory.
    #[cold]
    #[inline(never)]
    fn next_plainly(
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
    fn refusal_to_wait(&self, plan: &Plan<'_>, delay: Duration) -> Option<StopReason> {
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

    /// Begins a hedge if it may run. A hedge is a retry without a wait, but one that is refused does
    /// not end the call.
    #[cold]
    pub(super) fn hedge(&mut self, plan: Plan<'_>) -> bool {
        let counts = self.tally.counts();
        if plan.policy.is_used_up_by(counts)
            || self.refusal_to_wait(&plan, Duration::ZERO).is_some()
        {
            return false;
        }
        if let (Some(permit), Some(limiter)) = (self.pass.permit.get(), plan.limiter) {
            let granted =
                if limiter.is_idle() { Some(Permit::default()) } else { limiter.turn().now() };
            let Some(granted) = granted else { return false };
            *permit = granted;
        }
        let counts = Counts { retries: counts.retries.saturating_add(1), ..counts };
        self.recount(&plan, |tally| tally.count(counts, false));
        self.begin(plan);
        if self.pass.refusal().is_some() || !plan.budget.is_none_or(RetryBudget::spend) {
            self.pass = Pass::default();
            self.recount(&plan, Tally::take_back);
            return false;
        }
        plan.site().hedging(self.tally.counts());
        true
    }

    /// For a driver that runs the attempt by itself.
    pub(crate) fn is_refused(&mut self) -> bool {
        self.pass.refusal().is_some()
    }

    /// Gives up what an attempt holds, as if it had been dropped.
    pub(crate) fn release(&mut self) {
        self.pass = Pass::default();
    }
}
