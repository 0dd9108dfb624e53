//! What a call asks of the calls around it, and what it does to them.

use super::frame::{CallNumber, Families, Frame, Key};
use super::held_back;
use super::stack::{self, each, find, find_slot};
use crate::time::limits::Limits;
use crate::time::platform::Instant;
use std::time::Duration;

/// The earliest time limit around this code.
pub(crate) fn earliest_end() -> Option<Instant> {
    let mut earliest = None;
    each(|frame| earliest = earlier(earliest, frame.end()));
    earliest
}

/// The time until that limit, or `Duration::MAX` if there is none.
pub(crate) fn time_left() -> Duration {
    earliest_end().map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()))
}

/// Whether an attempt around this code sends an idempotency key for the second time.
#[cfg(any(feature = "reqwest-0-12", feature = "reqwest-0-13"))]
pub(crate) fn repeats_key() -> bool {
    find(|frame| frame.repeats_key.then_some(())).is_some()
}

pub(crate) fn earlier(one: Option<Instant>, other: Option<Instant>) -> Option<Instant> {
    one.into_iter().chain(other).min()
}

/// Tells the outer attempts of a call's families that the retries which it has charged to each have
/// gone from `before` to `after`.
///
/// A call charges each retry as it makes it, and takes them all back if it succeeds. So they stand if
/// it gives up, and also if it is dropped. An outer call adds them to its count when its attempt fails.
pub(crate) fn charge(families: Families, before: [u32; 2], after: u32) {
    for (family, before) in families.into_iter().zip(before) {
        let Some(family) = family else { continue };
        each(|frame| {
            if let Some(index) = frame.index_of(family) {
                let charged = &mut frame.heard.retries[index];
                *charged = charged.saturating_add(after).saturating_sub(before);
            }
        });
    }
}

/// Lets the nearest attempts of a call's families, and of its limiter, know that they await it.
/// They know until this is dropped.
pub(crate) struct Awaited {
    /// The calls whose timeouts stand still.
    by_timeouts: [Option<CallNumber>; 2],
    by_seat: Option<CallNumber>,
}

impl Awaited {
    #[inline]
    pub(crate) fn begin(families: Families, limiter: Option<Key>) -> Option<Self> {
        (!stack::is_empty()).then(|| Self::begin_inside(families, limiter))
    }

    fn begin_inside(families: Families, limiter: Option<Key>) -> Self {
        held_back::tell(None);
        let stand_still =
            |frame: &mut Frame| frame.limits.as_mut()?.inner_call_began().then(|| frame.number());
        let by_seat = limiter.and_then(|limiter| {
            find(|frame| {
                frame.at_limiter(limiter)?.inner_calls += 1;
                Some(frame.number())
            })
        });
        Self { by_timeouts: families.map(|family| nearest(family?, stand_still)), by_seat }
    }
}

impl Drop for Awaited {
    fn drop(&mut self) {
        for number in self.by_timeouts.into_iter().flatten() {
            numbered(number, |frame| frame.limits.iter_mut().for_each(Limits::inner_call_ended));
        }
        if let Some(number) = self.by_seat {
            numbered(number, |frame| {
                if let Some(limiter) = &mut frame.limiter {
                    limiter.inner_calls = limiter.inner_calls.saturating_sub(1);
                }
            });
        }
    }
}

/// Keeps the timeouts that stand still for a waiting call from running again. Returns the time by
/// which the call has to be polled again for that.
pub(crate) fn still_waiting(families: Families) -> Option<Instant> {
    let renew = |family| nearest(family, |frame| frame.limits.as_mut()?.inner_call_waits());
    families.into_iter().flatten().filter_map(renew).min()
}

/// Visits the nearest attempt of `family`, unless it is in another task and so does not poll this code.
fn nearest<R>(family: Key, mut visit: impl FnMut(&mut Frame) -> Option<R>) -> Option<R> {
    find_slot(|slot| {
        let is_polling = !slot.is_spawned();
        slot.with(|frame| frame.index_of(family).map(|_| is_polling.then(|| visit(frame))?))
    })?
}

fn numbered(number: CallNumber, mut visit: impl FnMut(&mut Frame)) {
    find(|frame| (frame.number == Some(number)).then(|| visit(frame)));
}
