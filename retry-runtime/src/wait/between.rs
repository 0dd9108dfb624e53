//! The wait between two attempts.
//!
//! These futures are written out because an `async fn` stores its arguments beside its state,
//! which would make every annotated function's future larger.

use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::time::Sleep;

pin_project! {
    #[project = WaitState]
    pub enum Waiting {
        Sleeping { #[pin] sleep: Sleep },
        // Through the timer, a zero delay would take a millisecond.
        Yielding { yielded: bool },
    }
}

/// The time until the next attempt. An async call awaits it.
#[derive(Clone, Copy)]
pub struct Wait(pub(crate) Duration);

impl Wait {
    pub fn duration(self) -> Duration {
        self.0
    }

    pub fn block(self) {
        if self.0.is_zero() {
            std::thread::yield_now();
        } else {
            std::thread::sleep(self.0);
        }
    }
}

impl IntoFuture for Wait {
    type Output = ();
    type IntoFuture = Waiting;

    fn into_future(self) -> Waiting {
        if self.0.is_zero() {
            Waiting::Yielding { yielded: false }
        } else {
            Waiting::Sleeping { sleep: tokio::time::sleep(self.0) }
        }
    }
}

impl Future for Waiting {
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
        wait: Waiting,
    }
}

/// Waits, and tells whether `cancel` finished first. On a tie it did.
pub fn cancellable<F: IntoFuture>(wait: Wait, cancel: F) -> Cancellable<F::IntoFuture> {
    Cancellable { cancel: cancel.into_future(), wait: wait.into_future() }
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
