//! What an invoker and a store tell each other. One exchange is one transaction.

pub(crate) use super::arrival::*;
pub(crate) use super::claim::*;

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

    /// Whether it may be made in several transactions, of which one may fail while another commits.
    /// That does no harm to results, which can be sent twice, nor to claims, which an audit finds.
    /// But new events would be stored twice, and a release must not get ahead of a late result for
    /// the same lease.
    #[cfg(feature = "postgres-own-tls")]
    pub(super) fn is_divisible(&self) -> bool {
        self.order.is_some() && self.arrivals.is_empty() && !self.releases_rows()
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
