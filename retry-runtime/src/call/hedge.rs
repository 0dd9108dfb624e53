//! The option `hedge`: two attempts at once, in the caller's own task.

use super::attempt::{Cut, Pass, Work};
use super::parts::Parts;
use super::plan::Plan;
use super::state::Call;
use super::verdict::Failed;
use crate::class::ErrorClass;
use crate::time::platform::{Instant, Timer};
use crate::time::timeout::poll_timer;
use pin_project_lite::pin_project;
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

pin_project! {
    /// The attempts between two waits: a first one, and at most one hedge.
    pub struct Race<P: Parts, F> {
        #[pin]
        first: Option<Work<P, F>>,
        // Boxed, so that a call that needs no hedge carries no room for one.
        second: Option<Pin<Box<Work<P, F>>>>,
        passes: [Pass<P>; 2],
        // Whether the call has begun an attempt that is yet to start.
        has_begun: bool,
        // How long the first attempt may run before a hedge is due. It is `None` once one was.
        delay: Option<Duration>,
        silent_since: Option<Instant>,
        #[pin]
        timer: Option<Timer>,
        // The strictest class among the failures so far.
        class: ErrorClass,
        // A signal that stops a hedge from starting may fire only once, and must still end the call.
        is_cancelled: bool,
    }
}

impl<P: Parts, F: Future> Race<P, F> {
    #[inline]
    pub fn new(delay: Duration) -> Self {
        Self {
            first: None,
            second: None,
            passes: Default::default(),
            has_begun: true,
            delay: Some(delay),
            silent_since: None,
            timer: None,
            class: ErrorClass::Transient,
            is_cancelled: false,
        }
    }

    #[inline]
    pub fn needs_body(&self) -> bool {
        self.has_begun
    }

    /// Starts the attempt that the call has begun. The race holds its pass until it has ended.
    #[inline]
    pub fn start(self: Pin<&mut Self>, call: &mut Call<P>, body: F) {
        let mut this = self.project();
        *this.has_begun = false;
        if this.first.is_none() {
            this.first.set(Some(Work::new(body)));
            mem::swap(&mut call.pass, &mut this.passes[0]);
        } else {
            *this.second = Some(Box::pin(Work::new(body)));
            mem::swap(&mut call.pass, &mut this.passes[1]);
        }
    }

    /// The next outcome, or `None` when a hedge is due.
    #[inline]
    pub fn next<'a>(self: Pin<&'a mut Self>, call: &'a mut Call<P>) -> Next<'a, P, F> {
        Next { race: self, pass: &mut call.pass }
    }

    /// Begins the hedge that is due, if it may run.
    pub fn hedge(self: Pin<&mut Self>, call: &mut Call<P>, is_cancelled: bool, plan: Plan<'_>) {
        let this = self.project();
        *this.is_cancelled = is_cancelled;
        *this.has_begun = !is_cancelled && call.hedge(plan);
    }

    /// Whether this failure ends the race. A server's hint is kept, whichever attempt got it.
    pub fn is_decided(
        self: Pin<&mut Self>,
        call: &mut Call<P>,
        plan: Plan<'_>,
        failure: &mut impl Failed,
    ) -> bool {
        use ErrorClass::{Permanent, RetryAfter, Throttled, Transient};
        let this = self.project();
        call.hear(&plan, failure);
        let verdict = failure.verdict();
        // The first attempt may be the cause of the hedge's permanent error, as of a 409.
        let waits_for_first = this.first.is_some();
        *this.class = match (*this.class, verdict.class()) {
            (earlier, Permanent) if waits_for_first => earlier,
            (RetryAfter(earlier), RetryAfter(later)) => RetryAfter(earlier.max(later)),
            (earlier, Transient) | (earlier @ RetryAfter(_), Throttled) => earlier,
            (_, later) => later,
        };
        let is_alone = this.first.is_none() && this.second.is_none();
        if is_alone || *this.class == Permanent || verdict.forced_stop().is_some() {
            (verdict.class, verdict.is_cancelled) = (Some(*this.class), *this.is_cancelled);
            return true;
        }
        plan.site().outlived(call.tally.counts(), failure.text());
        false
    }
}

pub struct Next<'a, P: Parts, F> {
    race: Pin<&'a mut Race<P, F>>,
    pass: &'a mut Pass<P>,
}

impl<P: Parts, F: Future> Future for Next<'_, P, F> {
    type Output = Option<Result<F::Output, Cut>>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { race, pass } = self.get_mut();
        let mut race = race.as_mut().project();
        if let Some(first) = race.first.as_mut().as_pin_mut()
            && let Poll::Ready(outcome) = first.poll(&mut race.passes[0], context)
        {
            race.first.set(None);
            mem::swap(*pass, &mut race.passes[0]);
            return Poll::Ready(Some(outcome));
        }
        if let Some(second) = race.second {
            let outcome = ready!(second.as_mut().poll(&mut race.passes[1], context));
            *race.second = None;
            mem::swap(*pass, &mut race.passes[1]);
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
