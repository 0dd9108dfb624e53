//! The limit on a whole call.

#![allow(missing_docs, clippy::must_use_candidate, reason = "only `__private` exports this")]

use super::between::Wait;
use super::platform::Instant;
use super::timeout::{Limit, Limited, TimedOut};
use crate::call::reason::StopReason;
use std::time::Duration;

#[diagnostic::on_unimplemented(
    message = "a deadline must be a `Duration` or an `Instant`, not `{Self}`",
    label = "write an interval such as \"10s\", a `Duration`, or std's or tokio's `Instant`",
    note = "for an `Option<Duration>`, write `limit.unwrap_or(Duration::MAX)`"
)]
pub trait IntoDeadline {
    fn after(self, start: Instant) -> Duration;
}

#[diagnostic::do_not_recommend]
impl IntoDeadline for Duration {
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

#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
#[diagnostic::do_not_recommend]
impl IntoDeadline for std::time::Instant {
    fn after(self, start: Instant) -> Duration {
        Instant::from_std(self).after(start)
    }
}

/// The start of a call, and how long after it the deadline is.
pub struct Deadline {
    start: Instant,
    pub length: Duration,
    /// The waits that a test has skipped.
    skipped: Duration,
}

impl Deadline {
    #[inline]
    pub fn start(deadline: impl IntoDeadline) -> Self {
        let start = Instant::now();
        Self { start, length: deadline.after(start), skipped: Duration::ZERO }
    }

    #[inline]
    pub fn elapsed(&self) -> Duration {
        self.start.elapsed().saturating_add(self.skipped)
    }

    /// Counts a wait that is about to begin, if a test skips it.
    #[inline]
    pub fn before(&mut self, wait: &Wait) {
        self.skipped = self.skipped.saturating_add(wait.skipped().unwrap_or_default());
    }

    /// The time since the call began, as an attempt starts. For the first attempt it is zero, which
    /// saves reading the clock.
    #[inline]
    pub fn elapsed_if(&self, has_retried: bool) -> Duration {
        if has_retried { self.elapsed() } else { Duration::ZERO }
    }

    /// The error for an attempt that comes too late to run.
    pub fn passed(&self) -> TimedOut {
        TimedOut(Limit::Deadline(self.length))
    }

    /// Why the call stops, if it was this deadline that ended the attempt and not its timeout.
    pub fn stop(timed_out: TimedOut) -> Option<StopReason> {
        matches!(timed_out.0, Limit::Deadline(_)).then_some(StopReason::MaxElapsed)
    }

    /// Ends `work` at the deadline.
    #[inline]
    pub fn limited<F: Future>(&self, work: F) -> Limited<F> {
        Limited::new(self.start, Limit::Deadline(self.length.saturating_sub(self.skipped)), work)
    }

    /// Ends `attempt`, which begins at `elapsed`, at the deadline or its timeout if that is sooner.
    #[inline]
    pub fn limited_to<F: Future>(
        &self,
        timeout: Duration,
        elapsed: Duration,
        attempt: F,
    ) -> Limited<F> {
        if elapsed.saturating_add(timeout) < self.length {
            let start = self.start + elapsed.saturating_sub(self.skipped);
            Limited::new(start, Limit::Attempt(timeout), attempt)
        } else {
            self.limited(attempt)
        }
    }
}
