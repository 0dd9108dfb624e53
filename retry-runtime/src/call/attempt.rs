//! Runs one attempt under the limits that its call has set.

use super::nest::Nesting;
use super::panic::{Panic, run_caught};
use super::parts::{Part, Parts};
use crate::time::timeout::{TimeLimit, TimedOut};
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll};

/// Why an attempt has no result.
pub enum Cut {
    /// The breaker refused it.
    Open,
    /// The deadline had passed, so it never ran.
    Late(TimedOut),
    TimedOut(TimedOut),
    Panic(Panic),
}

/// What an attempt holds while it runs. It borrows nothing, so the attempt may change the value
/// that a breaker is a field of.
pub struct Pass<P: Parts> {
    pub(super) limit: P::Limit,
    pub(super) admission: P::Breaker,
    pub(super) permit: P::Limiter,
    pub(super) nest: P::Nest,
}

impl<P: Parts> Default for Pass<P> {
    #[inline]
    fn default() -> Self {
        Self {
            limit: Default::default(),
            admission: Default::default(),
            permit: Default::default(),
            nest: Default::default(),
        }
    }
}

impl<P: Parts> Pass<P> {
    #[inline]
    pub(super) fn refusal(&mut self) -> Option<Cut> {
        let is_open = self.admission.get().is_some_and(|admission| admission.is_refused());
        self.limit.lateness().map(Cut::Late).or(is_open.then_some(Cut::Open))
    }

    /// Runs a blocking attempt, or one poll of an async one.
    #[expect(clippy::inline_always, reason = "as a call it would be much of a success's cost")]
    #[inline(always)]
    pub(super) fn run<R>(&mut self, work: impl FnOnce() -> R) -> Result<R, Cut> {
        if let Some(cut) = self.refusal() {
            return Err(cut);
        }
        let _limit = self.limit.show();
        let work = || self.admission.around(|| self.permit.around(|| self.nest.around(work)));
        if P::CATCHES_PANICS { run_caught(work).map_err(Cut::Panic) } else { Ok(work()) }
    }
}

pin_project! {
    /// An attempt's future, and the timer of its limit.
    pub struct Work<P: Parts, F> {
        #[pin]
        body: F,
        #[pin]
        timer: <P::Limit as TimeLimit>::Timer,
    }
}

impl<P: Parts, F: Future> Work<P, F> {
    #[inline]
    pub(super) fn new(body: F) -> Self {
        Self { body, timer: Default::default() }
    }

    #[inline]
    pub(super) fn poll(
        self: Pin<&mut Self>,
        pass: &mut Pass<P>,
        context: &mut Context<'_>,
    ) -> Poll<Result<F::Output, Cut>> {
        let this = self.project();
        match pass.run(|| this.body.poll(context))? {
            Poll::Ready(output) => Poll::Ready(Ok(output)),
            Poll::Pending => {
                pass.limit.poll(this.timer, context).map(|end| Err(Cut::TimedOut(end)))
            }
        }
    }
}

pin_project! {
    // An `async fn` here would hold the body twice.
    pub struct Attempt<'a, P: Parts, F> {
        #[pin]
        pub(super) work: Work<P, F>,
        pub(super) pass: &'a mut Pass<P>,
    }
}

impl<P: Parts, F: Future> Future for Attempt<'_, P, F> {
    type Output = Result<F::Output, Cut>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        this.work.poll(this.pass, context)
    }
}
