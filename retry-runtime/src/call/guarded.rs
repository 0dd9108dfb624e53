//! The call of an attribute with a time limit, a guard or a profile, and of `Retries`.
//!
//! It is set up once, and then goes round these methods:
//!
//! | method | does |
//! |---|---|
//! | `admit` | asks the limiter, the deadline and the breaker whether an attempt may run |
//! | `attempt`, `run` | runs it |
//! | `succeeded` | ends the call |
//! | `next` | takes a failure through the driver's steps |
//! | `wait` | waits for the next attempt |

use super::attempt::{Attempt, Cut, Refusal, Running, Work, within};
use super::declared::Declared;
use super::driver::{Driver, Step};
use super::event::StopEvent;
use super::failure::Failure;
use super::tally::Tally;
use super::trial::Trial;
use crate::guard::limiter::{self, Limiter, Patience, TooLate};
use crate::guard::{Guards, Permits};
use crate::policy::RetryPolicy;
use crate::profile::RetryProfile;
use crate::profile::settings::Settings;
use crate::report::Report;
use crate::report::site::{Place, Site};
use crate::report::text::Text;
use crate::scope::frame::Key;
use crate::scope::held_back::{self, HeldBack};
use crate::scope::outer::{self, Awaited};
use crate::scope::{Scope, stack};
use crate::time::clock::Clock;
use crate::time::limits::{IntoDeadline, TimedOut, Timing};
use crate::time::platform::Instant;
use crate::time::wait::Wait;
use std::borrow::Cow;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

pub struct Guarded {
    pub(super) site: Cow<'static, Site>,
    pub(super) name: Option<Box<str>>,
    pub(super) policy: Cow<'static, RetryPolicy>,
    /// Set if it was given a time limit, even an endless one. Only then can it make a timeout's error.
    pub(super) timing: Option<Timing>,
    is_blocking: bool,

    pub(super) tally: Tally,
    /// For the log, if the next attempt is cut or refused.
    previous_error: Option<Box<[String]>>,
    pub(super) clock: Clock,
    awaited: Option<Awaited>,
    pub(super) running: Running,
}

/// The settings. Each replaces what an earlier one has set, so a profile comes first.
impl Guarded {
    #[inline]
    pub fn new(declared: &'static Declared) -> Self {
        Self {
            site: Cow::Borrowed(&declared.site),
            name: None,
            policy: Cow::Borrowed(&declared.policy),
            timing: None,
            is_blocking: declared.is_blocking,
            tally: Tally::ZERO,
            previous_error: None,
            clock: Clock::default(),
            awaited: None,
            running: Running { families: [declared.family_key(), None], ..Running::default() },
        }
    }

    #[inline]
    pub fn profile(&mut self, profile: &RetryProfile) -> &mut Self {
        self.running.families[1] = Some(profile.family());
        profile.read(|&Settings { ref policy, timeout, deadline, .. }| {
            self.timing = Some(Timing { timeout, is_of_family: true, deadline, is_point: false });
            self.policy = Cow::Owned(*policy);
        });
        self
    }

    #[inline]
    pub fn policy(&mut self, policy: &RetryPolicy) -> &mut Self {
        self.policy = Cow::Owned(*policy);
        self
    }

    /// For an option that changes the policy of a profile.
    #[inline]
    pub fn change_policy(&mut self, change: impl FnOnce(RetryPolicy) -> RetryPolicy) -> &mut Self {
        self.policy(&change(*self.policy))
    }

    #[inline]
    pub fn timeout(&mut self, timeout: Option<Duration>, is_of_family: bool) -> &mut Self {
        if let Some(timeout) = timeout {
            self.timing = Some(Timing { timeout, is_of_family, ..self.timing() });
        }
        self
    }

    #[inline]
    pub fn deadline<D: IntoDeadline>(&mut self, deadline: D) -> &mut Self {
        if let Some(deadline) = deadline.after(self.clock.start()) {
            self.timing = Some(Timing { deadline, is_point: D::IS_POINT, ..self.timing() });
        }
        self
    }

    #[inline]
    pub(super) fn timing(&self) -> Timing {
        self.timing.unwrap_or(Timing::NONE)
    }

    /// Names the type of a method, which a constant cannot.
    #[inline]
    pub fn method_of<T: ?Sized>(&mut self) -> &mut Self {
        self.site.to_mut().place = Place::Method(std::any::type_name::<T>);
        self
    }

    /// Starts the clock, for a call that is to know how long it has run.
    #[inline]
    pub fn timed(&mut self) -> &mut Self {
        if self.is_blocking {
            self.clock.start_real();
        } else {
            self.clock.start();
        }
        self
    }

    /// The same settings, count and time, without the attempt that has begun.
    pub(super) fn fork(&self) -> Self {
        let (site, name, policy) = (self.site.clone(), self.name.clone(), self.policy.clone());
        let (previous_error, running) = (self.previous_error.clone(), self.running.blank());
        Self { site, name, policy, previous_error, awaited: None, running, ..*self }
    }

    /// The option `name` is evaluated only once there is something to report.
    pub fn needs_name(&self) -> bool {
        self.name.is_none()
    }

    pub fn name(&mut self, name: &str) {
        self.name = Some(name.into());
    }
}

#[expect(
    clippy::inline_always,
    reason = "the code for the guards that a call lacks then falls away"
)]
impl Guarded {
    /// Whether a failure of the coming attempt could be retried, so that it needs spare arguments.
    #[inline]
    pub fn may_retry(&self) -> bool {
        self.tally.may_retry(&self.policy)
    }

    /// Ends the setup. The first attempt starts with the call, which saves reading the clock twice.
    #[inline(always)]
    pub fn start(&mut self, guards: Guards<'_>) {
        if let Some(timing) = self.timing {
            self.running.limit(timing, self.clock.start(), timing.deadline);
        } else if self.policy.max_elapsed.is_some() {
            self.timed();
        }
        if !stack::is_empty() {
            self.start_inside(guards.limiter);
        }
    }

    #[inline(never)]
    fn start_inside(&mut self, limiter: Option<&Limiter>) {
        self.awaited = Awaited::begin(self.running.families, limiter.map(Key::of));
    }

    /// Sets the limits of an attempt that starts now, and not with the call.
    pub(super) fn renew_limits(&mut self) {
        if let Some(timing) = self.timing {
            self.running.limit(timing, Instant::now(), self.time_to_deadline());
        }
    }

    /// Admits or refuses the next attempt. If it has to wait in line first, this gives that wait, and
    /// is then to be called again. An attempt that is refused fails without running.
    #[inline(always)]
    pub fn admit(&mut self, guards: Guards<'_>) -> Option<Waiting<'_>> {
        if self.needs_turn(guards) {
            return self.wait_in_line(guards);
        }
        self.ask_breaker(guards);
        None
    }

    #[inline(always)]
    pub(super) fn needs_turn(&mut self, guards: Guards<'_>) -> bool {
        self.running.limiter = guards.limiter.map(Key::of);
        guards.limiter.is_some_and(|limiter| !limiter.is_idle())
            && self.running.permits.limiter.is_none()
            && self.running.refusal.is_none()
    }

    pub(super) fn tell_outer_calls(&self, guards: Guards<'_>) -> Option<Awaited> {
        Awaited::begin(self.running.families, guards.limiter.map(Key::of))
    }

    /// The last step of an admission.
    #[inline(always)]
    pub(super) fn ask_breaker(&mut self, guards: Guards<'_>) {
        let running = &mut self.running;
        if let (Some(breaker), None) = (guards.breaker, running.refusal)
            && !breaker.admit(&mut running.permits.breaker, || *self.site)
        {
            running.refusal = Some(Refusal::Open);
        }
        running.has_waited = false;
        if running.slot.is_some() {
            running.renew_frame();
        }
    }

    pub(super) fn give_up_permits(&mut self) {
        (self.running.permits, self.running.refusal) = (Permits::default(), None);
    }

    pub(super) fn time_to_deadline(&self) -> Duration {
        match self.timing().deadline {
            Duration::MAX => Duration::MAX,
            length => length.saturating_sub(self.clock.elapsed()),
        }
    }

    #[inline]
    pub fn attempt<F: Future>(&mut self, body: F) -> Attempt<'_, F> {
        Attempt { work: Work::new(body), running: &mut self.running }
    }

    /// An attempt of blocking code.
    #[inline]
    pub fn run<R>(&mut self, body: impl FnOnce() -> R) -> Result<R, Cut> {
        self.running.has_waited = true;
        self.running.run(body)
    }

    /// Whether a test throws the success of the last attempt away.
    #[inline(always)]
    pub fn loses_reply(&self) -> bool {
        self.running.trial.loses_reply()
    }

    /// Tells the guards, and reports a recovery if there were retries.
    #[inline(always)]
    pub fn succeeded(&mut self, guards: Guards<'_>) {
        self.running.trial = Trial::NONE;
        let is_alone = self.awaited.is_none() && self.running.slot.is_none();
        let is_first = !self.tally.has_retried() && self.name.is_none();
        if !(is_alone && is_first && self.running.permits.are_ordinary() && guards.are_at_rest()) {
            self.tell_success(guards);
        }
        if let Some(profile) = guards.profile {
            profile.call_ended(None, || self.clock.elapsed());
        }
    }

    #[inline(never)]
    fn tell_success(&mut self, guards: Guards<'_>) {
        let (heard, has_retried) =
            (self.running.frame(|frame| frame.heard), self.tally.has_retried());
        let was_instant = !self.running.has_waited && !has_retried;
        guards.succeeded(&mut self.running.permits, &heard, was_instant, || self.clock.elapsed());
        if has_retried || heard.retries != [0; 2] {
            self.driver(guards).recovered(heard.retries);
        }
        (self.name, self.previous_error, self.awaited) = (None, None, None);
        self.running = self.running.blank();
    }

    /// Follows `succeeded`, which has left the call nothing to free. To drop it would cost as much as
    /// all the rest of a success.
    #[inline(always)]
    pub fn ended(self) {
        std::mem::forget(self);
    }

    /// Takes a failure to its next step.
    #[cold]
    pub fn next<E, V>(&mut self, guards: Guards<'_>, failure: &mut Failure<E, V>) -> Step {
        let (verdict, error) = failure.parts();
        if verdict.step.is_none() {
            let heeded = std::mem::replace(&mut verdict.heard, self.running.end());
            verdict.heard.add_culprits(&heeded);
        } else if verdict.step == Some(Step::Wait) && !verdict.is_fault() {
            self.running.frame(|frame| verdict.heard.add_culprits(&frame.heard));
            verdict.is_too_late = self.running.refusal.take().is_some();
        }
        let step = self.driver(guards).next(verdict, error);
        if step == Step::Stop {
            // A fallback is no part of the call.
            self.awaited = None;
        } else if step == Step::Wait {
            self.keep_for_the_log(guards, error);
        }
        step
    }

    /// Keeps the text of a failure after which the call goes on, if a later attempt can be cut or refused.
    pub(super) fn keep_for_the_log(&mut self, guards: Guards<'_>, error: Text<'_>) {
        if cfg!(feature = "tracing") && (self.timing.is_some() || guards.breaker.is_some()) {
            self.previous_error = Some(error.messages().into());
        }
    }

    #[cold]
    pub(super) fn driver<'a>(&'a mut self, guards: Guards<'a>) -> Driver<'a> {
        let (profile, deadline) =
            (guards.profile.map(|profile| &*profile.text), self.timing().deadline);
        let (name, previous_error) = (self.name.as_deref(), self.previous_error.as_deref());
        Driver {
            policy: &self.policy,
            report: Report { site: *self.site, name, profile, previous_error },
            families: self.running.families,
            guards,
            permits: &mut self.running.permits,
            tally: &mut self.tally,
            elapsed: self.clock.elapsed(),
            deadline,
        }
    }

    /// For `map_err`.
    pub fn stop_event<E, V>(&self, failure: &Failure<E, V>) -> StopEvent {
        failure.verdict.stop_event(self.tally, self.clock.elapsed())
    }

    /// Runs an async `on_retry`, but not past the deadline.
    pub fn until_deadline<F: Future>(
        &self,
        hook: F,
    ) -> impl Future<Output = Option<F::Output>> + use<F> {
        let end = Instant::now().checked_add(self.time_to_deadline());
        within(end, self.running.families, Scope::EMPTY.until(end).attach(hook))
    }

    /// The wait of `Step::Wait` in blocking code.
    pub fn blocking_wait<E, V>(&mut self, failure: &Failure<E, V>) -> Wait {
        let wait = Wait(failure.verdict.retry.delay);
        self.clock.before(&wait);
        wait
    }

    /// The wait of `Step::Wait`, and then that for the limiter.
    pub fn wait<E, V>(&mut self, guards: Guards<'_>, failure: &mut Failure<E, V>) -> Waiting<'_> {
        let (delay, left) = (failure.verdict.retry.delay, self.driver(guards).time_left());
        // A response need not hold its connection through a wait that is sure to end in an attempt.
        let is_sure = left == Duration::MAX && failure.verdict.is_cancelled.is_none();
        if is_sure && !self.running.is_shared() {
            failure.drop_cause();
        }
        let wait = self.blocking_wait(failure);
        // A fault has no error to give up with, so it leaves the line to the next `admit`.
        let limiter = guards.limiter.filter(|_| !failure.is_fault());
        self.waiting(Some(wait), limiter, left.saturating_sub(delay))
    }

    /// An open breaker fails a call at once, and not after a wait.
    #[cold]
    pub(super) fn wait_in_line(&mut self, guards: Guards<'_>) -> Option<Waiting<'_>> {
        if guards.is_open() {
            self.running.refusal = Some(Refusal::Open);
            self.ask_breaker(guards);
            return None;
        }
        let left = self.time_to_begin(guards);
        Some(self.waiting(None, guards.limiter, left))
    }

    /// How long the next attempt may wait to begin. Only a call that can make the error of a timeout may
    /// give up then, and `max_elapsed` holds no first attempt back.
    pub(super) fn time_to_begin(&mut self, guards: Guards<'_>) -> Duration {
        match (self.timing.is_some(), self.tally.has_retried()) {
            (false, _) => Duration::MAX,
            (true, false) => self.time_to_deadline().min(outer::time_left()),
            (true, true) => self.driver(guards).time_left(),
        }
    }

    /// `left` is the time that the call has left after `wait`.
    fn waiting(
        &mut self,
        wait: Option<Wait>,
        limiter: Option<&Limiter>,
        left: Duration,
    ) -> Waiting<'_> {
        let Timing { timeout, deadline, .. } = self.timing();
        // The limit may also be `max_elapsed`, or come from the calls around this one.
        let delay = wait.as_ref().map_or(Duration::ZERO, Wait::duration);
        let limit = deadline.min(self.clock.elapsed().saturating_add(delay).saturating_add(left));
        let (patience, door) = (
            Patience::new(left, timeout, limit, !self.tally.has_retried()),
            limiter.map(Limiter::door),
        );
        let key = limiter.map(Key::of);
        let work = async move {
            if let Some(wait) = wait {
                wait.await;
            }
            let Some(door) = door else { return Ok(None) };
            if left < Duration::MAX {
                return door.wait(patience).await;
            }
            // This wait has no end, so a host's timeout may find the call in it.
            held_back::tell(key.map(|key| HeldBack::by(key, Duration::ZERO)));
            let admitted = door.wait(patience).await;
            held_back::tell(None);
            admitted
        };
        let error = TimedOut::unsent(limit);
        Waiting { work: Box::pin(within(None, self.running.families, work)), error, call: self }
    }
}

type Admitted = Result<Option<Box<limiter::Permit>>, TooLate>;

/// A guarded call's wait, which leaves the limiter's answer in the call.
pub struct Waiting<'a> {
    /// Boxed, so that a call that never waits carries no room for it.
    work: Pin<Box<dyn Future<Output = Option<Admitted>> + Send + Sync>>,
    /// For an attempt whose turn would come too late.
    error: TimedOut,
    call: &'a mut Guarded,
}

impl Future for Waiting<'_> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        match ready!(self.work.as_mut().poll(context)) {
            Some(Ok(permit)) => self.call.running.permits.limiter = permit,
            _ => self.call.running.refusal = Some(Refusal::Late(self.error)),
        }
        self.call.renew_limits();
        Poll::Ready(())
    }
}
