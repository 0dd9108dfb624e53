//! What a call knows of the time.

use super::around::earliest_end;
use super::between::Wait;
use super::platform::Instant;
use super::timeout::Limit;
use std::time::Duration;

/// `()` is the clock of a call that nothing limits. It never moves.
pub trait Clock {
    /// The time since the call began.
    #[inline]
    fn elapsed(&self) -> Duration {
        Duration::ZERO
    }

    /// The time from the call's start after which no attempt runs.
    #[inline]
    fn deadline(&self) -> Duration {
        Duration::MAX
    }

    /// Counts a wait that is about to begin, if a test skips it.
    #[inline]
    fn before(&mut self, _wait: &Wait) {}

    /// The limit of an attempt that starts now.
    #[inline]
    fn limit(&self, timeout: Duration, _is_first: bool) -> Limit {
        Limit::from_now(timeout)
    }

    /// Whether a wait would end at or after the deadline, `max_elapsed`, or the limit of an attempt
    /// around the call.
    #[inline]
    fn is_too_late(&self, delay: Duration, max_elapsed: Option<Duration>) -> bool {
        let limit = self.deadline().min(max_elapsed.unwrap_or(Duration::MAX));
        limit != Duration::MAX && self.elapsed().saturating_add(delay) >= limit
            || earliest_end()
                .is_some_and(|end| delay >= end.saturating_duration_since(Instant::now()))
    }
}

impl Clock for () {}

/// The clock that is further on decides.
impl<A: Clock, B: Clock> Clock for Option<(A, B)> {
    fn elapsed(&self) -> Duration {
        self.as_ref().map_or(Duration::ZERO, |(a, b)| a.elapsed().max(b.elapsed()))
    }

    fn before(&mut self, wait: &Wait) {
        if let Some((a, b)) = self {
            a.before(wait);
            b.before(wait);
        }
    }
}
