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
    /// About how long an attempt that succeeds has lately taken.
    usual_length: f64,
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
    pub time: f64,
    /// How long the attempt was held back.
    pub waited: f64,
}

pub(super) enum Answer {
    Granted(Grant),
    AskAgainAt(f64),
    TooLate,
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
            usual_length: 0.0,
            woken: Vec::new(),
            announced: None,
        }
    }

    pub(super) fn rate(&self) -> Option<f64> {
        self.learner.rate().into_iter().chain(self.max_rate).reduce(f64::min)
    }

    pub(super) fn succeeded(&mut self, now: f64, was_held_back: bool, began: Option<f64>) {
        self.learner.succeeded(now, was_held_back);
        self.learner.keep_under(self.max_rate);
        if let Some(length) = began.map(|began| now - began) {
            let weight = if self.usual_length > 0.0 { 0.1 } else { 1.0 };
            self.usual_length += weight * (length - self.usual_length);
        }
    }

    pub(super) fn throttled(&mut self, now: f64, generation: u32, hint: f64) {
        if self.learner.throttled(now, generation, hint) {
            self.paused_until = self.paused_until.max(now + hint);
        }
        self.learner.keep_under(self.max_rate);
    }

    pub(super) fn take_back_turn(&mut self) {
        self.last_turn -= self.gap();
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
            waiter.grant =
                Some(Grant { generation: self.learner.generation(), time: now, waited: 0.0 });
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
            waiter.grant = Some(Grant {
                generation: self.learner.generation(),
                time: now,
                waited: now - waiter.since,
            });
            self.woken.extend(waiter.waker.take());
            self.line.pop_first();
        }
    }

    /// `patience` is the time that the attempt's call had left when it joined. Twice an attempt's
    /// usual length is kept of that, but no more than half.
    #[expect(clippy::cast_precision_loss, reason = "it is an estimate")]
    pub(super) fn ask(&mut self, id: Id, waker: &Waker, patience: f64, now: f64) -> Answer {
        let Some(waiter) = self.waiters.get_mut(&id) else { return Answer::TooLate };
        if let Some(grant) = waiter.grant {
            return Answer::Granted(grant);
        }
        waiter.waker = Some(waker.clone());
        let latest = waiter.since + patience - (2.0 * self.usual_length).min(patience / 2.0);
        if now.max(self.paused_until) + 1e-7 >= latest {
            return Answer::TooLate;
        }
        let first = self.line.first().filter(|_| self.line.contains(&id));
        let turn =
            first.map_or(latest, |first| self.next_turn() + (id - first) as f64 * self.gap());
        Answer::AskAgainAt(turn.min(latest))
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
