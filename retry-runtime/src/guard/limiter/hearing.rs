//! How a limiter hears of the end of an attempt.

use super::pacer::Refused;
use super::{Limiter, Permit, Refusal, Unwatched};
use crate::scope::frame::{Heard, Key, Told};
use crate::scope::stack;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// A refusal, and the call that has met it.
#[derive(Clone, Copy)]
pub(crate) struct Rebuff {
    pub refusal: Refusal,
    pub is_first: bool,
    pub call_age: Duration,
    pub has_breaker: bool,
}

impl Limiter {
    /// Hears of a refusal, and returns whether that is its business and not the breaker's or the
    /// budget's. It does not count one that the attempt has only passed on from an inner call.
    pub(crate) fn refused(&self, permit: Option<&Permit>, heard: &Heard, news: Rebuff) -> bool {
        let Rebuff { refusal, is_first, call_age, has_breaker } = news;
        permit.inspect(|permit| permit.tell_outer(Told::Refusal));
        let (hint, is_overloaded) = match refusal {
            Refusal::Throttled(hint) => (hint.as_secs_f64(), false),
            Refusal::Overloaded => (0.0, true),
        };
        let unwatched = self.unwatched_beside_this();
        self.shared().update(|queue, now| {
            if self.has_succeeded.swap(false, Relaxed) {
                queue.duty.succeeded(f64::MIN, now);
            }
            let follows_another = unwatched > 0
                || permit.is_some_and(|it| queue.seats.has_earlier_request(it.asker.id));
            let call_began = now - call_age.as_secs_f64();
            let is_own = queue.duty.covers(refusal, call_began, queue.pacer.usual_gap(), now)
                || is_overloaded && follows_another;
            if heard.told_limiter != Some(Told::Refusal) {
                let ticket = permit.map(|permit| permit.ticket);
                queue.pacer.refused(Refused { ticket, is_first, hint, unheard: unwatched }, now);
                // An outage is for the retries and the breaker. But a server that asks for fewer requests
                // is spared all that a breaker does not need to hear of it.
                match (is_own, is_overloaded) {
                    (false, true) => queue.pacer.let_go(),
                    (false, false) if has_breaker => queue.pacer.let_some_go(),
                    _ => {}
                }
            }
            is_own
        })
    }

    /// The attempts that began while it was idle and still run, but for those around this code.
    fn unwatched_beside_this(&self) -> usize {
        let mut count = Unwatched::count(Key::of(self));
        stack::each(|frame| count = count.saturating_sub(frame.limiter.is_none().into()));
        count
    }

    /// Whether this code runs inside an attempt that it has admitted.
    pub(crate) fn is_around(&self) -> bool {
        stack::find(|frame| frame.at_limiter(Key::of(self)).map(drop)).is_some()
    }

    /// It does not count an attempt whose inner calls have told it of their own results.
    pub(crate) fn succeeded(&self, permit: Option<&Permit>, heard: &Heard, call_age: Duration) {
        if permit.is_none() && self.is_idle() {
            if !self.has_succeeded.load(Relaxed) {
                self.has_succeeded.store(true, Relaxed);
            }
            return;
        }
        permit.inspect(|permit| permit.tell_outer(Told::Success));
        if heard.told_limiter.is_none() {
            self.shared().update(|queue, now| {
                queue.duty.succeeded(now - call_age.as_secs_f64(), now);
                // The attempt that has lent its turn may yet be refused.
                if permit.is_none_or(|permit| !permit.has_lent_turn) {
                    queue.pacer.succeeded(permit.map(|permit| permit.ticket));
                }
                permit.inspect(|permit| queue.took(now - permit.started_at));
            });
        }
    }

    /// Hears of another failure. One that was cut shows how long attempts take at least.
    pub(crate) fn failed(&self, permit: Option<&Permit>, heard: &Heard) {
        if let Some(permit) = permit.filter(|_| heard.told_limiter.is_none()) {
            self.shared().update(|queue, now| queue.took(now - permit.started_at));
        }
    }
}
