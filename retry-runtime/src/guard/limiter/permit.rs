//! What an attempt holds of its limiter, and the wait for it.

use super::queue::{Answer, Patience, Queue, Start};
use super::seats::Id;
use super::shared::Shared;
use crate::scope::frame::{AtLimiter, Key, Told, TurnUse};
use crate::scope::stack;
use crate::time::platform::Timer;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Poll, Waker, ready};
use std::time::Duration;

/// The way to a limiter's queue, which does not borrow the limiter.
pub(crate) struct Line {
    pub(super) key: Key,
    pub(super) shared: Arc<Shared>,
}

/// The limiter's leave for one attempt to run: a seat, and a turn in the pace.
///
/// It is made when the attempt joins the line. So dropping it gives up a place in line, or a seat.
pub(crate) struct Permit {
    line: Line,
    id: Id,
    /// Whether its turn is that of the attempt around it.
    has_lent_turn: bool,
    pub(super) start: Start,
}

/// An attempt's turn would have come too late.
pub(crate) struct TooLate;

impl Line {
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
        let id = self.shared.update(|queue, now| queue.join(now, lender, has_lent_turn));
        Permit { line: self, id, has_lent_turn, start: Start::default() }
    }

    /// A permit, if there is one without a wait. An idle limiter gives none, and holds nobody up.
    pub(crate) fn now(self) -> Result<Option<Box<Permit>>, TooLate> {
        if self.shared.is_idle() {
            return Ok(None);
        }
        let mut permit = self.join();
        let (Answer::Starts(start), _) = permit.ask(Waker::noop(), Patience::default()) else {
            return Err(TooLate);
        };
        permit.start = start;
        Ok(Some(permit.into()))
    }

    /// Waits for a permit, but gives up if too little time would be left for the attempt. Otherwise a
    /// queue that is too long would give each turn to a call that is about to be cut.
    pub(crate) async fn wait(self, patience: Patience) -> Result<Option<Box<Permit>>, TooLate> {
        if self.shared.is_idle() {
            return Ok(None);
        }
        let (mut permit, mut timer) = (self.join(), pin!(None::<Timer>));
        let start = poll_fn(|context| {
            let wait = match permit.ask(context.waker(), patience) {
                (Answer::Starts(start), _) => return Poll::Ready(Ok(start)),
                (Answer::TooLate, _) => return Poll::Ready(Err(TooLate)),
                (Answer::AskAgainAt(due), now) => due - now,
            };
            // It looks again within a minute, by when the limiter may have stopped pacing.
            timer.set(Some(Timer::after(Duration::from_secs_f64(wait.clamp(1e-6, 60.0)))));
            ready!(timer.as_mut().as_pin_mut().map_or(Poll::Pending, |timer| timer.poll(context)));
            context.waker().wake_by_ref();
            Poll::Pending
        });
        permit.start = start.await?;
        if permit.was_held_back() {
            permit.line.shared.report_wait(Duration::from_secs_f64(permit.start.waited));
        }
        Ok(Some(permit.into()))
    }
}

impl Permit {
    /// The queue's answer, and its time.
    fn ask(&self, waker: &Waker, patience: Patience) -> (Answer, f64) {
        self.line.shared.update(|queue, now| (queue.ask(self.id, waker, patience, now), now))
    }

    /// What the attempt shows to the calls inside it.
    #[inline]
    pub(crate) fn shown(&self) -> AtLimiter {
        AtLimiter { key: self.line.key, seat: self.id, turn: TurnUse::Unused, inner_calls: 0 }
    }

    pub(crate) fn was_held_back(&self) -> bool {
        self.start.waited > 0.0
    }

    /// The attempt has had to wait, which is taken for a request. That spends a turn that it was lent.
    pub(crate) fn attempt_waits(&self, is_first_wait: bool, owes_a_turn: bool) {
        if owes_a_turn {
            self.line.shared.update(Queue::charge_turn);
        }
        if is_first_wait && self.has_lent_turn {
            stack::find(|frame| {
                let outer = frame.at_limiter(self.line.key)?;
                if outer.turn == TurnUse::Lent {
                    outer.turn = TurnUse::SpentInside;
                }
                Some(())
            });
        }
    }

    /// Gives up the seat, or the place in line. The permit can still tell how the attempt has ended.
    pub(crate) fn leave(&self) {
        self.line.shared.update(|queue, now| queue.leave(self.id, now));
    }

    /// Passes on the turn of an attempt that did not run.
    pub(crate) fn give_back_turn(&self) {
        self.line.shared.update(|queue, _| queue.take_back_turn());
    }

    pub(super) fn tell_outer(&self, result: Told) {
        stack::find(|frame| {
            frame.at_limiter(self.line.key)?;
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
