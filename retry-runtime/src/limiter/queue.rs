//! The attempts that wait: first for a seat, and then for their turn in the pace. It is told the
//! time, in seconds.
//!
//! Whoever looks at the queue lets in those that are due, and every waiter has a timer of its own.
//! So one whose future is not being polled holds nobody up.

use super::learner::Learner;
use super::seats::{Id, Seats};
use std::collections::{BTreeSet, HashMap};
use std::task::Waker;

/// A timer is up to this late. That time is made up for, or no rate could be over 1,000 a second.
const SLACK: f64 = 0.002;

pub(super) struct Queue {
    pub learner: Learner,
    max_rate: Option<f64>,
    seats: Option<Seats>,
    waiters: HashMap<Id, Waiter>,
    /// Those that have a seat, and wait for their turn.
    line: BTreeSet<Id>,
    next_id: Id,
    last_turn: f64,
    paused_until: f64,
    /// Those to wake once the lock is free.
    pub woken: Vec<Waker>,
    /// The first in line, and the time that it knows of.
    announced: Option<(Id, f64)>,
}

struct Waiter {
    since: f64,
    /// Whether the attempt around it has lent it its turn.
    has_turn: bool,
    grant: Option<Grant>,
    waker: Option<Waker>,
}

#[derive(Clone, Copy)]
pub(super) struct Grant {
    pub generation: u32,
    /// How long the attempt was held back.
    pub waited: f64,
}

impl Queue {
    pub(super) fn new(max_rate: Option<f64>, max_concurrency: Option<usize>) -> Self {
        Self {
            learner: Learner::default(),
            max_rate,
            seats: max_concurrency.map(Seats::new),
            waiters: HashMap::new(),
            line: BTreeSet::new(),
            next_id: 1,
            last_turn: f64::MIN,
            paused_until: f64::MIN,
            woken: Vec::new(),
            announced: None,
        }
    }

    pub(super) fn rate(&self) -> Option<f64> {
        self.learner.rate().into_iter().chain(self.max_rate).reduce(f64::min)
    }

    pub(super) fn pause_until(&mut self, end: f64) {
        self.paused_until = self.paused_until.max(end);
    }

    fn gap(&self) -> f64 {
        self.rate().map_or(0.0, f64::recip)
    }

    fn next_turn(&self) -> f64 {
        (self.last_turn + self.gap()).max(self.paused_until)
    }

    pub(super) fn join(&mut self, now: f64, lender: Option<Id>, has_turn: bool) -> Id {
        let id = self.next_id;
        self.next_id += 1;
        self.waiters.insert(id, Waiter { since: now, has_turn, grant: None, waker: None });
        if self.seats.as_mut().is_none_or(|seats| seats.ask(id, lender)) {
            self.seated(id, now);
        }
        self.let_in(now);
        id
    }

    fn seated(&mut self, id: Id, now: f64) {
        let Some(waiter) = self.waiters.get_mut(&id) else { return };
        self.woken.extend(waiter.waker.take());
        if waiter.has_turn && now >= self.paused_until {
            waiter.grant = Some(Grant { generation: self.learner.generation(), waited: 0.0 });
        } else {
            self.line.insert(id);
        }
    }

    /// Gives their turns to those that are due, and wakes the next if its time has come nearer.
    pub(super) fn let_in(&mut self, now: f64) {
        while let Some(&id) = self.line.first() {
            let turn = self.next_turn();
            let Some(waiter) = self.waiters.get_mut(&id) else { return };
            if turn > now + 1e-7 {
                if self.announced.is_none_or(|(first, time)| first != id || turn < time - SLACK) {
                    self.announced = Some((id, turn));
                    self.woken.extend(waiter.waker.take());
                }
                return;
            }
            self.last_turn = turn.max(now - SLACK).max(waiter.since);
            waiter.grant =
                Some(Grant { generation: self.learner.generation(), waited: now - waiter.since });
            self.woken.extend(waiter.waker.take());
            self.line.pop_first();
        }
    }

    /// The attempt's grant. Without one, when it should look again, unless it waits for a seat.
    #[expect(clippy::cast_precision_loss, reason = "it is an estimate")]
    pub(super) fn ask(&mut self, id: Id, waker: &Waker) -> Result<Grant, Option<f64>> {
        let waiter = self.waiters.get_mut(&id).ok_or(None)?;
        if let Some(grant) = waiter.grant {
            return Ok(grant);
        }
        waiter.waker = Some(waker.clone());
        let first = self.line.first().filter(|_| self.line.contains(&id));
        Err(first.map(|first| self.next_turn() + (id - first) as f64 * self.gap()))
    }

    /// Takes an attempt out, whether it waits or has run.
    pub(super) fn leave(&mut self, id: Id, now: f64) {
        self.waiters.remove(&id);
        self.line.remove(&id);
        if let Some(next) = self.seats.as_mut().and_then(|seats| seats.leave(id)) {
            self.seated(next, now);
        }
    }
}
