//! What an operator asks of a store: a queue's numbers, and its dead letters and records.

use super::exchange::Lane;
use std::time::{Duration, SystemTime};

/// One of a function's two lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum List {
    DeadLetters,
    /// The rows of the queue that wait for a destination.
    Records,
}

/// Asks for rows in the order of their ids.
#[derive(Clone, Copy)]
pub(crate) struct Page {
    pub list: List,
    pub after: i64,
    /// The highest id to include.
    pub last: i64,
    pub rows: u32,
    /// No row is added once the payloads have this many bytes.
    pub bytes: usize,
}

#[derive(Clone)]
pub(crate) struct Listed {
    pub id: i64,
    pub request_id: String,
    pub payload: Vec<u8>,
    /// A dead letter's details or a record's progress, as JSON.
    pub notes: String,
    /// For a dead letter it is `Event`.
    pub lane: Lane,
    /// How long a dead letter has been one, if the store has a clock of its own for that.
    pub kept_for: Option<Duration>,
    pub history: History,
}

/// What a dead letter remembers of its event. One of an earlier release has none of it.
#[derive(Clone, Default)]
pub(crate) struct History {
    pub key: Option<Vec<u8>>,
    pub arrived_at: Option<SystemTime>,
    /// JSON.
    pub attempts: Option<String>,
}

/// Takes rows off a list. Those that have gone since they were listed are passed over.
pub(crate) struct ListChange {
    pub list: List,
    /// Each id with its request id, because SQLite gives a finished record's id to a new row.
    pub rows: Vec<(i64, String)>,
    /// A dead letter becomes a new event, and a record that no worker holds falls due. Otherwise
    /// the rows are deleted.
    pub redrive: bool,
}

/// A function's numbers at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tally {
    /// The rows of the queue and of the inbox, in all lanes.
    pub rows: u64,
    pub running: u64,
    pub records: u64,
    pub dead_letters: u64,
    /// Of the events that wait or run, leaving out those whose delay has not passed.
    pub oldest_age: Option<Duration>,
    pub is_paused: bool,
}

#[cfg(any(feature = "sqlite", feature = "postgres-own-tls"))]
impl ListChange {
    /// What each row that is cleared adds to the function's rows in the queue.
    pub(super) fn backlog_change(&self) -> i64 {
        match (self.list, self.redrive) {
            (List::DeadLetters, true) => 1,
            (List::Records, false) => -1,
            _ => 0,
        }
    }
}
