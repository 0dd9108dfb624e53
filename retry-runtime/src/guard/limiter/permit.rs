//! What an attempt holds of its limiter, and the wait for it.

use super::queue::{Answer, Asker, Patience, Queue};
use super::results::Ticket;
use super::shared::Shared;
use crate::scope::frame::{AtLimiter, Key, Told, TurnUse};
use crate::scope::{outer, stack};
use crate::time::platform::{Instant, Timer};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Poll, Waker, ready};
use std::time::Duration;

/// The longest that an attempt keeps its seat without being polled. A timeout makes that shorter.
const LEASE: Duration = Duration::from_secs(60);
/// A waiter looks again within this many seconds, whatever it has been told.
const LONGEST_SLEEP: f64 = 60.0;

/// The way to a limiter's queue, which does not borrow the limiter.
pub(crate) struct Door {
    pub(super) key: Key,
    pub(super) shared: Arc<Shared>,
}

/// The limiter's leave for one attempt to run: a seat, and a turn in the pace.
///
/// It is made when the attempt joins the line. So dropping it gives up a place in line, or a seat.
pub(crate) struct Permit {
    door: Door,
    pub(super) asker: Asker,
    /// Whether its turn is that of the attempt around it.
    pub(super) has_lent_turn: bool,
    pub(super) ticket: Ticket,
    pub(super) started_at: f64,
    /// Whether there are only so many seats.
    has_lease: bool,
    /// Whether the attempt has given up its seat.
    has_left: bool,
}

/// An attempt's turn would have come too late.
pub(crate) struct TooLate;

impl Door {
    /// An inner attempt borrows the seat of the attempt around it, and the first one also its turn.
    fn join(self) -> Permit {
        let outer = stack::find(|frame| {
            let outer = frame.at_limiter(self.key)?;
            let has_lent_turn = outer.turn == TurnUse::Unused;
            if has_lent_turn {
                outer.turn = TurnUse::Lent;
            }
            Some((outer.seat, has_lent_turn))
        });
        let (lender, has_lent_turn) = (outer.map(|it| it.0), outer.is_some_and(|it| it.1));
        let (asker, has_lease) = self.shared.update(|queue, now| {
            (queue.join(lender, has_lent_turn, now), queue.settings.max_concurrency.is_some())
        });
        let (ticket, started_at) = (Ticket::default(), asker.since);
        Permit { door: self, asker, has_lent_turn, ticket, started_at, has_lease, has_left: false }
    }

    /// A permit, if there is one without a wait. An idle limiter gives none, and holds nobody up.
    pub(crate) fn now(self) -> Result<Option<Box<Permit>>, TooLate> {
        if self.shared.is_idle() {
            return Ok(None);
        }
        let mut permit = self.join();
        match permit.ask(Waker::noop(), Patience::NONE)? {
            None => Ok(Some(permit.into())),
            Some(_) => Err(TooLate),
        }
    }

    /// Waits for a permit, but gives up if too little time would be left for the attempt.
    pub(crate) async fn wait(self, patience: Patience) -> Result<Option<Box<Permit>>, TooLate> {
        if self.shared.is_idle() {
            return Ok(None);
        }
        let (mut permit, mut timer) = (self.join(), pin!(None::<Timer>));
        let start = poll_fn(|context| {
            let Some(wait) = permit.ask(context.waker(), patience)? else {
                return Poll::Ready(Ok(()));
            };
            timer.set(Some(Timer::after(wait)));
            ready!(timer.as_mut().as_pin_mut().map_or(Poll::Pending, |timer| timer.poll(context)));
            context.waker().wake_by_ref();
            Poll::Pending
        });
        start.await?;
        if permit.was_held_back() {
            let waited = Duration::from_secs_f64(permit.started_at - permit.asker.since);
            permit.door.shared.report_wait(waited);
        }
        Ok(Some(permit.into()))
    }
}

impl Permit {
    /// Starts the attempt, or gives the time after which to ask again.
    fn ask(&mut self, waker: &Waker, patience: Patience) -> Result<Option<Duration>, TooLate> {
        let ask = |queue: &mut Queue, now| (queue.ask(&mut self.asker, waker, patience, now), now);
        match self.door.shared.update(ask) {
            (Answer::Starts(ticket), now) => {
                self.ticket = ticket;
                if self.asker.has_asked {
                    self.started_at = now;
                }
                Ok(None)
            }
            (Answer::AskAgainAt(time), now) => {
                Ok(Some(Duration::from_secs_f64((time - now).clamp(1e-6, LONGEST_SLEEP))))
            }
            (Answer::AskAgainSoon, _) => Ok(Some(Duration::ZERO)),
            (Answer::TooLate, _) => Err(TooLate),
        }
    }

    /// What the attempt shows to the calls inside it.
    #[inline]
    pub(crate) fn shown(&self) -> AtLimiter {
        let (key, seat) = (self.door.key, self.asker.id);
        AtLimiter { key, seat, turn: TurnUse::Unused, inner_calls: 0 }
    }

    pub(crate) fn was_held_back(&self) -> bool {
        self.started_at > self.asker.since
    }

    /// The attempt has had to wait, which is taken for a request. That spends a turn that it was lent.
    pub(crate) fn attempt_waits(&self, is_first_wait: bool, owes_a_turn: bool) {
        if owes_a_turn {
            self.door.shared.update(Queue::charge_turn);
        }
        if is_first_wait && self.has_lent_turn {
            stack::find(|frame| {
                let outer = frame.at_limiter(self.door.key)?;
                if outer.turn == TurnUse::Lent {
                    outer.turn = TurnUse::SpentInside;
                }
                Some(())
            });
        }
    }

    /// The attempt is polled, and keeps its seat until its `cut`. Returns the time by which it has to be
    /// polled again for that.
    pub(crate) fn renew_lease(&self, cut: Option<Instant>) -> Option<Instant> {
        let now = self.has_lease.then(Instant::now)?;
        let length = outer::earlier(cut, now.checked_add(LEASE))?.saturating_duration_since(now);
        self.door.shared.update(|queue, now| {
            queue.seats.renew(self.asker.id, Duration::from_secs_f64(now) + length);
        });
        now.checked_add(LEASE / 2)
    }

    /// Whether nobody polled the attempt, so that it has lost its seat to another.
    pub(crate) fn was_abandoned(&self) -> bool {
        self.has_lease && !self.door.shared.update(|queue, _| queue.seats.holds(self.asker.id))
    }

    /// Gives up the seat, or the place in line. The permit can still tell how the attempt has ended.
    pub(crate) fn leave(&mut self) {
        if !std::mem::replace(&mut self.has_left, true) {
            self.door.shared.update(|queue, _| queue.leave(self.asker.id));
        }
    }

    /// Passes on the turn of an attempt that did not run.
    pub(crate) fn give_back_turn(&self) {
        if !self.has_lent_turn {
            self.door.shared.update(|queue, _| queue.give_back_turn(self.ticket));
        }
    }

    pub(super) fn tell_outer(&self, result: Told) {
        stack::find(|frame| {
            frame.at_limiter(self.door.key)?;
            frame.heard.told_limiter = Some(result);
            Some(())
        });
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.leave();
    }
}
