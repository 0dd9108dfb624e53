//! The state of a stored row, and what changes it. Stores only read and write this state.

use super::exchange::{Claim, Lane, Lease, Outcome, Settlement};
use super::numbers::{micros, span};
use std::sync::Arc;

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
}

/// The order in which a store applies settlements, so that of one claim's a result beats a release.
pub(super) fn by_precedence(settlements: &[Arc<Settlement>]) -> impl Iterator<Item = &Settlement> {
    let all = settlements.iter().map(|settlement| &**settlement);
    all.clone().filter(|one| one.is_result()).chain(all.filter(|one| !one.is_result()))
}

impl RowState {
    pub(super) fn new(due_at: i64) -> Self {
        let (lane, hold) = (Lane::Event, Hold::Free);
        Self { lane, hold, enqueued_at: due_at, due_at, lapses: 0, refused_by: Vec::new() }
    }

    /// What a worker gets when it claims the row. The store then marks the row as held.
    pub(super) fn claim(
        &self,
        lease: Lease,
        (request_id, payload, progress): (String, Vec<u8>, String),
        now: i64,
    ) -> Claim {
        let (age, charged) = (span(now - self.enqueued_at), self.hold != Hold::Free);
        let (lapses, refused_by) = (self.lapses, self.refused_by.clone());
        Claim { lease, request_id, payload, progress, age, charged, lapses, refused_by }
    }

    pub(super) fn accepts(&self, settlement: &Settlement) -> bool {
        let token = settlement.lease.token;
        self.hold == Hold::Held(token)
            || (self.hold == Hold::Charged(token) && settlement.is_result())
    }

    /// The state after a settlement that it [accepts](Self::accepts). `None` removes the row.
    pub(super) fn after(mut self, settlement: &Settlement, now: i64) -> Option<Self> {
        self.hold = Hold::Free;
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
                self.lapses += u32::from(release.lapsed);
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
