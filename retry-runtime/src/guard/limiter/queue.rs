//! Decides when an attempt may start. It needs a seat, and a turn under both the known rate and the
//! learnt one. It is told the time, in seconds.

#[cfg(test)]
mod tests;

use super::duty::Duty;
use super::known::{KnownRate, Now, ROUNDING, Settings};
use super::line::{GRACE, Line, Place};
use super::pacer::Pacer;
use super::results::Ticket;
use super::seats::{Id, Seats};
use crate::time::wait::Wait;
use std::task::Waker;
use std::time::Duration;

/// A timer is up to this late: on Windows it ticks every 15.6 ms. The turns that a waiter has
/// missed by so little are made up for, or no rate could be over one in a tick.
const LATE_TIMER: f64 = 0.02;
/// A waiter leaves its attempt the timeout, or this part of its call's time if that is less.
const SHARE_KEPT: u32 = 4;
/// It also leaves this multiple of the time that attempts have lately taken.
const MARGIN: f64 = 1.5;
/// But it may wait for at least this share of its time.
const LEAST_WAIT: f64 = 0.1;
/// A learnt pace has at least this many turns in a call's time.
const FEWEST_TURNS: u32 = 5;
/// The weight of the latest attempt in their usual length.
const NEWEST: f64 = 0.1;

pub(super) struct Queue {
    pub settings: Settings,
    pub pacer: Pacer,
    pub line: Line,
    pub seats: Seats,
    pub duty: Duty,
    known: KnownRate,
    next_id: Id,
    /// About how long the attempts that were not refused have lately taken.
    usual_length: Option<f64>,
    /// The time until which the most patient waiter since the line was empty can wait, and keep its reserve.
    most_patient: f64,
}

/// How long an attempt may be held.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    /// The time that its call has left when it joins.
    left: Duration,
    /// What is to be left of that for the attempt.
    reserve: Duration,
    timeout: Duration,
    is_first: bool,
    /// The longest time between two turns of a learnt pace that it puts up with. That pace is a guess, and
    /// must not let call after call run out of time untried. A test that skips waits puts up with none.
    longest_gap: Duration,
}

impl Patience {
    /// For a hedge, which goes at once or not at all.
    pub(super) const NONE: Self = Self {
        left: Duration::ZERO,
        reserve: Duration::ZERO,
        timeout: Duration::ZERO,
        is_first: false,
        longest_gap: Duration::MAX,
    };

    /// `left` is what remains of the call's time `limit`.
    pub(crate) fn new(left: Duration, timeout: Duration, limit: Duration, is_first: bool) -> Self {
        let reserve =
            if left == Duration::MAX { Duration::ZERO } else { timeout.min(limit / SHARE_KEPT) };
        let longest_gap = if Wait::are_skipped() { Duration::ZERO } else { limit / FEWEST_TURNS };
        Self { left, reserve, timeout, is_first, longest_gap }
    }
}

/// An attempt that asks to start.
pub(super) struct Asker {
    pub id: Id,
    /// The attempt around it.
    pub lender: Option<Id>,
    /// The turn of that attempt, if this one may use it.
    lent_turn: Option<Ticket>,
    pub since: f64,
    /// Whether the known rate has no turn for it in time, if all that were ahead of it take theirs.
    is_too_far_back: bool,
    /// Whether it has been told to wait.
    pub has_asked: bool,
}

pub(super) enum Answer {
    Starts(Ticket),
    /// Once the other tasks have run.
    AskAgainSoon,
    AskAgainAt(f64),
    TooLate,
}

impl Queue {
    pub(super) fn new(settings: Settings) -> Self {
        let mut seats = Seats::default();
        seats.most = settings.max_concurrency;
        Self {
            settings,
            pacer: Pacer::new(),
            line: Line::default(),
            seats,
            duty: Duty::default(),
            known: KnownRate::new(),
            next_id: 1,
            usual_length: None,
            most_patient: f64::MIN,
        }
    }

    /// Under a lower concurrency the running attempts go on, and the next waits until few enough are left.
    pub(super) fn reload(&mut self, settings: Settings, now: f64) {
        self.known.reload(self.settings, settings, now);
        (self.settings, self.seats.most) = (settings, settings.max_concurrency);
        self.line.wake_all();
    }

    pub(super) fn rate(&self) -> Option<f64> {
        self.pacer.rate().into_iter().chain(self.settings.max_rate).reduce(f64::min)
    }

    /// Takes in the results that are known by now.
    pub(super) fn advance(&mut self, now: f64) {
        let was_idle = self.pacer.is_idle();
        self.pacer.advance(now);
        self.settings.max_rate.inspect(|max_rate| self.pacer.keep_under(*max_rate));
        if self.pacer.is_idle() && !was_idle {
            self.duty = Duty::default();
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.settings.is_unlimited() && self.pacer.is_idle()
    }

    pub(super) fn join(&mut self, lender: Option<Id>, has_lent_turn: bool, now: f64) -> Asker {
        let lent_turn = lender.filter(|_| has_lent_turn).and_then(|it| self.seats.ticket_of(it));
        let id = self.next_id;
        self.next_id += 1;
        Asker { id, lender, lent_turn, since: now, is_too_far_back: false, has_asked: false }
    }

    fn next_turn(&self, longest_gap: f64) -> f64 {
        self.known
            .next_turn(self.settings)
            .max(self.pacer.next_turn(self.seats.used(), longest_gap))
    }

    /// Wakes the first in line if its turn has come nearer.
    pub(super) fn call_first(&mut self, now: f64, polled: Option<Id>) {
        if self.line.awake() > 0 {
            self.line.call(&self.seats, self.next_turn(f64::MAX).max(now), polled);
        }
    }

    pub(super) fn ask(
        &mut self,
        asker: &mut Asker,
        waker: &Waker,
        patience: Patience,
        now: f64,
    ) -> Answer {
        self.take_back_a_seat(now);
        let has_seat = self.seats.has_one_for(asker.lender);
        if let Some(ticket) = asker.lent_turn.take().filter(|_| has_seat) {
            self.seats.take(asker.id, asker.lender, ticket);
            return Answer::Starts(ticket);
        }
        let ahead = self.line.ahead_of(patience.is_first);
        let place =
            self.line.look((asker.id, asker.lender), patience.is_first, waker, &self.seats, now);
        let known_turn = self.known.next_turn(self.settings);
        let turn = self.next_turn(patience.longest_gap.as_secs_f64());
        if matches!(place, Place::First | Place::Passing) && has_seat && turn <= now + ROUNDING {
            let slack = if asker.has_asked { LATE_TIMER } else { 0.0 };
            return self.start(asker, patience.is_first, Now { time: now, slack });
        }

        let latest = self.latest_start(asker.since, patience, now);
        let is_new = !std::mem::replace(&mut asker.has_asked, true);
        if is_new {
            asker.is_too_far_back =
                self.known.turn_after(ahead, self.settings, now) > latest + ROUNDING;
        }
        asker.is_too_far_back &= matches!(place, Place::Moving | Place::Standing);
        if now + ROUNDING >= latest
            || known_turn > latest + ROUNDING
            || asker.is_too_far_back && place == Place::Moving
        {
            return Answer::TooLate;
        }
        self.call_first(now, Some(asker.id));
        if is_new && asker.is_too_far_back {
            // It gives up only if those ahead of it are polled, and so will take their turns.
            self.line.nudge();
            return Answer::AskAgainSoon;
        }
        Answer::AskAgainAt(self.next_look(place, turn, now - asker.since, now).min(latest))
    }

    fn start(&mut self, asker: &Asker, is_first: bool, now: Now) -> Answer {
        self.line.leave(asker.id);
        self.line.served(is_first);
        self.known.take_turn(self.settings, now);
        let ticket = self.pacer.take_turn(now, self.seats.used(), is_first);
        self.seats.take(asker.id, asker.lender, ticket);
        Answer::Starts(ticket)
    }

    /// Behind the first, the time between two looks doubles, so a long line costs few wake-ups.
    fn next_look(&self, place: Place, turn: f64, waited: f64, now: f64) -> f64 {
        let lease = self.seats.first_lease().filter(|_| !self.seats.has_room());
        let lease_end = lease.map_or(f64::MAX, |(end, _)| end.as_secs_f64() + GRACE);
        match self.line.turn_of_first() {
            Some(_) if place == Place::First => turn.min(self.pacer.next_news()),
            None if place == Place::First => lease_end,
            // A turn lies unused, and is this waiter's if it still does at the next look.
            Some(unused) if unused + GRACE <= now + ROUNDING => now + GRACE,
            Some(turn) => (turn + GRACE).max(now + waited),
            None => lease_end.min(now + GRACE + waited),
        }
    }

    /// If the line is too long, each turn goes to a call that is about to give up. That call must still
    /// have the time for its attempt.
    ///
    /// Under a learnt pace it gives its reserve up if no other waiter has more time, as at the end of a
    /// burst. The turn would go unused, where a plain retry could have had it.
    fn latest_start(&mut self, since: f64, patience: Patience, now: f64) -> f64 {
        let left = patience.left.as_secs_f64();
        let needed = MARGIN * self.usual_length.unwrap_or(0.0);
        let needed = needed.min(patience.timeout.as_secs_f64()).min(left * (1.0 - LEAST_WAIT));
        let with_reserve = since + left - needed.max(patience.reserve.as_secs_f64());
        let others = if self.line.len() > 1 { self.most_patient } else { f64::MIN };
        self.most_patient = others.max(with_reserve);
        let is_learnt = self.settings.is_unlimited() && self.pacer.is_steady();
        let is_among_last = self.most_patient <= now + self.pacer.usual_gap();
        if is_learnt && is_among_last && self.usual_length.is_some() {
            since + left - needed
        } else {
            with_reserve
        }
    }

    /// An attempt that is polled has renewed its lease or has timed out, so one that has not is forgotten.
    fn take_back_a_seat(&mut self, now: f64) {
        while let Some((end, holder)) = self.seats.first_lease()
            && !self.seats.has_room()
            && end.as_secs_f64() + GRACE <= now + ROUNDING
        {
            self.seats.leave(holder);
        }
    }

    /// An attempt has ended otherwise than by a refusal, after this long.
    pub(super) fn took(&mut self, length: f64) {
        let usual = self.usual_length.get_or_insert(length);
        *usual += NEWEST * (length - *usual);
    }

    /// Passes on the turn of an attempt that did not run.
    pub(super) fn give_back_turn(&mut self, ticket: Ticket) {
        self.known.give_back_turn(self.settings);
        self.pacer.give_back_turn(ticket);
    }

    /// Counts a turn that an attempt has taken without asking, so the next one comes that much later.
    pub(super) fn charge_turn(&mut self, now: f64) {
        self.known.take_turn(self.settings, Now { time: now, slack: 0.0 });
        self.pacer.charge_turn(now);
    }

    /// Takes an attempt out, whether it waits or has run.
    pub(super) fn leave(&mut self, id: Id) {
        self.line.leave(id);
        self.seats.leave(id);
    }
}
