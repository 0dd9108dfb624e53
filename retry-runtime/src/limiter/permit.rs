//! What an attempt holds of its limiter, and the wait for it.

use super::queue::Grant;
use super::seats::Id;
use super::shared::Shared;
use crate::notes::{self, Key};
use crate::wait::platform::Timer;
use std::future::poll_fn;
use std::ops::ControlFlow::Break;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Poll, Waker, ready};
use std::time::Duration;

/// An attempt's note has its id, and below that two bits for its inner calls to set: one has taken
/// its turn in the pace, and one has told the limiter of a result.
const TURN_LENT: u64 = 1;
const TOLD: u64 = 2;
const ID_SHIFT: u32 = 2;

/// A limiter's leave for one attempt. It is empty under an idle limiter.
#[derive(Default)]
pub struct Permit(Option<Box<Place>>);

/// A place in the queue, and later among the running attempts. Dropping it gives it up.
struct Place {
    shared: Arc<Shared>,
    key: Key,
    id: Id,
    note: u64,
    grant: Option<Grant>,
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

    fn join(self) -> Box<Place> {
        let Self { key, shared } = self;
        let outer = notes::search(key, |note| Break(std::mem::replace(note, *note | TURN_LENT)));
        let (lender, has_turn) =
            (outer.map(|note| note >> ID_SHIFT), outer.is_some_and(|note| note & TURN_LENT == 0));
        let id = shared.update(|queue, now| queue.join(now, lender, has_turn));
        Box::new(Place { shared, key, id, note: id << ID_SHIFT, grant: None })
    }

    /// A permit, if there is one without a wait.
    pub(crate) fn now(self) -> Option<Permit> {
        let mut place = self.join();
        place.grant =
            Some(place.shared.update(|queue, _| queue.ask(place.id, Waker::noop())).ok()?);
        Some(Permit(Some(place)))
    }

    pub(crate) async fn wait(self) -> Permit {
        if self.shared.is_idle() {
            return Permit::default();
        }
        let (mut place, mut timer) = (self.join(), pin!(None::<Timer>));
        let grant = poll_fn(|context| {
            let (answer, now) =
                place.shared.update(|queue, now| (queue.ask(place.id, context.waker()), now));
            let due = match answer {
                Ok(grant) => return Poll::Ready(grant),
                Err(due) => due,
            };
            // It looks again within a minute, by when the limiter may have stopped pacing.
            timer.set(
                due.map(|due| Timer::after(Duration::from_secs_f64((due - now).clamp(1e-6, 60.0)))),
            );
            ready!(timer.as_mut().as_pin_mut().map_or(Poll::Pending, |timer| timer.poll(context)));
            context.waker().wake_by_ref();
            Poll::Pending
        });
        let grant = grant.await;
        if grant.waited > 0.0 {
            place.shared.report_wait(Duration::from_secs_f64(grant.waited));
        }
        place.grant = Some(grant);
        Permit(Some(place))
    }
}

impl Permit {
    #[inline]
    pub(crate) fn is_held(&self) -> bool {
        self.0.is_some()
    }

    /// Runs `work` so that the calls in it can borrow this attempt's place.
    #[inline]
    pub(crate) fn around<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let _note = self.0.as_deref_mut().map(|place| notes::push(place.key, &mut place.note));
        work()
    }

    /// Whether this attempt's result is news, which it is not if an inner attempt has had one.
    fn tells(&self) -> bool {
        let Some(place) = &self.0 else { return true };
        notes::search(place.key, |note| {
            *note |= TOLD;
            Break(())
        });
        place.note & TOLD == 0
    }

    fn grant(&self) -> Option<Grant> {
        self.0.as_ref()?.grant
    }

    #[cold]
    pub(super) fn succeeded(&mut self, shared: &Shared) {
        if self.tells() {
            let was_held_back = self.grant().is_some_and(|grant| grant.waited > 0.0);
            shared.update(|queue, now| queue.learner.succeeded(now, was_held_back));
        }
        self.0 = None;
    }

    pub(super) fn throttled(&self, shared: &Shared, hint: Duration) {
        if self.tells() {
            // An attempt without a grant began before the pacing, whose generations count from 1.
            let (generation, hint) =
                (self.grant().map_or(0, |grant| grant.generation), hint.as_secs_f64());
            shared.update(|queue, now| {
                if queue.learner.throttled(now, generation, hint) {
                    queue.pause_until(now + hint);
                }
            });
        }
    }
}
