//! Stores keep times and counts as signed numbers, and times in microseconds.

use std::time::Duration;

/// The time since the earliest of `times`. `None` if there is none, or if it is in the future.
pub(super) fn age(times: impl IntoIterator<Item = Option<i64>>, now: i64) -> Option<Duration> {
    times.into_iter().flatten().min().filter(|time| *time <= now).map(|time| span(now - time))
}

pub(super) fn micros(duration: Duration) -> i64 {
    signed(duration.as_micros())
}

/// A negative span, from a clock that was set back or a row that is overdue, counts as none.
pub(super) fn span(micros: i64) -> Duration {
    Duration::from_micros(unsigned(micros))
}

pub(super) fn unsigned(count: i64) -> u64 {
    count.try_into().unwrap_or(0)
}

pub(super) fn signed(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}
