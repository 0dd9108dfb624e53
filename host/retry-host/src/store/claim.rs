//! A claimed row, and the ways in which its claim can end.

use std::time::Duration;

/// What a row of the queue holds. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lane {
    Event = 0,
    SuccessRecord = 1,
    FailureRecord = 2,
}

impl Lane {
    pub(crate) const ALL: [Self; 3] = [Self::Event, Self::SuccessRecord, Self::FailureRecord];

    /// The builder's method that sets the destination of this lane's records.
    pub(crate) fn destination(self) -> &'static str {
        if self == Self::SuccessRecord { "on_success" } else { "on_failure" }
    }
}

/// A row, and the token under which it was claimed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Lease {
    pub token: i64,
    pub id: i64,
}

impl Lease {
    /// A token's low bits count its process's exchanges, and the rest is that process's id. The
    /// SQL of both databases relies on this number.
    pub(crate) const COUNTER_BITS: u32 = 24;

    pub(crate) fn settle(self, outcome: Outcome) -> Settlement {
        Settlement { lease: self, dead_letter: None, success: None, outcome }
    }
}

/// Ends a lease. It has no effect once another attempt has begun, and is safe to send twice.
pub(crate) struct Settlement {
    pub lease: Lease,
    /// Copies the row's event to a dead letter.
    pub dead_letter: Option<Letter>,
    pub success: Option<Success>,
    pub outcome: Outcome,
}

/// What a dead letter has beside its event, each as JSON.
#[derive(Clone, Default)]
pub(crate) struct Letter {
    pub details: String,
    pub attempts: String,
}

/// Marks an event's success. That counts even after its claim has lapsed, until another attempt
/// begins, and takes back a dead letter that the lapse has caused.
pub(crate) struct Success {
    pub request_id: String,
    /// Whether the worker knows that it is late. Any other that changes nothing was sent twice.
    pub is_overdue: bool,
}

impl Settlement {
    pub(super) fn is_result(&self) -> bool {
        !matches!(self.outcome, Outcome::Release(_))
    }

    /// Whether there is nothing to it but to delete the row, as long as its claim holds that.
    #[cfg(any(feature = "sqlite", feature = "postgres-own-tls"))]
    pub(super) fn only_removes(&self) -> bool {
        matches!(self.outcome, Outcome::Remove)
            && self.dead_letter.is_none()
            && self.success.as_ref().is_none_or(|success| !success.is_overdue)
    }

    /// The row's new progress and payload. `None` keeps what it has.
    pub(super) fn content(&self) -> (Option<&str>, Option<&[u8]>) {
        let Outcome::Next(next) = &self.outcome else { return (None, None) };
        (Some(&next.progress), next.payload.as_deref())
    }

    pub(crate) fn bytes(&self) -> usize {
        let Outcome::Next(next) = &self.outcome else { return 0 };
        next.progress.len() + next.payload.as_ref().map_or(0, Vec::len)
    }
}

/// A record for an event that has no row to turn into one.
pub(super) struct NewRecord<'a> {
    pub lane: Lane,
    pub request_id: &'a str,
    pub payload: &'a [u8],
}

/// The destinations that a worker has, or that any worker of a function has had lately.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Destinations {
    pub on_success: bool,
    pub on_failure: bool,
}

impl Destinations {
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            on_success: self.on_success || other.on_success,
            on_failure: self.on_failure || other.on_failure,
        }
    }
}

pub(crate) enum Outcome {
    Remove,
    Next(Next),
    /// The row is due again as it was, in the place that its age gives it.
    Release(Release),
    /// This worker cannot read the event. It goes to the end of the queue, for the others.
    Unreadable {
        worker: i64,
    },
}

pub(crate) struct Next {
    pub lane: Lane,
    pub delay: Duration,
    pub progress: String,
    /// Replaces the payload.
    pub payload: Option<Vec<u8>>,
    pub lapses: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Release {
    /// The next worker to claim the row is to count a lost attempt.
    pub charged: bool,
    /// Adds one to the row's lapses.
    pub lapsed: bool,
}

pub(crate) struct Claim {
    pub lease: Lease,
    pub request_id: String,
    pub payload: Vec<u8>,
    /// The invoker's notes, as JSON. Empty for a new row.
    pub progress: String,
    /// Without the time for which the queue was paused.
    pub age: Duration,
    /// Whether an earlier attempt was lost, and is to be counted.
    pub charged: bool,
    /// How many leases in a row have ended without a result.
    pub lapses: u32,
    /// The workers that could not read the event.
    pub refused_by: Vec<i64>,
    pub destinations: Destinations,
}

impl Claim {
    pub(crate) fn bytes(&self) -> usize {
        self.payload.len() + self.progress.len()
    }

    /// Gives the row back as it was.
    pub(crate) fn release(&self) -> Settlement {
        self.lease.settle(Outcome::Release(Release { charged: self.charged, lapsed: false }))
    }

    /// Puts the row back with its payload, due after `delay`. Its lapses are reset only if an
    /// attempt ran to its end, and not if the claim only counted a lost one.
    pub(crate) fn put_back(&self, lane: Lane, delay: Duration, progress: String) -> Settlement {
        let lapses = if self.charged { self.lapses } else { 0 };
        self.lease.settle(Outcome::Next(Next { lane, delay, progress, payload: None, lapses }))
    }
}
