//! What an invoker and a store tell each other. One exchange is one transaction.

use retry_runtime::RetryPolicy;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

/// The most bytes that one exchange carries each way, give or take its last row.
pub(crate) const EXCHANGE_BYTES: usize = 16 << 20;

/// The first rows, up to and including the one with which their sizes reach `limit`.
pub(crate) fn up_to_bytes<T>(
    limit: usize,
    rows: impl Iterator<Item = T>,
    size: impl Fn(&T) -> usize,
) -> impl Iterator<Item = T> {
    let mut bytes = 0;
    rows.take_while(move |row| {
        let has_room = bytes < limit;
        bytes += size(row);
        has_room
    })
}

/// A worker that cannot read an event leaves it to the others for this long. Then it claims the
/// event again, to see whether any of them is left.
pub(super) const LEFT_TO_OTHERS: Duration = Duration::from_secs(5);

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

/// Records are made for a worker's destinations for this long after it has gone, so that none is
/// left out while it restarts.
pub(super) const REMEMBERED: Duration = Duration::from_mins(10);

/// The contents of one transaction. A store applies them in the order of the fields, so a result
/// that is a little late still wins over the lapse of its lease, and a new event can be claimed at
/// once.
#[derive(Clone)]
pub(crate) struct Exchange {
    pub function: Arc<str>,
    pub settlements: Vec<Arc<Settlement>>,
    pub arrivals: Vec<Arc<Arrival>>,
    /// The function's undelivered records, as far as an arrival's limits need to know.
    pub records: u64,
    pub order: Option<Order>,
}

impl Exchange {
    pub(crate) fn new(function: &Arc<str>) -> Self {
        let function = Arc::clone(function);
        Self { function, settlements: Vec::new(), arrivals: Vec::new(), records: 0, order: None }
    }

    /// Whether it gives rows back that another worker could take at once.
    pub(super) fn releases_rows(&self) -> bool {
        let mut outcomes = self.settlements.iter().map(|row| &row.outcome);
        outcomes.any(|outcome| matches!(outcome, Outcome::Release(_) | Outcome::Unreadable { .. }))
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.arrivals.iter().filter_map(|arrival| arrival.key.as_deref())
    }

    /// Decides for each arrival in turn whether to store it, given that the queue has `backlog`
    /// rows.
    pub(super) fn admit(&self, mut backlog: u64, mut live_keys: LiveKeys) -> Vec<Admission> {
        let admissions = self.arrivals.iter().map(|arrival| {
            if let Some(first) = arrival.key.as_ref().and_then(|key| live_keys.get(key)) {
                return Admission::Duplicate(first.clone());
            }
            let added = arrival.events.len() as u64;
            if !arrival.limits.have_room(added, backlog, self.records) {
                return Admission::Full;
            }
            backlog += added;
            if let (Some(key), [event], None) =
                (&arrival.key, &arrival.events[..], &arrival.refusal)
            {
                live_keys.insert(key.clone(), event.request_id.clone());
            }
            Admission::Stored
        });
        admissions.collect()
    }

    fn stored(&self, admissions: &[Admission]) -> impl Iterator<Item = &Arrival> {
        let arrivals = self.arrivals.iter().zip(admissions);
        arrivals.filter(|(_, admission)| **admission == Admission::Stored).map(|(one, _)| &**one)
    }

    /// The events to insert in the queue.
    pub(super) fn admitted(&self, admissions: &[Admission]) -> Vec<(&Arrival, &NewEvent)> {
        let queued = self.stored(admissions).filter(|arrival| arrival.refusal.is_none());
        queued
            .flat_map(|arrival| arrival.events.iter().map(move |event| (arrival, event)))
            .collect()
    }

    /// The events to insert as dead letters, and the records of those that need one.
    pub(super) fn refused(
        &self,
        admissions: &[Admission],
        destinations: Destinations,
    ) -> (Vec<NewLetter<'_>>, Vec<NewRecord<'_>>) {
        let (mut letters, mut records) = (Vec::new(), Vec::new());
        for Arrival { events, key, refusal, .. } in self.stored(admissions) {
            let Some(Refusal { letter, records: payloads, has_destination }) = refusal else {
                continue;
            };
            letters.extend(events.iter().map(|event| NewLetter {
                event,
                key: key.as_deref(),
                letter,
            }));
            if *has_destination || destinations.on_failure {
                records.extend(events.iter().zip(payloads).map(|(event, payload)| NewRecord {
                    lane: Lane::FailureRecord,
                    request_id: &event.request_id,
                    payload,
                }));
            }
        }
        (letters, records)
    }
}

/// Those of an exchange's keys whose events wait or run, each with that event's request id.
pub(super) type LiveKeys = HashMap<Vec<u8>, String>;

/// Events that are stored together or not at all.
pub(crate) struct Arrival {
    pub events: Vec<NewEvent>,
    pub limits: Limits,
    /// They fall due, and begin to age, after this.
    pub delay: Duration,
    /// Only a single event can have one.
    pub key: Option<Vec<u8>>,
    /// Makes them dead letters at once.
    pub refusal: Option<Refusal>,
}

pub(crate) struct Refusal {
    pub letter: Letter,
    /// One for each event.
    pub records: Vec<Vec<u8>>,
    /// If not, the records are stored only for another worker's destination.
    pub has_destination: bool,
}

pub(super) struct NewLetter<'a> {
    pub event: &'a NewEvent,
    pub key: Option<&'a [u8]>,
    pub letter: &'a Letter,
}

pub(crate) struct NewEvent {
    pub request_id: String,
    pub payload: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub capacity: u64,
    /// Without one, records count toward `capacity`.
    pub record_capacity: Option<u64>,
}

impl Limits {
    pub(crate) const DEFAULT: Self = Self { capacity: 1_000_000, record_capacity: None };

    /// The rows that count toward `capacity`.
    pub(crate) fn used(&self, backlog: u64, records: u64) -> u64 {
        if self.record_capacity.is_some() { backlog.saturating_sub(records) } else { backlog }
    }

    pub(crate) fn have_room(&self, added: u64, backlog: u64, records: u64) -> bool {
        self.used(backlog, records).saturating_add(added) <= self.capacity
            && self.record_capacity.is_none_or(|most| records.min(backlog) < most)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Admission {
    Stored,
    Full,
    /// The event with this request id has the same key.
    Duplicate(String),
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

/// What a worker asks to claim. It also enters the worker in the store's list, if it is missing.
#[derive(Clone)]
pub(crate) struct Order {
    pub worker: i64,
    /// The token of these leases.
    pub token: i64,
    pub requests: Vec<Request>,
    pub settings: WorkerSettings,
}

/// What the store's list says of a worker.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct WorkerSettings {
    pub concurrency: usize,
    pub timeout: Option<Duration>,
    pub policy: Option<RetryPolicy>,
    pub destinations: Destinations,
}

/// Asks for the rows of a lane that have been due longest.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub lane: Lane,
    pub rows: usize,
    /// No row is added once the claims have this many bytes.
    pub bytes: usize,
    /// How far a held row's `due_at` moves, which keeps it out of the way of other claims. If its
    /// process is on no list by then, it is claimed again.
    #[cfg_attr(not(any(feature = "sqlite", feature = "postgres-own-tls")), expect(dead_code))]
    pub lease: Duration,
}

impl Request {
    pub(super) fn is_met_by(&self, claims: &[Claim]) -> bool {
        claims.len() >= self.rows || claims.iter().map(Claim::bytes).sum::<usize>() >= self.bytes
    }
}

pub(crate) struct Reply {
    /// One for each arrival.
    pub admissions: Vec<Admission>,
    /// The function's rows, in all lanes.
    pub backlog: u64,
    /// One for each request.
    pub grants: Vec<Grant>,
    /// The request ids of the overdue successes that no longer counted.
    pub too_late: Vec<String>,
}

pub(crate) struct Grant {
    pub claims: Vec<Claim>,
    /// When to ask again: zero if the request was met, so that there may be more. A database looks
    /// only as far ahead as its next poll.
    pub next_due: Option<Duration>,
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::row::{Hold, RowState};

    impl Claim {
        pub(crate) fn of_size(bytes: usize) -> Self {
            Self {
                lease: Lease { token: 1, id: 1 },
                request_id: String::new(),
                payload: vec![0; bytes - bytes / 3],
                progress: " ".repeat(bytes / 3),
                age: Duration::ZERO,
                charged: false,
                lapses: 0,
                refused_by: Vec::new(),
                destinations: Destinations::default(),
            }
        }
    }

    #[test]
    fn the_row_that_reaches_the_limit_is_the_last() {
        let taken = |limit| up_to_bytes(limit, [3, 4, 5].into_iter(), |size| *size).count();
        assert_eq!([0, 3, 4, 7, 8].map(taken), [0, 1, 2, 2, 3]);
    }

    #[test]
    fn a_request_is_met_by_its_rows_or_by_its_bytes() {
        let claims = [9, 12].map(Claim::of_size);
        let is_met = |(rows, bytes)| {
            Request { lane: Lane::Event, rows, bytes, lease: Duration::ZERO }.is_met_by(&claims)
        };
        assert_eq!([(2, 22), (3, 21), (3, 22)].map(is_met), [true, true, false]);
    }

    #[test]
    fn only_a_result_still_applies_after_its_lease_was_charged() {
        let lease = Lease { token: 8, id: 1 };
        for (outcome, is_result) in
            [(Outcome::Remove, true), (Outcome::Release(Release::default()), false)]
        {
            let settlement = lease.settle(outcome);
            let applies = [Hold::Held(8), Hold::Charged(8), Hold::Held(9), Hold::Free]
                .map(|hold| RowState { hold, ..RowState::new(0) }.accepts(&settlement));
            assert_eq!(applies, [true, is_result, false, false]);
            let settlements = vec![Arc::new(settlement)];
            let exchange = Exchange { settlements, ..Exchange::new(&"f".into()) };
            assert_eq!(exchange.releases_rows(), !is_result);
        }
    }

    #[test]
    fn no_event_is_taken_once_the_records_reach_their_capacity() {
        let limits = Limits { capacity: 10, record_capacity: Some(3) };
        assert_eq!([2, 3].map(|records| limits.have_room(1, 5, records)), [true, false]);
    }
}
