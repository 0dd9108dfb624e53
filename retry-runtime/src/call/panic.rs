//! `catch_panics`.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;

pub struct Panic(Box<dyn Any + Send>);

impl Panic {
    pub fn message(&self) -> &str {
        let formatted = self.0.downcast_ref::<String>().map(String::as_str);
        let literal = self.0.downcast_ref::<&str>().copied();
        formatted.or(literal).unwrap_or("a panic without a message")
    }

    pub(super) fn resume(self) -> ! {
        resume_unwind(self.0)
    }
}

pub(super) fn run_caught<R>(body: impl FnOnce() -> R) -> Result<R, Panic> {
    catch_unwind(AssertUnwindSafe(body)).map_err(Panic)
}

/// The future's output, or its panic.
pub async fn caught<F: Future>(body: F) -> Result<F::Output, Panic> {
    let mut body = pin!(body);
    std::future::poll_fn(|context| run_caught(|| body.as_mut().poll(context))?.map(Ok)).await
}
