//! The limit on a whole call.

use super::clock::Clock;
use super::platform::Instant;
use super::timeout::{Limit, TimedOut};
use super::wait::Wait;
use std::time::Duration;

#[diagnostic::on_unimplemented(
    message = "a deadline must be a `Duration` or an `Instant`, not `{Self}`",
    label = "write an interval such as \"10s\", a `Duration`, or std's or tokio's `Instant`",
    note = "for an `Option<Duration>`, write `limit.unwrap_or(Duration::MAX)`"
)]
pub trait IntoDeadline {
    /// A point in time comes from a caller, and says nothing of how long the server should need.
    const IS_POINT: bool = true;

    fn after(self, start: Instant) -> Duration;
}

#[diagnostic::do_not_recommend]
impl IntoDeadline for Duration {
    const IS_POINT: bool = false;

    #[inline]
    fn after(self, _: Instant) -> Duration {
        self
    }
}

#[diagnostic::do_not_recommend]
impl IntoDeadline for Instant {
    fn after(self, start: Instant) -> Duration {
        self.saturating_duration_since(start)
    }
}

#[cfg(all(feature = "tokio", not(all(target_family = "wasm", target_os = "unknown"))))]
#[diagnostic::do_not_recommend]
impl IntoDeadline for std::time::Instant {
    fn after(self, start: Instant) -> Duration {
        Instant::from_std(self).after(start)
    }
}

/// The clock of a call with a deadline.
pub struct Deadline {
    start: Instant,
    length: Duration,
    is_point: bool,
    /// The waits that a test has skipped.
    skipped: Duration,
}

impl Deadline {
    #[inline]
    pub fn of(profile: &crate::RetryProfile) -> Self {
        Self::start(profile.deadline)
    }

    #[inline]
    pub fn start<D: IntoDeadline>(deadline: D) -> Self {
        let start = Instant::now();
        Self {
            start,
            length: deadline.after(start),
            is_point: D::IS_POINT,
            skipped: Duration::ZERO,
        }
    }
}

impl Clock for Deadline {
    #[inline]
    fn elapsed(&self) -> Duration {
        self.start.elapsed().saturating_add(self.skipped)
    }

    #[inline]
    fn deadline(&self) -> Duration {
        self.length
    }

    #[inline]
    fn before(&mut self, wait: &Wait) {
        self.skipped = self.skipped.saturating_add(wait.skipped().unwrap_or_default());
    }

    /// The first attempt starts with the call, which saves reading the clock.
    #[inline]
    fn limit(&self, timeout: Duration, is_first: bool) -> Limit {
        let (start, left) = if is_first {
            (self.start, self.length)
        } else {
            let now = Instant::now();
            (now, self.length.saturating_sub((now - self.start).saturating_add(self.skipped)))
        };
        if timeout < left {
            Limit::attempt(start, timeout)
        } else {
            let is_hasty = self.is_point && left < Duration::from_secs(1);
            Limit { start, length: left, error: TimedOut::deadline(self.length), is_hasty }
        }
    }
}
