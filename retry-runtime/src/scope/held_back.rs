//! How a host learns that its handler has failed because a breaker or a limiter held a call back.
//!
//! The handler may turn the call's error into any other. So the call tells the frames around it, and
//! the host has a frame of its own around the handler.

#![allow(missing_docs, reason = "only `__private` exports these")]

use super::stack::{self, Slot};
use std::future::poll_fn;
use std::pin::pin;
use std::time::Duration;

/// A guard has ended a call.
#[derive(Clone, Copy, Default)]
pub struct HeldBack {
    /// Every frame has room for this, and a `Duration` would double that room.
    wait_millis: u32,
    /// Whether the last attempt ran and failed, so that the guard has only stopped its retries.
    pub has_own_error: bool,
    /// The retries that the call still had.
    pub retries_left: u32,
}

impl HeldBack {
    pub(crate) fn new(wait: Duration, has_own_error: bool, retries_left: u32) -> Self {
        let wait_millis = wait.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u32::MAX);
        Self { wait_millis, has_own_error, retries_left }
    }

    /// The time before which another call is likely to fare no better.
    #[must_use]
    pub fn wait(self) -> Duration {
        Duration::from_millis(self.wait_millis.into())
    }
}

/// Tells the frames around this code what has become of the latest call inside them.
pub(crate) fn tell(held_back: Option<HeldBack>) {
    stack::each(|frame| frame.heard.held_back = held_back);
}

/// Tells them that an attempt under a guard has run.
pub(crate) fn tell_of_attempt() {
    stack::each(|frame| frame.heard.has_sent = true);
}

/// What the calls inside some work have told.
pub struct Hearing {
    /// Set if a guard has held the last of them back.
    pub held_back: Option<HeldBack>,
    /// Whether any attempt under a guard has run.
    pub has_sent: bool,
}

/// Runs `work` inside a frame that only listens.
pub async fn listen<F: Future>(work: F) -> (F::Output, Hearing) {
    let (mut work, mut slot) = (pin!(work), Slot::BLANK);
    let output = poll_fn(|context| {
        let pushed = stack::push(&slot);
        let poll = work.as_mut().poll(context);
        if pushed.pop_blank() {
            slot = stack::take_popped().unwrap_or(Slot::BLANK);
        }
        poll
    });
    let output = output.await;
    let heard = slot.with(|frame| frame.heard);
    (output, Hearing { held_back: heard.held_back, has_sent: heard.has_sent })
}
