//! The state of a stored row, and what changes it. Stores only read and write this state.

use super::exchange::{Claim, Destinations, Lane, Lease, NewRecord, Outcome, Settlement};
use super::numbers::{micros, span};
use std::sync::Arc;
use std::time::Duration;

/// Who has a row, by the token of their claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hold {
    Free,
    Held(i64),
    /// The claim ended without a result, and the next one is to count a failed attempt.
    Charged(i64),
}

#[derive(Clone, Debug)]
pub(super) struct RowState {
    pub lane: Lane,
    pub hold: Hold,
    /// When its age began.
    pub enqueued_at: i64,
    pub due_at: i64,
    /// How many claims in a row have ended without a result.
    pub lapses: u32,
    /// The workers that could not read the event.
    pub refused_by: Vec<i64>,
    /// The token of a claim that has lapsed, until another attempt begins.
    pub lapsed_token: Option<i64>,
}

/// What a claim takes from its function as a whole.
#[derive(Clone)]
pub(super) struct Situation {
    pub now: i64,
    /// The beginning and the end of each pause that is over.
    pub pauses: Vec<(i64, i64)>,
    pub destinations: Destinations,
}

impl Situation {
    fn age(&self, since: i64) -> Duration {
        let overlaps = self
            .pauses
            .iter()
            .map(|(began, ended)| (self.now.min(*ended) - since.max(*began)).max(0));
        span(self.now - since - overlaps.sum::<i64>())
    }
}

/// What an exchange's settlements come to.
#[derive(Default)]
pub(super) struct Settled<'a> {
    #[cfg_attr(not(any(feature = "sqlite", feature = "postgres-own-tls")), expect(dead_code))]
    pub removed: i64,
    pub records: Vec<NewRecord<'a>>,
    pub too_late: Vec<String>,
}

impl<'a> Settled<'a> {
    /// Notes a success whose claim no longer held the row. The store has applied it to the row if
    /// that accepts it, and has deleted the dead letter with its token if there is one.
    pub(super) fn note_late(
        &mut self,
        settlement: &'a Settlement,
        had_row: bool,
        had_letter: bool,
    ) {
        let Some(success) = settlement.success.as_ref().filter(|_| !had_row) else { return };
        let request_id = &success.request_id;
        if had_letter {
            let record = |payload| NewRecord { lane: Lane::SuccessRecord, request_id, payload };
            self.records.extend(settlement.content().1.map(record));
        } else if success.is_overdue {
            self.too_late.push(request_id.clone());
        }
    }
}

/// The order in which a store applies settlements. Of those for one row a success wins, and any
/// result beats a release.
pub(super) fn by_precedence(settlements: &[Arc<Settlement>]) -> Vec<&Settlement> {
    let mut all: Vec<&Settlement> = settlements.iter().map(|one| &**one).collect();
    all.sort_by_key(|one| (one.success.is_none(), !one.is_result()));
    all
}

impl RowState {
    pub(super) fn new(due_at: i64) -> Self {
        let (lane, hold) = (Lane::Event, Hold::Free);
        Self {
            lane,
            hold,
            enqueued_at: due_at,
            due_at,
            lapses: 0,
            refused_by: Vec::new(),
            lapsed_token: None,
        }
    }

    /// What a worker gets when it claims the row. The row is then [held](Self::hold).
    pub(super) fn claim(
        &self,
        lease: Lease,
        (request_id, payload, progress): (String, Vec<u8>, String),
        situation: &Situation,
    ) -> Claim {
        let (age, charged) = (situation.age(self.enqueued_at), self.hold != Hold::Free);
        let (lapses, refused_by) = (self.lapses, self.refused_by.clone());
        Claim {
            lease,
            request_id,
            payload,
            progress,
            age,
            charged,
            lapses,
            refused_by,
            destinations: situation.destinations,
        }
    }

    /// A database does this for all the rows of a claim at once, in SQL. A charged claim makes no
    /// attempt, and nor does that of a record.
    pub(super) fn hold(&mut self, token: i64) {
        if (self.hold, self.lane) == (Hold::Free, Lane::Event) {
            self.lapsed_token = None;
        }
        self.hold = Hold::Held(token);
    }

    pub(super) fn is_held_by(&self, lease: Lease) -> bool {
        self.hold == Hold::Held(lease.token)
    }

    pub(super) fn accepts(&self, settlement: &Settlement) -> bool {
        let token = settlement.lease.token;
        self.is_held_by(settlement.lease)
            || (self.hold == Hold::Charged(token) && settlement.is_result())
            || (self.lapsed_token == Some(token) && settlement.success.is_some())
    }

    /// The state after a settlement that it [accepts](Self::accepts). `None` removes the row.
    pub(super) fn after(mut self, settlement: &Settlement, now: i64) -> Option<Self> {
        self.hold = Hold::Free;
        self.lapsed_token.take_if(|_| settlement.success.is_some());
        match &settlement.outcome {
            Outcome::Remove => return None,
            Outcome::Next(next) => {
                (self.lane, self.lapses) = (next.lane, next.lapses);
                self.due_at = now.saturating_add(micros(next.delay));
                self.refused_by.clear();
            }
            Outcome::Release(release) => {
                if release.charged {
                    self.hold = Hold::Charged(settlement.lease.token);
                }
                if release.lapsed {
                    self.lapses += 1;
                    self.lapsed_token.get_or_insert(settlement.lease.token);
                }
                self.due_at = self.enqueued_at.min(now);
            }
            Outcome::Unreadable { worker } => {
                self.refused_by.retain(|other| other != worker);
                self.refused_by.push(*worker);
                self.due_at = now;
            }
        }
        Some(self)
    }
}
