//! Ends an attempt that takes too long.

use super::platform::{Instant, Timer};
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, io};

/// An attempt outlasted its `timeout`, or the call its `deadline`. It fails with
/// `E::from(TimedOut)`.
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
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TimedOut(pub(crate) Limit);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Limit {
    Attempt(Duration),
    Deadline(Duration),
}

impl Limit {
    fn length(self) -> Duration {
        let (Self::Attempt(length) | Self::Deadline(length)) = self;
        length
    }
}

impl fmt::Display for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Limit::Attempt(length) => write!(f, "the attempt timed out after {length:?}"),
            Limit::Deadline(length) => write!(f, "the call reached its deadline after {length:?}"),
        }
    }
}

impl fmt::Debug for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TimedOut").field(&self.0.length()).finish()
    }
}

impl std::error::Error for TimedOut {}

impl From<TimedOut> for io::Error {
    fn from(error: TimedOut) -> Self {
        Self::new(io::ErrorKind::TimedOut, error)
    }
}

pin_project! {
    /// Unlike tokio's `Timeout`, this makes its timer only once the attempt has to wait.
    pub struct Limited<F> {
        #[pin]
        attempt: F,
        #[pin]
        timer: Option<Timer>,
        start: Instant,
        limit: Limit,
    }
}

impl<F> Limited<F> {
    #[inline]
    pub(super) fn new(start: Instant, limit: Limit, attempt: F) -> Self {
        Self { attempt, timer: None, start, limit }
    }
}

/// Ends `attempt` once it has run for `limit`.
#[inline]
pub fn limited<F: Future>(limit: Duration, attempt: F) -> Limited<F> {
    Limited::new(Instant::now(), Limit::Attempt(limit), attempt)
}

impl<F: Future> Future for Limited<F> {
    type Output = Result<F::Output, TimedOut>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        if let Poll::Ready(output) = this.attempt.poll(context) {
            return Poll::Ready(Ok(output));
        }
        poll_timer(this.timer, *this.start, this.limit.length(), context)
            .map(|()| Err(TimedOut(*this.limit)))
    }
}

/// Is ready once `limit` has passed since `start`. It makes `timer` when it first has to wait.
pub(crate) fn poll_timer(
    mut timer: Pin<&mut Option<Timer>>,
    start: Instant,
    limit: Duration,
    context: &mut Context<'_>,
) -> Poll<()> {
    let Some(end) = start.checked_add(limit) else { return Poll::Pending };
    // The clock is checked directly, because an attempt that uses up tokio's budget for the task
    // would keep the timer from firing.
    if Instant::now() >= end {
        return Poll::Ready(());
    }
    if timer.is_none() {
        timer.set(Some(Timer::at(end)));
    }
    timer.as_pin_mut().map_or(Poll::Pending, |timer| timer.poll(context))
}
