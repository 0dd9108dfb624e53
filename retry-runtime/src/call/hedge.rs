//! The option `hedge`: two attempts at once, in the caller's own task.

use super::attempt::{Cut, Running, Work};
use super::failure::Failure;
use super::guarded::Guarded;
use crate::class::ErrorClass;
use crate::guard::Guards;
use crate::guard::budget::RetryBudget;
use crate::policy::decision::{Counts, Retry};
use crate::time::platform::Instant;
use crate::time::wait::Alarm;
use pin_project_lite::pin_project;
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

pin_project! {
    /// One of the two attempts. It keeps its permits and its frame until it has ended.
    struct Racer<F> {
        #[pin]
        work: Work<F>,
        running: Running,
    }
}

impl<F: Future> Racer<F> {
    /// When the attempt ends, it hands what it holds back to the call.
    fn poll(
        self: Pin<&mut Self>,
        call: &mut Guarded,
        context: &mut Context<'_>,
    ) -> Poll<Result<F::Output, Cut>> {
        let this = self.project();
        let ended = ready!(this.work.poll(this.running, context));
        mem::swap(&mut call.running, this.running);
        Poll::Ready(ended)
    }

    /// Whether the attempt has done something that must not be repeated.
    fn is_committed(self: Pin<&mut Self>) -> bool {
        self.project().running.frame(|frame| frame.heard.culprit().is_some())
    }
}

pin_project! {
    /// The attempts between two waits: a first one, and at most one hedge.
    pub struct Race<F> {
        #[pin]
        first: Option<Racer<F>>,
        // Boxed, so that a call that needs no hedge carries no room for one.
        second: Option<Pin<Box<Racer<F>>>>,
        // Whether the call has admitted an attempt that is yet to start.
        needs_body: bool,
        // How long the first attempt may run before a hedge is due. It is `None` once one was.
        delay: Option<Duration>,
        silent_since: Option<Instant>,
        #[pin]
        alarm: Alarm,
        // The strictest class among the failures so far.
        class: ErrorClass,
        // A signal that stops a hedge from starting may fire only once, and must still end the call.
        is_cancelled: bool,
    }
}

impl<F: Future> Race<F> {
    #[inline]
    pub fn new(delay: Option<Duration>) -> Self {
        Self {
            first: None,
            second: None,
            needs_body: true,
            delay,
            silent_since: None,
            alarm: Alarm::default(),
            class: ErrorClass::Transient,
            is_cancelled: false,
        }
    }

    #[inline]
    pub fn needs_body(&self) -> bool {
        self.needs_body
    }

    /// Starts the attempt that the call has admitted.
    #[inline]
    pub fn start(self: Pin<&mut Self>, call: &mut Guarded, body: F) {
        let mut this = self.project();
        *this.needs_body = false;
        let blank = call.running.blank();
        let racer =
            Racer { work: Work::new(body), running: mem::replace(&mut call.running, blank) };
        if this.first.is_none() {
            this.first.set(Some(racer));
        } else {
            *this.second = Some(Box::pin(racer));
        }
    }

    /// The next attempt to end, or `None` when a hedge is due.
    #[inline]
    pub fn next<'a>(self: Pin<&'a mut Self>, call: &'a mut Guarded) -> Next<'a, F> {
        Next { race: self, call }
    }

    /// Admits the hedge that is due, if it may run.
    pub fn hedge(self: Pin<&mut Self>, call: &mut Guarded, is_cancelled: bool, guards: Guards<'_>) {
        let this = self.project();
        let is_repeatable = this.first.as_pin_mut().is_some_and(|first| !first.is_committed());
        *this.is_cancelled = is_cancelled;
        *this.needs_body = is_repeatable && !is_cancelled && admit_hedge(call, guards);
    }

    /// Whether this failure ends the race. A server's hint is kept, whichever attempt got it.
    pub fn is_decided<E, V>(
        self: Pin<&mut Self>,
        call: &mut Guarded,
        guards: Guards<'_>,
        failure: &mut Failure<E, V>,
    ) -> bool {
        use ErrorClass::{Overloaded, Permanent, RetryAfter, Throttled, Transient};
        let (this, (verdict, error)) = (self.project(), failure.parts());
        // The first attempt may be the cause of the hedge's permanent error, as of a 409.
        let waits_for_first = this.first.is_some();
        *this.class = match (*this.class, verdict.class()) {
            (earlier, Permanent) if waits_for_first => earlier,
            (RetryAfter(earlier), RetryAfter(later)) => RetryAfter(earlier.max(later)),
            (earlier, Transient | Overloaded) | (earlier @ RetryAfter(_), Throttled) => earlier,
            (_, later) => later,
        };
        let is_alone = this.first.is_none() && this.second.is_none();
        let must_stop = verdict.forced_stop().is_some() || verdict.heard.culprit().is_some();
        if is_alone || *this.class == Permanent || must_stop || verdict.is_fault() {
            (verdict.class, verdict.is_cancelled) =
                (Some(*this.class), this.is_cancelled.then_some(true));
            return true;
        }
        let driver = call.driver(guards);
        driver.report.outlived(driver.tally.counts(), error);
        call.keep_for_the_log(guards, error);
        false
    }
}

/// A hedge is a retry without a wait, but one that is refused does not end the call.
fn admit_hedge(call: &mut Guarded, guards: Guards<'_>) -> bool {
    let counts = call.tally.counts();
    if call.policy.is_used_up_by(counts) || call.driver(guards).check_wait(Duration::ZERO).is_err()
    {
        return false;
    }
    let Ok(permit) = guards.limiter.map_or(Ok(None), |limiter| limiter.door().now()) else {
        return false;
    };
    call.running.permits.limiter = permit;
    call.renew_limits();
    call.ask_breaker(guards);
    if call.running.refusal.is_some() || !guards.budget.is_none_or(RetryBudget::spend) {
        call.give_up_permits();
        return false;
    }
    let counts = Counts { retries: counts.retries.saturating_add(1), ..counts };
    let mut driver = call.driver(guards);
    driver.recount(|tally| tally.count(&Retry { counts, ..Retry::default() }));
    driver.report.hedging(counts);
    true
}

pub struct Next<'a, F> {
    race: Pin<&'a mut Race<F>>,
    call: &'a mut Guarded,
}

impl<F: Future> Future for Next<'_, F> {
    type Output = Option<Result<F::Output, Cut>>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { race, call } = self.get_mut();
        let mut race = race.as_mut().project();
        if let Some(first) = race.first.as_mut().as_pin_mut()
            && let Poll::Ready(ended) = first.poll(call, context)
        {
            race.first.set(None);
            return Poll::Ready(Some(ended));
        }
        // Once one attempt has done what must not be repeated, the other is dropped before it does so too.
        if race.second.is_some()
            && race.first.as_mut().as_pin_mut().is_some_and(Racer::is_committed)
        {
            *race.second = None;
        }
        if let Some(second) = race.second {
            let Poll::Ready(ended) = second.as_mut().poll(call, context) else {
                if second.as_mut().is_committed() {
                    race.first.set(None);
                }
                return Poll::Pending;
            };
            *race.second = None;
            return Poll::Ready(Some(ended));
        }
        let Some(delay) = *race.delay else { return Poll::Pending };
        let due = race.silent_since.get_or_insert_with(Instant::now).checked_add(delay);
        ready!(race.alarm.as_mut().poll(due, None, context));
        *race.delay = None;
        race.alarm.set(Alarm::default());
        Poll::Ready(None)
    }
}
