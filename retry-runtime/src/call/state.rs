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
//! `stages` has all that follows a failure.

use super::attempt::{Attempt, Cut, Pass, Work};
use super::failure::{Classifier, Describer, Outcome};
use super::nest::{Nest, Nesting};
use super::parts::{Part, Parts, Using};
use super::plan::Plan;
use super::tally::Tally;
use crate::guard::budget::RetryBudget;
use crate::guard::limiter::permit::Permit;
use crate::policy::RetryPolicy;
use crate::policy::decision::Counts;
use crate::profile::RetryProfile;
use crate::report::site::Site;
use crate::time::clock::Clock;
use crate::time::timeout::TimeLimit;
use crate::time::wait::Wait;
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
    pub(super) fn retries(&self) -> u32 {
        self.tally.counts().retries
    }

    /// Changes the count, here and in the outer calls of the same declaration.
    #[inline]
    pub(super) fn recount(&mut self, plan: &Plan<'_>, change: impl FnOnce(&mut Tally)) {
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
        if self.is_refused() || !plan.budget.is_none_or(RetryBudget::spend) {
            self.release();
            self.recount(&plan, Tally::take_back);
            return false;
        }
        plan.site().hedging(self.tally.counts());
        true
    }

    /// Whether `begin` has refused the attempt.
    pub(crate) fn is_refused(&mut self) -> bool {
        self.pass.refusal().is_some()
    }

    /// Gives up what an attempt holds, as if it had been dropped.
    pub(crate) fn release(&mut self) {
        self.pass = Pass::default();
    }
}
