//! Finds the event that crashes its process. A lease lapses when it ends without a result, and a
//! process that was killed from outside looks the same as one that an event crashed. So a lapse is
//! charged, which means counted as a failed attempt, only to a claim that was its process's only
//! work. With each lapse a claim has fewer beside it, as its worker's slots see to. After four it is
//! a suspect: the process finishes all its other work, and then runs that claim alone.

use super::{Entry, Ledger, START_WITHIN, State, doubled};
use crate::store::exchange::{Claim, Lease};
use std::time::{Duration, Instant};

/// A claim with this many lapses may be what kills its process, so it runs alone.
const SUSPECT: u32 = 4;
/// How long a suspect waits for the process's other work to end, and then how long it keeps new
/// work out. It doubles with each further lapse, so that an event which takes long to crash its
/// process is still found.
const SOLITUDE: Duration = Duration::from_secs(30);

pub(super) struct Suspect {
    pub lease: Lease,
    until: Instant,
    running: bool,
}

/// What to do with a claim for which a slot is free.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Permit {
    Start,
    StartAlone,
    /// Ask again when other work ends, and at this time.
    Wait(Instant),
    Release,
}

impl Ledger {
    /// Until when a suspect keeps all workers from claiming.
    pub(crate) fn closed_until(&self, now: Instant) -> Option<Instant> {
        let suspect =
            self.suspect.as_ref().filter(|suspect| !suspect.running || now < suspect.until);
        suspect.map(|suspect| suspect.until.max(now + Duration::from_millis(100)))
    }

    pub(crate) fn is_suspect(&self, lease: Lease) -> bool {
        self.suspect.as_ref().is_some_and(|suspect| suspect.lease == lease)
    }

    pub(crate) fn has_suspect(&self) -> bool {
        self.suspect.is_some()
    }

    pub(crate) fn permit(&mut self, claim: &Claim, now: Instant) -> Permit {
        let is_the_suspect = self.is_suspect(claim.lease);
        if !is_the_suspect && self.closed_until(now).is_some() {
            return Permit::Release;
        }
        // A claim that is charged does not reach the handler.
        if claim.lapses < SUSPECT || claim.charged {
            return Permit::Start;
        }
        let solitude = doubled(SOLITUDE, claim.lapses - SUSPECT);
        let mut suspect = (self.suspect.take().filter(|_| is_the_suspect)).unwrap_or(Suspect {
            lease: claim.lease,
            until: now + solitude,
            running: false,
        });
        // Results that the store has refused do not count as other work, because waiting would not
        // end them.
        let mut work = (self.claims.values())
            .filter(|entry| !matches!(entry.state, State::Finished { refusals: 1.., .. }));
        suspect.running = now >= suspect.until || (self.open.is_empty() && work.nth(1).is_none());
        let Some(Entry { state: State::Waiting { until, .. }, .. }) =
            self.claims.get_mut(&claim.lease)
        else {
            return Permit::Release;
        };
        let permit = if suspect.running {
            (*until, suspect.until) = (now + START_WITHIN, now + solitude);
            Permit::StartAlone
        } else {
            *until = suspect.until + START_WITHIN;
            Permit::Wait(suspect.until)
        };
        self.suspect = Some(suspect);
        permit
    }
}
