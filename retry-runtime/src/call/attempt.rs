//! Runs one attempt of a guarded call.

#![expect(clippy::inline_always, reason = "as calls these would be most of a success's cost")]

use super::panic::Panic;
use super::trial::Trial;
use super::verdict::Ending;
use crate::guard::breaker::state::CircuitOpen;
use crate::guard::{Permits, limiter};
use crate::policy::reason::StopReason;
use crate::scope::frame::{CallNumber, Families, Frame, Heard, Key};
use crate::scope::outer;
use crate::scope::stack::{self, Slot};
use crate::time::limits::{Limits, TimedOut, Timing};
use crate::time::platform::Instant;
use crate::time::wait::Alarm;
use pin_project_lite::pin_project;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

/// Why an attempt has no result.
pub enum Cut {
    Refused(Refusal),
    TimedOut(TimedOut, Ending),
    Panic(Panic),
}

impl Cut {
    pub(super) fn ending(&self) -> Ending {
        match *self {
            Self::Refused(Refusal::Open) => Ending::Refused(StopReason::CircuitOpen),
            Self::Refused(Refusal::Late(_)) => Ending::Refused(StopReason::MaxElapsed),
            Self::TimedOut(_, ending) => ending,
            Self::Panic(_) => Ending::Broken,
        }
    }

    /// The error for a caller that catches no panics.
    pub(crate) fn into_error<E>(
        self,
        timed_out: fn(TimedOut) -> E,
        open: fn(CircuitOpen) -> E,
    ) -> E {
        match self {
            Self::Refused(Refusal::Open) => open(CircuitOpen),
            Self::Refused(Refusal::Late(error)) | Self::TimedOut(error, _) => timed_out(error),
            Self::Panic(panic) => panic.resume(),
        }
    }
}

/// Why an attempt may not run.
#[derive(Clone, Copy)]
pub enum Refusal {
    Open,
    /// The deadline has passed, or the attempt's turn at the limiter would come after it.
    Late(TimedOut),
}

/// What an attempt holds from its admission to its end.
#[derive(Default)]
pub(super) struct Running {
    pub permits: Permits,
    pub refusal: Option<Refusal>,
    /// The limits as they were when the attempt was admitted.
    pub limits: Option<Limits>,
    pub families: Families,
    /// The call's limiter, if it has one.
    pub limiter: Option<Key>,
    /// Set if the call has a context, which has to find the frame.
    pub number: Option<CallNumber>,
    /// Until the attempt waits or an inner call looks, the frame is only on the stack. From then on
    /// the call keeps it for all its attempts, so a task that outlives one attempt is still heard.
    pub slot: Option<Slot>,
    pub has_waited: bool,
    pub trial: Trial,
}

impl Running {
    /// For another attempt of the same call.
    pub(super) fn blank(&self) -> Self {
        let trial = self.trial.clone();
        Self { families: self.families, limiter: self.limiter, trial, ..Self::default() }
    }

    /// Sets the attempt's limits. If it has no time `left` to the deadline, it is refused.
    #[inline]
    pub(super) fn limit(&mut self, timing: Timing, start: Instant, left: Duration) {
        self.limits = Some(Limits::new(timing, start, left));
        if left.is_zero() {
            self.refusal = Some(Refusal::Late(TimedOut::unsent(timing.deadline)));
        }
    }

    /// Writes into a blank frame what the attempt shows to the calls inside it.
    #[inline(always)]
    fn show(&self, frame: &mut Frame) {
        self.show_without_limits(frame);
        frame.limits = self.limits;
        frame.limiter = self.permits.limiter.as_deref().map(limiter::Permit::shown);
    }

    /// `show` for a call that has only a breaker, which then costs 25 instructions less.
    #[inline(always)]
    fn show_without_limits(&self, frame: &mut Frame) {
        (frame.number, frame.families) = (self.number, self.families);
        if let Some(permit) = &self.permits.breaker {
            frame.breaker = Some(permit.shown);
        }
    }

    /// Undoes `show`.
    #[inline(always)]
    fn hide(frame: &mut Frame) {
        (frame.number, frame.families) = (None, [None; 2]);
        frame.limits = None;
        frame.breaker = None;
        frame.limiter = None;
    }

    #[inline(never)]
    fn keep_frame(&mut self) {
        self.slot = stack::take_popped();
    }

    /// Readies the frame that the call has kept for its next attempt.
    #[cold]
    pub(super) fn renew_frame(&mut self) {
        let mut new = Frame::BLANK;
        self.show(&mut new);
        self.frame(|old| {
            (new.number, new.heard.stopped_by) = (old.number, old.heard.stopped_by);
            *old = new;
        });
    }

    pub(super) fn frame<R>(&mut self, visit: impl FnOnce(&mut Frame) -> R) -> R {
        let mut new = Frame::BLANK;
        if self.slot.is_none() {
            self.show(&mut new);
        }
        self.slot.get_or_insert(Slot::new(new)).with(visit)
    }

    pub(super) fn is_shared(&self) -> bool {
        self.slot.as_ref().is_some_and(Slot::is_shared)
    }

    /// Runs a blocking attempt, or one poll of an async one.
    #[inline(always)]
    pub(super) fn run<R>(&mut self, work: impl FnOnce() -> R) -> Result<R, Cut> {
        if let Some(refusal) = self.refusal {
            self.refusal = None;
            return Err(Cut::Refused(refusal));
        }
        let pushed = match &self.slot {
            None if self.limits.is_none() && self.permits.limiter.is_none() => {
                stack::push_new(|frame| self.show_without_limits(frame))
            }
            None => stack::push_new(|frame| self.show(frame)),
            Some(slot) => stack::push(slot),
        };
        let result = work();
        if pushed.pop(Self::hide) {
            self.keep_frame();
        }
        Ok(result)
    }

    /// The attempt has failed, and this is what it has heard. Until the next one, a task that it has
    /// spawned sees only the call's deadline.
    pub(super) fn end(&mut self) -> Heard {
        self.frame(|frame| {
            (frame.breaker, frame.limiter) = (None, None);
            frame.limits = frame.limits.map(Limits::without_timeout);
            frame.heard
        })
    }

    /// A loop of the user's own needs an error for a test's fault, and gets that of a timeout.
    pub(super) fn fault(&self) -> Cut {
        let error = self.limits.map_or(TimedOut::timeout(Duration::ZERO), |limits| limits.error());
        Cut::TimedOut(error, Ending::Fault)
    }

    /// The attempt has to wait. This is ready once its time is up.
    fn waits(&mut self, alarm: Pin<&mut Alarm>, context: &mut Context<'_>) -> Poll<Cut> {
        if self.trial.was_cut() {
            return Poll::Ready(self.fault());
        }
        let is_shared = self.is_shared();
        let (limits, owes_a_turn) = self.frame(|frame| {
            (frame.limits, frame.limiter.as_mut().is_some_and(|own| own.waits(is_shared)))
        });
        let (permit, cut) = (self.permits.limiter.as_deref(), limits.and_then(|it| it.cut()));
        let mut next_poll = outer::still_waiting(self.families);
        if let Some(permit) = permit {
            permit.attempt_waits(!self.has_waited, owes_a_turn);
            next_poll = outer::earlier(next_poll, permit.renew_lease(cut));
        } else if !self.has_waited {
            self.permits.unwatched = self.limiter.map(limiter::Unwatched::new);
        }
        self.has_waited = true;
        ready!(alarm.poll(cut, next_poll, context));
        let Some(limits) = limits else { return Poll::Pending };
        let (error, was_abandoned) =
            (limits.error(), permit.is_some_and(limiter::Permit::was_abandoned));
        let was_held_back = permit.is_some_and(limiter::Permit::was_held_back);
        let ending = match (error.is_deadline(), was_abandoned) {
            (true, _) => Ending::Deadline {
                was_hurried: limits.is_hurried() || was_held_back || was_abandoned,
            },
            (false, true) => Ending::Abandoned,
            (false, false) => Ending::Broken,
        };
        Poll::Ready(Cut::TimedOut(error, ending))
    }
}

pin_project! {
    /// An attempt's body, and the alarm for its limits.
    pub(super) struct Work<F> {
        #[pin]
        body: F,
        #[pin]
        alarm: Alarm,
    }
}

impl<F: Future> Work<F> {
    #[inline]
    pub(super) fn new(body: F) -> Self {
        Self { body, alarm: Alarm::default() }
    }

    #[inline(always)]
    pub(super) fn poll(
        self: Pin<&mut Self>,
        running: &mut Running,
        context: &mut Context<'_>,
    ) -> Poll<Result<F::Output, Cut>> {
        let this = self.project();
        match running.run(|| this.body.poll(context))? {
            Poll::Ready(output) => Poll::Ready(Ok(output)),
            Poll::Pending => running.waits(this.alarm, context).map(Err),
        }
    }
}

pin_project! {
    // An `async fn` here would hold the body twice.
    pub struct Attempt<'a, F> {
        #[pin]
        pub(super) work: Work<F>,
        pub(super) running: &'a mut Running,
    }
}

impl<F: Future> Future for Attempt<'_, F> {
    type Output = Result<F::Output, Cut>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        this.work.poll(this.running, context)
    }
}

/// Awaits what a call does outside its attempts, such as a wait, but not past `end`. Meanwhile the
/// timeouts of the outer attempts in its `families` go on standing still.
pub(crate) async fn within<F: Future>(
    end: Option<Instant>,
    families: Families,
    work: F,
) -> Option<F::Output> {
    let (mut work, mut alarm) = (pin!(work), pin!(Alarm::default()));
    let race = |context: &mut Context<'_>| match work.as_mut().poll(context) {
        Poll::Ready(output) => Poll::Ready(Some(output)),
        Poll::Pending => {
            alarm.as_mut().poll(end, outer::still_waiting(families), context).map(|()| None)
        }
    };
    std::future::poll_fn(race).await
}
