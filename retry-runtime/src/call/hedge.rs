//! The option `hedge`: two attempts at once, in the caller's own task.

#![allow(missing_docs, clippy::must_use_candidate, reason = "only `__private` exports this")]

use super::attempt::Attempt;
use crate::class::ErrorClass;
use crate::wait::platform::{Instant, Timer};
use crate::wait::timeout::poll_timer;
use pin_project_lite::pin_project;
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

pin_project! {
    /// The attempts between two waits: a first one, and at most one hedge.
    pub struct Race<F> {
        #[pin]
        first: Option<F>,
        // Boxed, so that a call that needs no hedge carries no room for one.
        second: Option<Pin<Box<F>>>,
        attempts: [Attempt; 2],
        // How long the first attempt may run before a hedge is due. It is `None` once `Next` has
        // said that one is.
        delay: Option<Duration>,
        silent_since: Option<Instant>,
        #[pin]
        timer: Option<Timer>,
        // The strictest class among the failures so far.
        class: ErrorClass,
    }
}

impl<F: Future> Race<F> {
    #[inline]
    pub fn new(delay: Duration) -> Self {
        Self {
            first: None,
            second: None,
            attempts: Default::default(),
            delay: Some(delay),
            silent_since: None,
            timer: None,
            class: ErrorClass::Transient,
        }
    }

    /// Starts `work`. The race holds `attempt` until `work` has ended.
    #[inline]
    pub fn start(self: Pin<&mut Self>, attempt: &mut Attempt, work: F) {
        let mut this = self.project();
        if this.first.is_none() {
            this.first.set(Some(work));
            mem::swap(attempt, &mut this.attempts[0]);
        } else {
            *this.second = Some(Box::pin(work));
            mem::swap(attempt, &mut this.attempts[1]);
        }
    }

    /// The next outcome, whose attempt is put in `attempt`, or `None` when a hedge is due.
    #[inline]
    pub fn next<'a>(self: Pin<&'a mut Self>, attempt: &'a mut Attempt) -> Next<'a, F> {
        Next { race: self, attempt }
    }

    /// Notes a failure. Returns the class that decides what follows, or `None` if the other attempt
    /// is to go on. A server's hint is kept, whichever of the two attempts got it.
    pub fn failed(
        self: Pin<&mut Self>,
        attempt: &Attempt,
        class: ErrorClass,
    ) -> Option<ErrorClass> {
        use ErrorClass::{Permanent, RetryAfter, Throttled, Transient};
        let this = self.project();
        *this.class = match (*this.class, class) {
            (RetryAfter(earlier), RetryAfter(later)) => RetryAfter(earlier.max(later)),
            (earlier, Transient) | (earlier @ RetryAfter(_), Throttled) => earlier,
            (_, later) => later,
        };
        let is_alone = this.first.is_none() && this.second.is_none();
        (is_alone || class == Permanent || attempt.stop.is_some()).then_some(*this.class)
    }
}

pub struct Next<'a, F> {
    race: Pin<&'a mut Race<F>>,
    attempt: &'a mut Attempt,
}

impl<F: Future> Future for Next<'_, F> {
    type Output = Option<F::Output>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { race, attempt } = self.get_mut();
        let mut race = race.as_mut().project();
        if let Some(first) = race.first.as_mut().as_pin_mut()
            && let Poll::Ready(outcome) = first.poll(context)
        {
            race.first.set(None);
            mem::swap(*attempt, &mut race.attempts[0]);
            return Poll::Ready(Some(outcome));
        }
        if let Some(second) = race.second {
            let outcome = ready!(second.as_mut().poll(context));
            *race.second = None;
            mem::swap(*attempt, &mut race.attempts[1]);
            return Poll::Ready(Some(outcome));
        }
        let Some(delay) = *race.delay else { return Poll::Pending };
        let since = *race.silent_since.get_or_insert_with(Instant::now);
        ready!(poll_timer(race.timer.as_mut(), since, delay, context));
        *race.delay = None;
        race.timer.set(None);
        Poll::Ready(None)
    }
}
