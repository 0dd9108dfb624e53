//! The time since a guarded call began.

use super::platform::{Instant, RealInstant};
use super::wait::Wait;
use std::time::Duration;

/// A clock that stands still until it is started, so that a call without a time limit reads no time.
#[derive(Clone, Copy, Default)]
pub(crate) struct Clock {
    start: Option<Instant>,
    /// Blocking code sleeps in real time, also while a test has paused tokio's clock.
    real_start: Option<RealInstant>,
    /// The waits that a test has skipped, and the time ahead of the last start.
    added: Duration,
}

impl Clock {
    /// Starts it for async code, unless it runs already. Returns the time at which it started.
    #[inline]
    pub(crate) fn start(&mut self) -> Instant {
        *self.start.get_or_insert_with(Instant::now)
    }

    /// Starts it for blocking code. If it is started both ways, the time that is further on counts.
    pub(crate) fn start_real(&mut self) {
        self.real_start.get_or_insert_with(RealInstant::now);
    }

    /// The next start goes on from the time so far.
    pub(crate) fn stop(&mut self) {
        *self = Self { added: self.elapsed(), ..Self::default() };
    }

    pub(crate) fn elapsed(&self) -> Duration {
        let real = self.real_start.map(|start| start.elapsed());
        let running = self.start.map(|start| start.elapsed()).max(real);
        running.unwrap_or_default().saturating_add(self.added)
    }

    /// Counts a wait that is about to begin, if a test skips it.
    pub(crate) fn before(&mut self, wait: &Wait) {
        self.add(wait.skipped());
    }

    pub(crate) fn add(&mut self, time: Duration) {
        self.added = self.added.saturating_add(time);
    }
}
