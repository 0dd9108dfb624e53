//! Ends an attempt that takes too long.

use super::around::{self, Shown};
use super::platform::{Instant, Timer};
use std::pin::{Pin, pin};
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
/// async fn call() -> Result<(), ApiError> { std::future::pending().await }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// assert!(matches!(call().await, Err(ApiError::Slow(_))));
/// # }
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TimedOut {
    length: Duration,
    is_deadline: bool,
}

impl TimedOut {
    #[inline]
    pub(super) fn deadline(length: Duration) -> Self {
        Self { length, is_deadline: true }
    }

    #[inline]
    pub(crate) fn is_deadline(self) -> bool {
        self.is_deadline
    }
}

impl fmt::Display for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = if self.is_deadline {
            "the call reached its deadline"
        } else {
            "the attempt timed out"
        };
        write!(f, "{what} after {:?}", self.length)
    }
}

impl fmt::Debug for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TimedOut").field(&self.length).finish()
    }
}

impl std::error::Error for TimedOut {}

impl From<TimedOut> for io::Error {
    fn from(error: TimedOut) -> Self {
        Self::new(io::ErrorKind::TimedOut, error)
    }
}

/// How long an attempt may run.
#[derive(Clone, Copy)]
pub struct Limit {
    pub(super) start: Instant,
    pub(super) length: Duration,
    pub(super) error: TimedOut,
    /// Whether a caller has left the attempt too little time to show that the server is slow.
    pub(super) is_hasty: bool,
}

impl Limit {
    pub(crate) fn end(self) -> Option<Instant> {
        around::end((self.start, self.length))
    }

    #[inline]
    pub(crate) fn from_now(length: Duration) -> Self {
        Self::attempt(Instant::now(), length)
    }

    #[inline]
    pub(super) fn attempt(start: Instant, length: Duration) -> Self {
        Self { start, length, error: TimedOut { length, is_deadline: false }, is_hasty: false }
    }
}

/// Where a call keeps its attempt's limit: nowhere, as `()`, or in an `Option<Limit>`.
pub trait TimeLimit: Default {
    const IS_SET: bool = false;

    /// Unlike tokio's `Timeout`, an attempt makes its timer only once it has to wait.
    type Timer: Default;

    #[inline]
    fn set(&mut self, _limit: impl FnOnce() -> Limit) {}

    /// The error, if the deadline had passed when the attempt was to start.
    #[inline]
    fn lateness(&self) -> Option<TimedOut> {
        None
    }

    fn is_hasty(&self) -> bool {
        false
    }

    #[inline]
    fn show(&self) -> Option<Shown> {
        None
    }

    #[inline]
    fn poll(&self, _timer: Pin<&mut Self::Timer>, _context: &mut Context<'_>) -> Poll<TimedOut> {
        Poll::Pending
    }
}

impl TimeLimit for () {
    type Timer = ();
}

impl TimeLimit for Option<Limit> {
    const IS_SET: bool = true;
    type Timer = Option<Timer>;

    #[inline]
    fn set(&mut self, limit: impl FnOnce() -> Limit) {
        *self = Some(limit());
    }

    #[inline]
    fn lateness(&self) -> Option<TimedOut> {
        self.filter(|limit| limit.error.is_deadline && limit.length.is_zero())
            .map(|limit| limit.error)
    }

    fn is_hasty(&self) -> bool {
        self.is_some_and(|limit| limit.is_hasty)
    }

    #[inline]
    fn show(&self) -> Option<Shown> {
        self.map(|limit| around::show((limit.start, limit.length)))
    }

    fn poll(&self, timer: Pin<&mut Option<Timer>>, context: &mut Context<'_>) -> Poll<TimedOut> {
        let Some(limit) = self else { return Poll::Pending };
        poll_timer(timer, limit.start, limit.length, context).map(|()| limit.error)
    }
}

/// The output of `work`, unless the limit ends it.
pub(crate) async fn within<F: Future>(limit: Limit, work: F) -> Option<F::Output> {
    let (mut work, mut timer) = (pin!(work), pin!(None));
    let race = |context: &mut Context<'_>| {
        let _limit = Some(limit).show();
        match work.as_mut().poll(context) {
            Poll::Ready(output) => Poll::Ready(Some(output)),
            Poll::Pending => Some(limit).poll(timer.as_mut(), context).map(|_| None),
        }
    };
    std::future::poll_fn(race).await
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
