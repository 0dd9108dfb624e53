//! What an operator asks of a store about the events that wait or run, and about their workers.

use super::numbers::span;
use std::time::{Duration, SystemTime};

/// One query for a function's events. Only `InboxId` and `QueuedId` read rows that they do not
/// return, apart from those that workers hold.
#[cfg_attr(not(any(feature = "sqlite", feature = "postgres-own-tls")), expect(dead_code))]
pub(crate) enum Search {
    /// In the order of their ids.
    Running {
        after: i64,
        rows: u32,
    },
    /// The waiting events of the queue, in the order of their `due_at` and id.
    Queued {
        after: (i64, i64),
        rows: u32,
    },
    /// In the order of their ids.
    Inbox {
        after: i64,
        rows: u32,
    },
    /// Among the rows that have a claim's token.
    HeldId(String),
    QueuedId(String),
    InboxId(String),
    QueuedKey(Vec<u8>),
    /// The first with this key.
    InboxKey(Vec<u8>),
}

/// Where an event's row is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Spot {
    Running { id: i64 },
    Queued { due_at: i64, id: i64 },
    Inbox { id: i64 },
}

#[derive(Clone)]
pub(crate) struct EventRow {
    pub spot: Spot,
    pub request_id: String,
    pub payload: Vec<u8>,
    pub key: Option<Vec<u8>>,
    pub progress: String,
    pub arrived_at: SystemTime,
    /// The end of its delay or of a retry's wait, while that lies ahead.
    pub due_at: Option<SystemTime>,
    /// Whether its latest claim has ended with no word from its handler, or has not ended.
    pub is_unanswered: bool,
}

/// `id, due_at, enqueued_at, is_running, may_wait, is_unanswered, key, request_id, progress, payload`. An event may
/// wait for a time if nobody has claimed it, and it was given a delay or has been put back.
pub(super) type EventColumns =
    (i64, i64, i64, bool, bool, bool, Option<Vec<u8>>, String, String, Vec<u8>);

impl Search {
    /// `now` is on the store's clock, and `today` is the same moment as a time of day.
    pub(super) fn row(&self, columns: EventColumns, now: i64, today: SystemTime) -> EventRow {
        let (
            id,
            due_at,
            enqueued_at,
            is_running,
            may_wait,
            is_unanswered,
            key,
            request_id,
            progress,
            payload,
        ) = columns;
        let spot = match self {
            Self::Inbox { .. } | Self::InboxId(_) | Self::InboxKey(_) => Spot::Inbox { id },
            _ if is_running => Spot::Running { id },
            _ => Spot::Queued { due_at, id },
        };
        let time = |at: i64| today + span(at.saturating_sub(now)) - span(now.saturating_sub(at));
        let due_at = (may_wait && due_at > now).then(|| time(due_at));
        EventRow {
            spot,
            request_id,
            payload,
            key,
            progress,
            arrived_at: time(enqueued_at),
            due_at,
            is_unanswered,
        }
    }
}

/// A change to an event that was found waiting.
#[cfg_attr(not(any(feature = "sqlite", feature = "postgres-own-tls")), expect(dead_code))]
pub(crate) struct EventChange {
    pub spot: Spot,
    /// SQLite gives a finished event's id to a new row.
    pub request_id: String,
    pub action: EventAction,
}

#[cfg_attr(not(any(feature = "sqlite", feature = "postgres-own-tls")), expect(dead_code))]
pub(crate) enum EventAction {
    /// Also deletes the inbox's rows with this key, which would otherwise take the event's place.
    Cancel { duplicates: Option<Vec<u8>> },
    /// Puts it ahead of all that are due.
    RunNow,
}

/// Counts among the first rows of three ranges, of which no more than a limit are read.
#[derive(Clone, Copy, Default)]
pub(crate) struct Census {
    /// The rows that are due and have no token.
    pub due: u64,
    /// All the rows whose claims have ended without a result.
    pub lapsed: u64,
    /// The rows that lie ahead, and the delayed and the retrying ones among them.
    pub ahead: [u64; 3],
    /// The rows that have been put back, and the retrying ones among them.
    pub put_back: [u64; 2],
    /// The inbox's rows, and the delayed ones among them.
    pub inbox: [u64; 2],
}

/// A living worker.
#[derive(Clone, Debug)]
pub(crate) struct WorkerRow {
    pub id: i64,
    pub silent_for: Duration,
    pub concurrency: u64,
    pub timeout: Duration,
    pub policy: String,
    pub on_success: bool,
    pub on_failure: bool,
}

#[cfg(any(feature = "sqlite", feature = "postgres-own-tls"))]
mod columns {
    use super::{Census, WorkerRow};
    use crate::store::numbers::{span, unsigned};

    /// The fields in order.
    type CensusColumns = (i64, i64, i64, i64, i64, i64, i64, i64, i64);
    type WorkerColumns = (i64, i64, i64, i64, String, bool, bool);

    impl Census {
        pub(in crate::store) fn from_columns(columns: CensusColumns) -> Self {
            let [due, lapsed, ahead @ .., put_back, retrying, inbox, delayed] =
                <[i64; 9]>::from(columns).map(unsigned);
            Self { due, lapsed, ahead, put_back: [put_back, retrying], inbox: [inbox, delayed] }
        }
    }

    impl WorkerRow {
        pub(in crate::store) fn from_columns(columns: WorkerColumns) -> Self {
            let (id, silence, concurrency, timeout, policy, on_success, on_failure) = columns;
            let (concurrency, timeout) = (unsigned(concurrency), span(timeout));
            let silent_for = span(silence);
            Self { id, silent_for, concurrency, timeout, policy, on_success, on_failure }
        }
    }
}
