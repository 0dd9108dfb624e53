//! How a host learns that its handler has failed because a breaker or a limiter held a call back.
//!
//! The handler may turn the call's error into any other. So the call tells the frames around it, and
//! the host has a frame of its own around the handler.

#![allow(missing_docs, reason = "only `__private` exports these")]

use super::frame::Key;
use super::stack::{self, Slot};
use std::collections::BTreeSet;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// A guard has ended a call.
#[derive(Clone, Copy, Default)]
pub struct HeldBack {
    /// Every frame has room for this, and a `Duration` would double that room.
    wait_millis: u32,
    /// Whether the last attempt ran and failed, so that the guard has only stopped its retries.
    pub has_own_error: bool,
    /// Whether that guard had let an attempt of this run of the handler through, and the server had not
    /// throttled it. Another run would then repeat work, and might end in the same way for ever.
    pub follows_work: bool,
    /// The retries that the call still had.
    pub retries_left: u32,
}

impl HeldBack {
    pub(crate) fn by(guard: Key, wait: Duration) -> Self {
        let wait_millis = wait.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u32::MAX);
        let has_passed =
            |slot: &mut Slot| slot.passed.as_ref().map(|it| it.guards().contains(&guard));
        Self {
            wait_millis,
            follows_work: stack::find_slot(has_passed) == Some(true),
            ..Self::default()
        }
    }

    /// The same, once a call around it has made all its retries.
    pub(crate) fn without_retries(self) -> Self {
        Self { retries_left: 0, ..self }
    }

    /// The time before which another call is likely to fare no better.
    #[must_use]
    pub fn wait(self) -> Duration {
        Duration::from_millis(self.wait_millis.into())
    }
}

/// The guards that have let work through, in one run of a handler.
#[derive(Default)]
pub(crate) struct Passed(Mutex<BTreeSet<Key>>);

impl Passed {
    fn guards(&self) -> MutexGuard<'_, BTreeSet<Key>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Tells the frames around this code what has become of the latest call inside them.
pub(crate) fn tell(held_back: Option<HeldBack>) {
    stack::each(|frame| frame.heard.held_back = held_back);
}

/// Tells the host that an attempt under these guards has run.
pub(crate) fn tell_of_work(guards: [Option<Key>; 2]) {
    stack::find_slot(|slot| {
        slot.passed.as_ref().map(|it| it.guards().extend(guards.iter().flatten()))
    });
}

/// Runs `work` inside a frame that only listens, and says if a guard has held its last call back.
pub async fn listen<F: Future>(work: F) -> (F::Output, Option<HeldBack>) {
    let (mut work, mut slot) = (pin!(work), Slot::BLANK);
    slot.passed = Some(Arc::default());
    let output = poll_fn(|context| {
        let pushed = stack::push(&slot);
        let poll = work.as_mut().poll(context);
        if pushed.pop_blank() {
            slot = stack::take_popped().unwrap_or(Slot::BLANK);
        }
        poll
    });
    (output.await, slot.with(|frame| frame.heard.held_back))
}
