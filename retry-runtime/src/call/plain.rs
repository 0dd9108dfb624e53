//! The call of an attribute without a time limit or a guard. It is 15 bytes, and a success costs it
//! a few instructions.

use super::declared::Declared;
use super::driver::{Driver, Step};
use super::event::StopEvent;
use super::failure::{Classifier, Describer, Failure, Outcome};
use super::plain_attempt::{Inner, leave, pop};
use super::tally::Tally;
use super::verdict::{Ending, Verdict};
use crate::guard::{Guards, Permits};
use crate::policy::RetryPolicy;
use crate::report::Report;
use crate::report::site::{Place, Site};
use crate::report::text::Text;
use crate::scope::{held_back, stack};
use crate::time::stopwatch::Stopwatch;
use crate::time::wait::Wait;
use std::time::Duration;

pub struct Plain {
    tally: Tally,
    stopwatch: Stopwatch,
}

/// A plain call's settings. Generated code makes a plan anew for each use, so that it takes no room
/// in a waiting call.
#[derive(Clone, Copy)]
pub struct Plan<'a> {
    declared: &'static Declared,
    policy: &'a RetryPolicy,
    /// Names the type of a method, which a constant cannot.
    owner: Option<fn() -> &'static str>,
}

impl From<&'static Declared> for Plan<'_> {
    #[inline]
    fn from(declared: &'static Declared) -> Self {
        declared.plan()
    }
}

impl Declared {
    #[inline]
    pub fn plan(&'static self) -> Plan<'static> {
        Plan { declared: self, policy: &self.policy, owner: None }
    }
}

impl Plan<'_> {
    #[inline]
    pub fn policy(self, policy: &RetryPolicy) -> Plan<'_> {
        Plan { policy, ..self }
    }

    #[inline]
    pub fn method_of<T: ?Sized>(self) -> Self {
        Self { owner: Some(std::any::type_name::<T>), ..self }
    }
}

impl Plain {
    pub const NEW: Self = Self { tally: Tally::ZERO, stopwatch: Stopwatch::STOPPED };

    /// A call that knows how long it has run.
    #[inline]
    pub fn timed(declared: &Declared) -> Self {
        Self { tally: Tally::ZERO, stopwatch: Stopwatch::start(declared.is_blocking) }
    }

    /// Reads the clock only for a policy with a time limit.
    #[inline]
    pub fn under(declared: &Declared, policy: &RetryPolicy) -> Self {
        if policy.max_elapsed.is_some() { Self::timed(declared) } else { Self::NEW }
    }

    /// Whether a failure of the coming attempt could be retried, so that it needs spare arguments.
    #[inline]
    pub fn may_retry(&self, policy: &RetryPolicy) -> bool {
        self.tally.may_retry(policy)
    }

    #[inline]
    pub fn succeeded<'a>(&mut self, plan: impl Into<Plan<'a>>, inner: Inner) {
        if self.tally.has_retried() || !stack::is_empty() {
            let Plan { declared, policy, owner } = plan.into();
            self.recovered(declared, policy, owner, Some(inner));
        }
    }

    /// It takes a plan's parts, so that a call that succeeds at once need not put a plan in memory.
    #[cold]
    #[inline(never)]
    fn recovered(
        &mut self,
        declared: &'static Declared,
        policy: &RetryPolicy,
        owner: Option<fn() -> &'static str>,
        inner: Option<Inner>,
    ) {
        let inner = inner.unwrap_or_else(Inner::popped);
        held_back::tell(None);
        let plan = Plan { declared, policy, owner };
        self.driver(plan, &mut Permits::default()).recovered(inner.heard().retries);
    }

    /// Takes what a failed attempt has heard from inner calls.
    pub fn hear<E, V>(failure: &mut Failure<E, V>, inner: Inner) {
        failure.verdict.heard = inner.heard();
    }

    /// Takes a failure to its next step.
    #[cold]
    pub fn next<'a, E, V>(
        &mut self,
        plan: impl Into<Plan<'a>>,
        failure: &mut Failure<E, V>,
    ) -> Step {
        let (verdict, error) = failure.parts();
        self.driver(plan.into(), &mut Permits::default()).next(verdict, error)
    }

    /// The wait of `Step::Wait`.
    pub fn wait<E, V>(&mut self, failure: &Failure<E, V>) -> Wait {
        self.begin_wait(&failure.verdict)
    }

    fn begin_wait(&mut self, verdict: &Verdict) -> Wait {
        let wait = Wait(verdict.retry.delay);
        self.stopwatch.before(&wait);
        wait
    }

    /// For `map_err`.
    pub fn stop_event<E, V>(&self, failure: &Failure<E, V>) -> StopEvent {
        failure.verdict.stop_event(self.tally, self.stopwatch.elapsed())
    }

    /// `succeeded`, or all the steps of `next`, for code without an option that looks at a failure.
    /// That takes a fifth less time to compile. It gives the caller's result, or else the wait.
    ///
    /// In an enum the two would share their bytes, and a success would pay to repack its result.
    #[inline(always)]
    #[expect(clippy::inline_always, reason = "as a call it would be most of a success's cost")]
    pub fn settle<'a, R: Outcome>(
        &mut self,
        plan: impl Into<Plan<'a>>,
        classifier: Classifier<R::Error>,
        describer: Describer<R::Error>,
        outcome: R,
    ) -> (Option<R>, Wait) {
        let Plan { declared, policy, owner } = plan.into();
        let result = match outcome.into_result() {
            #[cfg(feature = "test-util")]
            Ok(_) if self.loses_reply() => {
                let heard = leave(declared).heard();
                let mut verdict = Verdict { heard, ..Verdict::new(Ending::Fault) };
                let (plan, permits) = (Plan { declared, policy, owner }, &mut Permits::default());
                self.driver(plan, permits).run_to(Step::Wait, &mut verdict, Text::FAULT);
                return (None, self.begin_wait(&verdict));
            }
            Ok(value) => {
                if pop(declared.family_key()) || self.tally.has_retried() {
                    self.recovered(declared, policy, owner, None);
                }
                Ok(value)
            }
            Err(error) => {
                // The frame comes off first, because the classifier is the user's code and may panic.
                let inner = leave(declared);
                let (class, text) = (classifier(&error), describer(&error));
                if let Some(wait) = self.failed(declared, policy, owner, inner, class, text) {
                    return (None, wait);
                }
                Err(error)
            }
        };
        (Some(R::from_result(result)), Wait(Duration::ZERO))
    }

    #[cold]
    #[inline(never)]
    fn failed(
        &mut self,
        declared: &'static Declared,
        policy: &RetryPolicy,
        owner: Option<fn() -> &'static str>,
        inner: Inner,
        class: Option<crate::ErrorClass>,
        error: Text<'_>,
    ) -> Option<Wait> {
        let (plan, heard) = (Plan { declared, policy, owner }, inner.heard());
        let mut verdict = Verdict { heard, class, ..Verdict::new(Ending::Failed) };
        let step =
            self.driver(plan, &mut Permits::default()).run_to(Step::Wait, &mut verdict, error);
        (step == Step::Wait).then(|| self.begin_wait(&verdict))
    }

    pub(super) fn driver<'a>(&'a mut self, plan: Plan<'a>, permits: &'a mut Permits) -> Driver<'a> {
        let Plan { declared, policy, owner } = plan;
        let site =
            Site { place: owner.map_or(declared.site.place, Place::Method), ..declared.site };
        Driver {
            policy,
            report: Report { site, name: None, profile: None, previous_error: None },
            families: [declared.family_key(), None],
            guards: Guards::NONE,
            permits,
            elapsed: self.stopwatch.elapsed(),
            deadline: Duration::MAX,
            tally: &mut self.tally,
        }
    }
}
