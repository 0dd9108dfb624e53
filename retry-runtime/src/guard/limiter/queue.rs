//! The attempts that wait: first for a seat, and then for their turn in the pace. It is told the
//! time, in seconds.
//!
//! Whoever looks at the queue lets in those that are due, and every waiter has a timer of its own.
//! So one whose future is not being polled holds nobody up.

use super::learner::Learner;
use super::seats::{Id, Seats};
use std::collections::{BTreeSet, HashMap};
use std::task::Waker;
use std::time::Duration;

/// A timer is up to this late. That time is made up for, or no rate could be over 1,000 a second.
const SLACK: f64 = 0.002;

/// The limits that are known in advance.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Settings {
    pub max_rate: Option<f64>,
    pub max_concurrency: Option<usize>,
}

impl Settings {
    #[inline]
    pub(super) fn is_unlimited(self) -> bool {
        self.max_rate.is_none() && self.max_concurrency.is_none()
    }
}

pub(super) struct Queue {
    pub learner: Learner,
    pub settings: Settings,
    seats: Seats,
    waiters: HashMap<Id, Waiter>,
    /// Those that have a seat, and wait for their turn.
    line: BTreeSet<Id>,
    next_id: Id,
    last_turn: f64,
    /// When the hint came that makes the pause, and when that ends.
    paused_at: f64,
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
    start: Option<Start>,
    waker: Option<Waker>,
}

/// When an attempt was let in.
#[derive(Clone, Copy, Default)]
pub(super) struct Start {
    /// The learner's generation at that time.
    pub generation: u32,
    pub time: f64,
    /// How long the attempt was held back.
    pub waited: f64,
}

impl Start {
    fn new(learner: &Learner, since: f64, now: f64) -> Self {
        Self { generation: learner.generation(), time: now, waited: now - since }
    }
}

/// How long an attempt may be held.
#[derive(Clone, Copy, Default)]
pub(crate) struct Patience {
    /// The time that its call has left when it joins.
    pub left: Duration,
    /// The longest hint that its call accepts. A laxer call's pause holds it for no longer.
    pub longest_pause: Duration,
}

pub(super) enum Answer {
    Starts(Start),
    AskAgainAt(f64),
    TooLate,
}

impl Queue {
    pub(super) fn new(settings: Settings) -> Self {
        Self {
            learner: Learner::default(),
            settings,
            seats: Seats::new(settings.max_concurrency),
            waiters: HashMap::new(),
            line: BTreeSet::new(),
            next_id: 1,
            last_turn: f64::MIN,
            paused_at: f64::MIN,
            paused_until: f64::MIN,
            usual_length: 0.0,
            woken: Vec::new(),
            announced: None,
        }
    }

    /// Under a lower concurrency the running attempts go on, and the next waits until few enough are left.
    pub(super) fn reload(&mut self, settings: Settings, now: f64) {
        self.settings = settings;
        self.learner.keep_under(settings.max_rate);
        self.seats.most = settings.max_concurrency;
        while let Some(next) = self.seats.seat_next() {
            self.seated(next, now);
        }
        // Each waiter's timer was set for the old pace.
        self.woken.extend(self.waiters.values_mut().filter_map(|waiter| waiter.waker.take()));
    }

    pub(super) fn rate(&self) -> Option<f64> {
        self.learner.rate().into_iter().chain(self.settings.max_rate).reduce(f64::min)
    }

    pub(super) fn succeeded(&mut self, now: f64, was_held_back: bool, began: Option<f64>) {
        self.learner.succeeded(now, was_held_back);
        self.learner.keep_under(self.settings.max_rate);
        if let Some(length) = began.map(|began| now - began) {
            let weight = if self.usual_length > 0.0 { 0.1 } else { 1.0 };
            self.usual_length += weight * (length - self.usual_length);
        }
    }

    pub(super) fn throttled(&mut self, now: f64, generation: u32, hint: f64) {
        if self.learner.throttled(now, generation, hint) && now + hint > self.paused_until {
            (self.paused_at, self.paused_until) = (now, now + hint);
        }
        self.learner.keep_under(self.settings.max_rate);
    }

    pub(super) fn take_back_turn(&mut self) {
        self.last_turn -= self.gap();
    }

    /// Counts a turn that an attempt has taken without asking, so the next one comes that much later.
    pub(super) fn charge_turn(&mut self, now: f64) {
        self.last_turn = (self.last_turn + self.gap()).max(now);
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
        self.waiters.insert(id, Waiter { since: now, has_turn, start: None, waker: None });
        if self.seats.ask(id, lender) {
            self.seated(id, now);
        }
        self.let_in(now);
        id
    }

    fn seated(&mut self, id: Id, now: f64) {
        let Some(waiter) = self.waiters.get_mut(&id) else { return };
        self.woken.extend(waiter.waker.take());
        if waiter.has_turn && now >= self.paused_until {
            waiter.start = Some(Start::new(&self.learner, now, now));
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
            waiter.start = Some(Start::new(&self.learner, waiter.since, now));
            self.woken.extend(waiter.waker.take());
            self.line.pop_first();
        }
    }

    /// Twice an attempt's usual length is kept of the time that is left, but no more than half.
    #[expect(clippy::cast_precision_loss, reason = "it is an estimate")]
    pub(super) fn ask(&mut self, id: Id, waker: &Waker, patience: Patience, now: f64) -> Answer {
        let Some(waiter) = self.waiters.get_mut(&id) else { return Answer::TooLate };
        if let Some(start) = waiter.start {
            return Answer::Starts(start);
        }
        waiter.waker = Some(waker.clone());
        let (since, left) = (waiter.since, patience.left.as_secs_f64());
        let latest = since + left - (2.0 * self.usual_length).min(left / 2.0);
        let own_pause = since.max(self.paused_at) + patience.longest_pause.as_secs_f64();
        if now.max(own_pause.min(self.paused_until)) + 1e-7 >= latest {
            return Answer::TooLate;
        }
        let Some(first) = self.line.first().filter(|_| self.line.contains(&id)) else {
            return Answer::AskAgainAt(latest);
        };
        let behind = (id - first) as f64 * self.gap();
        let turn = if own_pause.max(now) >= self.paused_until {
            self.next_turn() + behind
        } else if own_pause > now + 1e-7 {
            own_pause
        } else if self.last_turn + self.gap() > now + 1e-7 {
            self.last_turn + self.gap() + behind
        } else {
            self.line.remove(&id);
            self.last_turn = now;
            return Answer::Starts(Start::new(&self.learner, since, now));
        };
        Answer::AskAgainAt(turn.min(latest))
    }

    /// Takes an attempt out, whether it waits or has run.
    pub(super) fn leave(&mut self, id: Id, now: f64) {
        self.waiters.remove(&id);
        self.line.remove(&id);
        if let Some(next) = self.seats.leave(id) {
            self.seated(next, now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Queue {
        fn answer(&mut self, id: Id, (left, longest_pause): (u64, u64), now: f64) -> String {
            let [left, longest_pause] = [left, longest_pause].map(Duration::from_secs);
            match self.ask(id, Waker::noop(), Patience { left, longest_pause }, now) {
                Answer::Starts(_) => "starts".into(),
                Answer::AskAgainAt(time) => format!("at {time:.4}"),
                Answer::TooLate => "too late".into(),
            }
        }
    }

    #[test]
    fn a_waiter_keeps_twice_an_attempts_usual_length_but_at_most_half_its_time() {
        let mut queue = Queue::new(Settings { max_rate: None, max_concurrency: Some(1) });
        queue.join(0.0, None, false);
        queue.succeeded(2.0, false, Some(0.0));
        queue.succeeded(12.0, false, Some(0.0));
        let id = queue.join(20.0, None, false);
        assert_eq!(queue.answer(id, (100, 0), 20.0), "at 114.0000");
        assert_eq!(queue.answer(id, (8, 0), 20.0), "at 24.0000");
        assert_eq!(queue.answer(id, (8, 0), 24.0), "too late");
    }

    #[test]
    fn only_a_hint_that_ends_later_begins_a_new_pause() {
        let mut queue = Queue::new(Settings { max_rate: None, max_concurrency: None });
        queue.throttled(5.0, 0, 20.0);
        let [first, second] = [(); 2].map(|()| queue.join(5.0, None, false));
        for (now, hint) in [(10.0, 30.0), (20.0, 5.0), (30.0, 10.0)] {
            queue.throttled(now, 0, hint);
        }
        assert_eq!(queue.answer(first, (999, 300), 30.0), "at 40.0000");
        assert_eq!(queue.answer(first, (999, 25), 30.0), "at 35.0000");
        assert_eq!(queue.answer(first, (999, 25), 35.0), "starts");
        assert_eq!(queue.answer(second, (999, 25), 35.0), "at 35.0625");
        assert_eq!(queue.answer(second, (999, 25), 35.0625), "starts");
    }

    #[test]
    fn the_first_in_line_is_woken_when_its_turn_has_come_nearer() {
        let mut queue = Queue::new(Settings { max_rate: None, max_concurrency: None });
        queue.throttled(0.0, 0, 1.0);
        let [_, waiter] = [(); 2].map(|()| queue.join(1.0, None, false));
        assert_eq!(queue.answer(waiter, (999, 300), 1.0), "at 1.0625");
        queue.let_in(1.0);
        assert_eq!(queue.woken.len(), 0);
        queue.succeeded(1.0, false, None);
        queue.let_in(1.0);
        assert_eq!(queue.woken.len(), 1);
    }
}
