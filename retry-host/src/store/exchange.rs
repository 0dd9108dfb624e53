//! What an invoker and a store tell each other. One exchange is one transaction.

use std::time::Duration;

/// What a row of the queue holds. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lane {
    Event = 0,
    SuccessRecord = 1,
    FailureRecord = 2,
}

/// A store applies these in the order of the fields, so a result that is a little late still wins
/// over the lapse of its lease, and a new event can be claimed at once.
pub(crate) struct Exchange {
    pub function: String,
    pub settlements: Vec<Settlement>,
    pub arrivals: Vec<Arrival>,
    /// Arrivals are accepted in order, while the function has fewer rows than this.
    pub capacity: u64,
    pub wants: Vec<Want>,
    /// The token of this exchange's leases.
    pub token: i64,
}

impl Exchange {
    /// The arrivals that fit beside `backlog` rows.
    pub(super) fn accepted(&self, backlog: u64) -> &[Arrival] {
        let room = usize::try_from(self.capacity.saturating_sub(backlog)).unwrap_or(usize::MAX);
        &self.arrivals[..room.min(self.arrivals.len())]
    }
}

pub(crate) struct Arrival {
    pub request_id: String,
    pub payload: Vec<u8>,
}

/// Ends a lease. It has no effect unless the row still has this token.
#[derive(Clone)]
pub(crate) struct Settlement {
    pub id: i64,
    pub token: i64,
    /// Copies the row's payload to a dead letter with these details.
    pub dead_letter: Option<String>,
    /// `None` removes the row.
    pub next: Option<Next>,
}

#[derive(Clone)]
pub(crate) struct Next {
    pub lane: Lane,
    pub delay: Duration,
    pub progress: String,
    /// Replaces the payload.
    pub payload: Option<Vec<u8>>,
}

/// Asks for the rows of a lane that have been due longest.
pub(crate) struct Want {
    pub lane: Lane,
    pub most: usize,
    pub lease: Duration,
}

pub(crate) struct Reply {
    pub accepted: usize,
    /// The function's rows, in all lanes.
    pub backlog: u64,
    /// One for each want.
    pub offers: Vec<Offer>,
}

pub(crate) struct Offer {
    pub claims: Vec<Claim>,
    /// The time until a row is due or a lease lapses. `None` if the lane is empty.
    pub next_due: Option<Duration>,
}

pub(crate) struct Claim {
    pub id: i64,
    pub token: i64,
    pub request_id: String,
    pub payload: Vec<u8>,
    /// The invoker's notes, as JSON. Empty for a new row.
    pub progress: String,
    pub age: Duration,
    /// Whether an earlier lease ran out without a settlement.
    pub lapsed: bool,
}

impl Claim {
    pub(crate) fn settle(&self, next: Option<Next>) -> Settlement {
        Settlement { id: self.id, token: self.token, dead_letter: None, next }
    }

    /// Keeps the payload, due after `delay`.
    pub(crate) fn put_back(&self, lane: Lane, delay: Duration, progress: String) -> Settlement {
        self.settle(Some(Next { lane, delay, progress, payload: None }))
    }
}

#[derive(Clone)]
pub(crate) struct StoredLetter {
    pub id: i64,
    pub request_id: String,
    pub payload: Vec<u8>,
    pub details: String,
}
