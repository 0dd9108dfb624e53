//! The rules for one process's claims: how long each is kept, and when one runs alone. The ledger
//! does no I/O and reads no clock.
//!
//! No other process touches this process's claims while it is alive. So the ledger must give back
//! the claims that its own workers cannot finish, as when a handler blocks their thread.

#[cfg(any(feature = "sqlite", feature = "postgres-own-tls"))]
mod audit;
mod suspect;

pub(crate) use suspect::Permit;

use super::exchange::{Claim, EXCHANGE_BYTES, Lease, Outcome, Release, Settlement};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use suspect::Suspect;

/// How long a claim is kept if its attempt does not start.
pub(crate) const START_WITHIN: Duration = Duration::from_secs(2);
/// How long a claim is kept after its attempt should have timed out.
pub(crate) const OVERRUN: Duration = Duration::from_secs(3);
/// How long a worker has to write a result before a sweep does.
const WRITE_WITHIN: Duration = Duration::from_secs(3);
/// The ceiling of the waits that double.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// The bytes that each result counts for beyond its own, so that the limit on unwritten results
/// also bounds many small ones.
const RESULT_OVERHEAD: usize = 1024;

pub(crate) struct Ledger {
    process: i64,
    exchanges: i64,
    /// The tokens of the exchanges under way, each with its worker and its start.
    open: BTreeMap<i64, (i64, Instant)>,
    claims: BTreeMap<Lease, Entry>,
    accounts: BTreeMap<i64, Account>,
    suspect: Option<Suspect>,
    next_sweep: Option<Instant>,
    /// When an exchange that claims last failed, for as long as that failure still calls for
    /// audits.
    last_failure: Option<Instant>,
    last_audit: Option<Instant>,
}

struct Entry {
    function: Arc<str>,
    worker: i64,
    state: State,
}

enum State {
    Waiting {
        until: Instant,
        charged: bool,
    },
    /// `polled` is set while the attempt's future is being polled.
    Running {
        until: Instant,
        polled: Arc<AtomicBool>,
    },
    Finished {
        until: Instant,
        result: Arc<Settlement>,
        refusals: u32,
    },
}

impl State {
    fn until(&self) -> Instant {
        let (Self::Waiting { until, .. }
        | Self::Running { until, .. }
        | Self::Finished { until, .. }) = self;
        *until
    }

    fn weight(&self) -> usize {
        let Self::Finished { result, .. } = self else { return 0 };
        result.bytes() + RESULT_OVERHEAD
    }
}

/// What the ledger knows of one worker.
#[derive(Default)]
struct Account {
    /// The weight of its results that are not written yet.
    unwritten: usize,
    /// The sweeps that took claims from it since it last started one. Each doubles its time to
    /// start, so that a worker on a crowded thread still gets something done.
    missed: u32,
}

fn doubled(wait: Duration, times: u32) -> Duration {
    wait * (1 << times.min(16))
}

impl Ledger {
    pub(crate) fn new(process: i64) -> Self {
        Self {
            process,
            exchanges: 0,
            open: BTreeMap::new(),
            claims: BTreeMap::new(),
            accounts: BTreeMap::new(),
            suspect: None,
            next_sweep: None,
            last_failure: None,
            last_audit: None,
        }
    }

    /// Whether so many of a worker's results wait for the store that it should make no more.
    pub(crate) fn is_behind(&self, worker: i64) -> bool {
        self.accounts.get(&worker).is_some_and(|account| account.unwritten >= 2 * EXCHANGE_BYTES)
    }

    pub(crate) fn has_unwritten(&self, worker: i64) -> bool {
        self.accounts.get(&worker).is_some_and(|account| account.unwritten > 0)
    }

    /// The token for an exchange that claims. It must be given to `claimed` or to `failed`.
    pub(crate) fn open(&mut self, worker: i64, now: Instant) -> i64 {
        self.exchanges = (self.exchanges + 1) % (1 << Lease::COUNTER_BITS);
        let token = self.process << Lease::COUNTER_BITS | self.exchanges;
        self.open.insert(token, (worker, now));
        token
    }

    /// Enters an exchange's claims. False if a sweep has given them back, so that none may start.
    pub(crate) fn claimed<'a>(
        &mut self,
        token: i64,
        function: &Arc<str>,
        claims: impl Iterator<Item = &'a Claim>,
        now: Instant,
    ) -> bool {
        let Some((worker, _)) = self.open.remove(&token) else { return false };
        let until = now + self.time_to_start(worker);
        for &Claim { lease, charged, .. } in claims {
            let state = State::Waiting { until, charged };
            self.claims.insert(lease, Entry { function: Arc::clone(function), worker, state });
            self.sweep_by(until);
        }
        true
    }

    /// Notes that an exchange failed. It may have been committed although its answer was lost, so
    /// this makes an audit due.
    pub(crate) fn failed(&mut self, token: i64, now: Instant) {
        self.open.remove(&token);
        (self.last_failure, self.last_audit) = (Some(now), None);
    }

    fn time_to_start(&self, worker: i64) -> Duration {
        let missed = self.accounts.get(&worker).map_or(0, |account| account.missed);
        doubled(START_WITHIN, missed).min(LONGEST_WAIT)
    }

    /// Notes the start of an attempt that has this time limit. False if the claim is gone.
    pub(crate) fn start(
        &mut self,
        lease: Lease,
        limit: Duration,
        polled: Arc<AtomicBool>,
        now: Instant,
    ) -> bool {
        let Some(Entry { worker, state: state @ State::Waiting { .. }, .. }) =
            self.claims.get_mut(&lease)
        else {
            return false;
        };
        *state = State::Running { until: now + limit + OVERRUN, polled };
        self.accounts.entry(*worker).or_default().missed = 0;
        true
    }

    /// Whether a running attempt has outlasted its claim.
    pub(crate) fn is_overdue(&self, lease: Lease, now: Instant) -> bool {
        !matches!(self.claims.get(&lease), Some(Entry { state: State::Running { until, .. }, .. }) if now < *until)
    }

    /// The claim is kept until this result is written.
    pub(crate) fn finish(&mut self, result: &Arc<Settlement>, now: Instant) {
        self.hold(Arc::clone(result), now + WRITE_WITHIN, 0);
    }

    fn hold(&mut self, result: Arc<Settlement>, until: Instant, refusals: u32) {
        let Some(entry) = self.claims.get_mut(&result.lease) else { return };
        let account = self.accounts.entry(entry.worker).or_default();
        account.unwritten -= entry.state.weight();
        entry.state = State::Finished { until, result, refusals };
        account.unwritten += entry.state.weight();
        self.sweep_by(until);
    }

    /// Ends a claim, unless a newer result has taken this one's place.
    pub(crate) fn written(&mut self, written: &Arc<Settlement>) {
        if self.refusals_of(written).is_none() {
            return;
        }
        if let Some(entry) = self.claims.remove(&written.lease) {
            self.accounts.entry(entry.worker).or_default().unwritten -= entry.state.weight();
        }
        self.suspect.take_if(|suspect| suspect.lease == written.lease);
        if self.claims.is_empty() {
            self.next_sweep = None;
        }
    }

    /// The store refused this result. Sweeps try it again, less and less often.
    pub(crate) fn refused(&mut self, result: &Arc<Settlement>, now: Instant) {
        let Some(refusals) = self.refusals_of(result) else { return };
        let wait = doubled(Duration::from_millis(500), refusals).min(LONGEST_WAIT);
        self.hold(Arc::clone(result), now + wait, refusals.saturating_add(1));
        self.suspect.take_if(|suspect| suspect.lease == result.lease);
    }

    fn refusals_of(&self, held: &Arc<Settlement>) -> Option<u32> {
        match &self.claims.get(&held.lease)?.state {
            State::Finished { result, refusals, .. } if Arc::ptr_eq(result, held) => {
                Some(*refusals)
            }
            _ => None,
        }
    }

    /// A worker has ended, or was dropped with its runtime. What it has not finished goes back.
    pub(crate) fn left(&mut self, worker: i64, now: Instant) {
        let open = self.open.iter().filter(|(_, (owner, _))| *owner == worker);
        for token in open.map(|(token, _)| *token).collect::<Vec<i64>>() {
            self.failed(token, now);
        }
        let own = self.claims.iter().filter(|(_, entry)| entry.worker == worker);
        let results = own.map(|(lease, entry)| match &entry.state {
            State::Waiting { charged, .. } => release(*lease, *charged, false),
            State::Running { .. } => release(*lease, false, false),
            State::Finished { result, .. } => Arc::clone(result),
        });
        for result in results.collect::<Vec<_>>() {
            self.hold(result, now, 0);
        }
        self.accounts
            .retain(|id, account| account.unwritten > 0 || (account.missed > 0 && *id != worker));
    }

    fn sweep_by(&mut self, time: Instant) {
        self.next_sweep = Some(self.next_sweep.map_or(time, |next| next.min(time)));
    }

    pub(crate) fn next_sweep(&self) -> Option<Instant> {
        self.next_sweep
    }

    /// Gives up the claims whose time is over. Returns the results that their workers have not
    /// written, each with its function.
    pub(crate) fn sweep(&mut self, now: Instant) -> Vec<(Arc<str>, Arc<Settlement>)> {
        if self.next_sweep.is_none_or(|next| now < next) {
            return Vec::new();
        }
        let (mut results, mut late_workers) = (Vec::new(), BTreeSet::new());
        for (lease, entry) in self.claims.iter().filter(|(_, entry)| entry.state.until() <= now) {
            let (result, refusals) = match &entry.state {
                State::Waiting { charged, .. } => {
                    self.open.remove(&lease.token);
                    late_workers.insert(entry.worker);
                    (release(*lease, *charged, false), 0)
                }
                // Only an overdue attempt that is being polled is charged, because that one blocks
                // the thread. Any other is just held up by it.
                State::Running { polled, .. } => (release(*lease, polled.load(Relaxed), true), 0),
                State::Finished { result, refusals, .. } => (Arc::clone(result), *refusals),
            };
            results.push((Arc::clone(&entry.function), result, refusals));
        }
        for worker in late_workers {
            self.accounts.entry(worker).or_default().missed += 1;
        }
        let results = results.into_iter().map(|(function, result, refusals)| {
            self.hold(Arc::clone(&result), now + Duration::from_secs(1), refusals);
            (function, result)
        });
        let results = results.collect();
        self.next_sweep = self.claims.values().map(|entry| entry.state.until()).min();
        results
    }
}

fn release(lease: Lease, charged: bool, lapsed: bool) -> Arc<Settlement> {
    Arc::new(lease.settle(Outcome::Release(Release { charged, lapsed })))
}

#[cfg(test)]
mod tests;
