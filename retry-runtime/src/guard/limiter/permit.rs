//! What an attempt holds of its limiter, and the wait for it.

use super::queue::{Answer, Grant, Patience};
use super::seats::Id;
use super::shared::Shared;
use crate::cold::drop_out_of_line;
use crate::notes::{self, Key, Noted, Subject};
use crate::time::platform::Timer;
use std::future::poll_fn;
use std::ops::ControlFlow::Break;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Poll, Waker, ready};
use std::time::Duration;

/// An attempt's note has its id, and below that three bits for its inner calls to set: one has taken
/// its turn in the pace, one has told the limiter of a result, and the latest result was a throttle.
const TURN_LENT: u64 = 1;
const TOLD: u64 = 2;
const THROTTLED: u64 = 4;
const ID_SHIFT: u32 = 3;

/// A limiter's answer to one attempt. It is empty under an idle limiter.
#[derive(Default)]
pub struct Permit {
    place: Option<Box<Place>>,
    /// Whether its turn would have come too late.
    is_denied: bool,
}

/// A place in the queue, and later among the running attempts. Dropping it gives it up.
struct Place {
    shared: Arc<Shared>,
    key: Key,
    id: Id,
    note: u64,
    grant: Option<Grant>,
}

impl Subject for Place {
    fn note(&self) -> (Key, u64) {
        (self.key, self.note)
    }

    fn read_back(&mut self, note: u64) {
        self.note = note;
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.shared.update(|queue, now| queue.leave(self.id, now));
    }
}

/// An attempt that is yet to ask its limiter.
pub(crate) struct Turn {
    key: Key,
    shared: Arc<Shared>,
}

impl Turn {
    pub(super) fn new(key: Key, shared: Arc<Shared>) -> Self {
        Self { key, shared }
    }

    fn join(self) -> Place {
        let Self { key, shared } = self;
        let outer = notes::search(key, |note| Break(std::mem::replace(note, *note | TURN_LENT)));
        let (lender, has_turn) =
            (outer.map(|note| note >> ID_SHIFT), outer.is_some_and(|note| note & TURN_LENT == 0));
        let id = shared.update(|queue, now| queue.join(now, lender, has_turn));
        Place { shared, key, id, note: id << ID_SHIFT, grant: None }
    }

    /// A permit, if there is one without a wait.
    pub(crate) fn now(self) -> Option<Permit> {
        let mut place = self.join();
        let answer = place
            .shared
            .update(|queue, now| queue.ask(place.id, Waker::noop(), Patience::default(), now));
        let Answer::Granted(grant) = answer else { return None };
        place.grant = Some(grant);
        Some(Permit { place: Some(place.into()), is_denied: false })
    }

    /// A permit, which is denied if too little time would be left for the attempt. Without
    /// that, a queue that is too long would give each turn to a call that is about to be cut.
    pub(crate) async fn wait(self, patience: Patience) -> Permit {
        if self.shared.is_idle() {
            return Permit::default();
        }
        let (mut place, mut timer) = (self.join(), pin!(None::<Timer>));
        let answer = poll_fn(|context| {
            let (answer, now) = place
                .shared
                .update(|queue, now| (queue.ask(place.id, context.waker(), patience, now), now));
            let due = match answer {
                Answer::Granted(grant) => return Poll::Ready(Some(grant)),
                Answer::TooLate => return Poll::Ready(None),
                Answer::AskAgainAt(due) => due,
            };
            // It looks again within a minute, by when the limiter may have stopped pacing.
            timer.set(Some(Timer::after(Duration::from_secs_f64((due - now).clamp(1e-6, 60.0)))));
            ready!(timer.as_mut().as_pin_mut().map_or(Poll::Pending, |timer| timer.poll(context)));
            context.waker().wake_by_ref();
            Poll::Pending
        });
        let Some(grant) = answer.await else { return Permit { place: None, is_denied: true } };
        if grant.waited > 0.0 {
            place.shared.report_wait(Duration::from_secs_f64(grant.waited));
        }
        place.grant = Some(grant);
        Permit { place: Some(place.into()), is_denied: false }
    }
}

impl Permit {
    #[inline]
    pub(crate) fn is_held(&self) -> bool {
        self.place.is_some()
    }

    /// Lets the calls in this attempt borrow its place.
    #[inline]
    pub(crate) fn note(&mut self) -> Option<Noted<'_, impl Subject + use<>>> {
        self.place.as_deref_mut().map(notes::push)
    }

    #[inline]
    pub(crate) fn is_denied(&self) -> bool {
        self.is_denied
    }

    /// Tells the attempt around this one of a result, and gives what inner attempts have told this one.
    fn tell_outer(&self, result: u64) -> u64 {
        let Some(place) = &self.place else { return 0 };
        notes::search(place.key, |note| {
            *note = *note & !THROTTLED | TOLD | result;
            Break(())
        });
        place.note
    }

    fn grant(&self) -> Option<Grant> {
        self.place.as_ref()?.grant
    }

    pub(crate) fn was_held_back(&self) -> bool {
        self.grant().is_some_and(|grant| grant.waited > 0.0)
    }

    /// Passes on the turn of an attempt that did not run.
    pub(crate) fn give_back(&self) {
        if let Some(place) = &self.place {
            place.shared.update(|queue, _| queue.take_back_turn());
        }
    }

    #[cold]
    pub(super) fn succeeded(&mut self, shared: &Shared) {
        if self.tell_outer(0) & TOLD == 0 {
            let (was_held_back, began) =
                (self.was_held_back(), self.grant().map(|grant| grant.time));
            shared.update(|queue, now| queue.succeeded(now, was_held_back, began));
        }
        self.place = None;
    }

    pub(super) fn throttled(&self, shared: &Shared, hint: Duration) {
        if self.tell_outer(THROTTLED) & THROTTLED == 0 {
            // An attempt without a grant began before the pacing, whose generations count from 1.
            let (generation, hint) =
                (self.grant().map_or(0, |grant| grant.generation), hint.as_secs_f64());
            shared.update(|queue, now| {
                queue.throttled(now, generation, hint);
            });
        }
    }
}

/// The usual case is then one inlined test, and no call.
impl Drop for Permit {
    #[inline]
    fn drop(&mut self) {
        if let Some(place) = self.place.take() {
            drop_out_of_line(place);
        }
    }
}
