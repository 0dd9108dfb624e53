//! Audits, which find the claims that a database holds for this process but the ledger has not
//! heard of. That happens when an exchange's answer was lost, or waits for a thread that is
//! blocked.

use super::{Entry, Ledger, START_WITHIN, State};
use crate::store::exchange::Lease;
use std::time::{Duration, Instant};

impl Ledger {
    /// A commit whose answer was lost may itself arrive late, so audits go on for a while.
    const AUDIT_FOR: Duration = Duration::from_secs(60);

    pub(crate) fn is_empty(&self) -> bool {
        self.claims.is_empty() && self.last_failure.is_none()
    }

    pub(crate) fn needs_audit(&self, now: Instant) -> bool {
        let is_stuck = self.open.values().any(|(_, started)| *started + START_WITHIN <= now);
        (is_stuck || self.last_failure.is_some())
            && self.last_audit.is_none_or(|last| last + START_WITHIN <= now)
    }

    /// Enters those of the claims that are new, for a sweep to give back.
    pub(crate) fn audited(&mut self, held: Vec<(String, Lease)>, started: Instant) {
        for (function, lease) in held {
            let (worker, until) = match self.open.get(&lease.token) {
                Some(&(worker, _)) => (worker, started + self.time_to_start(worker)),
                None => (0, started),
            };
            let state = State::Waiting { until, charged: false };
            self.claims.entry(lease).or_insert(Entry { function: function.into(), worker, state });
            self.sweep_by(until);
        }
        self.last_audit = Some(started);
        self.last_failure.take_if(|failure| *failure + Self::AUDIT_FOR <= started);
    }
}
