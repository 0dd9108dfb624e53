//! What the two databases have in common. Both store times as microseconds since 1970.

mod background;
mod heartbeats;
mod schema;
pub(super) mod upkeep;

pub(super) use super::numbers::{age, micros, signed, span, unsigned};
pub(super) use background::Background;
pub(super) use heartbeats::{Pulse, QUIET};
pub(super) use schema::{Opening, Schema};

use super::backend::{Answer, Backend};
use super::row::{Hold, RowState};
use super::{History, Lane, Lease, Outcome, Release, Settlement};
use crate::error::Trouble;
use crate::runtime_private::scrubbed;
use crate::{BoxError, Error};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

/// How often a process asks whether any of its idle workers has something to claim.
pub(super) const POLL: Duration = Duration::from_millis(100);

/// How far ahead an exchange looks for the next row to fall due. The poll finds later ones.
pub(super) const HORIZON: Duration = Duration::from_millis(250);

/// The most events that one exchange moves from the inbox to the queue.
pub(super) const INBOX_ROWS: usize = 2048;

/// SQL for a row that no worker holds, and that has no delay and no retry's wait to sit out.
macro_rules! waits_for_nothing {
    () => {
        "coalesce(token, -1) < 0 AND CASE progress WHEN '' THEN lane > 0 OR is_prompt ELSE due_at <= enqueued_at END"
    };
}
pub(super) use waits_for_nothing;

/// After this long without a heartbeat a process's claims count as waiting, even if no other
/// process is there to put them back.
pub(super) const SILENCE: Duration = Duration::from_secs(10);

/// A store that other processes share.
pub(super) trait Database: Backend {
    /// Notes that this process lives, on a connection that does nothing else. Returns the
    /// processes whose last heartbeat is further from now than [`QUIET`].
    fn beat(&self, process: i64) -> Answer<'_, Vec<Pulse>>;

    /// Takes a process and its workers off the list, unless it has sent another heartbeat, and
    /// puts its claims back. Returns their number.
    fn reap(&self, dead: Pulse) -> Answer<'_, u64>;

    /// The process's claims, each with its function.
    fn claims_of(&self, process: i64) -> Answer<'_, Vec<(String, Lease)>>;

    /// Takes pairs of a worker and a lane. Returns the workers that have a row due in that lane
    /// within [`POLL`], and those that are missing from the store's list.
    fn poll(&self, lanes: Vec<(i64, Lane)>) -> Answer<'_, Vec<i64>>;

    /// Notes that the process's workers still live, and forgets those that have long gone.
    fn renew(&self, process: i64) -> Answer<'_, ()>;

    /// Makes some of the functions' rows due that lie ahead only because the clock has been set
    /// back. Returns their number.
    fn catch_up(&self, functions: Vec<Arc<str>>) -> Answer<'_, u64>;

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
    Error::storage(
        trouble,
        format!("{store} failed: {}; {advice}", scrubbed(&cause.to_string())),
        cause,
    )
}

/// Gives a dead process's claims back. One is charged if it was the only one.
pub(super) fn lapsed(claims: &[(String, Lease)]) -> Vec<Arc<Settlement>> {
    let release = Release { charged: claims.len() == 1, lapsed: true };
    claims.iter().map(|(_, lease)| lease.settle(Outcome::Release(release)).into()).collect()
}

pub(super) fn history(
    key: Option<Vec<u8>>,
    enqueued_at: Option<i64>,
    attempts: Option<String>,
) -> History {
    History { key, arrived_at: enqueued_at.map(|time| UNIX_EPOCH + span(time)), attempts }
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

/// `lane, token, enqueued_at, due_at, lapses, refused_by, lapsed_token`
pub(super) type Columns = (i16, Option<i64>, i64, i64, Option<i32>, Option<String>, Option<i64>);

/// A charged token has its bits inverted, so that it belongs to no process.
impl From<Columns> for RowState {
    fn from((number, token, enqueued_at, due_at, lapses, refusers, lapsed_token): Columns) -> Self {
        let hold = match token {
            None => Hold::Free,
            Some(token @ 0..) => Hold::Held(token),
            Some(token) => Hold::Charged(!token),
        };
        let refusers = refusers.as_deref().unwrap_or_default().split_whitespace();
        let refused_by = refusers.filter_map(|id| id.parse().ok()).collect();
        let lapses = lapses.unwrap_or(0).unsigned_abs();
        Self { lane: lane(number), hold, enqueued_at, due_at, lapses, refused_by, lapsed_token }
    }
}

impl From<RowState> for Columns {
    fn from(row: RowState) -> Self {
        let token = match row.hold {
            Hold::Free => None,
            Hold::Held(token) => Some(token),
            Hold::Charged(token) => Some(!token),
        };
        let lapses = (row.lapses > 0).then_some(row.lapses.cast_signed());
        let refusers = row.refused_by.into_iter().map(refuser).reduce(|all, next| all + &next);
        (row.lane as i16, token, row.enqueued_at, row.due_at, lapses, refusers, row.lapsed_token)
    }
}

pub(super) fn lane(number: i16) -> Lane {
    Lane::ALL.into_iter().find(|lane| *lane as i16 == number).unwrap_or(Lane::FailureRecord)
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
        let columns: Columns =
            (2, Some(!8), 3, 4, Some(5), Some(refuser(12) + &refuser(2)), Some(8));
        let state = RowState::from(columns.clone());
        assert_eq!((state.hold, &state.refused_by[..]), (Hold::Charged(8), &[12, 2][..]));
        assert_eq!(Columns::from(state), columns);
        assert!(!refuser(12).contains(&refuser(2)));
        assert_eq!([0, 1, 2].map(lane), Lane::ALL);
    }

    #[test]
    fn an_age_counts_from_the_earliest_time_that_has_come() {
        assert_eq!(age([Some(7), None, Some(4)], 10), Some(Duration::from_micros(6)));
        assert_eq!(age([Some(11), None], 10), None);
    }
}
