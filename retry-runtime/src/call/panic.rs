//! `catch_panics`.

use super::attempt::Cut;
use crate::report::text::panic_message;
use pin_project_lite::pin_project;
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::task::{Context, Poll};

pub struct Panic(Box<dyn Any + Send>);

impl Panic {
    pub fn message(&self) -> &str {
        panic_message(&*self.0)
    }

    pub(super) fn resume(self) -> ! {
        resume_unwind(self.0)
    }
}

/// The result of blocking code, or its panic.
pub fn run_caught<R>(body: impl FnOnce() -> R) -> Result<R, Panic> {
    catch_unwind(AssertUnwindSafe(body)).map_err(Panic)
}

/// The future's output, or its panic.
pub fn caught<F: Future>(body: F) -> Caught<F> {
    Caught { body }
}

pin_project! {
    // An `async fn` here would hold the body twice.
    pub struct Caught<F> {
        #[pin]
        body: F,
    }
}

impl<F: Future> Future for Caught<F> {
    type Output = Result<F::Output, Panic>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        run_caught(|| self.project().body.poll(context))?.map(Ok)
    }
}

/// Makes a cut of the panic of a guarded attempt.
pub fn panic_cuts<R>(outcome: Result<Result<R, Panic>, Cut>) -> Result<R, Cut> {
    outcome?.map_err(Cut::Panic)
}
