//! This process's workers on one store: their ledger of claims, and the ways to wake them.

use super::exchange::{Lane, Lease};
use super::ledger::Ledger;
use crate::lock::locked;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;
use tokio::sync::{Notify, watch};

pub(crate) struct LocalWorkers {
    pub process: i64,
    clock: fn() -> Instant,
    ledger: Mutex<Ledger>,
    workers: Mutex<BTreeMap<i64, Arc<Signals>>>,
    last_worker: AtomicI64,
    /// Workers that have ended but are still on the store's list.
    departed: Mutex<Vec<i64>>,
    /// Signals when a worker joins or leaves, and when the ledger may allow a claim to start that
    /// it held back before.
    changes: watch::Sender<()>,
}

struct Signals {
    function: Arc<str>,
    lanes: Vec<Lane>,
    wake: Notify,
    /// Whether the worker has asked the store for rows since the last poll.
    asked: AtomicBool,
}

/// A worker's place among the local ones.
pub(crate) struct Member {
    pub id: i64,
    local: Arc<LocalWorkers>,
    signals: Arc<Signals>,
    is_listed: bool,
}

impl LocalWorkers {
    /// The process's id is taken from `random`.
    pub(super) fn new(random: u64, clock: fn() -> Instant) -> Arc<Self> {
        let process = (random >> (Lease::COUNTER_BITS + 1)).max(1).cast_signed();
        Arc::new(Self {
            process,
            clock,
            ledger: Mutex::new(Ledger::new(process)),
            workers: Mutex::default(),
            last_worker: AtomicI64::new(process << Lease::COUNTER_BITS),
            departed: Mutex::default(),
            changes: watch::Sender::new(()),
        })
    }

    pub(crate) fn now(&self) -> Instant {
        (self.clock)()
    }

    /// Converts `time` from the ledger's clock to the clock of a tokio runtime, which now shows
    /// `now`.
    pub(crate) fn on_own_clock(
        &self,
        time: Instant,
        now: tokio::time::Instant,
    ) -> tokio::time::Instant {
        now + time.saturating_duration_since(self.now())
    }

    pub(crate) fn ledger<T>(&self, work: impl FnOnce(&mut Ledger, Instant) -> T) -> T {
        let now = self.now();
        work(&mut locked(&self.ledger), now)
    }

    /// Like `ledger`, for a change that ends claims or exchanges. If there is a suspect it also
    /// signals the workers, because the suspect waits for that work to end, and other claims wait
    /// for the suspect.
    pub(crate) fn conclude<T>(&self, work: impl FnOnce(&mut Ledger, Instant) -> T) -> T {
        let (had_suspect, output) =
            self.ledger(|ledger, now| (ledger.has_suspect(), work(ledger, now)));
        if had_suspect {
            self.changes.send_replace(());
        }
        output
    }

    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    pub(crate) fn join(self: &Arc<Self>, function: Arc<str>, lanes: Vec<Lane>) -> Member {
        let id = self.last_worker.fetch_add(1, Relaxed);
        let signals =
            Arc::new(Signals { function, lanes, wake: Notify::new(), asked: false.into() });
        locked(&self.workers).insert(id, Arc::clone(&signals));
        self.changes.send_replace(());
        Member { id, local: Arc::clone(self), signals, is_listed: true }
    }

    /// Tells a function's workers that there may be rows to claim.
    pub(crate) fn wake(&self, function: &str, except: Option<i64>) {
        for (id, worker) in &*locked(&self.workers) {
            if *worker.function == *function && Some(*id) != except {
                worker.wake.notify_one();
            }
        }
    }

    pub(super) fn departed(&self) -> MutexGuard<'_, Vec<i64>> {
        locked(&self.departed)
    }
}

#[cfg(any(feature = "sqlite", feature = "postgres-own-tls"))]
impl LocalWorkers {
    /// Waits until the process has a worker, or something that one left behind.
    pub(super) async fn at_work(&self) {
        let mut changes = self.changes();
        while locked(&self.workers).is_empty()
            && self.departed().is_empty()
            && locked(&self.ledger).is_empty()
        {
            let _ = changes.changed().await;
        }
    }

    pub(super) fn functions(&self) -> std::collections::BTreeSet<Arc<str>> {
        locked(&self.workers).values().map(|worker| Arc::clone(&worker.function)).collect()
    }

    /// The lanes of the workers that have not asked for rows since the last call.
    pub(super) fn idle_lanes(&self) -> Vec<(i64, Lane)> {
        let workers = locked(&self.workers);
        let idle = workers.iter().filter(|(_, worker)| !worker.asked.swap(false, Relaxed));
        idle.flat_map(|(id, worker)| worker.lanes.iter().map(|lane| (*id, *lane))).collect()
    }

    pub(super) fn wake_workers(&self, ids: &[i64]) {
        let workers = locked(&self.workers);
        for worker in ids.iter().filter_map(|id| workers.get(id)) {
            worker.wake.notify_one();
        }
    }
}

impl Member {
    pub(crate) fn lanes(&self) -> &[Lane] {
        &self.signals.lanes
    }

    pub(crate) async fn woken(&self) {
        self.signals.wake.notified().await;
    }

    /// Notes that this worker is asking the store for rows itself, so that the next poll can leave
    /// it out.
    pub(crate) fn note_asking(&self) {
        self.signals.asked.store(true, Relaxed);
    }

    /// The store has taken this worker off its list.
    pub(crate) fn note_left(&mut self) {
        self.is_listed = false;
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        if self.is_listed {
            self.local.departed().push(self.id);
        }
        self.local.ledger(|ledger, now| ledger.left(self.id, now));
        locked(&self.local.workers).remove(&self.id);
        self.local.changes.send_replace(());
    }
}
