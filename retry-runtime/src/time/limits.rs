//! The time limits of one attempt, and the error when one of them cuts it.

use super::platform::Instant;
use crate::class::{Classify, ErrorClass};
use std::time::Duration;
use std::{fmt, io};

/// A call's time limits, as they were written. `Duration::MAX` stands for none.
#[derive(Clone, Copy)]
pub(crate) struct Timing {
    pub timeout: Duration,
    /// Whether the timeout is that of a block or a profile, and so stands still for inner calls.
    pub is_of_family: bool,
    pub deadline: Duration,
    /// A point in time comes from a caller, and says nothing of how long the server should need.
    pub is_point: bool,
}

impl Timing {
    pub(crate) const NONE: Self = Self {
        timeout: Duration::MAX,
        is_of_family: false,
        deadline: Duration::MAX,
        is_point: false,
    };
}

/// An attempt that a caller's `Instant` cuts sooner than this does not show that the server is slow.
const FAIR_CHANCE: Duration = Duration::from_secs(1);

/// The time limits of one attempt.
///
/// A timeout from a block or a profile is meant for one request. So it stands still while the attempt
/// awaits inner calls of its family, which have that timeout themselves.
///
/// Nobody can see that a future is no longer polled. So a waiting inner call wakes twice in each
/// timeout to say that it still is, and after a whole timeout without that word the attempt is cut.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    timing: Timing,
    start: Instant,
    /// The time from `start` to the deadline.
    deadline: Duration,
    /// The time from `start` to the timeout. It moves while the timeout stands still.
    times_out: Duration,
    /// The timeout stands still while this is above zero.
    inner_calls: u32,
    /// What was left of the timeout when it last came to a stand.
    left: Duration,
}

impl Limits {
    #[inline]
    pub(crate) fn new(timing: Timing, start: Instant, deadline: Duration) -> Self {
        let (times_out, left) = (timing.timeout, timing.timeout);
        Self { timing, start, deadline, times_out, inner_calls: 0, left }
    }

    pub(crate) fn without_timeout(self) -> Self {
        Self::new(Timing { timeout: Duration::MAX, ..self.timing }, self.start, self.deadline)
    }

    /// Whether a caller has left the attempt too little time to show that the server is slow.
    pub(crate) fn is_hurried(&self) -> bool {
        self.timing.is_point && self.deadline < FAIR_CHANCE
    }

    /// When the attempt is to be cut.
    pub(crate) fn cut(&self) -> Option<Instant> {
        self.start.checked_add(self.deadline.min(self.times_out))
    }

    /// The limit for the calls inside the attempt. A timeout that stands still is none.
    pub(crate) fn end(&self) -> Option<Instant> {
        if self.inner_calls > 0 { self.start.checked_add(self.deadline) } else { self.cut() }
    }

    /// When the timeout fires, if it runs and comes ahead of the deadline.
    #[cfg(feature = "test-util")]
    pub(crate) fn timeout(&self) -> Option<Instant> {
        self.cut().filter(|_| self.inner_calls == 0 && self.times_out < self.deadline)
    }

    /// The error of a cut.
    pub(crate) fn error(&self) -> TimedOut {
        if self.times_out < self.deadline {
            TimedOut::timeout(self.timing.timeout)
        } else {
            TimedOut::deadline(self.timing.deadline)
        }
    }

    /// An inner call begins. Returns whether the timeout stands still for it.
    pub(crate) fn inner_call_began(&mut self) -> bool {
        if !self.timing.is_of_family || self.timing.timeout == Duration::MAX {
            return false;
        }
        let elapsed = self.start.elapsed();
        if self.inner_calls == 0 {
            self.left = self.times_out.saturating_sub(elapsed);
        }
        self.inner_calls += 1;
        self.times_out = elapsed.saturating_add(self.timing.timeout);
        true
    }

    /// An inner call is still being polled. Returns the time by which it must say so again.
    pub(crate) fn inner_call_waits(&mut self) -> Option<Instant> {
        let now = (self.inner_calls > 0).then(Instant::now)?;
        self.times_out = (now - self.start).saturating_add(self.timing.timeout);
        now.checked_add(self.timing.timeout / 2)
    }

    pub(crate) fn inner_call_ended(&mut self) {
        if self.inner_calls == 1 {
            self.times_out = self.start.elapsed().saturating_add(self.left);
        }
        self.inner_calls = self.inner_calls.saturating_sub(1);
    }
}

/// An attempt outlasted its `timeout`, the call outlasted its `deadline`, or the retries ended before
/// `until` had accepted a value. The call's error is `E::from(TimedOut)`.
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
    limit: Limit,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Limit {
    Timeout,
    Deadline,
    /// The deadline, ahead of the attempt.
    Unsent,
    /// The retries of a poll.
    Until,
}

impl TimedOut {
    pub(crate) const UNTIL: Self = Self { length: Duration::ZERO, limit: Limit::Until };

    pub(crate) fn timeout(length: Duration) -> Self {
        Self { length, limit: Limit::Timeout }
    }

    pub(crate) fn deadline(length: Duration) -> Self {
        Self { length, limit: Limit::Deadline }
    }

    pub(crate) fn unsent(deadline: Duration) -> Self {
        Self { length: deadline, limit: Limit::Unsent }
    }

    pub(crate) fn is_deadline(self) -> bool {
        matches!(self.limit, Limit::Deadline | Limit::Unsent)
    }

    /// Whether the attempt never began, and so has had no effect. That is so when its turn at a
    /// [`Limiter`](crate::Limiter) would have come too late, or when the deadline had passed already.
    ///
    /// It speaks of that one attempt. In a loop of your own, or in an outer call that passes the error
    /// on, something may have been sent before.
    #[must_use]
    pub fn is_unsent(self) -> bool {
        self.limit == Limit::Unsent
    }
}

impl fmt::Display for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.limit {
            Limit::Timeout => "the attempt timed out after",
            Limit::Deadline => "the call reached its deadline after",
            Limit::Unsent => {
                "nothing was sent, because the attempt could not begin in time for the deadline of"
            }
            Limit::Until => return f.write_str("the retries ended before a value passed `until`"),
        };
        write!(f, "{what} {:?}", self.length)
    }
}

impl fmt::Debug for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let limit: &dyn fmt::Debug =
            if self.limit == Limit::Until { &"until" } else { &self.length };
        f.debug_tuple("TimedOut").field(limit).finish()
    }
}

impl std::error::Error for TimedOut {}

impl Classify for TimedOut {
    fn classify(&self) -> ErrorClass {
        ErrorClass::Transient
    }
}

impl From<TimedOut> for io::Error {
    fn from(error: TimedOut) -> Self {
        Self::new(io::ErrorKind::TimedOut, error)
    }
}

/// What the option `deadline` takes.
#[diagnostic::on_unimplemented(
    message = "a deadline must be a `Duration` or an `Instant`, not `{Self}`",
    label = "write an interval such as \"10s\", a `Duration`, std's or tokio's `Instant`, or an `Option` of one"
)]
pub trait IntoDeadline {
    const IS_POINT: bool = true;

    /// The time from `start` to the deadline, if there is one.
    fn after(self, start: Instant) -> Option<Duration>;
}

#[diagnostic::do_not_recommend]
impl IntoDeadline for Duration {
    const IS_POINT: bool = false;

    #[inline]
    fn after(self, _: Instant) -> Option<Duration> {
        Some(self)
    }
}

#[diagnostic::do_not_recommend]
impl IntoDeadline for Instant {
    fn after(self, start: Instant) -> Option<Duration> {
        Some(self.saturating_duration_since(start))
    }
}

#[cfg(all(feature = "tokio", not(all(target_family = "wasm", target_os = "unknown"))))]
#[diagnostic::do_not_recommend]
impl IntoDeadline for std::time::Instant {
    fn after(self, start: Instant) -> Option<Duration> {
        Instant::from_std(self).after(start)
    }
}

#[diagnostic::do_not_recommend]
impl<D: IntoDeadline> IntoDeadline for Option<D> {
    const IS_POINT: bool = D::IS_POINT;

    #[inline]
    fn after(self, start: Instant) -> Option<Duration> {
        self?.after(start)
    }
}
