//! The invoker's one loop. Each turn gathers all that has happened into one transaction: results,
//! new events, and claims. So concurrent writes are committed in groups. While a turn is under
//! way, the loop starts the claims that it has.

use super::attempts::Attempts;
use super::drain::Drain;
use super::worker::Worker;
use crate::queue::intake::Intake;
use crate::stop::Stop;
use crate::store::{Exchange, Member, Order, Request, Written, unwritten};
use crate::{BoxFuture, Error, ErrorKind, Store};
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

/// The wait after the store has failed, and between looks at whether other workers are done.
const RECHECK: Duration = Duration::from_millis(250);
/// If the store does not take the worker off its list in this time, a sweep does it later.
const LEAVE_LIMIT: Duration = Duration::from_secs(2);

struct Turn {
    requests: Vec<Request>,
    written: Written,
    /// Whether each lane has any row, if someone waits for that.
    left: Option<[u64; 3]>,
}

pub(super) struct Dispatcher {
    store: Store,
    stop: Stop,
    member: Member,
    intake: Arc<Intake>,
    attempts: Attempts,
    drain: Drain,
    changes: watch::Receiver<()>,
    turn: Option<BoxFuture<Turn>>,
    /// When to try again, after the store has failed.
    resting_until: Option<Instant>,
    last_error: Option<Error>,
}

impl Dispatcher {
    pub(super) fn new(worker: Worker, member: Member, intake: Arc<Intake>, drain: Drain) -> Self {
        Self {
            store: worker.store.clone(),
            stop: worker.stop.clone(),
            changes: worker.store.local.changes(),
            attempts: Attempts::new(worker, member.lanes()),
            member,
            intake,
            drain,
            turn: None,
            resting_until: None,
            last_error: None,
        }
    }

    /// Enters the worker in the store's list, so that other workers leave it the events that they
    /// cannot read. If this fails, the worker's first turn that claims enters it.
    pub(super) async fn enlist(&mut self) {
        self.begin_turn(Some(Vec::new())).await;
    }

    pub(super) async fn run(mut self) -> Result<(), Error> {
        loop {
            let stopping = self.stop.is_requested();
            if stopping {
                self.intake.close();
            }
            let now = Instant::now();
            let mut alarms = [self.attempts.start(now), None, stopping.then_some(now + RECHECK)];
            if self.turn.is_none() {
                let next_turn = self.next_turn(now);
                if stopping && let Some(result) = self.ending(next_turn.is_some_and(|at| at <= now))
                {
                    return self.leave(result).await;
                }
                match next_turn.map(|at| at.max(self.resting_until.unwrap_or(at))) {
                    Some(at) if at <= now => {
                        let requests = Some(self.attempts.requests(now))
                            .filter(|requests| !requests.is_empty());
                        self.turn = Some(self.begin_turn(requests));
                    }
                    later => alarms[1] = later,
                }
            }
            self.wait(alarms.into_iter().flatten().min(), stopping).await;
            if self.turn.is_none() {
                // Yields, so that tasks which are ready can add their events and results to the
                // next transaction.
                self.attempts.start(Instant::now());
                tokio::task::yield_now().await;
            }
        }
    }

    async fn wait(&mut self, alarm: Option<Instant>, stopping: bool) {
        let has_turn = self.turn.is_some();
        let turn = async {
            match &mut self.turn {
                Some(turn) => turn.await,
                None => pending().await,
            }
        };
        tokio::select! {
            biased;
            turn = turn => self.note_turn(turn),
            () = self.member.woken() => {
                for slots in &mut self.attempts.lanes {
                    slots.due_by(Instant::now());
                }
            }
            Some(()) = self.drain.receive() => {}
            () = self.attempts.receive() => {}
            () = self.intake.arrived.notified(), if !has_turn => {}
            _ = self.changes.changed() => {}
            _ = self.stop.requested(), if !stopping => {}
            () = async { sleep_until(alarm.unwrap_or_else(Instant::now)).await }, if alarm.is_some() => {}
        }
    }

    /// When there is next a reason to talk to the store.
    fn next_turn(&self, now: Instant) -> Option<Instant> {
        if !self.attempts.results.is_empty() || self.intake.has_pending() {
            return Some(now);
        }
        let drain = self.drain.next_check().filter(|_| self.attempts.is_idle());
        // The memory store has no thread of its own, so its workers sweep.
        let local = &self.store.local;
        let sweep =
            (!self.store.is_shared()).then(|| local.ledger(|ledger, _| ledger.next_sweep()));
        let sweep = sweep.flatten().map(|time| local.on_own_clock(time, now));
        [self.attempts.next_claim(now), drain, sweep].into_iter().flatten().min()
    }

    fn begin_turn(&mut self, requests: Option<Vec<Request>>) -> BoxFuture<Turn> {
        let (worker, local) = (self.member.id, &self.store.local);
        let order = requests.clone().map(|requests| {
            self.member.note_asking();
            Order {
                worker,
                token: local.ledger(|ledger, now| ledger.open(worker, now)),
                requests,
                settings: self.attempts.worker.settings,
            }
        });
        let requests = requests.unwrap_or_default();
        // What this turn writes may fall due in a lane that it does not ask about.
        for slots in &mut self.attempts.lanes {
            slots.due =
                (!requests.iter().any(|request| request.lane == slots.lane)).then(Instant::now);
        }
        let checks_drain = self.drain.begin_turn(self.attempts.is_idle());
        let settlements = unwritten::next_group(&mut self.attempts.results);
        let exchange = Exchange { settlements, order, ..Exchange::new(&self.intake.function) };
        let intake = Arc::clone(&self.intake);
        Box::pin(async move {
            let (store, function) = (&intake.store, Arc::clone(&intake.function));
            if !store.is_shared() {
                unwritten::sweep(&*store.backend, &store.local).await;
            }
            let written = intake.write(exchange).await;
            let found_nothing = written.grants.iter().all(|grant| grant.claims.is_empty());
            let left = if checks_drain && found_nothing && written.failure.is_none() {
                store.backend.count(function, [1; 3]).await.ok()
            } else {
                None
            };
            Turn { requests, written, left }
        })
    }

    fn note_turn(&mut self, Turn { requests, written, left }: Turn) {
        let now = Instant::now();
        self.turn = None;
        self.resting_until = written.failure.is_some().then_some(now + RECHECK);
        self.last_error = written.failure.or(written.refusal).or(self.last_error.take());
        for result in written.unwritten.into_iter().rev() {
            self.attempts.results.push_front(result);
        }
        let (mut grants, lanes) = (written.grants.into_iter(), self.attempts.lanes.iter_mut());
        for slots in lanes.filter(|slots| requests.iter().any(|request| request.lane == slots.lane))
        {
            match grants.next() {
                Some(grant) => slots.take(grant),
                None => slots.due_by(now),
            }
        }
        if let Some(left) = left {
            self.drain.checked(&self.intake.function, left, self.member.lanes());
        }
        if self.store.is_shared() {
            self.drain.check_again_by(now + RECHECK);
        }
    }

    /// The result of the shutdown, or `None` while there is still work to wait for.
    fn ending(&self, has_turn_due: bool) -> Option<Result<(), Error>> {
        if !self.attempts.is_idle() || self.intake.has_pending() {
            return None;
        }
        let (is_past_grace, has_failed) = (self.stop.is_past_grace(), self.resting_until.is_some());
        let has_results = !self.attempts.results.is_empty();
        if !has_results
            && !self.store.local.ledger(|ledger, _| ledger.has_unwritten(self.member.id))
        {
            return (!has_turn_due || has_failed || is_past_grace).then_some(Ok(()));
        }
        let message = "the store has not taken the last results; check that it can be written";
        let error = || self.last_error.clone().unwrap_or(Error::new(ErrorKind::Storage, message));
        (is_past_grace && (has_failed || !has_results)).then(|| Err(error()))
    }

    async fn leave(mut self, result: Result<(), Error>) -> Result<(), Error> {
        if self.resting_until.is_none() {
            let leave = self.store.backend.leave(self.store.local.process, self.member.id);
            if let Ok(Ok(())) = timeout(LEAVE_LIMIT, leave).await {
                self.member.note_left();
            }
        }
        result
    }
}

impl Drop for Dispatcher {
    fn drop(&mut self) {
        self.intake.abandon();
    }
}
