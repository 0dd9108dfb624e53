//! The limit on one attempt.

use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, io};
use tokio::time::Timeout;

/// An attempt outlasted its `timeout`. The attempt fails with `E::from(TimedOut)`.
///
/// `io::Error`, `Box<dyn Error>` and `anyhow::Error` convert from it already.
///
/// ```
/// use retry_runtime::{TimedOut, fixed_delay_retry};
///
/// enum ApiError { Slow(TimedOut) }
///
/// impl From<TimedOut> for ApiError {
///     fn from(error: TimedOut) -> Self { Self::Slow(error) }
/// }
///
/// #[fixed_delay_retry(4, "1s", timeout = "30s")]
/// async fn call() -> Result<(), ApiError> { Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimedOut(pub(crate) Duration);

impl fmt::Display for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the attempt timed out after {:?}", self.0)
    }
}

impl std::error::Error for TimedOut {}

impl From<TimedOut> for io::Error {
    fn from(error: TimedOut) -> Self {
        Self::new(io::ErrorKind::TimedOut, error)
    }
}

pin_project! {
    pub struct Limited<F> {
        #[pin]
        attempt: Timeout<F>,
        limit: Duration,
    }
}

/// Ends `attempt` once it has run for `limit`.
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
