//! The order of the attempts that wait. It is told the time, in seconds.
//!
//! Only the first in line is woken for a turn, and it takes the turn when it is polled. But nobody may
//! be polling it, as in a `buffered` stream that stands still. So the others look now and then. One
//! that finds a turn lying unused takes it, and the first is out of the line until it is polled again.

use super::known::ROUNDING;
use super::seats::{Id, Seats};
use std::collections::{BTreeSet, HashMap};
use std::task::Waker;

/// A task that is polled at all is polled within this time of being woken.
pub(super) const GRACE: f64 = 0.005;

#[derive(Default)]
pub(super) struct Line {
    waiters: HashMap<Id, Waiter>,
    /// The waiters that are thought to be polled: the retries, and the first attempts.
    awake: [BTreeSet<Id>; 2],
    /// Which of those two goes next. They take turns, so that neither can shut the other out.
    next: usize,
    /// Those of them that are inside an attempt, by that lender.
    borrowers: BTreeSet<(Id, Id)>,
    /// The first in line, and the time of the turn that it has been told of.
    called: Option<(Id, f64)>,
    /// Counts the polls of whoever was first, which show that the line moves.
    pulse: u64,
    /// Those to wake once the lock is free.
    pub woken: Vec<Waker>,
}

struct Waiter {
    lender: Option<Id>,
    waker: Option<Waker>,
    /// The line's pulse at its last poll.
    pulse: Option<u64>,
}

/// What a waiter finds when it is polled.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    First,
    /// The first has not come for its turn.
    Passing,
    /// The first has been polled since this one last was.
    Moving,
    Standing,
}

impl Line {
    pub(super) fn len(&self) -> usize {
        self.waiters.len()
    }

    pub(super) fn awake(&self) -> usize {
        self.awake.iter().map(BTreeSet::len).sum()
    }

    /// The fewest that go ahead of one that joins now.
    pub(super) fn ahead_of(&self, is_first: bool) -> usize {
        let [own, other] = [is_first, !is_first].map(|it| self.awake[usize::from(it)].len());
        own + other.min(own)
    }

    fn head(&self) -> Option<Id> {
        self.awake[self.next].first().or(self.awake[1 - self.next].first()).copied()
    }

    /// An attempt has taken a turn.
    pub(super) fn served(&mut self, is_first: bool) {
        self.next = usize::from(!is_first);
    }

    /// The waiter that has waited longest, among those for which there is a seat.
    fn first(&self, seats: &Seats) -> Option<Id> {
        if seats.has_room() {
            return self.head();
        }
        let mut next = self.borrowers.first()?;
        while !seats.can_lend(next.0) {
            next = self.borrowers.range((next.0 + 1, 0)..).next()?;
        }
        Some(next.1)
    }

    /// A waiter is polled. It joins the line, or takes its old place again.
    pub(super) fn look(
        &mut self,
        (id, lender): (Id, Option<Id>),
        is_first: bool,
        waker: &Waker,
        seats: &Seats,
        now: f64,
    ) -> Place {
        self.awake[usize::from(is_first)].insert(id);
        self.borrowers.extend(lender.map(|lender| (lender, id)));
        let first = self.first(seats).or(self.head());
        self.pulse += u64::from(first == Some(id));
        let waiter = Waiter { lender, waker: Some(waker.clone()), pulse: Some(self.pulse) };
        let seen = self.waiters.insert(id, waiter).and_then(|earlier| earlier.pulse);
        match self.called {
            _ if first == Some(id) => Place::First,
            _ if seen.is_some_and(|seen| seen != self.pulse) => Place::Moving,
            Some((sleeper, turn)) if seen.is_some() && now + ROUNDING >= turn + GRACE => {
                self.step_out(sleeper);
                Place::Passing
            }
            _ => Place::Standing,
        }
    }

    /// Tells the first in line of its turn, unless it knows of it or of an earlier one. That one is
    /// `polled` already.
    pub(super) fn call(&mut self, seats: &Seats, turn: f64, polled: Option<Id>) {
        let Some(first) = self.first(seats) else { return self.called = None };
        if polled == Some(first) {
            self.called = Some((first, turn));
        } else if self.called.is_none_or(|(id, told)| id != first || turn < told - GRACE / 5.0) {
            self.called = Some((first, turn));
            self.wake(first);
        }
    }

    /// When the first in line is to have taken its turn, if there is a seat for it.
    pub(super) fn turn_of_first(&self) -> Option<f64> {
        self.called.map(|(_, turn)| turn)
    }

    /// Wakes the first in line, to see whether it is polled.
    pub(super) fn nudge(&mut self) {
        self.head().inspect(|first| self.wake(*first));
    }

    pub(super) fn wake_all(&mut self) {
        self.woken.extend(self.waiters.values_mut().filter_map(|waiter| waiter.waker.take()));
    }

    fn wake(&mut self, id: Id) {
        self.woken.extend(self.waiters.get_mut(&id).and_then(|waiter| waiter.waker.take()));
    }

    fn step_out(&mut self, id: Id) {
        self.awake.iter_mut().for_each(|awake| _ = awake.remove(&id));
        if let Some(lender) = self.waiters.get(&id).and_then(|waiter| waiter.lender) {
            self.borrowers.remove(&(lender, id));
        }
        self.called.take_if(|(called, _)| *called == id);
    }

    pub(super) fn leave(&mut self, id: Id) {
        self.step_out(id);
        self.waiters.remove(&id);
    }
}
