//! What the two databases have in common. Both store times as microseconds since 1970.

mod background;
mod heartbeats;
mod schema;
pub(super) mod upkeep;

pub(super) use background::Background;
pub(super) use heartbeats::{Pulse, QUIET};
pub(super) use schema::{Opening, Schema};

use super::backend::{Answer, Backend};
use super::{Lane, Lease};
use crate::error::Trouble;
use crate::{BoxError, Error};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

/// How often a process asks whether any of its idle workers has something to claim.
pub(super) const POLL: Duration = Duration::from_millis(100);

/// How far ahead an exchange looks for the next row to fall due. The poll finds later ones.
pub(super) const HORIZON: Duration = Duration::from_millis(250);

/// The most events that one exchange moves from the inbox to the queue.
pub(super) const INBOX_ROWS: usize = 2048;

/// After this long without a heartbeat a process's claims count as waiting, even if no other
/// process is there to put them back.
pub(super) const SILENCE: Duration = Duration::from_secs(10);

/// A store that other processes share.
pub(super) trait Database: Backend {
    /// Notes that this process lives, on a connection that does nothing else. Returns the
    /// processes whose last heartbeat is further from now than [`QUIET`].
    fn beat(&self, process: i64) -> Answer<'_, Vec<Pulse>>;

    /// Takes a process and its workers off the list, unless it has sent another heartbeat, and
    /// puts its claims back. A claim is charged if it was the only one. Returns their number.
    fn reap(&self, dead: Pulse) -> Answer<'_, u64>;

    /// The process's claims, each with its function.
    fn claims_of(&self, process: i64) -> Answer<'_, Vec<(String, Lease)>>;

    /// Takes pairs of a worker and a lane. Returns the workers that have a row due in that lane
    /// within [`POLL`], and those that are missing from the store's list.
    fn poll(&self, lanes: Vec<(i64, Lane)>) -> Answer<'_, Vec<i64>>;

    /// From now on, calls `wake` with each function that another process announces.
    fn listen(&self, _wake: Arc<dyn Fn(&str) + Send + Sync>) {}
}

pub(super) fn failed(store: &str, trouble: Trouble, cause: impl Into<BoxError>) -> Error {
    let advice = match trouble {
        Trouble::Outage => "check that it can be reached and written",
        Trouble::Refusal => "check its tables, its encoding and this user's privileges",
        Trouble::Setup => "check its location, the credentials and this user's privileges",
    };
    let cause = cause.into();
    Error::storage(trouble, format!("{store} failed: {cause}; {advice}"), cause)
}

pub(super) fn process_of(token: i64) -> i64 {
    token >> Lease::COUNTER_BITS
}

pub(super) fn tokens_of(process: i64) -> RangeInclusive<i64> {
    let first = process << Lease::COUNTER_BITS;
    first..=first | ((1 << Lease::COUNTER_BITS) - 1)
}

/// The column `refused_by` has each worker's id with a space on both sides, so that SQL can look
/// for one.
pub(super) fn refuser(worker: i64) -> String {
    format!(" {worker} ")
}

pub(super) fn refusers(column: Option<&str>) -> Vec<i64> {
    column.unwrap_or_default().split_whitespace().filter_map(|id| id.parse().ok()).collect()
}

pub(super) fn lane(number: i16) -> Lane {
    Lane::ALL.into_iter().find(|lane| *lane as i16 == number).unwrap_or(Lane::FailureRecord)
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_owns_exactly_the_tokens_that_begin_with_its_id() {
        assert_eq!(tokens_of(6), 0x600_0000..=0x6FF_FFFF);
        assert_eq!([0x600_0000, 0x6FF_FFFF, 0x700_0000].map(process_of), [6, 6, 7]);
    }

    #[test]
    fn columns_read_as_they_were_written() {
        assert_eq!(refusers(Some(&(refuser(12) + &refuser(2)))), [12, 2]);
        assert!(!refuser(12).contains(&refuser(2)));
        assert_eq!([0, 1, 2].map(lane), Lane::ALL);
    }

    #[test]
    fn an_age_counts_from_the_earliest_time_that_has_come() {
        assert_eq!(age([Some(7), None, Some(4)], 10), Some(Duration::from_micros(6)));
        assert_eq!(age([Some(11), None], 10), None);
    }
}
