//! Waiting: between attempts, and for an attempt with a time limit.
//!
//! These futures are written out because an `async fn` stores its arguments beside its state,
//! which would make every annotated function's future larger.

use crate::TimedOut;
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::time::{Sleep, Timeout};

pin_project! {
    #[project = WaitState]
    pub enum Wait {
        Sleeping { #[pin] sleep: Sleep },
        // Through the timer, a zero delay would take a millisecond.
        Yielding { yielded: bool },
    }
}

/// The time until the next attempt. An async call awaits it.
#[derive(Clone, Copy)]
pub struct Delay(pub(super) Duration);

impl Delay {
    pub fn block(self) {
        if self.0.is_zero() {
            std::thread::yield_now();
        } else {
            std::thread::sleep(self.0);
        }
    }
}

impl IntoFuture for Delay {
    type Output = ();
    type IntoFuture = Wait;

    fn into_future(self) -> Wait {
        if self.0.is_zero() {
            Wait::Yielding { yielded: false }
        } else {
            Wait::Sleeping { sleep: tokio::time::sleep(self.0) }
        }
    }
}

impl Future for Wait {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        match self.project() {
            WaitState::Sleeping { sleep } => sleep.poll(context),
            WaitState::Yielding { yielded: true } => Poll::Ready(()),
            WaitState::Yielding { yielded } => {
                *yielded = true;
                context.waker().wake_by_ref();
                Poll::Pending
            }
        }
    }
}

pin_project! {
    pub struct Cancellable<F> {
        #[pin]
        cancel: F,
        #[pin]
        wait: Wait,
    }
}

/// Waits, and tells whether `cancel` finished first. On a tie it did.
pub fn cancellable<F: IntoFuture>(delay: Delay, cancel: F) -> Cancellable<F::IntoFuture> {
    Cancellable { cancel: cancel.into_future(), wait: delay.into_future() }
}

impl<F: Future> Future for Cancellable<F> {
    type Output = bool;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<bool> {
        let this = self.project();
        if this.cancel.poll(context).is_ready() {
            return Poll::Ready(true);
        }
        this.wait.poll(context).map(|()| false)
    }
}

pin_project! {
    pub struct Limited<F> {
        #[pin]
        attempt: Timeout<F>,
        limit: Duration,
    }
}

pub fn limited<F: Future>(limit: Duration, attempt: F) -> Limited<F> {
    Limited { attempt: tokio::time::timeout(limit, attempt), limit }
}

impl<F: Future> Future for Limited<F> {
    type Output = Result<F::Output, TimedOut>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        this.attempt.poll(context).map_err(|_| TimedOut(*this.limit))
    }
}
