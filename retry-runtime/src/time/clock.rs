//! What a call knows of the time.

use super::around::earliest_end;
use super::platform::Instant;
use super::timeout::{Limit, TimedOut};
use super::wait::Wait;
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

    /// The limit of an attempt that comes too late to run.
    #[cold]
    fn passed(&self) -> Limit {
        Limit { error: TimedOut::deadline(self.deadline()), ..Limit::from_now(Duration::ZERO) }
    }

    /// The time until the deadline, `max_elapsed`, or the limit of an attempt around the call. It is
    /// `Duration::MAX` if there is none of those.
    #[inline]
    fn time_left(&self, max_elapsed: Option<Duration>) -> Duration {
        let own = match max_elapsed.map_or(self.deadline(), |most| most.min(self.deadline())) {
            Duration::MAX => Duration::MAX,
            limit => limit.saturating_sub(self.elapsed()),
        };
        earliest_end().map_or(own, |end| own.min(end.saturating_duration_since(Instant::now())))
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
